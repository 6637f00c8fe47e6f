"""Does the count of rows dip between two groups, along the line that best tells them apart?"""

from typing import NamedTuple

import numpy as np

from clustervet.graph.partitions import Partitions
from clustervet.kernels.graphs import count_along
from clustervet.rows.lazy import lazy

_BINS, _FIRST, _LAST = 36, -0.4, 1.4  # the two means lie at 0 and 1
_WINDOWS = (4, 7, 10)  # in bins
_RIPPLE = 0.85  # of the lower peak: components that share one flat cluster leave such ripples


class Dips(NamedTuple):
    """One value for each pair of groups."""

    depth: np.ndarray  # the count in the dip over the count at the lower peak
    z: np.ndarray  # Poisson standard errors by which it is deeper than a ripple
    separation: np.ndarray  # of the means, in the groups' own deviations along the line


class Moments:
    """The mean and scatter of every group of many partitions of `Z` (n, d)."""

    def __init__(self, Z: np.ndarray, partitions: Partitions) -> None:
        self.Z, self.partitions, self.sizes = Z, partitions, partitions.sizes
        d = Z.shape[1]
        self.upper = np.triu_indices(d)
        self.terms = np.column_stack(
            [Z[:, self.upper[0]] * Z[:, self.upper[1]], Z, np.ones(len(Z))]
        )
        sums = partitions.sums(self.terms)
        self.means = sums[:, -1 - d : -1] / np.maximum(self.sizes, 1)[:, None]
        places = np.zeros((d, d), int)
        places[self.upper] = places.T[self.upper] = np.arange(len(self.upper[0]))
        self.scatters = sums[:, places] - sums[:, -1 - d : -1, None] * self.means[:, None]

    @lazy
    def pooled(self) -> np.ndarray:
        """(P, d, d) each partition's covariance within groups, shrunk by a row towards round."""
        n, d = self.Z.shape
        scatters = self.partitions.total(self.scatters)
        ridge = scatters.diagonal(0, 1, 2)[:, :, None] * np.eye(d) / n + 1e-9 * n * np.eye(d)
        return (scatters + ridge) / np.maximum(n + 1 - self.partitions.k, 1)[:, None, None]

    @lazy
    def covariances(self) -> np.ndarray:
        """(G, d, d) each group's own, shrunk by as many rows as columns towards the pooled one."""
        d = self.Z.shape[1]
        lent = d * self.pooled[self.partitions.owner]
        return (self.scatters + lent) / (self.sizes + d)[:, None, None]

    @lazy
    def nearest(self) -> np.ndarray:
        """(G,) the nearest other group of each group's partition, by Mahalanobis distance."""
        owner, siblings = self.partitions.owner, self.partitions.siblings
        pulled = np.einsum("gij,gj->gi", np.linalg.inv(self.pooled)[owner], self.means)
        norms = np.einsum("gi,gi->g", pulled, self.means)
        squares = norms[siblings] - 2 * np.einsum("gi,gki->gk", pulled, self.means[siblings])
        squares[siblings == np.arange(len(owner))[:, None]] = np.inf
        return siblings[np.arange(len(owner)), squares.argmin(axis=1)]

    def dips(self, a: np.ndarray, b: np.ndarray) -> Dips:
        """Between the groups `a` and `b`, which are pairs from the same partition."""
        shifts = self.means[b] - self.means[a] + 1e-12
        covariances = self.covariances[a] + self.covariances[b]
        axes = np.linalg.solve(covariances, shifts[..., None])[..., 0]
        lengths = np.einsum("pi,pi->p", axes, shifts)
        axes *= (_BINS / (_LAST - _FIRST) / lengths)[:, None]
        offsets = -np.einsum("pi,pi->p", axes, self.means[a]) - _FIRST * _BINS / (_LAST - _FIRST)
        counts = np.zeros((len(a), _BINS))
        rows = np.argsort(self.partitions.labels.astype(np.int16), axis=1, kind="stable").ravel()
        bounds = np.concatenate([[0], self.sizes.cumsum()]).astype(np.int64)
        count_along(self.Z, rows, bounds, np.column_stack([a, b]), axes, offsets, counts)
        below = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
        depth, z = np.ones(len(a)), np.full(len(a), -np.inf)
        for window in _WINDOWS:
            inside = below[:, window:] - below[:, :-window]
            rising, falling = (np.maximum.accumulate(way, 1) for way in (inside, inside[:, ::-1]))
            peaks = np.minimum(rising, falling[:, ::-1])
            surprise = np.sqrt(2) * (np.sqrt(_RIPPLE * peaks + 0.375) - np.sqrt(inside + 0.375))
            z = np.maximum(z, surprise.max(axis=1))
            if window == _WINDOWS[0]:
                depth = ((inside + 0.5) / (peaks + 0.5)).min(axis=1)
        return Dips(depth, np.maximum(z, 0), np.sqrt(2 * lengths))
