"""One single-peaked distribution for each column, fitted to all columns at once.

Each family is fitted to counts in quantile bins, so a fit costs the same at any number of rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

BODY_BINS = 24
FIT_STEPS = 30
TOLERANCE = 0.03  # in log-likelihood
TINY = 1e-300
_NUDGE = 1e-5  # for derivatives
_STEPS_AHEAD = 10  # a fit is given up if this many more steps, as good as the last, would not do

Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Family(NamedTuple):
    """Curves take parameters (..., p, columns, 1) and standardised values (columns, m)."""

    cdf: Curve
    log_density: Curve
    start: Callable[[np.ndarray], list]


def _normal_log_density(z: np.ndarray) -> np.ndarray:
    return -0.5 * (z * z + np.log(2 * np.pi))


def _johnson_score(theta: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal score of Johnson's SU, and the log of its slope."""
    location, log_scale, skew, log_shape = theta
    u = (x - location) / np.exp(log_scale)
    return skew + np.exp(log_shape) * np.arcsinh(u), log_shape - log_scale - 0.5 * np.log1p(u * u)


def _johnson_log_density(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    score, log_slope = _johnson_score(theta, x)
    return _normal_log_density(score) + log_slope


def _power_cdf(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    u, power = (x - theta[0]) / np.exp(theta[1]), np.exp(theta[2])
    raised = np.abs(u) ** power  # underflows on the plateau of a nearly uniform column
    plateau = np.abs(u) / special.gamma(1 + 1 / power)
    inside = np.where(raised < 1e-20, plateau, special.gammainc(1 / power, raised))
    return 0.5 + 0.5 * np.sign(u) * inside


def _power_log_density(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    u, power = (x - theta[0]) / np.exp(theta[1]), np.exp(theta[2])
    return theta[2] - theta[1] - np.log(2) - special.gammaln(1 / power) - np.abs(u) ** power


def _beta_parts(theta: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Position within the bounds, the two shapes, and the width. `x` spans its column."""
    low = x.min(axis=-1, keepdims=True) - np.exp(theta[0])
    width = x.max(axis=-1, keepdims=True) + np.exp(theta[1]) - low
    # The second shape stays at 1 or more, which rules out a U. Columns are turned to lean right.
    return (x - low) / width, np.exp(theta[2]), 1 + theta[3] ** 2, width


def _beta_cdf(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    u, a, b, _ = _beta_parts(theta, x)
    return special.betainc(a, b, u)


def _beta_log_density(theta: np.ndarray, x: np.ndarray) -> np.ndarray:
    u, a, b, width = _beta_parts(theta, x)
    return (a - 1) * np.log(u) + (b - 1) * np.log1p(-u) - special.betaln(a, b) - np.log(width)


def _beta_start(x: np.ndarray) -> list:
    low, high = x.min(axis=1) - 0.05, x.max(axis=1) + 1.0
    mean, variance = (x.mean(axis=1) - low) / (high - low), x.var(axis=1) / (high - low) ** 2
    total = np.maximum(mean * (1 - mean) / variance - 1, 1)
    return [-3.0, 0.0, np.log(mean * total), np.sqrt(np.maximum((1 - mean) * total - 1, 0.1))]


FAMILIES = (
    Family(  # normal
        lambda theta, x: special.ndtr((x - theta[0]) / np.exp(theta[1])),
        lambda theta, x: _normal_log_density((x - theta[0]) / np.exp(theta[1])) - theta[1],
        lambda x: [0.0, 0.0],
    ),
    Family(_power_cdf, _power_log_density, lambda x: [0.0, 0.35, 0.7]),  # flat or peaked
    Family(  # skewed or heavy-tailed
        lambda theta, x: special.ndtr(_johnson_score(theta, x)[0]),
        _johnson_log_density,
        lambda x: [-0.3, -0.3, -0.3, 0.0],
    ),
    Family(_beta_cdf, _beta_log_density, _beta_start),  # bounded
)


class Margins(NamedTuple):
    """The best family for each column, seen at the rows that it was fitted to."""

    scores: np.ndarray  # (d, n) each cell as a standard normal value of the same rank
    log_density: np.ndarray  # (d, n)
    n_parameters: np.ndarray  # (d,)

    def take(self, columns: np.ndarray) -> "Margins":
        return Margins(*(part[columns] for part in self))


def fit_margins(X: np.ndarray) -> Margins:
    """Choose each column's family by BIC. `X` is (n, d), complete, and free of ties."""
    n, d = X.shape
    low, middle, high = np.quantile(X, special.ndtr([-1, 0, 1]), axis=0)[:, :, None]
    lean, scale = np.where(high - middle < middle - low, -1.0, 1.0), (high - low) / 2
    x = np.ascontiguousarray(lean * (X.T - middle) / scale)
    edges, shares = _bins(x)
    thetas, leading = [], np.full(d, -np.inf)
    with np.errstate(all="ignore"):  # a wild trial step is simply not taken
        for family in FAMILIES:
            start = family.start(x)
            penalty = 0.5 * np.log(n) * len(start)
            theta, binned = _fit(family, start, edges, n * shares, leading + penalty)
            thetas.append(theta)
            leading = np.fmax(leading, binned - penalty)
        densities = np.array([f.log_density(t, x) for f, t in zip(FAMILIES, thetas, strict=True)])
        sizes = np.array([len(theta) for theta in thetas])
        penalised = densities.sum(axis=2) - 0.5 * np.log(n) * sizes[:, None]
        best = np.nan_to_num(penalised, nan=-np.inf).argmax(axis=0)
        ranks = np.array([FAMILIES[f].cdf(thetas[f][:, j], x[j]) for j, f in enumerate(best)])
    scores = lean * special.ndtri(np.clip(ranks, 0.01 / n, 1 - 0.01 / n))
    return Margins(scores, densities[best, np.arange(d)] - np.log(scale), sizes[best])


def _bins(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (d, m) and shares (m + 1,): even in the body, and halving towards each extreme."""
    n = x.shape[1]
    tail = 2 ** np.arange(max(1, int(np.log2(n / BODY_BINS)) + 1)) - 1
    body = np.linspace(0, n - 1, BODY_BINS + 1).astype(int)
    positions = np.unique(np.r_[tail, body, n - 1 - tail])
    return np.sort(x, axis=1)[:, positions], np.diff(np.r_[0, positions + 1, n + 1]) / (n + 1)


def _fit(
    family: Family, start: list, edges: np.ndarray, counts: np.ndarray, to_beat: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Damped Fisher scoring. Returns parameters (p, d, 1) and the binned log-likelihoods (d,).

    A column stops early once it has no prospect of reaching its log-likelihood `to_beat`.
    """
    d, p = len(edges), len(start)
    nudges, identity = _NUDGE * np.eye(p)[:, :, None, None], np.eye(p)

    def log_masses(theta: np.ndarray, edges: np.ndarray) -> np.ndarray:
        below = family.cdf(theta, edges)
        masses = np.ones((*below.shape[:-1], len(counts)))
        masses[..., :-1] = below
        masses[..., 1:] -= below
        return np.log(np.fmax(masses, TINY))

    theta = np.array([np.broadcast_to(value, d) for value in start])[:, :, None]
    current, damping, active = log_masses(theta, edges), np.full(d, 1e-3), np.arange(d)
    for _ in range(FIT_STEPS):
        own, own_edges, before = theta[:, active], edges[active], current[active]
        slopes = ((log_masses(own[:, None] + nudges, own_edges) - before) / _NUDGE).swapaxes(0, 1)
        information, gradient = (slopes * counts) @ slopes.mT, slopes @ counts
        ridge = damping[active] * counts.sum() + 1e-9 * information.trace(0, 1, 2)
        step = np.linalg.solve(information + ridge[:, None, None] * identity, gradient[:, :, None])
        trial = own + step.clip(-1.5, 1.5).swapaxes(0, 1)
        after = log_masses(trial, own_edges)
        better = (after - before) @ counts > 0
        theta[:, active[better]], current[active[better]] = trial[:, better], after[better]
        damping[active] = np.where(better, damping[active] / 10, damping[active] * 10 + 1e-4)
        foreseen = (step[:, :, 0] * gradient).sum(axis=1) / 2
        deficit = to_beat[active] - current[active] @ counts
        active = active[(foreseen > TOLERANCE) & (foreseen * _STEPS_AHEAD > deficit)]
        if not len(active):
            break
    return theta, current @ counts
