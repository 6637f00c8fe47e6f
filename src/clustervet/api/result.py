"""The result of `select` and `check`: a clustering, with the rows that it was found in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clustervet.api.clustering import Clustering
from clustervet.decision.records import Evidence, GroupCheck, Reason
from clustervet.errors import InputError
from clustervet.explain.crosstabs import CrossTab, cross_tabulate
from clustervet.explain.plane import Plane, flatten
from clustervet.explain.profiles import Profiles, profile_groups
from clustervet.phrasing import counted, listed
from clustervet.selection.familiarity import Familiarity
from clustervet.selection.labelling import Labelling, Sample, label_rows
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.roles import ColumnRole, cautions
from clustervet.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Offer = tuple[Model, str, Callable[[], Evidence]]  # a model, why it is defensible, how to vet it

_RECOMMENDED = "It is the recommended answer."


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Clustering):
    """How many groups a table holds, which row is in which, and the evidence."""

    table: Table
    roles: list[ColumnRole]  # one for each column of the table: used or not, and why
    labelling: Labelling
    offers: Sequence[Offer] = ()
    labels_given: bool = False  # by the user, to `check`
    label_column: str | None = None  # the column that held them

    @property
    def labels(self) -> np.ndarray:
        """One for each input row, in order: 0 to k−1, or −1 for noise or an unusable row."""
        return self.labelling.labels

    @property
    def probability(self) -> np.ndarray:
        """For each input row, the model's probability of its label."""
        return self.labelling.probability

    @property
    def sizes(self) -> np.ndarray:
        return self.labelling.sizes

    @property
    def noise_rows(self) -> int:
        """Rows that have numbers, but belong to no group."""
        return len(self.labels) - int(self.sizes.sum()) - self.labelling.unusable_rows

    @cached_property
    def alternatives(self) -> list["Alternative"]:
        """Other defensible answers."""
        return [Alternative(self, *offer) for offer in self.offers]

    @property
    def notes(self) -> list[str]:
        """What was skipped, counted as missing or left unlabelled."""
        notes = cautions(self.roles) + self.table.notes
        if empty := self.labelling.unusable_rows:
            notes.append(f"{counted(empty, 'row')} had no number to go by, and got the label -1.")
        return notes

    @cached_property
    def sample(self) -> Sample:
        """The rows behind the profiles and the map: all usable ones, unless the table is large."""
        return self.labelling.sample.usable()

    @cached_property
    def profiles(self) -> Profiles:
        """Each group in the original units, and what sets it apart."""
        return profile_groups(self.sample.values, self.sample.labels, self.k, self.columns)

    @cached_property
    def plane(self) -> Plane:
        """The sample, laid flat for the map."""
        return flatten(self.sample.values, self.embedded, self.sample.labels, self.columns)

    @cached_property
    def embedded(self) -> np.ndarray:
        """The sample, in the space where it was clustered."""
        return self.model.embed(self.sample.values)

    @cached_property
    def sampled_cells(self) -> Table:
        """The sample with all its columns, used or not."""
        return self.table.take(self.sample.positions)

    @cached_property
    def crosstabs(self) -> list[CrossTab]:
        """The groups against each category that was set aside."""
        roles = [r for r in self.roles if r.kind == "category" and r.name != self.label_column]
        if self.k == 1 or all(role.used for role in roles):
            return []
        return cross_tabulate(self.sampled_cells, self.sample.labels, self.k, roles)

    def group_check(self, label: int) -> GroupCheck:
        """One group's stability, silhouette and nearest neighbour, where they were measured."""
        return next((c for c in self.evidence.groups if c.label == label), GroupCheck(label))

    def plot(self, name: str = "map") -> "Figure":
        """One figure of the report, as a matplotlib object. `figures` has them all."""
        from clustervet.report.figures import drawings

        draw = drawings(self)
        if name not in draw:
            raise InputError(f"There is no figure {name!r}: choose from {listed([*draw], 20)}.")
        return draw[name]()

    def figures(self) -> dict[str, "Figure"]:
        """Every figure of the report, by name."""
        from clustervet.report.figures import drawings

        return {name: draw() for name, draw in drawings(self).items()}

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        from clustervet.selection.saving import result_record

        return result_record(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one offline page, which is also written to `path` if one is given."""
        from clustervet.report.page import report_page

        page = report_page(self)
        if path is not None:
            atomic.write_marked(path, page, atomic.REPORT_MARK)
        return page

    def write(self, folder: str | os.PathLike[str], parquet: bool = False) -> dict[str, Path]:
        """Write the command line's four outputs, all or none, and return their paths."""
        from clustervet.api.outputs import write_outputs

        return write_outputs(self, Path(folder), parquet)

    def __repr__(self) -> str:
        from clustervet.report.terminal import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from clustervet.report.page import notebook_view

        return notebook_view(self)


@dataclass(frozen=True, eq=False, repr=False)
class Alternative:
    """Another defensible answer. Its labels and its vetting are worked out when asked for."""

    recommended: Selection
    model: Model
    reason: str
    vet: Callable[[], Evidence]

    @property
    def k(self) -> int:
        return self.model.k

    @cached_property
    def labels(self) -> np.ndarray:
        found = self.recommended
        return label_rows(
            found.table.read(self.model.schema), self.model, self.k, found.seed
        ).labels

    def take(self) -> Selection:
        """This answer as a full result, vetted like the recommended one."""
        found = self.recommended
        back = (found.model, _RECOMMENDED, lambda: found.evidence)
        # The other alternatives are told in terms of its groups, so only it is offered.
        evidence = self.vet()
        if self.reason != _RECOMMENDED:
            request = Reason("Request", "This alternative was taken on request.")
            evidence = replace(evidence, reasons=[request, *evidence.reasons], settled_by="request")
        return build_selection(
            found.table, found.roles, self.model, evidence, seed=found.seed, alternatives=[back]
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        return self.take().save(path)

    def __repr__(self) -> str:
        return (
            f"{counted(self.k, 'group')}{',' if self.reason[:1].islower() else '.'} {self.reason}"
        )


def build_selection(
    table: Table,
    roles: Sequence[ColumnRole],
    model: Model,
    evidence: Evidence,
    *,
    seed: int,
    alternatives: Sequence[Offer] = (),
    labels: np.ndarray | None = None,
    group_names: Sequence[object] | None = None,
    label_column: str | None = None,
) -> Selection:
    """Assign all the rows of `table`, or take the `labels` given, and learn what is familiar."""
    columns = [role.name for role in roles if role.used]
    names = [str(name) for name in (range(model.k) if group_names is None else group_names)]
    labelling = label_rows(table.read(model.schema), model, len(names), seed, labels)
    return Selection(
        model=model,
        evidence=evidence,
        columns=columns,
        table_columns=table.names,
        group_names=names,
        familiarity=Familiarity.learn(model, labelling.sample.values),
        seed=seed,
        missing=list(table.missing),
        table=table,
        roles=[
            replace(role, reason="the labels under test") if role.name == label_column else role
            for role in roles
        ],
        labelling=labelling,
        offers=tuple(alternatives),
        labels_given=labels is not None,
        label_column=label_column,
    )
