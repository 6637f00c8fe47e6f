"""Distances between rows, a tile at a time, so that no n × n matrix ever exists."""

from collections.abc import Callable, Iterator

import numpy as np

from clustervet.kernels.distances import fill_manhattan, fill_squared, finish_squared, keep_nearest
from clustervet.rows.pool import thread_map

# Tile(rows, others) holds the distances between two spans; the caller may overwrite it.
Tile = Callable[[slice, slice], np.ndarray]

TILE_ROWS = 128
TILE_OTHERS = 768  # a tile then stays in a core's own cache
_MOST_DIRECT_COLUMNS = 6  # beyond this, a matrix product is faster than differences
_MOST_TREE_COLUMNS = 6  # beyond this, a k-d tree visits most points anyway
_QUERIES_A_TASK = 2048


def spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """`start:stop` in consecutive slices of at most `size`."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def squared_tiles(rows: np.ndarray, others: np.ndarray) -> Tile:
    """Squared Euclidean distances from `rows` (m, d) to `others` (n, d), exact at any offset."""
    if rows.shape[1] <= _MOST_DIRECT_COLUMNS:
        return _direct_tiles(fill_squared, rows, others)
    rows, others = (np.require(part, np.float64, ["C", "W"]) for part in (rows, others))
    centre = others.mean(axis=0)
    right = others - centre
    left = right if rows is others else rows - centre
    left_norms, right_norms = (np.einsum("ij,ij->i", part, part) for part in (left, right))

    def tile(these: slice, those: slice) -> np.ndarray:
        out = left[these] @ right[those].T
        finish_squared(rows[these], others[those], left_norms[these], right_norms[those], out)
        return out

    return tile


def manhattan_tiles(rows: np.ndarray, others: np.ndarray) -> Tile:
    """Sums of absolute differences from `rows` (m, d) to `others` (n, d)."""
    return _direct_tiles(fill_manhattan, rows, others)


def with_even_width(values: np.ndarray) -> np.ndarray:
    """A C-ordered float64 copy, with a column of zeros added if the kernels need one."""
    n, width = values.shape
    padded = np.zeros((n, width + width % 2))
    padded[:, :width] = values
    return padded


def nearest_neighbours(
    points: np.ndarray, k: int, queries: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The exact `k` nearest of `points` (n, d) to each query, by Euclidean distance.

    Returns distances and positions, both (queries, k), nearest first. Without `queries`, each
    point is one, and is not its own neighbour (a copy of it is). Values must be finite.
    """
    if queries is None:
        distances, positions = nearest_neighbours(points, k + 1, points)
        others = positions != np.arange(len(points))[:, None]
        others[others.all(axis=1), -1] = False  # copies crowded the point itself out
        return distances[others].reshape(-1, k), positions[others].reshape(-1, k)
    if not 0 < k <= len(points):
        raise ValueError(f"Cannot find {k} neighbours among {len(points)} points.")
    distances = np.full((len(queries), k), np.inf)
    positions = np.zeros((len(queries), k), dtype=np.int64)
    search = _search_tree if points.shape[1] <= _MOST_TREE_COLUMNS else _search_tiles
    search(points, queries, distances, positions)
    return distances, positions


def _search_tree(
    points: np.ndarray, queries: np.ndarray, distances: np.ndarray, positions: np.ndarray
) -> None:
    from scipy.spatial import KDTree

    tree = KDTree(points, leafsize=24, balanced_tree=False)
    ranks = range(1, distances.shape[1] + 1)

    def search(span: slice) -> None:
        distances[span], positions[span] = tree.query(queries[span], ranks)

    thread_map(search, spans(0, len(queries), _QUERIES_A_TASK))


def _search_tiles(
    points: np.ndarray, queries: np.ndarray, distances: np.ndarray, positions: np.ndarray
) -> None:
    tile = squared_tiles(queries, points)

    def search(span: slice) -> None:
        for others in spans(0, len(points), TILE_OTHERS):
            keep_nearest(tile(span, others), others.start, distances[span], positions[span])

    thread_map(search, spans(0, len(queries), TILE_ROWS))
    np.sqrt(distances, out=distances)


def _direct_tiles(fill: Callable[..., None], rows: np.ndarray, others: np.ndarray) -> Tile:
    rows, columns = with_even_width(rows), with_even_width(others).T.copy()

    def tile(these: slice, those: slice) -> np.ndarray:
        out = np.empty((these.stop - these.start, those.stop - those.start))
        fill(rows[these], columns, those.start, out)
        return out

    return tile
