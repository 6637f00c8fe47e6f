"""Loops over a neighbour graph, and over many partitions of the same rows."""

import numpy as np

from clustervet.kernels.jit import lean_kernel


@lean_kernel
def count_shared_neighbours(neighbours: np.ndarray, marks: np.ndarray, shared: np.ndarray) -> None:
    """For each link of `neighbours` (n, m), how many rows its two ends' neighbourhoods share.

    A row is in its own neighbourhood. `marks` (n,) comes filled with -1.
    """
    n, m = neighbours.shape
    for row in range(n):
        marks[row] = row
        for rank in range(m):
            marks[neighbours[row, rank]] = row
        for rank in range(m):
            other, count = neighbours[row, rank], 1
            for further in range(m):
                count += marks[neighbours[other, further]] == row
            shared[row, rank] = count


@lean_kernel
def move_nodes(
    starts: np.ndarray,
    others: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    penalty: float,
    sweeps: int,
    labels: np.ndarray,
    volumes: np.ndarray,
    links: np.ndarray,
) -> None:
    """Louvain's local moves on a CSR graph: each node joins the community that gains the most.

    `penalty` is the resolution over the total degree. `volumes` holds each community's summed
    degree, and `links` is zeros of the same shape.
    """
    for _ in range(sweeps):
        moved = 0
        for node in range(len(labels)):
            home = best = labels[node]
            for edge in range(starts[node], starts[node + 1]):
                links[labels[others[edge]]] += weights[edge]
            volumes[home] -= degrees[node]
            cost = penalty * degrees[node]
            most = links[home] - cost * volumes[home] + 1e-9
            for edge in range(starts[node], starts[node + 1]):
                label = labels[others[edge]]
                gain = links[label] - cost * volumes[label]
                if gain > most:
                    best, most = label, gain + 1e-9
                links[label] = 0.0
            volumes[best] += degrees[node]
            labels[node] = best
            moved += best != home
        if 200 * moved <= len(labels):
            break


@lean_kernel
def grow_basins(
    order: np.ndarray,
    neighbours: np.ndarray,
    reach: int,
    smallest: int,
    basin: np.ndarray,
    parent: np.ndarray,
    size: np.ndarray,
) -> None:
    """Visit rows from dense to sparse; each joins its nearest visited neighbour, or starts a basin.

    Basins that meet before both hold `smallest` rows become one. `basin` comes filled with -1,
    `parent` with 0..n-1 and `size` with 0. On return `basin` names each row's basin.
    """
    for row in order:
        home = -1
        for rank in range(reach):
            other = basin[neighbours[row, rank]]
            if other < 0:
                continue
            while parent[other] != other:
                other = parent[other]
            if home < 0:
                home = other
            elif other != home and (size[other] < smallest or size[home] < smallest):
                if size[other] > size[home]:
                    other, home = home, other
                parent[other] = home
                size[home] += size[other]
        if home < 0:
            home = row
        basin[row] = home
        size[home] += 1
    for row in order:
        while parent[basin[row]] != basin[row]:
            basin[row] = parent[basin[row]]


@lean_kernel
def count_links(
    labels: np.ndarray,
    firsts: np.ndarray,
    order: np.ndarray,
    neighbours: np.ndarray,
    levels: np.ndarray,
    bands: np.ndarray,
    radii: np.ndarray,
    peak_rank: int,
    links: np.ndarray,
    saddles: np.ndarray,
    peaks: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """What joins each group of each partition in `labels` (partitions, n) to its other groups.

    The groups of partition p are numbered from `firsts[p]`. A link adds to `links` (groups, K,
    bands) in the band of its rank, and lowers `saddles` (groups, K) to its level. Rows are visited
    in `order`, densest first, so `peaks` gets the radius of each group's `peak_rank`-th row.
    """
    for partition in range(len(labels)):
        own = labels[partition]
        for row in order:
            group = firsts[partition] + own[row]
            sizes[group] += 1
            if sizes[group] <= peak_rank:
                peaks[group] = radii[row]
        for row in range(len(own)):
            group = firsts[partition] + own[row]
            for rank in range(len(bands)):
                other = own[neighbours[row, rank]]
                if other != own[row]:
                    links[group, other, bands[rank]] += 1
                    if levels[row, rank] < saddles[group, other]:
                        saddles[group, other] = levels[row, rank]


@lean_kernel
def match_groups(
    labels: np.ndarray,
    firsts: np.ndarray,
    table: np.ndarray,
    squares: np.ndarray,
    homes: np.ndarray,
    overlaps: np.ndarray,
) -> None:
    """Cross-tabulate each pair of partitions in `labels` (partitions, n), in the zeroed `table`.

    `squares` (partitions, partitions) gets the summed squares of the counts. For each partition
    and each group of any other, `homes` gets the group that shares the most rows with it, and
    `overlaps` that count.
    """
    for p in range(len(labels)):
        for q in range(p + 1):
            width = firsts[q + 1] - firsts[q]
            first, second = labels[p], labels[q]
            for row in range(len(first)):
                table[first[row] * width + second[row]] += 1
            total = 0.0
            for a in range(firsts[p + 1] - firsts[p]):
                for b in range(width):
                    count = table[a * width + b]
                    if count:
                        table[a * width + b] = 0
                        total += float(count) * count
                        if count > overlaps[p, firsts[q] + b]:
                            homes[p, firsts[q] + b] = firsts[p] + a
                            overlaps[p, firsts[q] + b] = count
                        if count > overlaps[q, firsts[p] + a]:
                            homes[q, firsts[p] + a] = firsts[q] + b
                            overlaps[q, firsts[p] + a] = count
            squares[p, q] = squares[q, p] = total


@lean_kernel
def count_along(
    Z: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    pairs: np.ndarray,
    axes: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each of `pairs` of groups, a histogram of their rows along its axis, in bins of width 1.

    Group g holds `rows[bounds[g]:bounds[g + 1]]`.
    """
    for pair in range(len(pairs)):
        for group in pairs[pair]:
            for member in range(bounds[group], bounds[group + 1]):
                place, row = offsets[pair], rows[member]
                for j in range(Z.shape[1]):
                    place += axes[pair, j] * Z[row, j]
                if 0 <= place < counts.shape[1]:
                    counts[pair, int(place)] += 1
