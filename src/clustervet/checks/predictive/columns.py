"""Tests of each column alone: its ties, bounds, skew, tails and overall shape.

They work on each real value's rank among the simulated ones, which is uniform on (0, 1) when the
model is right. Ranks are bounded, so one wild value cannot decide a test.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, kolmogorov, ndtr, ndtri

from clustervet.checks.predictive.result import Finding, Kind
from clustervet.phrasing import figure, percent

_TIES, _BELOW, _ABOVE, _SKEW, _TAILS, _SHAPE = range(6)
# Errors of fit cancel only to first order. What is left, by simulation, raises a test's variance
# by at most about this many parts in n.
_ROUGH_FIT_ROWS = 50
_RANK_STEPS = 4096
_FARTHEST = 3.0  # in normal scores: a value farther out counts as if it were here


class Half(NamedTuple):
    """Half of the rows, and rows simulated from a fit to the others."""

    real: np.ndarray  # (n, d)
    simulated: np.ndarray  # (m, d)
    ordered: np.ndarray  # (d, m): each simulated column, sorted, with NaN last

    @classmethod
    def of(cls, real: np.ndarray, simulated: np.ndarray) -> "Half":
        return cls(real, simulated, np.sort(np.ascontiguousarray(simulated.T)))


class _Column(NamedTuple):
    """The p-value and the size of each test of one column."""

    p_values: np.ndarray
    sizes: np.ndarray
    skew: float  # z-scores: above zero, the real column leans more to the right,
    tails: float  # or has the heavier tails


class ColumnTests:
    """`p_values` has shape (tests, d)."""

    def __init__(self, halves: list[Half], names: Sequence[str]) -> None:
        self._halves, self._names = halves, names
        self._columns = [_test(*self._values(j)) for j in range(len(names))]
        self.p_values = np.array([column.p_values for column in self._columns]).T

    def findings(self, adjusted: np.ndarray, level: float) -> list[Finding]:
        """For each column, its ties, its bounds, and the clearest other fault unless it is tied."""
        found = []
        for j in np.flatnonzero((adjusted < level).any(axis=0)).tolist():
            column, name, failed = self._columns[j], self._names[j], adjusted[:, j] < level
            real, simulated = (np.concatenate(parts) for parts in self._values(j))
            tests = [test for test in (_TIES, _BELOW, _ABOVE) if failed[test]]
            if failed[_SKEW:].any() and not failed[_TIES]:
                tests.append(_SKEW + int(column.p_values[_SKEW:].argmin()))
            for test in tests:
                kind, text = _describe(test, column, failed, name, real, simulated)
                size, p_value = float(column.sizes[test]), float(adjusted[test, j])
                found.append(Finding(kind, [name], size, p_value, text))
        return found

    def _values(self, j: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each half's real and simulated values in column j, sorted, without missing ones."""
        real = [np.sort(half.real[:, j]) for half in self._halves]
        simulated = [half.ordered[j] for half in self._halves]
        return [_known(part) for part in real], [_known(part) for part in simulated]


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
    effective = n * m / (n + m) * n / (n + _ROUGH_FIT_ROWS)

    def simulated_share(low: float, high: float) -> float:
        inside = (part.searchsorted(high, "right") - part.searchsorted(low) for part in simulated)
        return sum(inside) / max(m, 1)

    mode, count, distinct = _commonest(values)
    # A handful of equal values is no fault, though a continuous model never makes any.
    expected = max(simulated_share(mode, mode), 1 / n)
    ties = min(1.0, distinct * bdtrc(count - 1, n, expected))

    # The extremes and the largest gap are not means, so errors of fit do not cancel in them. A
    # fit knows them only as well as its own rows do, which halves the number of rows that count.
    below = 1 - simulated_share(values.min(), np.inf)
    above = 1 - simulated_share(-np.inf, values.max())
    bounds = [(1 - share) ** (effective / 2) for share in (below, above)]  # Beta(1, n) tails
    gap = np.abs(ranks - (np.arange(n) + 0.5) / n).max() + 0.5 / n

    skew, tails = _smooth_z(ranks, effective)
    smooth = 2 * ndtr(-np.abs([skew, tails]))
    p_values = np.array([ties, *bounds, *smooth, kolmogorov(gap * np.sqrt(effective / 2))])
    sizes = np.array([count / n - expected, below, above, gap, gap, gap])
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
    test: int,
    column: _Column,
    failed: np.ndarray,
    name: str,
    real: np.ndarray,
    simulated: np.ndarray,
) -> tuple[Kind, str]:
    spread = float(real.std())
    if test == _TIES:
        mode, count, distinct = _commonest(real)
        tied, expected = percent(count / len(real)), percent(float(np.mean(simulated == mode)))
        return "ties", (
            f"{tied} of {name} values are tied at {figure(mode, spread)}, one of {distinct:,} "
            f"distinct values, against {expected} of simulated ones; if the column is rounded, "
            "give its resolution, and else model that value apart."
        )
    if test in (_BELOW, _ABOVE):
        return "bounds", _describe_bound(test == _BELOW, name, real, simulated)
    (skew, kurtosis), (model_skew, model_kurtosis) = _moments(real), _moments(simulated)
    # Ranks say that something is wrong. Name it skew or tails only if the moments agree.
    if failed[_SKEW] and column.skew * (skew - model_skew) > 0:
        side = "right" if max(skew, model_skew, key=abs) > 0 else "left"
        more = abs(skew) > abs(model_skew)
        transform = {"right": "a log", "left": "a power"}[side] if more else "another"
        return "skew", (
            f"{name} is {'more' if more else 'less'} skewed to the {side} than the model "
            f"(skewness {figure(skew, 1)} against {figure(model_skew, 1)}); "
            f"try {transform} transform, or more components."
        )
    if failed[_TAILS] and column.tails * (kurtosis - model_kurtosis) > 0:
        heavy = column.tails > 0
        return "tails", (
            f"{name} has {'heavier' if heavy else 'lighter'} tails than the model (kurtosis "
            f"{figure(kurtosis)} against {figure(model_kurtosis)}); "
            f"try {'Student-t' if heavy else 'more'} components."
        )
    low, high, shares = _worst_interval(real, simulated)
    return "shape", (
        f"{percent(shares[0])} of {name} values lie between {figure(low, spread)} and "
        f"{figure(high, spread)}, against {percent(shares[1])} of simulated ones; "
        "try more components, or a freer covariance shape."
    )


def _describe_bound(below: bool, name: str, real: np.ndarray, simulated: np.ndarray) -> str:
    limit = float(real.min() if below else real.max())
    beyond = float(np.mean(simulated < limit if below else simulated > limit))
    negative = float(np.mean(simulated < -1e-9 * real.std()))
    if below and limit >= 0 and negative >= beyond / 2:
        return (
            f"{percent(negative)} of simulated {name} values are negative, and no real one is; "
            "try a log transform."
        )
    return (
        f"{percent(beyond)} of simulated {name} values lie {'below' if below else 'above'} "
        f"{figure(limit, real.std())}, and no real one does; "
        "try a transform that respects the bound, or more components."
    )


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
    gaps = real_share - model_share
    low, high = np.sort(grid[[gaps.argmin(), gaps.argmax()]])
    return low, high, [np.mean((part >= low) & (part <= high)) for part in (real, simulated)]
