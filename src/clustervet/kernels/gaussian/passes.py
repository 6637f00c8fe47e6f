"""What the pass asks of Gaussian and Student-t components: log-densities, and then moments.

Where a block of rows has missing cells, each batch has one more vector after its columns: a code
for each row's pattern of them, ascending, and 0 for a complete row.
"""

import math
from typing import Any

import numpy as np

from clustervet.kernels.gaussian.products import add_outer, pack_rows, whiten
from clustervet.kernels.gaussian.records import (
    COMPLETE,
    DENSITY,
    FACTORED,
    FULL,
    LOG_SCALE,
    MOMENTS,
    OBSERVED,
    ROUNDING,
    SLOPE,
    SUM,
    T_WEIGHT,
    TIED,
    WEIGHT,
    Moments,
    components_in,
    moments_in,
    scratch_in,
)
from clustervet.kernels.jit import inlined
from clustervet.kernels.lanes import WIDTH, if_less, load, log, spread, store, total
from clustervet.kernels.linking import call
from clustervet.kernels.records import pass_part, posteriors_in


@pass_part
def add_log_density(
    block: Any, parameters: Any, statistics: Any, work: Any, cells: Any, t: int
) -> float:
    components, scratch = components_in(block, parameters), scratch_in(block, work)
    log_joint, batch = posteriors_in(block, work).responsibilities, cells[t]
    n_components, d = components.means.shape
    vectors, deviations = scratch.vectors, scratch.deviations
    incomplete = len(batch) > d and batch[d, WIDTH - 1] != 0
    layout = FULL if len(batch) > d and components.layout == TIED else components.layout
    if t == 0:
        scratch.has_precisions[0] = 0
        for k in range(n_components if layout == TIED else 0):
            for i in range(d):
                mean = 0.0
                for j in range(d):
                    mean += components.factors[0, i, j] * components.means[k, j]
                scratch.matrices[k, 0, i] = mean
    store(vectors, OBSERVED, float(d))
    store(vectors, SLOPE, components.slopes[d])

    for k in range(n_components):
        factor, dof = components.factors[k], components.dofs[k]
        store(vectors, ROUNDING, components.rounding_terms[k])
        if incomplete:
            call(block[COMPLETE], (block, parameters, statistics, work, batch, k, DENSITY))
        if layout == FULL or (layout == TIED and k == 0):
            for j in range(0 if incomplete else d):
                origin = components.means[k, j] if layout == FULL else 0.0
                store(deviations, j, load(batch, j) - origin)
            whiten(deviations, factor)
        distance = load(vectors, ROUNDING)
        for i in range(d):
            if layout == FULL:
                whitened = load(deviations, i)
            elif layout == TIED:
                whitened = load(deviations, i) - scratch.matrices[k, 0, i]
            elif incomplete:
                whitened = load(deviations, i) * factor[0, i]
            else:
                whitened = (load(batch, i) - components.means[k, i]) * factor[0, i]
            if layout == FACTORED:
                distance += log(1.0 + whitened * whitened * (1.0 / dof)) * (dof + 1.0)
            else:
                distance += whitened * whitened
        if dof < math.inf and layout != FACTORED:
            stretch = 1.0 + distance * (1.0 / dof)
            log_stretch = log(stretch)
            power = load(vectors, OBSERVED) + dof
            t_weight = power / (stretch * dof)
            store(scratch.row_t_weights, k, t_weight)
            store(scratch.row_tails, k, load(vectors, SLOPE) - t_weight - log_stretch)
            distance = power * log_stretch
        constant = load(vectors, LOG_SCALE) if incomplete else spread(components.constants[k, d])
        store(
            log_joint, k, load(log_joint, k) + constant + components.log_scales[k] - distance * 0.5
        )
    return 0.0


@pass_part
def add_statistics(
    block: Any, parameters: Any, statistics: Any, work: Any, cells: Any, t: int
) -> float:
    components, scratch = components_in(block, parameters), scratch_in(block, work)
    posteriors, moments, batch = posteriors_in(block, work), moments_in(block, statistics), cells[t]
    n_components, d = components.means.shape
    vectors, deviations = scratch.vectors, scratch.deviations
    packed, n_packed, negligible = scratch.packed, scratch.n_packed, posteriors.threshold[0]
    incomplete = len(batch) > d and batch[d, WIDTH - 1] != 0
    layout = FULL if len(batch) > d and components.layout == TIED else components.layout
    for k in range(len(packed) if t == 0 else 0):
        n_packed[k] = 0
        for j in range(d + 1):
            store(packed[k], j, 0.0)
    store(vectors, SUM, 0.0)
    for k in range(n_components):
        count = posteriors.batch_counts[k]
        if count <= negligible:
            continue
        weight = load(posteriors.responsibilities, k)
        store(vectors, WEIGHT, weight)
        if components.dofs[0] < math.inf:
            moments.tails[0] += total(weight * load(scratch.row_tails, k))
            weight *= load(scratch.row_t_weights, k)
            count = total(weight)
        moments.t_weights[k] += count
        store(vectors, T_WEIGHT, weight)
        first, second = moments.first[k], moments.second[k]
        if layout == TIED:
            store(vectors, SUM, load(vectors, SUM) + weight)
        if incomplete:
            call(block[COMPLETE], (block, parameters, statistics, work, batch, k, MOMENTS))
        weight = load(vectors, T_WEIGHT)
        for i in range(d):
            deviation = (
                load(deviations, i) if incomplete else load(batch, i) - components.means[k, i]
            )
            weighted = weight * deviation
            first[i] += total(weighted)
            if layout == FULL:
                store(deviations, i, deviation)
            elif layout != TIED:
                second[0, i] += total(weighted * deviation)
        if layout != FULL:
            continue
        # Where groups lie apart, few of a batch's rows belong to this component at all.
        n_own = total(if_less(negligible, weight, 1.0, 0.0)) if len(packed) else math.inf
        if n_own > min(d, WIDTH / 2):
            add_outer(deviations, d, vectors[T_WEIGHT], second)
            continue
        if n_packed[k] + n_own > WIDTH:
            add_outer(packed[k], d, packed[k, d], second)
            store(packed[k], d, 0.0)
            n_packed[k] = 0
        n_packed[k] = pack_rows(deviations, vectors[T_WEIGHT], negligible, packed[k], n_packed[k])
    if layout == TIED:
        add_outer(batch, d, vectors[SUM], moments.second[0])
    if t == len(cells) - 1:
        for k in range(len(packed)):
            if n_packed[k]:
                add_outer(packed[k], d, packed[k, d], moments.second[k])
        if layout == TIED:
            _divide_pooled(components.means, moments)
    return 0.0


@inlined
def _divide_pooled(means: np.ndarray, moments: Moments) -> None:
    """Move the one scatter of a tied pass from the centre to the means, and deal it out."""
    first, second, weights = moments.first, moments.second, moments.t_weights
    whole = 1e-300
    for k in range(len(means)):
        whole += weights[k]
    for i in range(means.shape[1]):
        for j in range(i + 1):
            pooled = second[0, i, j]
            for k in range(len(means)):
                pooled -= means[k, i] * (weights[k] * means[k, j] + first[k, j])
                pooled -= first[k, i] * means[k, j]
            for k in range(len(means)):
                second[k, i, j] = pooled * (weights[k] / whole)
