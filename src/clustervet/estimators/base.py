"""What all the mixture estimators share: scoring, labelling and sampling."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, make_constraint
from sklearn.utils.validation import check_is_fitted

from clustervet.errors import InputError
from clustervet.mixture.density import Density
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import ALIASES, SHAPES
from clustervet.rows.base import Rows

RESCUE_FLOOR = 1e-3  # of each column's variance, for a model that collapses from every start


class BaseMixture(DensityMixin, BaseEstimator, ABC):
    """A subclass supplies `fit`, `_rows`, `_density` and `_draw`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "covariance_type": [StrOptions({*SHAPES, *ALIASES})],
        "tol": [Interval(Real, 0.0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
        "weight_type": [StrOptions({"auto", "frequency", "sampling"})],
    }

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and label the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest component, or -1 for noise."""
        return self._evaluate(X, "labels", self._assignment)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Responsibilities (n, K). A noise component adds a last column."""
        return self._evaluate(X, "responsibilities", self._assignment)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-density of each row's observed cells."""
        return self._evaluate(X, "log_density", self._density)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-density."""
        log_likelihood, weight = self._log_likelihood(X, sample_weight)
        return log_likelihood / weight

    def impute(self, X: Any) -> np.ndarray:
        """`X` with each missing cell at its expected value, given the rest of its row."""
        return self._evaluate(X, "imputed", self._density)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Rows and their components, shuffled. Each call continues one seeded stream."""
        self._require_fitted()
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        if not hasattr(self, "_rng"):  # the parameters were set by hand
            self._rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        return self._draw(self._rng).simulate_labelled(n_samples, self._rng)

    def simulate(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """A replicate table from `rng`. A Bayesian model first draws its parameters."""
        self._require_fitted()
        return self._draw(rng).simulate(n_rows, rng)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _rows(self, X: Any, sample_weight: Any = None) -> Rows:
        """New rows, read as the fitted ones were."""

    @abstractmethod
    def _density(self) -> Density: ...

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Mixture: ...

    def _require_fitted(self) -> None:
        if not hasattr(self, "weights_"):  # scikit-learn's own test is slower than a small predict
            check_is_fitted(self, "weights_")

    def _assignment(self) -> Density:
        return self._density()

    def _evaluate(self, X: Any, output: Any, density: Callable[[], Density]) -> np.ndarray:
        self._require_fitted()
        return density().evaluate(self._rows(X), output)

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        self._require_fitted()
        return self._density().log_likelihood(self._rows(X, sample_weight))

    def _scored(self, mixture: Mixture, X: Any, sample_weight: Any) -> Mixture:
        log_likelihood, weight = self._log_likelihood(X, sample_weight)
        return replace(mixture, log_likelihood=log_likelihood, n_rows=weight)

    def _begin_fit(self) -> np.random.Generator:
        for name, constraints in _constraints(type(self)).items():
            if not any(each.is_satisfied_by(getattr(self, name)) for each in constraints):
                self._validate_params()  # raises, in scikit-learn's words
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        return np.random.default_rng(int(seed))

    def _require_rows(self, n_rows: int) -> None:
        if n_rows < max(self.n_components, 2):
            raise InputError(
                f"Expected n_samples >= {max(self.n_components, 2)}, but got n_samples = "
                f"{n_rows}, with n_components = {self.n_components}."
            )

    def _refuse_width(self, given: int, expected: int) -> None:
        raise InputError(
            f"X has {given} features, but {type(self).__name__} is expecting {expected} features "
            "as input."
        )

    def _end_fit(self, objectives: np.ndarray, converged: bool) -> None:
        """`objectives` are per row: that of the start, and after each step."""
        self.lower_bound_, self.lower_bounds_ = float(objectives[-1]), objectives[1:].tolist()
        self.n_iter_, self.converged_ = len(self.lower_bounds_), converged
        if not converged and self.max_iter > 0:
            warnings.warn(
                f"The fit did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )


@cache
def _constraints(estimator: type[BaseMixture]) -> dict[str, Any]:
    """scikit-learn would build these at every call, which takes as long as a small fit."""
    given = estimator._parameter_constraints
    return {name: [make_constraint(each) for each in given[name]] for name in given}
