"""Held-out likelihood for a grid of mixtures."""

from collections.abc import Callable

import numpy as np

from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.folds import fold_numbers

HELD_OUT_ROWS = 50_000  # a larger table is sampled


def held_out_columns(
    table: FitTable,
    fits: list[Mixture],
    search: Callable[[FitTable], list[Mixture]],
    n_folds: int,
    seed: int,
) -> dict[str, np.ndarray]:
    """Each model's mean held-out log-density, its error, and that of its gap to the best.

    The whole search is run afresh in each fold: starting from `fits` would leak the held-out rows.
    """
    values, weights, _ = table.rows.sample(HELD_OUT_ROWS, seed)
    weights = np.ones(len(values)) if weights is None else weights
    values, weights = values[weights > 0], weights[weights > 0]
    # Equal ratings are not copies of one row: to hold out a whole cell would punish every model.
    keys = np.arange(len(values))[:, None] if table.resolution.all() else values
    folds = fold_numbers(keys, n_folds, seed)
    scores = np.full((len(fits), len(values)), np.nan)
    for fold in range(n_folds):
        held = folds == fold
        trained = search(FitTable(values[~held], weights[~held], table.resolution))
        for own, fit, model in zip(scores, fits, trained, strict=True):
            if not (fit.failure or model.failure):
                own[held] = model.log_density(values[held])

    def error(rows: np.ndarray) -> np.ndarray:
        centred = rows - np.average(rows, axis=1, weights=weights, keepdims=True)
        variances = np.average(centred**2, axis=1, weights=weights)
        return np.sqrt(variances / (max(weights.sum(), len(weights)) - 1))

    means = np.average(scores, axis=1, weights=weights)
    best = scores[np.argmax(np.nan_to_num(means, nan=-np.inf))]
    return {
        "held_out": means,
        "held_out_error": error(scores),
        "held_out_gap_error": error(scores - best),
    }
