"""The one fit loop: what to do after each pass.

EM maps summarised moments to summarised moments. After every two steps the loop leaps along their
trend (SQUAREM; Varadhan and Roland 2008) and keeps the leap only if the objective rose. Leaping in
moments, not parameters, means that the M-step still enforces every shape and every prior.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from clustervet.kernels.algebra import copy
from clustervet.kernels.jit import inlined, routine
from clustervet.kernels.linking import caller
from clustervet.kernels.records import (
    COUNTS,
    DOUBT,
    ENTROPY,
    LOG_LIKELIHOOD,
    TAILS,
    Components,
    Moments,
)
from clustervet.kernels.rules import HIGHEST_DOF, Prior, fit_weights
from clustervet.kernels.shapes import VARYING, Geometry

NEW, RUNNING, PAUSED, CONVERGED, COLLAPSED = range(5)

_FIRST_ROUNDS, _LATER_ROUNDS = 30, 2  # turns taken within an M-step that has no closed form
_LEAP_GROWTH = 4.0
_STANDSTILL = 1e-3  # a single step that gains this share of the tolerance ends the fit
_APART = 0.01  # nats a row: groups with less entropy than this hardly overlap
_EMPTY = 1e-12  # the share of the rows below which a component has none

_apply_rule = caller(types.float64)

PROGRESS = np.dtype(
    [
        ("status", "i8"),
        ("steps", "i8"),  # passes that raised the objective
        ("step_limit", "i8"),
        ("phase", "i8"),  # 0 and 1 are plain steps, 2 is the leap
        ("quiet_cycles", "i8"),
        ("certain", "i8"),  # whether the step under way cannot lower the objective
        ("finalist", "i8"),
        ("closed_form", "i8"),  # whether the M-step is exact, so that equal summaries end the fit
        ("tolerance", "f8"),  # in nats, for the whole table
        ("weight", "f8"),  # of all the rows
        ("floor_limit", "f8"),  # how many directions may rest on the variance floor
        ("fewest_rows", "f8"),  # a component with fewer keeps its covariance
        ("least_count", "f8"),  # a fit that stops with a smaller component has failed
        ("longest_leap", "f8"),  # 0 turns leaps off
        ("leap", "f8"),
        ("dof_stride", "f8"),
        ("dof", "f8"),
        ("objective", "f8"),
        ("score", "f8"),  # the objective at the last stop, or minus infinity if that was a failure
        ("gain", "f8"),  # of the last step
        ("cycle_objective", "f8"),
        ("weights_penalty", "f8"),
        ("gaussian_penalty", "f8"),
        ("entropy", "f8"),
        ("doubt", "f8"),
    ]
)


class State(NamedTuple):
    """A fit under way. Whenever it stops, `components` are those that scored `objective`."""

    progress: np.ndarray  # PROGRESS records, of which the first is this fit's
    prior: Prior
    geometry: Geometry
    components: Components
    moments: Moments
    log_weights: np.ndarray  # (K + 1,) expected, under a prior
    floor: np.ndarray  # (d,) variances near which a component has collapsed
    history: np.ndarray  # (4, moments) the cycle's three summaries, then the last one used
    memory: np.ndarray  # `geometry.memory` as of the last step that was kept
    objectives: np.ndarray  # the objective after each step, as far as there is room


@inlined
def advance(state: State, rule: int) -> bool:
    """Judge the last pass and set up the next. Returns whether there is to be one.

    A fit that is NEW or PAUSED holds a summary in `state.moments`; a RUNNING one, a pass's moments.
    """
    progress, moments, history = state.progress[0], state.moments, state.history
    components = state.components
    if progress.status == RUNNING:
        penalty = progress.weights_penalty + progress.gaussian_penalty
        objective = moments.totals[LOG_LIKELIHOOD] - penalty
        if objective >= progress.objective or progress.certain:
            _summarise(progress, state.geometry.volume, state.components, moments)
            copy(state.geometry.memory, state.memory)
            _keep(progress, objective, state.objectives)
            progress.certain = progress.dof == math.inf
            copy(moments.flat, history[progress.phase])
            if progress.status != COLLAPSED and _is_settled(progress, components, moments, history):
                progress.status = CONVERGED
        else:
            copy(history[progress.phase], moments.flat)
            _retreat(progress, moments)
            copy(moments.flat, history[0])
            copy(state.memory, state.geometry.memory)
        if progress.status != RUNNING:
            progress.score = progress.objective
            for k in range(len(moments.pulls)):
                if progress.status == COLLAPSED or moments.counts[k] < progress.least_count:
                    progress.score = -math.inf
            return False
    elif progress.status == NEW:
        copy(moments.flat, history[0])
    elif progress.status != PAUSED or progress.steps > progress.step_limit:
        return False

    rounds = _FIRST_ROUNDS if progress.status == NEW else _LATER_ROUNDS
    progress.status = RUNNING
    leap = (
        _leap_length(progress, state.components, moments, history) if progress.phase == 2 else 1.0
    )
    while True:
        if progress.phase == 2:
            _extrapolate(history, leap, moments)
        progress.weights_penalty = fit_weights(state.prior, moments.counts, state.log_weights)
        copy(state.log_weights, components.offsets)
        progress.gaussian_penalty = _apply_rule(
            rule, (state.prior, state.geometry, moments, components, rounds)
        )
        if progress.gaussian_penalty < math.inf and not _has_collapsed(
            progress, components, state.floor
        ):
            progress.certain = progress.certain and leap == 1.0
            copy(moments.flat, history[3])
            return True
        if leap == 1.0:
            progress.status, progress.score = COLLAPSED, -math.inf
            return False
        copy(state.memory, state.geometry.memory)
        leap = 0.5 * leap if leap > 3.0 else 1.0


@routine
def _keep(progress: Any, objective: float, objectives: np.ndarray) -> None:
    """Record a step, and stop after two quiet cycles in a row: one alone may be a plateau."""
    gain = objective - progress.objective
    progress.objective = objective
    if progress.steps < len(objectives):
        objectives[progress.steps] = objective
    progress.steps += 1
    if progress.phase == 2:
        _end_cycle(progress)
    # Where gains fall fast and the last leap was short, little more than the last gain is left.
    fast = gain < 0.25 * progress.gain and progress.leap < 2.0 and progress.steps > 2
    still = progress.phase != 2 and abs(gain) < (0.25 if fast else _STANDSTILL) * progress.tolerance
    progress.gain = gain
    progress.phase = (progress.phase + 1) % 3
    if not abs(objective) < math.inf:
        progress.status = COLLAPSED
    elif progress.tolerance > 0.0 and (still or progress.quiet_cycles >= 2):
        progress.status = CONVERGED
    elif progress.steps > progress.step_limit:
        progress.status = PAUSED


@routine
def _is_settled(
    progress: Any, components: Components, summary: Moments, history: np.ndarray
) -> bool:
    """Whether the groups lie so far apart that the last pass found the summary it was made from.

    The next pass would then gain nothing, and need not be made.
    """
    if (
        not progress.closed_form
        or progress.steps < 2
        or progress.entropy > _APART * progress.weight
    ):
        return False
    for i in range(len(summary.flat)):
        summary.flat[i] -= history[3, i]
    length = _squared_length(progress, components, summary, history[progress.phase])
    copy(history[progress.phase], summary.flat)
    return length < _STANDSTILL * progress.tolerance


@routine
def _retreat(progress: Any, summary: Moments) -> None:
    """After a fall, be less bold, and take the step that is sure to rise."""
    if progress.phase == 2:
        progress.longest_leap = min(progress.longest_leap, max(1.0, progress.leap / _LEAP_GROWTH))
        _end_cycle(progress)
    else:
        progress.dof_stride *= 0.5
    summary.totals[TAILS] = 1.0 / progress.dof
    progress.phase = 0
    progress.certain = True


@routine
def _end_cycle(progress: Any) -> None:
    quiet = progress.objective - progress.cycle_objective < progress.tolerance
    progress.quiet_cycles = progress.quiet_cycles + 1 if quiet else 0
    progress.cycle_objective = progress.objective


@routine
def _summarise(progress: Any, volume: int, components: Components, moments: Moments) -> None:
    """Turn moments about the old means into means and scatters.

    A Student-t's scatter is divided by its pull, not its count, or by the same ratio for all where
    volumes are equal. That is EM in an expanded model, and much quicker (Liu, Rubin and Wu 1998).
    """
    n_components, r, d = moments.second.shape
    first, second, totals = moments.first, moments.second, moments.totals
    progress.entropy, progress.doubt = totals[ENTROPY], totals[DOUBT]
    all_counts = all_pulls = 0.0
    for k in range(n_components):
        all_counts += moments.counts[k]
        all_pulls += moments.pulls[k]
    for k in range(n_components):
        count, pull = moments.counts[k], moments.pulls[k]
        divisor = pull if volume == VARYING else count * (all_pulls / all_counts)
        empty = count <= _EMPTY * progress.weight
        for j in range(d):
            first[k, j] = 0.0 if empty else first[k, j] / pull
        for i in range(d):
            row = i if r == d else 0
            for j in range(0 if r == d else i, i + 1):
                blur = components.blur[j] if i == j else 0.0
                value = (second[k, row, j] + pull * (blur - first[k, i] * first[k, j])) / divisor
                if empty or count < progress.fewest_rows:
                    value = components.covariances[k, row, j]
                second[k, row, j] = value
                if r == d:
                    second[k, j, i] = value
        for j in range(d):
            first[k, j] += components.means[k, j]

    # EM's own step for the degrees of freedom crawls, so take one of Fisher scoring in 1/dof.
    dof = progress.dof = components.dofs[0]
    if dof < math.inf:
        information = all_counts * _dof_information(dof, d)
        step = -progress.dof_stride * 0.5 * totals[TAILS] / (information * dof * dof)
        totals[TAILS] = min(max(1.0 / dof + step, 1.0 / HIGHEST_DOF), 0.1 + 2.0 / dof)


@routine
def _dof_information(dof: float, d: int) -> float:
    """The Fisher information about a d-variate Student-t's degrees of freedom, in one row."""
    trigammas = 0.0
    for sign in (1.0, -1.0):
        x = 0.5 * dof if sign > 0.0 else 0.5 * (dof + d)
        while x < 12.0:
            trigammas += sign / (x * x)
            x += 1.0
        y = 1.0 / x
        trigammas += sign * y * (1.0 + y * (0.5 + y * (1 / 6 - y * y * (1 / 30 - y * y / 42))))
    return 0.25 * trigammas - d * (dof + d + 4.0) / (2.0 * dof * (dof + d) * (dof + d + 2.0))


@routine
def _leap_length(
    progress: Any, components: Components, summary: Moments, history: np.ndarray
) -> float:
    """The length of the first step over that of the change between steps. Spoils `summary`."""
    step = bend = 0.0
    for bending in range(2):
        for i in range(len(summary.flat)):
            change = history[1, i] - history[0, i]
            summary.flat[i] = history[2, i] - history[1, i] - change if bending else change
        step, bend = bend, _squared_length(progress, components, summary, history[2])
    leap = math.sqrt(step / bend) if bend > 0.0 else 1.0
    if leap >= progress.longest_leap:
        leap = progress.longest_leap
        progress.longest_leap *= _LEAP_GROWTH
    progress.leap = leap if leap > 1.0 else 1.0
    return progress.leap


@routine
def _squared_length(
    progress: Any, components: Components, change: Moments, at: np.ndarray
) -> float:
    """The size of a `change` to the summary `at`: about twice what it would gain, in nats.

    It is measured in each component's own deviations, so that units do not matter.
    """
    n_components, r, d = change.second.shape
    length = progress.weight * change.totals[TAILS] ** 2
    for k in range(n_components):
        covariance, second = components.covariances[k], change.second[k]
        own = 0.0
        for j in range(d):
            inverse = 1.0 / covariance[j if r == d else 0, j]
            own += change.first[k, j] ** 2 * inverse
            for i in range(r):
                other = covariance[i, i if r == d else j]
                own += 0.5 * (second[i, j] * inverse) * (second[i, j] / other)
        count = at[COUNTS + k] + _EMPTY * progress.weight
        length += count * own + change.counts[k] ** 2 / count
    return length


@routine
def _extrapolate(history: np.ndarray, leap: float, summary: Moments) -> None:
    """A leap of 1 lands on the plain step, `history[2]`."""
    if leap == 1.0:
        copy(history[2], summary.flat)
        return
    for i in range(len(summary.flat)):
        change = history[1, i] - history[0, i]
        bend = history[2, i] - history[1, i] - change
        summary.flat[i] = history[0, i] + leap * (2.0 * change + leap * bend)
    for k in range(len(summary.counts)):  # a fading component fades faster, but does not go below 0
        summary.counts[k] = max(summary.counts[k], 0.1 * history[2, COUNTS + k])


@routine
def _has_collapsed(progress: Any, components: Components, floor: np.ndarray) -> bool:
    """Whether a component rests on the variance floor in more directions than is allowed."""
    n_components, r, d = components.factors.shape
    for k in range(n_components):
        on_floor = 0.0
        for i in range(r):
            for j in range(d):
                on_floor += components.factors[k, i, j] ** 2 * floor[j]
        if on_floor > progress.floor_limit:
            return True
    return False
