"""Each row's nearest neighbours, and what they say about density."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clustervet.rows.distances import nearest_neighbours

NEIGHBOURS = 64
LINK_RANK = 10  # neighbours that count as touching: a longer link could leap over a valley
SCATTER_RANGE = (0.5, 1.2)


@dataclass(frozen=True)
class Neighbourhood:
    """Arrays are (n, m), nearest first. Log density at scale k is -dimension(k) * log_radii(k)."""

    log_distances: np.ndarray
    positions: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, Z: np.ndarray) -> "Neighbourhood":
        distances, positions = nearest_neighbours(Z, min(NEIGHBOURS, len(Z) - 1))
        return cls(np.log(distances + 1e-12), np.ascontiguousarray(positions), Z.shape[1])

    def log_radii(self, k: int) -> np.ndarray:
        return self.log_distances[:, min(k, self.positions.shape[1]) - 1]

    def dimension(self, k: int) -> float:
        """How fast the count of rows grows with the radius: 1 along a curve, 2 on a sheet."""
        doubling = np.median(self.log_radii(k) - self.log_radii(k // 2))
        return float(np.clip(np.log(2) / max(doubling, 1e-9), 1, self.n_columns))

    @cached_property
    def thinness(self) -> np.ndarray:
        """For each row, one over the dimension at the widest scale."""
        m = self.positions.shape[1]
        return (self.log_radii(m) - self.log_radii(max(1, m // 4))) / np.log(4)

    @cached_property
    def scatter(self) -> float:
        """The noise in log density: 1 for rows placed at random, less for evenly spaced ones."""
        radii = self.log_radii(4)
        nearby = self.positions[:, min(8, self.positions.shape[1] - 1)]
        deviation = np.median(np.abs(radii - radii[nearby])) / 0.6745
        return float(np.clip(self.dimension(4) * deviation * np.sqrt(2), *SCATTER_RANGE))
