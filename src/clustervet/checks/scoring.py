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


def lacks_density(model: Any) -> bool:
    """scikit-learn's variational mixture scores rows by a function that does not sum to one."""
    from sklearn.mixture import BayesianGaussianMixture

    return isinstance(model, BayesianGaussianMixture)


def log_densities(model: Any, X: np.ndarray) -> np.ndarray:
    """The model's own, or else its Student-t posterior predictive (Bishop, equation 10.81)."""
    if not lacks_density(model):
        return model.score_samples(X)
    from scipy import special, stats

    k, d = model.means_.shape
    matrices = model.covariances_
    if diagonal := model.covariance_type in ("diag", "spherical"):
        matrices = matrices.reshape(k, -1, 1) * np.eye(d)
    wishart = np.broadcast_to(model.degrees_of_freedom_, k)
    dofs = wishart - (0 if diagonal else d - 1)
    scales = matrices * ((1 + 1 / model.mean_precision_) * wishart / dofs)[:, None, None]
    units = np.sqrt(scales.diagonal(0, 1, 2))  # SciPy calls a matrix in mixed units singular
    parts = [
        stats.multivariate_t.logpdf((X - mean) / unit, shape=scale / np.outer(unit, unit), df=dof)
        for mean, unit, scale, dof in zip(model.means_, units, scales, dofs, strict=True)
    ]
    offsets = np.log(np.maximum(model.weights_, 1e-300)) - np.log(units).sum(axis=1)
    return special.logsumexp(np.column_stack(parts) + offsets, axis=1)


def mixture_size(model: Any) -> tuple[float, float]:
    """The live components of a probabilistic model, and its complexity."""
    weights = getattr(model, "weights_", None)
    if weights is None:
        return np.nan, 0.0
    if not hasattr(model, "aic"):  # a variational fit, which prunes
        live = float(np.sum(weights > LIVE_WEIGHT))
        return live, live
    if hasattr(model, "n_parameters_"):
        return len(weights), model.n_parameters_
    one_row = model.means_[:1]  # AIC / 2 is the number of parameters less the log-likelihood
    return len(weights), model.aic(one_row) / 2 + model.score(one_row)
