"""Rows turned into batches: `WIDTH` rows at a time, stored by column."""

import numpy as np

from clustervet.kernels.jit import lean_kernel
from clustervet.kernels.lanes import LINE, WIDTH, load, spread, store, total


@lean_kernel
def lay_out(
    values: np.ndarray, order: np.ndarray, centre: np.ndarray, batches: np.ndarray
) -> float:
    """Write `values[order] - centre` to `batches` (t, d, WIDTH), and return the sum of its squares.

    An empty `order` takes the rows as they stand. Padding repeats the last row.
    """
    n_rows, d = values.shape
    squares = spread(0.0)
    for t in range(len(batches)):
        batch = batches[t]
        for line in range(0, WIDTH, LINE):
            first = t * WIDTH + line
            if len(order) == 0 and first + LINE <= n_rows:
                for j in range(d):
                    for lane in range(LINE):
                        batch[j, line + lane] = values[first + lane, j]
                continue
            for lane in range(LINE):
                place = min(first + lane, n_rows - 1)
                row = values[order[place] if len(order) else place]
                for j in range(d):
                    batch[j, line + lane] = row[j]
        for j in range(d):
            vector = load(batch, j) - centre[j]
            squares += vector * vector
            store(batch, j, vector)
    return total(squares)
