"""Communities of the shared-neighbour graph, at every resolution (Blondel and others 2008)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from clustervet.graph.cluster_trees import Tree, similarity_tree
from clustervet.graph.neighbours import NeighbourGraph
from clustervet.graph.partitions import renumbered
from clustervet.kernels.graphs import count_shared_neighbours, move_nodes
from clustervet.rows.lazy import lazy

_NEIGHBOURS = 15
_SWEEPS = 6
_FINEST_RESOLUTION = 8


@dataclass(frozen=True, eq=False)
class Communities:
    """Links are weighted by the Jaccard overlap of their ends' neighbourhoods."""

    adjacency: Any  # (n, n) symmetric CSR

    @classmethod
    def of(cls, graph: NeighbourGraph) -> "Communities":
        n = len(graph.positions)
        m = min(_NEIGHBOURS, max(3, round(0.7 * np.sqrt(n))), n - 1)
        neighbours, shared = np.ascontiguousarray(graph.positions[:, :m]), np.empty((n, m))
        count_shared_neighbours(neighbours, np.full(n, -1), shared)
        weights = shared / (2 * (m + 1) - shared)
        one_way = csr_array((weights.ravel(), neighbours.ravel(), np.arange(n + 1) * m), (n, n))
        return cls(one_way + one_way.T)

    @lazy
    def degrees(self) -> np.ndarray:
        return self.adjacency.sum(axis=1)

    def tree(self, criterion: str) -> Tree:
        """The smallest communities, merged by their links.

        "modularity" follows that from high resolution to low, and "conductance" removes the cuts
        of highest conductance first.
        """
        return similarity_tree(
            *self._leaves, np.multiply if criterion == "modularity" else np.minimum
        )

    def cut(self, tree: Tree, k: int, criterion: str) -> np.ndarray:
        """`k` communities, after local moves at the resolution that would merge two of them."""
        return self._refined(
            tree.labels(k), np.exp(-tree.height(k - 1)) * (criterion == "modularity")
        )

    def _refined(self, labels: np.ndarray, penalty: float) -> np.ndarray:
        """`labels` after local moves. `penalty` is the resolution over the total degree."""
        labels, graph = labels.astype(np.int64), self.adjacency
        volumes = np.bincount(labels, self.degrees)
        starts, others = (np.asarray(part, np.int64) for part in (graph.indptr, graph.indices))
        move_nodes(
            *(starts, others, graph.data, self.degrees, float(penalty), _SWEEPS),
            *(labels, volumes, np.zeros_like(volumes)),
        )
        return renumbered(labels)

    @lazy
    def _leaves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n, graph = len(self.degrees), self.adjacency
        leaves = self._refined(np.arange(n), min(n / 20, _FINEST_RESOLUTION) / self.degrees.sum())
        count = leaves.max() + 1
        cells = np.repeat(leaves, np.diff(graph.indptr)) * count + leaves[graph.indices]
        shared = np.bincount(cells, graph.data, count**2).reshape(count, count)
        return leaves, shared, shared.sum(axis=1)
