"""The null model of every clustering: one population, as flexible as one population can be.

Each column has its own single-peaked margin, and a Student-t copula joins them. So skew, bounds,
heavy tails and correlation are all explained without a second group, and so is one bend.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from clustervet.checks.margins import Margins, fit_margins

BEND_PARAMETERS = 3  # two coefficients, and the choice of columns
DEGREES = (np.inf, 30.0, 15.0, 8.0, 5.0, 3.0, 2.0)


class Bend(NamedTuple):
    """One column follows a parabola in another. Removing that is a shear, with Jacobian 1."""

    column: int
    along: int
    coefficients: np.ndarray  # of `np.polyval`

    def offsets(self, X: np.ndarray) -> np.ndarray:
        offsets = np.zeros_like(X)
        offsets[:, self.column] = np.polyval(self.coefficients, X[:, self.along])
        return offsets


@dataclass(frozen=True)
class OneGroup:
    """The fitted model, seen at the rows that it was fitted to."""

    log_density: np.ndarray  # (n,)
    n_parameters: int
    scores: np.ndarray  # (n, d) normal scores under the margins
    correlation: np.ndarray  # (d, d)
    dof: float
    sorted_columns: np.ndarray  # (n, d)
    bend: Bend | None = None  # what was removed before all the above was fitted

    @property
    def bic(self) -> float:
        return float(self.n_parameters * np.log(len(self.scores)) - 2 * self.log_density.sum())

    def simulate(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """A table with one group: (n, d) draws from the copula, through the margins."""
        d = len(self.correlation)
        draws = rng.standard_normal((n, d)) @ np.linalg.cholesky(self.correlation).T
        if np.isfinite(self.dof):
            draws /= np.sqrt(rng.chisquare(self.dof, (n, 1)) / self.dof)
            draws = special.ndtri(special.stdtr(self.dof, draws))
        # The fitted rows trace each margin's quantile function: value against score.
        scores = np.sort(self.scores, axis=0)
        X = np.column_stack(
            [np.interp(draws[:, j], scores[:, j], self.sorted_columns[:, j]) for j in range(d)]
        )
        return X + self.bend.offsets(X) if self.bend else X


def fit_one_group(X: np.ndarray) -> OneGroup:
    """Fit to `X`: (n, d), standardised, complete, and free of ties."""
    columns = np.arange(X.shape[1])
    if not (bend := _strongest_bend(X)):
        return _fit_straight(X, fit_margins(X))
    sheared = X - bend.offsets(X)
    margins = fit_margins(np.column_stack([X, sheared[:, bend.column]]))
    straight = _fit_straight(X, margins.take(columns))
    columns[bend.column] = len(columns)
    bent = _fit_straight(sheared, margins.take(columns))
    bent = replace(bent, n_parameters=bent.n_parameters + BEND_PARAMETERS, bend=bend)
    return min(straight, bent, key=lambda fit: fit.bic)


def _strongest_bend(X: np.ndarray) -> Bend | None:
    """The square of one column that best predicts another, given the rest, if BIC keeps it."""
    n, d = X.shape
    if d < 2 or n < 10 * d:
        return None
    centred = X - X.mean(axis=0)
    precision = np.linalg.pinv(centred.T @ centred)
    squares = X**2 - (X**2).mean(axis=0)
    slopes = precision @ centred.T @ squares  # [j, i]: of column j, in a regression of square i
    left = ((squares - centred @ slopes) ** 2).sum(axis=0)
    ratios = slopes**2 / np.maximum(np.outer(np.diag(precision), left), 1e-300)
    np.fill_diagonal(ratios, 0)
    column, along = divmod(int(ratios.argmax()), d)
    if n * np.log1p(ratios.max()) < BEND_PARAMETERS * np.log(n):
        return None
    terms = np.column_stack([X[:, along] ** 2, np.delete(X, column, axis=1), np.ones(n)])
    curvature = np.linalg.lstsq(terms, X[:, column])[0][0]
    slope = np.polyfit(X[:, along], X[:, column] - curvature * X[:, along] ** 2, 1)[0]
    return Bend(column, along, np.array([curvature, slope, 0.0]))


def _fit_straight(X: np.ndarray, margins: Margins) -> OneGroup:
    n, d = X.shape
    scores = np.ascontiguousarray(margins.scores.T)
    best = None
    for dof in DEGREES if d > 1 else DEGREES[:1]:
        correlation, copula = _fit_copula(scores, dof)
        if best is not None and copula.sum() < best[0].sum():
            break
        best = copula, correlation, dof
    assert best is not None
    copula, correlation, dof = best
    pairs = d * (d - 1) // 2
    # Independent columns need no correlations, and should not be charged for them.
    if copula.sum() < 0.5 * np.log(n) * pairs:
        copula, correlation, dof, pairs = np.zeros(n), np.eye(d), np.inf, 0
    return OneGroup(
        log_density=margins.log_density.sum(axis=0) + copula,
        n_parameters=int(margins.n_parameters.sum()) + pairs + bool(np.isfinite(dof)),
        scores=scores,
        correlation=correlation,
        dof=dof,
        sorted_columns=np.sort(X, axis=0),
    )


def _fit_copula(scores: np.ndarray, dof: float) -> tuple[np.ndarray, np.ndarray]:
    """The correlation matrix, and each row's log copula density."""
    n, d = scores.shape
    t = _restretch(scores, dof)
    weights = np.ones(n)
    for _ in range(1 if np.isinf(dof) else 4):
        scatter = (t.T * weights) @ t + 1e-9 * n * np.eye(d)
        correlation = scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))
        distances = ((t @ np.linalg.inv(correlation)) * t).sum(axis=1)
        weights = 1 / (1 + distances / dof)
    joint = _log_t(distances, d, dof) - 0.5 * np.linalg.slogdet(correlation)[1]
    return correlation, joint - _log_t(t * t, 1, dof).sum(axis=1)


def _restretch(scores: np.ndarray, dof: float) -> np.ndarray:
    """Normal scores as Student-t values of the same rank, through a table: the inverse is slow."""
    if np.isinf(dof):
        return scores
    return np.sign(scores) * np.sinh(np.interp(np.abs(scores), *_quantile_table(dof)))


@cache
def _quantile_table(dof: float) -> tuple[np.ndarray, np.ndarray]:
    grid = np.linspace(0, 6, 241)
    return grid, np.arcsinh(-special.stdtrit(dof, special.ndtr(-grid)))


def _log_t(distances: np.ndarray, d: int, dof: float) -> np.ndarray:
    """Log density of a standard d-variate Student-t at squared distances from its centre."""
    if np.isinf(dof):
        return -0.5 * (distances + d * np.log(2 * np.pi))
    constant = special.gammaln((dof + d) / 2) - special.gammaln(dof / 2)
    return constant - d / 2 * np.log(dof * np.pi) - (dof + d) / 2 * np.log1p(distances / dof)
