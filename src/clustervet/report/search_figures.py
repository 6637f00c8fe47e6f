"""Figures of the search for K. They draw only what was computed."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clustervet.decision.records import Evidence
from clustervet.mixture.posterior import LIVE_WEIGHT
from clustervet.report import wording
from clustervet.report.style import (
    ACCENT,
    INK,
    MARKERS,
    MUTED,
    REAL,
    group_style,
    log_ticks,
    new_figure,
    styled,
)

SCORES = {
    "score": "Expected agreement with the true groups",
    "bic": "BIC (lower is better)",
    "held_out": "Held-out log-likelihood a row (higher is better)",
    "silhouette": "Held-out silhouette (higher is better)",
    "davies_bouldin": "Held-out Davies-Bouldin (lower is better)",
}
_HIGHER_IS_BETTER = {"score", "held_out", "silhouette"}
_LONGEST_LINEAR = 40  # the largest K on a linear axis


def search_drawings(evidence: Evidence, k: int) -> dict[str, Callable[[], Figure]]:
    draw: dict[str, Callable[[], Figure]] = {}
    if evidence.k_probabilities:
        draw["k"] = functools.partial(k_figure, evidence.k_probabilities, evidence.plausible_k, k)
    for score in SCORES:
        if len({record["k"] for record in _scored(evidence.candidates, score)}) > 1:
            draw[score] = functools.partial(score_figure, evidence.candidates, score)
    if evidence.pruned_weights:
        draw["weights"] = functools.partial(weights_figure, evidence.pruned_weights)
    return draw


@styled
def k_figure(
    probabilities: Sequence[tuple[int, float]], plausible: Sequence[int], k: int
) -> Figure:
    """The probability of each number of groups, as far as any is worth drawing."""
    figure = new_figure(3.1)
    axes = figure.subplots()
    axes.set_title("Probability of each number of groups")
    last = max(6, k, *plausible, *(size for size, chance in probabilities if chance >= 0.005)) + 1
    ks, chances = np.array([pair for pair in probabilities if pair[0] <= last]).reshape(-1, 2).T
    axes.bar(ks, chances, color=[REAL if size in plausible else MUTED for size in ks])
    if k in ks:
        top = k, chances[ks == k][0]
        axes.annotate("this result", top, (0, 4), textcoords="offset points", ha="center", size=9)
    _k_axis(axes, last)
    axes.set(xlim=(0.5, last + 0.5), ylim=(0, 1.15 * chances.max(initial=0.1)))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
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
        shown.append(
            axes.errorbar(
                ks,
                values,
                errors if errors.any() else None,
                label=wording.family(curve[0]),
                **style,
            )
        )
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
    axes.margins(y=0.09)
    _k_axis(axes, max(record["k"] for record in scored))
    figure.legend(
        handles=shown, loc="outside lower center", ncols=3, columnspacing=1, handlelength=1.4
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


def _k_axis(axes: Axes, largest: int) -> None:
    axes.set_xlabel("K")
    if largest > _LONGEST_LINEAR:
        axes.set_xscale("log")
        axes.set_xticks([k for k in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000) if k <= largest])
        log_ticks(axes.xaxis)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
