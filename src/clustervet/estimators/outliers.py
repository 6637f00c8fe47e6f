"""Components that hold nothing but outliers. They are degenerate, yet the fit is sound."""

import numpy as np
from scipy.special import chdtri

from clustervet.mixture.families.gaussian import as_matrices
from clustervet.mixture.model import Mixture
from clustervet.mixture.parameters import Start
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import FitTable

_CHANCE = 1e-4  # that any row of a Gaussian table lies as far out as an outlier must
_NEAR_FLOOR = 2.0
_LAST_DIGITS = 1e-14


def small_groups_stand_apart(groups: Start, spec: MixtureSpec, table: FitTable) -> bool:
    """Whether some groups have too few rows for a covariance, and all of those are outliers."""
    sizes = groups.weights * table.effective_rows
    is_small = sizes < spec.fewest_rows(table.n_measurements) - 0.5
    return _stand_apart(groups, is_small, table) and sizes[is_small].min() > 0


def flat_groups_stand_apart(mixture: Mixture, table: FitTable) -> bool:
    """Whether some components rest on the variance floor, and all of those lie far away."""
    scales = np.sqrt(table.rounding_variance)
    narrowest = np.linalg.eigvalsh(mixture.covariances / scales / scales[:, None])[:, 0]
    return _stand_apart(mixture.parameters, narrowest < _NEAR_FLOOR, table)


def has_digits(covariances: np.ndarray) -> bool:
    """Whether rounding errors leave anything of each covariance's narrowest direction."""
    scales = np.sqrt(covariances.diagonal(0, 1, 2))
    correlations = covariances / scales[:, None] / scales[:, :, None]
    return bool(np.linalg.eigvalsh(correlations).min() > _LAST_DIGITS)


def _stand_apart(groups: Start, is_degenerate: np.ndarray, table: FitTable) -> bool:
    if is_degenerate.all() or not is_degenerate.any():
        return False
    sound = groups.take(np.flatnonzero(~is_degenerate))
    scales = np.sqrt(table.variances[table.measured])
    covariances = as_matrices(sound.covariances) / scales / scales[:, None]
    precisions = np.linalg.pinv(covariances, hermitian=True)
    shifts = (groups.means[is_degenerate] - sound.means[:, None]) / scales
    distances = (shifts @ precisions * shifts).sum(axis=2)
    return bool(distances.min() > chdtri(len(scales), _CHANCE / table.effective_rows))
