"""Which columns a comparison fits, and as what."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from clustervet.mixture.fit import poisson_or_rounded
from clustervet.mixture.table import SAMPLE_ROWS
from clustervet.prepare.typed import read_typed
from clustervet.rows.base import Rows
from clustervet.tables.inference.redundancy import find_redundant
from clustervet.tables.roles import type_columns
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.table import Table


def comparison_schema(table: Table, columns: Any, types: Any, ratings_are_items: bool) -> Schema:
    """Unless `types` says otherwise, ordered levels are fitted as nominal, which assumes least.

    Ratings and counts are items beside other categories or, if `ratings_are_items`, when there is
    nothing but ratings. Otherwise they are measurements, as in a latent profile analysis.
    """
    schema = type_columns(table, columns, types)
    given = {table.find(name) for name in types} if isinstance(types, Mapping) else set()
    as_items = any(column.is_coded for column in schema.columns) or (
        ratings_are_items and all(column.is_categorical for column in schema.columns)
    )

    def typed(column: ColumnSchema) -> ColumnSchema:
        if not (isinstance(types, str) or column.name in given):
            if column.type == "ordinal" and (column.is_coded or as_items):
                column = replace(column, type="nominal", codes=())  # "Don't know" is an answer
            elif not as_items:
                column = replace(column, type="measurement", levels=())
        if column.is_categorical:
            return replace(column, is_coded=True, lowest=None, highest=None)
        return column

    schema = Schema(tuple(map(typed, schema.columns)))
    if isinstance(types, str):
        return schema
    fixed = [j for j, name in enumerate(schema.names) if name in given]
    own = [column.type for column in schema.columns]
    settled = poisson_or_rounded(read_typed(schema, table), own, fixed)
    return Schema(tuple(replace(c, type=t) for c, t in zip(schema.columns, settled, strict=True)))


def are_yes_or_no(rows: Rows) -> bool:
    """Whether there are several columns, each of which holds just 0 and 1, or 1 and 2."""
    values = rows.sample(SAMPLE_ROWS).values
    if rows.n_columns < 2 or not len(values):
        return False
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_pair = (high == low + 1) & np.isin(low, (0, 1))
    return bool(is_pair.all() and not ((low < values) & (values < high)).any())


def uninformative_columns(
    rows: Rows, constant: np.ndarray, measured: np.ndarray
) -> dict[int, list[int]]:
    """Constant and redundant columns, each with those that it follows from.

    Either would give some shapes any likelihood they like.
    """
    found: dict[int, list[int]] = {column: [] for column in np.flatnonzero(constant).tolist()}
    if len(numbers := np.flatnonzero(measured).tolist()) > 1:
        values, d = rows.sample(SAMPLE_ROWS).values[:, numbers], len(numbers)
        for place, others in find_redundant(values, np.zeros(d), range(d)).items():
            found[numbers[place]] = [numbers[other] for other in others]
    return found
