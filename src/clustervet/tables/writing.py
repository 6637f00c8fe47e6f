"""The input's own cells with new columns beside them, streamed to CSV or Parquet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.rows.base import Block
from clustervet.rows.pool import thread_count, thread_map
from clustervet.tables.names import unique_names
from clustervet.tables.parts import Batch
from clustervet.tables.schema import Schema
from clustervet.tables.table import Table
from clustervet.tables.text.cells import (
    MIXED,
    as_text,
    holds_any,
    is_number,
    joined_bytes,
    spell,
    tidy,
)
from clustervet.tables.text.vectors import is_list

_FORMULA = r"^[\t\r]|^\s*[=+\-@]"
_MOST_BATCHES_AT_ONCE = 8  # each takes up to 100 MB while it becomes text


def write_assignments(
    table: Table,
    destination: Path | IO[bytes],
    added: Callable[[Block], Mapping[str, Any]],
    *,
    schema: Schema | None = None,
    among: Sequence[str] | None = None,
) -> None:
    """Write every row of `table`, in order, followed by the columns that `added` makes for it.

    `added` gets the values of `schema`'s columns, as `Table.read` gives them, a block at a time and
    from several threads. A name that the table has already gets a suffix. A path takes Parquet
    if it ends in .parquet. Callers pass a draft, to be renamed when whole.
    """
    reader = table.reader(schema, among) if schema else None
    stored = table.stored_headers or table.headers or table.names
    written = {index: header for index, header in enumerate(stored) if header is not None}
    own_names = unique_names(list(written.values()))
    parquet = isinstance(destination, Path) and destination.suffix.lower() == ".parquet"

    def extend(item: tuple[int, Batch]) -> tuple[list[str], Any]:
        start, batch = item
        values = reader.block(batch, start) if reader else np.empty((len(batch[0]), 0))
        more = added(Block(values, None, start))
        batch = [as_text(batch[j]) if batch[j].type == MIXED else batch[j] for j in written]
        batch += [pa.array(cells, from_pandas=True) for cells in more.values()]
        return list(more), batch if parquet else _csv_lines(batch)

    extended = _in_waves(extend, _with_starts(table.batches()))
    names, first = next(extended)  # a fault in the input shows before anything is written
    names = unique_names(names, taken=own_names)
    pieces = chain([first], (piece for _, piece in extended))
    with (
        destination.open("wb") if isinstance(destination, Path) else nullcontext(destination) as out
    ):
        if parquet:
            _write_parquet(out, own_names + names, pieces)
        else:
            headers = _csv_cells(pa.array([*written.values(), *names]))
            out.write((",".join(headers.to_pylist()) + "\n").encode())
            out.writelines(pieces)


def _with_starts(batches: Iterator[Batch]) -> Iterator[tuple[int, Batch]]:
    start = 0
    for batch in batches:
        yield start, batch
        start += len(batch[0])


def _in_waves(function: Callable[[Any], Any], items: Iterator[Any]) -> Iterator[Any]:
    while wave := list(islice(items, min(thread_count(), _MOST_BATCHES_AT_ONCE))):
        yield from thread_map(function, wave)


def _write_parquet(stream: IO[bytes], names: list[str], batches: Iterator[Batch]) -> None:
    import pyarrow.parquet as pq

    first = pa.table(next(batches), names)
    # Trying a dictionary on measurements takes most of the time, and saves nothing.
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, first.schema, use_dictionary=repetitive) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(pa.table(batch, names).cast(first.schema))


def _csv_lines(batch: Batch) -> memoryview:
    cells = thread_map(_csv_cells, batch)
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
    return joined_bytes(pc.binary_join_element_wise(*cells, ","))


def _csv_cells(cells: pa.Array) -> pa.Array:
    text = (_vector_text(cells) if is_list(cells.type) else as_text(cells)).fill_null("")
    if is_number(cells.type):
        return text
    if holds_any(text, b"=+-@\t\r"):
        text = _inert(text)
    if holds_any(text, b'",;\t\r\n'):  # some spreadsheets split at semicolons and tabs too
        inside = pc.replace_substring(text, '"', '""')
        needed = pc.match_substring_regex(text, r'[",;\t\r\n]')
        text = pc.if_else(needed, pc.binary_join_element_wise('"', inside, '"', ""), text)
    return text


def _vector_text(cells: pa.Array) -> pa.Array:
    entries = cells.cast(pa.list_(cells.type.value_type)).cast(pa.list_(pa.string()))
    text = pc.binary_join_element_wise("[", pc.binary_join(entries, ", "), "]", "")
    return text if text.null_count == cells.null_count else as_text(cells)  # an entry is null


def _inert(text: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. A signed number is no formula."""
    risky = np.array(pc.match_substring_regex(text, _FORMULA))
    if not risky.any():
        return text
    spellings, shapes = spell(tidy(text.filter(risky)))
    harmless = np.array([each.form.kind in ("number", "marker", "empty") for each in spellings])
    risky[risky] = ~harmless[shapes]
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
