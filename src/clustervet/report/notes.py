"""What was done to cells and rows before any group was sought, in sentences."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from clustervet.phrasing import counted, listed, percent, plain_number
from clustervet.prepare.repeats import Repeats
from clustervet.prepare.sample import SearchSample
from clustervet.selection.labelling import WildCells
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.text.census import quoted

_COARSE_STEP = 0.1  # of a column's deviation; finer rounding is not worth a sentence
_NAMED = 4


def notes_on_values(schema: Schema, wild: WildCells, repeats: Repeats) -> list[str]:
    """For `found.notes`: what a user might not expect, the likeliest faults in the data first."""
    return [
        *_on_wild_cells(schema, wild),
        *_on_missing_codes(schema),
        *_on_repeats(repeats),
        *_on_limits(schema),
        *_on_levels(schema),
    ]


def preparation_steps(sample: SearchSample) -> list[str]:
    """For `Evidence.preparation`: how the rows of the search were made from the table's."""
    columns, is_number = sample.schema.columns, ~sample.schema.is_coded

    def named(which: Iterable[int]) -> str:
        return listed([columns[j].name for j in which])

    steps = _on_repeats(sample.repeats)
    if (holed := np.isnan(sample.observed[:, is_number]).any(axis=1)).any():
        steps.append(
            f"Rows with missing cells ({percent(holed.mean())}) were filled from similar rows "
            "for the search, and then assigned by the cells that they have."
        )
    if len(coarse := np.flatnonzero(sample.steps > _COARSE_STEP * sample.smooth.std(axis=0))):
        steps.append(f"Each value of {named(coarse)} was taken as the interval it rounds.")
    if spread := sorted({heap.column for heap in sample.heaps if not heap.outward}):
        steps.append(f"A value that many rows share was spread out in {named(spread)}.")
    return steps + _on_limits(sample.schema)


def _on_wild_cells(schema: Schema, wild: WildCells) -> list[str]:
    if not wild.total:
        return []
    cells = [
        f"{_number(value)} in row {row + 1:,} of {quoted(schema.columns[column].name)}"
        for row, column, value in wild.first[:_NAMED]
    ]
    cells += [f"{wild.total - len(cells):,} more"] * (wild.total > len(cells))
    verbs = (
        "lies far from the rest, and counts"
        if wild.total == 1
        else "lie far from the rest, and count"
    )
    return [f"{counted(wild.total, 'cell')} {verbs} as missing: {listed(cells)}."]


def _on_missing_codes(schema: Schema) -> list[str]:
    holders = defaultdict(list)
    for column in schema.columns:
        if column.missing:
            holders[tuple(sorted(column.missing))].append(column)
    return [
        f"{listed([_number(code) for code in codes])} "
        f"{'was read as a code' if len(codes) == 1 else 'were read as codes'} "
        f"for a missing cell in {_names(columns)}."
        for codes, columns in holders.items()
    ]


def _on_repeats(repeats: Repeats) -> list[str]:
    notes = []
    if repeats.people_column is not None:
        notes.append(
            f"Rows with the same {quoted(repeats.people_column)} are alike, so one of each "
            f"was searched ({repeats.of_people:,} left out). All are assigned."
        )
    for count, what in (repeats.copies, "Repeats"), (repeats.near_copies, "Near copies"):
        if count:
            notes.append(f"{what} of a row were searched once ({count:,} left out).")
    if sizes := [f"{size:,}" for size in sorted(repeats.block_sizes, reverse=True)]:
        subject = "A block" if len(sizes) == 1 else "Blocks"
        verbs = "stands apart, and was" if len(sizes) == 1 else "stand apart, and were"
        notes.append(f"{subject} of {listed(sizes)} identical rows {verbs} kept whole.")
    return notes


def _on_limits(schema: Schema) -> list[str]:
    notes = []
    for limit, beyond in ("floor", "less"), ("ceiling", "more"):
        columns = [c for c in schema.columns if getattr(c, f"{limit}_mean") is not None]
        if columns:
            values = {getattr(column, limit) for column in columns}
            where = f"a {limit} of {_number(*values)}" if len(values) == 1 else f"a {limit}"
            notes.append(
                f"Many rows lie at {where} in {_names(columns)}. It was read as "
                f"'this or {beyond}', and not as a group."
            )
    notes += [
        f"{quoted(column.name)} was read as an angle that wraps, and runs from "
        f"{plain_number(column.cut)} to {plain_number(column.cut + column.period)}."
        for column in schema.columns
        if column.period
    ]
    return notes


def _on_levels(schema: Schema) -> list[str]:
    notes = []
    if pooled := [c for c in schema.columns if c.codes.count(c.n_levels - 1) > 1]:
        notes.append(f"Rare levels were pooled in {_names(pooled)}.")
    if blanked := [column for column in schema.columns if -1 in column.codes]:
        levels = {quoted(c.levels[c.codes.index(-1)], 30) for c in blanked}
        notes.append(
            f"A level that repeats another column or is no answer counts as missing: "
            f"{listed(sorted(levels), _NAMED)} in {_names(blanked)}."
        )
    return notes


def _names(columns: list[ColumnSchema]) -> str:
    return listed([quoted(column.name) for column in columns], _NAMED)


def _number(value: float) -> str:
    return f"{value:.7g}" if value % 1 or abs(value) >= 1e15 else f"{value:.0f}"
