"""What `validate` found, and how the folds' scores become one table."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from clustervet.checks.scoring import SIGNS, Outcome
from clustervet.errors import InputError
from clustervet.phrasing import plain_number, with_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """`table` has a row for each of `settings`. The first of `scores` makes the choices."""

    table: pd.DataFrame
    settings: list[dict[str, Any]]
    scores: list[str]
    best: int  # a row of `table`
    simplest: int  # the simplest row within one paired standard error of the best
    notes: list[str]

    @property
    def best_params(self) -> dict[str, Any]:
        return self.settings[self.best]

    @property
    def simplest_params(self) -> dict[str, Any]:
        return self.settings[self.simplest]

    def plot(self) -> "Figure":
        """The training and held-out curves."""
        from clustervet.report.check_figures import validation_figure

        return validation_figure(self)

    def __repr__(self) -> str:
        return "\n".join(
            [*self._verdict(), "", self._shown().to_string(index=False), "", *self._remarks()]
        )

    def _repr_html_(self) -> str:
        from clustervet.report.style import to_svg

        verdict, notes = (
            "<br>".join(map(escape, part)) for part in (self._verdict(), self._remarks())
        )
        table, figure = self._shown().to_html(index=False), to_svg(self.plot(), transparent=False)
        return f"<div><p><b>{verdict}</b></p>{table}<p>{notes}</p>{figure}</div>"

    def _verdict(self) -> list[str]:
        best, simplest = (
            ", ".join(f"{name}={value}" for name, value in setting.items())
            for setting in (self.best_params, self.simplest_params)
        )
        lines = [f"Best by held-out {self.scores[0]}: {best}"]
        return lines + [f"Simplest within one standard error: {simplest}"] * (best != simplest)

    def _shown(self) -> pd.DataFrame:
        table, first = self.table, self.scores[0]
        shown = table.loc[:, :"clusters"].copy()
        if table["noise"].any():
            shown["noise"] = table["noise"].round(3)
        shown["training"] = table[f"{first}_train"].map(plain_number)
        columns = {"held out": first, "gap to best": f"{first}_gap"}
        for title, name in (columns | {score: score for score in self.scores[1:]}).items():
            shown[title] = list(map(with_error, table[name], table[f"{name}_se"]))
        return shown

    def _remarks(self) -> list[str]:
        problems = self.table["note"][self.table["note"] != ""].value_counts()
        return [f"{count} not scored: {why}" for why, count in problems.items()] + self.notes


def summarise(
    settings: list[dict[str, Any]],
    outcomes: list[list[Outcome]],
    scores: list[str],
    notes: list[str],
) -> Validation:
    """`outcomes` is by setting, then by fold. A setting that fails in any fold cannot win."""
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
        means, errors = _weighted_means(values, weights)
        best = scored[int(np.nan_to_num(SIGNS[score] * means[scored], nan=-np.inf).argmax())]
        with np.errstate(invalid="ignore"):  # an infinite score has no gap to itself
            gaps, gap_errors = _weighted_means(values - values[best], weights)
        table[score], table[f"{score}_se"], table[f"{score}_train"] = means, errors, training
        table[f"{score}_gap"], table[f"{score}_gap_se"] = gaps, gap_errors
        if score == scores[0]:
            winner, close = best, [best, *np.flatnonzero(np.abs(gaps) <= gap_errors)]
    table["note"] = problems

    def complexity(row: int) -> tuple[float, float]:
        size = np.mean([fold.complexity for fold in outcomes[row]])
        return round(size), abs(table[f"{scores[0]}_gap"][row])

    return Validation(table, settings, scores, winner, int(min(close, key=complexity)), notes)


def _weighted_means(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each row of `values` (settings, units) over independent units, and its error."""
    shares, units = weights / weights.sum(), np.count_nonzero(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = values @ shares
        variances = np.square((values - means[:, None]) * shares).sum(axis=1) * units / (units - 1)
    return means, np.sqrt(variances)
