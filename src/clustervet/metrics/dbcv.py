"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

Lengths stay squared until the last step.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clustervet.kernels.distances import add_inverse_powers, reachability_tree
from clustervet.metrics.inputs import UndefinedIndexError, as_clusters, as_matrix, finite_rows
from clustervet.rows.distances import (
    TILE_OTHERS,
    TILE_ROWS,
    nearest_neighbours,
    spans,
    squared_tiles,
    with_even_width,
)
from clustervet.rows.pool import thread_map


class _Interior(NamedTuple):
    """A cluster's spanning tree without its leaves."""

    points: np.ndarray
    cores: np.ndarray
    sparseness: float  # the longest edge


def dbcv_score(X: Any, labels: Any) -> float:
    """How much emptier the space between clusters is than the space within them, from −1 to 1.

    Higher is better, and clusters may have any shape. It is a mean over all rows, in which noise
    scores 0. A cluster of one row has no density, and counts as noise.
    """
    values = as_matrix(X)
    clusters = as_clusters(labels, len(values), "DBCV")
    parts = np.split(finite_rows(values, clusters.order), clusters.bounds[1:-1])
    parts = sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
    if len(parts) < 2:
        raise UndefinedIndexError("DBCV is undefined: only one cluster has more than one row.")
    # Equal edges abound under mutual reachability, so the rows' order must not settle ties.
    parts = [part[np.lexsort(part.T)] for part in parts]
    cores = [_core_distances(part) for part in parts]
    interiors = thread_map(lambda pair: _interior(*pair), zip(parts, cores, strict=True))
    sparseness = np.sqrt([interior.sparseness for interior in interiors])
    separation = np.sqrt(_separations(interiors))
    larger = np.maximum(separation, sparseness)
    validity = (separation - sparseness) / np.where(larger > 0, larger, 1.0)
    return float(validity @ [len(part) for part in parts] / len(values))


def _core_distances(points: np.ndarray) -> np.ndarray:
    """The power mean, of order −d, of each row's distances above zero within its cluster."""
    n, width = points.shape
    fresh = np.r_[True, (points[1:] != points[:-1]).any(axis=1)]  # the rows are sorted
    if fresh.sum() == 1:
        return np.zeros(n)
    # In units of the nearest distinct row, no power overflows and the largest term is 1.
    units = np.square(nearest_neighbours(points[fresh], 1)[0][np.cumsum(fresh) - 1, 0])
    tile, sums = squared_tiles(points, points), np.zeros(n)

    def add(span: slice) -> None:
        for others in spans(0, n, TILE_OTHERS):
            add_inverse_powers(tile(span, others), width, units[span], sums[span])

    thread_map(add, spans(0, n, TILE_ROWS))
    return units * (sums / (n - 1)) ** (-2 / width)


def _interior(points: np.ndarray, cores: np.ndarray) -> _Interior:
    densest_first = np.argsort(cores.astype(np.float32), kind="stable")  # blind to rounding error
    points, cores = points[densest_first], cores[densest_first]
    ends, lengths = np.empty((len(points) - 1, 2), dtype=np.int64), np.empty(len(points) - 1)
    reachability_tree(with_even_width(points).T.copy(), cores.copy(), ends, lengths)
    inner = np.bincount(ends.ravel()) > 1
    inner_edges = inner[ends].all(axis=1)
    # A tree too small to have inner edges, or inner points, stands for itself.
    kept = inner if inner.any() else slice(None)
    sparseness = (lengths[inner_edges] if inner_edges.any() else lengths).max()
    return _Interior(points[kept], cores[kept], sparseness)


def _separations(interiors: list[_Interior]) -> np.ndarray:
    """For each cluster, the least reachability from its interior to that of any other."""
    points = np.concatenate([interior.points for interior in interiors])
    cores = np.concatenate([interior.cores for interior in interiors])
    bounds = np.cumsum([0] + [len(interior.cores) for interior in interiors])
    tile, least = squared_tiles(points, points), np.full(len(points), np.inf)
    for start, stop in pairwise(bounds[:-1]):

        def reach(others: slice, start: int = start, stop: int = stop) -> float:
            nearest = np.inf
            for span in spans(start, stop, TILE_ROWS):
                lengths = tile(span, others)
                np.maximum(lengths, cores[span, None], out=lengths)
                found = np.maximum(lengths.min(axis=0), cores[others])
                least[others] = np.minimum(least[others], found)
                nearest = min(nearest, found.min())
            return nearest

        least[start] = min(least[start], *thread_map(reach, spans(stop, len(points), TILE_OTHERS)))
    return np.minimum.reduceat(least, bounds[:-1])
