"""Variational Bayes for Gaussian mixtures, with moves that delete and merge components."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import betaln

from clustervet.errors import InputError
from clustervet.kernels.racing import HEATS
from clustervet.kernels.rules import DIRICHLET, STICK_BREAKING, Prior
from clustervet.mixture.climbing import MOST_STEPS, TOLERANCE, Climb
from clustervet.mixture.density import Density, as_matrices, as_stack, layout_of
from clustervet.mixture.posterior import Posterior, Priors
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import Start, k_means_starts, pool_components
from clustervet.mixture.table import FitTable, as_table

CONJUGATE_SHAPES = ("VII", "VVI", "EEE", "VVV")
DEFAULT_PRIORS = Priors()

_MERGES_TRIED, _DELETIONS_TRIED = 3, 2
_TRIAL_STEPS = 6  # in which a move must overtake the fit that it changes
_SAME_HILL = (
    0.1  # nats: a fit that has gained less since its moves failed would see them fail again
)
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

    The best of `starts`, by default one from k-means, is improved by moves. `tol=0` runs exactly
    `max_iter` steps of plain coordinate ascent. For `rescue`, see `Climb`.
    """
    table = as_table(data, weights, resolution)
    spec = MixtureSpec(k, shape)
    if priors.full and spec.shape not in CONJUGATE_SHAPES:
        raise InputError(
            f"The shape {shape} has no conjugate prior. Use full, tied, diag or spherical, or the "
            "weights-only variant."
        )
    priors = _complete(priors, table, spec)
    prior = _kernel_prior(priors, table, spec)
    starts = starts or k_means_starts(table.sample(seed), spec, 1, seed)
    rough = max(tol, _ROUGH_TOLERANCE) if tol else 0.0

    def begin(*starts: Start) -> Climb:
        return Climb(table, spec, starts, rough, prior, rescue=rescue, finalists=len(starts))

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
            if not best.converged or best.objective - tried_at < _SAME_HILL:
                break
            better = _better_move(best, begin, priors)
            if better is None:
                tried_at = best.objective
                break
            best, shown = better, len(better.objectives) - 1
    return _posterior(best, priors, np.array(elbos))


def _better_move(climb: Climb, begin: Callable[[Start], Climb], priors: Priors) -> Climb | None:
    """The first move that raises the ELBO, if one does."""
    table, groups = climb.table, climb.summary()
    for start in chain(_moves(groups, table), [groups] * priors.process):
        if priors.process:
            order = _stick_order(start.weights * table.weight, priors.concentration)
            if start is groups and np.allclose(groups.weights[order], groups.weights, atol=1e-6):
                break
            start = Start(start.weights[order], start.means[order], start.covariances[order])
        trial = begin(start).run(HEATS[0])
        if trial.may_reach(climb.objective):
            trial.run(_TRIAL_STEPS)
        if trial.objective > climb.objective + TOLERANCE * table.weight:
            return trial
    return None


def _moves(start: Start, table: FitTable) -> Iterator[Start]:
    """Merge the closest pairs, then delete the smallest components."""
    live = np.flatnonzero(start.weights * table.effective_rows > 0.5)
    if len(live) > 1:
        for kept, lost in live[_closest_pairs(start, live, table)[:_MERGES_TRIED]]:
            yield _merged(start, kept, lost)
        for lost in live[np.argsort(start.weights[live])[:_DELETIONS_TRIED]]:
            weights = start.weights.copy()
            weights[lost] = 0.0
            yield start._replace(weights=weights)


def _closest_pairs(start: Start, live: np.ndarray, table: FitTable) -> np.ndarray:
    """Pairs of positions in `live`, by the gap between means over the spread along that gap."""
    scales = np.sqrt(table.variances)
    means = start.means[live] / scales
    gaps = means[:, None] - means
    covariances = start.covariances[live]
    if covariances.shape[1] == 1:
        spreads = (gaps**2 * covariances / table.variances).sum(axis=2)
    else:
        spreads = ((gaps / scales) @ covariances * (gaps / scales)).sum(axis=2)
    first, second = np.nonzero(np.tri(len(live), k=-1, dtype=bool).T)
    lengths = (gaps[first, second] ** 2).sum(axis=1)
    order = np.argsort(lengths**2 / (np.abs(spreads + spreads.T)[first, second] + 1e-300))
    return np.column_stack([first[order], second[order]])


def _merged(start: Start, kept: int, lost: int) -> Start:
    weights, means, covariances = start.weights.copy(), start.means.copy(), start.covariances.copy()
    pair = np.array([kept]), np.array([lost])
    weights[pair[0]], means[pair[0]], covariances[pair[0]] = pool_components(start, *pair)
    weights[lost] = 0.0
    return Start(weights, means, covariances)


def _stick_order(counts: np.ndarray, concentration: Any) -> np.ndarray:
    """The order that stick-breaking likes best: largest first, or else it takes the stick's end."""

    def log_prior(order: np.ndarray) -> float:
        later = counts.sum() - np.cumsum(counts[order])
        return betaln(1 + counts[order], concentration + np.maximum(later, 0))[:-1].sum()

    falling = np.argsort(-counts, kind="stable")
    return falling if concentration <= 1 else max(falling, np.roll(falling, -1), key=log_prior)


def _complete(priors: Priors, table: FitTable, spec: MixtureSpec) -> Priors:
    d, covariance = table.n_columns, priors.covariance
    if priors.dof is not None and priors.dof <= d - 1:
        raise InputError(
            f"The prior's degrees of freedom must exceed {d - 1}, not be {priors.dof}."
        )
    if covariance is None:
        covariance = np.diag(table.variances)
        if spec.shape[2] != "I":
            start = Start(np.ones(1), table.centre[None], covariance[None])
            whole = Climb(table, MixtureSpec(1), [start], rescue=True)
            covariance = whole.run(MOST_STEPS if table.has_gaps else 0).summary().covariances[0]
        n_rows = max(table.effective_rows, 2)
        covariance = covariance * (n_rows / (n_rows - 1))
    if spec.shape == "VII":
        covariance = np.eye(d) * np.trace(covariance) / d
    return priors._replace(
        concentration=priors.concentration or 1 / spec.k,
        mean_precision=priors.mean_precision or 1.0,
        mean=table.centre if priors.mean is None else priors.mean,
        dof=d if priors.dof is None else priors.dof,
        covariance=covariance,
    )


def _kernel_prior(priors: Any, table: FitTable, spec: MixtureSpec) -> Prior:
    layout = layout_of(spec.letters(table.n_columns))
    scale = np.array(as_stack(priors.covariance[None], layout), np.float64, order="C")
    try:
        root = np.linalg.cholesky(as_matrices(scale)[0])
    except np.linalg.LinAlgError:
        raise InputError(
            "The covariance prior is not positive definite. If it comes from the data, a column is "
            "redundant and the variance floor is 0."
        ) from None
    return Prior(
        STICK_BREAKING if priors.process else DIRICHLET,
        float(priors.concentration),
        float(priors.mean_precision * priors.full),
        float(priors.dof),
        priors.mean - table.centre,
        scale[0],
        2 * float(np.log(root.diagonal()).sum()),
    )


def _posterior(climb: Climb, priors: Priors, elbos: np.ndarray) -> Posterior:
    state, progress = climb.state, climb.progress
    assignments = -progress["entropy"] - state.moments.counts[:-1] @ state.log_weights[:-1]
    penalties = {
        "assignments_penalty": float(assignments),
        "weights_penalty": float(progress["weights_penalty"]),
        "gaussians_penalty": float(progress["gaussian_penalty"]),
    }
    return Posterior(
        priors,
        climb.counts[:-1].copy(),
        climb.mixture(),
        Density(state.components, climb.table.centre, None),
        climb.summary(used=True),
        climb.objective,
        {"fit": climb.objective + sum(penalties.values()), **penalties},
        elbos,
    )
