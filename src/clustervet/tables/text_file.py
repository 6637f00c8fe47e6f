"""A file's or a stream's bytes as UTF-8 that can be read from any offset."""

import codecs
import gzip
import io
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import chardet

from clustervet.errors import InputError
from clustervet.tables.parts import reachable

_CHUNK_BYTES = 2**20
_EVIDENCE_BYTES = 2**16
_GZIP = b"\x1f\x8b"


class TextFile:
    """UTF-8 text at `path`. Anything else is first converted into a temporary file."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        with _open(path) as stream:
            encoding = encoding or _detect_encoding(stream)
            stream.seek(0)
            try:
                codec = codecs.lookup(encoding).name
                if isinstance(stream, gzip.GzipFile) or codec not in (
                    "ascii",
                    "utf-8",
                    "utf-8-sig",
                ):
                    path = temporary_file(self)
                    with path.open("w", encoding="utf-8", newline="") as copy:
                        shutil.copyfileobj(io.TextIOWrapper(stream, codec, newline=""), copy)
            except (LookupError, UnicodeError) as error:
                raise wrong_encoding(error) from error
        self.path = path.absolute()
        self.size = path.stat().st_size

    def read(self, start: int, stop: int) -> bytes:
        """The bytes from `start` up to `stop`."""
        with reachable(self.path).open("rb") as stream:
            stream.seek(start)
            return stream.read(max(0, min(stop, self.size) - start))


def temporary_file(owner: object) -> Path:
    """A new, private file that lasts as long as `owner` does."""
    with tempfile.NamedTemporaryFile(prefix="clustervet-", delete=False) as file:
        path = Path(file.name)
    weakref.finalize(owner, path.unlink, missing_ok=True)
    return path


def wrong_encoding(error: Exception) -> InputError:
    """The error for bytes that do not decode."""
    return InputError(f"Its text cannot be decoded ({error}). Name the encoding with --encoding.")


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream


def _detect_encoding(stream: IO[bytes]) -> str:
    """Ask chardet, showing it the first stretch of the file that is not plain ASCII."""
    evidence = b""
    while chunk := stream.read(_EVIDENCE_BYTES) + stream.readline(_CHUNK_BYTES):
        if not chunk.isascii() or b"\0" in chunk:
            evidence = chunk
            break
    encoding = chardet.detect(evidence, prefer_superset=True)["encoding"]
    if encoding is None:
        raise InputError("It is not text, Parquet, a workbook or a .npy array.")
    return encoding
