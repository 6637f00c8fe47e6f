"""Inner loops over tiles of distances. A tile is a C-ordered (rows, others) float64 array.

Loops run over one-dimensional slices from zero, which is the form that LLVM vectorises.
"""

import numpy as np

from clustervet.kernels.jit import kernel

# |a|² + |b|² − 2ab keeps eleven digits while it is at least this share of |a|² + |b|².
_CANCELLED = 1e-5


@kernel
def fill_squared(rows: np.ndarray, columns: np.ndarray, first: int, tile: np.ndarray) -> None:
    """Squared distances from `rows` (m, d) to the points from `first` on in `columns` (d, n).

    d must be even: the loop takes two columns at a time.
    """
    last = first + tile.shape[1]
    for i in range(tile.shape[0]):
        out = tile[i]
        for c in range(0, rows.shape[1], 2):
            x, y = rows[i, c], rows[i, c + 1]
            xs, ys = columns[c, first:last], columns[c + 1, first:last]
            if c == 0:
                for j in range(len(out)):
                    out[j] = (xs[j] - x) * (xs[j] - x) + (ys[j] - y) * (ys[j] - y)
            else:
                for j in range(len(out)):
                    out[j] += (xs[j] - x) * (xs[j] - x) + (ys[j] - y) * (ys[j] - y)


@kernel
def fill_manhattan(rows: np.ndarray, columns: np.ndarray, first: int, tile: np.ndarray) -> None:
    """As `fill_squared`, for sums of absolute differences."""
    last = first + tile.shape[1]
    for i in range(tile.shape[0]):
        out = tile[i]
        for j in range(len(out)):
            out[j] = 0.0
        for c in range(0, rows.shape[1], 2):
            x, y = rows[i, c], rows[i, c + 1]
            xs, ys = columns[c, first:last], columns[c + 1, first:last]
            for j in range(len(out)):
                out[j] += abs(xs[j] - x) + abs(ys[j] - y)


@kernel
def finish_squared(
    rows: np.ndarray,
    others: np.ndarray,
    row_norms: np.ndarray,
    other_norms: np.ndarray,
    tile: np.ndarray,
) -> None:
    """Turn a tile of dot products into squared distances, redoing those that lost digits."""
    for i in range(tile.shape[0]):
        out, norm = tile[i], row_norms[i]
        doubtful = 0
        for j in range(len(out)):
            norms = norm + other_norms[j]
            out[j] = norms - 2.0 * out[j]
            doubtful += out[j] < _CANCELLED * norms
        if doubtful:
            for j in range(len(out)):
                if out[j] < _CANCELLED * (norm + other_norms[j]):
                    total = 0.0
                    for c in range(rows.shape[1]):
                        total += (rows[i, c] - others[j, c]) * (rows[i, c] - others[j, c])
                    out[j] = total


@kernel
def add_cluster_sums(
    tile: np.ndarray,
    squared: bool,
    first: int,
    bounds: np.ndarray,
    row_sums: np.ndarray,
    other_sums: np.ndarray,
) -> None:
    """Add a tile to `row_sums` (rows, clusters) and to `other_sums` (n,).

    The tile's others start at `first`, and cluster c spans `bounds[c]:bounds[c + 1]`.
    """
    start, last = first, first + tile.shape[1]
    cluster = 0
    while bounds[cluster + 1] <= first:
        cluster += 1
    while start < last:
        stop = min(bounds[cluster + 1], last)
        sums = other_sums[start:stop]
        for i in range(tile.shape[0]):
            part = tile[i, start - first : stop - first]
            total = 0.0
            for j in range(len(part)):
                distance = np.sqrt(part[j]) if squared else part[j]
                total += distance
                sums[j] += distance
            row_sums[i, cluster] += total
        start = stop
        cluster += 1


@kernel
def keep_nearest(tile: np.ndarray, first: int, best: np.ndarray, positions: np.ndarray) -> None:
    """Merge a tile, whose others start at `first`, into each row's sorted `best` (rows, k)."""
    k = best.shape[1]
    for i in range(tile.shape[0]):
        worst = best[i, k - 1]
        for j in range(tile.shape[1]):
            distance = tile[i, j]
            if distance < worst:
                place = k - 1
                while place > 0 and best[i, place - 1] > distance:
                    best[i, place] = best[i, place - 1]
                    positions[i, place] = positions[i, place - 1]
                    place -= 1
                best[i, place] = distance
                positions[i, place] = first + j
                worst = best[i, k - 1]


@kernel
def add_inverse_powers(tile: np.ndarray, power: int, units: np.ndarray, sums: np.ndarray) -> None:
    """Add Σ (unit / distance)^power to each row's sum, skipping zeros. All inputs are squared.

    No distance above zero may be below its row's unit, so that nothing overflows.
    """
    terms = np.empty(tile.shape[1])
    for i in range(tile.shape[0]):
        ratios, unit = tile[i], units[i]
        for j in range(len(ratios)):
            ratios[j] = unit / ratios[j] if ratios[j] > 0.0 else 0.0
            terms[j] = np.sqrt(ratios[j]) if power & 1 else 1.0
        remaining = power >> 1
        while remaining:
            for j in range(len(ratios)):
                terms[j] *= ratios[j] if remaining & 1 else 1.0
                ratios[j] *= ratios[j]
            remaining >>= 1
        total = 0.0
        for j in range(len(terms)):
            total += terms[j]
        sums[i] += total


@kernel
def reachability_tree(
    columns: np.ndarray, cores: np.ndarray, ends: np.ndarray, lengths: np.ndarray
) -> None:
    """Prim's spanning tree under max(core, core, distance), all squared, from the first point.

    Fills `ends` (n − 1, 2) and `lengths` (n − 1,). Overwrites `columns` (d, n), d even, and
    `cores`: points still outside the tree are kept at the front. Of equal edges, the one from
    the earliest member of the tree wins.
    """
    width, n = columns.shape
    names, sources = np.empty(n, np.int64), np.empty(n, np.int64)
    reach, point, scratch = np.empty(n), np.empty((1, width)), np.empty(n)
    for j in range(n):
        names[j], sources[j], reach[j] = j, 0, np.inf
    bits = reach.view(np.int64)  # ordered as the floats are, and an integer minimum vectorises
    joined = 0
    for left in range(n - 1, 0, -1):
        name, core = names[joined], cores[joined]
        for c in range(width):
            point[0, c] = columns[c, joined]
            columns[c, joined] = columns[c, left]
        names[joined], cores[joined] = names[left], cores[left]
        reach[joined], sources[joined] = reach[left], sources[left]
        fill_squared(point, columns, 0, scratch[:left].reshape(1, left))
        for j in range(left):
            length = max(scratch[j], cores[j], core)
            sources[j] = name if length < reach[j] else sources[j]
            reach[j] = min(length, reach[j])
        least = bits[0]
        for j in range(left):
            least = min(least, bits[j])
        choice = n * n
        for j in range(left):
            choice = min(choice, names[j] * n + j if bits[j] == least else n * n)
        joined = choice % n
        ends[left - 1, 0], ends[left - 1, 1] = sources[joined], names[joined]
        lengths[left - 1] = reach[joined]
