"""Tests of the joint shape: simulated rows where no real ones lie, and the reverse.

Real and simulated rows are pooled in equal numbers. With the right model, each row's nearest
neighbours are of either kind by chance, and permuting the kinds gives the scale of that chance.
A fitted model is never exactly right, though, and the more parameters it has the more that shows.
So the test is calibrated by a parametric bootstrap, on tables simulated from the fit and refitted,
where the family is right by construction. Only what exceeds those replicates counts.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from clustervet.checks.predictive.neighbours import neighbour_graph, projected
from clustervet.checks.predictive.records import Finding, Kind

Simulate = Callable[[int], np.ndarray]

_MOST_ROWS = 1000
_NEIGHBOURS = 12
_PERMUTATIONS = 63
_REPLICATES = 4
_UNREMARKABLE = 2.0  # a z below this passes whatever the replicates show, so none is drawn
_DECISIVE = 1e-6  # a p-value below this, after two replicates, needs no more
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
        columns: np.ndarray,
        names: Sequence[str],
        rng: np.random.Generator,
    ) -> None:
        """Only `columns` are compared, and `names` are theirs."""
        real, self._names = real[:_MOST_ROWS], names

        def like(table: np.ndarray, source: Simulate) -> np.ndarray:
            return np.where(np.isnan(table), np.nan, source(len(table)))

        def mixing(real: np.ndarray, simulated: np.ndarray, train: np.ndarray) -> _Mixing:
            return _mixing(real[:, columns], simulated[:, columns], train[:, columns], rng)

        self._found = mixing(real, like(real, simulate), train)
        self._replicates: list[_Mixing] = []
        self.p_values = stdtr(_DEGREES_OF_FREEDOM, -self._found.z)
        for count in range(1, 1 + _REPLICATES * (self._found.z.max() >= _UNREMARKABLE)):
            other = like(train, simulate)
            self._replicates.append(mixing(like(real, simulate), like(real, refit(other)), other))
            if count < 2:
                continue
            null = np.array([replicate.z for replicate in self._replicates])
            bias = np.maximum(null.mean(axis=0), 0.0)
            # A fit that tends to stand out also varies more in how far it does.
            variance = np.maximum(null.var(axis=0, ddof=1), 1 + bias / 2) * (1 + 1 / count)
            self.p_values = stdtr(_DEGREES_OF_FREEDOM, (bias - self._found.z) / np.sqrt(variance))
            if not _DECISIVE < self.p_values.min() < 0.2:
                break

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        """At most one: rows that are missing from one place are the excess of another."""
        sides = np.flatnonzero(adjusted < level).tolist()
        if not sides:
            return []
        places = [self._place(side) for side in sides]
        expected = np.mean([_share_apart(replicate) for replicate in self._replicates])
        size = max(_share_apart(self._found) - float(expected), 1 / self._found.rows.shape[1])
        columns, p_value = [name for name, *_ in places[0]], float(adjusted.min())
        return [Finding(_KINDS[sides[0]], columns, size, p_value, figures={"places": places})]

    def _place(self, side: int) -> list[tuple[str, float, float]]:
        """Name, value and spread of the columns that best mark out that side's worst region."""
        row, real = self._found.rows[side, self._found.core[side]], self._found.rows[1]
        filled = np.where(np.isnan(real), row, real)
        spreads = filled.std(axis=0)
        unusual = np.nan_to_num(np.abs(row - filled.mean(axis=0)) / np.where(spreads, spreads, 1))
        named = [j for j in sorted(np.argsort(-unusual)[:_NAMED_COLUMNS]) if not np.isnan(row[j])]
        return [(self._names[j], float(row[j]), float(spreads[j])) for j in named]


def _share_apart(mixing: _Mixing) -> float:
    """The share s of rows that lie apart from the other kind, if the rest mix evenly.

    Neighbours are then of a row's own kind in a share 1 / (2 − s).
    """
    return 2 - 1 / max(mixing.own_kind, 0.5)


def _mixing(
    real: np.ndarray, simulated: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> _Mixing:
    n, rows = len(real), np.stack([simulated, real])
    points = projected(rows.reshape(2 * n, -1), train)
    points += 1e-6 * rng.random(points.shape)  # equal rows must not find their own kind first
    k = min(_NEIGHBOURS, n // 2)
    graph = neighbour_graph(points, k)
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
