"""Figures of a predictive check and of held-out curves. They draw only what the checks computed."""

import functools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from clustervet.checks.predictive.records import Margin, Plane, PredictiveCheck, Residuals
from clustervet.checks.validation.records import Validation
from clustervet.errors import InputError
from clustervet.report import style
from clustervet.report.style import INK, REAL, SIMULATED, new_figure, styled, two_lines
from clustervet.report.wording import shorten

_STRONG_MISMATCH = 5.0  # standard errors at which the map's colours are full
_PLANE_HEIGHT = 2.9
_MARGIN_HEIGHT = 1.6
_RESIDUALS_HEIGHT = 4.2
_LARGE_RESIDUAL = 10.0  # at which a cell's colour is full
_LOG_AXIS_RATIO = 50
_MOST_LEGEND_ENTRIES = 14
_SCORE_TITLES = {
    "log_likelihood": "Log-likelihood per row (higher is better)",
    "silhouette": "Silhouette (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
}


@styled
def overlay_figure(check: PredictiveCheck) -> Figure | None:
    """Real rows beside simulated ones, on the same axes. None for a table of one column."""
    if check.plane is None:
        return None
    figure = new_figure(_PLANE_HEIGHT)
    _draw_rows(figure, check.plane)
    return figure


@styled
def mismatch_figure(check: PredictiveCheck) -> Figure | None:
    """Where real rows outnumber simulated ones, and the reverse. None for one column."""
    if check.plane is None:
        return None
    figure = new_figure(_PLANE_HEIGHT)
    _draw_mismatch(figure, check.plane)
    return figure


@styled
def margins_figure(check: PredictiveCheck) -> Figure:
    """The worst columns' histograms, against the band of replicate tables."""
    figure = new_figure(_margins_height(check.margins))
    _draw_margins(figure, check.margins)
    return figure


@styled
def residuals_figure(check: PredictiveCheck) -> Figure | None:
    """Which pairs break local independence. None for a table without categories."""
    if check.residuals is None:
        return None
    figure = new_figure(_RESIDUALS_HEIGHT)
    _draw_residuals(figure, check.residuals)
    return figure


@styled
def predictive_figure(check: PredictiveCheck) -> Figure:
    """Those of the figures above that the table has, in one."""
    across = 3 if check.plane else 2
    heights = [_PLANE_HEIGHT] * bool(check.plane)
    heights += [_margins_height(check.margins, across)] * bool(check.margins)
    heights += [_RESIDUALS_HEIGHT] * bool(check.residuals)
    if not heights:
        raise InputError("This check has nothing to draw: a saved model keeps no rows.")
    figure = new_figure(sum(heights), style.WIDTH * (2 if check.plane else 1))
    cells = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    panel = functools.partial(figure.add_subfigure, facecolor="none")
    if check.plane:
        _draw_rows(panel(cells[0, 0]), check.plane)
        _draw_mismatch(panel(cells[0, 1]), check.plane)
    if check.margins:
        _draw_margins(panel(cells[int(bool(check.plane)), :]), check.margins, across)
    if check.residuals:
        _draw_residuals(panel(cells[-1, :]), check.residuals)
    return figure


@styled
def validation_figure(validation: Validation) -> Figure:
    """Each score over the grid's longest parameter, with a curve for each setting of the rest."""
    settings, table = validation.settings, validation.table
    names = list(dict.fromkeys(name for setting in settings for name in setting))
    along = max(names, key=lambda name: len({repr(setting.get(name)) for setting in settings}))
    curves: dict[str, list[int]] = {}
    for row, setting in enumerate(settings):
        rest = ", ".join(f"{name}={value}" for name, value in setting.items() if name != along)
        curves.setdefault(rest, []).append(row)
    numeric = table[along].dtype.kind in "iuf"
    x = (
        table[along].to_numpy()
        if numeric
        else np.array([shorten(str(v), 16) for v in table[along]])
    )

    figure = new_figure(0.9 + 2.3 * len(validation.scores))
    panels = figure.subplots(len(validation.scores), sharex=True, squeeze=False)[:, 0]
    for axes, score in zip(panels, validation.scores, strict=True):
        held_out, training, errors = (
            np.where(np.isfinite(column), column, np.nan)
            for column in (table[score + end] for end in ("", "_train", "_gap_se"))
        )
        for number, (label, rows) in enumerate(curves.items()):
            rows = sorted(rows, key=x.__getitem__) if numeric else rows
            look = style.group_style(number)
            named = shorten(label, 34) if 1 < len(curves) <= _MOST_LEGEND_ENTRIES else None
            axes.errorbar(x[rows], held_out[rows], errors[rows], label=named, lw=1.3, **look)
            axes.plot(x[rows], training[rows], color=look["color"], ls="--", lw=1, alpha=0.7)
        axes.set_title(_SCORE_TITLES[score])
        axes.grid(axis="y")
    _mark_choices(panels[0], validation, x)
    _label_parameter(panels[-1], along, x)
    handles, labels = panels[0].get_legend_handles_labels()
    across = 3 if len(labels) == 3 else 2
    figure.legend(handles[::-1], labels[::-1], loc="outside lower center", ncols=across)
    return figure


def _mark_choices(axes: Axes, validation: Validation, x: np.ndarray) -> None:
    axes.errorbar([], [], [], color=style.MUTED, lw=1.3, label="held out ± paired standard error")
    y = validation.table[validation.scores[0]]
    choices = [
        (validation.best, "o", "best"),
        (validation.simplest, "s", "simplest within one standard error"),
    ]
    for row, marker, label in choices[: 1 + (validation.best != validation.simplest)]:
        axes.plot([x[row]], [y[row]], marker, ms=11, mfc="none", mec=INK, label=label)
    axes.plot([], [], color=style.MUTED, ls="--", lw=1, label="training")


def _label_parameter(axes: Axes, name: str, x: np.ndarray) -> None:
    axes.set_xlabel(shorten(name, 50))
    if x.dtype.kind not in "iuf":
        axes.tick_params("x", labelrotation=90 if len(set(x)) > 6 else 0)
    elif 0 < _LOG_AXIS_RATIO * np.nanmin(x) < np.nanmax(x):
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis)
    elif x.dtype.kind != "f":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_rows(figure: FigureBase, plane: Plane) -> None:
    panels: Any = figure.subplots(1, 2, sharex=True, sharey=True)
    clouds = [("Real rows", plane.real, REAL), ("Simulated rows", plane.simulated, SIMULATED)]
    for axes, (title, (x, y), colour) in zip(panels, clouds, strict=True):
        axes.scatter(x, y, color=colour, **style.cloud_style(2 * len(x)))
        axes.set_title(title)
        _label_plane(axes, plane, ticks=4)
    panels[1].set_ylabel("")


def _draw_mismatch(figure: FigureBase, plane: Plane) -> None:
    # Colours fade to clear, not to white, so the map reads on a dark page too.
    stops = [(0, SIMULATED, 1), (0.4, SIMULATED, 0.08), (0.5, SIMULATED, 0)]
    stops += [(0.5, REAL, 0), (0.6, REAL, 0.08), (1, REAL, 1)]
    colours = LinearSegmentedColormap.from_list("", [(at, to_rgba(c, a)) for at, c, a in stops])
    axes: Any = figure.subplots()
    image = axes.imshow(
        plane.mismatch,
        cmap=colours,
        clim=(-_STRONG_MISMATCH, _STRONG_MISMATCH),
        extent=plane.extent,
        origin="lower",
        aspect="auto",
        interpolation="bilinear",
        interpolation_stage="data",
    )
    axes.set_title("Where they differ")
    _label_plane(axes, plane, ticks=5)
    bar = figure.colorbar(image, ax=axes)
    labels = ["too many\nsimulated", "within\nchance", "too few\nsimulated"]
    bar.set_ticks([-0.8 * _STRONG_MISMATCH, 0, 0.8 * _STRONG_MISMATCH], labels=labels)


def _draw_residuals(figure: FigureBase, residuals: Residuals) -> None:
    values, names = (
        np.array(residuals.values, float)[1:, :-1],
        [shorten(n, 18) for n in residuals.names],
    )
    colours = LinearSegmentedColormap.from_list("", [to_rgba(SIMULATED, a) for a in (0.04, 0.8)])
    axes: Any = figure.subplots()
    lower = np.ma.masked_array(values, np.isnan(values) | ~np.tri(len(values), dtype=bool))
    axes.imshow(lower, cmap=colours, clim=(1, _LARGE_RESIDUAL), aspect="auto")
    for (row, column), value in np.ma.ndenumerate(lower):
        text = f"{value:.{1 if value < 10 else 0}f}"
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color=INK)
    axes.set_xticks(range(len(values)), names[:-1], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(values)), names[1:])
    axes.set_title("G² per df: about 1 by chance")


def _label_plane(axes: Axes, plane: Plane, ticks: int) -> None:
    axes.set(xlim=plane.extent[:2], ylim=plane.extent[2:])
    axes.set(xlabel=two_lines(plane.names[0], 22), ylabel=two_lines(plane.names[1], 28))
    style.compact_ticks(axes.xaxis, ticks)
    style.compact_ticks(axes.yaxis, 5)


def _margins_height(margins: list[Margin], across: int = 2) -> float:
    wrapped = any(len(margin.name) > 22 for margin in margins)
    return 0.6 + (_MARGIN_HEIGHT + 0.17 * wrapped) * -(-len(margins) // across)


def _draw_margins(figure: FigureBase, margins: list[Margin], across: int = 2) -> None:
    across = min(across, len(margins))
    for place, margin in enumerate(margins):
        axes = figure.add_subplot(-(-len(margins) // across), across, place + 1)
        band = axes.stairs(margin.high, margin.edges, baseline=margin.low, fill=True)
        band.set(color=SIMULATED, alpha=0.45, linewidth=0)
        line = axes.stairs(margin.real, margin.edges, color=REAL, lw=1.5)
        axes.set(xlabel=two_lines(margin.name, 22), ylabel="" if place % across else "rows")
        style.compact_ticks(axes.xaxis, 4)
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
    labels = ["real table", "95% of simulated tables"]
    figure.legend([line, band], labels, loc="outside upper center", ncols=2)
