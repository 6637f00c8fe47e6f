"""Ties and missing cells, which fool any test that expects continuous, complete rows."""

from collections.abc import Sequence

import numpy as np

from clustervet.prepare.heaps import Heap, draw_tails
from clustervet.tables.inference.measuring import standardised

DONORS = 1000
NEAREST_DONORS = 8
_COARSE_STEP = 0.01  # of a column's range; across a finer step the density is as good as level


def fill_from_neighbours(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each missing cell about the value of a similar row that has it.

    A mean would put rows in the gaps between groups; a neighbour keeps them where they belong.
    """
    known = ~np.isnan(X)
    if known.all():
        return X
    Z = standardised(X)
    # The first rows of a shuffle give, and enough more that each column has some givers.
    order = rng.permutation(len(X))
    needed = (known[order] & (known[order].cumsum(axis=0) <= 2 * NEAREST_DONORS)).any(axis=1)
    donors, holed = order[needed | (np.arange(len(X)) < DONORS)], np.flatnonzero(~known.all(axis=1))
    a, b, seen_a, seen_b = Z[holed], Z[donors], known[holed] * 1.0, known[donors] * 1.0
    squares = a**2 @ seen_b.T - 2 * a @ b.T + seen_a @ b.T**2
    # One imagined column at the average distance keeps a row with few cells from matching all.
    distances = np.round((squares + 2) / (seen_a @ seen_b.T + 1), 6)
    ranked = donors[np.argsort(distances + 1e-7 * rng.random(distances.shape))]
    filled = X.copy()
    for j in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
        takers = ~known[holed, j]
        offered = X[_first_givers(ranked, np.flatnonzero(takers), known[:, j]), j]
        taken = offered[np.arange(len(offered)), rng.integers(offered.shape[1], size=len(offered))]
        # A value given to many rows would be a tie, and so a group: blur it as far as its rivals.
        reach = np.median(np.abs(offered - taken[:, None]), axis=1)
        filled[holed[takers], j] = taken + reach * rng.standard_normal(len(taken))
    return filled


def _first_givers(ranked: np.ndarray, takers: np.ndarray, has: np.ndarray) -> np.ndarray:
    """For each of these rows of `ranked`, the first few rows in it that have the column."""
    count, width = min(NEAREST_DONORS, has.sum()), 4 * NEAREST_DONORS
    while (giving := has[ranked[takers, :width]]).sum(axis=1).min() < count:
        width *= 3
    return ranked[takers, :width][giving & (giving.cumsum(axis=1) <= count)].reshape(-1, count)


def spread_ties(
    X: np.ndarray, steps: np.ndarray, heaps: Sequence[Heap], rng: np.random.Generator
) -> np.ndarray:
    """Move each cell to a random place among the values that it stands for."""
    if not steps.any():
        return X.copy()
    spread = rng.random(X.shape)
    spread -= 0.5
    for j in np.flatnonzero(steps > _COARSE_STEP * (np.fmax.reduce(X) - np.fmin.reduce(X))):
        known = np.flatnonzero(~np.isnan(X[:, j]))
        values, which, counts = np.unique(X[known, j], return_inverse=True, return_counts=True)
        spread[known, j] = _tilted(spread[known, j], _slopes(values, counts, steps[j])[which])
    spread *= steps
    spread += X
    if tails := [heap for heap in heaps if heap.outward]:
        draw_tails(spread, X, tails, rng)
    for heap in heaps:
        rows = np.flatnonzero(X[:, heap.column] == heap.value)
        if heap.kind == "apart":
            spread[rows, heap.column] = rng.normal(heap.value, heap.scale, len(rows))
        elif heap.kind == "inside":  # as much room as the same number of its neighbours take
            spread[rows, heap.column] = heap.value + heap.scale * rng.uniform(-1, 1, len(rows))
    return spread


def _slopes(values: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """How the density leans across each value's interval, from -1 to 1, going by its neighbours."""
    adjacent = np.diff(values) < 1.5 * step
    below, above = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
    return np.clip((above - below) / (4 * counts), -1, 1)


def _tilted(offsets: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Uniform offsets, redrawn from the density 1 + 2 * slope * offset: steps look like groups."""
    return (2 * offsets + slopes / 2) / (1 + np.sqrt(1 + slopes * (4 * offsets + slopes)))
