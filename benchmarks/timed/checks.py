"""The indices, `validate` and the checks, beside scikit-learn and hdbscan."""

from functools import partial

import numpy as np
import sklearn.metrics
import sklearn.mixture
from hdbscan.validity import validity_index
from sklearn.base import clone
from sklearn.cluster import DBSCAN, KMeans
from sklearn.model_selection import KFold, ParameterGrid

import clustervet as cv
from timed.harness import Job, groups

LINEAR_SIZES = [(500, 2), (20_000, 384), (1_000_000, 8)]


def indices():
    sampled = {"sample_size": 5000, "random_state": 0}
    for name, function, options, sizes in [
        ("silhouette", "silhouette", {}, [(500, 2), *((20_000, d) for d in (2, 10, 50, 384))]),
        ("silhouette, Manhattan", "silhouette", {"metric": "manhattan"}, [(20_000, 10)]),
        ("silhouette, cosine", "silhouette", {"metric": "cosine"}, [(20_000, 50)]),
        ("silhouette, sample of 5,000", "silhouette", sampled, [(1_000_000, 8)]),
        ("Davies-Bouldin", "davies_bouldin", {}, LINEAR_SIZES),
        ("Calinski-Harabasz", "calinski_harabasz", {}, LINEAR_SIZES),
    ]:
        for size in sizes:
            ours, theirs = (
                partial(getattr(library, f"{function}_score"), *groups(*size, 8), **options)
                for library in (cv.metrics, sklearn.metrics)
            )
            yield Job(name, size, ours, {"scikit-learn": theirs}, _both_values)
    for size in [(500, 2), (5_000, 2), (5_000, 10), (5_000, 50), (100_000, 2)]:
        data = groups(*size, 8)
        peers = {"hdbscan": partial(validity_index, *data)} if size[0] <= 5_000 else {}
        yield Job("DBCV", size, partial(cv.metrics.dbcv_score, *data), peers, _both_values)


def _both_values(ours, theirs):
    return "same" if np.isclose(ours, theirs, 1e-9, 0) else f"{ours:.3f} against {theirs:.3f}"


def checks():
    k_means, components = KMeans(random_state=0), {"n_components": range(1, 9)}
    mixtures = cv.GaussianMixture(random_state=0), sklearn.mixture.GaussianMixture(random_state=0)
    for name, ours, theirs, grid in [
        ("K-Means over K", k_means, k_means, {"n_clusters": range(2, 9)}),
        ("DBSCAN over eps", DBSCAN(), DBSCAN(), {"eps": [0.8, 1.0, 1.3, 1.6, 2.0]}),
        ("mixture over K", *mixtures, components),
    ]:
        for n in (500, 20_000):
            X = groups(n, 4, 5)[0]
            peers = {"scikit-learn": partial(_held_out_loop, theirs, X, grid)}
            yield Job(f"validate, {name}", X.shape, partial(cv.validate, ours, X, grid), peers)
    X = groups(1_000_000, 8, 5)[0]
    yield Job(
        "validate, mixture over K", X.shape, partial(cv.validate, mixtures[0], X, components), {}
    )
    for size in [(500, 2), (20_000, 8), (20_000, 384), (1_000_000, 8)]:
        X, labels = groups(*size, 5)
        model = cv.GaussianMixture(5, covariance_type="full" if size[1] < 100 else "diag")
        yield Job("predictive_check", size, partial(cv.predictive_check, model, X), {})
        yield Job("check", size, partial(cv.check, X, labels), {})


def _held_out_loop(estimator, X, grid):
    """What `validate` replaces: the held-out scores alone, with no training curve and no errors."""
    scores = []
    for setting in ParameterGrid(grid):
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            model, rows = clone(estimator).set_params(**setting).fit(X[train]), X[test]
            if hasattr(model, "score_samples"):
                scores.append(model.score(rows))
            elif len(np.unique(labels := _labels(model, rows))) > 1:
                scores.append(sklearn.metrics.silhouette_score(rows, labels))
                scores.append(sklearn.metrics.davies_bouldin_score(rows, labels))
    return scores


def _labels(model, rows):
    if not isinstance(model, DBSCAN):
        return model.predict(rows)
    nearest, distances = sklearn.metrics.pairwise_distances_argmin_min(rows, model.components_)
    return np.where(distances > model.eps, -1, model.labels_[model.core_sample_indices_][nearest])
