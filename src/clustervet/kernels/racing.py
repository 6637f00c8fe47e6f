"""A race among rival starts of one model: each takes a few steps, and only the leaders go on.

On one block of rows a whole race is one compiled call, so threads need not share the interpreter.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import types

from clustervet.kernels.ascent import NEW, PAUSED, State, advance
from clustervet.kernels.jit import lean_kernel, shared
from clustervet.kernels.linking import caller
from clustervet.kernels.records import Components, Scratch, Tiles, components_at, moments_in
from clustervet.kernels.rules import Prior
from clustervet.kernels.shapes import Geometry

HEATS = (2, 6, 18)  # steps after which the rivals are judged
PATIENCE = 20  # a fit is behind for good if this many steps at its pace would not close the gap
ALL = -1
_TIE = 1e-9  # nats a row: the earlier start wins a tie, so that rounding cannot renumber the groups

RACE = np.dtype(
    [
        ("finalists", "i8"),
        ("most_steps", "i8"),
        ("heat", "i8"),
        ("winner", "i8"),
        ("accumulate", "i8"),  # the address of the pass
        ("rule", "i8"),  # and that of the M-step for means and covariances
    ]
)

_accumulate = caller(types.none)


class Field(NamedTuple):
    """The `State` of each rival. From `progress` on, arrays have a first axis for the rivals."""

    race: np.ndarray  # one RACE record
    prior: Prior
    floor: np.ndarray
    letters: tuple[int, int, int]
    progress: np.ndarray
    components: Components
    summaries: np.ndarray  # (rivals, 5, moments): the present moments, then their history
    memories: np.ndarray  # (rivals, 2, volumes and axes): the present one, then the one kept
    spreads: np.ndarray
    turned: np.ndarray
    log_weights: np.ndarray
    objectives: np.ndarray


@shared
def state_of(field: Field, rival: int) -> State:
    """Views of one rival's arrays."""
    components, memory = components_at(field.components, rival), field.memories[rival, 0]
    k, d = components.means.shape
    volume, shape, orientation = field.letters
    axes = memory[k:].reshape(((len(memory) - k) // (d * d), d, d))
    spreads, turned = field.spreads[rival], field.turned[rival]
    return State(
        field.progress[rival:],
        field.prior,
        Geometry(volume, shape, orientation, memory, memory[:k], axes, spreads, turned),
        components,
        moments_in(field.summaries[rival, 0], components),
        field.log_weights[rival],
        field.floor,
        field.summaries[rival][1:],
        field.memories[rival, 1],
        field.objectives[rival],
    )


@lean_kernel
def climb(field: Field, only: int, tiles: Tiles, scratch: Scratch) -> bool:
    """Run the whole race on one block of rows or, unless `only` is ALL, that rival's heat.

    With `NO_TILES` it returns True whenever the rival needs a pass. The caller then writes the
    moments of all its blocks to the rival's state, and calls again.
    """
    while only != ALL or judge(field.race, field.progress):
        for rival in range(max(only, 0), len(field.progress) if only == ALL else only + 1):
            state = state_of(field, rival)
            while advance(state, field.race[0].rule):
                if len(tiles.values) == 0:
                    return True
                _accumulate(
                    field.race[0].accumulate, (tiles, state.components, scratch, state.moments)
                )
        if only != ALL:
            break
    return False


@lean_kernel
def judge(races: np.ndarray, rivals: np.ndarray) -> bool:
    """Raise the step limits of those that are to run next. Returns False once there is a winner."""
    race = races[0]
    if race.heat < len(HEATS):
        # The bar is the score of the last rival that would now reach the final.
        bar, contenders = math.inf, 0
        for rival in rivals:
            ahead = 0
            for other in rivals:
                ahead += other.score > rival.score
            if ahead < race.finalists and rival.score < bar:
                bar = rival.score
        for rival in rivals:
            contenders += rival.status == NEW or rival.score + PATIENCE * rival.gain >= bar
        if contenders > race.finalists:
            for rival in rivals:
                if rival.status == NEW or rival.score + PATIENCE * rival.gain >= bar:
                    rival.step_limit = min(HEATS[race.heat], race.most_steps)
            race.heat += 1
            return True
        race.heat = len(HEATS)

    vacancies = 0
    while True:
        running, waiting, race.winner = False, -1, -1
        for i in range(len(rivals)):
            rival = rivals[i]
            score = rival.score - _TIE * rival.weight
            if rival.finalist:
                rival.step_limit = race.most_steps
                running |= rival.status <= PAUSED and rival.steps <= race.most_steps
                if race.winner < 0 or score > rivals[race.winner].score:
                    race.winner = i
            elif waiting < 0 or score > rivals[waiting].score:
                waiting = i
        if not running and (race.winner < 0 or rivals[race.winner].score == -math.inf):
            vacancies = vacancies or race.finalists  # none has run yet, or all have failed
        if vacancies == 0 or waiting < 0:
            return running
        rivals[waiting].finalist = True
        vacancies -= 1
