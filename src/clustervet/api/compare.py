"""`compare_mixtures`: one row for each covariance shape and number of components."""

import warnings
from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from clustervet.checks.comparison.columns import (
    are_yes_or_no,
    comparison_schema,
    uninformative_columns,
)
from clustervet.checks.comparison.search import Search
from clustervet.checks.comparison.table import CRITERIA, LATENT_CLASSES, compare_fits
from clustervet.errors import InputError
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import Rounding, find_rounding
from clustervet.mixture.spec import SHAPES, shape_code
from clustervet.mixture.table import FitTable
from clustervet.phrasing import listed
from clustervet.prepare.typed import read_typed
from clustervet.rows.base import Rows, usable_rows
from clustervet.rows.memory import ArrayRows, as_rows, as_weights
from clustervet.rows.weights import WeightType
from clustervet.tables.opening import is_stored, number_columns, open_rows, open_table
from clustervet.tables.schema import Schema
from clustervet.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_HELD_CELLS = 2**24  # a typed table up to this size is read once, into memory


class Comparison(pd.DataFrame):
    """The table from `compare_mixtures`. What is derived from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["mixtures", "used_columns", "schema"]
    mixtures: dict[tuple[str, int], Mixture]  # by covariance_type and k
    used_columns: list[Any]  # the columns that the mixtures describe
    schema: Schema | None  # their types and levels, where there are categories

    @property
    def best(self) -> Mixture:
        """The sound fit with the lowest BIC."""
        best = min(self.mixtures.values(), key=lambda mixture: mixture.bic)
        if best.failure:
            raise InputError(f"No model could be fitted. For the first, {best.failure}.")
        return best

    def encode(self, data: Any) -> np.ndarray:
        """Rows as the mixtures take them where there are categories: with levels as codes."""
        if self.schema is None:
            raise InputError("These mixtures have no categories: give them `used_columns` as is.")
        rows = read_typed(self.schema, data)
        return rows.sample(rows.n_rows).values

    def plot(self, criterion: str = "bic") -> "Figure":
        """A column of the table against K, with a line for each covariance shape."""
        from clustervet.report.comparison.figures import comparison_figure

        choices = [name for name in (*CRITERIA, "log_likelihood", "held_out") if name in self]
        if criterion not in choices:
            raise InputError(f"criterion must be one of {', '.join(choices)}, not {criterion!r}.")
        return comparison_figure(self, criterion)


class Compared(NamedTuple):
    """Rows made ready for a comparison."""

    table: FitTable
    rounding: Rounding
    names: list[Any]
    schema: Schema | None
    set_aside: dict[Any, list[Any]]  # each constant or redundant column, and what it follows from


def compare_mixtures(
    data: Any,
    k: int | Iterable[int] = range(1, 10),
    covariance_types: str | Iterable[str] = "all",
    *,
    types: Any = None,
    student: bool = False,
    noise: bool = False,
    sample_weight: Any = None,
    weight_type: WeightType = "auto",
    resolution: Any = "auto",
    held_out: bool | int = False,
    bootstrap: int = 0,
    n_init: int = 1,
    seed: int = 0,
) -> Comparison:
    """Fit each covariance shape at each K, and tabulate the evidence.

    Parameters
    ----------
    data
        An array, a dataframe, a path or a Dask collection. NaN cells are missing. Categories,
        or nothing but yes/no columns, give latent class models.
    k, covariance_types
        One or several. "all" is the 14 shapes or, for one column, E and V. With no
        measurements there is one model at each K, called "LCA".
    types
        "nominal", "ordinal", "count" or "measurement": for all columns, or in a dict by name.
        Pass "nominal" for items that are coded as numbers.
    student, noise
        Use Student-t components; add a uniform noise component.
    sample_weight, weight_type, resolution
        As for `GaussianMixture`.
    held_out
        A number of folds, or True for 5. Adds `held_out` (per row) and its standard errors.
    bootstrap
        A number of replicates, such as 999. Adds the likelihood-ratio test of K against K - 1.
    n_init
        Independent searches for each model, each from several starts. The best is kept.

    Returns
    -------
    Comparison
        A DataFrame with `.best`, `.mixtures` and `.plot()`. Lower criteria are better. A fit that
        failed has its `reason`, and no scores.
    """
    may_be_items = isinstance(covariance_types, str) and covariance_types == "all"
    rows, names, schema = _open(data, sample_weight, types, may_be_items and not (student or noise))
    compared = prepare_rows(rows, names, schema, weight_type, resolution)
    for name, sources in compared.set_aside.items():
        why = f"follows from {', '.join(map(repr, sources))}" if sources else "is constant"
        warnings.warn(f"Column {name!r} {why}, and was set aside.", stacklevel=2)
    search = Search(student, noise, n_init, seed)
    return tabulate(compared, k, covariance_types, search, held_out, bootstrap)


def tabulate(
    compared: Compared,
    k: int | Iterable[int],
    covariance_types: str | Iterable[str],
    search: Search,
    held_out: bool | int,
    bootstrap: int,
) -> Comparison:
    sizes = sorted(set(k)) if isinstance(k, Iterable) else [k]
    if not sizes or not all(isinstance(size, Integral) and size >= 1 for size in sizes):
        raise InputError(f"k must be whole numbers from 1 up, not {k!r}.")
    if not isinstance(bootstrap, Integral) or bootstrap < 0 or bootstrap is True:
        raise InputError(f"bootstrap must be a number of replicates, like 999, not {bootstrap!r}.")
    if not isinstance(held_out, bool) and (not isinstance(held_out, Integral) or held_out < 2):
        raise InputError(f"held_out must be True, or at least 2 folds, not {held_out!r}.")
    if not isinstance(search.n_init, Integral) or search.n_init < 1:
        raise InputError(f"n_init must be a whole number from 1 up, not {search.n_init!r}.")
    shapes = shape_names(covariance_types, compared.table.n_measurements)
    models = [(shape, int(size)) for shape in shapes for size in sizes]
    n_folds = 5 if held_out is True else held_out
    fits, records = compare_fits(
        compared.table, models, search, compared.rounding, n_folds, bootstrap
    )
    result = Comparison(records)
    result.mixtures = dict(zip(models, fits, strict=True))
    result.used_columns, result.schema = compared.names, compared.schema
    return result


def shape_names(covariance_types: str | Iterable[str], n_measurements: int) -> list[str]:
    if isinstance(covariance_types, str):
        every = list(SHAPES) if n_measurements > 1 else ["E", "V"]
        covariance_types = every if covariance_types == "all" else [covariance_types]
    names = list(dict.fromkeys(covariance_types))
    if not n_measurements and names == [LATENT_CLASSES]:
        return names
    if not [shape_code(name) for name in names]:
        raise InputError("covariance_types is empty.")
    return names if n_measurements else [LATENT_CLASSES]


def prepare_rows(
    rows: Rows, names: list[Any], schema: Schema | None, weight_type: WeightType, resolution: Any
) -> Compared:
    """Find the rounding, and set aside the columns that would spoil the likelihood."""

    def table_of(rows: Rows, rounding: Rounding, schema: Schema | None) -> FitTable:
        types = [column.type for column in schema.columns] if schema else None
        n_levels = [column.n_levels for column in schema.columns] if schema else None
        return FitTable(
            rows, None, rounding.coarse, types=types, n_levels=n_levels, weight_type=weight_type
        )

    rounding = find_rounding(rows, resolution)
    table = table_of(rows, rounding, schema)
    if table.constant.all():
        raise InputError("Every row is the same, so there is nothing to fit.")
    spoiling = uninformative_columns(rows, table.constant, table.measured)
    used = [column for column in range(len(names)) if column not in spoiling]
    if spoiling:
        steps = (np.broadcast_to(0 if part is None else part, len(names)) for part in rounding)
        rounding = Rounding(*(part[used] for part in steps))
        schema = schema and schema.take(used)
        table = table_of(_only(rows, used), rounding, schema)
    set_aside = {names[j]: [names[other] for other in others] for j, others in spoiling.items()}
    return Compared(table, rounding, [names[column] for column in used], schema, set_aside)


def typed_rows(table: Table, schema: Schema, weights: Any) -> Rows:
    """The rows with their levels as codes. In memory, those with no value at all are left out."""
    rows = read_typed(schema, table)
    if weights is None and rows.n_rows * rows.n_columns > _HELD_CELLS:
        return rows
    values = rows.sample(rows.n_rows).values
    usable = usable_rows(values)
    return as_rows(
        values[usable], None if weights is None else as_weights(weights, len(values))[usable]
    )


def _open(
    data: Any, weights: Any, types: Any, may_be_items: bool
) -> tuple[Rows, list[Any], Schema | None]:
    """Numbers are measurements, as they stand, unless there is a sign of categories."""
    stored = is_stored(data) and not isinstance(data, Rows)
    is_frame = hasattr(data, "columns") and hasattr(data, "dtypes")
    dtypes = data.dtypes if is_frame else [getattr(data, "dtype", np.dtype(float))]
    is_numeric = all(getattr(dtype, "kind", "O") in "iuf" for dtype in dtypes)
    table = open_table(data) if stored or not is_numeric or hasattr(data, "column_names") else None
    has_categories = table is not None and any(c.holds in ("text", "codes") for c in table.columns)
    if types is None and not has_categories:
        rows = open_rows(table if stored else data, weights)
        if not (may_be_items and not isinstance(data, Rows) and are_yes_or_no(rows)):
            names = getattr(data, "column_names", getattr(data, "columns", range(rows.n_columns)))
            return rows, number_columns(table) if table and stored else list(names), None
        types = "nominal"
    table = table or open_table(data)
    schema = comparison_schema(table, None, types, ratings_are_items=False)
    if unused := [repr(name) for name in table.names if name not in schema.names]:
        warnings.warn(
            f"Set aside, as neither amounts nor categories: {listed(unused)}.", stacklevel=3
        )
    return typed_rows(table, schema, weights), schema.names, schema


def _only(rows: Rows, columns: list[int]) -> Rows:
    if isinstance(rows, ArrayRows) and not isinstance(rows.values.base, np.memmap):
        return ArrayRows(rows.values[:, columns], rows.weights)
    return rows.transformed(partial(np.take, indices=columns, axis=1))
