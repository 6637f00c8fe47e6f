"""Columns that follow from others: the same quantity in two units, or a total beside its parts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

# Variances below are those of standardised columns.
_EXACT = 1e-10  # a relation this tight is arithmetic, however finely the cells are written
_LOOSEST = 1e-3  # and one looser than this is not, however coarsely
_ROUNDING_MARGIN = 2.0
_FEWEST_ROWS = 8
_FEWEST_RANKS = 30  # with fewer distinct values, two measurements may agree on their order
_RANKED_ROWS = 2000
_SCREENED_ROWS = 48
_KNOTS = 30
_SKETCH = 24  # random directions, in which copies stay close
_BLOCK = 512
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
    if (is_holed := np.isnan(values).any(1)).any():
        values = values[~is_holed]
    if len(values) < _FEWEST_ROWS or len(order) < 2:
        return {}
    values -= values[0].copy()
    spans = np.maximum(values.max(0), -values.min(0))
    if not spans.all():
        order, values, spans = order[spans > 0], values[:, spans > 0], spans[spans > 0]
    values /= spans  # so that no square overflows
    values -= values.mean(0)
    scales = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    values /= scales
    rounding = (steps[order] / spans / scales) ** 2 / 12
    # Copies of a row add no rank: count distinct rows by a projection that tells them apart.
    n_distinct = len(np.unique(np.einsum("ij,j->i", values, np.sqrt(np.arange(len(order)) + 2))))
    if n_distinct < min(_FEWEST_ROWS, len(order) + 3):
        return {}

    found = _copies(values, rounding)
    found |= _same_ranks(values, [column for column in range(len(order)) if column not in found])
    rest = np.array([column for column in range(len(order)) if column not in found], int)
    if len(rest) > 2 and n_distinct >= 2 * len(rest):
        correlation = (values.T @ values)[np.ix_(rest, rest)] / len(values)
        sums = _combinations(correlation, rounding[rest])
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


def _copies(values: np.ndarray, rounding: np.ndarray) -> dict[int, list[int]]:
    n, d = values.shape
    sketch = (
        values.T @ np.random.default_rng(0).normal(size=(n, _SKETCH)) if d > _SKETCH else values.T
    )
    sketch = sketch / np.linalg.norm(sketch, axis=1, keepdims=True)
    found: dict[int, list[int]] = {}
    for start in range(0, d, _BLOCK):
        close = np.abs(sketch[start : start + _BLOCK] @ sketch[: start + _BLOCK].T) > 0.99
        close = np.tril(close, start - 1)
        for column in (start + np.flatnonzero(close.any(axis=1))).tolist():
            others = np.flatnonzero(close[column - start])
            left = 1 - np.abs(values[:, column] @ values[:, others]) / n
            twins = others[_is_arithmetic(left, (rounding[others] + rounding[column]) / 2)]
            if kept := [int(twin) for twin in twins if twin not in found]:
                found[column] = kept[:1]
    return found


def _same_ranks(values: np.ndarray, columns: list[int]) -> dict[int, list[int]]:
    """Columns that are smooth, monotone functions of another, as a logarithm is."""
    values = values[:_RANKED_ROWS]
    rises = np.sign(np.diff(values[:_SCREENED_ROWS, columns], axis=0)).T.astype(np.int8)
    patterns = [min(rise.tobytes(), (-rise).tobytes()) for rise in rises]
    shared = Counter(patterns)
    suspects = [j for j, pattern in zip(columns, patterns, strict=True) if shared[pattern] > 1]
    kept: dict[bytes, list[int]] = {}
    found = {}
    # Of such twins the least skewed stays, whatever their order in the table.
    for column in sorted(suspects, key=lambda j: round(abs(np.mean(values[:, j] ** 3)), 6)):
        _, rows, ranks = np.unique(values[:, column], return_index=True, return_inverse=True)
        if ranks.max() >= _FEWEST_RANKS:
            rivals = kept.setdefault(min(ranks.tobytes(), (ranks.max() - ranks).tobytes()), [])
            knots = values[rows[np.linspace(0, len(rows) - 1, _KNOTS).astype(int)]]
            if twins := [j for j in rivals if _is_smooth(knots[:, column], knots[:, j])]:
                found[column] = twins[:1]
            else:
                rivals.append(column)
    return found


def _is_smooth(x: np.ndarray, y: np.ndarray) -> bool:
    """A formula bends one way for long stretches. Two totals that both rise zigzag at random."""
    bends = np.diff(np.log(np.abs(np.diff(y) / np.diff(x))))
    turns = np.diff(np.sign(bends[np.abs(bends) > 0.02]))  # rounding explains slighter bends
    return bool(np.count_nonzero(turns) <= len(bends) / 5)


def _combinations(correlation: np.ndarray, rounding: np.ndarray) -> dict[int, list[int]]:
    try:  # far quicker than the eigenvectors, and it succeeds if no relation is tight enough
        slack = np.maximum(_ROUNDING_MARGIN * rounding, _EXACT) + _EXACT
        np.linalg.cholesky(correlation - np.diag(slack))
        return {}
    except np.linalg.LinAlgError:
        pass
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
