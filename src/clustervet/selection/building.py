"""From a partition of the sample to a model that labels any row: a mixture, or prototypes."""

from dataclasses import replace
from functools import partial

import numpy as np

from clustervet.checks.uncertainty import paired_difference
from clustervet.decision.candidates import Candidate, Search, components_of
from clustervet.decision.mixtures import best_of
from clustervet.decision.verdicts import homes_in
from clustervet.mixture.fit import fit_mixture, refit_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import FitTable
from clustervet.prepare.cleaning import clean
from clustervet.prepare.sample import SearchSample
from clustervet.prepare.views import Space
from clustervet.rows.distances import nearest_neighbours
from clustervet.selection.model import Grouping, Model
from clustervet.tables.table import Table

ROWS_A_PROTOTYPE = 3  # a prototype is a mean, so that a saved model does not hold the table's rows
SAME_GROUPS = 0.97  # of the sample's labels, for a refit still to be the answer that was scored
_MARGIN = 0.01  # of rows, that neighbours must label better than a mixture to replace it
_SHAPES = ("EII", "VII", "EEI", "VVI", "EEE", "VEE", "VVV")
_TOLERANCE = 1e-4
_MOST_PASSES = 12  # over all the rows; a fit to the sample is already close


def model_of(sample: SearchSample, search: Search, candidate: Candidate) -> Model:
    """The model of a candidate, with its largest group as 0."""
    space = search.space_of(candidate)
    if candidate.mixture and candidate.clusters is not None:
        grouping = Grouping(candidate.k, candidate.mixture, candidate.clusters)
    else:
        space, grouping = _following(search, candidate.labels, candidate.k)
    if grouping.is_plain:
        grouping = _converged(search, space, grouping, candidate.labels)
    model = Model(sample.schema.take(space.columns.tolist()), space.preparation, grouping)
    # A group may hold only smoothed rows, and none as they were given.
    labels = grouping.assign(model.prepare(sample.observed.take(space.columns, axis=1)))
    sizes = np.bincount(labels + 1, minlength=model.k + 1)[1:]
    homes = np.where(sizes > 0, np.arange(model.k), homes_in(candidate.labels, labels, model.k))
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))[homes]
    return replace(model, grouping=grouping.renamed(np.minimum(ranks, np.count_nonzero(sizes) - 1)))


def model_following(sample: SearchSample, search: Search, labels: np.ndarray, k: int) -> Model:
    """A model that follows given labels, with -1 for noise, and keeps their numbers."""
    space, grouping = _following(search, labels, k)
    return Model(sample.schema.take(space.columns.tolist()), space.preparation, grouping)


def on_all_rows(model: Model, table: Table, sample: SearchSample) -> Model:
    """`model` with its mixture refitted to the whole table, where the search saw only a sample."""
    preparation, grouping = model.preparation, model.grouping
    sample = sample.take(sample.schema.names.index(name) for name in model.schema.names)
    is_simple = grouping.k > 1 and grouping.prototypes is None and not preparation.projection
    # The sample's spikes were spread out. Those of the whole table would collapse a component.
    if not sample.is_partial or not is_simple or len(preparation.categories) or sample.spiked.any():
        return model
    steps = preparation.transform.stretched(sample.steps[preparation.order])
    rows = table.read(model.schema).transformed(partial(_prepared, model))
    whole = FitTable(rows, resolution=steps if steps.any() else None)
    fit = refit_mixtures(whole, [grouping.mixture], _TOLERANCE, _MOST_PASSES)[0]
    refitted, Z = replace(grouping, mixture=fit), model.prepare(sample.observed)
    if fit.failure or np.mean(refitted.assign(Z) == grouping.assign(Z)) < SAME_GROUPS:
        return model
    return replace(model, grouping=refitted)


def mixture_of(table: FitTable, labels: np.ndarray) -> Mixture:
    """The best mixture that has one component for each label, as the labels stand."""
    present, is_typed = np.unique(labels[labels >= 0]), not table.measured.all()
    start, noise = np.where(labels < 0, -1, present.searchsorted(labels)), bool((labels < 0).any())
    shapes = ("EEI", "VVI") if is_typed else _SHAPES
    specs = [MixtureSpec(len(present), shape, noise=noise and not is_typed) for shape in shapes]
    return best_of(fit_mixture(table, spec, start=start, max_iter=0) for spec in specs)


def _prepared(model: Model, values: np.ndarray) -> np.ndarray:
    return model.prepare(clean(model.schema, values))


def _following(search: Search, labels: np.ndarray, k: int) -> tuple[Space, Grouping]:
    """By one component for each label, unless a row's neighbours tell its label clearly better."""
    view, kept = search.view, labels >= 0
    present = np.unique(labels[kept])
    by_neighbours = np.mean(labels[search.graph.positions[kept, 0]] == labels[kept])
    Z = _blended(search, labels)
    tables = [(view.space, FitTable(Z))]
    if view.typed and view.has_categories and Z is view.Z:
        tables.insert(0, (view.typed, search.typed_table(view.typed.Z)))
    for space, table in tables:
        fit = mixture_of(table, labels)
        if not fit.failure:
            agreement = np.mean(present[components_of(fit, space.Z)][kept] == labels[kept])
            if agreement >= by_neighbours - _MARGIN:
                return space, Grouping(k, fit, present, has_noise=fit.spec.noise)
    density = best_of(search.fits)
    if density.failure or density.columns or density.n_columns != Z.shape[1]:
        density = mixture_of(table, np.zeros_like(labels)) if fit.failure else fit
    means = [_local_means(Z[labels == group]) for group in present]
    clusters = np.repeat(present, [len(each) for each in means])
    return view.space, Grouping(k, density, clusters, np.round(np.concatenate(means), 5))


def _blended(search: Search, labels: np.ndarray) -> np.ndarray:
    """The view's rows. One that is alone in its group is mixed with its neighbours, to hide it."""
    Z, is_alone = search.view.Z, np.bincount(labels + 1)[labels + 1] == 1
    if not is_alone.any():
        return Z
    neighbours = Z[search.graph.positions[:, :ROWS_A_PROTOTYPE]].mean(axis=1)
    return np.where(is_alone[:, None], (2 * Z + neighbours) / 3, Z)


def _local_means(Z: np.ndarray) -> np.ndarray:
    """Means of a few neighbouring rows, enough of them that each row is in one."""
    neighbours = nearest_neighbours(Z, min(ROWS_A_PROTOTYPE, len(Z)), Z)[1]
    covered: set[int] = set()
    chosen = []
    for row, near in enumerate(neighbours.tolist()):
        if row not in covered:
            covered.update(near)
            chosen.append(row)
    return Z[neighbours[chosen]].mean(axis=1)


def _converged(search: Search, space: Space, grouping: Grouping, labels: np.ndarray) -> Grouping:
    """The likeliest kind of mixture that keeps these groups, run on to its optimum."""
    start = grouping.mixture
    table = search.typed_table(space.Z) if start.columns else FitTable(space.Z)
    specs = {start.spec, replace(start.spec, noise=False)}
    if not start.columns:
        same_k = sorted(
            (fit for fit in search.fits if fit.k == start.k and not fit.columns),
            key=lambda fit: fit.bic,
        )
        specs |= {
            replace(fit.spec, noise=noise and fit.spec.noise)
            for fit in same_k[:2]
            for noise in (False, True)
        }
        specs.add(mixture_of(table, labels).spec)
    fits = [
        fit_mixture(table, spec, start=start, tol=_TOLERANCE) for spec in sorted(specs, key=str)
    ]
    fits = [
        fit
        for fit in fits
        if not fit.failure
        and np.mean(grouping.clusters[components_of(fit, space.Z)] == labels) >= SAME_GROUPS
    ]
    if not (whole := [fit for fit in fits if not fit.spec.noise]):
        return grouping
    best = best_of(fits)
    if best.spec.noise:  # rows are called noise only where no fit without it comes close
        gain = paired_difference(*(fit.log_density(space.Z) for fit in (best, best_of(whole))))
        best = best if gain.value > 3 * gain.error else best_of(whole)
    return replace(grouping, mixture=best, has_noise=best.spec.noise and grouping.k > 1)
