"""Gaussian mixtures by maximum likelihood."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.estimators.layouts import checked_array, checked_matrices
from clustervet.estimators.numeric import SPARE_STARTS, NumericMixture
from clustervet.estimators.outliers import small_groups_stand_apart
from clustervet.mixture.density import Density
from clustervet.mixture.em import MOST_STEPS, TOLERANCE, EMRun
from clustervet.mixture.families.gaussian import as_matrices
from clustervet.mixture.fit import N_STARTS, sample_tolerance
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start, start_from_mixture
from clustervet.mixture.table import FitTable
from clustervet.rows.memory import as_weights
from clustervet.rows.weights import WeightType, scaled_weights

if TYPE_CHECKING:
    import pandas as pd


class BoundSplit(NamedTuple):
    """ln p(X) = `bound` + `divergence`."""

    bound: float
    divergence: float
    log_likelihood: float


class GaussianMixture(NumericMixture):
    """A mixture of Gaussians, fitted by EM; a drop-in for scikit-learn's class of this name.

    Parameters
    ----------
    n_components : int
    covariance_type : str
        "full", "tied", "diag", "spherical", or one of the 14 three-letter shapes, "EII" to "VVV".
    tol : float
        Stop when the log-likelihood gains less than this a row, twice running, over three
        iterations. With 0, exactly `max_iter` iterations of plain EM are run.
    reg_covar : float or None
        Added to each variance. None adds 1e-10 of the column's own variance.
    max_iter : int
    n_init : int
        How many fits run to the end. They are the leaders of short-EM rounds among more starts.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}
    weights_init, means_init, precisions_init : array or None
        Starting values, in the shapes of `weights_`, `means_` and `precisions_`.
    random_state : int, RandomState or None
    warm_start : bool
        Start each `fit` from the last one's result.
    verbose, verbose_interval : int
    noise : bool
        Add a uniform component for rows that belong to no group. They are labelled -1.
    resolution : "auto", None, float or array of shape (d,)
        The step to which each column was rounded. "auto" finds ratings and small counts.
    weight_type : {"auto", "frequency", "sampling"}
        Whether a `sample_weight` counts copies of a row, or has no scale of its own. "auto" takes
        whole numbers for frequencies, and any others for sampling weights.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : array
        As in scikit-learn. Under a three-letter `covariance_type`, matrices are (K, d, d).
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in scikit-learn.
    noise_weight_ : float
        With `weights_`, it sums to 1.
    resolution_ : array of shape (d,)
    failure_ : str or None
        Why the model had to be fitted with a wide variance floor, if it had.
    missing_codes_ : dict
        For named columns, the values that were recognised as codes for a missing cell.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NumericMixture._parameter_constraints,
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
        "noise": ["boolean"],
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
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        noise: bool = False,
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
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.noise = noise
        self.resolution = resolution
        self.weight_type = weight_type

    @property
    def mixture_(self) -> Mixture:
        """The model as plain data, read from the attributes, so that setting them takes effect."""
        if (own := self._set_by_hand()) is None:
            return self._fitted  # which keeps its factors from one call to the next
        if not getattr(self, "noise_weight_", 0):
            return own
        spec, box = replace(own.spec, noise=True), self._fitted.noise_box
        return replace(own, spec=spec, noise_weight=self.noise_weight_, noise_box=box)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        return self._scored(self._compared(), X, sample_weight).bic

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return self._scored(self._compared(), X, sample_weight).aic

    def split_likelihood(
        self, X: Any, responsibilities: Any, sample_weight: Any = None
    ) -> BoundSplit:
        """Split the log-likelihood into EM's bound and a KL divergence, for any responsibilities.

        The divergence is from the posterior over components, so `predict_proba(X)` makes it 0.
        """
        mixture, rows = self.mixture_, self._rows(X)
        log_joint = mixture.log_joint(rows)
        posteriors = checked_array("responsibilities", responsibilities, log_joint.shape)
        if posteriors.min() < 0 or not np.allclose(posteriors.sum(axis=1), 1):
            raise InputError("Each row of responsibilities must be non-negative and sum to 1.")
        weights = scaled_weights(
            as_weights(1.0 if sample_weight is None else sample_weight, rows.n_rows),
            self.weight_type,
        )
        log_density = mixture.log_density(rows)
        log_ratios = log_joint - np.log(np.where(posteriors > 0, posteriors, 1.0))
        return BoundSplit(
            float(weights @ (posteriors * log_ratios).sum(axis=1)),
            float(weights @ (posteriors * (log_density[:, None] - log_ratios)).sum(axis=1)),
            float(weights @ log_density),
        )

    def bootstrap_intervals(
        self,
        X: Any,
        sample_weight: Any = None,
        *,
        n_resamples: int = 999,
        level: float = 0.95,
        seed: int = 0,
    ) -> "pd.DataFrame":
        """Percentile intervals for the weights and means, from refits to resamples of `X`."""
        from clustervet.checks.comparison.intervals import bootstrap_intervals

        mixture, rows = self.mixture_, self._rows(X, sample_weight)
        names = getattr(self, "feature_names_in_", None)
        return bootstrap_intervals(mixture, rows, names, n_resamples, level, seed)

    def _fit_table(
        self, table: FitTable, rng: np.random.Generator, warm: bool, rescue: bool
    ) -> tuple[Any, Mixture]:
        spec = MixtureSpec(self.n_components, self.covariance_type, self._student, bool(self.noise))

        def best_of(rows: FitTable, starts: list[Start]) -> EMRun:
            tol = self.tol if rows is table else sample_tolerance(table, self.tol)
            begin = partial(EMRun, rows, spec, starts, tol, finalists=self.n_init)
            if not rescue and any(small_groups_stand_apart(each, spec, rows) for each in starts):
                # Outliers get a component of their own, which spares the others.
                run = begin(rescue=bool(self.reg_covar), keep_small=not self.reg_covar)
                if not run.run(self.max_iter).failure and small_groups_stand_apart(
                    run.summary(), spec, rows
                ):
                    return run
            return begin(rescue=rescue).run(self.max_iter)

        given = self._given_start(table.n_columns)
        if warm:
            best = best_of(table, [start_from_mixture(self.mixture_)])
        elif len(given) == 3:
            best = best_of(table, [Start(**given)])
        else:
            sample = table.sample(0)
            for count in (self.n_init + N_STARTS - 1, SPARE_STARTS):
                starts = self._starts(sample, spec, count, rng)
                starts = [_overridden(start, given) for start in starts] if given else starts
                on_sample = len(starts) > 1 or table.n_rows > 4 * sample.n_rows
                best = best_of(sample if on_sample else table, starts)
                if not best.failure:
                    break
            if best.table is not table:
                # What a sample is too small to support, the whole table may.
                start = starts[0] if best.failure else start_from_mixture(best.mixture())
                best = best_of(table, [start])
        mixture = best.mixture()
        return (mixture, best.objectives), mixture

    def _given_start(self, d: int) -> dict[str, Any]:
        k, given = self.n_components, {}
        if self.weights_init is not None:
            given["weights"] = weights = checked_array("weights_init", self.weights_init, (k,))
            if weights.min() < 0 or not np.isclose(weights.sum(), 1):
                raise InputError("weights_init must be non-negative and sum to 1.")
        if self.means_init is not None:
            given["means"] = checked_array("means_init", self.means_init, (k, d))
        if self.precisions_init is not None:
            given["covariances"] = np.linalg.inv(
                checked_matrices(
                    "precisions_init", self.precisions_init, self.covariance_type, k, d
                )
            )
        return given

    def _store(self, fit: Any) -> np.ndarray:
        self._fitted, objectives = fit
        self.weights_, self.noise_weight_ = self._fitted.weights.copy(), self._fitted.noise_weight
        return objectives

    def _density(self) -> Density:
        return self.mixture_.density

    def _draw(self, rng: np.random.Generator) -> Mixture:
        return self.mixture_

    def _compared(self) -> Mixture:
        """The model, as a failure if its likelihood comes from the floor and not from the rows."""
        mixture = self.mixture_
        if mixture is getattr(self, "_fitted", None) and not self._is_comparable:
            return replace(mixture, failure=self.failure_)
        return mixture


def _overridden(start: Start, given: dict[str, Any]) -> Start:
    """A start with the user's values. Their means do not match its groups, so those are pooled."""
    if "means" in given:
        k = len(start.weights)
        pooled = np.tensordot(start.weights, as_matrices(start.covariances), 1)
        start = start._replace(weights=np.full(k, 1 / k), covariances=np.array([pooled] * k))
    return start._replace(
        **given, includes_rounding=start.includes_rounding or "covariances" in given
    )
