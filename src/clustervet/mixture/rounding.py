"""Finding the step to which a column was rounded, for callers that are not told it."""

from typing import Any, NamedTuple

import numpy as np

from clustervet.mixture.model import Mixture
from clustervet.mixture.table import SAMPLE_ROWS
from clustervet.prepare.rounding import find_resolution
from clustervet.rows.base import Rows

# With no more levels than this (ratings, small counts), components can sit on single values. With
# more, modelling the rounding would only move the likelihood away from other programs'.
COARSE_LEVELS = 16
_SCREENED_ROWS = 300


class Rounding(NamedTuple):
    """Each column's step (d,), with 0 for none."""

    coarse: np.ndarray  # of the columns whose rounding is always modelled
    steps: np.ndarray  # of every rounded column


def find_rounding(rows: Rows, resolution: Any = "auto") -> Rounding:
    """With "auto", a column is rounded if most of its values are tied and all lie on one grid."""
    if not (isinstance(resolution, str) and resolution == "auto"):
        return Rounding(resolution, resolution)
    values, weights, _ = rows.sample(SAMPLE_ROWS)
    n_rows = len(values)
    if weights is not None:
        values = values[weights > 0]
        n_rows = max(len(values), weights.sum())
    steps, coarse = np.zeros((2, rows.n_columns))
    suspects = np.arange(rows.n_columns)
    if weights is None:  # most of a column cannot be tied if none of some hundreds of rows are
        some = np.sort(values[:: max(1, n_rows // _SCREENED_ROWS)], axis=0)
        suspects = suspects[(some[1:] == some[:-1]).any(axis=0) | np.isnan(some[-1:]).any(axis=0)]
    if len(suspects):
        found = find_resolution(values[:, suspects], n_rows)
        steps[suspects] = found.grids
        # A grid that only a few odd values need is too fine to keep a component off a common one.
        is_coarse = (found.n_levels <= COARSE_LEVELS) & (found.steps < 1.5 * found.grids)
        coarse[suspects] = found.grids * is_coarse
    return Rounding(coarse, steps)


def is_too_narrow(mixture: Mixture, rounding: Rounding) -> bool:
    """Whether, in some direction, a component is narrower than rounding that the fit ignored."""
    if rounding.steps is rounding.coarse:
        return False
    measured = list(mixture.column_types.of("measurement"))
    ignored = (rounding.steps - rounding.coarse)[measured] ** 2 / 12
    if not ignored.any():
        return False
    try:
        np.linalg.cholesky(mixture.covariances - np.diag(ignored))
    except np.linalg.LinAlgError:
        return True
    return False
