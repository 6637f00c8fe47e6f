"""The input's own cells with new columns beside them, streamed to CSV or Parquet."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.rows.pool import thread_map
from clustervet.tables.cells import as_text, holds_any, is_number, joined_bytes, spell, tidy
from clustervet.tables.names import unique_names
from clustervet.tables.parts import Batch, stack_numbers
from clustervet.tables.table import Table, refuse_infinite

Added = Mapping[str, Any]  # a name, and an array with one value a row

_FORMULA = r"^[\t\r]|^\s*[=+\-@]"


def write_assignments(
    table: Table,
    destination: str | os.PathLike[str] | IO[bytes],
    added: Added | Callable[[np.ndarray], Added],
    *,
    columns: Sequence[str] = (),
    among: Sequence[str] | None = None,
    parquet: bool | None = None,
) -> list[str]:
    """Write every row of `table`, in order, and return the names that the added columns got.

    `added` holds whole columns, or is a function that makes them for one block from the values
    of `columns` (matched as by `Table.numbers`). A name that the table has already gets a suffix.
    A path takes Parquet if it ends in .parquet. Callers pass a draft, to be renamed when whole.
    """
    batches = _with_added(table, added, columns, among)
    first = next(batches)  # a fault in the input shows before anything is written
    new_names = unique_names(list(first[1]), taken=table.names)
    rows = (cells + list(more.values()) for cells, more in chain([first], batches))
    if parquet is None:
        parquet = isinstance(destination, str | os.PathLike) and (
            Path(destination).suffix.lower() == ".parquet"
        )
    with _opened(destination, table.paths) as stream:
        if parquet:
            _write_parquet(stream, table.names + new_names, rows)
        else:
            _write_csv(stream, (table.headers or table.names) + new_names, rows)
    return new_names


def _with_added(
    table: Table,
    added: Added | Callable[[np.ndarray], Added],
    columns: Sequence[str],
    among: Sequence[str] | None,
) -> Iterator[tuple[Batch, dict[str, pa.Array]]]:
    if callable(added):
        styles = table.styles(columns, among)
    elif any(len(values) != table.n_rows for values in added.values()):
        raise ValueError(f"Each added column needs {table.n_rows} values, one a row.")
    start = 0
    for batch in table.batches():
        stop = start + len(batch[0])
        if callable(added):
            values = stack_numbers([batch[index] for index, _ in styles], styles)
            refuse_infinite(values, columns, start)
            more = added(values)
        else:
            more = {name: np.asarray(values)[start:stop] for name, values in added.items()}
        yield batch, {name: pa.array(more[name], from_pandas=True) for name in more}
        start = stop


@contextmanager
def _opened(
    destination: str | os.PathLike[str] | IO[bytes], inputs: Sequence[Path]
) -> Iterator[IO[bytes]]:
    if not isinstance(destination, str | os.PathLike):
        yield destination
        return
    path = Path(destination)
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is an input, and will not be overwritten.")
    with path.open("wb") as stream:
        yield stream


def _write_parquet(stream: IO[bytes], names: list[str], batches: Iterator[Batch]) -> None:
    import pyarrow.parquet as pq

    first = pa.table(next(batches), names)
    # Trying a dictionary on measurements takes most of the time, and saves nothing.
    repetitive = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(stream, first.schema, use_dictionary=repetitive) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(pa.table(batch, names).cast(first.schema))


def _write_csv(stream: IO[bytes], headers: list[str], batches: Iterator[Batch]) -> None:
    stream.write((",".join(_csv_cells(pa.array(headers)).to_pylist()) + "\n").encode())
    for batch in batches:
        cells = thread_map(_csv_cells, batch)
        cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "")
        stream.write(joined_bytes(pc.binary_join_element_wise(*cells, ",")))


def _csv_cells(cells: pa.Array) -> pa.Array:
    text = as_text(cells).fill_null("")
    if is_number(cells.type):
        return text
    if holds_any(text, b"=+-@\t\r"):
        text = _inert(text)
    if holds_any(text, b'",;\t\r\n'):  # some spreadsheets split at semicolons and tabs too
        inside = pc.replace_substring(text, '"', '""')
        needed = pc.match_substring_regex(text, r'[",;\t\r\n]')
        text = pc.if_else(needed, pc.binary_join_element_wise('"', inside, '"', ""), text)
    return text


def _inert(text: pa.Array) -> pa.Array:
    """Put an apostrophe before what a spreadsheet would run. A signed number is no formula."""
    risky = np.array(pc.match_substring_regex(text, _FORMULA))
    if not risky.any():
        return text
    spellings, shapes = spell(tidy(text.filter(risky)))
    harmless = np.array([each.form.kind in ("number", "marker", "empty") for each in spellings])
    risky[risky] = ~harmless[shapes]
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
