"""The scores of one fit on one fold."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clustervet import metrics
from clustervet.mixture.posterior import LIVE_WEIGHT

SIGNS = {"log_likelihood": 1, "silhouette": 1, "davies_bouldin": -1}  # 1 where higher is better
_JACKKNIFE_GROUPS = 10


class Units(NamedTuple):
    """A score over independent units: rows, sets of copies, or whole folds."""

    means: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, row_scores: np.ndarray, units: np.ndarray, n_units: int = 0) -> "Units":
        """From each row's score and the number of its unit."""
        weights = np.bincount(units, minlength=n_units)
        return cls(np.bincount(units, row_scores, n_units) / np.maximum(weights, 1), weights)


class Outcome(NamedTuple):
    held_out: dict[str, Units]
    training: dict[str, float]
    clusters: float = np.nan
    complexity: float = np.nan  # free parameters where they are counted, else clusters
    noise: float = np.nan  # the share of held-out rows
    problem: str = ""


def silhouettes(X: np.ndarray, labels: np.ndarray, **distance: Any) -> np.ndarray:
    """Each row's silhouette. Noise scores 0, so that leaving hard rows out is no way to win."""
    return np.nan_to_num(metrics.silhouette_samples(X, labels, **distance))


def davies_bouldin(X: np.ndarray, labels: np.ndarray) -> float:
    """The index over the share of rows that are not noise, for the same reason."""
    return metrics.davies_bouldin_score(X, labels) / float(np.mean(labels >= 0))


def jackknifed(
    index: Callable[[np.ndarray, np.ndarray], float],
    X: np.ndarray,
    labels: np.ndarray,
    units: np.ndarray,
) -> Units:
    """Values whose mean is the index, and whose spread is its delete-a-group jackknife error."""
    value, groups = index(X, labels), units % _JACKKNIFE_GROUPS
    try:
        rest = np.array([index(X[groups != g], labels[groups != g]) for g in np.unique(groups)])
    except metrics.UndefinedIndexError:  # one group held a whole cluster: leave the error unknown
        rest = np.full(len(np.unique(groups)), np.inf)
    if not np.isfinite(rest).all():
        return Units(np.full(len(rest), value), np.ones(len(rest)))
    return Units(value + (len(rest) - 1) * (rest.mean() - rest), np.ones(len(rest)))


def mixture_size(model: Any) -> tuple[float, float]:
    """The live components of a probabilistic model, and its complexity."""
    weights = getattr(model, "weights_", None)
    if weights is None:
        return np.nan, 0.0
    if not hasattr(model, "aic"):  # a variational fit, which prunes
        live = float(np.sum(weights > LIVE_WEIGHT))
        return live, live
    one_row = model.means_[:1]  # AIC / 2 is the number of parameters less the log-likelihood
    return len(weights), model.aic(one_row) / 2 + model.score(one_row)
