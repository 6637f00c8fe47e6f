"""`compare_mixtures`: one row for each covariance shape and number of components."""

import warnings
from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from clustervet.checks.comparison.search import Search
from clustervet.checks.comparison.table import CRITERIA, compare_fits
from clustervet.errors import InputError
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import find_rounding
from clustervet.mixture.spec import SHAPES, shape_code
from clustervet.mixture.table import SAMPLE_ROWS, FitTable
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows
from clustervet.tables.inference.redundancy import find_redundant
from clustervet.tables.opening import is_stored, number_columns, open_rows, open_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(pd.DataFrame):
    """The table from `compare_mixtures`. What is derived from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["mixtures", "used_columns"]
    mixtures: dict[tuple[str, int], Mixture]  # by covariance_type and k
    used_columns: list[Any]  # the columns that the mixtures describe

    @property
    def best(self) -> Mixture:
        """The sound fit with the lowest BIC."""
        best = min(self.mixtures.values(), key=lambda mixture: mixture.bic)
        if best.failure:
            raise InputError(f"No model could be fitted. For the first, {best.failure}.")
        return best

    def plot(self, criterion: str = "bic") -> "Figure":
        """A column of the table against K, with a line for each covariance shape."""
        from clustervet.report.comparison_figure import comparison_figure

        choices = [name for name in (*CRITERIA, "log_likelihood", "held_out") if name in self]
        if criterion not in choices:
            raise InputError(f"criterion must be one of {', '.join(choices)}, not {criterion!r}.")
        return comparison_figure(self, criterion)


def compare_mixtures(
    data: Any,
    k: int | Iterable[int] = range(1, 10),
    covariance_types: str | Iterable[str] = "all",
    *,
    student: bool = False,
    noise: bool = False,
    sample_weight: Any = None,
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
        An array, a dataframe of numbers, a path or a Dask collection. NaN cells are missing.
    k, covariance_types
        One or several. "all" is the 14 shapes or, for one column, E and V.
    student, noise
        Use Student-t components; add a uniform noise component.
    sample_weight, resolution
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
    sizes = sorted(set(k)) if isinstance(k, Iterable) else [k]
    if not sizes or not all(isinstance(size, Integral) and size >= 1 for size in sizes):
        raise InputError(f"k must be whole numbers from 1 up, not {k!r}.")
    if not isinstance(bootstrap, Integral) or bootstrap < 0 or bootstrap is True:
        raise InputError(f"bootstrap must be a number of replicates, like 999, not {bootstrap!r}.")
    if not isinstance(held_out, bool) and (not isinstance(held_out, Integral) or held_out < 2):
        raise InputError(f"held_out must be True, or at least 2 folds, not {held_out!r}.")
    if not isinstance(n_init, Integral) or n_init < 1:
        raise InputError(f"n_init must be a whole number from 1 up, not {n_init!r}.")
    rows, names = _open(data, sample_weight)
    rounding = find_rounding(rows, resolution)
    table = FitTable(rows, None, rounding.coarse)
    if len(used := _informative_columns(table, names)) < len(names):
        rounding = rounding._make(
            np.broadcast_to(0 if part is None else part, len(names))[used] for part in rounding
        )
        table = FitTable(_only(rows, used), None, rounding.coarse)
    types = _type_names(covariance_types, table.n_columns)

    keys = [(name, int(size)) for name in types for size in sizes]
    search, n_folds = Search(student, noise, n_init, seed), 5 if held_out is True else held_out
    fits, records = compare_fits(table, keys, search, rounding, n_folds, bootstrap)
    result = Comparison(records)
    result.mixtures = dict(zip(keys, fits, strict=True))
    result.used_columns = [names[column] for column in used]
    return result


def _type_names(covariance_types: str | Iterable[str], n_columns: int) -> list[str]:
    if isinstance(covariance_types, str):
        every = list(SHAPES) if n_columns > 1 else ["E", "V"]
        covariance_types = every if covariance_types == "all" else [covariance_types]
    names = list(dict.fromkeys(covariance_types))
    if not [shape_code(name) for name in names]:
        raise InputError("covariance_types is empty.")
    return names


def _open(data: Any, weights: Any) -> tuple[Rows, list[Any]]:
    if is_stored(data) and not isinstance(data, Rows):
        data = open_table(data)
        return open_rows(data, weights), number_columns(data)
    rows = open_rows(data, weights)
    return rows, list(
        getattr(data, "column_names", getattr(data, "columns", range(rows.n_columns)))
    )


def _informative_columns(table: FitTable, names: list[Any]) -> list[int]:
    """A constant or redundant column would give some shapes any likelihood they like."""
    if table.constant.all():
        raise InputError("Every row is the same, so there is nothing to fit.")
    d, values = table.n_columns, table.rows.sample(SAMPLE_ROWS).values
    reasons = {int(column): "is constant" for column in np.flatnonzero(table.constant)}
    for column, others in find_redundant(values, np.zeros(d), range(d)).items():
        reasons[column] = f"follows from {', '.join(repr(names[other]) for other in others)}"
    for column, reason in reasons.items():
        warnings.warn(f"Column {names[column]!r} {reason}, and was set aside.", stacklevel=3)
    return [column for column in range(d) if column not in reasons]


def _only(rows: Rows, columns: list[int]) -> Rows:
    if isinstance(rows, ArrayRows) and not isinstance(rows.values.base, np.memmap):
        return ArrayRows(rows.values[:, columns], rows.weights)
    return rows.transformed(partial(np.take, indices=columns, axis=1))
