"""Any table as typed, clean numbers: for callers that model every column they are given."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clustervet.prepare.cleaning import clean, level_codes
from clustervet.rows.base import Rows
from clustervet.tables.opening import open_table
from clustervet.tables.roles import type_columns
from clustervet.tables.schema import Schema


class TypedRows(NamedTuple):
    schema: Schema
    rows: Rows  # ordinal and nominal columns hold codes from 0; NaN is missing
    table_columns: list[str]  # all the table's names, by which new rows without names are matched

    def read(self, data: Any) -> Rows:
        """New rows, read as these were."""
        return read_typed(self.schema, data, self.table_columns)


def open_typed(data: Any, columns: Any = None, types: Any = None) -> TypedRows:
    """Type the columns of any table that `select` takes. None is dropped for repeating another.

    `types` maps names to "measurement", "count", "ordinal" or "nominal", or is one for them all.
    """
    table = open_table(data)
    schema = type_columns(table, columns, types)
    return TypedRows(schema, read_typed(schema, table), table.names)


def read_typed(schema: Schema, data: Any, among: list[str] | None = None) -> Rows:
    """The rows of `data` in the columns of `schema`, clean, with every category as codes."""
    return open_table(data, schema=schema).read(schema, among).transformed(partial(_coded, schema))


def _coded(schema: Schema, values: np.ndarray) -> np.ndarray:
    return level_codes(schema, clean(schema, values))
