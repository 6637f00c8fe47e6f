"""Sources that are files: finding them, telling their formats apart, and joining several."""

import glob
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.rows.parts import on_cluster
from clustervet.tables import limits
from clustervet.tables.names import unique_names
from clustervet.tables.parts import Batch, NpyPart, Part, block_spans
from clustervet.tables.sources.frames import array_source, table_shape
from clustervet.tables.sources.workbook import workbook_source
from clustervet.tables.survey import Source
from clustervet.tables.text.cells import as_text, is_number
from clustervet.tables.text.census import quoted
from clustervet.tables.text.delimited import DelimitedPart, delimited_source
from clustervet.tables.text.text_file import TextFile

_TABLE_SUFFIX = re.compile(r"\.(parquet|parq|pq|npy|xlsx|(csv|tsv)(\.gz)?)$", re.IGNORECASE)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class ReadOptions(NamedTuple):
    """What settles an ambiguous file. See `open_table`."""

    sheet: str | int | None
    separator: str | None
    header: int | None
    encoding: str | None


def find_files(path: Path) -> list[Path]:
    """The file itself, the tables in a folder, or the matches of a glob, in natural order."""
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if _TABLE_SUFFIX.search(file.name)
            and not any(
                step.startswith((".", "_", "~$")) or step.endswith(".clustervet")
                for step in file.relative_to(path).parts
            )
        ]
        problem = f"The folder {path} holds no CSV, TSV, Parquet, xlsx or .npy file."
    elif path.exists():
        return [path]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        problem = f"No such file: {path}"
    if files := [file for file in found if file.is_file()]:
        return sorted(files, key=_natural_order)
    raise InputError(problem)


def files_source(paths: Sequence[Path], names: Sequence[str], options: ReadOptions) -> Source:
    """One source for the rows of all the files, which messages call by `names`."""
    sources, text_bytes = [], 0
    for path, name in zip(paths, names, strict=True):
        try:
            source = _file_source(path, options)
        except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {name}. {str(cause).rstrip('.')}.") from error
        sources.append(source)
        if source.parts and isinstance(last := source.parts[-1], DelimitedPart):
            text_bytes += last.file.size
            if text_bytes > limits.HELD_TEXT_BYTES or on_cluster():
                last.parsed = None
    source = sources[0] if len(sources) == 1 else _join(sources, names)
    if text_bytes and all(each.sizes is None for each in sources):
        source.hold = text_bytes <= limits.HELD_TEXT_BYTES and not on_cluster()
    return source


def _file_source(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic.startswith(_WORKBOOKS):
        return workbook_source(path, options.sheet, options.header)
    if options.sheet is not None:
        raise InputError("It is not a workbook, so --sheet does not apply.")
    if magic.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from clustervet.tables.sources.parquet import parquet_source

        return parquet_source(path)
    if magic == b"\x93NUMPY":
        return _npy_source(path)
    return delimited_source(TextFile(path, options.encoding), options.separator, options.header)


def _npy_source(path: Path) -> Source:
    values = np.load(path, mmap_mode="r")  # never unpickles
    if values.dtype.kind not in "fiub":
        return array_source(values)
    n_rows, width = table_shape(values)
    spans = block_spans(n_rows, width)
    parts = [NpyPart(path.absolute(), span) for span in spans]
    return Source(None, [pa.float64()] * width, parts, [span.stop - span.start for span in spans])


class _AlignedPart(Part):
    """A part of a later file, with its columns in the order and the types of the whole."""

    def __init__(self, part: Part, order: list[int], types: list[pa.DataType]) -> None:
        self.part, self.order, self.types = part, order, types
        if hasattr(part, "path"):
            self.path = part.path

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        types = [self.types[column] for column in columns]
        for batch in self.part.batches([self.order[column] for column in columns]):
            yield [
                as_text(cells) if kind == pa.string() else cells.cast(kind, safe=False)
                for cells, kind in zip(batch, types, strict=True)
            ]
        self.skipped_rows = self.part.skipped_rows


def _join(sources: list[Source], names: Sequence[str]) -> Source:
    first = sources[0]
    orders = [
        _column_order(first, source, names[0], name)
        for source, name in zip(sources, names, strict=True)
    ]
    aligned = [[s.types[j] for j in order] for s, order in zip(sources, orders, strict=True)]
    types = [_common_type(set(kinds)) for kinds in zip(*aligned, strict=True)]
    decimals = {source.usual_decimal for source in sources}
    joined = Source(
        first.headers, types, [], usual_decimal=decimals.pop() if len(decimals) == 1 else None
    )
    joined.orders = first.orders
    for source, order, name in zip(sources, orders, names, strict=True):
        same = order == sorted(order) and source.types == types
        joined.parts += [p if same else _AlignedPart(p, order, types) for p in source.parts]
        joined.notes += [f"{name}: {note}" for note in source.notes]
    if all(source.sizes is not None for source in sources):
        joined.sizes = [size for source in sources for size in source.sizes or []]
    return joined


def _column_order(first: Source, other: Source, first_name: str, name: str) -> list[int]:
    """Where each column of the first file is in another."""
    if first.headers is None or other.headers is None:
        if first.headers == other.headers and len(first.types) == len(other.types):
            return list(range(len(first.types)))
        raise InputError(f"{name} does not have the same columns as {first_name}.")
    wanted = unique_names(first.headers)
    places = {column: index for index, column in enumerate(unique_names(other.headers))}
    if odd := sorted(set(wanted) ^ set(places)):
        raise InputError(f"Only one of {first_name} and {name} has the column {quoted(odd[0])}.")
    return [places[column] for column in wanted]


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()} or kinds
    if len(kinds) == 1:
        return kinds.pop()
    return pa.float64() if all(map(is_number, kinds)) else pa.string()


def _natural_order(path: Path) -> list[tuple[str, int]]:
    """Puts part.2 before part.10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", str(path))]
