"""The fit table: one row of criteria for each model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clustervet.checks.comparison.held_out import held_out_columns
from clustervet.checks.comparison.ratio_test import ratio_test_columns
from clustervet.checks.comparison.search import Search
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import Rounding, is_too_narrow
from clustervet.mixture.table import FitTable

CRITERIA = ("aic", "bic", "sabic", "icl")


def compare_fits(
    table: FitTable,
    models: Sequence[tuple[str, int]],
    search: Search,
    rounding: Rounding,
    n_folds: int,
    n_replicates: int,
) -> tuple[list[Mixture], list[dict[str, Any]]]:
    """A fit and a row for each shape and K. Folds and replicates of 0 add no columns."""
    grid = partial(search.grid, models=models)
    fits = [
        replace(fit, failure="a component is narrower than a column's rounding: pass resolution")
        if not fit.failure and is_too_narrow(fit, rounding)
        else fit
        for fit in grid(table)
    ]
    extra: dict[str, np.ndarray] = {}
    if n_folds:
        extra |= held_out_columns(table, fits, grid, n_folds, search.seed)
    if n_replicates:
        extra |= ratio_test_columns(table, fits, search, n_replicates)
    return fits, [
        _row(shape, fit, {name: values[position] for name, values in extra.items()})
        for position, ((shape, _), fit) in enumerate(zip(models, fits, strict=True))
    ]


def _row(name: str, fit: Mixture, extra: dict[str, float]) -> dict[str, Any]:
    n_classes = fit.k + fit.spec.noise
    scores = {
        **{criterion: getattr(fit, criterion) for criterion in CRITERIA},
        "entropy": 1 - fit.entropy / (fit.n_rows * np.log(n_classes)) if n_classes > 1 else 1.0,
        "smallest_group": fit.weights.min(),
    }
    return {
        "covariance_type": name,
        "k": fit.k,
        "log_likelihood": np.nan if fit.failure else fit.log_likelihood,
        "parameters": fit.n_parameters,
        **(dict.fromkeys(scores, np.nan) if fit.failure else scores),
        **extra,
        "converged": fit.converged and not fit.failure,
        "reason": fit.failure or "",
    }
