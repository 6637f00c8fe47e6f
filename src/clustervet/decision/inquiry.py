"""From what the user gave to a prepared study. `select` and `check` both start here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from clustervet.checks.stability import cross_table
from clustervet.decision.decision import Answer
from clustervet.decision.space import choose_preparation
from clustervet.decision.study import Study
from clustervet.errors import InputError
from clustervet.phrasing import counted, listed
from clustervet.prepare.preparation import Preparation
from clustervet.prepare.sample import SearchSample, draw_sample
from clustervet.rows.base import Rows
from clustervet.tables.roles import ColumnRole, choose_columns
from clustervet.tables.schema import Schema
from clustervet.tables.table import Table

Progress = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Inquiry:
    table: Table
    roles: list[ColumnRole]
    rows: Rows  # the used columns
    sample: SearchSample
    preparation: Preparation
    study: Study

    @property
    def names(self) -> list[str]:
        return [role.name for role in self.roles if role.used]

    @property
    def schema(self) -> Schema:
        return self.sample.schema

    def realised(self, answer: Answer) -> Answer:
        """Without any group that only the smoothed rows fall into, and no row as it was given."""
        labels = answer.grouping.assign(self.preparation.apply(self.sample.observed))
        is_real = np.isin(np.arange(answer.k), labels)
        if is_real.all():
            return answer
        shared = cross_table(answer.labels, labels)[1:, 1:]
        names = np.where(is_real, np.arange(answer.k), shared.argmax(axis=1))
        return replace(answer, grouping=answer.grouping.renamed(names)).by_size()

    def steps_taken(self) -> list[str]:
        """What was done to the numbers, a sentence for each step."""
        preparation = self.preparation

        def named(which: np.ndarray) -> str:
            return listed([self.names[j] for j in np.flatnonzero(which)])

        steps = []
        bent = preparation.transform.curvature[np.argsort(preparation.order)] > 0
        if bent.any():
            steps.append(f"Skew was removed from {named(bent)} by a shifted logarithm.")
        steps.append("Each column was scaled to unit variance.")
        if preparation.projection is not None:
            kept = counted(self.study.Z.shape[1], "principal component")
            steps.append(f"The {len(bent):,} columns were reduced to {kept}.")
        return steps


def open_inquiry(
    table: Table,
    columns: Any,
    exclude: Any,
    seed: int,
    needed: tuple[int, ...] = (),
    wanted: np.ndarray | None = None,
) -> Inquiry:
    """`needed` are numbers of groups to try; `wanted`, rows that the sample must hold."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0, not {seed!r}.")
    roles = choose_columns(table, columns, exclude)
    roles = [replace(role, used=False) if role.kind == "category" else role for role in roles]
    while names := [role.name for role in roles if role.used]:
        sample = draw_sample(table, roles, int(seed), wanted)
        sample = sample.take(np.flatnonzero(~sample.schema.is_coded))
        rows = table.read(sample.schema)
        if not sample.flat.any():
            preparation = choose_preparation(sample)
            study = Study(preparation.apply(sample.smooth), sample.seed, needed)
            return Inquiry(table, roles, rows, sample, preparation, study)
        flat = {names[j] for j in np.flatnonzero(sample.flat)}
        reason = f"constant in a sample of {counted(len(sample.positions), 'row')}"
        roles = [
            replace(role, used=False, reason=reason, kind="constant") if role.name in flat else role
            for role in roles
        ]
    raise InputError(f"There is too little variation in {table.name}: nearly all rows are equal.")
