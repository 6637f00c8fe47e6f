"""The plot of a latent class model's parameters."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clustervet.report.style import GRID, MUTED, compact_ticks, group_style, new_figure, styled
from clustervet.report.wording import shorten

MOST_ROWS = 60
_ROW_HEIGHT = 0.2  # inches
_LABEL_LETTERS = 24


@styled
def item_figure(
    probabilities: pd.DataFrame, weights: np.ndarray, means: pd.DataFrame | None = None
) -> Figure:
    """A dot for each class on each level, and then on each numeric column's mean.

    `probabilities` has a row for each (item, level), and `means` one for each numeric column, in
    deviations from the table's mean. Both have a column for each class. Of more rows than fit,
    those of the items that differ most between the classes are shown.
    """
    # The two levels of a yes/no item say the same thing.
    by_item = probabilities.groupby(level=0, sort=False)
    is_first_of_two = (by_item.cumcount() == 0) & (by_item.transform("size") == 2)
    levels = probabilities[~is_first_of_two.to_numpy()]
    panels = {"Probability of the level, in each class": _most_telling(levels)}
    if means is not None:
        panels["Mean, in deviations from the whole table's"] = _most_telling(means)
    panels = {title: rows for title, rows in panels.items() if len(rows)}
    heights = [_ROW_HEIGHT * _places(rows)[-1] + 0.6 for rows in panels.values()]
    n_columns = min(len(weights), 4)
    figure = new_figure(
        sum(heights) + 0.3 * len(heights) + 0.25 * -(-len(weights) // n_columns), 6.4
    )
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, rows) in zip(grid, panels.items(), strict=True):
        _draw_dots(axes, rows, weights)
        axes.set_title(title)
        if rows.index.nlevels > 1:
            axes.set_xlim(-0.03, 1.03)
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        else:
            axes.axvline(0, color=MUTED, lw=0.7, zorder=1)
            compact_ticks(axes.xaxis, 6)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=n_columns)
    if (
        hidden := len(levels)
        + (0 if means is None else len(means))
        - sum(map(len, panels.values()))
    ):
        figure.supxlabel(f"{hidden:,} rows that differ less are left out", color=MUTED, size=9)
    return figure


def _most_telling(rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) <= MOST_ROWS:
        return rows
    by_item = (rows.max(axis=1) - rows.min(axis=1)).groupby(level=0, sort=False)
    order = np.argsort(-by_item.max().to_numpy(), kind="stable")
    taken = by_item.size().iloc[order].cumsum()
    kept = taken.index[: max(1, int((taken <= MOST_ROWS).sum()))]
    return rows[rows.index.get_level_values(0).isin(kept)].head(MOST_ROWS)


def _places(rows: pd.DataFrame) -> np.ndarray:
    """Each row's height from the top, with a space between items."""
    items = pd.factorize(rows.index.get_level_values(0))[0]
    return np.arange(len(rows)) + 0.5 * items


def _draw_dots(axes: Axes, rows: pd.DataFrame, weights: np.ndarray) -> None:
    places = _places(rows)
    axes.hlines(places, rows.min(axis=1), rows.max(axis=1), color=GRID, lw=2.5, zorder=1)
    for index, (name, weight) in enumerate(zip(rows.columns, weights, strict=True)):
        label = f"Class {name} ({weight:.0%})"
        axes.plot(rows[name], places, ls="", ms=5.5, alpha=0.9, label=label, **group_style(index))
    keys = rows.index if rows.index.nlevels > 1 else [(name,) for name in rows.index]
    labels = [": ".join(shorten(str(part), _LABEL_LETTERS) for part in key) for key in keys]
    axes.set_yticks(places, labels)
    axes.set_ylim(places[-1] + 0.8, -0.8)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
