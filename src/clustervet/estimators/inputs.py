"""Codes for a missing value in the named columns that an estimator is given."""

from functools import partial

import numpy as np

from clustervet.mixture.table import SAMPLE_ROWS
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows
from clustervet.tables.inference.levels import Levels
from clustervet.tables.inference.outliers import may_hold_codes, missing_codes

Codes = dict[int, tuple[float, ...]]  # by column


def find_codes(rows: Rows) -> Codes:
    """Those that recur. A lone far cell is an outlier, which a mixture can hold as it is."""
    cells = rows.sample(SAMPLE_ROWS).values.T
    cells[np.isinf(cells)] = np.nan  # in a copy; infinity is refused later, by name
    found = {}
    for column in np.flatnonzero(
        may_hold_codes(np.fmin.reduce(cells, 1), np.fmax.reduce(cells, 1))
    ):
        codes = missing_codes(Levels.of_sorted(np.sort(cells[column])))
        if np.count_nonzero(np.isin(cells[column], codes)) > 1:
            found[int(column)] = codes
    return found


def without_codes(rows: Rows, codes: Codes) -> Rows:
    if not codes:
        return rows
    if isinstance(rows, ArrayRows):
        return ArrayRows(_blanked(codes, rows.values), rows.weights)
    return rows.transformed(partial(_blanked, codes))


def _blanked(codes: Codes, values: np.ndarray) -> np.ndarray:
    values = np.array(values, np.float64)
    for column, own in codes.items():
        values[np.isin(values[:, column], own), column] = np.nan
    return values
