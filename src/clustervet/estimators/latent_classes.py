"""Latent class analysis, for tables of categories, ratings, counts and measurements."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils._param_validation import Interval, StrOptions

from clustervet.errors import InputError
from clustervet.estimators.base import RESCUE_FLOOR, BaseMixture
from clustervet.mixture.density import Density
from clustervet.mixture.em import EMRun
from clustervet.mixture.fit import poisson_or_rounded, sample_tolerance
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import find_rounding
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import first_starts, widen_small_groups
from clustervet.mixture.table import FitTable
from clustervet.prepare.typed import open_typed, read_typed
from clustervet.report.comparison.record import Indicators, items_of
from clustervet.rows.base import Block, Rows, join_blocks
from clustervet.rows.memory import as_rows
from clustervet.rows.weights import WeightType, read_weights
from clustervet.tables.opening import is_stored, open_table
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Small tables have the most local maxima, and their starts cost the least.
_STARTS_WORK = 60_000  # cells × classes, over all the starts' first passes
_FEWEST_STARTS, _MOST_STARTS = 2, 20
_FINALISTS_TOLERANCE = 1e-6  # only the best of them goes on to `tol`
_HELD_CELLS = 2**24  # a stored table up to this size is read into memory


class LatentClassAnalysis(BaseMixture):
    """Classes within which the columns of a table are independent, fitted by EM.

    Each column's type is found from its cells. Identifiers, dates, free text and constants are
    left out. Missing cells are missing at random, and a level that `fit` did not see is missing.

    Parameters
    ----------
    n_components : int
        The number of classes.
    columns : list or None
        The names or positions of the columns to use.
    types : dict, str or None
        "nominal", "ordinal", "count" or "measurement", for the columns named or for all.
    ordinal : {"free", "adjacent"}
        "free" gives each class its own probability of every level of an ordered column, as for a
        category. "adjacent" is the adjacent-category logit: one parameter for each class.
    covariance_type : str
        That of the measurements, as in `GaussianMixture`. "full" lets them correlate in a class.
    pseudo_count : float
        Rows, distributed as the whole table is, that are added to each class so that no answer is
        impossible. The default is too small to move the maximum likelihood.
    n_init : int or "auto"
        How many fits run to the end. They are the best after short-EM rounds among more starts.
    tol, max_iter, random_state, weight_type
        As in `GaussianMixture`.

    Attributes
    ----------
    weights_ : array of shape (K,)
        The classes' shares, largest first.
    item_probabilities_ : DataFrame
        A row for each (item, level), and a column for each class.
    means_ : DataFrame
        A row for each count and measurement, and a column for each class.
    column_types_ : dict
        The type of each column in use.
    log_likelihood_, n_parameters_, converged_, n_iter_, lower_bound_, lower_bounds_, failure_
    mixture_ : Mixture
        The model as plain data. It reads the columns of `schema_`, with levels as codes.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMixture._parameter_constraints,
        "columns": ["array-like", None],
        "types": [Mapping, str, None],
        "ordinal": [StrOptions({"free", "adjacent"})],
        "pseudo_count": [Interval(Real, 0.0, None, closed="left")],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        columns: Any = None,
        types: Any = None,
        ordinal: str = "free",
        covariance_type: str = "diag",
        pseudo_count: float = 1e-4,
        n_init: int | str = "auto",
        tol: float = 1e-8,
        max_iter: int = 5000,
        random_state: Any = None,
        weight_type: WeightType = "auto",
    ) -> None:
        self.n_components = n_components
        self.columns = columns
        self.types = types
        self.ordinal = ordinal
        self.covariance_type = covariance_type
        self.pseudo_count = pseudo_count
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.weight_type = weight_type

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to `X`: a dataframe, an array, a path or a Dask collection."""
        rng = self._begin_fit()
        opened = open_table(self._checked(X))
        self._require_rows(opened.n_rows)
        typed = open_typed(opened, self.columns, self.types)
        self.schema_, self._table_columns = typed.schema, typed.table_columns
        self.n_features_in_ = len(typed.table_columns)
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        rows = self._weighted(typed.rows, X, sample_weight)
        make_table = partial(
            FitTable, rows, weight_type="frequency", **self._families(rows, opened)
        )

        table = make_table()
        run = self._best_run(table, rng, rescue=False)
        self.failure_ = run.failure
        if run.failure:
            table = make_table(floor=RESCUE_FLOOR * table.plain_variances)
            run = self._best_run(table, rng, rescue=True)
            message = f"The data cannot support this model: {self.failure_}. Try fewer classes."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._rng, self._scales = rng, np.array([table.centre, np.sqrt(table.variances)])
        self._store(run.mixture())
        self._end_fit(run.objectives / table.weight, run.converged)
        return self

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        return self._scored(self.mixture_, X, sample_weight).bic

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return self._scored(self.mixture_, X, sample_weight).aic

    def impute(self, X: Any) -> pd.DataFrame:
        """The columns in use, with each missing cell at its likeliest level or its mean."""
        return self._as_frame(super().impute(X), X.index if isinstance(X, pd.DataFrame) else None)

    def sample(self, n_samples: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
        """Rows and their classes. Each call continues one seeded stream."""
        values, labels = super().sample(n_samples)
        return self._as_frame(values), labels

    def simulate(self, n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
        """A replicate table from `rng`."""
        return self._as_frame(super().simulate(n_rows, rng))

    def plot(self, part: Literal["items", "means"] | None = None) -> "Figure":
        """Each class's item probabilities or, if asked or if there are no items, its means."""
        from clustervet.report.comparison.figures import item_figure, profile_figure

        self._require_fitted()
        items = items_of(self.schema_, self.mixture_)
        part = part or ("items" if items else "means")
        if part == "items" and items:
            return item_figure(items, self.weights_)
        if part != "means" or self.means_.empty:
            raise InputError(f"The model has no {part!r} to plot.")
        is_number = [not column.is_categorical for column in self.schema_.columns]
        means, (centres, spreads) = self.means_.to_numpy().T, self._scales[:, is_number]
        numbers = Indicators(list(self.means_.index), means, np.empty(0), centres, spreads)
        return profile_figure(numbers, self.weights_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _families(self, rows: Rows, opened: Table) -> dict[str, Any]:
        """The options of `FitTable` that describe the columns."""
        columns = self.schema_.columns
        free = {"ordinal": "nominal"} if self.ordinal == "free" else {}
        types: list[Any] = [free.get(column.type, column.type) for column in columns]
        if not isinstance(self.types, str):
            given = {opened.find(name) for name in self.types or ()}
            types = poisson_or_rounded(
                rows, types, [i for i, column in enumerate(columns) if column.name in given]
            )
        return {
            "types": types,
            "n_levels": [column.n_levels for column in columns],
            "resolution": find_rounding(rows).steps if "measurement" in types else None,
            "pseudo_count": self.pseudo_count,
        }

    def _best_run(self, table: FitTable, rng: np.random.Generator, rescue: bool) -> EMRun:
        spec, sample = MixtureSpec(self.n_components, self.covariance_type), table.sample(0)
        count = int(np.clip(_STARTS_WORK / (sample.n_cells * spec.k), _FEWEST_STARTS, _MOST_STARTS))
        finalists = count // 2 if self.n_init == "auto" else int(self.n_init)
        starts = first_starts(sample, spec, max(count, finalists + 1), rng)
        tol = sample_tolerance(table, self.tol and max(self.tol, _FINALISTS_TOLERANCE))
        run = EMRun(sample, spec, starts, tol, rescue=rescue, finalists=finalists)
        run.run(self.max_iter)
        if sample is table:
            run.tighten(self.tol)
            return run.run(self.max_iter)
        start = starts[0] if run.failure else run.mixture().parameters
        # A level that is rare enough to miss the sample must not start as impossible.
        return EMRun(table, spec, [widen_small_groups(start, sample)], self.tol, rescue=rescue).run(
            self.max_iter
        )

    def _store(self, fit: Mixture) -> None:
        self.mixture_ = fit = replace(fit.largest_first(), failure=self.failure_)
        self.weights_, self.log_likelihood_ = fit.weights, fit.log_likelihood
        self.n_parameters_ = fit.n_parameters
        self.column_types_ = {
            column.name: column.type if column.is_categorical else own
            for column, own in zip(self.schema_.columns, fit.column_types.types, strict=True)
        }
        self.item_probabilities_, self.means_ = _parameter_frames(self.schema_, fit)

    def _as_frame(self, values: np.ndarray, index: Any = None) -> pd.DataFrame:
        levels = {item.name: item.levels for item in items_of(self.schema_, self.mixture_)}
        cells = {
            column.name: _decoded(column, levels[column.name], own)
            if column.is_categorical
            else own
            for column, own in zip(self.schema_.columns, values.T, strict=True)
        }
        return pd.DataFrame(cells, index)

    def _checked(self, X: Any) -> Any:
        """What has no named columns gets scikit-learn's checks."""
        is_table = (
            is_stored(X) or hasattr(X, "columns") or isinstance(X, Mapping | np.ma.MaskedArray)
        )
        if is_table and not issparse(X):
            return X
        return check_array(X, dtype=None, ensure_all_finite=False, estimator=self)

    def _weighted(self, rows: Rows, X: Any, sample_weight: Any) -> Rows:
        """Data that came in memory is coded once. Data on disk or on a cluster stays there."""
        if (
            not is_stored(X)
            or sample_weight is not None
            or rows.n_rows * rows.n_columns < _HELD_CELLS
        ):
            rows = as_rows(join_blocks(rows.map(_itself)).values, sample_weight)
        return read_weights(rows, self.weight_type)

    def _rows(self, X: Any, sample_weight: Any = None) -> Rows:
        X = self._checked(X)
        if isinstance(X, np.ndarray) and X.shape[1] not in (
            self.n_features_in_,
            len(self.schema_.columns),
        ):
            self._refuse_width(X.shape[1], self.n_features_in_)
        rows = read_typed(self.schema_, X, self._table_columns)
        return rows if sample_weight is None else self._weighted(rows, X, sample_weight)

    def _density(self) -> Density:
        return self.mixture_.density

    def _draw(self, rng: np.random.Generator) -> Mixture:
        return self.mixture_


def _itself(block: Block) -> Block:
    return block


def _parameter_frames(schema: Schema, mixture: Mixture) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The probability of each (item, level), and the mean of each other column, in each class."""

    def frame(parts: list[np.ndarray], index: pd.Index) -> pd.DataFrame:
        values = np.hstack([np.empty((mixture.k, 0)), *parts]).T
        return pd.DataFrame(values, index, pd.RangeIndex(mixture.k, name="class"))

    items = items_of(schema, mixture)
    numbers = {
        column.name: mixture.column_parameters(position)
        for position, column in enumerate(schema.columns)
        if not column.is_categorical
    }
    codes, names = pd.factorize(np.array([name for item in items for name in item.levels], object))
    levels = pd.MultiIndex(  # as `from_tuples` would, in a tenth of the time
        [[item.name for item in items], names],
        [np.arange(len(items)).repeat([len(item.levels) for item in items]), codes],
        names=["item", "level"],
        verify_integrity=False,
    )
    return (
        frame([item.probabilities for item in items], levels),
        frame(list(numbers.values()), pd.Index(list(numbers), name="column")),
    )


def _decoded(column: ColumnSchema, levels: list[str], cells: np.ndarray) -> Any:
    """Levels by name, or as numbers if they all are."""
    names = pd.Series(levels)
    numbers = pd.to_numeric(names, errors="coerce")
    if numbers.notna().all():
        return numbers.to_numpy()[cells.astype(int)]
    return pd.Categorical.from_codes(cells.astype(int), names, ordered=column.type == "ordinal")
