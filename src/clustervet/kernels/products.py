"""The two products that take most of a pass. Each does two rows for every strip that it loads."""

import numpy as np

from clustervet.kernels.jit import routine
from clustervet.kernels.lanes import WIDTH, load, spread, store, total


@routine
def whiten(strips: np.ndarray, factor: np.ndarray) -> None:
    """Replace `strips` (d, WIDTH) by `factor @ strips`, for a lower triangular factor."""
    for i in range(len(strips) - 1, 0, -2):
        upper, lower = spread(0.0), load(strips, i) * factor[i, i]
        for j in range(i):
            strip = load(strips, j)
            upper += strip * factor[i - 1, j]
            lower += strip * factor[i, j]
        store(strips, i - 1, upper)
        store(strips, i, lower)
    if len(strips) % 2:
        store(strips, 0, load(strips, 0) * factor[0, 0])


@routine
def add_outer(strips: np.ndarray, weights: np.ndarray, second: np.ndarray) -> None:
    """Add the lower triangle of `(strips * weights[0]) @ strips.T` to `second`."""
    for i in range(len(strips) - 1, 0, -2):
        upper, lower = load(weights, 0) * load(strips, i - 1), load(weights, 0) * load(strips, i)
        second[i, i] += total(lower * load(strips, i))
        for j in range(i):
            strip = load(strips, j)
            second[i - 1, j] += total(upper * strip)
            second[i, j] += total(lower * strip)
    if len(strips) % 2:
        second[0, 0] += total(load(weights, 0) * load(strips, 0) * load(strips, 0))


@routine
def pack_rows(
    strips: np.ndarray, weights: np.ndarray, least: float, packed: np.ndarray, n_packed: int
) -> int:
    """Append the lanes whose weight exceeds `least` to the `n_packed` in `packed` (d + 1, WIDTH).

    Their weights go in its last strip. There must be room. Returns the new count.
    """
    for lane in range(WIDTH):
        if weights[lane] > least:
            for j in range(len(strips)):
                packed[j, n_packed] = strips[j, lane]
            packed[len(strips), n_packed] = weights[lane]
            n_packed += 1
    return n_packed
