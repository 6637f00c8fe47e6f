"""One answer as plain data. The terminal's text, the page and result.json all render this."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.decision.records import Evidence, GroupCheck
from clustervet.explain.crosstabs import CrossTab
from clustervet.explain.plane import Plane
from clustervet.explain.profiles import Profiles
from clustervet.report import verdicts
from clustervet.tables.roles import ColumnRole


class OtherAnswer(NamedTuple):
    k: int
    reason: str


class TypicalRow(NamedTuple):
    group: int
    number: int  # from 1, among the table's rows
    cells: list[str]


class Exhibits(NamedTuple):
    """The rows themselves, which only figures and pages show."""

    plane: Plane
    labels: np.ndarray  # of the plane's points
    headings: list[str]  # of the typical rows' cells
    typical: list[TypicalRow]


@dataclass(frozen=True, eq=False)
class Summary:
    source: str
    seed: int
    evidence: Evidence
    labels_given: bool
    rows: int
    noise_rows: int  # that have values, but belong to no group
    unusable_rows: int  # that have no value to go by
    described_rows: int  # behind the profiles: fewer than `rows` if the table is large
    roles: list[ColumnRole]
    columns: list[str]
    notes: list[str]
    group_names: list[str]
    sizes: np.ndarray
    profiles: Profiles
    crosstabs: list[CrossTab]
    alternatives: list[OtherAnswer]

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def structure(self) -> str:
        return self.evidence.structure

    @property
    def is_imposed(self) -> bool:
        return self.evidence.settled_by != "data"

    @property
    def verdict(self) -> str:
        return verdicts.verdict(self.k, self.evidence)

    def group_check(self, label: int) -> GroupCheck:
        return next((c for c in self.evidence.groups if c.label == label), GroupCheck(label))
