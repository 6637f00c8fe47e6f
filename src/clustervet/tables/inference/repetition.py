"""Categories that repeat other columns, which would make classes out of nothing."""

import numpy as np

_FEWEST_ROWS = 10  # must bear a repetition out, and
_LEAST_SHARE = 0.02  # this share of the table: two rare levels may coincide by chance
_SCREENED_PAIRS = 48
_SCREENED_ROWS = 64


def find_repeated(codes: np.ndarray) -> dict[int, int]:
    """For each category that is a function of another, that other. Of equals, the first stays.

    `codes` (d, n) holds levels from 1, and 0 for a missing cell.
    """
    n = codes.shape[1]
    counts = [np.bincount(column) for column in codes]
    sizes = np.array([np.count_nonzero(each) for each in counts])
    is_open = np.array([n - each.max() for each in counts]) >= min(_FEWEST_ROWS, n / 4)
    found: dict[int, int] = {}
    by_row = np.ascontiguousarray(codes.T)
    probes = np.linspace(0, n - 1, _SCREENED_PAIRS).astype(int)
    for source in np.argsort(-sizes, kind="stable").tolist():
        if source in found or sizes[source] > n / 4:
            continue
        is_open[source] = False
        example = np.zeros(len(counts[source]), np.int64)
        example[codes[source]] = np.arange(n)
        twins = example[codes[source]]  # for each row, one with the same level
        suspects = np.flatnonzero(is_open & (by_row[probes] == by_row[twins[probes]]).all(axis=0))
        follows = suspects[(codes[suspects][:, twins] == codes[suspects]).all(axis=1)]
        is_open[follows] = False
        found |= dict.fromkeys(follows.tolist(), source)
    return found


def find_shared_levels(codes: np.ndarray) -> list[tuple[int, int]]:
    """Each (column, level) that marks the very rows that a level of an earlier column marks."""
    n = codes.shape[1]
    # Sums of these are exact, and equal only for the same rows.
    weights = np.random.default_rng(0).integers(2**35, size=n).astype(np.float64)
    seen, shared = set(), []
    for column, cells in enumerate(codes):
        counts, sums = np.bincount(cells), np.bincount(cells, weights)
        left = np.count_nonzero(counts[1:])
        for level in np.flatnonzero(counts[1:] >= max(_FEWEST_ROWS, _LEAST_SHARE * n)) + 1:
            if sums[level] in seen and left > 2:
                shared.append((column, int(level)))
                left -= 1
            seen.add(sums[level])
    return shared


def find_binned(codes: np.ndarray, numbers: np.ndarray) -> dict[int, int]:
    """For each category whose levels are ranges of a column of `numbers` (m, n), that column."""
    found = {}
    probes = np.unique(np.linspace(0, codes.shape[1] - 1, _SCREENED_ROWS).astype(int))
    probed = numbers[:, probes]
    for column, cells in enumerate(codes):
        for source in np.flatnonzero(_are_ranges(cells[probes], probed)):
            both = cells[(cells > 0) & ~np.isnan(numbers[source])]
            minority = len(both) - np.bincount(both).max(initial=0)
            is_borne_out = minority >= _FEWEST_ROWS and len(both) >= 0.9 * np.count_nonzero(cells)
            if is_borne_out and _are_ranges(cells, numbers[[source]])[0]:
                found[column] = int(source)
                break
    return found


def _are_ranges(cells: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each column of numbers, whether no two levels overlap in it."""
    order = np.argsort(cells, kind="stable")[np.count_nonzero(cells == 0) :]
    if not len(order):
        return np.ones(len(numbers), bool)
    starts = np.flatnonzero(np.diff(cells[order], prepend=0))
    lows = np.sort(np.fmin.reduceat(numbers[:, order], starts, axis=1))
    highs = np.sort(np.fmax.reduceat(numbers[:, order], starts, axis=1))
    return np.count_nonzero(lows[:, 1:] <= highs[:, :-1], axis=1) == 0
