"""The rows of several files as one source, with their columns matched by name."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.tables.names import positional_names, unique_names
from clustervet.tables.parts import Batch, Part
from clustervet.tables.survey import Source
from clustervet.tables.text.cells import MIXED, as_mixed, as_text, is_number
from clustervet.tables.text.census import quoted
from clustervet.tables.text.vectors import is_list

_WHOLE = pa.decimal128(20, 0)  # holds every signed and unsigned 64-bit integer


def join_sources(sources: list[Source], names: Sequence[str]) -> Source:
    """`names` are those of the files, for messages."""
    first = sources[0]
    if any(source.matrix for source in sources):
        raise InputError("AnnData and wide sparse matrices are read one file at a time.")
    places = [_places(source) for source in sources]
    for other, source, name in zip(places, sources, names, strict=True):
        if odd := sorted(places[0].keys() ^ other.keys()):
            if first.headers is None or source.headers is None:
                raise InputError(f"{name} does not have the same columns as {names[0]}.")
            raise InputError(f"Only one of {names[0]} and {name} has the column {quoted(odd[0])}.")
    orders = [[other[column] for column in places[0]] for other in places]
    types = [_common_type(sources, columns) for columns in zip(*orders, strict=True)]
    decimals = {source.usual_decimal for source in sources}
    joined = Source(
        first.headers and [first.headers[index] for index in orders[0]],
        types,
        [],
        usual_decimal=decimals.pop() if len(decimals) == 1 else None,
        orders={new: first.orders[old] for new, old in enumerate(orders[0]) if old in first.orders},
        carried={
            new: first.carried[old] for new, old in enumerate(orders[0]) if old in first.carried
        },
    )
    for source, order, name in zip(sources, orders, names, strict=True):
        same = order == list(range(len(source.types))) and source.types == types
        joined.parts += [p if same else _AlignedPart(p, order, types) for p in source.parts]
        joined.notes += [f"{name}: {note}" for note in source.notes]
    if all(source.sizes is not None for source in sources):
        joined.sizes = [size for source in sources for size in source.sizes or []]
    return joined


def _places(source: Source) -> dict[str, int]:
    """Where each column is, but for stored row numbers, which only some files may have."""
    names = unique_names(source.headers) if source.headers else positional_names(len(source.types))
    return {name: j for j, name in enumerate(names) if source.carried.get(j, name) is not None}


def _common_type(sources: list[Source], columns: Sequence[int]) -> pa.DataType:
    """A type that holds every cell of a column unchanged. `columns` has its place in each file."""
    pairs = list(zip(sources, columns, strict=True))
    kinds = {source.types[column] for source, column in pairs} - {pa.null()} or {pa.null()}
    if len(kinds) == 1:
        return kinds.pop()
    if all(map(pa.types.is_integer, kinds)):
        if pa.uint64() not in kinds:
            return pa.int64()
        return _WHOLE if any(map(pa.types.is_signed_integer, kinds)) else pa.uint64()
    if all(map(is_number, kinds)):
        return pa.float64() if all(_fits_float(*pair) for pair in pairs) else MIXED
    if all(map(is_list, kinds)):
        return pa.list_(pa.float64())
    return MIXED if MIXED in kinds or any(map(is_number, kinds)) else pa.string()


def _fits_float(source: Source, column: int) -> bool:
    kind = source.types[column]
    if pa.types.is_decimal(kind):
        return kind.precision < 16
    if kind not in (pa.int64(), pa.uint64()):
        return True
    ranges = (pc.min_max(cells) for part in source.parts for (cells,) in part.batches([column]))
    return all(abs(end or 0) <= 2**53 for ends in ranges for end in ends.as_py().values())


class _AlignedPart(Part):
    """A part of one file, with its columns in the order and the types of the whole."""

    def __init__(self, part: Part, order: list[int], types: list[pa.DataType]) -> None:
        self.part, self.order, self.types = part, order, types
        if hasattr(part, "path"):
            self.path = part.path

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        types = [self.types[column] for column in columns]
        for batch in self.part.batches([self.order[column] for column in columns]):
            yield [_cast(cells, kind) for cells, kind in zip(batch, types, strict=True)]
        self.skipped_rows = self.part.skipped_rows


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == MIXED:
        return as_mixed(cells)
    return as_text(cells) if kind == pa.string() else cells.cast(kind, safe=False)
