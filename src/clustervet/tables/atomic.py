"""Writing files so that each is whole or untouched, and nobody else's is replaced."""

import csv
import errno
import os
import re
import secrets
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from clustervet.errors import InputError

Writer = Callable[[Path], object]

# Every JSON and HTML file that clustervet writes names its kind within its first bytes.
MODEL_MARK = '"format": "clustervet-model"'
RESULT_MARK = '"format": "clustervet-result"'
REPORT_MARK = '<meta name="generator" content="clustervet'
_MARK_WITHIN = 512
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def bears_mark(path: Path, mark: str) -> bool:
    """Whether `path` is a file that clustervet wrote, of the kind that `mark` names."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(_MARK_WITHIN)


def ends_with_columns(path: Path, names: Sequence[str]) -> bool:
    """Whether `path` is a table whose last columns are `names`, give or take a suffix like _2."""
    if not path.is_file():
        return False
    try:
        if path.suffix.lower() == ".parquet":
            import pyarrow.parquet as pq

            header = pq.read_schema(path).names
        else:
            with path.open(encoding="utf-8", newline="") as file:
                header = next(csv.reader(file), [])
    except (ValueError, csv.Error):
        return False
    return [re.sub(r"_\d+$", "", name) for name in header[-len(names) :]] == list(names)


def is_among(path: Path, files: Sequence[Path]) -> bool:
    """Whether `path` is one of `files`, under whatever name."""
    return path.exists() and any(file.exists() and path.samefile(file) for file in files)


def refuse_inputs(paths: Iterable[Path], inputs: Sequence[Path]) -> None:
    for path in paths:
        if is_among(path, inputs):
            raise InputError(f"{path} is an input, and will not be overwritten.")


def refuse_foreign(path: Path, is_ours: bool) -> None:
    """Raise unless `path` is free, an empty file, or an earlier output of the same kind."""
    if path.exists() and not is_ours and not (path.is_file() and path.stat().st_size == 0):
        raise InputError(
            f"{path} exists and is not an earlier output of this kind, so it was left alone. "
            "Move it, or write somewhere else."
        )


def write_marked(path: str | os.PathLike[str], text: str, mark: str) -> Path:
    """Write one JSON or HTML file, replacing only an earlier one of its kind."""
    path = Path(path)
    refuse_foreign(path, bears_mark(path, mark))
    write_together({path: text_writer(text)})
    return path


def text_writer(text: str) -> Writer:
    return lambda path: path.write_bytes(text.encode())


def write_together(writers: Mapping[Path, Writer]) -> None:
    """Write drafts of all the files, and only then move them into place.

    A writer gets a path with the same suffix as its target. If one fails or is interrupted, the
    drafts and any folders made for them are removed.
    """
    drafts: dict[Path, Path] = {}
    new_folders: list[Path] = []
    try:
        for path, write in writers.items():
            target = path.resolve()
            new_folders += [folder for folder in target.parents if not folder.exists()]
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".draft-{secrets.token_hex(6)}{path.suffix}")
            write(drafts[target])
            with drafts[target].open("rb+") as file:
                os.fsync(file.fileno())  # a full disk may say so only now
            if target.exists():
                drafts[target].chmod(target.stat().st_mode)  # a private result stays private
        with _interrupts_deferred():
            for target, draft in drafts.items():
                draft.replace(target)
    except BaseException as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            error.filename = str(path)  # a failed write names no file
        for remove in [d.unlink for d in drafts.values()] + [f.rmdir for f in new_folders]:
            with suppress(OSError):
                remove()
        raise


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Hold Ctrl-C and termination back, so that old and new files are never left mixed."""
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread is ever interrupted
        return
    held: list[int] = []
    previous = {
        number: signal.signal(number, lambda received, _: held.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        for received in held:
            signal.raise_signal(received)
