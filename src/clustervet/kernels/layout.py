"""Rows turned into tiles."""

import numpy as np

from clustervet.kernels.jit import lean_kernel
from clustervet.kernels.lanes import WIDTH, load, spread, store, total

_LINE = 8  # lanes in a cache line


@lean_kernel
def lay_out(values: np.ndarray, order: np.ndarray, centre: np.ndarray, tiles: np.ndarray) -> float:
    """Write `values[order] - centre` to `tiles` (t, d, WIDTH), and return the sum of its squares.

    An empty `order` takes the rows as they stand. Padding repeats the last row.
    """
    n_rows, d = values.shape
    squares = spread(0.0)
    for t in range(len(tiles)):
        tile = tiles[t]
        for line in range(0, WIDTH, _LINE):
            first = t * WIDTH + line
            if len(order) == 0 and first + _LINE <= n_rows:
                for j in range(d):
                    for lane in range(_LINE):
                        tile[j, line + lane] = values[first + lane, j]
                continue
            for lane in range(_LINE):
                place = min(first + lane, n_rows - 1)
                row = values[order[place] if len(order) else place]
                for j in range(d):
                    tile[j, line + lane] = row[j]
        for j in range(d):
            strip = load(tile, j) - centre[j]
            squares += strip * strip
            store(tile, j, strip)
    return total(squares)
