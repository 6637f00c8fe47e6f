"""What `clustervet compare` found, as plain data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clustervet.checks.predictive.records import PredictiveCheck
from clustervet.explain.outcomes import Outcome
from clustervet.mixture.model import Mixture
from clustervet.phrasing import listed
from clustervet.tables.roles import ColumnRole
from clustervet.tables.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


class Indicators(NamedTuple):
    """The measurements and counts. Arrays are (K, columns) or, for all the rows, (columns,)."""

    names: list[str]
    means: np.ndarray
    deviations: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray


class Item(NamedTuple):
    name: str
    levels: list[str]
    probabilities: np.ndarray  # (K, levels)


def items_of(schema: Schema, mixture: Mixture) -> list[Item]:
    """The categories that `mixture` models. Levels that were pooled are named together."""
    items = []
    for j, column in enumerate(schema.columns):
        if column.is_categorical:
            codes = np.array(column.codes or range(len(column.levels)))
            levels = np.array(column.levels, dtype=object)
            names = [
                listed([*levels[codes == code]], joint="or") for code in range(column.n_levels)
            ]
            items.append(Item(column.name, names, mixture.column_parameters(j)))
    return items


@dataclass(frozen=True, eq=False)
class ComparisonSummary:
    """The fit table, and the model that is reported in full."""

    source: str
    rows: int  # that were fitted
    described_rows: int  # fewer, if the classification and the outcomes are those of a sample
    has_missing: bool
    roles: list[ColumnRole]
    notes: list[str]
    weights: str | None  # the column that holds them
    effective_rows: float | None  # None unless those are sampling weights
    n_init: int
    bootstrap: int
    seed: int
    table: "pd.DataFrame"
    chosen: int  # a row of `table`
    shares: np.ndarray  # (K,)
    sizes: np.ndarray  # (K,) rows whose likeliest class it is
    classification: np.ndarray  # (K, K) mean posteriors (across) of each class's rows (down)
    indicators: Indicators
    counts: list[str]  # the indicators that are Poisson
    items: list[Item]
    outcomes: list[Outcome]
    check: PredictiveCheck | None
    select_k: int | None  # None if `select` could not judge the table

    @property
    def row(self) -> Any:
        return self.table.iloc[self.chosen]

    @property
    def k(self) -> int:
        return len(self.shares)

    @property
    def best(self) -> int:
        return int(self.table["bic"].idxmin())
