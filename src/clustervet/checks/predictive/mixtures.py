"""The predictive check of one of the engine's own mixtures, of any columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clustervet.checks.predictive.core import check_model
from clustervet.checks.predictive.records import PredictiveCheck
from clustervet.mixture.fit import SEARCH_TOLERANCE, fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.prepare.rounding import find_resolution
from clustervet.rows.folds import are_frequencies, repeated_rows


def check_mixture(
    table: FitTable, mixture: Mixture, names: Sequence[str], seed: int, sample_size: int = 4000
) -> PredictiveCheck:
    """Check the family of `mixture`, which was fitted to `table`, refitting from where it stands.

    Rounding is allowed for. Sampling weights are not: it is the rows at hand that are checked.
    """
    X, weights, _ = table.rows.sample(sample_size, seed)
    n_rows = table.rows.n_rows
    if weights is not None and are_frequencies(weights):
        X, n_rows = repeated_rows(X, weights, sample_size, seed), round(table.weight)

    def fit(train: np.ndarray) -> Mixture:
        refit = fit_mixture(
            table.with_rows(train), mixture.spec, start=mixture, tol=SEARCH_TOLERANCE
        )
        return mixture if refit.failure else refit

    found = check_model(
        fit,
        X,
        names,
        resolution=find_resolution(X).steps * table.measured,
        types=table.types,
        n_levels=table.n_levels,
        assign=mixture.assign,
        seed=seed,
        sample_size=sample_size,
    )
    return replace(found, rows=max(n_rows, found.checked_rows))
