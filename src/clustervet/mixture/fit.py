"""Fitting mixtures by maximum likelihood: one model, or a grid of them."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.em import MOST_STEPS, TOLERANCE, EMRun, run
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import SHAPES, MixtureSpec
from clustervet.mixture.starts import (
    Start,
    first_starts,
    split_component,
    start_from_labels,
    start_from_mixture,
    widest_components,
)
from clustervet.mixture.table import SAMPLE_ROWS, FitTable, as_table
from clustervet.rows.base import Rows
from clustervet.rows.pool import thread_map
from clustervet.tables.schema import ColumnType

N_STARTS = 3
SEARCH_TOLERANCE = 1e-5
_SPLITS_TRIED = 3
_TRIAL_ROWS, _TRIAL_SIZES = 1000, (1, 2, 3, 4, 5)
_SAMPLE_TOLERANCE = 1e-4


def fit_mixture(
    data: Any,
    spec: MixtureSpec,
    *,
    start: Any = None,
    weights: Any = None,
    resolution: Any = None,
    tol: float = TOLERANCE,
    max_iter: int = MOST_STEPS,
    n_starts: int = N_STARTS,
    seed: int = 0,
) -> Mixture:
    """Fit one mixture by EM. A degenerate fit is returned with its `failure`, not raised.

    `data` is anything that `as_rows` takes, or a `FitTable`; NaN cells are missing at random.
    `start` is one label a row (-1 for noise), or a `Mixture` or `Start` with the same K; without
    it, the best of `first_starts`. With `max_iter=0` the result is the start's M-step.
    """
    table = as_table(data, weights, resolution)
    if start is None:
        sample = table.sample(seed)
        starts = first_starts(sample, spec, n_starts, seed, sphered=n_starts > 1)
        winner = EMRun(sample, spec, starts, tol).run(max_iter)
        return _finish(table, [winner.mixture()], seed, tol, max_iter)[0]
    if isinstance(start, Mixture):
        start = start_from_mixture(start)
    elif not isinstance(start, Start):
        start = start_from_labels(table, start, spec.k, spec.shape[2] == "I")
    if start.means.shape != (spec.k, table.n_measurements) or (
        start.columns not in (None, table.columns)
    ):
        raise InputError(f"The start must have {spec.k} components, and the table's columns.")
    return EMRun(table, spec, [start], tol).run(max_iter).mixture()


def refit_mixtures(
    data: Any, mixtures: Sequence[Mixture], tol: float = TOLERANCE, max_iter: int = MOST_STEPS
) -> list[Mixture]:
    """Fit each mixture to `data`, from where it stands. All advance in each pass."""
    table = as_table(data)
    runs = [EMRun(table, each.spec, [start_from_mixture(each)], tol) for each in mixtures]
    run(runs, max_iter)
    return [each.mixture() for each in runs]


def search_mixtures(
    data: Any,
    ks: Iterable[int],
    shapes: Iterable[str] = SHAPES,
    *,
    student: bool = False,
    noise: bool = False,
    weights: Any = None,
    resolution: Any = None,
    tol: float = SEARCH_TOLERANCE,
    max_iter: int = MOST_STEPS,
    n_starts: int = N_STARTS,
    known: Iterable[Mixture] = (),
    seed: int = 0,
) -> list[Mixture]:
    """Fit every shape at every K; the results are ordered by shape, as given, and then by K.

    The richest shape leads: at each K it tries `first_starts` and splits of its own
    fit at K - 1. Each other shape tries the leader's fit, k-means, and a split of its own. Mixtures
    already `known` are starts at their K and, split, at the next.
    """
    table = as_table(data, weights, resolution)
    sample = table.sample(seed)
    sizes = sorted(set(ks))
    models = [MixtureSpec(2, shape, student, noise) for shape in shapes]
    if not sizes or not models:
        return []
    MixtureSpec(sizes[0])  # refuses a K below 1
    usable = [mixture for mixture in known if not mixture.failure]

    def fit_each_size(
        model: MixtureSpec, starts: list[list[Start]], n_splits: int
    ) -> list[Mixture]:
        own = [mixture for mixture in usable if mixture.spec.shape == model.shape]
        fits: list[Mixture] = []
        for k, shared in zip(sizes, starts, strict=True):
            tried = shared + [start_from_mixture(mixture) for mixture in own if mixture.k == k]
            for smaller in [*own, *fits[-1:]]:
                if smaller.k == k - 1 and not smaller.failure:
                    widest = widest_components(smaller, table.variances)[:n_splits]
                    tried += [split_component(smaller, index, table.variances) for index in widest]
            tried = tried[: 1 if k == 1 and not noise else None]
            fits.append(EMRun(sample, replace(model, k=k), tried, tol).run(max_iter).mixture())
        return fits

    leader = max(
        models, key=lambda model: (model.shape[2] != "I", model.n_parameters(table.n_measurements))
    )
    partitions = thread_map(
        lambda k: first_starts(sample, replace(leader, k=k), n_starts, [seed, k], sphered=True),
        sizes,
    )
    leading = fit_each_size(leader, partitions, _SPLITS_TRIED)
    if not table.n_measurements:  # the shapes are then all one model
        fits = _finish(table, leading, seed, tol, max_iter)
        return [replace(fit, spec=replace(model, k=fit.k)) for model in models for fit in fits]
    shared = [
        starts if fit.failure else [starts[0], start_from_mixture(fit)]
        for starts, fit in zip(partitions, leading, strict=True)
    ]
    grid = thread_map(
        lambda model: leading if model == leader else fit_each_size(model, shared, 1), models[::-1]
    )  # the slowest shapes, which are listed last, start first
    return _finish(table, [fit for fits in grid[::-1] for fit in fits], seed, tol, max_iter)


def poisson_or_rounded(
    rows: Rows, types: Sequence[ColumnType], fixed: Container[int] = ()
) -> list[ColumnType]:
    """`types`, with each count that rounded Gaussians describe better as a measurement.

    Whole numbers that are spread far more widely than Poisson counts, such as sums of money, would
    claim every class for themselves. Each but the `fixed` is tried alone, by small mixtures' BIC.
    """
    settled = list(types)
    counts = [column for column, own in enumerate(types) if own == "count" and column not in fixed]
    values = rows.sample(_TRIAL_ROWS).values if counts else np.empty((0, 0))
    for column in counts:
        if not len(cells := values[~np.isnan(values[:, column]), column, None]):
            continue
        poisson, gaussian = (
            min(
                fit.bic
                for fit in search_mixtures(table, _TRIAL_SIZES, ["VII"], tol=_SAMPLE_TOLERANCE)
            )
            for table in (FitTable(cells, types=["count"]), FitTable(cells, resolution=1))
        )
        if gaussian < poisson:
            settled[column] = "measurement"
    return settled


def sample_tolerance(table: FitTable, tol: float) -> float:
    """The tolerance for a fit to `table`'s sample, which only has to find the right optimum.

    The larger the table, the more its passes cost, and the further the fit to the sample goes.
    """
    if tol == 0 or table.n_rows <= SAMPLE_ROWS:
        return tol
    return max(tol, _SAMPLE_TOLERANCE * SAMPLE_ROWS / table.n_rows)


def _finish(
    table: FitTable, fits: list[Mixture], seed: int, tol: float, max_iter: int
) -> list[Mixture]:
    """Carry fits that were made on a sample over to all the rows."""
    if table.sample(seed) is table:
        return fits
    refitted = iter(refit_mixtures(table, [fit for fit in fits if not fit.failure], tol, max_iter))
    return [fit if fit.failure else next(refitted) for fit in fits]
