"""Held-out likelihood for a grid of mixtures."""

from collections.abc import Callable

import numpy as np

from clustervet.checks.cross_validation import cross_validate, fold_masks
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.folds import are_frequencies, repeated_rows

HELD_OUT_ROWS = 50_000  # a larger table is sampled


def held_out_columns(
    table: FitTable,
    fits: list[Mixture],
    search: Callable[[FitTable], list[Mixture]],
    n_folds: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each model's mean held-out log-density, its error, and that of its difference from the best.

    The whole search is run afresh in each fold: starting from `fits` would leak the held-out rows.
    """
    values, weights, _ = table.rows.sample(HELD_OUT_ROWS, seed)
    weights = np.ones(len(values)) if weights is None else weights
    values, weights = values[weights > 0], weights[weights > 0]
    discrete = bool(((table.resolution > 0) | ~table.measured).all())
    if discrete and are_frequencies(weights):  # else each fold would lose whole patterns
        values = repeated_rows(values, weights, HELD_OUT_ROWS, seed)
        weights = np.ones(len(values))

    def score_fold(held: np.ndarray) -> list[np.ndarray | None]:
        training = FitTable(
            values[~held],
            weights[~held],
            table.resolution,
            types=table.types,
            n_levels=table.n_levels,
            pseudo_count=1.0,  # so that no held-out answer is impossible
            weight_type="frequency",
        )
        return [
            None if fit.failure or model.failure else model.log_density(values[held])
            for fit, model in zip(fits, search(training), strict=True)
        ]

    masks = fold_masks(values, n_folds, seed, discrete=discrete)
    scores = cross_validate(
        score_fold, masks, weights, weights if are_frequencies(weights) else None
    )
    means, errors = np.transpose(scores.means)
    difference_errors = np.transpose(scores.differences(scores.best()))[1]
    return {"held_out": means, "held_out_error": errors, "held_out_gap_error": difference_errors}
