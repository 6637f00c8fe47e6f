"""The one fit loop: what to do after each pass. It knows the families only by their parts.

EM maps a summary of the statistics to the next. After every two steps the loop extrapolates their
trend (SQUAREM; Varadhan and Roland 2008), and keeps that step only if the objective rose. Since it
extrapolates summaries, not parameters, the M-step still enforces every constraint and prior.
"""

import math
from typing import Any

import numpy as np

from clustervet.kernels.algebra import copy, keep_positive
from clustervet.kernels.jit import inlined, routine
from clustervet.kernels.linking import call
from clustervet.kernels.records import (
    CLASSIFICATION_ENTROPY,
    COLLAPSED,
    CONVERGED,
    EMPTY,
    ENTROPY,
    LOG_LIKELIHOOD,
    M_STEP,
    NEW,
    PAUSED,
    RUNNING,
    SQUARED_LENGTH,
    SUMMARISE,
    totals_in,
    weights_in,
)
from clustervet.kernels.weights import fit_weights

# The rows of a run's summaries: the present one, the three of the cycle, and the last one used.
PRESENT, FIRST, SECOND, THIRD, USED = range(5)

_STEP_GROWTH = 4.0
_STANDSTILL = 1e-3  # a single step that gains this share of the tolerance ends the fit
_APART = 0.01  # groups with less entropy a row than this hardly overlap


@routine
def advance(
    progress: Any,
    blocks: np.ndarray,
    parameters: np.ndarray,
    summaries: np.ndarray,
    objectives: np.ndarray,
) -> bool:
    """Judge the last pass and set up the next. Returns whether there is to be one.

    A run that is NEW or PAUSED holds a summary as its PRESENT; a RUNNING one, a pass's statistics.
    Whenever it stops, `parameters` are those that scored `progress.objective`.
    """
    summary = summaries[PRESENT]
    sums, counts = totals_in(blocks[0], summary)
    if progress.status == RUNNING:
        objective = sums[LOG_LIKELIHOOD] - (progress.weights_penalty + progress.components_penalty)
        if objective >= progress.objective or progress.certain:
            progress.log_likelihood, progress.entropy = sums[LOG_LIKELIHOOD], sums[ENTROPY]
            progress.classification_entropy = sums[CLASSIFICATION_ENTROPY]
            _each_family(SUMMARISE, blocks, parameters, summary, summary, progress)
            _keep(progress, objective, objectives)
            progress.certain = progress.monotone
            copy(summary, summaries[FIRST + progress.phase])
            if progress.status != COLLAPSED and _is_settled(
                progress, blocks, parameters, summaries
            ):
                progress.status = CONVERGED
        else:
            copy(summaries[FIRST + progress.phase], summary)
            _retreat(progress)
        if progress.status != RUNNING:
            progress.score = progress.objective
            for k in range(len(counts) - 1):
                if progress.status == COLLAPSED or counts[k] < progress.least_count:
                    progress.score = -math.inf
            return False
    elif progress.status > PAUSED or (
        progress.status != NEW and progress.steps > progress.step_limit
    ):
        return False

    progress.status = RUNNING
    extrapolating = progress.phase == 2
    length = _step_length(progress, blocks, parameters, summaries) if extrapolating else 1.0
    plain = summaries[THIRD if extrapolating else PRESENT]
    log_weights, expected_log_weights = weights_in(blocks[0], parameters)
    while True:
        if extrapolating:
            _extrapolate(summaries, length, counts, totals_in(blocks[0], plain).counts)
        progress.weights_penalty = fit_weights(
            progress.weights_prior, progress.concentration, counts, expected_log_weights
        )
        copy(expected_log_weights, log_weights)
        penalty = _each_family(M_STEP, blocks, parameters, summary, plain, progress)
        progress.components_penalty = penalty
        if penalty < math.inf:
            progress.certain = progress.certain and length == 1.0
            copy(summary, summaries[USED])
            if progress.phase == 0:
                copy(summary, summaries[FIRST])
            return True
        if length == 1.0:
            progress.status, progress.score = COLLAPSED, -math.inf
            return False
        length = 0.5 * length if length > 3.0 else 1.0


@routine
def _each_family(
    part: int,
    blocks: np.ndarray,
    parameters: np.ndarray,
    summary: np.ndarray,
    other: np.ndarray,
    progress: Any,
) -> float:
    """The sum of what each family's `part` returns."""
    result = 0.0
    for f in range(len(blocks)):
        if blocks[f, part]:
            result += call(blocks[f, part], (blocks[f], parameters, summary, other, progress))
    return result


@inlined
def _keep(progress: Any, objective: float, objectives: np.ndarray) -> None:
    """Record a step, and stop after two quiet cycles in a row: one alone may be a plateau."""
    gain = objective - progress.objective
    progress.objective = objective
    if progress.steps < len(objectives):
        objectives[progress.steps] = objective
    progress.steps += 1
    if progress.phase == 2:
        _end_cycle(progress)
    # Where gains fall fast and the last SQUAREM step was short, about the last gain is left.
    fast = gain < 0.25 * progress.gain and progress.step_length < 2.0 and progress.steps > 2
    still = progress.phase != 2 and abs(gain) < (0.25 if fast else _STANDSTILL) * progress.tolerance
    progress.gain = gain
    progress.phase = (progress.phase + 1) % 3
    if not abs(objective) < math.inf:
        progress.status = COLLAPSED
    elif progress.tolerance > 0.0 and (still or progress.quiet_cycles >= 2):
        progress.status = CONVERGED
    elif progress.steps > progress.step_limit:
        progress.status = PAUSED


@inlined
def _is_settled(
    progress: Any, blocks: np.ndarray, parameters: np.ndarray, summaries: np.ndarray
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
    summary, at = summaries[PRESENT], summaries[FIRST + progress.phase]
    for i in range(len(summary)):
        summary[i] -= summaries[USED, i]
    length = _squared_length(progress, blocks, parameters, summary, at)
    copy(at, summary)
    return length < _STANDSTILL * progress.tolerance


@inlined
def _retreat(progress: Any) -> None:
    """After a fall, be less bold, and take the step that is sure to rise."""
    if progress.phase == 2:
        shorter = max(1.0, progress.step_length / _STEP_GROWTH)
        progress.longest_step = min(progress.longest_step, shorter)
        _end_cycle(progress)
    else:
        progress.stride *= 0.5
    progress.phase = 0
    progress.certain = True


@routine
def _end_cycle(progress: Any) -> None:
    quiet = progress.objective - progress.cycle_objective < progress.tolerance
    progress.quiet_cycles = progress.quiet_cycles + 1 if quiet else 0
    progress.cycle_objective = progress.objective


@inlined
def _step_length(
    progress: Any, blocks: np.ndarray, parameters: np.ndarray, summaries: np.ndarray
) -> float:
    """The length of the first step over that of the change between steps. Spoils the PRESENT."""
    summary, step, bend = summaries[PRESENT], 0.0, 0.0
    for bending in range(2):
        for i in range(len(summary)):
            change = summaries[SECOND, i] - summaries[FIRST, i]
            summary[i] = summaries[THIRD, i] - summaries[SECOND, i] - change if bending else change
        step, bend = bend, _squared_length(progress, blocks, parameters, summary, summaries[THIRD])
    length = math.sqrt(step / bend) if bend > 0.0 else 1.0
    if length >= progress.longest_step:
        length = progress.longest_step
        progress.longest_step *= _STEP_GROWTH
    progress.step_length = length if length > 1.0 else 1.0
    return progress.step_length


@routine
def _squared_length(
    progress: Any, blocks: np.ndarray, parameters: np.ndarray, change: np.ndarray, at: np.ndarray
) -> float:
    """The size of a `change` to the summary `at`: about twice the log-likelihood it would gain."""
    length = _each_family(SQUARED_LENGTH, blocks, parameters, change, at, progress)
    changes, counts = totals_in(blocks[0], change).counts, totals_in(blocks[0], at).counts
    for k in range(len(counts) - 1):
        length += changes[k] * changes[k] / (counts[k] + EMPTY * progress.weight)
    return length


@inlined
def _extrapolate(
    summaries: np.ndarray, length: float, counts: np.ndarray, plain_counts: np.ndarray
) -> None:
    """A length of 1 lands on the plain step, the THIRD."""
    if length == 1.0:
        copy(summaries[THIRD], summaries[PRESENT])
        return
    for i in range(summaries.shape[1]):
        change = summaries[SECOND, i] - summaries[FIRST, i]
        bend = summaries[THIRD, i] - summaries[SECOND, i] - change
        summaries[PRESENT, i] = summaries[FIRST, i] + length * (2.0 * change + length * bend)
    keep_positive(counts, plain_counts)
