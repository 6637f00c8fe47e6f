"""Tests of local independence: each category's residual association with each other column.

A pair's real cross-table is compared, by G², with the simulated one raked to the real margins. G²
over its degrees of freedom is the bivariate residual of latent class analysis.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, xlogy

from clustervet.checks.predictive.halves import Half, effective_rows
from clustervet.checks.predictive.records import Finding, Residuals

_MOST_LEVELS = 6  # rarer ones are pooled
_NUMBER_BINS = 3
_RAKING_STEPS = 6
_PRIOR_COUNT = 0.5  # in each simulated cell: one that is empty by chance is not impossible
_MOST_PAIRS = 8  # reported
_MOST_DRAWN = 12  # columns


class AssociationTests:
    """`p_values` has an entry for each pair with a category. `n_levels` (d,) is 0 for a number."""

    def __init__(self, halves: list[Half], names: Sequence[str], n_levels: np.ndarray) -> None:
        self._names = names
        self._pairs = np.nonzero(np.triu((n_levels > 0) | (n_levels > 0)[:, None], 1))
        real, simulated = map(np.concatenate, zip(*halves, strict=True))
        real, simulated = _coded(real, simulated, n_levels)
        width = int(real.max()) + 1
        observed = _cross_tables(real, width, self._pairs)
        expected = _cross_tables(simulated, width, self._pairs) + _PRIOR_COUNT
        margins = [observed.sum(axis, keepdims=True) for axis in (0, 1)]
        for axis in [0, 1] * _RAKING_STEPS:
            expected *= margins[axis] / np.maximum(expected.sum(axis, keepdims=True), 1e-300)
        n = np.maximum(observed.sum(axis=(0, 1)), 1)
        ratios = observed / np.maximum(expected, 1e-300)
        divergence = np.maximum(xlogy(observed, ratios).sum(axis=(0, 1)) / n, 0)
        self._df = np.prod([np.maximum((part > 0).sum(axis=(0, 1)) - 1, 0) for part in margins], 0)
        self._g_squared = 2 * effective_rows(n, len(simulated)) * divergence
        self._sizes = np.abs(observed - expected).sum(axis=(0, 1)) / (2 * n)
        self.p_values = np.where(self._df > 0, chdtrc(np.maximum(self._df, 1), self._g_squared), 1)

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        failed = np.flatnonzero(adjusted < level)
        return [
            Finding(
                "association",
                [self._names[side[pair]] for side in self._pairs],
                float(self._sizes[pair]),
                float(adjusted[pair]),
                figures={"g_squared": float(self._g_squared[pair]), "df": int(self._df[pair])},
            )
            for pair in failed[np.argsort(-self._sizes[failed])]
        ][:_MOST_PAIRS]

    def residuals(self) -> Residuals:
        values = np.full((len(self._names), len(self._names)), -1.0)
        values[self._pairs] = values[self._pairs[::-1]] = self._g_squared / np.maximum(self._df, 1)
        worst = np.sort(np.argsort(-values.max(axis=0), kind="stable")[:_MOST_DRAWN])
        shown = values[np.ix_(worst, worst)].round(1).tolist()
        tested = [[None if value < 0 else value for value in row] for row in shown]
        return Residuals([self._names[j] for j in worst], tested)


def _coded(
    real: np.ndarray, simulated: np.ndarray, n_levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both tables as a few codes a column, with −1 for a missing cell."""
    both = np.concatenate([real, simulated])
    codes = np.empty(both.shape, dtype=np.int8)
    for j, column in enumerate(both.T):
        known = ~np.isnan(column)
        own = real[known[: len(real)], j]
        if n_levels[j]:
            counts = np.bincount(own.astype(np.int64), minlength=n_levels[j])
            ranks = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MOST_LEVELS - 1)
            coded = ranks.take(np.where(known, column, 0).astype(np.int64), mode="clip")
        else:
            cuts = np.quantile(own, np.arange(1, _NUMBER_BINS) / _NUMBER_BINS)
            coded = cuts.searchsorted(column)
        codes[:, j] = np.where(known, coded, -1)
    return codes[: len(real)], codes[len(real) :]


def _cross_tables(codes: np.ndarray, width: int, pairs: tuple[np.ndarray, ...]) -> np.ndarray:
    """Counts (width, width, pairs)."""
    n, d = codes.shape
    indicators = (codes[:, None] == np.arange(width)[:, None]).reshape(n, -1).astype(np.float32)
    tables = (indicators.T @ indicators).reshape(width, d, width, d).transpose(0, 2, 1, 3)
    return tables[:, :, pairs[0], pairs[1]].astype(np.float64, order="C")
