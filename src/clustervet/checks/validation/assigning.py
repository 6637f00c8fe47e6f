"""Labels for training and held-out rows, from any clusterer, with or without `predict`."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN, KMeans, MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors

from clustervet.kernels.distances import reachability_tree
from clustervet.rows.distances import nearest_neighbours, with_even_width


def distance_of(model: Any) -> dict[str, Any]:
    """The metric that `model` works in, as arguments of `silhouette_samples`."""
    metric = getattr(model, "metric", None) or "euclidean"
    options = getattr(model, "metric_params", None) or {}
    if metric == "minkowski":
        options = {"p": getattr(model, "p", None) or 2} | options
    if metric == "l2" or (metric, options) == ("minkowski", {"p": 2}):
        return {"metric": "euclidean"}
    return {"metric": metric, **options}


def is_plain_dbscan(model: Any) -> bool:
    return type(model) is DBSCAN and distance_of(model) == {"metric": "euclidean"}


def labels_of(model: Any, train: np.ndarray, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels that a model fitted to `train` gives those rows, and the rows of `test`."""
    if type(model) in (KMeans, MiniBatchKMeans):  # their `predict` loses its digits at an offset
        return model.labels_, nearest_neighbours(model.cluster_centers_, 1, test)[1][:, 0]
    if hasattr(model, "predict"):
        return model.predict(train), model.predict(test)
    labels, anchors, reach = np.asarray(model.labels_), np.arange(len(train)), np.inf
    if hasattr(model, "core_sample_indices_"):
        anchors, reach = model.core_sample_indices_, model.eps
    return labels, _of_nearest(train[anchors], labels[anchors], reach, test, distance_of(model))


class DensityTree:
    """DBSCAN at every `eps` for one `min_samples`, in memory that is linear in the rows.

    Its clusters of core points are the pieces of the mutual-reachability spanning tree that remain
    when edges longer than `eps` are cut.
    """

    def __init__(self, train: np.ndarray, min_samples: int) -> None:
        n, self._train = len(train), train
        self._cores = np.full(n, np.inf)
        if min_samples <= n:
            self._cores = nearest_neighbours(train, min_samples, train)[0][:, -1]
        self._ends, squares = np.empty((n - 1, 2), dtype=np.int64), np.empty(n - 1)
        reachability_tree(with_even_width(train).T.copy(), self._cores**2, self._ends, squares)
        self._lengths = np.sqrt(squares)

    def labels(self, eps: float, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `labels_of`. Any other row joins its nearest core point within `eps`."""
        n, core, kept = len(self._train), self._cores <= eps, self._ends[self._lengths <= eps]
        pieces = connected_components(coo_array((np.ones(len(kept)), kept.T), (n, n)), False)[1]
        labels = np.full(n, -1)
        labels[core] = np.unique(pieces[core], return_inverse=True)[1]
        others = np.concatenate([self._train[~core], test])
        joined = _of_nearest(self._train[core], labels[core], eps, others, {"metric": "euclidean"})
        labels[~core] = joined[: -len(test)]
        return labels, joined[-len(test) :]


def _of_nearest(
    anchors: np.ndarray,
    labels: np.ndarray,
    reach: float,
    rows: np.ndarray,
    distance: dict[str, Any],
) -> np.ndarray:
    """The label of each row's nearest anchor, or −1 if that is beyond `reach`."""
    if not len(anchors):
        return np.full(len(rows), -1)
    if distance == {"metric": "euclidean"}:
        distances, nearest = nearest_neighbours(anchors, 1, rows)
    else:
        options = dict(distance)
        search = NearestNeighbors(metric=options.pop("metric"), p=options.pop("p", 2))
        search.set_params(metric_params=options or None)
        distances, nearest = search.fit(anchors).kneighbors(rows, 1)
    return np.where(distances[:, 0] <= reach, labels[nearest[:, 0]], -1)
