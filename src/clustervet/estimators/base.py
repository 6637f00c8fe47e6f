"""What the three mixture estimators share: input, starts, scoring and sampling."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, make_constraint
from sklearn.utils.validation import check_is_fitted, validate_data

from clustervet.errors import InputError
from clustervet.estimators.layouts import pack
from clustervet.mixture.density import Density
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import find_rounding, is_too_narrow
from clustervet.mixture.spec import ALIASES, SHAPES, MixtureSpec
from clustervet.mixture.starts import LLOYD_ROUNDS, Start, first_starts, random_start
from clustervet.mixture.table import FitTable
from clustervet.rows.base import Rows
from clustervet.rows.memory import as_rows
from clustervet.tables.opening import is_stored, number_columns, open_table

SPARE_STARTS = 12  # tried when the first ones all collapse
_RESCUE_FLOOR = 1e-3  # of each column's variance, for a model that collapses from every start


class BaseMixture(DensityMixin, BaseEstimator, ABC):
    """A subclass supplies `_fit_table`, `_store`, `_density` and `_draw`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "covariance_type": [StrOptions({*SHAPES, *ALIASES})],
        "tol": [Interval(Real, 0.0, None, closed="left")],
        "reg_covar": [None, Interval(Real, 0.0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions({"kmeans", "k-means++", "random", "random_from_data"})],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
        "resolution": [None, StrOptions({"auto"}), Real, "array-like"],
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to `X`: an array, a dataframe, a path or a Dask collection. NaN cells are missing."""
        for name, constraints in _constraints(type(self)).items():
            if not any(each.is_satisfied_by(getattr(self, name)) for each in constraints):
                self._validate_params()  # raises, in scikit-learn's words
        warm = self.warm_start and hasattr(self, "converged_")
        rows = self._rows(X, sample_weight, reset=not warm)
        if rows.n_rows < max(self.n_components, 2):
            raise InputError(
                f"Expected n_samples >= {max(self.n_components, 2)}, but got n_samples = "
                f"{rows.n_rows}, with n_components = {self.n_components}."
            )
        if warm and len(self.weights_) != self.n_components:
            raise InputError("warm_start cannot change n_components.")
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        rng = np.random.default_rng(int(seed))

        rounding = find_rounding(rows, self.resolution)
        table = FitTable(rows, None, rounding.coarse, self.reg_covar)
        if table.constant.all():
            raise InputError("Every row is the same, so there is nothing to fit.")
        regularised = bool(np.all(table.floor >= _RESCUE_FLOOR * table.variances))
        fit, mixture = self._fit_table(table, rng, warm, rescue=regularised)
        unsound = mixture.failure or is_too_narrow(mixture, rounding)
        if unsound and not np.array_equal(rounding.steps, rounding.coarse):
            table = FitTable(rows, None, rounding.steps, self.reg_covar)
            fit, mixture = self._fit_table(table, rng, warm, rescue=regularised)
        if failure := mixture.failure:
            floor = np.maximum(table.floor, _RESCUE_FLOOR * table.variances)
            table = FitTable(rows, None, table.resolution, floor)
            fit, mixture = self._fit_table(table, rng, warm, rescue=True)
            warnings.warn(
                f"The data cannot support this model: {failure}. It was fitted with "
                f"{_RESCUE_FLOOR:.1%} of each column's variance added to every covariance. Try "
                "fewer components or a simpler covariance_type.",
                ConvergenceWarning,
                stacklevel=2,
            )

        self._rng = rng
        self.resolution_ = table.resolution
        self.converged_ = mixture.converged
        self.failure_ = failure
        self.means_ = mixture.means
        self.covariances_, self.precisions_, self.precisions_cholesky_ = pack(
            mixture.covariances, self.covariance_type
        )
        objectives = self._store(fit) / table.weight
        self.lower_bound_, self.lower_bounds_ = float(objectives[-1]), objectives[1:].tolist()
        self.n_iter_ = len(self.lower_bounds_)
        self._report_progress()
        return self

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
    def _fit_table(
        self, table: FitTable, rng: np.random.Generator, warm: bool, rescue: bool
    ) -> tuple[Any, Mixture]:
        """The subclass's own record of a fit, and its point estimate."""

    @abstractmethod
    def _store(self, fit: Any) -> np.ndarray:
        """Set the subclass's attributes, and return the objective after each step."""

    @abstractmethod
    def _density(self) -> Density: ...

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Mixture: ...

    def _require_fitted(self) -> None:
        if not hasattr(self, "means_"):  # scikit-learn's own test takes longer than a small predict
            check_is_fitted(self, "means_")

    def _assignment(self) -> Density:
        return self._density()

    def _starts(self, sample: FitTable, spec: MixtureSpec, count: int, rng: Any) -> list[Start]:
        method = self.init_params
        if method.startswith("random"):
            return [random_start(sample, spec.k, rng, method != "random") for _ in range(count)]
        rounds = LLOYD_ROUNDS if method == "kmeans" else 0
        return first_starts(sample, spec, count, rng, rounds, sphered=self.n_init > 1)

    def _evaluate(self, X: Any, output: Any, density: Callable[[], Density]) -> np.ndarray:
        self._require_fitted()
        return density().evaluate(self._rows(X), output)

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        self._require_fitted()
        return self._density().log_likelihood(self._rows(X, sample_weight))

    def _rows(self, X: Any, sample_weight: Any = None, reset: bool = False) -> Rows:
        """Checked rows. Data on disk or on a cluster stays there."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0
        if plain and not hasattr(self, "feature_names_in_"):
            rows = as_rows(X, sample_weight)
        elif is_stored(X):
            rows = as_rows(self._open_stored(X, reset), sample_weight)
        else:
            masked = isinstance(X, np.ma.MaskedArray)
            values = X if masked else check_array(X, ensure_all_finite=False, estimator=self)
            validate_data(self, X, reset=reset, skip_check_array=True)
            rows = as_rows(values, sample_weight)
        if reset:
            self.n_features_in_ = rows.n_columns
        elif rows.n_columns != (expected := self.means_.shape[1]):
            raise InputError(
                f"X has {rows.n_columns} features, but {type(self).__name__} is expecting "
                f"{expected} features as input."
            )
        return rows

    def _open_stored(self, X: Any, reset: bool) -> Rows:
        """Files and Dask frames are matched to the fitted columns by name."""
        if reset:
            self.__dict__.pop("feature_names_in_", None)
        if isinstance(X, Rows):
            return X
        table = open_table(X)
        if table.named and hasattr(self, "feature_names_in_"):
            return table.numbers(list(self.feature_names_in_))
        names = number_columns(table)
        if table.named and reset:
            self.feature_names_in_: np.ndarray = np.array(names, dtype=object)
        return table.numbers(names)

    def _report_progress(self) -> None:
        if self.verbose:
            for step in range(self.verbose_interval, self.n_iter_ + 1, self.verbose_interval):
                print(f"  Iteration {step}\t objective {self.lower_bounds_[step - 1]:.6f}")
            verdict = "Converged" if self.converged_ else "Stopped"
            print(f"{verdict} after {self.n_iter_} iterations, at {self.lower_bound_:.6f} a row.")
        if not self.converged_ and self.max_iter > 0:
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
