"""Talking to a terminal. Users' text never passes through markup, and cannot carry escape codes."""

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clustervet.report.summary import Summary

_COMPILING = "Compiling for this machine. This happens once, and later runs start at once."
_NARROWEST, _WIDEST = 40, 110
_IN_ASCII = str.maketrans({"−": "-", "–": "-", "±": "+-", "…": "~", "²": "2", "χ": "X"})


def printable(text: str) -> str:
    """`text` on one line, with no character that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)


def tell(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def show_summary(summary: "Summary", report: Path) -> None:
    """The one-screen answer, on standard output."""
    from clustervet.report.terminal import SCREEN_LINES, summary_text

    width, height = _screen()
    _show(summary_text(summary, width, max(height - 1, SCREEN_LINES), str(report)))


def show_text(text_for: Callable[[int], str]) -> None:
    """The text that is made for the screen's width, on standard output."""
    _show(text_for(_screen()[0]))


def show_topics(title: str, paragraphs: Sequence[tuple[str, str]]) -> None:
    """A title, and each (topic, text), on standard output."""
    from clustervet.report.terminal import topic_lines

    _show("\n".join([title, "", *topic_lines(paragraphs, _screen()[0])]))


def _screen() -> tuple[int, int]:
    """Columns and lines. A file or a pipe gets the same layout wherever the command runs."""
    if not sys.stdout.isatty():
        return 100, 0
    width, height = shutil.get_terminal_size()
    return min(max(width, _NARROWEST), _WIDEST), height


def _show(plain: str) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console()
    if not console.encoding.startswith("utf"):
        plain = (
            plain.translate(_IN_ASCII).encode(console.encoding, "replace").decode(console.encoding)
        )
    text = Text(plain)
    text.highlight_regex(r"(?m)^[A-Z][a-z]+  ", "cyan")
    text.stylize("bold", 0, plain.find("\n"))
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
