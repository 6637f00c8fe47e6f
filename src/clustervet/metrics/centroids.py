"""The two indices that see a cluster as a centre and a spread around it."""

from typing import Any

import numpy as np

from clustervet.metrics.inputs import as_clusters, as_matrix, finite_rows
from clustervet.rows.base import take_positions
from clustervet.rows.distances import TILE_ROWS, spans, squared_tiles
from clustervet.rows.pool import thread_map

# Centres this close, in units of their clusters' radii, differ by rounding error alone.
_SAME_CENTRE = 1e-12
_SAFE_LENGTH = 1e30  # squares of lengths between this and its inverse stay far inside float64
_THREAD_CELLS = 100_000


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """The mean over clusters of the worst (radius + radius) / distance between centres.

    Lower is better. Two clusters with the same centre make it infinite.
    """
    sizes, centres, squares = _centres_and_squares(X, labels, "Davies-Bouldin")
    radii = np.add.reduceat(np.sqrt(squares), np.cumsum(sizes) - sizes) / sizes
    tile, worst = squared_tiles(centres, centres), np.empty(len(sizes))
    for span in spans(0, len(sizes), TILE_ROWS):
        apart = np.sqrt(tile(span, slice(0, len(sizes))))
        np.fill_diagonal(apart[:, span], np.inf)
        spread = radii[span, None] + radii
        distinct = apart > _SAME_CENTRE * spread
        ratios = np.divide(spread, apart, out=np.full_like(apart, np.inf), where=distinct)
        worst[span] = ratios.max(axis=1)
    return float(worst.mean())


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """Variance between clusters over variance within them, each per degree of freedom.

    Higher is better. Distinct clusters with no spread at all make it infinite.
    """
    sizes, centres, squares = _centres_and_squares(X, labels, "Calinski-Harabasz")
    n, k = len(squares), len(sizes)
    between = sizes @ np.square(centres - sizes @ centres / n).sum(axis=1) / (k - 1)
    within = squares.sum() / (n - k)
    if within == 0:
        return np.inf if between else 0.0
    return float(between / within)


def _centres_and_squares(
    X: Any, labels: Any, index: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sizes (K,), centres (K, d), and each row's squared distance to its centre, by cluster."""
    values = as_matrix(X)
    clusters = as_clusters(labels, len(values), index)
    centres, squares = _measure(values, clusters.members())
    # Only a missing value or an extreme unit needs the pass that `finite_rows` makes.
    if not 1 / _SAFE_LENGTH < np.sqrt(squares.max()) + np.abs(centres).max() < _SAFE_LENGTH:
        in_order = np.split(np.arange(len(clusters.order)), clusters.bounds[1:-1])
        centres, squares = _measure(finite_rows(values, clusters.order), in_order)
    return clusters.sizes, centres, squares


def _measure(values: np.ndarray, members: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    origin = values[members[0][0]].astype(np.float64)

    @np.errstate(all="ignore")
    def measure(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = take_positions(values, positions).astype(np.float64, copy=False)
        anchor = points[0].copy()  # sums about a member keep their digits at any offset
        points -= anchor
        shift = np.einsum("ij->j", points) / len(points)
        points -= shift
        return anchor - origin + shift, np.einsum("ij,ij->i", points, points)

    centres, squares = zip(*thread_map(measure, members, values.size > _THREAD_CELLS), strict=True)
    return np.array(centres), np.concatenate(squares)
