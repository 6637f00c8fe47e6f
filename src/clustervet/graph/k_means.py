"""K-Means at many K, each started from a cut of Ward's tree, so that no seed enters."""

import numpy as np

from clustervet.graph.cluster_trees import Tree
from clustervet.graph.partitions import renumbered

_TREE_ROWS = 1000
_FITTED_ROWS = 3000
_ROUNDS = 8


def ward_tree(Z: np.ndarray, most: int) -> Tree:
    """The top `most` branches of Ward's tree over the first rows. Heights are logarithms."""
    from scipy.cluster.hierarchy import fcluster, leaders, linkage

    merges = linkage(Z[: max(_TREE_ROWS, 4 * most)], "ward")
    leaves = fcluster(merges, most, "maxclust")
    nodes, names = leaders(merges, leaves)
    place = dict(zip(nodes.tolist(), (names - 1).tolist(), strict=True))
    sets, first = [np.arange(len(nodes))], len(merges) + 1 - len(nodes)
    for index, (a, b) in enumerate(merges[first:, :2].astype(int).tolist(), first):
        place[len(merges) + 1 + index] = place[a]
        sets.append(np.where(sets[-1] == place[b], place[a], sets[-1]))
    return Tree(leaves - 1, sets, np.log(merges[first:, 2] + 1e-12))


def lloyd(Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels for all of `Z`, by Lloyd's rounds from the `labels` of its first rows."""
    rows = np.column_stack([Z, np.ones(len(Z))])
    fitted = rows[: max(_FITTED_ROWS, len(labels))]
    for _ in range(_ROUNDS):
        sums = (labels == np.arange(labels.max() + 1)[:, None]) @ fitted[: len(labels)]
        sums = sums[sums[:, -1] > 0]
        planes = sums / sums[:, -1:]
        planes[:, -1] = -0.5 * (planes[:, :-1] ** 2).sum(axis=1)
        before, labels = labels, (fitted @ planes.T).argmax(axis=1)
        if len(before) == len(labels) and np.mean(before != labels) < 0.002:
            break
    return renumbered(labels if len(labels) == len(Z) else (rows @ planes.T).argmax(axis=1))


def directions(Z: np.ndarray) -> np.ndarray:
    """Rows of unit length. In many columns a row's length is mostly noise, and draws outliers."""
    return Z / (np.linalg.norm(Z, axis=1, keepdims=True) + 1e-12)


def equal_slices(Z: np.ndarray, k: int) -> np.ndarray:
    """`k` groups of equal size, by cutting each part in two across its longest axis."""
    labels = np.zeros(len(Z), np.int32)
    if k > 1:
        axis = np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))[1][:, -1]
        order = np.argsort(Z @ (axis * np.sign(axis[np.abs(axis).argmax()])), kind="stable")
        first, second = np.split(order, [len(Z) * (k // 2) // k])
        labels[first] = equal_slices(Z[first], k // 2)
        labels[second] = k // 2 + equal_slices(Z[second], k - k // 2)
    return labels
