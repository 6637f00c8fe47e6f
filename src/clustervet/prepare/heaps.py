"""Heaps: values that far more rows share than rounding explains, and what they stand for."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from clustervet.tables.inference.levels import Levels

HEAP_SHARE = 0.02  # a value shared by fewer rows cannot carry a component
FEWEST_HEAPED = 10
_HEAP_STEPS = 4  # a tie that needs more room than this is a heap, not rounding
_RATING_LEVELS = 7
_FEWEST_BESIDE = 30  # rows, from which to judge the density beside a heap
_APART_SHARE = 0.08  # of those in the nearest third of their range; a smooth density has 0.3
_SAME_ROWS = 0.95
_JOINT_SHARE = 0.05
_SWEEPS = 12
_NORMAL = NormalDist()


class Heap(NamedTuple):
    """A floor or ceiling censors a tail. A heap "apart" is a group; one "inside" is rounding."""

    column: int
    value: float
    kind: Literal["floor", "ceiling", "apart", "inside"]
    scale: float  # of the values that it stands for; of a tail, the length of one normal score
    share: float
    edge: float  # where a tail begins: half a step inside `value`

    @property
    def outward(self) -> int:
        """-1 for a floor, 1 for a ceiling, and otherwise 0."""
        return (self.kind == "ceiling") - (self.kind == "floor")

    @property
    def mean(self) -> float:
        """Of the tail that a floor or ceiling stands for."""
        score = _NORMAL.inv_cdf(self.share)
        return self.edge + self.outward * self.scale * (score + _NORMAL.pdf(score) / self.share)


def find_heaps(X: np.ndarray, ordered: np.ndarray, steps: np.ndarray) -> list[Heap]:
    """Among rows `X` (n, d), whose columns `ordered` (d, n) holds sorted."""
    fewest = max(FEWEST_HEAPED, int(HEAP_SHARE * len(X)))
    if len(X) <= fewest:
        return []
    heaps = []
    for j in np.flatnonzero((ordered[:, fewest - 1 :] == ordered[:, : 1 - fewest]).any(axis=1)):
        levels = Levels.of_sorted(ordered[j])
        for place in _suspects(levels, fewest, steps[j]):
            if heap := _heap(int(j), levels, place, steps[j]):
                heaps.append(heap)
    # Rows that are at the end of several columns or of none, such as customers who bought
    # nothing, are no censored tail: that would also leave rows at the end of only some.
    ends = [heap for heap in heaps if heap.kind != "inside" and heap.share >= _JOINT_SHARE]
    if len(ends) > 1:
        marks = np.array([X[:, heap.column] == heap.value for heap in ends], np.float64)
        both, sizes = marks @ marks.T, marks.sum(axis=1)
        twins = (both >= _SAME_ROWS * np.maximum(sizes, sizes[:, None])).sum(axis=1)
        for heap in (heap for heap, count in zip(ends, twins, strict=True) if count > 1):
            others = ordered[heap.column][np.abs(ordered[heap.column] - heap.value) > 0]
            scale = _blob_scale(np.sort(np.abs(others - heap.value)))
            heaps[heaps.index(heap)] = heap._replace(kind="apart", scale=scale)
    return heaps


def draw_tails(
    spread: np.ndarray, X: np.ndarray, heaps: Sequence[Heap], rng: np.random.Generator
) -> None:
    """In `spread`, give each cell of `X` at a floor or ceiling a value beyond it.

    The draws come from a Gaussian copula, given the rest of the row, by Gibbs sampling.
    Independent draws would turn the corner of two correlated floors into a group.
    """
    from scipy.special import ndtr, ndtri

    is_missing = np.isnan(spread)
    filled = np.maximum(len(X) - is_missing.sum(axis=0), 1)
    ranks = np.argsort(np.argsort(spread, axis=0), axis=0)
    Z = np.asfortranarray(np.where(is_missing, 0, ndtri(np.minimum((ranks + 0.5) / filled, 1))))
    tails = []
    for heap in heaps:
        rows = np.flatnonzero(X[:, heap.column] == heap.value)
        if 0 < len(rows) < filled[heap.column]:
            tails.append((heap, rows, ndtri(len(rows) / filled[heap.column])))
            Z[rows, heap.column] = Z[rows, heap.column].mean()
    for _ in range(_SWEEPS):
        precision = np.linalg.inv(Z.T @ Z / len(Z) + 1e-3 * np.eye(Z.shape[1]))
        for heap, rows, bound in tails:
            j, inward = heap.column, -heap.outward
            centres = inward * (Z[rows, j] - (Z @ precision[j])[rows] / precision[j, j])
            deviation = precision[j, j] ** -0.5
            mass = np.maximum(ndtr((bound - centres) / deviation), 1e-12)
            drawn = centres + deviation * ndtri(mass * (1 - rng.random(len(rows))) * (1 - 1e-12))
            Z[rows, j] = inward * (bound - np.abs(bound - drawn))
    for heap, rows, bound in tails:
        depth = bound + heap.outward * Z[rows, heap.column]
        spread[rows, heap.column] = heap.edge + heap.outward * heap.scale * depth


def _suspects(levels: Levels, fewest: int, step: float) -> list[int]:
    """Common levels that stand out from their neighbours, or have none next door."""
    values, counts = levels
    if len(values) < 3:
        return []
    gaps = np.concatenate([[np.inf], np.diff(values), [np.inf]])
    is_alone = np.minimum(gaps[:-1], gaps[1:]) > 1.5 * step
    return np.flatnonzero((counts >= fewest) & (is_alone | _stand_out(counts))).tolist()


def _stand_out(counts: np.ndarray) -> np.ndarray:
    padded = np.concatenate([[0], counts, [0]])
    beside = np.maximum(padded[:-2], padded[2:])
    return counts > 1.5 * beside + 3 * np.sqrt(beside)


def _heap(column: int, levels: Levels, place: int, step: float) -> Heap | None:
    values, counts = levels
    value, count, n = float(values[place]), int(counts[place]), int(counts.sum())
    outward = (place == len(values) - 1) - (place == 0)
    distances = np.sort(np.repeat(np.abs(values - value), counts))[count:]
    heap = Heap(column, value, "inside", 0.0, count / n, value - outward * step / 2)
    room = distances[min(count, len(distances) // 2)]
    is_wide = room > _HEAP_STEPS * step * (1 + 1e-3)
    # The rows that a normal density would hold within half a deviation of the heap.
    score = _NORMAL.inv_cdf(count / n)
    beside = min(max(round(n * _NORMAL.cdf(score + 0.5)) - count, _FEWEST_BESIDE), len(distances))
    third = max(distances[beside - 1] / 3, 1.5 * step)
    is_thin = distances.searchsorted(third, "right") < _APART_SHARE * beside
    near, typical = distances[[len(distances) // 50, len(distances) // 2]]
    # Among many common values, such as round numbers, none is special.
    is_special = count > 3 * np.sort(counts)[-3]
    if is_wide and is_thin and is_special and near > typical * (0.15 if outward else 0.4):
        return heap._replace(kind="apart", scale=_blob_scale(distances))
    if not (outward and _stand_out(counts)[place]):
        return heap._replace(scale=float(room)) if is_wide else None
    inward = slice(None, None, -outward)
    if len(values) <= _RATING_LEVELS and (np.diff(counts[inward]) > 0).any():
        return None  # a rating with two peaks: a long tail would hide its groups
    # The tail continues the density beside the heap. The densest of a few windows gives it,
    # since a wide one may reach across a valley into another group.
    reached = np.concatenate([[0], counts[inward][1:].cumsum()])
    lengths = np.abs(values[inward] - value)
    windows = np.minimum([beside, max(beside / 3, _FEWEST_BESIDE)], 0.75 * len(distances))
    scores = np.array([_NORMAL.inv_cdf((count + window) / n) for window in windows])
    scale = np.min(np.interp(windows, reached, lengths) / (scores - score))
    return heap._replace(kind="floor" if outward < 0 else "ceiling", scale=float(scale))


def _blob_scale(distances: np.ndarray) -> float:
    """A deviation that keeps a heap clear of the other cells, and is no wider than they spread."""
    near, lower, upper = distances[(len(distances) * np.array([0.02, 0.16, 0.5])).astype(int)]
    return float(min(near / 6, max(upper - lower, near / 50)))
