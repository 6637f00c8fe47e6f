"""Trees of merges among small groups, and the tree that density gives."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from clustervet.graph.neighbours import PEAK_RANK, NeighbourGraph, sparse_cut_z
from clustervet.graph.partitions import Partitions, renumbered
from clustervet.kernels.graphs import grow_basins

_MOST_BASINS = 250
_TOUCHING_RANK = 10
_HIGHEST_RISE = 3.0


class Tree(NamedTuple):
    """Merges among the leaves, in order. It stops where nothing joins what is left."""

    leaves: np.ndarray  # (n,) each row's leaf
    sets: list[np.ndarray]  # each leaf's set: at the start, and after each merge
    heights: np.ndarray  # of each merge

    def cut(self, k: int) -> np.ndarray:
        """Each leaf's group, where there are `k` groups, or as near to that as the tree comes."""
        step = min(max(len(self.sets[0]) - k, 0), len(self.heights))
        return np.unique(self.sets[step], return_inverse=True)[1]

    def labels(self, k: int) -> np.ndarray:
        return self.cut(k)[self.leaves]

    def height(self, k: int) -> float:
        """That of the merge that leaves `k` groups: infinite if the tree stops before it."""
        step = max(len(self.sets[0]) - k - 1, 0)
        return float(self.heights[step]) if step < len(self.heights) else np.inf

    def rise(self, k: int) -> float:
        """How much higher the merge that ends `k` groups is than the one that made them."""
        return min(self.height(k - 1) - self.height(k), _HIGHEST_RISE) if len(self.heights) else 0.0

    def sizes(self, wanted: Iterable[int], jumps: int, most: int) -> list[int]:
        """The K among `wanted` that it passes, its last, and those up to `most` before jumps."""
        leaves, fewest = len(self.sets[0]), len(self.sets[0]) - len(self.heights)
        rises = np.diff(np.maximum.accumulate(self.heights))
        before = leaves - 1 - np.argsort(-rises, kind="stable")
        found = {*wanted, fewest, *before[before <= most][:jumps].tolist()}
        return sorted(k for k in found if max(fewest, 2) <= k <= leaves)


def agglomerate(
    leaves: np.ndarray,
    distances: np.ndarray,
    join: Callable[[int, int], np.ndarray],
) -> Tree:
    """Merge the closest sets, from `distances` (K, K), until only infinite ones are left.

    `join(a, b)` adds set b to set a, and returns the new distances from a.
    """
    count = len(distances)
    np.fill_diagonal(distances, np.inf)
    sets, heights, merged = [np.arange(count)], [], np.zeros(count, bool)
    # Each row's least distance, or less: it is brought up to date only when it comes first.
    bounds = distances.min(axis=1)
    while (height := bounds[a := int(bounds.argmin())]) < np.inf:
        b = int(distances[a].argmin())
        if distances[a, b] == height:
            heights.append(height)
            sets.append(np.where(sets[-1] == b, a, sets[-1]))
            merged[b] = True
            distances[a] = distances[:, a] = np.where(merged, np.inf, join(a, b))
            distances[b] = distances[:, b] = distances[a, a] = bounds[b] = np.inf
        bounds[a] = distances[a].min()
    return Tree(leaves, sets, np.array(heights))


def similarity_tree(
    leaves: np.ndarray, shared: np.ndarray, volumes: np.ndarray, norm: np.ufunc
) -> Tree:
    """By what two sets share (K, K), over `norm` of their volumes. Heights are minus its log."""
    shared, volumes = shared.copy(), volumes.copy()

    def join(a: int, b: int) -> np.ndarray:
        shared[a] = shared[:, a] = shared[a] + shared[b]
        volumes[a] += volumes[b]
        return -np.log(shared[a] / norm(volumes, volumes[a]))

    with np.errstate(divide="ignore"):
        return agglomerate(leaves, -np.log(shared / norm(volumes, volumes[:, None])), join)


def single_linkage_tree(leaves: np.ndarray, distances: np.ndarray) -> Tree:
    return agglomerate(leaves, distances, lambda a, b: np.minimum(distances[a], distances[b]))


def density_tree(graph: NeighbourGraph, scale: int) -> Tree:
    """Basins of density, merged from the least significant border to the most.

    A border is significant by the depth of its saddle (Chazal and others 2013), or as a sparse cut.
    """
    n, m = graph.positions.shape
    order = np.argsort(graph.log_radii(scale), kind="stable")
    basins, smallest = np.full(n, -1), max(PEAK_RANK, scale // 2, n // (3 * _MOST_BASINS))
    reach = min(scale, _TOUCHING_RANK, m)
    grow_basins(order, graph.positions, reach, smallest, basins, np.arange(n), np.zeros(n, int))
    leaves = renumbered(basins)
    links, saddles, peaks, _ = graph.contacts(Partitions.of([leaves]), scale)
    saddles = np.minimum(saddles, saddles.T)

    def significance(a: int | slice) -> np.ndarray:
        depth = graph.valley_depth(saddles[a], np.maximum(peaks, peaks[a, None]))
        cut = sparse_cut_z(np.minimum(links[a], links.swapaxes(0, 1)[a]))
        z = np.log1p(depth * np.sqrt(scale / 2) + np.maximum(cut, 0))
        return np.where(saddles[a] < np.inf, z + 1e-3 * saddles[a], np.inf)

    def join(a: int, b: int) -> np.ndarray:
        links[a] += links[b]
        links[:, a] += links[:, b]
        saddles[a] = saddles[:, a] = np.minimum(saddles[a], saddles[b])
        peaks[a] = min(peaks[a], peaks[b])
        return significance(a)

    return agglomerate(leaves, significance(slice(None)), join)
