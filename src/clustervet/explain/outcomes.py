"""Columns that were kept out of the fit, estimated in each group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.explain.three_step import ClassOutcome, corrected_outcome
from clustervet.phrasing import natural_key
from clustervet.prepare.cleaning import wild_cells
from clustervet.tables.levels import count_levels, level_key
from clustervet.tables.roles import type_columns
from clustervet.tables.table import Table
from clustervet.tables.text.census import quoted

MOST_LEVELS = 12


class Outcome(NamedTuple):
    column: str
    levels: list[str]  # none for a number, whose mean is estimated
    result: ClassOutcome
    observed: np.ndarray  # (groups, levels or 1) among the rows with each label, uncorrected
    rows: np.ndarray  # (groups,) that have the label and the outcome
    is_corrected: bool
    codes: tuple[float, ...]  # as in `Reading`
    wild: int

    @property
    def reported(self) -> Sequence[tuple[int, str | None]]:
        """The results' columns, and their levels. Of two levels, the second tells all."""
        if not self.levels:
            return [(0, None)]
        return list(enumerate(self.levels))[len(self.levels) == 2 :]


class Reading(NamedTuple):
    values: np.ndarray  # numbers, or the codes of `levels`; NaN is missing
    levels: list[str]
    codes: tuple[float, ...] = ()  # numbers that were found to stand for a missing cell
    wild: int = 0  # cells far from all the rest, which count as missing too


def read_outcome(table: Table, name: str) -> Reading:
    if table.columns[table.names.index(name)].holds == "numbers":
        schema = type_columns(table, [name])
        if not schema.is_coded[0]:
            values = table.values(schema)
            is_wild = wild_cells(schema, values)
            known = np.where(is_wild, np.nan, values)[:, 0]
            return Reading(known, [], schema.columns[0].missing, int(is_wild.sum()))
    cells = table.text(name).tolist()
    counts = count_levels(cells)
    levels = [level for level in counts if level_key(level) not in table.missing]
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"The outcome {quoted(name)} has {len(levels):,} different values. An outcome is a "
            f"number, or a category with at most {MOST_LEVELS} levels."
        )
    levels.sort(key=natural_key)
    codes = {level_key(level): code for code, level in enumerate(levels)}
    code_of = {cell: codes.get(level_key(cell), np.nan) for cell in set(cells)}
    return Reading(np.array([code_of[cell] for cell in cells], float), levels)


def estimate_outcome(
    table: Table,
    name: str,
    labels: np.ndarray,
    k: int,
    posteriors: np.ndarray | None,
    **weighting: Any,
) -> Outcome:
    """With `posteriors` (n, k), estimates allow for the rows that are in the wrong group.

    `weighting` is `weights` and `frequencies`, as `corrected_outcome` takes them.
    """
    values, levels, codes, wild = read_outcome(table, name)
    members = (labels[:, None] == np.arange(k)).astype(float)
    result = plain = corrected_outcome(members, values, len(levels), **weighting)
    if posteriors is not None:
        result = corrected_outcome(
            np.where(labels[:, None] < 0, 0, posteriors), values, len(levels), **weighting
        )
    rows = members[~np.isnan(values)].sum(axis=0).astype(int)
    return Outcome(name, levels, result, plain.estimates, rows, posteriors is not None, codes, wild)
