"""Tests of the joint shape: simulated rows where no real ones lie, and the reverse.

Real and simulated rows are pooled in equal numbers. With the right model, each row's nearest
neighbours are of either kind by chance, and permuting the kinds gives the scale of that chance.
A fitted model is never exactly right, though, and the more parameters it has the more that shows.
So the test is rehearsed on tables simulated from the fit and refitted, where the family is right
by construction, and only what exceeds the rehearsals counts.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from clustervet.checks.predictive.result import Finding, Kind
from clustervet.phrasing import figure, percent
from clustervet.rows.distances import nearest_neighbours

Simulate = Callable[[int], np.ndarray]

_MOST_ROWS = 1000
_MOST_AXES = 8  # a wider table is seen along its leading principal axes
_NEIGHBOURS = 12
_PERMUTATIONS = 63
_REHEARSALS = 4
_DEGREES_OF_FREEDOM = 20  # the scale is itself estimated, which a Student-t tail allows for
_NAMED_COLUMNS = 3
_KINDS: tuple[Kind, Kind] = ("empty", "crowded")


class _Mixing(NamedTuple):
    """How simulated rows (first entry of each) and real rows (second) keep to their own kind."""

    z: np.ndarray  # (2,)
    rows: np.ndarray  # (2, n, d)
    own_kind: float  # the share of a row's neighbours that are of its kind
    core: np.ndarray  # (2,): the row in the midst of the most lopsided region


class JointTests:
    """`p_values` has two entries: for regions empty of real rows, and crowded with them."""

    def __init__(
        self,
        real: np.ndarray,
        train: np.ndarray,
        simulate: Simulate,
        refit: Callable[[np.ndarray], Simulate],
        names: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        real, self._names = real[:_MOST_ROWS], names

        def like(table: np.ndarray, source: Simulate) -> np.ndarray:
            return np.where(np.isnan(table), np.nan, source(len(table)))

        self._found = _mixing(real, like(real, simulate), train, rng)
        self._rehearsals = []
        for _ in range(_REHEARSALS):
            other = like(train, simulate)
            self._rehearsals.append(
                _mixing(like(real, simulate), like(real, refit(other)), other, rng)
            )
        rehearsed = np.array([rehearsal.z for rehearsal in self._rehearsals])
        bias = np.maximum(rehearsed.mean(axis=0), 0.0)
        # A fit that tends to stand out also varies more in how far it does.
        variance = np.maximum(rehearsed.var(axis=0, ddof=1), 1 + bias / 2) * (1 + 1 / _REHEARSALS)
        self.p_values = stdtr(_DEGREES_OF_FREEDOM, (bias - self._found.z) / np.sqrt(variance))

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        """At most one: rows that are missing from one place are the excess of another."""
        sides = np.flatnonzero(adjusted < level).tolist()
        if not sides:
            return []
        columns, place = self._place(sides[0])
        these, those = (("simulated", "real"), ("real", "simulated"))[sides[0]]
        instead = f", while real rows crowd near {self._place(1)[1]}" if len(sides) == 2 else ""
        expected = np.mean([_share_apart(rehearsal) for rehearsal in self._rehearsals])
        size = max(_share_apart(self._found) - float(expected), 1 / self._found.rows.shape[1])
        text = (
            f"About {percent(size)} of {these} rows lie where {those} ones are scarce, most of all "
            f"near {place}{instead}; try more components, or a method for groups of any shape."
        )
        return [Finding(_KINDS[sides[0]], columns, size, float(adjusted.min()), text)]

    def _place(self, side: int) -> tuple[list[str], str]:
        """The columns that best mark out that side's worst region, and its place in them."""
        row, real = self._found.rows[side, self._found.core[side]], self._found.rows[1]
        filled = np.where(np.isnan(real), row, real)
        spreads = filled.std(axis=0)
        unusual = np.nan_to_num(np.abs(row - filled.mean(axis=0)) / np.where(spreads, spreads, 1))
        named = [j for j in sorted(np.argsort(-unusual)[:_NAMED_COLUMNS]) if not np.isnan(row[j])]
        place = ", ".join(f"{self._names[j]} = {figure(row[j], 10 * spreads[j])}" for j in named)
        return [self._names[j] for j in named], f"({place})"


def _share_apart(mixing: _Mixing) -> float:
    """The share s of rows that lie apart from the other kind, if the rest mix evenly.

    Neighbours are then of a row's own kind in a share 1 / (2 − s).
    """
    return 2 - 1 / max(mixing.own_kind, 0.5)


def _mixing(
    real: np.ndarray, simulated: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> _Mixing:
    n, rows = len(real), np.stack([simulated, real])
    points = _projected(rows.reshape(2 * n, -1), train)
    points += 1e-6 * rng.random(points.shape)  # equal rows must not find their own kind first
    k = min(_NEIGHBOURS, n // 2)
    neighbours = nearest_neighbours(points, k)[1]
    weights = np.full(neighbours.size, 1 / k, dtype=np.float32)
    graph = csr_array((weights, neighbours.ravel(), k * np.arange(2 * n + 1)), (2 * n, 2 * n))
    # The first column holds the true kinds, +1 for real. The others swap them within pairs of
    # rows, which have the same cells missing.
    kinds = np.ones((n, _PERMUTATIONS + 1), dtype=np.float32)
    kinds[:, 1:] -= 2 * rng.integers(2, size=(n, _PERMUTATIONS), dtype=np.int8)
    kinds = np.concatenate([-kinds, kinds])
    agreement = kinds * (graph @ kinds)
    lopsided = np.square(np.square(np.maximum(agreement, 0)))  # a few pure regions outweigh noise
    scores = np.cbrt([(lopsided * (kinds == kind)).sum(axis=0) for kind in (-1, 1)])
    z = (scores[:, 0] - scores[:, 1:].mean(axis=1)) / np.maximum(scores[:, 1:].std(axis=1), 1e-3)
    depth = kinds[:, 0] * (graph @ (graph @ kinds[:, 0])) + agreement[:, 0]
    own_kind = (1 + float(agreement[:, 0].mean())) / 2
    return _Mixing(z.astype(np.float64), rows, own_kind, depth.reshape(2, n).argmax(axis=1))


def _projected(rows: np.ndarray, train: np.ndarray) -> np.ndarray:
    """`rows` on the scale and the leading axes of `train`, with missing cells at the centre."""
    known = ~np.isnan(train)
    counts = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, train, 0.0).sum(axis=0) / counts
    train = np.where(known, train - centre, 0.0)
    scale = np.sqrt(np.einsum("ij,ij->j", train, train) / counts)
    scale[scale == 0] = np.inf  # a constant column is left to the tests of columns
    rows, train = np.where(np.isnan(rows), 0.0, rows - centre) / scale, train / scale
    if rows.shape[1] <= _MOST_AXES:
        return rows
    axes = train[: 2 * _MOST_AXES].T
    for _ in range(3):  # subspace iteration: roughly the leading axes is enough
        axes = np.linalg.qr(train.T @ (train @ axes))[0]
    return rows @ axes[:, :_MOST_AXES]
