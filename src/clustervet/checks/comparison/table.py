"""`compare_mixtures`: one row for each covariance shape and number of components."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from clustervet.checks.comparison.held_out import held_out_columns
from clustervet.checks.comparison.ratio_test import ratio_test_columns
from clustervet.errors import InputError
from clustervet.mixture.fit import search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.rounding import find_rounding, is_too_narrow
from clustervet.mixture.spec import SHAPES, shape_code
from clustervet.mixture.table import SAMPLE_ROWS, FitTable
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows
from clustervet.tables.opening import is_stored, number_columns, open_rows, open_table
from clustervet.tables.redundancy import find_redundant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CRITERIA = ("aic", "bic", "sabic", "icl")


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
        A number of folds, or True for 5. Adds `held_out` (nats a row) and its standard errors.
    bootstrap
        A number of replicates, such as 999. Adds the likelihood-ratio test of K against K - 1.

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
    rows, names = _open(data, sample_weight)
    rounding = find_rounding(rows, resolution)
    table = FitTable(rows, None, rounding.coarse)
    if len(used := _informative_columns(table, names)) < len(names):
        rounding = rounding._make(
            np.broadcast_to(0 if part is None else part, len(names))[used] for part in rounding
        )
        table = FitTable(_only(rows, used), None, rounding.coarse)
    types = _type_names(covariance_types, table.n_columns)

    search: Callable[..., list[Mixture]] = partial(
        search_mixtures, ks=sizes, shapes=types, student=student, noise=noise, seed=seed
    )
    fits = [
        replace(fit, failure="a component is narrower than a column's rounding: pass resolution")
        if not fit.failure and is_too_narrow(fit, rounding)
        else fit
        for fit in search(table)
    ]
    keys = [(name, int(size)) for name in types for size in sizes]
    result = Comparison([_row(name, fit) for (name, _), fit in zip(keys, fits, strict=True)])
    extra: dict[str, Any] = {}
    if held_out:
        extra |= held_out_columns(table, fits, search, 5 if held_out is True else held_out, seed)
    if bootstrap:
        extra |= ratio_test_columns(table, fits, bootstrap, seed)
    for name, values in extra.items():
        result.insert(len(result.columns) - 2, name, values)
    result.mixtures = dict(zip(keys, fits, strict=True))
    result.used_columns = [names[column] for column in used]
    return result


def _row(name: str, fit: Mixture) -> dict[str, Any]:
    n_classes = fit.k + fit.spec.noise
    scores = {
        **{criterion: getattr(fit, criterion) for criterion in CRITERIA},
        "entropy": 1 - fit.entropy / (fit.n_rows * np.log(n_classes)) if n_classes > 1 else 1.0,
        "smallest_group": fit.weights.min(),
    }
    return {
        "covariance_type": name,
        "k": fit.k,
        "log_likelihood": np.nan if fit.failure else fit.log_likelihood,
        "parameters": fit.n_parameters,
        **(dict.fromkeys(scores, np.nan) if fit.failure else scores),
        "converged": fit.converged and not fit.failure,
        "reason": fit.failure or "",
    }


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
