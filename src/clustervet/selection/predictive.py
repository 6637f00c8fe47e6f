"""The predictive check of a chosen model, in the user's own units."""

from typing import NamedTuple

import numpy as np

from clustervet.checks.predictive import FEWEST_ROWS, PredictiveCheck, check_model
from clustervet.decision import mixtures
from clustervet.decision.candidates import Search
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable
from clustervet.prepare.cleaning import level_codes
from clustervet.prepare.preparation import Preparation
from clustervet.prepare.sample import SearchSample
from clustervet.selection.building import mixture_of
from clustervet.selection.model import Model
from clustervet.tables.schema import Schema

_SURELY_CHECKED = 1000  # rows, even of a wide table; each column needs values among them


def check_shape(
    sample: SearchSample, search: Search, model: Model, labels: np.ndarray, seed: int
) -> PredictiveCheck | None:
    """None if the rows are too few. `labels` are those that the model gives the sample."""
    sample = sample.take(sample.schema.names.index(name) for name in model.schema.names)
    if np.count_nonzero(~np.isnan(sample.observed[:_SURELY_CHECKED]), axis=0).min() < FEWEST_ROWS:
        return None
    preparation, mixture, typed = model.preparation, model.grouping.mixture, search.view.typed
    if preparation.indicators and typed:  # distances cannot simulate levels, but latent classes can
        preparation, mixture = typed.preparation, mixture_of(search.typed_table(typed.Z), labels)
    if mixture.failure:
        return None
    columns = sample.schema.columns
    is_code = np.isin(np.arange(len(columns)), preparation.categories)
    checked = _Checked(sample.schema, is_code, preparation, mixture)

    def fit(rows: np.ndarray) -> _Checked:
        Z = preparation.apply(np.where(is_code, rows, sample.smoothed(checked.cleaned(rows))))
        table = search.typed_table(Z) if mixture.columns else FitTable(Z)
        refitted = mixtures.refit(table, mixture.spec, mixture)
        return checked if refitted.failure else checked._replace(mixture=refitted)

    return check_model(
        fit,
        np.where(is_code, level_codes(sample.schema, sample.observed), sample.observed),
        sample.schema.names,
        resolution=np.where(is_code, 0.0, sample.steps),
        types=[c.type if code else "measurement" for c, code in zip(columns, is_code, strict=True)],
        n_levels=[column.n_levels for column in columns],
        assign=lambda rows: model.grouping.assign(model.prepare(checked.cleaned(rows))),
        embed=lambda rows: model.embed_cleaned(checked.cleaned(rows)),
        seed=seed,
    )


class _Checked(NamedTuple):
    """Rows of the check hold codes where `is_code`, and else the user's own numbers."""

    schema: Schema
    is_code: np.ndarray
    preparation: Preparation
    mixture: Mixture

    def simulate(self, n: int, rng: np.random.Generator) -> np.ndarray:
        rows = self.preparation.invert(self.mixture.simulate(n, rng), rng)
        for j, column in enumerate(self.schema.columns):
            if not self.is_code[j] and (column.floor is not None or column.ceiling is not None):
                rows[:, j] = np.clip(rows[:, j], column.floor, column.ceiling)
        return rows

    def cleaned(self, rows: np.ndarray) -> np.ndarray:
        """With each rating's own number in place of its code."""
        rows = rows.copy()
        for j, column in enumerate(self.schema.columns):
            if self.is_code[j] and not column.is_coded:
                rows[:, j] = np.interp(
                    rows[:, j], range(len(column.levels)), np.array(column.levels, float)
                )
        return rows
