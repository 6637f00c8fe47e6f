"""Tests of each column alone: its ties, bounds, skew, tails and overall shape.

They work on each real value's rank among the simulated ones, which is uniform on (0, 1) when the
model is right. Ranks are bounded, so one wild value cannot decide a test.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc, kolmogorov, ndtr, ndtri

from clustervet.checks.predictive.halves import Half, effective_rows
from clustervet.checks.predictive.records import Finding, Kind

_TIES, _BELOW, _ABOVE, _SKEW, _TAILS, _SHAPE = range(6)
_MOST_TESTED = 48  # columns; of more, a quick screen picks those that fit worst
_RANK_STEPS = 4096
_FARTHEST = 3.0  # in normal scores: a value farther out counts as if it were here


class _Column(NamedTuple):
    """The p-value and the size of each test of one column."""

    p_values: np.ndarray
    sizes: np.ndarray
    skew: float  # z-scores: above zero, the real column leans more to the right,
    tails: float  # or has the heavier tails


class ColumnTests:
    """`p_values` has shape (tests, d). A column that the screen let go has ones."""

    def __init__(self, halves: list[Half], names: Sequence[str]) -> None:
        self._halves, self._names = halves, names
        tested = range(len(names)) if len(names) <= _MOST_TESTED else _screened(halves)
        self._columns = {j: _test(*self._values(j)) for j in tested}
        self.p_values = np.ones((_SHAPE + 1, len(names)))
        for j, column in self._columns.items():
            self.p_values[:, j] = column.p_values

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        """For each column, its ties, its bounds, and the clearest other fault unless it is tied."""
        found = []
        for j in np.flatnonzero((adjusted < level).any(axis=0)).tolist():
            column, failed = self._columns[j], adjusted[:, j] < level
            real, simulated = (np.concatenate(parts) for parts in self._values(j))
            tests = [test for test in (_TIES, _BELOW, _ABOVE) if failed[test]]
            if failed[_SKEW:].any() and not failed[_TIES]:
                tests.append(_SKEW + int(column.p_values[_SKEW:].argmin()))
            for test in tests:
                kind, figures = _describe(test, column, failed, real, simulated)
                size, p_value = float(column.sizes[test]), float(adjusted[test, j])
                figures["spread"] = float(real.std())
                found.append(Finding(kind, [self._names[j]], size, p_value, figures=figures))
        return found

    def _values(self, j: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each half's real and simulated values in column j, sorted, without missing ones."""
        real = [_known(np.sort(half.real[:, j])) for half in self._halves]
        return real, [_known(np.sort(half.simulated[:, j])) for half in self._halves]


def _screened(halves: list[Half]) -> list[int]:
    """The columns whose quantiles, from least to greatest, cut the simulated values worst."""
    real = np.sort(np.concatenate([half.real for half in halves]), axis=0)
    counts = np.count_nonzero(~np.isnan(real), axis=0)
    worst = np.zeros(real.shape[1])
    for share in (0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1):
        cut = real[np.rint(share * (counts - 1)).astype(np.int64), np.arange(len(counts))]
        for side in (np.less, np.less_equal):  # which differ at a tie
            own = side(real, cut).sum(axis=0) / counts
            model = np.mean([side(half.simulated, cut).mean(axis=0) for half in halves], axis=0)
            z = np.abs(np.arcsin(np.sqrt(own)) - np.arcsin(np.sqrt(model))) * np.sqrt(counts)
            worst = np.maximum(worst, z)
    return sorted(np.argsort(-worst, kind="stable")[:_MOST_TESTED].tolist())


def _known(ordered: np.ndarray) -> np.ndarray:
    return ordered[: ordered.searchsorted(np.nan)]


def _ranks(real: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Equal values spread evenly over the ranks that their simulated equals take."""
    low, high = simulated.searchsorted(real), simulated.searchsorted(real, "right")
    first, last = real.searchsorted(real), real.searchsorted(real, "right")
    place = (np.arange(len(real)) - first + 0.5) / (last - first)
    return (low + place * (high - low + 1)) / (len(simulated) + 1)


def _test(real: list[np.ndarray], simulated: list[np.ndarray]) -> _Column:
    ranks = np.sort(np.concatenate([_ranks(*pair) for pair in zip(real, simulated, strict=True)]))
    values = np.concatenate(real)
    n, m = len(values), sum(map(len, simulated))
    effective = effective_rows(n, m)

    def simulated_share(low: float, high: float) -> float:
        inside = (part.searchsorted(high, "right") - part.searchsorted(low) for part in simulated)
        return sum(inside) / max(m, 1)

    mode, count, distinct = _commonest(values)
    # A handful of equal values is no fault, though a continuous model never makes any.
    expected = max(simulated_share(mode, mode), 1 / n)
    ties = min(1.0, distinct * bdtrc(count - 1, n, expected))

    # The extremes and the KS distance are not means, so errors of fit do not cancel in them. A
    # fit knows them only as well as its own rows do, which halves the number of rows that count.
    below = 1 - simulated_share(values.min(), np.inf)
    above = 1 - simulated_share(-np.inf, values.max())
    bounds = [(1 - share) ** (effective / 2) for share in (below, above)]  # Beta(1, n) tails
    distance = np.abs(ranks - (np.arange(n) + 0.5) / n).max() + 0.5 / n

    skew, tails = _smooth_z(ranks, effective)
    smooth = 2 * ndtr(-np.abs([skew, tails]))
    p_values = np.array([ties, *bounds, *smooth, kolmogorov(distance * np.sqrt(effective / 2))])
    sizes = np.array([count / n - expected, below, above, distance, distance, distance])
    return _Column(p_values, sizes, float(skew), float(tails))


@cache
def _scores() -> np.ndarray:
    """Scores of skew and of tails by rank, shape (2, steps), with mean 0 and variance 1.

    They are z|z| and −|z| of the rank's normal score, less all that a shift or a stretch explains.
    """
    z = np.clip(ndtri((np.arange(_RANK_STEPS) + 0.5) / _RANK_STEPS), -_FARTHEST, _FARTHEST)
    basis, triangle = np.linalg.qr(np.c_[np.ones_like(z), z, z * z, z * np.abs(z), -np.abs(z)])
    return (basis * np.sign(triangle.diagonal())).T[3:] * np.sqrt(_RANK_STEPS)


def _smooth_z(ranks: np.ndarray, effective: float) -> np.ndarray:
    """The z-scores of skew and tails, made normal by the Wilson-Hilferty cube root."""
    scores = _scores()
    z = scores[:, (ranks * _RANK_STEPS).astype(np.int64)].mean(axis=1) * np.sqrt(effective)
    lean = _tail_score_skewness() / np.sqrt(max(effective, 1))
    z[1] = 6 / lean * (np.cbrt(1 + lean * z[1] / 2) - 1) + lean / 6
    return z


@cache
def _tail_score_skewness() -> float:
    return float(np.mean(_scores()[1] ** 3))


def _commonest(values: np.ndarray) -> tuple[float, int, int]:
    """The commonest value, its count, and the number of distinct values."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), int(counts.max()), len(distinct)


def _describe(
    test: int, column: _Column, failed: np.ndarray, real: np.ndarray, simulated: np.ndarray
) -> tuple[Kind, dict[str, Any]]:
    """The kind of fault, and the `real` and `model` figures that show it."""
    if test == _TIES:
        mode, count, distinct = _commonest(real)
        shares = {"real": count / len(real), "model": float(np.mean(simulated == mode))}
        return "ties", {"value": mode, "distinct": distinct, **shares}
    if test in (_BELOW, _ABOVE):
        below = test == _BELOW
        limit = float(real.min() if below else real.max())
        beyond = float(np.mean(simulated < limit if below else simulated > limit))
        negative = float(np.mean(simulated < -1e-9 * real.std()))
        if below and limit >= 0 and negative >= beyond / 2:
            limit, beyond = 0.0, negative
        return "bounds", {"below": below, "value": limit, "model": beyond}
    (skew, kurtosis), (model_skew, model_kurtosis) = _moments(real), _moments(simulated)
    # Ranks say that something is wrong. Name it skew or tails only if the moments agree.
    if failed[_SKEW] and column.skew * (skew - model_skew) > 0:
        return "skew", {"real": skew, "model": model_skew}
    if failed[_TAILS] and column.tails * (kurtosis - model_kurtosis) > 0:
        return "tails", {"real": kurtosis, "model": model_kurtosis}
    low, high, inside = _worst_interval(real, simulated)
    return "shape", {"low": low, "high": high, "real": inside[0], "model": inside[1]}


def _moments(values: np.ndarray) -> tuple[float, float]:
    """Skewness and kurtosis."""
    z = (values - values.mean()) / (values.std() or 1.0)
    return float(np.mean(z * z * z)), float(np.mean(np.square(z * z)))


def _worst_interval(real: np.ndarray, simulated: np.ndarray) -> tuple[float, float, list[float]]:
    """The interval whose shares of real and of simulated values differ most, and those shares."""
    grid = np.unique(real)
    real_share, model_share = (
        np.sort(part).searchsorted(grid, "right") / len(part) for part in (real, simulated)
    )
    differences = real_share - model_share
    low, high = np.sort(grid[[differences.argmin(), differences.argmax()]])
    return low, high, [np.mean((part >= low) & (part <= high)) for part in (real, simulated)]
