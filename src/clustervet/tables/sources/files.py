"""Sources that are files: telling their formats apart."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.rows.parts import on_cluster
from clustervet.tables import limits
from clustervet.tables.parts import NpyPart, block_spans
from clustervet.tables.schema import Schema
from clustervet.tables.sources.frames import array_source, table_shape
from clustervet.tables.sources.joining import join_sources
from clustervet.tables.sources.matrices import h5ad_source, matrix_source, npz_source
from clustervet.tables.sources.reduction import Reduction
from clustervet.tables.sources.workbook import workbook_source
from clustervet.tables.survey import Source
from clustervet.tables.text.delimited import DelimitedPart, delimited_source
from clustervet.tables.text.text_file import TextFile

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class ReadOptions(NamedTuple):
    """What settles an ambiguous source. See `open_table`."""

    sheet: str | int | None
    separator: str | None
    header: int | None
    encoding: str | None
    schema: Schema | None
    reduction: Reduction | None


def files_source(paths: Sequence[Path], names: Sequence[str], options: ReadOptions) -> Source:
    """One source for the rows of all the files, which messages call by `names`."""
    sources, text_bytes = [], 0
    for path, name in zip(paths, names, strict=True):
        try:
            source = _file_source(path, options)
        except (
            OSError,
            EOFError,
            ValueError,
            zlib.error,
            zipfile.BadZipFile,
            pa.ArrowException,
        ) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {name}. {str(cause).rstrip('.')}.") from error
        sources.append(source)
        if source.parts and isinstance(last := source.parts[-1], DelimitedPart):
            text_bytes += last.file.size
            if text_bytes > limits.HELD_TEXT_BYTES or on_cluster():
                last.parsed = None
    source = sources[0] if len(sources) == 1 else join_sources(sources, names)
    if text_bytes and all(each.sizes is None for each in sources):
        source.hold = text_bytes <= limits.HELD_TEXT_BYTES and not on_cluster()
    return source


def _file_source(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if _is_npz(path, magic):
        return npz_source(path, options.schema, options.reduction)
    if magic.startswith(_WORKBOOKS):
        return workbook_source(path, options.sheet, options.header)
    if options.sheet is not None:
        raise InputError("It is not a workbook, so --sheet does not apply.")
    if magic.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from clustervet.tables.sources.parquet import parquet_source

        return parquet_source(path)
    if magic == b"\x93NUMPY":
        return _npy_source(path, options)
    if magic == b"\x89HDF\r\n":
        return h5ad_source(path, options.schema, options.reduction)
    return delimited_source(TextFile(path, options.encoding), options.separator, options.header)


def _is_npz(path: Path, magic: bytes) -> bool:
    if not magic.startswith(b"PK") or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


def _npy_source(path: Path, options: ReadOptions) -> Source:
    values = np.load(path, mmap_mode="r")  # never unpickles
    if options.reduction:
        return matrix_source(values, options.schema, options.reduction)
    if values.dtype.kind not in "fiub":
        return array_source(values)
    n_rows, width = table_shape(values)
    spans = block_spans(n_rows, width)
    parts = [NpyPart(path.absolute(), span) for span in spans]
    return Source(None, [pa.float64()] * width, parts, [span.stop - span.start for span in spans])
