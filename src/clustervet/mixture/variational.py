"""Variational Bayes for mixtures, with moves that delete and merge components."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import betaln

from clustervet.errors import InputError
from clustervet.kernels.short_em import ROUND_STEPS
from clustervet.mixture.em import MOST_STEPS, TOLERANCE, EMRun
from clustervet.mixture.families.discrete import Discrete
from clustervet.mixture.parameters import Priors, Start
from clustervet.mixture.posterior import Posterior
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import first_starts, merge_components
from clustervet.mixture.table import FitTable, as_table, weighted_rows

CONJUGATE_SHAPES = ("VII", "VVI", "EEE", "VVV")
DEFAULT_PRIORS = Priors()

_MERGES_TRIED, _DELETIONS_TRIED = 3, 2
_TRIAL_STEPS = 6  # in which a move must overtake the fit that it changes
_SAME_OPTIMUM = 0.1  # a fit that has gained less since its moves failed would see them fail again
_ROUGH_TOLERANCE = 1e-3  # moves are quicker than waiting for a component to fade


def fit_variational(
    data: Any,
    k: int,
    shape: str = "VVV",
    priors: Priors = DEFAULT_PRIORS,
    *,
    starts: Sequence[Start] = (),
    weights: Any = None,
    resolution: Any = None,
    tol: float = TOLERANCE,
    max_iter: int = MOST_STEPS,
    seed: int = 0,
    rescue: bool = False,
) -> Posterior:
    """Fit at most `k` components; those that the data do not support lose their weight.

    The best of `starts`, by default `first_starts`, is improved by moves. `tol=0` runs exactly
    `max_iter` steps of plain coordinate ascent. For `rescue`, see `EMRun`.
    """
    table = as_table(data, weights, resolution)
    spec = MixtureSpec(k, shape)
    if priors.full and table.n_measurements and spec.shape not in CONJUGATE_SHAPES:
        raise InputError(
            f"The shape {shape} has no conjugate prior. Use full, tied, diag or spherical, or the "
            "weights-only variant."
        )
    priors = _complete(priors, table, spec)
    finalists = len(starts) or 1
    starts = starts or first_starts(table.sample(seed), spec, 1, seed)
    rough = max(tol, _ROUGH_TOLERANCE) if tol else 0.0

    def begin(*starts: Start) -> EMRun:
        return EMRun(table, spec, starts, rough, priors, rescue=rescue, finalists=finalists)

    best = begin(*starts).run(max_iter)
    elbos: list[float] = []
    shown = 0  # steps of `best` that are in `elbos`, or that came before it took the lead
    tried_at = -math.inf  # the ELBO that moves last failed to raise
    for tolerance in (rough, tol):
        for _ in range(k + 1):
            best.tighten(tolerance)
            best.run(max_iter)
            elbos.extend(best.objectives[shown:])
            shown = len(best.objectives)
            if not best.converged or best.objective - tried_at < _SAME_OPTIMUM:
                break
            better = _better_move(best, begin, priors)
            if better is None:
                tried_at = best.objective
                break
            best, shown = better, len(better.objectives) - 1
    return _posterior(best, priors, np.array(elbos))


def _better_move(fit: EMRun, begin: Callable[[Start], EMRun], priors: Priors) -> EMRun | None:
    """The first move that raises the ELBO, if one does."""
    table, groups = fit.table, fit.summary()
    for start in chain(_moves(groups, table), [groups] * priors.process):
        if priors.process:
            order = _stick_order(start.weights * table.weight, priors.concentration)
            if start is groups and np.allclose(groups.weights[order], groups.weights, atol=1e-6):
                break
            start = start.take(order)
        trial = begin(start).run(ROUND_STEPS[0])
        if trial.may_reach(fit.objective):
            trial.run(_TRIAL_STEPS)
        if trial.objective > fit.objective + TOLERANCE * table.weight:
            return trial
    return None


def _moves(start: Start, table: FitTable) -> Iterator[Start]:
    """Merge the closest pairs, then delete the smallest components."""
    live = np.flatnonzero(start.weights * table.effective_rows > 0.5)
    if len(live) > 1:
        for kept, lost in live[_closest_pairs(start, live, table)[:_MERGES_TRIED]]:
            yield merge_components(start, kept, lost)
        for lost in live[np.argsort(start.weights[live])[:_DELETIONS_TRIED]]:
            weights = start.weights.copy()
            weights[lost] = 0.0
            yield start._replace(weights=weights)


def _closest_pairs(start: Start, live: np.ndarray, table: FitTable) -> np.ndarray:
    """Pairs of positions in `live`, by the squared difference of their means over its variance."""
    variances = table.variances[table.measured]
    scales = np.sqrt(variances)
    means = start.means[live] / scales
    shifts = means[:, None] - means
    covariances = start.covariances[live]
    if covariances.shape[1] == 1:
        spreads = (shifts**2 * covariances / variances).sum(axis=2)
    else:
        spreads = ((shifts / scales) @ covariances * (shifts / scales)).sum(axis=2)
    first, second = np.nonzero(np.tri(len(live), k=-1, dtype=bool).T)
    lengths = (shifts[first, second] ** 2).sum(axis=1)
    distances = lengths**2 / (np.abs(spreads + spreads.T)[first, second] + 1e-300)
    for part in start.discrete.values():
        one, other = part[live[first]], part[live[second]]
        distances += ((one - other) ** 2 / (one + other + 1e-300)).sum(axis=1)
    order = np.argsort(distances)
    return np.column_stack([first[order], second[order]])


def _stick_order(counts: np.ndarray, concentration: Any) -> np.ndarray:
    """The order that stick-breaking likes best: largest first, or else it takes the stick's end."""

    def log_prior(order: np.ndarray) -> float:
        later = counts.sum() - np.cumsum(counts[order])
        return betaln(1 + counts[order], concentration + np.maximum(later, 0))[:-1].sum()

    falling = np.argsort(-counts, kind="stable")
    return falling if concentration <= 1 else max(falling, np.roll(falling, -1), key=log_prior)


def _complete(priors: Priors, table: FitTable, spec: MixtureSpec) -> Priors:
    if not (priors.level_concentration > 0 and priors.rate_shape > 0):
        raise InputError("The priors' level_concentration and rate_shape must be above 0.")
    d, covariance, centre = table.n_measurements, priors.covariance, table.centre[table.measured]
    if priors.dof is not None and priors.dof <= d - 1:
        raise InputError(
            f"The prior's degrees of freedom must exceed {d - 1}, not be {priors.dof}."
        )
    if covariance is None:
        covariance = np.diag(table.variances[table.measured])
        if d and spec.shape[2] != "I":
            start = Start(np.ones(1), centre[None], covariance[None])
            whole = EMRun(_without_wild_rows(table), MixtureSpec(1), [start], rescue=True)
            covariance = (
                whole.run(MOST_STEPS if table.has_missing_measurements else 0)
                .summary()
                .covariances[0]
            )
        n_rows = max(table.effective_rows, 2)
        covariance = covariance * (n_rows / (n_rows - 1))
    if d and spec.shape == "VII":
        covariance = np.eye(d) * np.trace(covariance) / d
    return priors._replace(
        concentration=priors.concentration or 1 / spec.k,
        mean_precision=priors.mean_precision or 1.0,
        mean=centre if priors.mean is None else priors.mean,
        dof=d if priors.dof is None else priors.dof,
        covariance=covariance,
    )


def _without_wild_rows(table: FitTable) -> FitTable:
    if not (table.bulk and table.bulk.is_swamped.any()):
        return table
    values, weights = weighted_rows(table.sample(0).rows)
    is_kept = ~table.bulk.is_wild(values)
    return table.with_rows(values[is_kept], weights[is_kept])


def _posterior(fit: EMRun, priors: Priors, elbos: np.ndarray) -> Posterior:
    progress, last, used = fit.progress, fit.arrays()[0][1], fit.arrays(used=True)
    assignments = -progress["entropy"] - last.counts[:-1] @ last.expected_log_weights[:-1]
    components = "components_penalty" if fit.table.columns.has_discrete else "gaussians_penalty"
    penalties = {
        "assignments_penalty": float(assignments),
        "weights_penalty": float(progress["weights_penalty"]),
        components: float(progress["components_penalty"]),
    }
    return Posterior(
        priors,
        used[0][1].counts[:-1].copy(),
        fit.mixture(),
        fit.density(),
        fit.summary(used=True),
        fit.objective,
        {"fit": fit.objective + sum(penalties.values()), **penalties},
        elbos,
        {
            family.type: (*family.read_sums(arrays), fit.table.margins[family.type])
            for family, arrays in used
            if isinstance(family, Discrete)
        },
    )
