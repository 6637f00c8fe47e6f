"""Rules: from summarised moments to the next components, and the penalty that they incur.

A rule has a weights part (maximum likelihood, Dirichlet or stick-breaking) and a Gaussian part (a
covariance shape or a Normal-Wishart posterior). The penalties are KL divergences from the priors,
with every constant, so that the summed log-normaliser less the penalties is the complete ELBO.
"""

import math
from typing import NamedTuple

import numpy as np

from clustervet.kernels.algebra import copy, digamma, inner, invert_root
from clustervet.kernels.jit import lean_kernel, routine
from clustervet.kernels.linking import part
from clustervet.kernels.records import ABSENT, FACTORED, TAILS, TIED, Components, Moments
from clustervet.kernels.shapes import IDENTITY, Geometry, fit_covariances

LIKELIHOOD, DIRICHLET, STICK_BREAKING = range(3)
LOWEST_DOF, HIGHEST_DOF = 1.0, 200.0


class Prior(NamedTuple):
    """The prior on the weights and, if `mean_precision` is not 0, on means and precisions."""

    weights: int
    concentration: float
    mean_precision: float
    dof: float
    mean: np.ndarray  # (d,)
    scale: np.ndarray  # (r, d) the inverse of the Wishart's scale matrix
    log_determinant: float  # of `scale`


@part
def point_rule(
    prior: Prior, geometry: Geometry, summary: Moments, components: Components, rounds: int
) -> float:
    """Write the likeliest means and covariances. Their penalty is 0, or infinite for a failure."""
    for k in range(len(components.means)):
        copy(summary.first[k], components.means[k])
        if components.dofs[k] < math.inf:
            components.dofs[k] = max(1.0 / max(summary.totals[TAILS], 1 / HIGHEST_DOF), LOWEST_DOF)
    fit_covariances(geometry, summary.counts, summary.second, rounds, components.covariances)
    return 0.0 if factorise(components) else math.inf


@part
def wishart_rule(
    prior: Prior, geometry: Geometry, summary: Moments, components: Components, rounds: int
) -> float:
    """Write the Normal-Wishart posterior, and return its penalty: infinite for a failure."""
    _fit_wishart(prior, geometry, summary, components)
    if not factorise(components):
        return math.inf
    return _charge_wishart(prior, geometry, summary.counts, components)


@lean_kernel
def factorise(components: Components) -> bool:
    """Fill in the derived arrays. Returns whether every covariance is positive definite."""
    n_components, r, d = components.factors.shape
    factors, constants = components.factors, components.constants
    for k in range(n_components):
        log_scale = smear = 0.0
        if components.layout < TIED:
            for j in range(d):
                factors[k, 0, j] = 1.0 / math.sqrt(components.covariances[k, 0, j])
                log_scale += math.log(factors[k, 0, j])
        elif components.layout > TIED or k == 0:
            log_scale = invert_root(components.covariances[k], d, factors[k])
        else:
            log_scale = components.log_scales[0]
        if not abs(log_scale) < math.inf:
            return False
        source = 0 if components.layout == TIED else k
        for i in range(r):
            for j in range(d):
                factors[k, i, j] = factors[source, i, j]
                smear += factors[k, i, j] * factors[k, i, j] * components.blur[j]
        components.log_scales[k] = log_scale
        components.smears[k] = smear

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
    return True


@routine
def fit_weights(prior: Prior, counts: np.ndarray, offsets: np.ndarray) -> float:
    """Write the (expected) log-weights, and return their penalty."""
    n_components = len(counts) - 1
    alpha = prior.concentration
    rest = 0.0
    for k in range(n_components + 1):
        rest += counts[k]
    if prior.weights == LIKELIHOOD:
        for k in range(n_components + 1):
            offsets[k] = math.log(counts[k] / rest) if counts[k] > 0.0 else ABSENT
        return 0.0
    offsets[n_components] = ABSENT
    if prior.weights == DIRICHLET:
        whole = n_components * alpha + rest
        penalty = math.lgamma(whole) - math.lgamma(n_components * alpha)
        for k in range(n_components):
            offsets[k] = digamma(alpha + counts[k]) - digamma(whole)
            penalty += counts[k] * offsets[k] + math.lgamma(alpha) - math.lgamma(alpha + counts[k])
        return penalty
    penalty = log_left = 0.0
    for k in range(n_components - 1):
        rest = 0.0
        for later in range(k + 1, n_components):
            rest += counts[later]
        taken, left = 1.0 + counts[k], alpha + rest
        log_taken = digamma(taken) - digamma(taken + left)
        log_passed = digamma(left) - digamma(taken + left)
        offsets[k] = log_left + log_taken
        log_left += log_passed
        penalty += counts[k] * log_taken + rest * log_passed - math.log(alpha)
        penalty += math.lgamma(taken + left) - math.lgamma(taken) - math.lgamma(left)
    offsets[n_components - 1] = log_left  # the last component takes what is left of the stick
    return penalty


@routine
def _fit_wishart(
    prior: Prior, geometry: Geometry, summary: Moments, components: Components
) -> None:
    """Write the posterior's means, and as covariances the inverses of its expected precisions."""
    n_components, r, d = summary.second.shape
    out, tied = components.covariances, components.layout == TIED
    for k in range(n_components):
        count, mean = summary.counts[k], summary.first[k]
        trust = count / (prior.mean_precision + count)
        for j in range(d):
            components.means[k, j] = prior.mean[j] + trust * (mean[j] - prior.mean[j])
        dof = _posterior_dof(prior, summary.counts, k, tied)
        for i in range(r):
            for j in range(d):
                row = i if r == d else j
                shift = (mean[row] - prior.mean[row]) * (mean[j] - prior.mean[j])
                value = count * summary.second[k, i, j] + prior.mean_precision * trust * shift
                before = out[k - 1, i, j] if tied and k > 0 else prior.scale[i, j] / dof
                out[k, i, j] = before + value / dof
    for k in range(n_components):
        average = 0.0
        for j in range(d):
            average += out[k, 0, j] / d
        for i in range(r):
            for j in range(d):
                value = out[n_components - 1 if tied else k, i, j]
                out[k, i, j] = average if geometry.shape == IDENTITY else value


@routine
def _charge_wishart(
    prior: Prior, geometry: Geometry, counts: np.ndarray, components: Components
) -> float:
    """Lower the offsets for the doubt about means and precisions, and return their penalty."""
    n_components, r, d = components.factors.shape
    tied = components.layout == TIED
    shift = geometry.spreads[0]
    penalty = 0.0
    for k in range(n_components):
        factor = components.factors[k]
        dof = _posterior_dof(prior, counts, k, tied)
        for j in range(d):
            shift[j] = components.means[k, j] - prior.mean[j]
        # A spherical precision is one gamma variable, to which all d columns lend their rows.
        lent = d if geometry.shape == IDENTITY else 1
        distance = trace = digammas = log_gammas = 0.0
        for i in range(d):
            if r == d:
                distance += inner(factor[i], shift) ** 2
                for j in range(i + 1):
                    trace += factor[i, j] * inner(factor[i], prior.scale[j])
            else:
                distance += (factor[0, i] * shift[i]) ** 2
                trace += factor[0, i] ** 2 * prior.scale[0, i]
            lost = i if r == d else 0
            digammas += digamma(0.5 * (lent * dof - lost))
            log_gammas += math.lgamma(0.5 * (lent * prior.dof - lost)) / lent
            log_gammas -= math.lgamma(0.5 * (lent * dof - lost)) / lent
        mean_precision = prior.mean_precision + counts[k]
        components.offsets[k] += 0.5 * (digammas - d * math.log(0.5 * lent * dof))
        components.offsets[k] -= 0.5 * d / mean_precision
        ratio = prior.mean_precision / mean_precision
        penalty += 0.5 * (d * (ratio - 1.0 - math.log(ratio)) + prior.mean_precision * distance)
        if k == 0 or not tied:
            growth = d * math.log(dof) - 2.0 * components.log_scales[k] - prior.log_determinant
            penalty += 0.5 * ((dof - prior.dof) * digammas + prior.dof * growth + trace - dof * d)
            penalty += log_gammas
    return penalty


@routine
def _posterior_dof(prior: Prior, counts: np.ndarray, k: int, tied: bool) -> float:
    dof = prior.dof
    for m in range(0 if tied else k, len(counts) if tied else k + 1):
        dof += counts[m]
    return dof
