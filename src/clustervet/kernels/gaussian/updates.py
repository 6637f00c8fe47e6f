"""What the fit loop asks of Gaussians: their summary, their M-step, and the size of a change."""

import math
from typing import Any

from clustervet.kernels.algebra import copy, digamma, invert_root
from clustervet.kernels.gaussian.records import (
    COVARIANCES,
    FACTORED,
    FACTORISE,
    TIED,
    VARYING,
    components_in,
    geometry_in,
    moments_in,
)
from clustervet.kernels.jit import inlined
from clustervet.kernels.linking import FLOATS, INTEGERS, call, flat, part
from clustervet.kernels.records import EMPTY, loop_part

LOWEST_DOF, HIGHEST_DOF = 1.0, 200.0
_FIRST_ROUNDS, _LATER_ROUNDS = 30, 2  # turns taken within an M-step that has no closed form


@loop_part
def summarise(block: Any, parameters: Any, statistics: Any, _other: Any, progress: Any) -> float:
    """Turn moments about the old means into means and scatters.

    A Student-t's scatter is divided by its summed t-weights, not its count, or by the same ratio
    for all where volumes are equal. That is parameter-expanded EM (Liu, Rubin and Wu 1998).
    """
    components, geometry = components_in(block, parameters), geometry_in(block, parameters)
    moments = moments_in(block, statistics)
    copy(geometry.volumes, geometry.accepted_volumes)
    copy(flat(geometry.axes), flat(geometry.accepted_axes))
    n_components, r, d = moments.second.shape
    first, second = moments.first, moments.second
    all_counts = all_weights = 0.0
    for k in range(n_components):
        all_counts += moments.counts[k]
        all_weights += moments.t_weights[k]
    for k in range(n_components):
        count, weight = moments.counts[k], moments.t_weights[k]
        divisor = weight if geometry.volume == VARYING else count * (all_weights / all_counts)
        empty = count <= EMPTY * progress.weight
        for j in range(d):
            first[k, j] = 0.0 if empty else first[k, j] / weight
        for i in range(d):
            row = i if r == d else 0
            for j in range(0 if r == d else i, i + 1):
                added = components.rounding_variance[j] if i == j else 0.0
                value = (second[k, row, j] + weight * (added - first[k, i] * first[k, j])) / divisor
                if empty or count < geometry.fewest_rows:
                    value = components.covariances[k, row, j]
                second[k, row, j] = value
                if r == d:
                    second[k, j, i] = value
        for j in range(d):
            first[k, j] += components.means[k, j]

    # EM's own step for the degrees of freedom crawls, so take one of Fisher scoring in 1/dof.
    dof = geometry.accepted_dof[0] = components.dofs[0]
    if dof < math.inf:
        information = all_counts * _dof_information(dof, d)
        step = -progress.stride * 0.5 * moments.tails[0] / (information * dof * dof)
        moments.tails[0] = min(max(1.0 / dof + step, 1.0 / HIGHEST_DOF), 0.1 + 2.0 / dof)
    return 0.0


@inlined
def _dof_information(dof: float, d: int) -> float:
    """The Fisher information about a d-variate Student-t's degrees of freedom, in one row."""
    trigammas = 0.0
    for sign in (1.0, -1.0):
        x = 0.5 * dof if sign > 0.0 else 0.5 * (dof + d)
        while x < 12.0:
            trigammas += sign / (x * x)
            x += 1.0
        y = 1.0 / x
        trigammas += sign * y * (1.0 + y * (0.5 + y * (1 / 6 - y * y * (1 / 30 - y * y / 42))))
    return 0.25 * trigammas - d * (dof + d + 4.0) / (2.0 * dof * (dof + d) * (dof + d + 2.0))


@loop_part
def m_step(block: Any, parameters: Any, statistics: Any, _plain: Any, progress: Any) -> float:
    """Write the likeliest means and covariances. They fail if one rests on the variance floor."""
    components, geometry = components_in(block, parameters), geometry_in(block, parameters)
    summary = moments_in(block, statistics)
    n_components, r, d = components.factors.shape
    if progress.certain:  # Fisher scoring can overshoot, so leave the degrees of freedom alone
        summary.tails[0] = 1.0 / geometry.accepted_dof[0]
    for k in range(n_components):
        for j in range(d):
            components.means[k, j] = summary.first[k, j]
        if components.dofs[k] < math.inf:
            components.dofs[k] = max(1.0 / max(summary.tails[0], 1 / HIGHEST_DOF), LOWEST_DOF)
    copy(geometry.accepted_volumes, geometry.volumes)
    copy(flat(geometry.accepted_axes), flat(geometry.axes))
    rounds = _LATER_ROUNDS if progress.steps else _FIRST_ROUNDS
    call(block[COVARIANCES], (block, parameters, statistics, rounds))
    if call(block[FACTORISE], (block, parameters)):
        return math.inf
    for k in range(n_components):
        on_floor = 0.0
        for i in range(r):
            for j in range(d):
                on_floor += components.factors[k, i, j] ** 2 * geometry.floor[j]
        if on_floor > geometry.most_on_floor:
            return math.inf
    return 0.0


@loop_part
def squared_length(block: Any, parameters: Any, changes: Any, at: Any, progress: Any) -> float:
    """It is measured in each component's own deviations, so that units do not matter."""
    covariances, change = components_in(block, parameters).covariances, moments_in(block, changes)
    counts = moments_in(block, at).counts
    n_components, r, d = covariances.shape
    length = progress.weight * change.tails[0] ** 2
    for k in range(n_components):
        own = 0.0
        for j in range(d):
            inverse = 1.0 / covariances[k, j if r == d else 0, j]
            own += change.first[k, j] ** 2 * inverse
            for i in range(r):
                other, second = covariances[k, i, i if r == d else j], change.second[k, i, j]
                own += 0.5 * (second * inverse) * (second / other)
        length += (counts[k] + EMPTY * progress.weight) * own
    return length


@part(INTEGERS, FLOATS)
def factorise(block: Any, parameters: Any) -> float:
    """Fill in the derived arrays. Returns 0, or 1 if a covariance is not positive definite."""
    components = components_in(block, parameters)
    n_components, r, d = components.factors.shape
    factors, constants = components.factors, components.constants
    for k in range(n_components):
        log_scale = rounding_term = 0.0
        if components.layout < TIED:
            for j in range(d):
                factors[k, 0, j] = 1.0 / math.sqrt(components.covariances[k, 0, j])
                log_scale += math.log(factors[k, 0, j])
        elif components.layout > TIED or k == 0:
            log_scale = invert_root(components.covariances[k], d, factors[k])
        else:
            log_scale = components.log_scales[0]
        if not abs(log_scale) < math.inf:
            return 1.0
        source = 0 if components.layout == TIED else k
        for i in range(r):
            for j in range(d):
                factors[k, i, j] = factors[source, i, j]
                rounding_term += (
                    factors[k, i, j] * factors[k, i, j] * components.rounding_variance[j]
                )
        components.log_scales[k] = log_scale
        components.rounding_terms[k] = rounding_term

        dof = components.dofs[k]
        for n in range(d + 1):
            if dof == math.inf:
                constants[k, n] = -0.5 * n * math.log(2.0 * math.pi)
            elif k > 0 and dof == components.dofs[0]:
                constants[k, n] = constants[0, n]
            elif components.layout == FACTORED and n > 1:
                constants[k, n] = n * constants[k, 1]
            else:
                ratio = math.lgamma(0.5 * (dof + n)) - math.lgamma(0.5 * dof)
                constants[k, n] = ratio - 0.5 * n * math.log(dof * math.pi)
                components.slopes[n] = digamma(0.5 * (dof + n)) - digamma(0.5 * dof) + 1.0
    return 0.0
