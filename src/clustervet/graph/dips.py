"""Does the count of rows dip between two groups, along the line that best tells them apart?"""

from typing import NamedTuple

import numpy as np

from clustervet.graph.neighbourhood import LINK_RANK, Neighbourhood

RIPPLE = 0.75  # a dip must go below this share of the lower peak: any tiling leaves ripples
WINDOWS = np.array([[0.2], [0.33], [0.5]])  # as shares of the distance between the groups
PLACES = np.linspace(-0.1, 1.1, 25)
FEWEST_ROWS = 4


class Dip(NamedTuple):
    depth: float  # the count in the dip over the count at the lower peak
    z: float  # Poisson standard errors by which it is deeper than a ripple


NO_DIP = Dip(1.0, 0.0)


def dip_between(first: np.ndarray, second: np.ndarray) -> Dip:
    """The most significant dip between two sets of rows, (m, d) and (n, d)."""
    if min(len(first), len(second)) < FEWEST_ROWS:
        return NO_DIP
    scatter = np.atleast_2d(np.cov(first.T) + np.cov(second.T)) + 1e-9 * np.eye(first.shape[1])
    axis = np.linalg.solve(scatter, second.mean(axis=0) - first.mean(axis=0))
    a, b = first @ axis, second @ axis
    start, length = np.median(a), np.median(b) - np.median(a)
    if length <= 0:
        return NO_DIP
    line = np.sort((np.concatenate([a, b]) - start) / length)
    counts = line.searchsorted(PLACES + WINDOWS / 2) - line.searchsorted(PLACES - WINDOWS / 2)
    rising, falling = (np.maximum.accumulate(way, axis=1) for way in (counts, counts[:, ::-1]))
    peaks = np.minimum(rising, falling[:, ::-1])
    z = np.sqrt(2) * (np.sqrt(RIPPLE * peaks + 0.375) - np.sqrt(counts + 0.375))
    best = np.unravel_index(z.argmax(), z.shape)
    return Dip(counts[best] / peaks[best], float(z[best])) if z[best] > 0 else NO_DIP


def find_dips(
    Z: np.ndarray, near: Neighbourhood, labels: np.ndarray, counted: np.ndarray
) -> dict[tuple[int, int], Dip]:
    """The dip of each neighbouring pair of labels (a < b), among the rows that are `counted`."""
    a, b = labels[:, None], labels[near.positions[:, :LINK_RANK]]
    count = labels.max() + 1
    pairs = np.unique((np.minimum(a, b) * count + np.maximum(a, b))[(a != b) & (a >= 0) & (b >= 0)])
    members = [Z[counted & (labels == label)] for label in range(count)]
    neighbours = (divmod(int(pair), int(count)) for pair in pairs)
    return {(a, b): dip_between(members[a], members[b]) for a, b in neighbours}
