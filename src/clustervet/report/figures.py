"""Figures of the groups, and the list of all a result's figures."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clustervet.checks.predictive import PredictiveCheck
from clustervet.decision.records import Nesting
from clustervet.explain.profiles import Profiles
from clustervet.report import check_figures, wording
from clustervet.report.search_figures import search_drawings
from clustervet.report.style import (
    INK,
    PAPER,
    WIDTH,
    cloud_style,
    compact_ticks,
    group_style,
    log_ticks,
    new_figure,
    styled,
    two_lines,
)
from clustervet.report.summary import Points, Summary
from clustervet.report.wording import shorten

_MOST_POINTS = 6000
_MOST_PANELS = 6
_MOST_BOXED = 12
_TICK_ROOM = 0.28  # inches below a panel
_LEAST_SHARED = 0.1  # of a group's rows, for a line to a coarser group
_MOST_GROUPS = 60  # past this, names and bars would only hide each other
_MAP_POINTS = np.array([280, 220])  # the least size of the map's axes
_TAG_SHIFTS = sorted(product(range(-6, 7), repeat=2), key=lambda shift: math.hypot(*shift))


def drawings(summary: Summary, points: Points) -> dict[str, Callable[[], Figure]]:
    """How to draw each figure that applies to this result, by name."""
    evidence = summary.evidence
    draw: dict[str, Callable[..., Any]] = {"map": functools.partial(map_figure, summary, points)}
    if 1 < summary.k <= _MOST_GROUPS:
        draw["profiles"] = functools.partial(profile_figure, summary)
    if evidence.nesting:
        draw["nesting"] = functools.partial(nesting_figure, evidence.nesting)
    draw |= search_drawings(evidence, summary.k)
    return draw | (check_drawings(evidence.predictive) if evidence.predictive else {})


def check_drawings(check: PredictiveCheck) -> dict[str, Callable[[], Any]]:
    draw: dict[str, Callable[[], Any]] = {}
    if check.margins:
        draw["margins"] = functools.partial(check_figures.margins_figure, check)
    if check.residuals:
        draw["residuals"] = functools.partial(check_figures.residuals_figure, check)
    if check.plane:
        draw["overlay"] = functools.partial(check_figures.overlay_figure, check)
        draw["mismatch"] = functools.partial(check_figures.mismatch_figure, check)
    return draw


@styled
def map_figure(summary: Summary, placed: Points) -> Figure:
    """The rows, coloured by group: a histogram of one column, or else a plane."""
    plane = placed.plane
    points, labels = plane.points[plane.shown], placed.labels[plane.shown]
    figure = new_figure(3.0 if points.shape[1] == 1 else 4.0)
    axes = figure.subplots()
    titles = ["\n".join(shorten(line, 44) for line in title) for title in plane.axes]
    axes.set_xlabel(titles[0], linespacing=1.35)
    for set_scale, is_log in zip((axes.set_xscale, axes.set_yscale), plane.logged, strict=False):
        set_scale("log" if is_log else "linear")
    if points.shape[1] == 1:
        _histogram(axes, points[:, 0], labels, plane.logged[0])
    else:
        axes.set_ylabel(titles[1], linespacing=1.35)
        scatter_groups(axes, points, labels)
    for axis, is_log in zip((axes.xaxis, axes.yaxis), plane.logged, strict=False):
        if plane.kind != "columns":
            axis.set_ticks([])
        elif is_log:
            log_ticks(axis)
        else:
            compact_ticks(axis, 6)
    if 1 < summary.k <= _MOST_GROUPS:
        tags, names = wording.group_tags(summary.tags), summary.group_names
        _tag_groups(axes, points, labels, tags)
        if tags != names and summary.k <= _MOST_BOXED:
            _explain_tags(figure, tags, names)
    return figure


def scatter_groups(axes: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Small groups are drawn last, and are thinned least."""
    groups, sizes = np.unique(labels, return_counts=True)
    cloud = cloud_style(min(len(points), _MOST_POINTS))
    for group in groups[np.lexsort((-sizes, groups >= 0))]:
        members = points[labels == group]
        shown = max(len(members) * _MOST_POINTS // len(points), 100)
        members = members[np.random.default_rng(0).permutation(len(members))[:shown]]
        axes.scatter(members[:, 0], members[:, 1], **group_style(group), **cloud)


@styled
def profile_figure(summary: Summary) -> Figure:
    """Each group's middle half, or share of a level, where the groups differ most."""
    profiles, shown = summary.profiles, _panel_columns(summary.profiles)
    across = min(len(shown), 2)
    down = math.ceil(len(shown) / across)
    tall = summary.k <= 6  # else the groups run along the page, where there is more room
    if not tall:
        shown, across, down = shown[:3], 1, min(len(shown), 3)
    titles = [two_lines(_panel_title(summary, column), 44 // across) for column in shown]
    wrapped = any("\n" in title for title in titles)
    above, inside = 0.3 + 0.17 * wrapped, 0.17 * summary.k + 0.14 if tall else 0.85  # inches
    height = down * (above + inside + _TICK_ROOM)
    figure = new_figure(height)
    # Margins set by hand: to measure every tick of six panels would double the figure's time.
    figure.set_layout_engine("none")
    margins: dict[str, Any] = {"left": 0.07 if tall else 0.14, "right": 0.96, "wspace": 0.25}
    margins |= {"top": 1 - above / height, "bottom": _TICK_ROOM / height}
    grid = figure.add_gridspec(down, across, hspace=(above + _TICK_ROOM) / inside, **margins)
    names = wording.group_tags(summary.tags)
    for place, column in enumerate(shown):
        axes = figure.add_subplot(grid[place])
        axes.set_title(titles[place])
        along, between = (axes.xaxis, axes.yaxis)[:: 1 if tall else -1]
        for group in range(summary.k):
            style, order = group_style(group), 1 if tall else -1
            if column in profiles.shares:
                share = profiles.shares[column][group, _telling_level(profiles, column)]
                (axes.barh if tall else axes.bar)(group, share, color=style["color"], alpha=0.8)
                continue
            ends = profiles.lower[group, column], profiles.upper[group, column]
            axes.plot(*(ends, (group, group))[::order], color=style["color"], lw=3, alpha=0.55)
            axes.plot(*(profiles.typical[group, column], group)[::order], **style, ms=5.5)
        if column in profiles.shares:
            along.set_ticks([0, 0.5, 1], ["0%", "50%", "100%"])
        else:
            compact_ticks(along, 4)
        along.grid(True)
        step = math.ceil(summary.k * (max(map(len, names)) + 1) / 50) if not tall else 1
        between.set_ticks(range(0, summary.k, step), names[::step])
        between.set_tick_params(length=0)
        if tall:
            axes.set_ylim(summary.k - 0.4, -0.6)
            axes.spines["left"].set_visible(False)
    return figure


def _panel_columns(profiles: Profiles) -> list[int]:
    """The most telling, without a category whose panel would repeat another's."""
    panels: dict[object, int] = {}
    for column in profiles.telling_columns(4 * _MOST_PANELS):
        shares = profiles.shares.get(column)
        key = column if shares is None else shares[:, _telling_level(profiles, column)].tobytes()
        panels.setdefault(key, column)
    return list(panels.values())[:_MOST_PANELS]


def _telling_level(profiles: Profiles, column: int) -> int:
    """The level whose share differs most between the groups. Of two, the second."""
    shares = profiles.shares[column]
    return 1 if shares.shape[1] == 2 else int(shares.std(axis=0).argmax())


def _panel_title(summary: Summary, column: int) -> str:
    name, profiles = summary.columns[column], summary.profiles
    if column not in profiles.levels:
        return name
    return f"{name} = {profiles.levels[column][_telling_level(profiles, column)]}"


@styled
def nesting_figure(steps: Sequence[Nesting]) -> Figure:
    """A level for each labelling, with a line from each group to those that share its rows."""
    figure = new_figure(0.5 + 1.15 * len(steps) + 0.4, 2 * WIDTH)
    axes = figure.subplots()
    sizes = np.sum(steps[0].counts, axis=1)
    colours = [group_style(group)["color"] for group in range(len(sizes))]
    above = _draw_level(axes, 0, steps[0].coarse_groups, sizes, np.arange(len(sizes)), colours)
    for depth, step in enumerate(steps, 1):
        counts = np.array(step.counts)
        sizes, parents = counts.sum(axis=0), counts.argmax(axis=0)
        pull = above @ counts / np.maximum(sizes, 1)
        inherited = [colours[parent] for parent in parents]
        order = np.lexsort((pull, above[parents]))
        below = _draw_level(axes, depth, step.fine_groups, sizes, order, inherited)
        links = np.argwhere(counts > _LEAST_SHARED * sizes)
        lines = [[(above[i], depth - 0.86), (below[j], depth - 0.14)] for i, j in links]
        widths = [0.3 + 2.7 * counts[i, j] / sizes[j] for i, j in links]
        shades = [colours[i] for i, _ in links]
        axes.add_collection(LineCollection(lines, linewidths=widths, colors=shades, alpha=0.7))
        above, colours = below, inherited
    names = [steps[0].coarse, *(step.fine for step in steps)]
    axes.set_yticks(range(len(names)), [shorten(name, 18) for name in names], color=INK)
    axes.set(xlim=(0, 1), ylim=(len(steps) + 0.25, -0.25), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _draw_level(
    axes: Axes,
    depth: int,
    names: Sequence[str],
    sizes: np.ndarray,
    order: np.ndarray,
    colours: list[str],
) -> np.ndarray:
    """A bar for each group, in `order`, wider as it is larger. Returns the bars' middles."""
    widths = 0.6 * sizes / max(sizes.sum(), 1) + 0.4 / len(sizes)
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(widths[order]) - widths[order] / 2
    axes.barh(depth, 0.92 * widths, 0.28, middles - 0.46 * widths, color=colours, alpha=0.4)
    for name, middle, letters in zip(names, middles, (110 * widths).astype(int), strict=True):
        if letters >= min(len(name), 4):
            text = name if len(name) <= letters else name[: letters - 1] + "…"
            axes.text(middle, depth, shorten(text), ha="center", va="center", size=8)
    return middles


def _histogram(axes: Axes, values: np.ndarray, labels: np.ndarray, is_log: bool) -> None:
    distinct = np.unique(values)
    bins = int(np.clip(1.5 * np.sqrt(len(values)), 10, 70))
    edges = np.histogram_bin_edges(values, bins)
    if is_log:
        edges = np.geomspace(distinct[0], distinct[-1], bins + 1)
    elif len(distinct) > 1 and (step := np.diff(distinct).min()) > np.ptp(distinct) / 1000:
        width = step * math.ceil((edges[1] - edges[0]) / step)  # whole steps, or bars would comb
        edges = np.arange(distinct[0] - step / 2, distinct[-1] + width, width)
    below = np.zeros(len(edges) - 1)
    for group in np.unique(labels):
        above = below + np.histogram(values[labels == group], edges)[0]
        axes.stairs(above, edges, baseline=below, fill=True, color=group_style(group)["color"])
        below = above
    axes.set_ylabel("rows")


def _tag_groups(axes: Axes, points: np.ndarray, labels: np.ndarray, tags: Sequence[str]) -> None:
    """So that colour is not the only cue, a tag sits on its group, or as near as others allow."""
    crowded = len(tags) > _MOST_BOXED  # a tag on top would hide a whole small group
    size = 7 if crowded else 9
    box = size * np.array([0.72 * max(map(len, tags)) + 0.7, 1.7])  # in points
    axes.autoscale_view()
    to_shares = (axes.transScale + axes.transLimits).transform
    taken = np.empty((0, 2))
    for group, tag in enumerate(tags):
        members = points[(labels == group) & ~np.isnan(points).any(axis=1)]
        if not len(members):
            continue
        offsets = (members - np.median(members, axis=0)) / (members.std(axis=0) + 1e-300)
        row = members[np.argmin((offsets**2).sum(axis=1))]
        centre = row if len(row) > 1 else np.array([row[0], 0.08 * axes.get_ylim()[1]])
        shifts = np.array(_TAG_SHIFTS) * box * 0.55 + [0, 10 * crowded]
        places = to_shares(centre) * _MAP_POINTS + shifts
        choice = (np.abs(places[:, None] - taken) < box).all(axis=2).any(axis=1).argmin()
        taken = np.vstack([taken, places[choice]])
        edge = group_style(group)["color"]
        axes.annotate(
            shorten(tag),
            tuple(centre),
            tuple(shifts[choice]),
            textcoords="offset points",
            ha="center",
            va="center",
            size=size,
            weight="bold",
            bbox={"boxstyle": "round,pad=0.2", "fc": PAPER, "ec": edge, "alpha": 0.85},
            in_layout=False,
        )


def _explain_tags(figure: Figure, tags: Sequence[str], names: Sequence[str]) -> None:
    keys = [
        Line2D([], [], ls="", label=f"{tag}: {shorten(name, 22)}", **group_style(group))
        for group, (tag, name) in enumerate(zip(tags, names, strict=True))
    ]
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(keys) / 2))
    figure.legend(handles=keys, loc="outside lower center", ncols=2, handletextpad=0, fontsize=9)
