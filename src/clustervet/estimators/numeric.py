"""What the three estimators for tables of numbers share: input, starts, and attributes."""

import warnings
from abc import abstractmethod
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import validate_data

from clustervet.errors import InputError
from clustervet.estimators.base import RESCUE_FLOOR, BaseMixture
from clustervet.estimators.inputs import find_codes, without_codes
from clustervet.estimators.layouts import from_precision_factors, pack, unpack
from clustervet.estimators.outliers import flat_groups_stand_apart, has_digits
from clustervet.mixture.k_means import LLOYD_ROUNDS
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import find_rounding, is_too_narrow
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start, first_starts, random_start
from clustervet.mixture.table import FitTable
from clustervet.rows.base import Rows
from clustervet.rows.memory import as_rows
from clustervet.rows.weights import read_weights
from clustervet.tables.opening import is_stored, number_columns, open_table

SPARE_STARTS = 12  # tried when the first ones all collapse
_PARAMETERS = (
    "weights_",
    "means_",
    "covariances_",
    "precisions_cholesky_",
    "noise_weight_",
    "degrees_of_freedom_",
)


class NumericMixture(BaseMixture):
    """A subclass supplies `_fit_table` and `_store`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMixture._parameter_constraints,
        "reg_covar": [None, Interval(Real, 0.0, None, closed="left")],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "init_params": [StrOptions({"kmeans", "k-means++", "random", "random_from_data"})],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "verbose_interval": [Interval(Integral, 1, None, closed="left")],
        "resolution": [None, StrOptions({"auto"}), Real, "array-like"],
    }
    _student = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to `X`: an array, a dataframe, a path or a Dask collection. NaN cells are missing."""
        rng = self._begin_fit()
        warm = self.warm_start and hasattr(self, "converged_")
        rows = self._rows(X, sample_weight, reset=not warm)
        self._require_rows(rows.n_rows)
        if warm and len(self.weights_) != self.n_components:
            raise InputError("warm_start cannot change n_components.")
        table, fit, mixture = self._fit_soundly(rows, rng, warm)

        self._rng = rng
        self.resolution_ = table.resolution
        self.means_ = mixture.means.copy()
        self.covariances_, self.precisions_, self.precisions_cholesky_ = pack(
            mixture.covariances.copy(), self.covariance_type
        )
        objectives = self._store(fit)
        self._as_fitted = {
            name: np.copy(getattr(self, name)) for name in _PARAMETERS if hasattr(self, name)
        }
        self._end_fit(objectives / table.weight, mixture.converged)
        if self.verbose:
            self._print_progress()
        return self

    def _fit_soundly(
        self, rows: Rows, rng: np.random.Generator, warm: bool
    ) -> tuple[FitTable, Any, Mixture]:
        """Fit, and on a collapse allow for rounding, and then let components rest on a floor."""

        def attempt(steps: Any, floor: Any, rescue: bool) -> tuple[FitTable, Any, Mixture]:
            table = FitTable(rows, None, steps, floor, weight_type="frequency")
            if table.constant.all():
                raise InputError("Every row is the same, so there is nothing to fit.")
            is_wide = bool(np.all(table.floor >= RESCUE_FLOOR * table.variances))
            fit, mixture = self._fit_table(table, rng, warm, rescue or is_wide)
            if table.bulk and not (mixture.failure or has_digits(mixture.covariances)):
                mixture = replace(mixture, failure="a wild cell swamps a component's covariance")
            return table, fit, mixture

        self.failure_, self._is_comparable = None, True
        rounding = find_rounding(rows, self.resolution)
        table, fit, mixture = attempt(rounding.coarse, self.reg_covar, False)
        unsound = mixture.failure or is_too_narrow(mixture, rounding)
        if unsound and not np.array_equal(rounding.steps, rounding.coarse):
            table, fit, mixture = attempt(rounding.steps, self.reg_covar, False)
        if mixture.failure and self.reg_covar:
            table, fit, mixture = attempt(table.resolution, self.reg_covar, True)
        if failure := mixture.failure:
            for variances in table.variances, table.plain_variances:  # the second counts wild cells
                floor = np.maximum(table.floor, RESCUE_FLOOR * variances)
                table, fit, mixture = attempt(table.resolution, floor, True)
                if not mixture.failure:
                    break
            self.failure_ = failure
            self._is_comparable = not mixture.failure and flat_groups_stand_apart(mixture, table)
            warnings.warn(
                f"The data cannot support this model: {failure}. It was fitted with "
                f"{RESCUE_FLOOR:.1%} of each column's variance added to every covariance. Try "
                "fewer components or a simpler covariance_type.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return table, fit, mixture

    @abstractmethod
    def _fit_table(
        self, table: FitTable, rng: np.random.Generator, warm: bool, rescue: bool
    ) -> tuple[Any, Mixture]:
        """The subclass's own record of a fit, and its point estimate."""

    @abstractmethod
    def _store(self, fit: Any) -> np.ndarray:
        """Set the subclass's attributes, and return the objective after each step."""

    def _set_by_hand(self) -> Mixture | None:
        """The mixture that the attributes describe, unless they are as `fit` left them."""
        self._require_fitted()
        fitted = getattr(self, "_as_fitted", {})
        changed = [name for name in fitted if not np.array_equal(fitted[name], getattr(self, name))]
        if fitted and not changed:
            return None
        means = np.asarray(self.means_, np.float64)
        by_factors = "precisions_cholesky_" in changed and "covariances_" not in changed
        if by_factors or not hasattr(self, "covariances_"):
            packed = from_precision_factors(self.precisions_cholesky_, self.covariance_type)
        else:
            packed = self.covariances_
        own = Mixture(
            MixtureSpec(len(means), self.covariance_type, self._student),
            np.asarray(self.weights_, np.float64),
            means,
            unpack(packed, self.covariance_type, *means.shape),
            self.degrees_of_freedom_ if self._student else np.inf,
        )
        if not fitted or fitted["means_"].shape[1] != means.shape[1]:
            return own
        return replace(own, resolution=self.resolution_)

    def _starts(self, sample: FitTable, spec: MixtureSpec, count: int, rng: Any) -> list[Start]:
        method = self.init_params
        if method.startswith("random"):
            return [random_start(sample, spec.k, rng, method != "random") for _ in range(count)]
        rounds = LLOYD_ROUNDS if method == "kmeans" else 0
        return first_starts(sample, spec, count, rng, rounds, sphered=self.n_init > 1)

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
            self._find_codes(rows)
        elif rows.n_columns != (expected := np.shape(self.means_)[1]):
            self._refuse_width(rows.n_columns, expected)
        return read_weights(without_codes(rows, getattr(self, "_codes", {})), self.weight_type)

    def _find_codes(self, rows: Rows) -> None:
        """An array is taken as it is. In named columns, people write -999 for missing."""
        names = getattr(self, "feature_names_in_", ())
        self._codes = find_codes(rows) if len(names) and rows.n_rows else {}
        self.missing_codes_ = {names[column]: codes for column, codes in self._codes.items()}
        if self._codes:
            warnings.warn(
                f"These codes for a missing cell count as one: {self.missing_codes_}"
                ". To fit them as numbers, pass an array.",
                stacklevel=4,
            )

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

    def _print_progress(self) -> None:
        for step in range(self.verbose_interval, self.n_iter_ + 1, self.verbose_interval):
            print(f"  Iteration {step}\t objective {self.lower_bounds_[step - 1]:.6f}")
        verdict = "Converged" if self.converged_ else "Stopped"
        print(f"{verdict} after {self.n_iter_} iterations, at {self.lower_bound_:.6f} a row.")
