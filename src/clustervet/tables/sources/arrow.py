"""Columns of any origin as Arrow arrays, of types that every Arrow function takes."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.tables.text.cells import mixed_cells, text_array
from clustervet.tables.text.vectors import as_vectors

_UNNAMED_INDEX = "__index_level_"


def column_cells(column: Any) -> pa.Array:
    """One column of an array or of a pandas frame."""
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if column.dtype == object and _are_alike_vectors(column):  # Arrow would copy them thrice
        return as_vectors(np.array(column.tolist()))
    try:
        return regular(pa.array(column, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):
        return object_cells(column.tolist())


def _are_alike_vectors(cells: Any) -> bool:
    first = next(iter(cells), None)
    if not isinstance(first, np.ndarray) or first.ndim != 1 or first.dtype not in ("f4", "f8"):
        return False
    return len(first) > 1 and all(getattr(cell, "shape", None) == first.shape for cell in cells)


def object_cells(cells: list[Any]) -> pa.Array:
    """Python objects of several types. Those that are numbers stay numbers."""
    import pandas as pd

    cells = [None if cell is pd.NA or cell is pd.NaT else cell for cell in cells]
    if all(cell is None or isinstance(cell, np.ndarray | list) for cell in cells):
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
        with suppress(pa.ArrowException, TypeError, OverflowError):  # vectors of several dtypes
            return pa.array(cells)
    numbers = [float(cell) if _is_float(cell) else None for cell in cells]
    pairs = zip(cells, numbers, strict=True)
    text = text_array([None if number != number else cell for cell, number in pairs])
    return mixed_cells(text, pa.array(numbers, pa.float64(), from_pandas=True))


def _is_float(cell: Any) -> bool:
    if isinstance(cell, int):
        return cell.bit_length() < 1024
    return isinstance(cell, Real) or type(cell).__name__ == "Decimal"


def regular(cells: Any) -> pa.Array:
    """One array, without views or run-length coding."""
    if cells.type != (kind := regular_type(cells.type)):
        pieces = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        cells = pa.chunked_array([_converted(piece, kind) for piece in pieces], kind)
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def regular_type(kind: pa.DataType) -> pa.DataType:
    """The type that `regular` gives."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_run_end_encoded(kind):
        return regular_type(kind.value_type)
    if pa.types.is_dictionary(kind):
        # Of intervals, as pandas.cut makes them, Parquet can store only the text.
        is_opaque = isinstance(kind.value_type, pa.BaseExtensionType)
        values = pa.string() if is_opaque else regular_type(kind.value_type)
        return pa.dictionary(kind.index_type, values, kind.ordered)
    if isinstance(kind, pa.FixedShapeTensorType):
        return kind.storage_type
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(regular_type(field.type)) for field in kind])
    is_view = pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)
    if is_view or (
        hasattr(kind, "value_field") and regular_type(kind.value_type) != kind.value_type
    ):
        return pa.large_list(regular_type(kind.value_type))
    return kind


def _converted(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_run_end_encoded(cells.type):
        return regular(pc.run_end_decode(cells))
    if isinstance(cells.type, pa.FixedShapeTensorType):
        return cells.storage
    if pa.types.is_dictionary(kind):
        is_opaque = isinstance(cells.dictionary.type, pa.BaseExtensionType)
        values = text_array(list(cells.dictionary.to_pandas())) if is_opaque else cells.dictionary
        return pa.DictionaryArray.from_arrays(cells.indices, regular(values), ordered=kind.ordered)
    if pa.types.is_nested(kind):  # Arrow's own cast of a list view loses cells
        return pa.array(cells.to_pylist(), kind)
    return cells.cast(kind)


def stored_index(schema: pa.Schema) -> dict[int, str | None]:
    """Where pandas put its index, and the header under which to write each level back.

    Row numbers without a name are not worth writing back.
    """
    levels = (schema.pandas_metadata or {}).get("index_columns", [])
    found: dict[int, str | None] = {}
    for index, field in enumerate(schema):
        if field.name in levels:
            if not field.name.startswith((_UNNAMED_INDEX, "__null_dask_index__")):
                found[index] = field.name
            else:
                found[index] = None if pa.types.is_integer(field.type) else "index"
    return found
