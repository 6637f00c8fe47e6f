"""The graph of nearest neighbours, and the links and saddles between groups of its rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.graph.partitions import Partitions
from clustervet.kernels.graphs import count_links
from clustervet.rows.distances import nearest_neighbours
from clustervet.rows.lazy import lazy

RANKS = np.array([4, 8, 16, 32])  # links are counted up to each of these
PEAK_RANK = 5  # a group's peak is the density at its fifth densest row
_SADDLE_RANK = 10  # a longer link could leap over a valley


class Contacts(NamedTuple):
    """How each of G groups meets each of the K groups of its own partition."""

    links: np.ndarray  # (G, K, RANKS) from its rows to the other's, of at most each rank
    saddles: np.ndarray  # (G, K) log radius at the densest crossing; infinite without one
    peaks: np.ndarray  # (G,) log radius where it is densest
    sizes: np.ndarray  # (G,)


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """Arrays are (n, m), nearest first. Log density is `-dimension * log_radii(scale)`."""

    log_distances: np.ndarray
    positions: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, Z: np.ndarray) -> "NeighbourGraph":
        distances, positions = nearest_neighbours(Z, min(int(RANKS[-1]), len(Z) - 1))
        # Mutual neighbours share a distance: round away the noise that would order them by chance.
        logs = np.round(np.log(distances + 1e-9), 6)
        return cls(logs, np.ascontiguousarray(positions, np.int32), Z.shape[1])

    def log_radii(self, scale: int) -> np.ndarray:
        return np.ascontiguousarray(self.log_distances[:, min(scale, self.positions.shape[1]) - 1])

    @lazy
    def dimension(self) -> float:
        """How fast the count of rows grows with the radius: 1 along a curve, 2 on a sheet."""
        far = min(16, self.positions.shape[1])
        growth = np.median(self.log_radii(far) - self.log_radii(far // 4))
        return float(np.clip(np.log(far / (far // 4)) / max(growth, 1e-9), 1, self.n_columns))

    def contacts(self, partitions: Partitions, scale: int) -> Contacts:
        """With density estimated from `scale` neighbours."""
        radii, ranks = self.log_radii(scale), np.arange(1, self.positions.shape[1] + 1)
        levels = np.maximum(np.maximum(radii[:, None], radii[self.positions]), self.log_distances)
        levels[:, _SADDLE_RANK:] += np.log(ranks[_SADDLE_RANK:] / _SADDLE_RANK) / self.dimension
        shape = len(partitions.owner), partitions.k.max()
        links, saddles = np.zeros((*shape, len(RANKS)), np.int32), np.full(shape, np.inf)
        peaks, sizes = np.zeros(shape[0]), np.zeros(shape[0], np.int64)
        order, bands = np.argsort(radii, kind="stable"), RANKS.searchsorted(ranks)
        count_links(
            *(partitions.labels, partitions.firsts, order, self.positions, levels, bands, radii),
            *(PEAK_RANK, links, saddles, peaks, sizes),
        )
        return Contacts(links.cumsum(axis=2, dtype=np.int32), saddles, peaks, sizes)

    def valley_depth(self, saddles: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        """The fall in log density from the lower of two peaks to their saddle."""
        return np.clip(self.dimension * (saddles - peaks), 0, 20)


def sparse_cut_z(links: np.ndarray) -> np.ndarray:
    """Standard errors by which close links fall short of what far ones imply, from (..., RANKS).

    Across a plain cut, links grow at most with the square of their rank, and come in bunches.
    """
    seen, expected = links[..., :2] / [1, 2], links[..., 2:] / [16, 32]
    return 2 * (np.sqrt(expected + 0.375) - np.sqrt(seen + 0.375)).max(axis=-1)
