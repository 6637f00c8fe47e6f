"""An outcome in each latent class, corrected for misclassification.

Comparing assigned classes understates their differences, since some rows are in the wrong one.
The three-step method of Bolck, Croon and Hagenaars (2004) reweights each row by the inverse of the
classification table. Errors are by the sandwich rule (Vermunt, 2010).
"""

from typing import NamedTuple

import numpy as np
from scipy import special


class ClassOutcome(NamedTuple):
    """Arrays are (classes, columns): one column for a mean, or one for each level's rate.

    A class to which no row with an outcome is assigned has NaN. The Wald test is of equality.
    """

    estimates: np.ndarray
    errors: np.ndarray
    low: np.ndarray
    high: np.ndarray
    statistic: float
    df: int
    p_value: float
    rows: int  # that have the outcome


def classification_table(posteriors: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The expected rows (K, K) of each true class (down) that go to each likeliest one (across)."""
    weighted = posteriors if weights is None else posteriors * weights[:, None]
    return weighted.T @ np.eye(posteriors.shape[1])[posteriors.argmax(axis=1)]


def corrected_outcome(
    posteriors: np.ndarray,
    outcome: np.ndarray,
    n_levels: int = 0,
    *,
    weights: np.ndarray | None = None,
    frequencies: bool = False,
    level: float = 0.95,
) -> ClassOutcome:
    """Each class's mean of `outcome` (n,) or, if it holds the codes of `n_levels`, their rates.

    `posteriors` is (n, K); zeros and ones give the plain group means. NaN is missing. `weights`
    are sampling weights, unless they are said to be `frequencies`.
    """
    weights = np.ones(len(outcome)) if weights is None else weights
    known = np.isfinite(outcome) & (weights > 0) & (posteriors.sum(axis=1) > 0)
    posteriors, outcome, weights = posteriors[known], outcome[known], weights[known]
    counts = weights if frequencies else np.ones(len(weights))
    values = outcome[:, None] == np.arange(n_levels) if n_levels else outcome[:, None]
    estimates, errors, low, high = np.full((4, posteriors.shape[1], values.shape[1]), np.nan)
    live = np.unique(posteriors.argmax(axis=1))
    if not len(live):
        return ClassOutcome(estimates, errors, low, high, np.nan, 0, np.nan, 0)

    posteriors = posteriors[:, live] / posteriors[:, live].sum(axis=1, keepdims=True)
    inverse = np.linalg.pinv(classification_table(posteriors, weights))
    shares = inverse[posteriors.argmax(axis=1)] * weights[:, None]  # each column sums to one
    means = shares.T @ values
    sizes = 1 / (shares**2 / counts[:, None]).sum(axis=0)[:, None]  # effective numbers of rows
    covariance = _sandwich(shares / np.sqrt(counts)[:, None], values, means, sizes)
    errors[live] = np.sqrt(covariance.diagonal()).reshape(means.shape)
    if n_levels:  # a corrected rate can fall outside 0…1
        rates = means.clip(0, None)
        estimates[live] = rates / rates.sum(axis=1, keepdims=True)
        low[live], high[live] = _wilson(estimates[live], errors[live], sizes, level)
    else:
        reach = errors[live] * special.stdtrit(np.maximum(sizes - 1, 1), (1 + level) / 2)
        reach[sizes[:, 0] < 1 + 1e-9] = np.inf  # one row says nothing of the spread
        estimates[live], low[live], high[live] = means, means - reach, means + reach
    return ClassOutcome(estimates, errors, low, high, *_wald(means, covariance), len(outcome))


def _sandwich(
    shares: np.ndarray, values: np.ndarray, means: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The covariance of the flattened `means`, summed in blocks of rows."""
    correction = np.sqrt(sizes / np.maximum(sizes - 1, 1))
    covariance = np.zeros((means.size, means.size))
    for first in range(0, len(values), 10_000):
        rows = slice(first, first + 10_000)
        influence = shares[rows, :, None] * (values[rows, None] - means) * correction
        influence = influence.reshape(-1, means.size)
        covariance += influence.T @ influence
    return covariance


def _wilson(
    rates: np.ndarray, errors: np.ndarray, sizes: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, widened by the variance that the correction adds to the binomial one."""
    z = special.ndtri((1 + level) / 2)
    binomial, pull = rates * (1 - rates) / sizes, z * z / sizes
    added = np.maximum(errors**2 - binomial * sizes / np.maximum(sizes - 1, 1), 0)
    centre = (rates + pull / 2) / (1 + pull)
    reach = z * np.sqrt((binomial + pull / (4 * sizes)) / (1 + pull) ** 2 + added)
    return (centre - reach).clip(0, rates), (centre + reach).clip(rates, 1)


def _wald(means: np.ndarray, covariance: np.ndarray) -> tuple[float, int, float]:
    contrasts = np.kron(np.diff(np.eye(len(means)), axis=0), np.eye(means.shape[1]))
    differences = contrasts @ means.ravel()
    variances, axes = np.linalg.eigh(contrasts @ covariance @ contrasts.T)
    noise = (1e-12 * np.abs(means).max()) ** 2
    kept = variances > max(1e-10 * variances.max(initial=0), noise)  # a class's rates sum to one
    along = np.square(differences @ axes)
    if (along[~kept] > 1e6 * noise + 1e-9 * along.sum()).any():  # classes differ, and do not vary
        return np.inf, max(int(kept.sum()), len(means) - 1), 0.0
    if not kept.any():
        return np.nan, 0, np.nan
    statistic = float((along[kept] / variances[kept]).sum())
    return statistic, int(kept.sum()), float(special.chdtrc(kept.sum(), statistic))
