"""Short-EM rounds among the starts of one model: each takes a few steps, and the best go on.

On one block of rows the rounds are one compiled call, so threads need not share the interpreter.
"""

import math

import numpy as np

from clustervet.kernels.em import advance
from clustervet.kernels.jit import lean_kernel, routine
from clustervet.kernels.passes import accumulate
from clustervet.kernels.records import NEW, PAUSED, Batches

ROUND_STEPS = (2, 6, 18)  # steps after which the starts are compared
PATIENCE = 20  # a run is behind for good if this many steps at its pace would not catch up
ALL = -1
_TIE = 1e-9  # a row: the earlier start wins a tie, so that rounding cannot renumber the groups

SEARCH = np.dtype([(name, "i8") for name in ("finalists", "most_steps", "round", "winner")])


@lean_kernel
def run_starts(
    search: np.ndarray,
    runs: np.ndarray,
    only: int,
    blocks: np.ndarray,
    parameters: np.ndarray,
    summaries: np.ndarray,
    objectives: np.ndarray,
    batches: Batches,
    work: np.ndarray,
) -> bool:
    """Run every round on one block of rows or, unless `only` is ALL, that start's present round.

    `runs`, `parameters`, `summaries` and `objectives` have a first axis for the starts. With
    `NO_BATCHES` it returns True whenever the start needs a pass. The caller then writes the
    statistics of all its rows to `summaries[only, 0]`, and calls again.
    """
    while only != ALL or judge(search, runs):
        for i in range(max(only, 0), len(runs) if only == ALL else only + 1):
            while advance(runs[i], blocks, parameters[i], summaries[i], objectives[i]):
                if len(batches.weights) == 0:
                    return True
                accumulate(blocks, parameters[i], summaries[i, 0], work, batches)
        if only != ALL:
            break
    return False


@routine
def judge(searches: np.ndarray, runs: np.ndarray) -> bool:
    """Raise the step limits of those that are to run next. Returns False once there is a winner."""
    search = searches[0]
    if search.round < len(ROUND_STEPS):
        # The bar is the score of the last run that would now reach the final.
        bar, contenders = math.inf, 0
        for run in runs:
            ahead = 0
            for other in runs:
                ahead += other.score > run.score
            if ahead < search.finalists and run.score < bar:
                bar = run.score
        for run in runs:
            contenders += run.status == NEW or run.score + PATIENCE * run.gain >= bar
        if contenders > search.finalists:
            for run in runs:
                if run.status == NEW or run.score + PATIENCE * run.gain >= bar:
                    run.step_limit = min(ROUND_STEPS[search.round], search.most_steps)
            search.round += 1
            return True
        search.round = len(ROUND_STEPS)

    vacancies = 0
    while True:
        running, waiting, search.winner = False, -1, -1
        for i in range(len(runs)):
            run = runs[i]
            score = run.score - _TIE * run.weight
            if run.finalist:
                run.step_limit = search.most_steps
                running |= run.status <= PAUSED and run.steps <= search.most_steps
                if search.winner < 0 or score > runs[search.winner].score:
                    search.winner = i
            elif waiting < 0 or score > runs[waiting].score:
                waiting = i
        if not running and (search.winner < 0 or runs[search.winner].score == -math.inf):
            vacancies = vacancies or search.finalists  # none has run yet, or all have failed
        if vacancies == 0 or waiting < 0:
            return running
        runs[waiting].finalist = True
        vacancies -= 1


judge_round = lean_kernel(judge.py_func)  # for Python to call
