"""One visit to every part, which turns a source's parts into a Table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from clustervet.errors import InputError
from clustervet.rows.parts import visit
from clustervet.tables.limits import check_width
from clustervet.tables.names import positional_names, unique_names
from clustervet.tables.parts import HeldPart, Part
from clustervet.tables.table import Table
from clustervet.tables.text.cells import is_number, is_text
from clustervet.tables.text.census import Census, Column, Marks, count_cells, settle_columns


@dataclass
class Source:
    """What a reader knows before the cells have been looked at."""

    headers: list[str] | None
    types: list[pa.DataType]
    parts: list[Any]
    sizes: list[int] | None = None  # None if the parts must be read to count their rows
    notes: list[str] = field(default_factory=list)
    usual_decimal: str | None = None  # the decimal mark that goes with the format
    hold: bool = False  # keep the cells in memory once they are read; each part is one batch
    orders: dict[int, tuple[str, ...]] = field(default_factory=dict)  # see `Column.order`


class _Visit(NamedTuple):
    n_rows: int
    skipped_rows: int
    censuses: list[Census]
    held: Part | None


def survey(source: Source, name: str, paths: Sequence[Path], marks: Marks) -> Table:
    """Count the rows of `source`, and learn what its text columns hold."""
    width = len(source.types)
    check_width(width)
    if not width or not source.parts:
        raise InputError(f"There are no {'rows' if width else 'columns'} in {name}.")
    texts = [index for index, kind in enumerate(source.types) if is_text(kind)]
    columns = [_typed_column(kind) for kind in source.types]
    parts, sizes, notes = source.parts, source.sizes, list(source.notes)
    if texts or sizes is None:
        trusted_mark = marks.given or ("." if source.usual_decimal == "." else None)
        visits = visit(partial(_visit_part, texts, trusted_mark, source.hold), parts)
        censuses, sizes, parts = [Census() for _ in texts], [], []
        start = skipped = 0
        for part, (n_rows, skipped_rows, counted, held) in zip(source.parts, visits, strict=True):
            for census, more in zip(censuses, counted, strict=True):
                census.add(more, start)
            parts.append(held or part)
            sizes.append(n_rows)
            start += n_rows
            skipped += skipped_rows
        if skipped:
            rows = "1 row that is" if skipped == 1 else f"{skipped:,} rows that are"
            notes.append(f"Skipped {rows} empty or a repeat of the header.")
        names = unique_names(source.headers) if source.headers else positional_names(width)
        by_name = {names[index]: census for index, census in zip(texts, censuses, strict=True)}
        settled, cell_notes = settle_columns(by_name, marks, source.usual_decimal)
        notes += cell_notes
        for index in texts:
            column = settled[names[index]]
            coded = column.holds == "numbers" and columns[index].holds == "codes"
            columns[index] = column._replace(holds="codes") if coded else column
    for index, order in source.orders.items():
        columns[index] = columns[index]._replace(order=order)
    if not sum(sizes):
        raise InputError(f"There are no rows in {name}.")
    return Table(name, source.headers, columns, parts, sizes, notes, paths)


def _typed_column(kind: pa.DataType) -> Column:
    if pa.types.is_dictionary(kind):
        return Column("codes" if is_number(kind) or is_text(kind) else "text")
    if is_number(kind):
        return Column("numbers")
    if pa.types.is_null(kind):
        return Column("nothing")
    return Column("dates" if pa.types.is_temporal(kind) else "text")


def _visit_part(texts: list[int], trusted_mark: str | None, hold: bool, part: Part) -> _Visit:
    censuses, n_rows, held = [Census() for _ in texts], 0, None
    for batch in part.batches(texts or [0]):
        plain = {}
        for index, census, cells in zip(texts, censuses, batch, strict=False):
            counted, values = count_cells(cells, trusted_mark)
            census.add(counted, n_rows)
            if values is not None:
                plain[index] = values
        n_rows += len(batch[0])
        if hold:
            held = HeldPart(batch, plain)
    return _Visit(n_rows, part.skipped_rows, censuses, held)
