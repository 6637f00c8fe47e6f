"""The plot of a `compare_mixtures` table."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clustervet.report.style import INK, group_style, new_figure, styled

_SCORES = {"log_likelihood": "Log-likelihood", "held_out": "Held-out log-likelihood per row"}


@styled
def comparison_figure(table: pd.DataFrame, criterion: str) -> Figure:
    """One line for each covariance shape, with gaps where fits failed and a ring on the best."""
    figure = new_figure(4.0, 6.4)
    axes = figure.add_subplot()
    for index, (name, rows) in enumerate(table.groupby("covariance_type", sort=False)):
        errors = rows["held_out_gap_error"] if criterion == "held_out" else None
        axes.errorbar(rows["k"], rows[criterion], errors, label=name, lw=1.1, **group_style(index))
    scores, rises = table[criterion].dropna(), criterion in _SCORES
    if len(scores):
        best = table.loc[scores.idxmax() if rises else scores.idxmin()]
        axes.scatter(best["k"], best[criterion], 150, "none", edgecolors=INK, zorder=3)
        axes.set_title(f"Best: {best['covariance_type']} with K = {best['k']}")
    label = _SCORES.get(criterion, criterion.upper())
    axes.set(xlabel="Components, K", ylabel=f"{label} ({'higher' if rises else 'lower'} is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    figure.legend(loc="outside right center")
    return figure
