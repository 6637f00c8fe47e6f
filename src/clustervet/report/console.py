"""Talking to a terminal. Users' text never passes through markup, and cannot carry escape codes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clustervet.selection.result import Selection

_COMPILING = "Compiling for this machine. This happens once, and later runs start at once."
_WIDEST = 110


def printable(text: str) -> str:
    """`text` on one line, with no character that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)


def tell(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def show_summary(found: "Selection", report: Path) -> None:
    """The one-screen answer, on standard output."""
    from rich.console import Console
    from rich.text import Text

    from clustervet.report.terminal import summary

    console = Console()
    width = min(console.width, _WIDEST) if console.is_terminal else 100
    plain = summary(found, width, [("Report", str(report))])
    text = Text(plain.encode(console.encoding, "replace").decode(console.encoding))
    text.stylize("bold", 0, len(found.verdict))
    text.highlight_regex(r"(?m)^[A-Z][a-z]+ ", "cyan")
    console.print(text, soft_wrap=True)


@contextmanager
def progress_display() -> Iterator[Callable[[str], None]]:
    """A function that shows each stage on standard error: by a spinner, or else line by line."""
    with ExitStack() as stack:
        stack.enter_context(_compiling_announced())
        status = None

        def spin(stage: str) -> None:
            from rich.console import Console
            from rich.text import Text

            nonlocal status
            if status is None:
                status = stack.enter_context(Console(stderr=True).status(""))
            status.update(Text(printable(stage)))

        yield spin if sys.stderr.isatty() else tell


@contextmanager
def _compiling_announced() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        told = False

        def on_start(self, _: Any) -> None:
            if not self.told:
                self.told = True
                tell(_COMPILING)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
