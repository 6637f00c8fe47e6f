"""Bootstrap intervals for a mixture's weights and means."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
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

_BATCH = 10  # resamples drawn from one stream
_THREAD_WORK = 10_000  # cells × components; a smaller refit is mostly the interpreter's work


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

    _ = table.n_flat_directions  # cached here, so that each resample copies it
    chances = chances / chances.sum()

    def refits(first: int) -> list[np.ndarray]:
        rng, found = np.random.default_rng([seed, first]), []
        for _ in range(min(_BATCH, n_resamples - first)):
            resample = table.with_rows(rows.values, rng.multinomial(n_drawn, chances) * 1.0)
            fit = fit_mixture(resample, mixture.spec, start=mixture)
            if not fit.failure:
                found.append(_parameters(fit)[matching_order(mixture, fit)].ravel())
        return found

    threaded = rows.values.size * mixture.k > _THREAD_WORK
    draws = list(chain.from_iterable(thread_map(refits, range(0, n_resamples, _BATCH), threaded)))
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
    precisions = _precisions(reference)
    differences = other.means - reference.means[:, None]
    costs = np.einsum("abi,aij,abj->ab", differences, precisions, differences)
    costs += np.einsum("aij,bij->ab", precisions, other.covariances)  # the rest is the same for all
    return linear_sum_assignment(costs)[1]


@lru_cache(1)
def _precisions(mixture: Mixture) -> np.ndarray:
    return np.linalg.inv(mixture.covariances)


def _parameters(mixture: Mixture) -> np.ndarray:
    return np.column_stack([mixture.weights, mixture.means])
