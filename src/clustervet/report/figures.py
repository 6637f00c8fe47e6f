"""Figures of a clustering and of the search behind it. They draw only what was computed."""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clustervet.checks.predictive import PredictiveCheck
from clustervet.mixture.posterior import LIVE_WEIGHT
from clustervet.report import check_figures, wording
from clustervet.report.style import (
    ACCENT,
    INK,
    MARKERS,
    MUTED,
    PAPER,
    REAL,
    cloud_style,
    compact_ticks,
    group_style,
    log_ticks,
    new_figure,
    styled,
    two_lines,
)
from clustervet.report.summary import Exhibits, Summary
from clustervet.report.wording import shorten

SCORES = {
    "bic": "BIC (lower is better)",
    "held_out": "Held-out log-likelihood a row (higher is better)",
    "silhouette": "Held-out silhouette (higher is better)",
    "davies_bouldin": "Held-out Davies-Bouldin (lower is better)",
}
_HIGHER_IS_BETTER = {"held_out", "silhouette"}
_MOST_POINTS = 6000
_MOST_PANELS = 6
_MOST_BOXED = 10
_MOST_GROUPS = 60  # past this, names and bars would only hide each other
_MAP_POINTS = np.array([280, 220])  # the least size of the map's axes
_TAG_SHIFTS = sorted(product(range(-3, 4), repeat=2), key=lambda shift: math.hypot(*shift))


def drawings(found: Summary, exhibits: Exhibits) -> dict[str, Callable[[], Figure]]:
    """How to draw each figure that applies to this result, by name."""
    evidence = found.evidence
    draw: dict[str, Callable[..., Any]] = {"map": functools.partial(map_figure, found, exhibits)}
    if 1 < found.k <= _MOST_GROUPS:
        draw["profiles"] = functools.partial(profile_figure, found)
    for score in SCORES:
        if len({record["k"] for record in _scored(evidence.candidates, score)}) > 1:
            draw[score] = functools.partial(score_figure, evidence.candidates, score)
    if evidence.pruned_weights:
        draw["weights"] = functools.partial(weights_figure, evidence.pruned_weights)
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
def map_figure(found: Summary, exhibits: Exhibits) -> Figure:
    """The rows, coloured by group: a histogram of one column, or else a plane."""
    plane = exhibits.plane
    points, labels = plane.points[plane.shown], exhibits.labels[plane.shown]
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
    if 1 < found.k <= _MOST_GROUPS:
        tags = wording.group_tags(found.group_names)
        _tag_groups(axes, points, labels, tags)
        if tags != found.group_names and found.k <= _MOST_BOXED:
            _explain_tags(figure, tags, found.group_names)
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
def profile_figure(found: Summary) -> Figure:
    """The middle half of each group, on the columns that tell the groups apart best."""
    profiles, shown = found.profiles, found.profiles.telling_columns(_MOST_PANELS)
    across = min(len(shown), 2)
    down = math.ceil(len(shown) / across)
    tall = found.k <= 6  # else the groups run along the page, where there is more room
    if not tall:
        shown, across, down = shown[:3], 1, min(len(shown), 3)
    titles = [two_lines(found.columns[column], 46 // across) for column in shown]
    wrapped = any("\n" in title for title in titles)
    figure = new_figure(down * (0.17 * wrapped + (0.72 + 0.17 * found.k if tall else 1.35)) + 0.1)
    names = wording.group_tags(found.group_names)
    for place, column in enumerate(shown):
        axes = figure.add_subplot(down, across, place + 1)
        axes.set_title(titles[place])
        for group in range(found.k):
            style = group_style(group)
            ends = profiles.lower[group, column], profiles.upper[group, column]
            order = 1 if tall else -1
            axes.plot(*(ends, (group, group))[::order], color=style["color"], lw=3, alpha=0.55)
            axes.plot(*(profiles.typical[group, column], group)[::order], **style, ms=5.5)
        along, between = (axes.xaxis, axes.yaxis)[:: 1 if tall else -1]
        compact_ticks(along, 4)
        along.grid(True)
        step = math.ceil(found.k * (max(map(len, names)) + 1) / 50) if not tall else 1
        between.set_ticks(range(0, found.k, step), names[::step])
        between.set_tick_params(length=0)
        if tall:
            axes.set_ylim(found.k - 0.4, -0.6)
            axes.spines["left"].set_visible(False)
    return figure


@styled
def score_figure(candidates: Sequence[dict[str, Any]], score: str) -> Figure:
    """The best score of each family at each K. Bars are paired errors, where there are any."""
    figure = new_figure(3.1)
    axes = figure.subplots()
    axes.set_title(SCORES[score])
    scored = _scored(candidates, score)
    best = max if score in _HIGHER_IS_BETTER else min
    error = f"{score}_gap_se" if _scored(scored, f"{score}_gap_se") else f"{score}_se"
    shown: list[Any] = []
    # A family keeps its colour from one figure to the next.
    families = dict.fromkeys(r["family"] for r in candidates if r["family"] != "one group")
    for place, family in enumerate(families):
        records = [record for record in scored if record["family"] == family]
        curve = [
            best((r for r in records if r["k"] == k), key=lambda record: record[score])
            for k in sorted({record["k"] for record in records})
        ]
        if not curve:
            continue
        style = group_style(place)
        style.update(marker=MARKERS[place % len(MARKERS)], elinewidth=1)
        ks, values = ([record[key] for record in curve] for key in ("k", score))
        errors = np.nan_to_num([record.get(error) or 0 for record in curve])
        shown.append(axes.errorbar(ks, values, errors, label=wording.family(curve[0]), **style))
        if score == "held_out" and len(trained := _scored(curve, "training")) > 1:
            ks, values = ([record[key] for record in trained] for key in ("k", "training"))
            shown += axes.plot(ks, values, color=style["color"], ls="--", lw=1, label="training")
    if any(record["family"] == "one group" for record in scored):  # the level to beat
        record = best((r for r in scored if r["k"] == 1), key=lambda record: record[score])
        level, reach = record[score], record.get(error) or 0
        axes.axhspan(level - reach, level + reach, color=MUTED, alpha=0.13, lw=0)
        shown.append(axes.axhline(level, color=MUTED, ls=":", label="one group"))
    for record in [record for record in scored if record.get("chosen")][:1]:
        ring: dict[str, Any] = {"ms": 12, "mfc": "none", "mec": INK, "label": "chosen"}
        shown += axes.plot(record["k"], record[score], "o", **ring)
    axes.set_xlabel("K")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    figure.legend(
        handles=shown, loc="outside lower center", ncols=4, columnspacing=1, handlelength=1.4
    )
    return figure


@styled
def weights_figure(weights: Sequence[float]) -> Figure:
    """What a variational fit left of each component that it was offered."""
    figure = new_figure(3.0)
    axes = figure.subplots()
    live = sum(weight >= LIVE_WEIGHT for weight in weights)
    axes.set_title(f"{live} of {len(weights)} components keep at least 1% of the weight")
    places = np.arange(1, len(weights) + 1)
    axes.bar(places, weights, color=[REAL if w >= LIVE_WEIGHT else MUTED for w in weights])
    axes.plot(places[live:], np.zeros(len(weights) - live), "x", color=ACCENT, clip_on=False)
    axes.set_xlabel("component, largest first")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlim(0.4, len(weights) + 0.6)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="y")
    return figure


def _scored(candidates: Sequence[dict[str, Any]], score: str) -> list[dict[str, Any]]:
    return [r for r in candidates if r.get(score) is not None and math.isfinite(r[score])]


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
