"""Indices of a clustering: exact, in linear memory, and with noise (−1) left out."""

from clustervet.metrics.centroids import calinski_harabasz_score, davies_bouldin_score
from clustervet.metrics.dbcv import dbcv_score
from clustervet.metrics.inputs import UndefinedIndexError
from clustervet.metrics.silhouette import silhouette_estimate, silhouette_samples, silhouette_score

__all__ = [
    "UndefinedIndexError",
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "dbcv_score",
    "silhouette_estimate",
    "silhouette_samples",
    "silhouette_score",
]
