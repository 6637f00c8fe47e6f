"""Columns that follow from others: the same quantity in two units, or a total beside its parts."""

from collections.abc import Sequence

import numpy as np

# Variances below are those of standardised columns.
_EXACT = 1e-10  # a relation this tight is arithmetic, however finely the cells are written
_LOOSEST = 1e-3  # and one looser than this is not, however coarsely
_ROUNDING_MARGIN = 2.0
_FEWEST_ROWS = 8
_FEWEST_RANKS = 30  # with fewer distinct values, two measurements may agree on their order
_RANKED_ROWS = 2000
_SMALLEST_SHARE = 0.01  # of a relation's largest coefficient, for a column to count as part of it


def find_redundant(
    values: np.ndarray, steps: np.ndarray, preference: Sequence[int]
) -> dict[int, list[int]]:
    """For each column to set aside, the columns that it follows from.

    `values` has shape (rows, columns), and `steps` holds each column's smallest gap between
    values. Where the values cannot settle which column goes, the later in `preference` does.
    """
    order = np.asarray(preference)
    order = order[_fullest_columns(values)[order]]
    values = values[:, order]
    values = values[~np.isnan(values).any(1)]
    if len(values) < _FEWEST_ROWS or len(order) < 2:
        return {}
    values = values - values[0]
    spans = np.abs(values).max(0)
    order, values, spans = order[spans > 0], values[:, spans > 0], spans[spans > 0]
    values = values / spans  # so that no square overflows
    values -= values.mean(0)
    scales = np.sqrt(np.mean(values**2, axis=0))
    values /= scales
    correlation = values.T @ values / len(values)
    rounding = (steps[order] / spans / scales) ** 2 / 12
    # Copies of a row add no rank: count distinct rows by a projection that tells them apart.
    n_distinct = len(np.unique((values * np.sqrt(np.arange(2, len(order) + 2))).sum(1)))
    if n_distinct < min(_FEWEST_ROWS, len(order) + 3):
        return {}

    found = _copies(correlation, rounding)
    found |= _same_ranks(values, [column for column in range(len(order)) if column not in found])
    rest = np.array([column for column in range(len(order)) if column not in found], int)
    if len(rest) > 2 and n_distinct >= 2 * len(rest):
        sums = _combinations(correlation[np.ix_(rest, rest)], rounding[rest])
        found |= {rest[column]: list(rest[others]) for column, others in sums.items()}
    return {int(order[column]): sorted(order[others].tolist()) for column, others in found.items()}


def _fullest_columns(values: np.ndarray) -> np.ndarray:
    """Which columns to compare: all, less the gappiest while too few rows are complete."""
    missing = np.isnan(values)
    gaps = missing.sum(0)
    if not gaps.any():
        return gaps == 0
    spoilt_from = np.where(missing, gaps, len(values) + 1).min(1)
    for most in np.unique(gaps)[::-1]:
        wanted = min(len(values) / 2, 2 * (gaps <= most).sum() + _FEWEST_ROWS)
        if (spoilt_from > most).sum() >= wanted:
            break
    return gaps <= most


def _is_arithmetic(variance: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """Whether rounding the cells explains all the variance that a relation leaves."""
    return variance <= np.clip(_ROUNDING_MARGIN * rounding, _EXACT, _LOOSEST)


def _copies(correlation: np.ndarray, rounding: np.ndarray) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for column in range(1, len(correlation)):
        left = 1 - np.abs(correlation[column, :column])
        if left.min() <= _LOOSEST:
            twins = np.flatnonzero(_is_arithmetic(left, (rounding[:column] + rounding[column]) / 2))
            if kept := [int(twin) for twin in twins if twin not in found]:
                found[column] = kept[:1]
    return found


def _same_ranks(values: np.ndarray, columns: list[int]) -> dict[int, list[int]]:
    """Columns that put the rows in the same order, as a value and its logarithm do."""
    values = values[:_RANKED_ROWS]
    first: dict[bytes, int] = {}
    found = {}
    # Of such twins the least skewed stays, whatever their order in the table.
    for column in sorted(
        columns, key=lambda column: round(abs(np.mean(values[:, column] ** 3)), 6)
    ):
        ranks = np.unique(values[:, column], return_inverse=True)[1]
        if ranks.max() >= _FEWEST_RANKS:
            key = min(ranks.tobytes(), (ranks.max() - ranks).tobytes())
            if first.setdefault(key, column) != column:
                found[column] = [first[key]]
    return found


def _combinations(correlation: np.ndarray, rounding: np.ndarray) -> dict[int, list[int]]:
    variances, directions = np.linalg.eigh(correlation)
    relations = directions[:, _is_arithmetic(variances, rounding @ directions**2)]
    projector = relations @ relations.T  # unlike the eigenvectors, it is unique
    found = {}
    for _ in range(relations.shape[1]):
        weights = np.round(np.diag(projector), 9)
        column = int(np.flatnonzero(weights == weights.max())[-1])
        relation = projector[column]
        members = np.flatnonzero(np.abs(relation) > _SMALLEST_SHARE * np.abs(relation).max())
        # A total stands alone on its side of the equation.
        for side in (members[relation[members] > 0], members[relation[members] < 0]):
            if len(side) == 1 and len(members) > 2:
                column = int(side[0])
        found[column] = [int(member) for member in members if member != column]
        pivot = projector[column]
        projector = projector - np.outer(pivot, pivot / pivot[column])
    return found
