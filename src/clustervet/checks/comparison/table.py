"""The fit table: one row of criteria for each model."""

import math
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
from clustervet.rows.folds import content_keys
from clustervet.rows.memory import ArrayRows

CRITERIA = ("aic", "bic", "sabic", "icl")
LATENT_CLASSES = "LCA"  # in place of a covariance shape, where there are no measurements


def compare_fits(
    table: FitTable,
    models: Sequence[tuple[str, int]],
    search: Search,
    rounding: Rounding,
    n_folds: int,
    n_replicates: int,
) -> tuple[list[Mixture], list[dict[str, Any]]]:
    """A fit and a row for each shape and K. Folds and replicates of 0 add no columns."""
    shaped = [("VVI" if shape == LATENT_CLASSES else shape, k) for shape, k in models]
    grid = partial(search.grid, models=shaped)
    free_cells = math.prod(table.n_levels) - 1  # −1 unless every column is a category
    fits = [_vetted(fit, rounding, free_cells) for fit in grid(table)]
    extra: dict[str, np.ndarray] = {}
    if free_cells >= 0:
        extra["g_squared"] = _g_squared(table, fits)
        cells = float(min(free_cells, 10**300))
        extra["df"] = np.array(
            [np.nan if fit.failure else cells - fit.n_parameters for fit in fits]
        )
    if n_folds:
        extra |= held_out_columns(table, fits, grid, n_folds, search.seed)
    if n_replicates:
        extra |= ratio_test_columns(table, fits, search, n_replicates)
    return fits, [
        _row(shape, fit, {name: values[position] for name, values in extra.items()})
        for position, ((shape, _), fit) in enumerate(zip(models, fits, strict=True))
    ]


def _vetted(fit: Mixture, rounding: Rounding, free_cells: int) -> Mixture:
    if 0 <= free_cells < fit.n_parameters:
        return replace(
            fit, failure="not identified: it has more parameters than there are patterns"
        )
    if not fit.failure and is_too_narrow(fit, rounding):
        why = "a component is narrower than a column's rounding: pass resolution"
        return replace(fit, failure=why)
    return fit


def _g_squared(table: FitTable, fits: Sequence[Mixture]) -> np.ndarray:
    """Each fit's deviance from the counts of the complete rows' patterns, if in memory."""
    results = np.full(len(fits), np.nan)
    if not isinstance(table.rows, ArrayRows):
        return results
    values, weights, _ = table.distinct.sample(table.distinct.n_rows)
    weights = np.ones(len(values)) if weights is None else weights
    kept = ~np.isnan(values).any(axis=1) & (weights > 0)
    _, first, pattern = np.unique(
        content_keys(values[kept]), return_index=True, return_inverse=True
    )
    patterns, counts = values[kept][first], np.bincount(pattern, weights[kept])
    for position, fit in enumerate(fits):
        if len(counts) and not fit.failure:
            log_ratios = np.log(counts / counts.sum()) - fit.log_density(patterns)
            results[position] = max(2 * counts @ log_ratios, 0.0)
    return results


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
