"""The two products that take most of a pass. Each does two rows for every vector that it loads."""

import numpy as np

from clustervet.kernels.jit import routine
from clustervet.kernels.lanes import WIDTH, load, spread, store, total


@routine
def whiten(vectors: np.ndarray, factor: np.ndarray) -> None:
    """Replace `vectors` (d, WIDTH) by `factor @ vectors`, for a lower triangular factor."""
    for i in range(len(vectors) - 1, 0, -2):
        upper, lower = spread(0.0), load(vectors, i) * factor[i, i]
        for j in range(i):
            vector = load(vectors, j)
            upper += vector * factor[i - 1, j]
            lower += vector * factor[i, j]
        store(vectors, i - 1, upper)
        store(vectors, i, lower)
    if len(vectors) % 2:
        store(vectors, 0, load(vectors, 0) * factor[0, 0])


@routine
def add_outer(vectors: np.ndarray, d: int, weights: np.ndarray, second: np.ndarray) -> None:
    """Add the lower triangle of `(vectors[:d] * weights) @ vectors[:d].T` to `second`."""
    for i in range(d - 1, 0, -2):
        upper, lower = load(weights, 0) * load(vectors, i - 1), load(weights, 0) * load(vectors, i)
        second[i, i] += total(lower * load(vectors, i))
        for j in range(i):
            vector = load(vectors, j)
            second[i - 1, j] += total(upper * vector)
            second[i, j] += total(lower * vector)
    if d % 2:
        second[0, 0] += total(load(weights, 0) * load(vectors, 0) * load(vectors, 0))


@routine
def pack_rows(
    vectors: np.ndarray, weights: np.ndarray, least: float, packed: np.ndarray, n_packed: int
) -> int:
    """Append the lanes whose weight exceeds `least` to the `n_packed` in `packed` (d + 1, WIDTH).

    Their weights go in its last vector. There must be room. Returns the new count.
    """
    for lane in range(WIDTH):
        if weights[lane] > least:
            for j in range(len(vectors)):
                packed[j, n_packed] = vectors[j, lane]
            packed[len(vectors), n_packed] = weights[lane]
            n_packed += 1
    return n_packed
