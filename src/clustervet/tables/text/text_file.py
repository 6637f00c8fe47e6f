"""A file's or a stream's bytes as UTF-8 that can be read from any offset."""

import codecs
import gzip
import io
import re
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
_BETWEEN_WORDS = re.compile(rb"[\d,;.\t\r\n]+")
_GZIP = b"\x1f\x8b"


class TextFile:
    """UTF-8 text at `path`. Anything else is first converted into a temporary file.

    `stated` is the encoding, if the user gave one.
    """

    def __init__(self, path: Path, stated: str | None) -> None:
        with _open(path) as stream:
            encoding = stated or _detect_encoding(stream)
            stream.seek(0)
            try:
                codec = codecs.lookup(encoding).name
                if isinstance(stream, gzip.GzipFile) or codec not in (
                    "ascii",
                    "utf-8",
                    "utf-8-sig",
                ):
                    self.copy = TemporaryFile()
                    path = self.copy.path
                    with (
                        io.TextIOWrapper(stream, codec, newline="") as text,
                        path.open("w", encoding="utf-8", newline="") as copy,
                    ):
                        shutil.copyfileobj(text, copy)
            except (LookupError, UnicodeError) as error:
                raise wrong_encoding(error) from error
        self.path = path.absolute()
        guessed = not stated and not codec.startswith(("ascii", "utf"))
        self.notes = [f"Read as {codec}. If letters look wrong, pass --encoding."] * guessed
        self.size = path.stat().st_size

    def read(self, start: int, stop: int) -> bytes:
        """The bytes from `start` up to `stop`."""
        with reachable(self.path).open("rb") as stream:
            stream.seek(start)
            return stream.read(max(0, min(stop, self.size) - start))


class TemporaryFile:
    """A new, private file that lasts as long as this object does. A copy of it removes nothing."""

    def __init__(self) -> None:
        with tempfile.NamedTemporaryFile(prefix="clustervet-", delete=False) as file:
            self.path = Path(file.name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


def wrong_encoding(error: Exception) -> InputError:
    """The error for bytes that do not decode."""
    return InputError(f"Its text cannot be decoded ({error}). Name the encoding with --encoding.")


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream


def _detect_encoding(stream: IO[bytes]) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(_telling_bytes(stream), encoding_era=era, prefer_superset=True)
    if encoding["encoding"] is None:
        raise InputError(
            "It is not text, Parquet, a workbook or an array. If it is text, pass --encoding."
        )
    return encoding["encoding"]


def _telling_bytes(stream: IO[bytes]) -> bytes:
    """The first words that are not ASCII. Among a table's digits, chardet would miss them."""
    while chunk := stream.read(_EVIDENCE_BYTES) + stream.readline(_CHUNK_BYTES):
        if b"\0" in chunk:  # UTF-16, or no text at all
            return chunk
        if not chunk.isascii():
            return b" ".join(
                dict.fromkeys(w for w in _BETWEEN_WORDS.split(chunk) if not w.isascii())
            )
    return b""
