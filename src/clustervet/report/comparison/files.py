"""The report and result.json of a comparison."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from clustervet.decision.records import Evidence
from clustervet.report.comparison import figures, text
from clustervet.report.comparison.record import ComparisonSummary
from clustervet.report.figures import check_drawings
from clustervet.report.page import render
from clustervet.report.record import outcome_records
from clustervet.selection.saving import heading, plain

_MOST_COLUMNS = 60  # in a table of the page


def comparison_page(found: ComparisonSummary) -> str:
    drawings: dict[str, Callable[[], Any]] = {
        "profiles": partial(figures.profile_figure, found.indicators, found.shares),
        "items": partial(figures.item_figure, found.items, found.shares),
        **(check_drawings(found.check) if found.check else {}),
    }
    if found.table["k"].nunique() > 1:
        drawings["bic"] = partial(figures.comparison_figure, found.table, "bic")
    return render(
        "comparison.html", found=found, text=text, drawings=drawings, most_columns=_MOST_COLUMNS
    )


def comparison_json(found: ComparisonSummary, evidence: Evidence) -> str:
    indicators = found.indicators
    classes = [
        {
            "share": found.shares[label],
            "rows": found.sizes[label],
            "means": dict(zip(indicators.names, indicators.means[label], strict=True)),
            "deviations": dict(zip(indicators.names, indicators.deviations[label], strict=True)),
            "probabilities": {
                item.name: dict(zip(item.levels, item.probabilities[label], strict=True))
                for item in found.items
            },
        }
        for label in range(found.k)
    ]
    record = {
        **heading("clustervet-result", found.k, evidence, found.seed),
        "source": found.source,
        "rows": found.rows,
        "covariance_type": found.row["covariance_type"],
        "select_k": found.select_k,
        "fit": found.table.to_dict("records"),
        "classes": classes,
        "classification": found.classification,
        "outcomes": outcome_records(found.outcomes, [*map(str, range(found.k))]),
        "notes": found.notes,
        "methods": text.methods(found),
    }
    return json.dumps(plain(record), indent=2, allow_nan=False) + "\n"
