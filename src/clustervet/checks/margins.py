"""One single-peaked distribution for each column, fitted to all columns at once.

Each family is fitted to counts in quantile bins, so a fit costs the same at any number of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

BODY_BINS = 24
FIT_STEPS = 30
TINY = 1e-300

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


@dataclass(frozen=True)
class Margins:
    """The best family for each column, seen at the rows that it was fitted to."""

    scores: np.ndarray  # (n, d) each cell as a standard normal value of the same rank
    log_density: np.ndarray  # (n,) summed over columns
    n_parameters: int


def fit_margins(X: np.ndarray) -> Margins:
    """Choose each column's family by BIC. `X` is (n, d), complete, and free of ties."""
    n, d = X.shape
    low, middle, high = np.quantile(X, special.ndtr([-1, 0, 1]), axis=0)[:, :, None]
    lean, scale = np.where(high - middle < middle - low, -1.0, 1.0), (high - low) / 2
    x = np.ascontiguousarray(lean * (X.T - middle) / scale)
    edges, shares = _bins(x)
    with np.errstate(all="ignore"):  # a wild trial step is simply not taken
        thetas = [_fit(family, family.start(x), edges, shares) for family in FAMILIES]
        densities = np.array([f.log_density(t, x) for f, t in zip(FAMILIES, thetas, strict=True)])
        sizes = np.array([len(theta) for theta in thetas])
        merit = densities.sum(axis=2) - 0.5 * np.log(n) * sizes[:, None]
        best = np.nan_to_num(merit, nan=-np.inf).argmax(axis=0)
        ranks = np.array([FAMILIES[f].cdf(thetas[f][:, j], x[j]) for j, f in enumerate(best)])
    scores = lean * special.ndtri(np.clip(ranks, 0.01 / n, 1 - 0.01 / n))
    return Margins(
        scores=np.ascontiguousarray(scores.T),
        log_density=densities[best, np.arange(d)].sum(axis=0) - np.log(scale).sum(),
        n_parameters=int(sizes[best].sum()),
    )


def _bins(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges (d, m) and shares (m + 1,): even in the body, and halving towards each extreme."""
    n = x.shape[1]
    tail = 2 ** np.arange(max(1, int(np.log2(n / BODY_BINS)) + 1)) - 1
    body = np.linspace(0, n - 1, BODY_BINS + 1).astype(int)
    positions = np.unique(np.r_[tail, body, n - 1 - tail])
    return np.sort(x, axis=1)[:, positions], np.diff(np.r_[0, positions + 1, n + 1]) / (n + 1)


def _fit(family: Family, start: list, edges: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Damped Fisher scoring of the binned likelihood. Returns parameters (p, d, 1)."""
    d, p = len(edges), len(start)

    def masses(theta: np.ndarray) -> np.ndarray:
        return np.maximum(np.diff(family.cdf(theta, edges), prepend=0.0, append=1.0), TINY)

    theta = np.array([np.broadcast_to(value, d) for value in start])[:, :, None]
    mass, damping, nudge = masses(theta), np.full(d, 1e-3), 1e-5
    for _ in range(FIT_STEPS):
        nudged = theta[:, None] + nudge * np.eye(p)[:, :, None, None]
        slopes = np.nan_to_num((np.log(masses(nudged)) - np.log(mass)) / nudge)  # (p, d, bins)
        information = np.einsum("pdb,qdb,b->dpq", slopes, slopes, shares)
        information += (damping + 1e-9 * np.trace(information.T))[:, None, None] * np.eye(p)
        step = np.linalg.solve(information, (slopes @ shares).T[:, :, None])
        trial = theta + np.clip(step, -1.5, 1.5).transpose(1, 0, 2)
        trial_mass = masses(trial)
        gain = (np.log(trial_mass) - np.log(mass)) @ shares
        better = gain > 0
        theta[:, better], mass[better] = trial[:, better], trial_mass[better]
        damping = np.where(better, damping / 10, damping * 10 + 1e-4)
        if np.abs(gain).max() < 1e-6:
            break
    return theta
