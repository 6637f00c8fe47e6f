"""How a batch of new rows differs from the fitted ones, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clustervet.phrasing import counted, figure, listed, percent
from clustervet.selection.familiarity import Changes


@dataclass(frozen=True)
class Drift:
    """How a batch differs from the fitted rows. It is false when it doesn't."""

    findings: list[str]

    def __bool__(self) -> bool:
        return bool(self.findings)

    @property
    def summary(self) -> str:
        relation = "have drifted from" if self else "look like"
        return f"These rows {relation} the ones that the model was fitted to."

    def __str__(self) -> str:
        return " ".join([self.summary, *self.findings])


def describe_drift(changes: Changes, columns: Sequence[str], groups: Sequence[str]) -> Drift:
    findings = []
    if odd := changes.unfamiliar:
        findings.append(
            f"{percent(odd.now)} of them are unfamiliar, against {percent(odd.before)} then."
        )
    if changes.moved:
        names = listed([columns[j] for j in changes.moved])
        findings.append(f"{counted(len(changes.moved), 'column')} moved: {names}.")
    if changes.deciles:
        column, before, now = changes.deciles
        was, is_now = (_middle(deciles, before[-1] - before[0]) for deciles in (before, now))
        findings[-1] += f" The median of {columns[column]} was {was} and is now {is_now}."
    if changes.emptier:
        items = [f"{columns[j]} ({percent(a)} to {percent(b)})" for j, a, b in changes.emptier]
        findings.append(f"More cells are missing in {listed(items, 3)}.")
    if changes.resized:
        titles = [*(f"group {name}" for name in groups), "noise"]
        items = [f"{titles[g]} from {percent(a)} to {percent(b)}" for g, a, b in changes.resized]
        findings.append(f"Shares changed: {listed(items, 4)}.")
    return Drift(findings)


def _middle(deciles: np.ndarray, spread: float) -> str:
    low, median, high = (figure(deciles[place], spread) for place in (0, len(deciles) // 2, -1))
    return f"{median} (mostly {low} to {high})"
