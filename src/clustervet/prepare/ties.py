"""Ties, copies and holes, which fool any test that expects continuous, independent rows."""

import numpy as np

SPIKE_SHARE = 0.02  # a value shared by fewer rows cannot carry a component
SPIKE_STEPS = 4  # a tie that needs more room than this is a spike, not rounding
DONORS = 1000
NEAREST_DONORS = 8
SUSPECTS = 500


def column_steps(X: np.ndarray) -> np.ndarray:
    """Each column's resolution: the typical distance from a cell to the nearest other value."""
    steps = np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if 1 < len(values) < counts.sum():
            gaps = np.diff(values)
            nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
            steps[j] = np.quantile(nearest, 0.5, weights=counts, method="inverted_cdf")
    return steps


def find_copies(
    X: np.ndarray, order: np.ndarray, keys: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Whether each row of `X[order]` is a copy of the one before. Equal rows have equal `keys`.

    Rounding also makes equal rows, but then it fills the cells next door too. Those are no copies.
    """
    repeated = np.r_[False, np.diff(keys[order]) == 0]
    if not repeated.any():
        return repeated
    from scipy.spatial import KDTree

    distinct, which = X[order[~repeated]], np.cumsum(~repeated) - 1
    cells = (distinct - np.nanmin(X, axis=0)) / np.where(steps > 0, steps, 1)
    cells = np.nan_to_num(cells, nan=-9)
    suspects = np.unique(which[repeated])[:SUSPECTS]
    neighbour = KDTree(cells).query(cells[suspects], k=[2], p=np.inf, distance_upper_bound=1.5)[0]
    # Rows are copied, or rounded together, by whatever made the table: one ruling serves all.
    return repeated & (np.isinf(neighbour).mean() > 0.5)


def fill_from_neighbours(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each missing cell about the value of a similar row that has it.

    A mean would put rows in the gaps between groups; a neighbour keeps them where they belong.
    """
    known = ~np.isnan(X)
    if known.all():
        return X
    Z = np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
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
    for j in np.flatnonzero(~known.all(axis=0)):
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
    X: np.ndarray, steps: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Move each cell to a random place in the interval that it stands for.

    A spike (many zeros, a ceiling) gets as much room as the same number of its neighbours take,
    outward if it lies at an end. Returns the new cells, and which columns have a spike.
    """
    offsets = rng.random(X.shape) - 0.5
    spread, spiked = X.copy(), np.zeros(X.shape[1], bool)
    for j in np.flatnonzero(steps):
        known = np.flatnonzero(~np.isnan(X[:, j]))
        values, which, counts = np.unique(X[known, j], return_inverse=True, return_counts=True)
        slopes = _slopes(values, counts, steps[j])[which]
        spread[known, j] += steps[j] * _tilted(offsets[known, j], slopes)
        for value in values[(counts >= max(10, SPIKE_SHARE * len(known))) & (counts < len(known))]:
            tied = X[:, j] == value
            others = np.sort(np.abs(X[known, j] - value))[tied.sum() :]
            room = others[min(tied.sum(), len(others) // 2)]
            if room > SPIKE_STEPS * steps[j] * (1 + 1e-3):
                outward = int(value == values[-1]) - int(value == values[0])
                width = room if outward else 2 * room
                spread[tied, j] = value + (offsets[tied, j] + outward / 2) * width
                spiked[j] = True
    return spread, spiked


def _slopes(values: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """How the density leans across each value's interval, from -1 to 1, going by its neighbours."""
    adjacent = np.diff(values) < 1.5 * step
    below, above = np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0]
    return np.clip((above - below) / (4 * counts), -1, 1)


def _tilted(offsets: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Uniform offsets, redrawn from the density 1 + 2 * slope * offset: steps look like groups."""
    return (2 * offsets + slopes / 2) / (1 + np.sqrt(1 + slopes * (4 * offsets + slopes)))
