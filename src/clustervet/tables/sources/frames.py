"""Sources that are objects: arrays, lists and dataframes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables.levels import level_orders
from clustervet.tables.limits import check_width
from clustervet.tables.parts import ArrayPart, Batch, HeldPart, block_spans
from clustervet.tables.sources.arrow import column_cells, regular, stored_index
from clustervet.tables.survey import Source
from clustervet.tables.text.vectors import is_list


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
        return cells_source(pandas_headers(data), pandas_cells(data))
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        table = _arrow_table(frame) if isinstance(frame, nw.DataFrame) else pa.table(data)
        source = cells_source(table.column_names, [regular(cells) for cells in table.columns])
        source.carried = stored_index(table.schema)
        return source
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
        return cells_source(list(fields), [column_cells(values[name]) for name in fields])
    n_rows, width = table_shape(values)
    values = values.reshape(n_rows, width)
    if values.dtype.kind not in "fiub":
        return cells_source(None, [column_cells(column) for column in values.T])
    spans = block_spans(n_rows, width)
    parts = [ArrayPart(values[span]) for span in spans]
    return Source(None, [pa.float64()] * width, parts, [span.stop - span.start for span in spans])


def table_shape(values: Any) -> tuple[int, int]:
    """The rows and columns of an array. One dimension is one column."""
    if values.ndim not in (1, 2):
        raise InputError(f"Expected rows and columns, but the array has shape {values.shape}.")
    if values.dtype.kind == "c":
        raise InputError("Complex numbers cannot be clustered: give their parts as two columns.")
    width = 1 if values.ndim == 1 else values.shape[1]
    check_width(width)
    return values.shape[0], width


def cells_source(headers: list[str] | None, columns: Batch) -> Source:
    spans = block_spans(len(columns[0]), sum(map(_entries, columns))) if columns else []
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


def pandas_headers(frame: Any) -> list[str] | None:
    labels = list(frame.columns)
    if labels == list(range(len(labels))):
        return None
    return [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in labels]


def pandas_cells(frame: Any) -> Batch:
    return [column_cells(column) for _, column in frame.items()]


def _arrow_table(frame: Any) -> pa.Table:
    """Arrow has no 128-bit integers. They become shorter ones, or else text."""
    import narwhals as nw

    for name, kind in frame.schema.items():
        if kind in (nw.Int128, nw.UInt128):
            cells = frame[name]
            is_short = (cells.cast(nw.Float64).abs().max() or 0) < 2**62
            frame = frame.with_columns(cells.cast(nw.Int64 if is_short else nw.String))
    return frame.to_arrow()


def _entries(cells: pa.Array) -> int:
    """How many numbers a cell holds, on average."""
    return max(1, len(cells.flatten()) // max(len(cells), 1)) if is_list(cells.type) else 1
