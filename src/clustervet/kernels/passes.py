"""The one pass over rows: an E-step on each batch, and then its statistics or its scores."""

from typing import Any

import numpy as np

from clustervet.kernels.jit import inlined, lean_kernel, routine
from clustervet.kernels.lanes import WIDTH, exp, if_less, load, log, spread, store, total
from clustervet.kernels.linking import FLOATS, INTEGER, INTEGERS, call, part
from clustervet.kernels.records import (
    ABSENT,
    ADD_LOG_DENSITY,
    ADD_STATISTICS,
    CLASSIFICATION_ENTROPY,
    ENTROPY,
    LOG_LIKELIHOOD,
    NORMALISE,
    Batches,
    posteriors_in,
    totals_in,
    weights_in,
)

_NEGLIGIBLE = 1e-18  # a share of a batch's weight too small to change any sum
_SPARE = 3


@routine
def accumulate(
    blocks: np.ndarray,
    parameters: np.ndarray,
    statistics: np.ndarray,
    work: np.ndarray,
    batches: Batches,
) -> None:
    """Write the statistics of `batches` under `parameters`."""
    for i in range(len(statistics)):
        statistics[i] = 0.0
    sums, counts = totals_in(blocks[0], statistics)
    responsibilities, row_terms, batch_counts, threshold = posteriors_in(blocks[0], work)
    for t in range(len(batches.weights)):
        n_components = _e_step(blocks, parameters, work, batches, t)
        weights = load(batches.weights, t)
        for i in range(len(sums)):
            sums[i] += total(weights * load(row_terms, i))
        threshold[0] = _NEGLIGIBLE * total(weights)
        for k in range(n_components):
            weighted = weights * load(responsibilities, k)
            store(responsibilities, k, weighted)
            batch_counts[k] = total(weighted)
            if batch_counts[k] > threshold[0] or k == len(counts) - 1:  # noise must never reach 0
                counts[k] += batch_counts[k]
        for f in range(len(blocks)):
            arguments = (blocks[f], parameters, statistics, work, batches.cells[f], t)
            call(blocks[f, ADD_STATISTICS], arguments)


accumulate_block = lean_kernel(accumulate.py_func)  # for Python to call


@lean_kernel
def score(
    blocks: np.ndarray,
    parameters: np.ndarray,
    work: np.ndarray,
    batches: Batches,
    log_densities: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's log-density and likeliest component, shape (batches, WIDTH).

    Unless it is empty, also write responsibilities to `out` (batches × WIDTH, K or K + 1).
    """
    responsibilities, row_terms, _, _ = posteriors_in(blocks[0], work)
    for t in range(len(batches.weights)):
        n_components = _e_step(blocks, parameters, work, batches, t)
        store(log_densities, t, load(row_terms, LOG_LIKELIHOOD))
        largest, label = load(responsibilities, 0), spread(0.0)
        for k in range(1, n_components):
            own = load(responsibilities, k)
            label = if_less(largest, own, k if k < len(responsibilities) - 1 else -1.0, label)
            largest = if_less(largest, own, own, largest)
        store(labels, t, label)
        for lane in range(WIDTH if len(out) else 0):
            for k in range(out.shape[1]):
                out[t * WIDTH + lane, k] = responsibilities[k, lane]


@inlined
def _e_step(
    blocks: np.ndarray, parameters: np.ndarray, work: np.ndarray, batches: Batches, t: int
) -> int:
    """Fill in the `Posteriors` of batch t. Returns the number of components, with any noise."""
    log_weights = weights_in(blocks[0], parameters).log_weights
    log_joint = posteriors_in(blocks[0], work).responsibilities
    n = len(log_weights) - 1
    for k in range(n):
        store(log_joint, k, log_weights[k])
    for f in range(len(blocks)):
        call(blocks[f, ADD_LOG_DENSITY], (blocks[f], parameters, work, work, batches.cells[f], t))
    if log_weights[n] > ABSENT:
        store(log_joint, n, load(batches.noise, t) + log_weights[n])
        n += 1
    call(blocks[0, NORMALISE], (blocks[0], work, n))
    return n


@part(INTEGERS, FLOATS, INTEGER)
def normalise(block: Any, work: Any, n_components: int) -> float:
    """Turn log joint densities into responsibilities, and write the `row_terms`."""
    joint, terms, _, _ = posteriors_in(block, work)
    summed = CLASSIFICATION_ENTROPY  # which is the log of this sum, as its largest term is 1
    largest = load(joint, 0)
    for k in range(1, n_components):
        odds = load(joint, k)
        largest = if_less(largest, odds, odds, largest)
    store(terms, LOG_LIKELIHOOD, largest)
    store(terms, summed, 0.0)
    store(terms, ENTROPY, 0.0)
    for k in range(n_components):
        store(terms, _SPARE, load(joint, k) - load(terms, LOG_LIKELIHOOD))
        odds = exp(load(terms, _SPARE))
        store(joint, k, odds)
        store(terms, summed, load(terms, summed) + odds)
        store(terms, ENTROPY, load(terms, ENTROPY) + odds * load(terms, _SPARE))
    scale = 1.0 / load(terms, summed)
    for k in range(n_components):
        store(joint, k, load(joint, k) * scale)
    store(terms, ENTROPY, load(terms, ENTROPY) * scale)
    log_sum = log(load(terms, summed))
    store(terms, CLASSIFICATION_ENTROPY, log_sum)
    store(terms, ENTROPY, log_sum - load(terms, ENTROPY))
    store(terms, LOG_LIKELIHOOD, load(terms, LOG_LIKELIHOOD) + log_sum)
    return 0.0
