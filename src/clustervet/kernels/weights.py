"""The M-step for the mixing weights: by maximum likelihood, or under a prior.

A penalty is the KL divergence from the prior, with every constant, so that the ELBO is complete.
"""

import math

import numpy as np

from clustervet.kernels.algebra import digamma
from clustervet.kernels.jit import routine
from clustervet.kernels.records import ABSENT

LIKELIHOOD, DIRICHLET, STICK_BREAKING = range(3)


@routine
def fit_weights(prior: int, alpha: float, counts: np.ndarray, log_weights: np.ndarray) -> float:
    """Write the (expected) log-weights, and return their penalty."""
    n_components = len(counts) - 1
    rest = 0.0
    for k in range(n_components + 1):
        rest += counts[k]
    if prior == LIKELIHOOD:
        for k in range(n_components + 1):
            log_weights[k] = math.log(counts[k] / rest) if counts[k] > 0.0 else ABSENT
        return 0.0
    log_weights[n_components] = ABSENT
    if prior == DIRICHLET:
        whole = n_components * alpha + rest
        penalty = math.lgamma(whole) - math.lgamma(n_components * alpha)
        for k in range(n_components):
            log_weights[k] = digamma(alpha + counts[k]) - digamma(whole)
            penalty += (
                counts[k] * log_weights[k] + math.lgamma(alpha) - math.lgamma(alpha + counts[k])
            )
        return penalty
    penalty = log_left = 0.0
    for k in range(n_components - 1):
        rest = 0.0
        for later in range(k + 1, n_components):
            rest += counts[later]
        taken, left = 1.0 + counts[k], alpha + rest
        log_taken = digamma(taken) - digamma(taken + left)
        log_passed = digamma(left) - digamma(taken + left)
        log_weights[k] = log_left + log_taken
        log_left += log_passed
        penalty += counts[k] * log_taken + rest * log_passed - math.log(alpha)
        penalty += math.lgamma(taken + left) - math.lgamma(taken) - math.lgamma(left)
    log_weights[n_components - 1] = log_left  # the last component takes what is left of the stick
    return penalty
