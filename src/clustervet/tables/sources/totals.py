"""Keeping totals and subtotals out of a table's data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from clustervet.phrasing import counted, listed
from clustervet.tables.parts import Batch, Part
from clustervet.tables.survey import Source
from clustervet.tables.table import Table
from clustervet.tables.text.census import quoted
from clustervet.tables.text.subtotals import find_totals

TRIAL_ROWS = 2**13  # a longer table is searched whole only if one of its ends has subtotals
_MOST_COLUMNS = 12


def totals_of(table: Table) -> np.ndarray:
    """The positions of the rows that only sum others."""
    columns = [
        index
        for index, column in enumerate(table.columns)
        if column.holds == "numbers" and column.style.entry is None
    ]
    if not columns or table.features:
        return np.zeros(0, np.int64)
    columns = columns[:: -(-len(columns) // _MOST_COLUMNS)]
    if table.n_rows > TRIAL_ROWS:
        head = replace(table, parts=table.parts[:1]).raw_values(columns)[:TRIAL_ROWS]
        tail = replace(table, parts=table.parts[-1:]).raw_values(columns)[-TRIAL_ROWS:]
        if not len(find_totals(head)) and not len(find_totals(tail)):
            return np.zeros(0, np.int64)
    return find_totals(table.raw_values(columns))


def without_rows(source: Source, table: Table, rows: np.ndarray) -> Source:
    """The source of `table` without these rows, to be surveyed afresh."""
    first = table.take(rows[:1])
    cells = [first.text(name)[0] for name in table.names[:_MOST_COLUMNS]]
    example = quoted(", ".join(filter(None, cells)))
    note = f"Skipped a row of totals: {example}."
    if len(rows) > 1:
        note = f"Skipped {len(rows):,} rows of subtotals, starting with {example}."
    starts = np.cumsum([0, *table.sizes])
    parts = [
        _FilteredPart(part, rows[(rows >= start) & (rows < stop)] - start)
        for part, start, stop in zip(source.parts, starts, starts[1:], strict=False)
    ]
    return replace(source, parts=list(parts), sizes=None, notes=[*source.notes, note])


def with_blank_rows(table: Table, rows: np.ndarray) -> Table:
    """`table` with no numbers in these rows. They stay, as labels go with a frame by position."""
    places = [f"{row + 1:,}" for row in rows[:3]] + ["others"] * (len(rows) > 3)
    note = f"Left {counted(len(rows), 'row')} of totals out of the groups: {listed(places)}."
    return replace(table, blank_rows=rows, notes=[*table.notes, note])


class _FilteredPart(Part):
    def __init__(self, part: Part, dropped: np.ndarray) -> None:
        self.part, self.dropped = part, dropped
        if hasattr(part, "path"):
            self.path = part.path

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        start = 0
        for batch in self.part.batches(columns):
            kept = ~np.isin(start + np.arange(len(batch[0])), self.dropped)
            yield [cells.filter(kept) for cells in batch]
            start += len(kept)
        self.skipped_rows = self.part.skipped_rows
