"""One answer as plain data. The terminal's text, the page and result.json all render this."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.decision.records import Evidence, GroupCheck
from clustervet.explain.crosstabs import CrossTab
from clustervet.explain.outcomes import Outcome
from clustervet.explain.plane import Plane
from clustervet.explain.profiles import Profiles, TypicalRow
from clustervet.explain.rules import RuleSet
from clustervet.tables.roles import ColumnRole


class OtherAnswer(NamedTuple):
    k: int
    reason: str


class Points(NamedTuple):
    """The rows on the map, which take time to place, and which only figures show."""

    plane: Plane
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Summary:
    source: str
    seed: int
    evidence: Evidence
    plausible_k: list[int]
    labels_given: bool

    rows: int
    noise_rows: int  # that have values, but belong to no group
    unusable_rows: int  # that have no value to go by
    described_rows: int  # behind the profiles: fewer than `rows` if the table is large
    roles: list[ColumnRole]
    columns: list[str]  # those used
    kept_apart: int  # columns of labels and of outcomes
    notes: list[str]

    tags: list[str]  # each group's number, or the label that `check` was given for it
    group_names: list[str]  # the same, unless the user has renamed it
    titles: list[str]  # a few words from its traits
    names: list[str]  # the user's name or label, or else the title
    sizes: np.ndarray

    profiles: Profiles
    is_diffuse: bool  # whether the groups differ in many columns that mean nothing one by one
    shown_columns: list[str]  # whose text the user asked to see
    typical: list[TypicalRow]
    crosstabs: list[CrossTab]
    outcomes: list[Outcome]
    rules: RuleSet | None  # None where they would tell a reader nothing
    sql: str | None  # the same rules
    alternatives: list[OtherAnswer]

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def is_free(self) -> bool:
        """Whether the data alone chose the groups."""
        return self.evidence.settled_by == "data" and not self.labels_given

    @property
    def are_cuts(self) -> bool:
        """Whether there are several groups that the data does not single out."""
        return self.k > 1 and self.evidence.structure == "none"

    @property
    def has_verdicts(self) -> bool:
        return self.labels_given and any(check.verdict for check in self.evidence.groups)

    @property
    def noun(self) -> str:
        return noun(self.evidence)

    def called(self, label: int) -> str:
        """A group's tag, by which the reasons know it, and the user's name if it has one."""
        tag, name = self.tags[label], self.group_names[label]
        return tag if name == tag else f"{tag} {name}"

    def group_check(self, label: int) -> GroupCheck:
        return group_check(self.evidence, label)


def noun(evidence: Evidence) -> str:
    return "segment" if evidence.settled_by == "segment" else "group"


def group_check(evidence: Evidence, label: int) -> GroupCheck:
    return next((check for check in evidence.groups if check.label == label), GroupCheck(label))
