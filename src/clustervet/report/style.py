"""The look that every figure shares, and its passage into a page that may be light or dark.

A figure is drawn in the light colours below. `to_svg` swaps each neutral one for a CSS variable,
which a page may define for its dark mode; the colours of data read well on both.
"""

import functools
import hashlib
import io
import re
import textwrap
import threading
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib
from cycler import cycler
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from clustervet.phrasing import plain_number
from clustervet.report.wording import shorten

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

INK, MUTED, GRID, PAPER = "#1f2328", "#636c76", "#e1e4e8", "#fffffe"
_CSS_VARIABLES = {INK: "--ink", MUTED: "--muted", GRID: "--grid", PAPER: "--paper"}

# After Okabe and Ito's colour-blind-safe set, without the black and yellow that a page can hide.
PALETTE = ["#2a85c4", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6bd0", "#a6a02c"]
PALETTE += ["#a5673f", "#e8467c", "#2fc4b2", "#5f7f4a"]  # for the many groups of a wide table
MARKERS = ["o", "s", "^", "D", "v"]
REAL, SIMULATED, ACCENT, NOISE = PALETTE[0], PALETTE[1], PALETTE[4], "#8b939c"

WIDTH = 4.8  # inches: text is still legible when the figure is shrunk to a phone's width
_RASTER_DPI = 170
_DRAWING = threading.RLock()

_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "none",
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # spares a search for the title's place
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.facecolor": PAPER,
    "font.size": 10,
    "grid.color": GRID,
    "legend.fontsize": 9.5,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "savefig.bbox": None,
    "svg.image_inline": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "clustervet",
    "text.color": INK,
    "text.parse_math": False,  # a column may be called "$x$"
    "text.usetex": False,
    "xtick.color": MUTED,
    "xtick.labelsize": 9,
    "ytick.color": MUTED,
    "ytick.labelsize": 9,
}


class Plot(Figure):
    """A matplotlib figure that keeps its style when drawn, and shows itself in a notebook."""

    def draw(self, renderer: Any) -> None:
        styled(super().draw)(renderer)  # tick labels are only made now

    def _repr_html_(self) -> str:
        return to_svg(self, transparent=False)


def styled(draw: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function that draws, to run it under the shared settings and leave none behind."""

    @functools.wraps(draw)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # The settings are global. `rc_context` would also undo another thread's changes to others.
        with _DRAWING:
            before = {key: matplotlib.rcParams[key] for key in _SETTINGS}
            try:
                matplotlib.rcParams.update(_SETTINGS)
                return draw(*args, **kwargs)
            finally:
                matplotlib.rcParams.update(before)

    return wrapper


def new_figure(height: float = 3.2, width: float = WIDTH) -> Figure:
    """An empty figure, in inches. Call it from a `styled` function."""
    return Plot(figsize=(width, height), layout="constrained")


def group_style(label: int) -> dict[str, Any]:
    """The `color` and `marker` of a group. No two of the first 60 groups share both."""
    if label < 0:
        return {"color": NOISE, "marker": "X"}
    marker = MARKERS[label // len(PALETTE) % len(MARKERS)]
    return {"color": PALETTE[label % len(PALETTE)], "marker": marker}


def cloud_style(n_points: int) -> dict[str, Any]:
    """Arguments of `scatter` for that many points: smaller and fainter as they grow in number."""
    size = min(max(4000 / max(n_points, 1), 2.5), 14.0)
    return {"s": size, "alpha": 0.8 if n_points < 1000 else 0.6, "lw": 0, "rasterized": True}


def compact_ticks(axis: Axis, most: int) -> None:
    """At most `most` intervals, and fewer for long numbers. 20000 is 20k, and nothing is offset."""
    low, high = axis.get_view_interval()
    span, reach = abs(high - low), max(abs(low), abs(high))
    if 10_000 <= span < 1e12 and reach < 10 * span:
        axis.set_major_formatter(EngFormatter(sep="", usetex=False, useMathText=False))
    elif reach > 1000 * span or not 0.01 < span < 1e12:
        most = max(2, most // 2)
        axis.set_major_formatter(
            lambda value, _: f"{value * (abs(value) > 1e-9 * span):z.12g}".replace("-", "−")
        )
    axis.set_major_locator(
        MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], min_n_ticks=min(most - 1, 2))
    )


def log_ticks(axis: Axis) -> None:
    """Plain labels for a logarithmic axis, whose usual ones are mathematical text."""
    axis.set_major_formatter(lambda value, _: plain_number(value))
    axis.set_minor_formatter(NullFormatter())


def two_lines(label: str, width: int) -> str:
    """A column's name over a narrow panel."""
    lines = textwrap.wrap(shorten(label, 1000), width, break_on_hyphens=False)
    return "\n".join(lines if len(lines) < 3 else [lines[0], shorten(" ".join(lines[1:]), width)])


def _lay_out(figure: Figure) -> None:
    """Fix the layout once. Left to itself, `savefig` would draw everything twice to find it."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)  # placing even an empty label measures every tick
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


@styled
def to_svg(figure: Figure, transparent: bool = True) -> str:
    """An `<svg>` element with real text, safe to inline beside others, that shrinks to fit."""
    out = io.StringIO()
    with warnings.catch_warnings():  # the browser draws the text, from fonts of its own
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        engine = figure.get_layout_engine()
        _lay_out(figure)
        figure.savefig(
            out,
            format="svg",
            dpi=_RASTER_DPI,
            facecolor="none" if transparent else PAPER,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
        figure.set_layout_engine(engine)
    svg = out.getvalue()
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    prefix = "f" + hashlib.sha256(svg.encode()).hexdigest()[:6]

    def restyle(match: re.Match[str]) -> str:
        tag = re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}", match[0])
        tag = re.sub(r"'DejaVu Sans'[^;\"]*", "system-ui, sans-serif", tag)
        for colour, variable in _CSS_VARIABLES.items() if transparent else ():
            tag = tag.replace(colour, f"var({variable}, {colour})")
        return tag

    fit = '<svg style="max-width: 100%; height: auto; stroke-linejoin: round"'
    return re.sub(r"<[^>]+>", restyle, svg).replace("<svg", fit, 1)  # tags only, never users' text
