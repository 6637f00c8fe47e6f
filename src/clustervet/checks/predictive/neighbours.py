"""The space and the graph in which a predictive check finds each row's neighbours."""

import numpy as np
from scipy.sparse import csr_array

from clustervet.rows.distances import nearest_neighbours

_MOST_AXES = 8  # a wider table is seen along its leading principal axes


def neighbour_graph(points: np.ndarray, k: int) -> csr_array:
    """A random walk's step (n, n) from each point to one of its `k` nearest."""
    n, neighbours = len(points), nearest_neighbours(points, k)[1]
    weights = np.full(neighbours.size, 1 / k, dtype=np.float32)
    return csr_array((weights, neighbours.ravel(), k * np.arange(n + 1)), (n, n))


def projected(
    rows: np.ndarray, train: np.ndarray, n_levels: np.ndarray | None = None
) -> np.ndarray:
    """`rows` on the scale and the leading axes of `train`, with missing cells at the centre.

    A column that has `n_levels` becomes an indicator for each.
    """
    n_numbers = rows.shape[1]
    if n_levels is not None and n_levels.any():
        n_numbers = np.count_nonzero(n_levels == 0)
        rows, train = (_with_indicators(part, n_levels) for part in (rows, train))
    known = ~np.isnan(train)
    counts = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, train, 0.0).sum(axis=0) / counts
    train = np.where(known, train - centre, 0.0)
    scale = np.sqrt(np.einsum("ij,ij->j", train, train) / counts)
    scale[scale == 0] = np.inf  # a constant column is left to the tests of columns
    scale[n_numbers:] = 1.0
    rows, train = np.where(np.isnan(rows), 0.0, rows - centre) / scale, train / scale
    if rows.shape[1] <= _MOST_AXES:
        return rows
    axes = train[: 2 * _MOST_AXES].T
    for _ in range(3):  # subspace iteration: roughly the leading axes is enough
        axes = np.linalg.qr(train.T @ (train @ axes))[0]
    return rows @ axes[:, :_MOST_AXES]


def _with_indicators(rows: np.ndarray, n_levels: np.ndarray) -> np.ndarray:
    codes = np.repeat(rows, n_levels, axis=1)
    indicators = codes == np.concatenate([np.arange(count) for count in n_levels])
    return np.hstack([rows[:, n_levels == 0], np.where(np.isnan(codes), np.nan, indicators)])
