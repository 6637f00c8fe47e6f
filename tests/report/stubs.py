"""Results made by hand, so that the report is tested apart from the decision, and quickly."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import clustervet as cv
from clustervet.api.result import build_selection
from clustervet.decision.records import Evidence, Reason
from clustervet.tables.roles import ColumnRole
from clustervet.tables.schema import ColumnSchema, Schema


@dataclass
class NearestCentre:
    """Stands in for a fitted model: unit Gaussians on standard scores and on levels' indicators."""

    schema: Schema
    scales: np.ndarray
    centres: np.ndarray = None

    @property
    def k(self):
        return len(self.centres)

    def embed(self, values):
        parts = [
            3.0 * (cells[:, None] == np.arange(len(column.levels)))
            if column.is_coded
            else np.nan_to_num((cells[:, None] - mean) / deviation * 3)
            for column, cells, mean, deviation in zip(
                self.schema.columns, values.T, *self.scales, strict=True
            )
        ]
        return np.hstack(parts)

    def probabilities(self, values):
        scores = -((self.embed(values)[:, None] - self.centres) ** 2).sum(axis=2) / 2
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)

    def assign(self, values):
        shares = self.probabilities(values)
        return shares.argmax(axis=1), shares.max(axis=1)


def result(frame, labels, *, used=None, ordered=(), missing=(), options=None, **evidence):
    """A result whose groups lie around the means of `labels`, with the `evidence` given."""
    table = cv.open_table(frame, missing=missing)
    used, columns = list(used or table.names), []
    for name in used:
        if table.columns[table.names.index(name)].holds == "numbers":
            columns.append(ColumnSchema(name))
        else:
            levels = ordered[name] if name in ordered else sorted(table.levels(name))
            kind = "ordinal" if name in ordered else "nominal"
            columns.append(ColumnSchema(name, kind, tuple(levels), is_coded=True))
    schema = Schema(tuple(columns))
    values = table.values(schema)
    model = NearestCentre(schema, np.array([np.nanmean(values, 0), np.nanstd(values, 0)]))
    model.centres = pd.DataFrame(model.embed(values)).groupby(labels).mean().to_numpy()
    kinds = {n: "category" if len(set(table.text(n))) < 20 else "text" for n in table.names}
    roles = [ColumnRole(name, name in used, kind, kind) for name, kind in kinds.items()]
    settled = {
        "structure": "separated" if model.k > 1 else "none",
        "description": "the nearest centre",
        "reasons": [Reason("Scores", "It scored best.")],
        "searched_rows": table.n_rows,
        "confidence": "high",
    }
    return build_selection(
        table, roles, model, Evidence(**settled | evidence), seed=0, **(options or {})
    )
