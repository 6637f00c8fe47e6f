"""The variational M-step for Gaussians: a Normal-Wishart posterior, and its KL divergence."""

import math
from typing import Any

import numpy as np

from clustervet.kernels.algebra import digamma, inner
from clustervet.kernels.gaussian.records import (
    FACTORISE,
    IDENTITY,
    TIED,
    Components,
    Geometry,
    Moments,
    Prior,
    components_in,
    geometry_in,
    moments_in,
    prior_in,
)
from clustervet.kernels.jit import inlined, routine
from clustervet.kernels.linking import call
from clustervet.kernels.records import loop_part


@loop_part
def m_step(block: Any, parameters: Any, statistics: Any, _plain: Any, _progress: Any) -> float:
    prior, geometry = prior_in(block, parameters), geometry_in(block, parameters)
    summary, components = moments_in(block, statistics), components_in(block, parameters)
    _fit_posterior(prior, geometry, summary, components)
    if call(block[FACTORISE], (block, parameters)):
        return math.inf
    return _divergence(prior, geometry, summary.counts, components)


@inlined
def _fit_posterior(
    prior: Prior, geometry: Geometry, summary: Moments, components: Components
) -> None:
    """Write the posterior's means, and as covariances the inverses of its expected precisions."""
    n_components, r, d = summary.second.shape
    out, tied = components.covariances, components.layout == TIED
    for k in range(n_components):
        count, mean = summary.counts[k], summary.first[k]
        shrinkage = count / (prior.mean_precision + count)
        for j in range(d):
            components.means[k, j] = prior.prior_mean[j] + shrinkage * (
                mean[j] - prior.prior_mean[j]
            )
        dof = _posterior_dof(prior, summary.counts, k, tied)
        for i in range(r):
            for j in range(d):
                row = i if r == d else j
                shift = (mean[row] - prior.prior_mean[row]) * (mean[j] - prior.prior_mean[j])
                value = count * summary.second[k, i, j] + prior.mean_precision * shrinkage * shift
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


@inlined
def _divergence(
    prior: Prior, geometry: Geometry, counts: np.ndarray, components: Components
) -> float:
    """Lower the log-weights for the uncertainty of means and precisions; return their KL."""
    n_components, r, d = components.factors.shape
    tied = components.layout == TIED
    shift = geometry.spreads[0]
    penalty = 0.0
    for k in range(n_components):
        factor = components.factors[k]
        dof = _posterior_dof(prior, counts, k, tied)
        for j in range(d):
            shift[j] = components.means[k, j] - prior.prior_mean[j]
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
            log_gammas += math.lgamma(0.5 * (lent * prior.wishart_dof - lost)) / lent
            log_gammas -= math.lgamma(0.5 * (lent * dof - lost)) / lent
        mean_precision = prior.mean_precision + counts[k]
        components.log_weights[k] += 0.5 * (digammas - d * math.log(0.5 * lent * dof))
        components.log_weights[k] -= 0.5 * d / mean_precision
        ratio = prior.mean_precision / mean_precision
        penalty += 0.5 * (d * (ratio - 1.0 - math.log(ratio)) + prior.mean_precision * distance)
        if k == 0 or not tied:
            growth = d * math.log(dof) - 2.0 * components.log_scales[k] - prior.log_determinant
            penalty += 0.5 * (
                (dof - prior.wishart_dof) * digammas + prior.wishart_dof * growth + trace - dof * d
            )
            penalty += log_gammas
    return penalty


@routine
def _posterior_dof(prior: Prior, counts: np.ndarray, k: int, tied: bool) -> float:
    dof = prior.wishart_dof
    for m in range(0 if tied else k, len(counts) if tied else k + 1):
        dof += counts[m]
    return dof
