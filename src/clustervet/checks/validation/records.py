"""What `validate` found, and how the folds' scores become one table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clustervet.checks.cross_validation import HeldOutScores
from clustervet.checks.scoring import SIGNS, Outcome
from clustervet.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Setup(NamedTuple):
    """How the curves were made."""

    rows: int
    fitted_rows: int
    sample_size: int
    in_pipeline: bool
    rescored: bool  # by the posterior predictive density, in place of the model's own score


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """`table` has a row for each of `settings`. The first of `scores` makes the choices."""

    table: "pd.DataFrame"
    settings: list[dict[str, Any]]
    scores: list[str]
    best: int  # a row of `table`
    simplest: int  # the simplest row within one paired standard error of the best
    setup: Setup

    @property
    def best_params(self) -> dict[str, Any]:
        return self.settings[self.best]

    @property
    def simplest_params(self) -> dict[str, Any]:
        return self.settings[self.simplest]


def summarise(
    settings: list[dict[str, Any]],
    outcomes: list[list[Outcome]],
    scores: list[str],
    setup: Setup,
) -> Validation:
    """`outcomes` is by setting, then by fold. A setting that fails in any fold cannot win."""
    import pandas as pd

    table = pd.DataFrame(settings)
    for name in ("clusters", "noise"):
        table[name] = [np.mean([getattr(fold, name) for fold in folds]) for folds in outcomes]
    problems = [next((fold.problem for fold in folds if fold.problem), "") for folds in outcomes]
    scored = [row for row, problem in enumerate(problems) if not problem]
    if not scored:
        raise InputError(f"No setting in the grid could be scored. The first: {problems[0]}")
    for score in scores:
        weights = np.concatenate([fold.held_out[score].weights for fold in outcomes[scored[0]]])
        values = np.full((len(settings), len(weights)), np.nan)
        training = np.full(len(settings), np.nan)
        for row in scored:
            values[row] = np.concatenate([fold.held_out[score].means for fold in outcomes[row]])
            training[row] = np.mean([fold.training[score] for fold in outcomes[row]])
        held_out = HeldOutScores(values, weights)
        best = held_out.best(SIGNS[score])
        best = best if best in scored else scored[0]
        means, errors = np.transpose(held_out.means)
        differences, their_errors = np.transpose(held_out.differences(best))
        table[score], table[f"{score}_se"], table[f"{score}_train"] = means, errors, training
        table[f"{score}_gap"], table[f"{score}_gap_se"] = differences, their_errors
        if score == scores[0]:
            winner, close = best, [best, *np.flatnonzero(np.abs(differences) <= their_errors)]
    table["note"] = problems

    def complexity(row: int) -> tuple[float, float]:
        size = np.mean([fold.complexity for fold in outcomes[row]])
        return np.rint(np.nan_to_num(size, nan=np.inf)), abs(table[f"{scores[0]}_gap"][row])

    return Validation(table, settings, scores, winner, int(min(close, key=complexity)), setup)
