"""Mixtures of Student-t components, whose heavy tails absorb outliers."""

from typing import Any

import numpy as np

from clustervet.estimators.gaussian import GaussianMixture


class StudentMixture(GaussianMixture):
    """A mixture of multivariate Student-t components. It takes `GaussianMixture`'s parameters.

    Attributes
    ----------
    degrees_of_freedom_ : float
        Fitted between 1 and 200, and shared by the components.
    covariances_ : array
        The scale matrices. A component's covariance is dof / (dof - 2) times its scale.
    """

    _student = True

    def _store(self, fit: Any) -> np.ndarray:
        objectives = super()._store(fit)
        self.degrees_of_freedom_ = self._fitted.dof
        return objectives
