"""Sources that are objects: arrays, lists, dataframes, and their Dask counterparts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables.levels import level_orders
from clustervet.tables.limits import check_width
from clustervet.tables.parts import ArrayPart, Batch, HeldPart, block_spans
from clustervet.tables.survey import Source
from clustervet.tables.text.cells import text_array


def object_source(data: Any) -> Source:
    """The source for anything that is in memory."""
    if isinstance(data, np.ndarray | list | tuple | range):
        return array_source(data)
    import narwhals as nw
    import pandas as pd

    if isinstance(data, Mapping | pd.Series):
        data = _as_frame(data)
    if isinstance(data, pd.DataFrame):
        check_width(data.shape[1])
        return _cells_source(_pandas_headers(data), _pandas_cells(data))
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        table = frame.to_arrow() if isinstance(frame, nw.DataFrame) else pa.table(data)
        return _cells_source(table.column_names, [_single(cells) for cells in table.columns])
    if hasattr(data, "toarray"):
        raise InputError("A sparse matrix cannot be used as it is: pass data.toarray().")
    if hasattr(data, "__array__"):
        return array_source(np.asarray(data))
    raise InputError(f"Expected an array, a dataframe or a path, not {type(data).__name__}.")


def array_source(data: Any) -> Source:
    """The source for an array or for nested lists."""
    if not isinstance(data, np.ndarray) and len(data) and isinstance(data[0], Mapping):
        return object_source(_as_frame(data))
    try:
        values = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    except ValueError as error:
        raise InputError("The rows are not all of the same length.") from error
    if values.dtype.names:
        fields = values.dtype.names
        return _cells_source(list(fields), [_array_cells(values[name]) for name in fields])
    n_rows, width = table_shape(values)
    values = values.reshape(n_rows, width)
    if values.dtype.kind not in "fiub":
        return _cells_source(None, [_array_cells(column) for column in values.T])
    spans = block_spans(n_rows, width)
    parts = [ArrayPart(values[span]) for span in spans]
    return Source(None, [pa.float64()] * width, parts, [span.stop - span.start for span in spans])


def dask_source(data: Any) -> Source:
    """The source for a Dask array or dataframe: its chunks stay where they are."""
    from dask import delayed

    if hasattr(data, "chunks"):
        _, width = table_shape(data)
        if data.dtype.kind not in "fiub" or np.isnan(width):
            raise InputError("A Dask array must hold real numbers, in a known number of columns.")
        data = data[:, None] if data.ndim == 1 else data.rechunk({1: -1})
        parts = [delayed(ArrayPart)(chunk) for chunk in data.to_delayed().ravel()]
        sizes = None if np.isnan(data.shape[0]) else list(data.chunks[0])
        return Source(None, [pa.float64()] * width, parts, sizes)
    if not hasattr(data, "npartitions") or not hasattr(data, "ndim"):
        raise InputError(f"Expected a Dask array or dataframe, not {type(data).__name__}.")
    frame = data.to_frame() if data.ndim == 1 else data
    types = [
        pa.string() if dtype == np.dtype(object) else cells.type
        for dtype, cells in zip(frame.dtypes, _pandas_cells(frame._meta), strict=True)
    ]
    parts = [delayed(_partition_part)(partition) for partition in frame.to_delayed()]
    orders = level_orders(_pandas_cells(frame._meta))
    return Source(_pandas_headers(frame), types, parts, orders=orders)


def table_shape(values: Any) -> tuple[int, int]:
    """The rows and columns of an array. One dimension is one column."""
    if values.ndim not in (1, 2):
        raise InputError(f"Expected rows and columns, but the array has shape {values.shape}.")
    if values.dtype.kind == "c":
        raise InputError("Complex numbers cannot be clustered: give their parts as two columns.")
    width = 1 if values.ndim == 1 else values.shape[1]
    check_width(width)
    return values.shape[0], width


def _cells_source(headers: list[str] | None, columns: Batch) -> Source:
    spans = block_spans(len(columns[0]), len(columns)) if columns else []
    parts = [HeldPart([cells[span] for cells in columns]) for span in spans]
    sizes = [span.stop - span.start for span in spans]
    types = [cells.type for cells in columns]
    return Source(headers, types, parts, sizes, orders=level_orders(columns))


def _as_frame(data: Any) -> Any:
    import pandas as pd

    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise InputError(f"The data is not a table: {error}") from error


def _pandas_headers(frame: Any) -> list[str] | None:
    labels = list(frame.columns)
    if labels == list(range(len(labels))):
        return None
    return [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in labels]


def _pandas_cells(frame: Any) -> Batch:
    return [_array_cells(column) for _, column in frame.items()]


def _partition_part(frame: Any) -> HeldPart:
    return HeldPart(_pandas_cells(frame))


def _array_cells(column: Any) -> pa.Array:
    """One column of an array or of a pandas frame. A mixture of types becomes text."""
    try:
        return _single(pa.array(column, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError):
        import pandas as pd

        gaps = (None, pd.NA, pd.NaT)
        cells = column.tolist()
        return text_array([None if any(cell is gap for gap in gaps) else cell for cell in cells])


def _single(cells: Any) -> pa.Array:
    """One array, of a type that every Arrow function takes."""
    if cells.type == pa.string_view():
        cells = cells.cast(pa.large_string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
