"""DBSCAN in memory that is linear in the rows, and its rule for new rows."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clustervet.kernels.distances import reachability_tree
from clustervet.rows.distances import nearest_neighbours, with_even_width


class DensityTree:
    """DBSCAN at every `eps` for one `min_samples`.

    Its clusters of core points are the pieces of the mutual-reachability spanning tree that remain
    when edges longer than `eps` are cut.
    """

    def __init__(self, train: np.ndarray, min_samples: int) -> None:
        n, self._train = len(train), train
        self.cores = np.full(n, np.inf)  # the `eps` from which each row is a core point
        if min_samples <= n:
            self.cores = nearest_neighbours(train, min_samples, train)[0][:, -1]
        self._ends, squares = np.empty((n - 1, 2), dtype=np.int64), np.empty(n - 1)
        reachability_tree(with_even_width(train).T.copy(), self.cores**2, self._ends, squares)
        self._lengths = np.sqrt(squares)

    def labels(self, eps: float, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the training rows and of `test`. A row joins its nearest core point within `eps`."""
        n, core, kept = len(self._train), self.cores <= eps, self._ends[self._lengths <= eps]
        pieces = connected_components(coo_array((np.ones(len(kept)), kept.T), (n, n)), False)[1]
        labels = np.full(n, -1)
        labels[core] = np.unique(pieces[core], return_inverse=True)[1]
        others = np.concatenate([self._train[~core], test])
        joined = nearest_label(self._train[core], labels[core], others, eps)
        labels[~core] = joined[: -len(test)]
        return labels, joined[-len(test) :]


def nearest_label(
    anchors: np.ndarray, labels: np.ndarray, rows: np.ndarray, reach: float = np.inf
) -> np.ndarray:
    """The label of each row's nearest anchor, or −1 if that is beyond `reach`."""
    if not len(anchors):
        return np.full(len(rows), -1)
    distances, nearest = nearest_neighbours(anchors, 1, rows)
    return np.where(distances[:, 0] <= reach, labels[nearest[:, 0]], -1)
