"""Bootstrap intervals for a mixture's weights and means."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from clustervet.errors import InputError
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows
from clustervet.rows.pool import thread_map


def bootstrap_intervals(
    mixture: Mixture,
    rows: Rows,
    names: Sequence[Any] | None,
    n_resamples: int,
    level: float,
    seed: int,
) -> pd.DataFrame:
    """One row for each weight and mean: its estimate, standard error and percentile interval.

    `resamples` counts the refits that were sound; the others are left out.
    """
    if not isinstance(rows, ArrayRows):
        raise InputError("Bootstrap intervals need data that is held in an array.")
    if n_resamples < 2 or not 0 < level < 1:
        raise InputError("n_resamples must be at least 2, and level between 0 and 1.")
    table = FitTable(rows, None, mixture.resolution)
    chances = np.full(rows.n_rows, 1.0) if rows.weights is None else rows.weights
    n_drawn = table.effective_rows

    def refit(index: int) -> np.ndarray | None:
        counts = np.random.default_rng([seed, index]).multinomial(n_drawn, chances / chances.sum())
        resample = table.with_rows(rows.values, counts.astype(np.float64))
        fit = fit_mixture(resample, mixture.spec, start=mixture)
        return None if fit.failure else _parameters(fit)[matching_order(mixture, fit)].ravel()

    draws = [draw for draw in thread_map(refit, range(n_resamples)) if draw is not None]
    if len(draws) < n_resamples / 2:
        raise InputError("Most resamples cannot support this model. Try fewer components.")
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    columns = list(range(rows.n_columns) if names is None else names)
    return pd.DataFrame(
        {
            "component": np.repeat(range(mixture.k), 1 + len(columns)),
            "parameter": (["weight"] + ["mean"] * len(columns)) * mixture.k,
            "column": ["", *columns] * mixture.k,
            "estimate": _parameters(mixture).ravel(),
            "error": np.std(draws, axis=0, ddof=1),
            "low": low,
            "high": high,
            "resamples": len(draws),
        }
    )


def matching_order(reference: Mixture, other: Mixture) -> np.ndarray:
    """The order of `other`'s components that is nearest to `reference`'s, by KL divergence."""
    precisions = np.linalg.inv(reference.covariances)
    gaps = other.means - reference.means[:, None]
    costs = np.einsum("abi,aij,abj->ab", gaps, precisions, gaps)
    costs += np.einsum("aij,bij->ab", precisions, other.covariances)  # the rest is the same for all
    return linear_sum_assignment(costs)[1]


def _parameters(mixture: Mixture) -> np.ndarray:
    return np.column_stack([mixture.weights, mixture.means])
