"""One visit to every part, which turns a source's parts into a Table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from clustervet.errors import InputError
from clustervet.rows.parts import is_dask, visit
from clustervet.tables import limits
from clustervet.tables.names import positional_names, unique_names
from clustervet.tables.parts import Part, Styles
from clustervet.tables.sources.reduction import Reduction
from clustervet.tables.table import Table
from clustervet.tables.text.bounds import Tally, bounds_note, tally_bounds, with_bounds
from clustervet.tables.text.cells import Entry, Style, as_text, is_number, is_text
from clustervet.tables.text.census import Census, Column, Marks, quoted, settle_columns
from clustervet.tables.text.vectors import is_list, vector_length


@dataclass
class Source:
    """What a reader knows before the cells have been looked at. Keys are positions of columns."""

    headers: list[str] | None
    types: list[pa.DataType]
    parts: list[Any]
    sizes: list[int] | None = None  # None if the parts must be read to count their rows
    notes: list[str] = field(default_factory=list)
    usual_decimal: str | None = None  # the decimal mark that goes with the format
    hold: bool = False  # keep the cells in memory once they are read; each part is one batch
    orders: dict[int, tuple[str, ...]] = field(default_factory=dict)  # see `Column.order`
    # What is stored but is no column, such as an index: its header, or None if it is not written.
    carried: dict[int, str | None] = field(default_factory=dict)
    matrix: dict[int, list[str]] = field(default_factory=dict)  # the features, stored as vectors
    reduction: Reduction | None = None  # that made those features


def survey(source: Source, name: str, paths: Sequence[Path], marks: Marks) -> Table:
    """Count the rows of `source`, and learn what its text columns hold."""
    width = len(source.types)
    limits.check_width(width)
    if width == len(source.carried.keys() - source.matrix.keys()):
        raise InputError(f"There are no columns in {name}.")
    if not source.parts:
        raise InputError(f"There are no rows in {name}.")
    names = unique_names(source.headers) if source.headers else positional_names(width)
    vectors = source.matrix or _find_vectors(source, names)
    columns = [_typed_column(kind) for kind in source.types]
    table = Table(
        name, source.headers, columns, source.parts, source.sizes or [], source.notes, paths
    )
    texts = [
        index
        for index, kind in enumerate(source.types)
        if is_text(kind) and index not in vectors and index not in source.carried
    ]
    if texts or source.sizes is None:
        table = _read_bounds(_read_texts(table, source, texts, marks))
    if not table.n_rows:
        raise InputError(f"There are no rows in {name}.")
    for index, order in source.orders.items():
        table.columns[index] = table.columns[index]._replace(order=order)
    return _arranged(table, source, vectors) if vectors or source.carried else table


def _typed_column(kind: pa.DataType) -> Column:
    if pa.types.is_dictionary(kind):
        return Column("codes" if is_number(kind) or is_text(kind) else "text")
    if is_number(kind):
        return Column("numbers")
    if pa.types.is_null(kind):
        return Column("nothing")
    is_period = getattr(kind, "extension_name", "") == "pandas.period"
    return Column("dates" if is_period or pa.types.is_temporal(kind) else "text")


class _Visit(NamedTuple):
    n_rows: int
    skipped_rows: int
    censuses: list[Census]
    held: Part | None


def _read_texts(table: Table, source: Source, texts: list[int], marks: Marks) -> Table:
    trusted_mark = marks.given or ("." if source.usual_decimal == "." else None)
    held_width = len(source.types) if source.hold else 0
    visits = list(visit(partial(_visit_part, texts, trusted_mark, held_width), source.parts))
    censuses, start = {table.names[index]: Census() for index in texts}, 0
    for each in visits:
        for census, more in zip(censuses.values(), each.censuses, strict=True):
            census.add(more, start)
        start += each.n_rows
    notes, columns = list(table.notes), list(table.columns)
    if skipped := sum(each.skipped_rows for each in visits):
        rows = "1 row that is" if skipped == 1 else f"{skipped:,} rows that are"
        notes.append(f"Skipped {rows} empty or a repeat of the header.")
    settled, cell_notes = settle_columns(censuses, marks, source.usual_decimal)
    for index, column in zip(texts, settled.values(), strict=True):
        coded = column.holds == "numbers" and columns[index].holds == "codes"
        columns[index] = column._replace(holds="codes") if coded else column
    parts = [each.held or part for each, part in zip(visits, source.parts, strict=True)]
    sizes = [each.n_rows for each in visits]
    return replace(table, columns=columns, parts=parts, sizes=sizes, notes=notes + cell_notes)


def _visit_part(texts: list[int], trusted_mark: str | None, held_width: int, part: Part) -> _Visit:
    n_rows, censuses, held = part.census(texts, trusted_mark, held_width)
    return _Visit(n_rows, part.skipped_rows, censuses, held)


def _read_bounds(table: Table) -> Table:
    """Limits can be read only once the decimal mark is settled, so they take a second visit."""
    styles = [
        (index, column.style)
        for index, column in enumerate(table.columns)
        if column.has_bounds and column.holds != "text"
    ]
    if not styles:
        return table
    columns, notes = list(table.columns), list(table.notes)
    tallies = zip(*visit(partial(_tally_part, styles), table.parts), strict=True)
    for (index, _), pieces in zip(styles, tallies, strict=True):
        columns[index] = with_bounds(columns[index], reduce(Tally.plus, pieces))
        if columns[index].bounds:
            notes.append(bounds_note(table.names[index], columns[index]))
    return replace(table, columns=columns, notes=notes)


def _tally_part(styles: Styles, part: Part) -> list[Tally]:
    tallies = [Tally(Counter()) for _ in styles]
    for batch in part.batches([index for index, _ in styles]):
        for place, (cells, (_, style)) in enumerate(zip(batch, styles, strict=True)):
            tallies[place] = tallies[place].plus(tally_bounds(cells, style))
    return tallies


def _find_vectors(source: Source, names: list[str]) -> dict[int, list[str]]:
    """Names for the entries of each column of vectors: the longest first, as many as fit."""
    candidates = [
        index
        for index, kind in enumerate(source.types)
        if (is_list(kind) or (is_text(kind) and not pa.types.is_dictionary(kind)))
        and index not in source.carried
    ]
    if not candidates:
        return {}
    first = next(
        (p for p, n in zip(source.parts, source.sizes or [], strict=False) if n), source.parts[0]
    )
    batch = (first.compute() if is_dask(first) else first).head(candidates)
    lengths = {
        index: vector_length(cells if is_list(cells.type) else as_text(cells))
        for index, cells in zip(candidates, batch, strict=False)
    }
    vectors: dict[int, list[str]] = {}
    width = len(names)
    for index in sorted(filter(lengths.get, lengths), key=lambda index: -lengths[index]):
        width += lengths[index] - 1
        if width > limits.MOST_COLUMNS and vectors:
            break
        limits.check_width(width)
        vectors[index] = [f"{names[index]}[{entry}]" for entry in range(lengths[index])]
    return vectors


def _arranged(table: Table, source: Source, vectors: dict[int, list[str]]) -> Table:
    """`table` with a column for each entry of a vector, and none for what is only carried."""
    headers, columns, places = [], [], []
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if entries := vectors.get(index):
            headers += entries
            columns += [
                Column("numbers", Style(entry=Entry(j, len(entries)))) for j in range(len(entries))
            ]
            places += [index] * len(entries)
        elif index not in source.carried:
            headers.append(name)
            columns.append(column)
            places.append(index)
    names = unique_names(headers)
    entries_of = {
        j: [n for n, place in zip(names, places, strict=True) if place == j] for j in vectors
    }
    stored = [source.carried.get(j, h) for j, h in enumerate(source.headers or table.names)]
    features, notes = _features(table, source, entries_of)
    return replace(
        table,
        headers=headers,
        columns=columns,
        notes=table.notes + notes,
        places=places,
        stored_headers=stored,
        vectors={table.names[j]: entries_of[j] for j in vectors if j not in source.matrix},
        features=features,
        reduction=source.reduction,
    )


def _features(
    table: Table, source: Source, entries_of: dict[int, list[str]]
) -> tuple[tuple[str, ...] | None, list[str]]:
    """The longest vectors are the data, unless more columns of numbers stand beside them."""
    longest = max(map(len, entries_of.values()), default=0)
    chosen = sorted(index for index, entries in entries_of.items() if len(entries) == longest)
    features = tuple(name for index in chosen for name in entries_of[index])
    if source.matrix:
        return features, []
    beside = sum(
        c.holds == "numbers" for j, c in enumerate(table.columns) if j not in source.carried
    )
    notes = [
        f"The vectors in {quoted(table.names[index])} were read as {len(entries):,} columns."
        for index, entries in entries_of.items()
    ]
    return (features if longest > beside else None), notes
