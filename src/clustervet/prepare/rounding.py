"""The step to which each column was rounded."""

from typing import NamedTuple

import numpy as np

from clustervet.tables.inference.levels import Levels

_OFF_GRID = 0.01  # of a step; allows for float32 and for values printed to few digits


class Resolution(NamedTuple):
    """Each field has shape (d,). A step is 0 where no two cells are equal."""

    steps: np.ndarray  # the typical distance from a cell to the nearest other value
    grids: np.ndarray  # the step of a grid that holds every value, if most cells are tied; else 0
    n_levels: np.ndarray


def find_resolution(X: np.ndarray, n_rows: float | None = None) -> Resolution:
    """Of the columns of `X` (n, d), whose rows stand for `n_rows` rows if they have weights."""
    return resolution_of_sorted(sorted_columns(X), n_rows)


def sorted_columns(X: np.ndarray) -> np.ndarray:
    """Shape (d, n): each column of `X` in ascending order, with NaN last."""
    ordered = np.array(X.T, np.float64, order="C")
    ordered.sort()
    return ordered


def resolution_of_sorted(ordered: np.ndarray, n_rows: float | None = None) -> Resolution:
    """The same, from `sorted_columns`."""
    d, n = ordered.shape
    with np.errstate(invalid="ignore"):  # infinity is refused elsewhere, by name
        gaps = ordered[:, 1:] - ordered[:, :-1]
    n_ties, n_gaps = (gaps == 0).sum(axis=1), (gaps > 0).sum(axis=1)
    steps, grids = np.zeros((2, d))
    n_cells = (n_ties + n_gaps + 1) * max((n_rows or n) / max(n, 1), 1)
    is_coarse = (n_gaps > 0) & (n_gaps + 1 <= n_cells / 2)
    if len(fine := np.flatnonzero((n_ties > 0) & (n_gaps > 0) & ~is_coarse)):
        # With few ties, the lower quartile of the gaps is about the median of the nearer of two.
        steps[fine] = np.sort(gaps[fine])[np.arange(len(fine)), n_ties[fine] + n_gaps[fine] // 4]
    for j in np.flatnonzero(is_coarse):
        steps[j], grids[j] = _coarse_steps(Levels.of_sorted(ordered[j]))
    return Resolution(steps, grids, n_gaps + 1)


def _coarse_steps(levels: Levels) -> tuple[float, float]:
    gaps = np.diff(levels.values)
    if not np.isfinite(gaps).all():
        return 0.0, 0.0
    padded = np.concatenate([[np.inf], gaps, [np.inf]])
    nearest = np.minimum(padded[:-1], padded[1:])
    # A heap of zeros, or one at each end, says nothing of how the other cells were rounded.
    weights = np.minimum(levels.counts, np.sort(levels.counts)[-min(3, len(nearest))])
    order = np.argsort(nearest)
    reached = weights[order].cumsum()
    typical = nearest[order[reached.searchsorted(reached[-1] / 2)]]
    multiples = gaps / gaps.min()
    return typical, gaps.min() * (np.abs(multiples - np.rint(multiples)).max() < _OFF_GRID)
