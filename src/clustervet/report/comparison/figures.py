"""The plots of a comparison: a criterion against K, the profiles, and the item probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from clustervet.phrasing import percent
from clustervet.report.comparison.record import Indicators, Item
from clustervet.report.style import INK, MUTED, PAPER, WIDTH, group_style, new_figure, styled
from clustervet.report.wording import shorten

_SCORES = {"log_likelihood": "Log-likelihood", "held_out": "Held-out log-likelihood per row"}
_MOST_DRAWN = 30  # columns: those in which the classes differ most
_PANELS_ACROSS = 4
_LETTERS_ACROSS = 26  # that fit in a panel


@styled
def comparison_figure(table: pd.DataFrame, criterion: str) -> Figure:
    """One line for each covariance shape, with gaps where fits failed and a ring on the best."""
    several = table["covariance_type"].nunique() > 1
    figure = new_figure(4.0, 6.4) if several else new_figure(2.8)
    axes = figure.add_subplot()
    for index, (name, rows) in enumerate(table.groupby("covariance_type", sort=False)):
        errors = rows["held_out_gap_error"] if criterion == "held_out" else None
        axes.errorbar(rows["k"], rows[criterion], errors, label=name, lw=1.1, **group_style(index))
    scores, rises = table[criterion].dropna(), criterion in _SCORES
    if len(scores):
        best = table.loc[scores.idxmax() if rises else scores.idxmin()]
        axes.scatter(best["k"], best[criterion], 150, "none", edgecolors=INK, zorder=3)
        shape = f"{best['covariance_type']} with " if several else ""
        axes.set_title(f"Best: {shape}K = {best['k']}")
    label = _SCORES.get(criterion, criterion.upper())
    axes.set(xlabel="Components, K", ylabel=f"{label} ({'higher' if rises else 'lower'} is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    if several:
        figure.legend(loc="outside right center")
    return figure


@styled
def profile_figure(indicators: Indicators, shares: np.ndarray) -> Figure:
    """A line for each class through its means, on each column's own standard scale."""
    scores = (indicators.means - indicators.centres) / indicators.spreads
    figure, axes = _lines(indicators.names, scores, shares)
    axes.axvline(0, color=MUTED, lw=0.7, zorder=0)
    axes.set_xlabel("Standard deviations from the overall mean")
    return figure


@styled
def item_figure(items: Sequence[Item], shares: np.ndarray) -> Figure:
    """A line for each class if the items are yes/no, and else a panel of stacked bars for each."""
    if all(len(item.levels) == 2 for item in items):
        names = [f"{shorten(item.name, 18)} = {shorten(item.levels[1], 12)}" for item in items]
        figure, axes = _lines(
            names, np.array([item.probabilities[:, 1] for item in items]).T, shares
        )
        axes.set(xlim=(-0.03, 1.03), xlabel="Probability")
        return figure
    spreads = np.array([np.ptp(item.probabilities, axis=0).sum() for item in items])
    items = [items[j] for j in _widest(spreads)]
    across, down = min(len(shares), _PANELS_ACROSS), -(-len(shares) // _PANELS_ACROSS)
    figure = new_figure(0.4 + down * (0.6 + 0.27 * len(items)), max(WIDTH, 1.3 + 2.1 * across))
    panels: Any = figure.subplots(down, across, sharey=True, squeeze=False)
    shared = len({tuple(item.levels) for item in items}) == 1
    if shared:
        keys = [Patch(facecolor=(MUTED, shade)) for shade in _shades(items[0])]
        names = [shorten(level, 20) for level in items[0].levels]
        figure.legend(keys, names, loc="outside lower center", ncols=min(len(keys), 2 * across))
    for label, axes in enumerate(panels.flat):
        if label < len(shares):
            _stack(axes, items, label, named=not shared)
            axes.set_title(f"Class {label} ({percent(shares[label])})")
        else:
            axes.set_visible(False)
    panels[0, 0].set_yticks(range(len(items)), [shorten(item.name, 20) for item in items])
    panels[0, 0].set_ylim(len(items) - 0.5, -0.5)
    return figure


def _widest(spreads: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-spreads, kind="stable")[:_MOST_DRAWN])


def _lines(names: Sequence[str], values: np.ndarray, shares: np.ndarray) -> tuple[Figure, Axes]:
    shown = _widest(np.ptp(values, axis=0))
    figure = new_figure(1.5 + 0.28 * len(shown) + 0.2 * (len(shares) // 4))
    axes = figure.add_subplot()
    for label, own in enumerate(values[:, shown]):
        name = f"{label} ({percent(shares[label])})"
        axes.plot(own, range(len(shown)), label=name, **group_style(label))
    axes.set_yticks(range(len(shown)), [shorten(names[j], 33) for j in shown])
    axes.set_ylim(len(shown) - 0.6, -0.4)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=min(len(shares), 4), columnspacing=1)
    return figure, axes


def _shades(item: Item) -> np.ndarray:
    return np.linspace(0.12, 0.85, len(item.levels))


def _stack(axes: Axes, items: Sequence[Item], label: int, named: bool) -> None:
    """Levels run from pale to full in their order. If `named`, each that has room is."""
    widths = np.concatenate([item.probabilities[label] for item in items])
    lefts = np.concatenate([item.probabilities[label].cumsum() for item in items]) - widths
    rows = np.repeat(range(len(items)), [len(item.levels) for item in items])
    shades = np.concatenate([_shades(item) for item in items])
    colours = [(group_style(label)["color"], shade) for shade in shades]
    axes.barh(rows, widths, 0.85, lefts, color=colours, edgecolor=PAPER, lw=0.6)
    levels = [level for item in items for level in item.levels]
    for level, row, left, width in zip(levels, rows, lefts, widths, strict=True):
        if named and (room := int(width * _LETTERS_ACROSS)) >= min(len(level) + 1, 5):
            place = {"ha": "center", "va": "center_baseline", "fontsize": 8, "color": INK}
            axes.text(
                left + width / 2,
                row,
                level if len(level) <= room else f"{level[: room - 1]}…",
                place,
            )
    axes.set_xlim(0, 1)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
