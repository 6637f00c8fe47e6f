"""Gaussian mixtures by variational Bayes."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from clustervet.estimators.layouts import checked_array, checked_matrices, pack
from clustervet.estimators.numeric import SPARE_STARTS, NumericMixture
from clustervet.mixture.density import Density
from clustervet.mixture.em import MOST_STEPS, TOLERANCE
from clustervet.mixture.model import Mixture
from clustervet.mixture.posterior import Posterior, Priors
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import FitTable
from clustervet.mixture.variational import fit_variational
from clustervet.rows.weights import WeightType

_POSITIVE = [None, Interval(Real, 0.0, None, closed="neither")]


class BayesianGaussianMixture(NumericMixture):
    """A variational Gaussian mixture; a drop-in for scikit-learn's class of this name.

    Components that the data do not support lose their weight. `score_samples` is the posterior
    predictive density. Parameters not listed here are those of `GaussianMixture`.

    Parameters
    ----------
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}
    weight_concentration_prior : float or None
        α₀, by default 1 / n_components. Smaller values prune harder.
    mean_precision_prior, mean_prior, degrees_of_freedom_prior, covariance_prior
        The Normal-Wishart's κ₀, m₀, ν₀ and S₀: by default 1, the mean, d and the covariance.
    variational : {"full", "weights"}
        "weights" puts a prior on the weights alone. It takes all 14 shapes, and prunes weakly.

    Attributes
    ----------
    elbo_ : float
        The evidence lower bound, with every constant, so that it compares across models.
    elbo_terms_ : dict
        "fit", less "assignments_penalty", "weights_penalty" and "gaussians_penalty", is `elbo_`.
    lower_bound_, lower_bounds_
        The ELBO per row: at the end, and after each iteration.
    posterior_ : Posterior
        The whole of q. The other attributes are scikit-learn's.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NumericMixture._parameter_constraints,
        "weight_concentration_prior_type": [
            StrOptions({"dirichlet_process", "dirichlet_distribution"})
        ],
        "weight_concentration_prior": _POSITIVE,
        "mean_precision_prior": _POSITIVE,
        "mean_prior": [None, "array-like"],
        "degrees_of_freedom_prior": _POSITIVE,
        "covariance_prior": [*_POSITIVE, "array-like"],
        "variational": [StrOptions({"full", "weights"})],
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = TOLERANCE,
        reg_covar: float | None = None,
        max_iter: int = MOST_STEPS,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        variational: str = "full",
        resolution: Any = "auto",
        weight_type: WeightType = "auto",
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.variational = variational
        self.resolution = resolution
        self.weight_type = weight_type

    @property
    def mixture_(self) -> Mixture:
        """The components with at least 1% of the weight, as plain data."""
        return self._set_by_hand() or self.posterior_.as_mixture()

    def _fit_table(
        self, table: FitTable, rng: np.random.Generator, warm: bool, rescue: bool
    ) -> tuple[Posterior, Mixture]:
        spec = MixtureSpec(self.n_components, self.covariance_type)
        for count in (self.n_init, SPARE_STARTS):
            starts = (
                [self.posterior_.groups]
                if warm
                else self._starts(table.sample(0), spec, count, rng)
            )
            posterior = fit_variational(
                table,
                spec.k,
                spec.shape,
                self._priors(table.n_columns),
                starts=starts,
                tol=self.tol,
                max_iter=self.max_iter,
                rescue=rescue,
            )
            if not posterior.point.failure:
                break
        return posterior, posterior.point

    def _priors(self, d: int) -> Priors:
        mean, covariance = self.mean_prior, self.covariance_prior
        if mean is not None:
            mean = checked_array("mean_prior", mean, (d,))
        if covariance is not None:
            (covariance,) = checked_matrices(
                "covariance_prior", covariance, self.covariance_type, None, d
            )
        return Priors(
            process=self.weight_concentration_prior_type == "dirichlet_process",
            concentration=self.weight_concentration_prior,
            full=self.variational == "full",
            mean_precision=self.mean_precision_prior,
            mean=mean,
            dof=self.degrees_of_freedom_prior,
            covariance=covariance,
        )

    def _store(self, fit: Any) -> np.ndarray:
        priors, tied = fit.priors, self.covariance_type == "tied"
        self.posterior_: Posterior = fit
        self.elbo_, self.elbo_terms_ = fit.elbo, fit.terms
        self.weights_ = fit.weights
        self.weight_concentration_ = (
            tuple(fit.concentrations) if priors.process else fit.concentrations
        )
        self.mean_precision_ = fit.mean_precisions
        self.degrees_of_freedom_ = fit.dofs[0] if tied else fit.dofs
        self.weight_concentration_prior_ = priors.concentration
        self.mean_precision_prior_ = priors.mean_precision
        self.mean_prior_ = priors.mean
        self.degrees_of_freedom_prior_ = priors.dof
        packed = pack(priors.covariance[None], self.covariance_type)[0]
        self.covariance_prior_ = packed if tied else packed[0]
        return fit.elbos

    def _density(self) -> Density:
        return own.density if (own := self._set_by_hand()) else self.posterior_.predictive

    def _assignment(self) -> Density:
        return own.density if (own := self._set_by_hand()) else self.posterior_.assignment

    def _draw(self, rng: np.random.Generator) -> Mixture:
        return self._set_by_hand() or self.posterior_.draw(rng)
