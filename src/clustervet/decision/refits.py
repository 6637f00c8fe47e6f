"""Fitting an answer's model again: to resamples, to half of the rows, or to all of them."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clustervet.checks.one_group import fit_one_group
from clustervet.checks.predictive import PredictiveCheck
from clustervet.checks.predictive.core import FEWEST_ROWS, Simulator, check_model
from clustervet.checks.stability import Assign, bootstrap_jaccard
from clustervet.decision.decision import Answer, divide
from clustervet.decision.inquiry import Inquiry
from clustervet.decision.scrutiny import some_rows
from clustervet.decision.search import TOLERANCE, best_of
from clustervet.decision.study import Study
from clustervet.graph.dbscan import nearest_label
from clustervet.mixture.fit import fit_mixture, refit_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import FitTable
from clustervet.prepare.preparation import Preparation
from clustervet.selection.model import Grouping

RESAMPLES = 10
RESAMPLED_ROWS = 3000
_SURELY_CHECKED = 1000  # rows, even of a wide table; each column needs values among them
MOST_PASSES = 12  # over all the rows; a fit to the sample is already close
SAME_GROUPS = 0.95  # of the sample's labels, for a refit still to be the answer that was vetted


def stability(answer: Answer) -> tuple[list[float], float]:
    """Each group's bootstrap Jaccard, and the mean for as many slices of one group."""
    study, grouping = answer.study, answer.grouping
    rows = some_rows(answer.labels, RESAMPLED_ROWS)
    jaccard = partial(bootstrap_jaccard, n_resamples=RESAMPLES, seed=study.seed)
    if (grouping.landmarks is None and answer.basis != "borders") or grouping.is_plain:
        method = partial(_regrouped, grouping, study.seed)
    else:
        method = partial(_divided, grouping.mixture, study.seed)
    single = study.simulate_one_group(0, len(rows))
    spec = grouping.mixture.spec if grouping.is_plain else MixtureSpec(answer.k, "EII")
    slices = Grouping.of(fit_mixture(single, spec, n_starts=1, tol=TOLERANCE, seed=study.seed))
    baseline = jaccard(partial(_regrouped, slices, study.seed), single, slices.assign(single))
    return jaccard(method, study.Z[rows], answer.labels[rows]).tolist(), float(baseline.mean())


def check_shape(inquiry: Inquiry, mixture: Mixture | None) -> PredictiveCheck | None:
    """The predictive check of `mixture`, or for None of the copula. None if rows are too few."""
    sample, preparation = inquiry.sample, inquiry.preparation
    if np.count_nonzero(~np.isnan(sample.observed[:_SURELY_CHECKED]), axis=0).min() < FEWEST_ROWS:
        return None

    def fit(rows: np.ndarray) -> Simulator:
        Z = preparation.apply(sample.smoothed(rows))
        return _InUsersUnits(preparation, _refit(mixture, Z) if mixture else fit_one_group(Z))

    return check_model(
        fit, sample.observed, inquiry.names, resolution=sample.steps, seed=sample.seed
    )


def on_all_rows(inquiry: Inquiry, answer: Answer) -> Grouping:
    """The answer's mixture, refitted to the whole table where the search saw only a sample."""
    sample, preparation, grouping = inquiry.sample, inquiry.preparation, answer.grouping
    by_components = answer.k > 1 and grouping.landmarks is None
    # The sample's spikes were spread out. Those of the whole table would collapse a component.
    if not sample.is_partial or not by_components or sample.spiked.any():
        return grouping
    steps = preparation.transform.stretched(sample.steps[sample.order])
    table = FitTable(
        inquiry.rows.transformed(preparation.apply),
        resolution=steps if preparation.projection is None and steps.any() else None,
    )
    fit = refit_mixtures(table, [grouping.mixture], TOLERANCE, MOST_PASSES)[0]
    refitted = replace(grouping, mixture=fit)
    if fit.failure or (refitted.assign(answer.study.Z) == answer.labels).mean() < SAME_GROUPS:
        return grouping
    return refitted


class _InUsersUnits(NamedTuple):
    preparation: Preparation
    model: Simulator

    def simulate(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.preparation.invert(self.model.simulate(n, rng), rng)


def _refit(mixture: Mixture, Z: np.ndarray) -> Mixture:
    """`mixture` fitted to `Z`, or as it is if those rows cannot carry it."""
    fit = fit_mixture(Z, mixture.spec, start=mixture, tol=TOLERANCE)
    return mixture if fit.failure else fit


def _regrouped(grouping: Grouping, seed: int, Z: np.ndarray) -> Assign:
    """The better of a fit from where the mixture stands and, for plain groups, a fresh one."""
    table, spec = FitTable(Z), grouping.mixture.spec
    fits = [fit_mixture(table, spec, start=grouping.mixture, tol=TOLERANCE)]
    if grouping.is_plain and len(Z) > spec.k:
        fits.append(fit_mixture(table, spec, n_starts=1, tol=TOLERANCE, seed=seed))
    fit = best_of(fits)
    return _no_groups if fit.failure else replace(grouping, mixture=fit).assign


def _divided(mixture: Mixture, seed: int, Z: np.ndarray) -> Assign:
    study = Study(Z, seed)
    division = divide(study, study.islands_given_groups, _refit(mixture, Z))
    return partial(nearest_label, Z, division.labels)


def _no_groups(Z: np.ndarray) -> np.ndarray:
    return np.full(len(Z), -1)
