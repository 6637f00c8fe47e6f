"""What is worked out about a result's groups from its rows, each piece when it is first wanted."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clustervet.api.request import is_borrowed
from clustervet.explain.crosstabs import CrossTab, cross_tabulate
from clustervet.explain.outcomes import Outcome, estimate_outcome
from clustervet.explain.plane import Plane, flatten
from clustervet.explain.profiles import (
    Profiles,
    TypicalRow,
    is_diffuse,
    profile_groups,
    readable,
    typical_rows,
)
from clustervet.explain.rules import RuleSet, find_rules
from clustervet.report import wording
from clustervet.rows.base import Block
from clustervet.selection.labelling import Labelling, Sample
from clustervet.selection.model import Model
from clustervet.tables.roles import ColumnRole
from clustervet.tables.table import Table

_TYPICAL_COLUMNS = 6
_FEW_GROUPS = 6  # that get three typical rows each
_MOST_POSTERIORS = 4_000_000  # rows × groups; past this, outcomes are estimated on the sample


@dataclass(eq=False)
class Explanation:
    table: Table
    roles: list[ColumnRole]
    model: Model
    labelling: Labelling
    seed: int
    label_columns: list[str]
    outcome_columns: list[str]
    shown_columns: list[str]  # whose cells the report may quote
    are_latent: bool  # whether the labels are estimates of the groups, and do not define them
    noun: str

    def __post_init__(self) -> None:
        if is_borrowed(self.table):
            _ = self.cells  # while they are as they were

    @property
    def k(self) -> int:
        return len(self.labelling.sizes)

    @cached_property
    def sample(self) -> Sample:
        return self.labelling.sample.usable()

    @cached_property
    def cells(self) -> Table:
        """The sample with all its columns, used or not."""
        return self.table.take(self.sample.positions)

    @cached_property
    def cleaned(self) -> np.ndarray:
        return readable(self.model.schema, self.sample.values)

    @cached_property
    def embedded(self) -> np.ndarray:
        return self.model.embed(self.sample.values)

    @cached_property
    def profiles(self) -> Profiles:
        return profile_groups(self.sample.values, self.sample.labels, self.k, self.model.schema)

    @cached_property
    def is_diffuse(self) -> bool:
        return self.k > 1 and is_diffuse(self.profiles, self.model.schema)

    def titles(self) -> list[str]:
        traits = [[]] * self.k if self.is_diffuse else self.profiles.traits
        return wording.titles(traits, self.model.schema.names, self.noun)

    @cached_property
    def plane(self) -> Plane:
        return flatten(self.cleaned, self.embedded, self.sample.labels, self.model.schema)

    @cached_property
    def crosstabs(self) -> list[CrossTab]:
        apart = {*self.label_columns, *self.outcome_columns}
        roles = [r for r in self.roles if r.kind == "category" and r.name not in apart]
        if self.k == 1 or all(role.used for role in roles):
            return []
        return cross_tabulate(self.cells, self.sample.labels, self.k, roles)

    @cached_property
    def rules(self) -> RuleSet:
        return find_rules(self.sample.values, self.sample.labels, self.model.schema, self.seed)

    @cached_property
    def typical(self) -> list[TypicalRow]:
        """With the cells of the columns to be shown, and of the most telling ones."""
        sample, columns = self.sample, self.model.schema.names
        count = 3 if self.k <= _FEW_GROUPS or self.is_diffuse else 1
        missing = np.isnan(self.cleaned).sum(axis=1)
        chosen = typical_rows(self.embedded, sample.labels, missing, self.k, count)
        if not len(places := np.unique(np.concatenate(chosen))):
            return []
        telling = [] if self.is_diffuse else self.profiles.telling_columns(_TYPICAL_COLUMNS)
        names = self.shown_columns + [columns[i] for i in sorted(telling)]
        table = self.cells.take(places)
        texts = {name: dict(zip(places, table.text(name), strict=True)) for name in names}
        return [
            TypicalRow(group, sample.positions[i] + 1, {name: texts[name][i] for name in names})
            for group, members in enumerate(chosen)
            for i in members
        ]

    @cached_property
    def outcomes(self) -> list[Outcome]:
        if not self.outcome_columns:
            return []
        table, labels, posteriors = self.table, self.labelling.labels, None
        if is_borrowed(table) or table.n_rows * max(self.k, 4) > _MOST_POSTERIORS:
            table, labels = self.cells, self.sample.labels
        if self.are_latent:
            blocks = table.read(self.model.schema).map(partial(_posteriors, self.model))
            posteriors = np.concatenate(list(blocks))
        return [
            estimate_outcome(table, name, labels, self.k, posteriors)
            for name in self.outcome_columns
        ]


def _posteriors(model: Model, block: Block) -> np.ndarray:
    return model.probabilities(block.values)
