"""Dask arrays and dataframes, held to one order of rows.

Dask may give a partition's rows in another order each time that it computes them, as it does
after a merge. Labels are matched to rows by position, so such a collection is computed only once.
"""

import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables import limits
from clustervet.tables.levels import level_orders
from clustervet.tables.parts import ArrayPart, Batch, HeldPart, Part, batch_rows, block_spans
from clustervet.tables.sources.arrow import column_cells
from clustervet.tables.sources.frames import pandas_cells, pandas_headers, table_shape
from clustervet.tables.survey import Source
from clustervet.tables.text.cells import MIXED, as_mixed, as_text, joined_bytes
from clustervet.tables.text.text_file import TemporaryFile
from clustervet.tables.text.vectors import is_list

_COMPARED_ROWS = 64
_COMPARED_COLUMNS = 32


class _Facts(NamedTuple):
    n_rows: int
    n_bytes: int
    checksum: int  # of evenly spaced rows, which no change of order is likely to leave in place


def dask_source(data: Any) -> Source:
    """A small collection is brought into memory. The chunks of a large one stay where they are."""
    import dask

    source, is_derived = (
        _array_source(data) if hasattr(type(data), "chunks") else _frame_source(data)
    )
    parts, width, client = source.parts, len(source.types), _current_client()
    is_spilt = is_derived and client is None
    if is_spilt:
        parts = dask.compute(
            *(dask.delayed(_SpiltPart)(p, width) for p in parts), scheduler="threads"
        )
        facts = [part.facts for part in parts]
    else:
        parts = client.persist(parts) if is_derived else parts
        facts = dask.compute(*(dask.delayed(_facts)(part, width) for part in parts))
    source.sizes = [each.n_rows for each in facts]
    if sum(each.n_bytes for each in facts) <= limits.HELD_NUMBER_BYTES:
        held = [part.loaded() for part in parts] if is_spilt else dask.compute(*parts)
        source.parts = [piece for part in held for piece in _pieces(part, width)]
        source.sizes = [_n_rows(part) for part in source.parts]
        _learn_types(source)
    elif is_spilt:
        source.parts = list(parts)
    else:
        pairs = zip(parts, facts, strict=True)
        source.parts = [
            dask.delayed(_unchanged)(part, width, each.checksum) for part, each in pairs
        ]
    return source


def _array_source(data: Any) -> tuple[Source, bool]:
    from dask import delayed

    _, width = table_shape(data)
    if data.dtype.kind not in "fiub" or np.isnan(width):
        raise InputError("A Dask array must hold real numbers, in a known number of columns.")
    data = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
    parts = [delayed(ArrayPart)(chunk) for chunk in data.to_delayed().ravel()]
    return Source(None, [pa.float64()] * width, parts), bool(np.isnan(data.shape[0]))


def _frame_source(data: Any) -> tuple[Source, bool]:
    """The source, and whether the frame is made by a step that may reorder its rows."""
    from dask import delayed
    from dask.dataframe.utils import UNKNOWN_CATEGORIES

    if not hasattr(data, "npartitions") or not hasattr(data, "ndim"):
        raise InputError(f"Expected a Dask array or dataframe, not {type(data).__name__}.")
    frame = data.to_frame() if data.ndim == 1 else data
    empty = pandas_cells(frame._meta)
    types = [
        MIXED if dtype == np.dtype(object) else cells.type
        for dtype, cells in zip(frame.dtypes, empty, strict=True)
    ]
    parts = [delayed(_partition_part)(partition, types) for partition in frame.to_delayed()]
    orders = {
        j: order for j, order in level_orders(empty).items() if UNKNOWN_CATEGORIES not in order
    }
    source = Source(pandas_headers(frame), types, parts, orders=orders)
    return source, not all(map(_keeps_order, frame.simplify().expr.walk()))


def _keeps_order(step: Any) -> bool:
    """True of a read, and of what Dask itself classes as working cell by cell."""
    return not step.dependencies() or any(c.__name__ == "Elemwise" for c in type(step).__mro__)


def _current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def _partition_part(frame: Any, types: list[pa.DataType]) -> HeldPart:
    columns = (column_cells(column) for _, column in frame.items())
    return HeldPart(
        [
            as_mixed(cells) if kind == MIXED and not is_list(cells.type) else cells
            for cells, kind in zip(columns, types, strict=True)
        ]
    )


def _learn_types(source: Source) -> None:
    """Only the partitions show which categories a column has."""
    if source.parts and isinstance(first := source.parts[0], HeldPart):
        source.orders = level_orders(first.cells) | source.orders


def _n_rows(part: Any) -> int:
    return len(part.values if isinstance(part, ArrayPart) else part.cells[0])


def _pieces(part: Any, width: int) -> list[Part]:
    spans = block_spans(_n_rows(part), width)
    if isinstance(part, ArrayPart):
        return [ArrayPart(part.values[span]) for span in spans]
    return [HeldPart([cells[span] for cells in part.cells]) for span in spans]


def _facts(part: Any, width: int) -> _Facts:
    n_rows, checksum = _n_rows(part), 0
    rows = np.linspace(0, n_rows - 1, min(n_rows, _COMPARED_ROWS)).astype(np.int64)
    for batch in part.take(rows, width).batches(range(min(width, _COMPARED_COLUMNS))):
        for cells in batch:
            if pa.types.is_floating(cells.type):  # sums may differ in their last digits
                cells = cells.cast(pa.float32(), safe=False)
            checksum = zlib.crc32(joined_bytes(as_text(cells).fill_null("")), checksum)
    arrays = [part.values] if isinstance(part, ArrayPart) else part.cells
    return _Facts(n_rows, sum(array.nbytes for array in arrays), checksum)


def _unchanged(part: Part, width: int, checksum: int) -> Part:
    if _facts(part, width).checksum != checksum:
        raise InputError(
            "The Dask collection gave other rows, or another order, when it was computed again. "
            "Call persist() on it, or save it as Parquet and pass the path."
        )
    return part


class _SpiltPart(Part):
    """A computed partition, in a temporary file."""

    def __init__(self, part: Part, width: int) -> None:
        self.facts, self.width = _facts(part, width), width
        self.file = TemporaryFile()
        if isinstance(part, HeldPart):
            batches = [part.cells]
        else:
            batches = list(part.batches(range(width))) or [[pa.array([], pa.float64())] * width]
        records = [pa.record_batch(batch, list(map(str, range(width)))) for batch in batches]
        with pa.ipc.new_file(str(self.file.path), records[0].schema) as writer:
            writer.write_table(pa.Table.from_batches(records), batch_rows(width))

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        with pa.memory_map(str(self.file.path)) as stream:
            reader = pa.ipc.open_file(stream)
            for index in range(reader.num_record_batches):
                records = reader.get_batch(index)
                yield [records.column(column) for column in columns]

    def loaded(self) -> HeldPart:
        table = pa.ipc.open_file(pa.py_buffer(Path(self.file.path).read_bytes())).read_all()
        return HeldPart([cells.combine_chunks() for cells in table.columns])
