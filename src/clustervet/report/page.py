"""The report: one offline page, with no script."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from clustervet import phrasing
from clustervet.report import check_text, rules, verdicts, wording
from clustervet.report.figures import drawings
from clustervet.report.style import group_style, to_svg
from clustervet.report.summary import Points, Summary
from clustervet.report.wording import shorten
from clustervet.version import __version__

# Whatever the table's size, the page stays small. result.json has the rest.
_ACROSS = 6  # as many columns of figures as fit a printed page
_LIMITS = {
    "across": _ACROSS,
    "unfolded": 12,  # groups; past this, the long tables start folded
    "groups": 60,
    "profile": 30,
    "crosstabs": 6,
    "importance": 12,
    "rules": 60,
    "roles": 60,
    "candidates": 150,
}
_GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "X": "×"}


def report_page(summary: Summary, points: Points) -> str:
    return render(
        "report.html",
        summary=summary,
        points=points,
        drawings=drawings(summary, points),
        candidates=_leading_candidates(summary.evidence.candidates),
    )


def notebook_view(summary: Summary, points: Points) -> str:
    """The answer, the groups and the map, as a fragment whose styles touch nothing else."""
    figures = drawings(summary, points)
    return render("notebook.html", summary=summary, points=points, drawings=figures)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("clustervet.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "brief": _brief,
        "counted": phrasing.counted,
        "figure": phrasing.figure,
        "listed": phrasing.listed,
        "percent": phrasing.percent,
        "with_error": _with_error,
        "fixed": phrasing.fixed,
        "shorten": shorten,
        "svg": _svg,
        "unbroken": wording.unbroken,
    }
    environment.globals |= {
        "version": __version__,
        "wording": wording,
        "verdicts": verdicts,
        "rules": rules,
        "check_text": check_text,
        "limits": _LIMITS,
        "runs": _runs,
        "colour": lambda label: group_style(label)["color"],
        "glyph": lambda label: _GLYPHS[group_style(label)["marker"]],
    }
    return environment


def _svg(figure: Figure | Callable[[], Figure]) -> Markup:
    return Markup(to_svg(figure if isinstance(figure, Figure) else figure()))


def _with_error(value: float | None, error: float | None) -> str:
    return phrasing.with_error(math.nan if value is None or math.isinf(value) else value, error)


def _runs(items: list[int]) -> list[list[int]]:
    """`items`, in runs of even length that each fit across a page."""
    return [run.tolist() for run in np.array_split(items, math.ceil(len(items) / _ACROSS))]


def _brief(cell: str) -> str:
    """A cell as typed, unless it is a number with more decimals than anyone reads."""
    whole, _, decimals = cell.partition(".")
    if len(decimals) > 6 and decimals.isdecimal() and whole.removeprefix("-").isdecimal():
        return phrasing.plain_number(float(cell), len(whole) + 3)
    return shorten(cell) or "–"


def _leading_candidates(candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The chosen candidate, and the best of each family at each K."""

    def rank(record: dict[str, Any]) -> tuple[bool, float, float]:
        return not record.get("chosen"), -(record.get("score") or 0), record.get("bic") or math.inf

    best: dict[tuple[str, int], dict[str, Any]] = {}
    for record in sorted(candidates, key=rank):
        best.setdefault((record["family"], record["k"]), record)
    families = list(dict.fromkeys(record["family"] for record in candidates))
    leading = list(best.values())[: _LIMITS["candidates"]]
    return sorted(leading, key=lambda record: (families.index(record["family"]), record["k"]))
