"""Hard partitions, from which fits start: k-means, and the summary of any labelling."""

import math

import numpy as np

from clustervet.kernels.algebra import add_multiple, copy
from clustervet.kernels.gaussian.products import add_outer
from clustervet.kernels.jit import lean_kernel, routine
from clustervet.kernels.lanes import WIDTH, if_less, load, spread, store, total


@lean_kernel
def k_means(
    batches: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    most_rounds: int,
    centres: np.ndarray,
    sums: np.ndarray,
    nearest: np.ndarray,
    labels: np.ndarray,
) -> float:
    """Greedy k-means++ and then Lloyd's rounds. Writes `centres` and `labels`; returns the inertia.

    `batches` is (t, d, WIDTH); `weights`, `nearest` and `labels` are (t, WIDTH); `draws` is (K,
    trials) uniform numbers; `sums` is (K, d + 1) working space.
    """
    n_batches, d, _ = batches.shape
    inertia = 0.0
    for t in range(n_batches):
        store(nearest, t, 1.0)
        inertia += total(load(weights, t))
    for k in range(len(centres)):
        candidate, lowest = sums[0, :d], math.inf
        for trial in range(draws.shape[1] if k else 1):
            _draw_row(batches, weights, nearest, draws[k, trial] * inertia, candidate)
            remaining = 0.0
            for t in range(n_batches):
                distance, before = _distance(batches[t], candidate), load(nearest, t)
                remaining += total(load(weights, t) * if_less(distance, before, distance, before))
            if remaining < lowest:
                lowest = remaining
                copy(candidate, centres[k])
        inertia = 0.0
        for t in range(n_batches):
            distance = _distance(batches[t], centres[k])
            before = load(nearest, t) if k else spread(math.inf)
            store(labels, t, if_less(distance, before, float(k), load(labels, t)))
            store(nearest, t, if_less(distance, before, distance, before))
            inertia += total(load(weights, t) * load(nearest, t))

    for _ in range(most_rounds):
        for k in range(len(centres)):
            for j in range(d + 1):
                sums[k, j] = 0.0
        for t in range(n_batches):
            for k in range(len(centres)):
                difference = load(labels, t) - float(k)
                own = if_less(difference * difference, 0.5, load(weights, t), 0.0)
                sums[k, d] += total(own)
                for j in range(d):
                    sums[k, j] += total(own * load(batches[t], j))
        for k in range(len(centres)):
            for j in range(d if sums[k, d] > 0.0 else 0):
                centres[k, j] = sums[k, j] / sums[k, d]
        previous, inertia = inertia, 0.0
        for t in range(n_batches):
            before, label = spread(math.inf), spread(0.0)
            for k in range(len(centres)):
                distance = _distance(batches[t], centres[k])
                label = if_less(distance, before, float(k), label)
                before = if_less(distance, before, distance, before)
            store(labels, t, label)
            inertia += total(load(weights, t) * before)
        if inertia >= previous * (1.0 - 1e-3):  # EM will finish the job
            break
    return inertia


@routine
def _distance(batch: np.ndarray, centre: np.ndarray) -> object:
    distance = spread(0.0)
    for j in range(len(batch)):
        deviation = load(batch, j) - centre[j]
        distance += deviation * deviation
    return distance


@routine
def _draw_row(
    batches: np.ndarray, weights: np.ndarray, nearest: np.ndarray, target: float, row: np.ndarray
) -> None:
    """Write the row at which the running sum of weight × distance passes `target`."""
    t = lane = 0
    for t in range(len(batches)):
        mass = total(load(weights, t) * load(nearest, t))
        if target < mass:
            break
        target -= mass
    for candidate in range(WIDTH):
        if target >= 0.0 and weights[t, candidate] > 0.0:
            lane = candidate
            target -= weights[t, lane] * nearest[t, lane]
    for j in range(len(row)):
        row[j] = batches[t, j, lane]


@lean_kernel
def add_scatters(
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    means: np.ndarray,
    scatters: np.ndarray,
    vectors: np.ndarray,
) -> None:
    """Write each label's count, mean (K, d) and summed scatter (K, r, d) into zeroed arrays.

    `values` (n, d) has no missing cells. Rows labelled -1 add to the last count alone. `vectors` is
    (d + 1, WIDTH) of zeros, in which each group's rows are gathered, and under them their weights.
    """
    n_components, r, d = scatters.shape
    for row in range(len(values)):
        counts[labels[row]] += weights[row]
        if labels[row] >= 0:
            add_multiple(weights[row], values[row], means[labels[row]])
    for k in range(n_components):
        for j in range(d if counts[k] > 0.0 else 0):
            means[k, j] /= counts[k]
        row = 0
        while row < len(values):
            store(vectors, d, 0.0)
            lane = 0
            while lane < WIDTH and row < len(values):
                if labels[row] == k:
                    vectors[d, lane] = weights[row]
                    for j in range(d):
                        vectors[j, lane] = values[row, j] - means[k, j]
                    lane += 1
                row += 1
            if r == d:
                add_outer(vectors, d, vectors[d], scatters[k])
            for j in range(0 if r == d else d):
                scatters[k, 0, j] += total(load(vectors, d) * load(vectors, j) * load(vectors, j))
        for i in range(r):
            for j in range(i):
                scatters[k, j, i] = scatters[k, i, j]
