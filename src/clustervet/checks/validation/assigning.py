"""Labels for training and held-out rows, from any clusterer, with or without `predict`."""

from typing import Any

import numpy as np
from sklearn.cluster import DBSCAN, KMeans, MiniBatchKMeans
from sklearn.neighbors import NearestNeighbors

from clustervet.graph.dbscan import nearest_label
from clustervet.rows.distances import nearest_neighbours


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


def _of_nearest(
    anchors: np.ndarray,
    labels: np.ndarray,
    reach: float,
    rows: np.ndarray,
    distance: dict[str, Any],
) -> np.ndarray:
    """`nearest_label`, in any metric."""
    if distance == {"metric": "euclidean"} or not len(anchors):
        return nearest_label(anchors, labels, rows, reach)
    options = dict(distance)
    search = NearestNeighbors(metric=options.pop("metric"), p=options.pop("p", 2))
    search.set_params(metric_params=options or None)
    distances, nearest = search.fit(anchors).kneighbors(rows, 1)
    return np.where(distances[:, 0] <= reach, labels[nearest[:, 0]], -1)
