"""The result of `select`, `segment` and `check`: a clustering, with the rows it was found in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clustervet.api.clustering import Clustering
from clustervet.api.deferred import Deferred
from clustervet.api.explanation import Explanation
from clustervet.api.outputs import write_outputs
from clustervet.api.request import is_borrowed
from clustervet.api.rules import Rules
from clustervet.decision.records import Evidence, GroupCheck
from clustervet.errors import InputError
from clustervet.explain.crosstabs import CrossTab
from clustervet.explain.profiles import Profiles
from clustervet.phrasing import listed
from clustervet.prepare.repeats import Repeats
from clustervet.report import wording
from clustervet.report.notes import notes_on_values
from clustervet.report.record import OUTCOME_KEYS, outcome_records, result_json, result_record
from clustervet.report.summary import OtherAnswer, Points, Summary, group_check, noun
from clustervet.report.terminal import summary_text
from clustervet.selection.familiarity import Familiarity
from clustervet.selection.labelling import Labelling, Sample, label_rows
from clustervet.selection.model import Model
from clustervet.tables import atomic
from clustervet.tables.roles import ColumnRole
from clustervet.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Offer = tuple[Model, str, Callable[[], Evidence]]  # a model, why it is defensible, how to vet it


@dataclass(eq=False, repr=False)
class Selection(Clustering):
    """How many groups a table holds, which row is in which, and the evidence."""

    table: Table
    roles: list[ColumnRole]  # one for each column of the table: used or not, and why
    labelling: Labelling
    repeats: Repeats  # the rows that counted once as evidence
    given_names: list[str] | None  # the labels that the user gave to `check`
    _explanation: Explanation
    _offers: Deferred[Sequence[Offer]]
    _is_taken: bool = False  # whether it is an alternative, whose one offer leads back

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
        """Rows that have values, but belong to no group."""
        return len(self.labels) - int(self.sizes.sum()) - self.labelling.unusable_rows

    @cached_property
    def alternatives(self) -> list["Alternative"]:
        """Other defensible answers."""
        return [Alternative(self, *offer) for offer in self._offers()]

    @property
    def notes(self) -> list[str]:
        """What was skipped, counted as missing or left unlabelled."""
        unusable = wording.on_unusable_rows(self.labelling.unusable_rows)
        values = notes_on_values(self.model.schema, self.labelling.wild, self.repeats)
        return (
            values + self.table.notes + unusable + wording.on_outcomes(self._explanation.outcomes)
        )

    @property
    def sample(self) -> Sample:
        """The rows behind the profiles and the map: all usable ones, unless the table is large."""
        return self._explanation.sample

    @property
    def profiles(self) -> Profiles:
        """Each group in the original units, and what sets it apart."""
        return self._explanation.profiles

    @property
    def crosstabs(self) -> list[CrossTab]:
        """The groups against each category that was set aside."""
        return self._explanation.crosstabs

    @property
    def rules(self) -> Rules:
        """A few rules that reproduce the groups. It prints them; see `accuracy` and `to_sql`."""
        explanation = self._explanation
        names = list(map(wording.full_name, self._tags, self.names))
        return Rules(explanation.rules, names, self.group_names, explanation.cells)

    @property
    def outcomes(self) -> "pd.DataFrame":
        """Each outcome's mean or rate in each group, with a 95% interval from `low` to `high`."""
        import pandas as pd

        records = outcome_records(self._explanation.outcomes, self.names)
        return pd.DataFrame(records, columns=list(OUTCOME_KEYS))

    def group_check(self, label: int) -> GroupCheck:
        """One group's verdict, stability, silhouette and neighbour, where they were measured."""
        return group_check(self.evidence, label)

    def summarise(self) -> Summary:
        """The record that the printed summary, the report and result.json are made from."""
        explanation = self._explanation
        rules = None if self.k == 1 or explanation.is_diffuse else self.rules
        return Summary(
            source=self.table.name,
            seed=self.seed,
            evidence=self.evidence,
            plausible_k=self.plausible_k,
            labels_given=self.given_names is not None,
            rows=len(self.labels),
            noise_rows=self.noise_rows,
            unusable_rows=self.labelling.unusable_rows,
            described_rows=len(self.labelling.sample.positions),
            roles=self.roles,
            columns=self.columns,
            kept_apart=len({*explanation.label_columns, *explanation.outcome_columns}),
            notes=self.notes,
            tags=self._tags,
            group_names=self.group_names,
            titles=explanation.titles(),
            names=self.names,
            sizes=self.sizes,
            profiles=explanation.profiles,
            is_diffuse=explanation.is_diffuse,
            shown_columns=explanation.shown_columns,
            typical=explanation.typical,
            crosstabs=explanation.crosstabs,
            outcomes=explanation.outcomes,
            rules=rules.found if rules else None,
            sql=rules.to_sql() if rules else None,
            alternatives=[OtherAnswer(each.k, each.reason) for each in self.alternatives],
        )

    @property
    def points(self) -> Points:
        """The sample, laid flat for the map."""
        return Points(self._explanation.plane, self.sample.labels)

    # Matplotlib and Jinja are slow to import, so the methods that draw import them.

    def plot(self, name: str = "map") -> "Figure":
        """One figure of the report, as a matplotlib object. `figures` has them all."""
        draw = self._drawings()
        if name not in draw:
            raise InputError(f"There is no figure {name!r}: choose from {listed([*draw], 20)}.")
        return draw[name]()

    def figures(self) -> dict[str, "Figure"]:
        """Every figure of the report, by name."""
        return {name: draw() for name, draw in self._drawings().items()}

    def to_dict(self) -> dict[str, Any]:
        """What result.json holds."""
        return result_record(self.summarise())

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one offline page, which is also written to `path` if one is given."""
        from clustervet.report.page import report_page

        page = report_page(self.summarise(), self.points)
        if path is not None:
            atomic.write_marked(path, page, atomic.REPORT_MARK)
        return page

    def write(self, folder: str | os.PathLike[str], parquet: bool = False) -> dict[str, Path]:
        """Write the command line's four outputs, all or none, and return their paths."""
        texts: dict[str, Callable[[], str]] = {
            "report": self.to_html,
            "model": self.model_text,
            "result": lambda: result_json(self.summarise()),
        }
        table = self._unchanged_table()
        return write_outputs(Path(folder), parquet, table, self.labelling, self.group_names, texts)

    def __repr__(self) -> str:
        return summary_text(self.summarise())

    def _repr_html_(self) -> str:
        from clustervet.report.page import notebook_view

        return notebook_view(self.summarise(), self.points)

    @property
    def _tags(self) -> list[str]:
        return self.given_names or [str(label) for label in range(self.k)]

    def _drawings(self) -> dict[str, Callable[[], "Figure"]]:
        from clustervet.report.figures import drawings

        return drawings(self.summarise(), self.points)

    def _unchanged_table(self) -> Table:
        """The table, for work on all its rows. One that was too large to copy may have changed."""
        if is_borrowed(self.table):
            then = self.labelling.sample
            now = self.table.take(then.positions).read(self.model.schema)
            if not np.array_equal(now.sample(now.n_rows, 0).values, then.values, equal_nan=True):
                raise InputError("The table has changed since its groups were found: run again.")
        return self.table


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
        rows = self.recommended._unchanged_table().read(self.model.schema)
        return label_rows(rows, self.model, self.k, self.recommended.seed).labels

    def take(self) -> Selection:
        """This answer as a full result, vetted like the recommended one."""
        found, evidence = self.recommended, Deferred(self.vet)()
        if not found._is_taken:
            reasons = [wording.TAKEN, *evidence.reasons]
            evidence = replace(evidence, reasons=reasons)
            if evidence.settled_by != "segment":
                evidence = replace(evidence, settled_by="request")
        taken = build_selection(
            found._unchanged_table(),
            found.roles,
            self.model,
            evidence,
            seed=found.seed,
            # The other alternatives are told in terms of its groups, so only it is offered.
            alternatives=partial(list, [(found.model, wording.RECOMMENDED, found._evidence)]),
            outcomes=found._explanation.outcome_columns,
            show=found._explanation.shown_columns,
            repeats=found.repeats,
        )
        taken._is_taken = not found._is_taken
        return taken

    def save(self, path: str | os.PathLike[str]) -> Path:
        return self.take().save(path)

    def __repr__(self) -> str:
        return wording.other_answer(
            OtherAnswer(self.k, self.reason), noun(self.recommended._settled)
        )


def build_selection(
    table: Table,
    roles: Sequence[ColumnRole],
    model: Model,
    evidence: Evidence,
    *,
    seed: int,
    vet: Callable[[], Evidence] | None = None,
    alternatives: Callable[[], Sequence[Offer]] = tuple,
    labels: np.ndarray | None = None,
    group_names: Sequence[object] | None = None,
    label_column: str | None = None,
    outcomes: Sequence[str] = (),
    show: Sequence[str] = (),
    repeats: Repeats | None = None,
) -> Selection:
    """Assign all the rows of `table`, or take the `labels` given.

    `evidence` is what the decision settled. `vet` gives the same with its checks added, and runs
    when those are first asked for. It must pickle, as must the alternatives' own.
    """
    names = [str(name) for name in (range(model.k) if group_names is None else group_names)]
    labelling = label_rows(table.read(model.schema), model, len(names), seed, labels)
    label_columns = [ranking.name for ranking in evidence.rankings]
    label_columns += [] if label_column is None else [label_column]
    used = set(model.schema.names)  # whether the categories are depends on the answer
    roles = [replace(role, used=role.name in used) if role.is_eligible else role for role in roles]
    are_segments = evidence.settled_by == "segment"
    explanation = Explanation(
        table=table,
        roles=wording.with_purposes(roles, label_columns, outcomes),
        model=model,
        labelling=labelling,
        seed=seed,
        label_columns=[name for name in label_columns if name in table.names],
        outcome_columns=list(outcomes),
        shown_columns=list(show),
        are_latent=labels is None and evidence.structure != "none" and not are_segments,
        noun=noun(evidence),
    )
    return Selection(
        model=model,
        table_columns=table.names,
        group_names=names,
        seed=seed,
        missing=list(table.missing),
        reduction=table.reduction,
        table=table,
        roles=explanation.roles,
        labelling=labelling,
        repeats=repeats or Repeats(),
        given_names=None if labels is None else names,
        _settled=evidence,
        _evidence=Deferred.of(evidence) if vet is None else Deferred(vet),
        _familiarity=Deferred(partial(Familiarity.learn, model, labelling.sample.values)),
        _names=Deferred(explanation.titles) if labels is None else Deferred.of(names),
        _explanation=explanation,
        _offers=Deferred(alternatives),
    )
