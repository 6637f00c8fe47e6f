"""Missing cells in a batch: what each component expects of them, given the rest of the row.

With missing cells at their conditional means, a row's distance under the whole covariance equals
that of its observed cells under their own. So the ordinary pass serves, after a few corrections.
"""

import math
from typing import Any

import numpy as np

from clustervet.kernels.algebra import invert_root, square_root_product
from clustervet.kernels.gaussian.records import (
    COMPLETE,
    DENSITY,
    LOG_SCALE,
    MOMENTS,
    OBSERVED,
    ROUNDING,
    SLOPE,
    SPARE,
    T_WEIGHT,
    TIED,
    WEIGHT,
    components_in,
    moments_in,
    scratch_in,
)
from clustervet.kernels.jit import inlined, lean_kernel
from clustervet.kernels.lanes import WIDTH, if_missing, load, spread, store, total
from clustervet.kernels.linking import FLOATS, INTEGER, INTEGERS, MATRIX, call, part


@lean_kernel
def add_conditional_means(
    block: np.ndarray,
    parameters: np.ndarray,
    work: np.ndarray,
    cells: np.ndarray,
    responsibilities: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each incomplete row's expected values to `out` (rows, d)."""
    means, scratch = components_in(block, parameters).means, scratch_in(block, work)
    n_components, d = means.shape
    scratch.has_precisions[0] = 0
    for t in range(len(cells)):
        for k in range(n_components if cells[t, d, WIDTH - 1] else 0):
            call(block[COMPLETE], (block, parameters, work, work, cells[t], k, DENSITY))
            for row in range(t * WIDTH, min((t + 1) * WIDTH, len(out))):
                for j in range(d):
                    expected = scratch.deviations[j, row - t * WIDTH] + means[k, j]
                    out[row, j] += responsibilities[row, k] * expected


@part(INTEGERS, FLOATS, FLOATS, FLOATS, MATRIX, INTEGER, INTEGER)
def complete(
    block: Any, parameters: Any, statistics: Any, work: Any, batch: Any, k: int, purpose: int
) -> float:
    """Write the deviations from component k, with missing cells at their conditional means.

    For the DENSITY, correct the vectors OBSERVED, SLOPE, ROUNDING and LOG_SCALE. For the MOMENTS,
    add the missing cells' conditional covariance, weighted by the vectors WEIGHT and T_WEIGHT.
    """
    components, scratch = components_in(block, parameters), scratch_in(block, work)
    second, rounding = moments_in(block, statistics).second, components.rounding_variance
    deviations, vectors, missing = scratch.deviations, scratch.vectors, scratch.missing
    n_components, d = components.means.shape
    patterns, observed = batch[d], spread(0.0)
    for j in range(d):
        cells = load(batch, j)
        store(deviations, j, if_missing(cells, 0.0, cells - components.means[k, j]))
        observed += if_missing(cells, 0.0, 1.0)
    store(vectors, OBSERVED, observed)
    for lane in range(WIDTH if purpose == DENSITY else 0):
        n_observed = int(vectors[OBSERVED, lane])
        vectors[SLOPE, lane] = components.slopes[n_observed]
        vectors[LOG_SCALE, lane] = components.constants[k, n_observed]
    if components.layout < TIED:  # without correlations, a missing cell is expected at the mean
        for j in range(d):
            gone, factor = if_missing(load(batch, j), 1.0, 0.0), components.factors[k, 0, j]
            if purpose == MOMENTS:
                second[k, 0, j] += total(gone * load(vectors, WEIGHT)) / (factor * factor)
                second[k, 0, j] -= total(gone * load(vectors, T_WEIGHT)) * rounding[j]
            else:
                term = rounding[j] * factor * factor
                store(vectors, ROUNDING, load(vectors, ROUNDING) - gone * term)
                store(vectors, LOG_SCALE, load(vectors, LOG_SCALE) - gone * math.log(factor))
        return 0.0
    for m in range(0 if scratch.has_precisions[0] else n_components):
        square_root_product(components.factors[m], d, scratch.matrices[m])
    scratch.has_precisions[0] = 1
    precision, slopes, covariance = scratch.matrices[k], scratch.matrices[-2], scratch.matrices[-1]
    end = 0
    while end < WIDTH:
        begin = end
        weight = t_weight = 0.0
        while end < WIDTH and patterns[end] == patterns[begin]:
            weight += vectors[WEIGHT, end]
            t_weight += vectors[T_WEIGHT, end]
            end += 1
        if patterns[begin] == 0:
            continue
        n_missing = 0
        for j in range(d):
            missing[n_missing] = j
            n_missing += math.isnan(batch[j, begin])
        log_scale = _regress(precision, missing[:n_missing], covariance, slopes)
        term = 0.0
        for a in range(n_missing):
            column = missing[a]
            expected = spread(0.0)
            term -= rounding[column] * precision[column, column]
            for j in range(d):
                expected += load(deviations, j) * slopes[a, j]
                term += rounding[j] * precision[column, j] * slopes[a, j]
            store(vectors, SPARE, expected)
            for lane in range(begin, end):
                deviations[column, lane] = vectors[SPARE, lane]
        if purpose == MOMENTS:
            _add_conditional_covariance(
                missing[:n_missing], covariance, slopes, rounding, weight, t_weight, second[k]
            )
        else:
            for lane in range(begin, end):
                vectors[ROUNDING, lane] += term
                vectors[LOG_SCALE, lane] += log_scale
    return 0.0


@inlined
def _regress(
    precision: np.ndarray, missing: np.ndarray, covariance: np.ndarray, slopes: np.ndarray
) -> float:
    """Write the missing cells' conditional covariance and their slopes on the observed cells.

    Returns half the log-determinant of that covariance.
    """
    for a in range(len(missing)):
        for b in range(a + 1):
            covariance[a, b] = precision[missing[a], missing[b]]
    log_scale = invert_root(covariance, len(missing), slopes)
    square_root_product(slopes, len(missing), covariance)
    for a in range(len(missing)):
        for j in range(len(precision)):
            value = 0.0
            for b in range(len(missing)):
                value -= covariance[a, b] * precision[missing[b], j]
            slopes[a, j] = value
        for b in range(len(missing)):
            slopes[a, missing[b]] = 0.0
    return log_scale


@inlined
def _add_conditional_covariance(
    missing: np.ndarray,
    covariance: np.ndarray,
    slopes: np.ndarray,
    rounding: np.ndarray,
    weight: float,
    t_weight: float,
    second: np.ndarray,
) -> None:
    """A missing cell is not rounded, but inherits the error of the cells that predict it."""
    for a in range(len(missing)):
        column = missing[a]
        second[column, column] -= t_weight * rounding[column]
        for j in range(len(rounding)):
            second[max(column, j), min(column, j)] += t_weight * rounding[j] * slopes[a, j]
        for b in range(a + 1):
            inherited = 0.0
            for j in range(len(rounding)):
                inherited += rounding[j] * slopes[a, j] * slopes[b, j]
            second[column, missing[b]] += weight * covariance[a, b] + t_weight * inherited
