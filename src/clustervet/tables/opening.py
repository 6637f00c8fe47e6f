"""The one door through which a user's data becomes a Table."""

import math
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clustervet.errors import InputError
from clustervet.phrasing import listed
from clustervet.rows.base import Rows
from clustervet.rows.memory import as_rows
from clustervet.rows.parts import is_dask
from clustervet.tables.schema import Schema
from clustervet.tables.sources.dask import dask_source
from clustervet.tables.sources.files import ReadOptions, files_source
from clustervet.tables.sources.finding import find_files
from clustervet.tables.sources.frames import object_source
from clustervet.tables.sources.matrices import anndata_source, is_anndata, is_sparse, matrix_source
from clustervet.tables.sources.reduction import Reduction, is_same_reduction
from clustervet.tables.sources.totals import TRIAL_ROWS, totals_of, with_blank_rows, without_rows
from clustervet.tables.survey import Source, survey
from clustervet.tables.table import Table
from clustervet.tables.text.census import Marks, quoted
from clustervet.tables.text.text_file import TemporaryFile


def open_table(
    data: Any,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    missing: Sequence[float] = (),
    schema: Schema | None = None,
    reduction: Reduction | None = None,
) -> Table:
    """Read an array, a dataframe, a sparse matrix, AnnData, Dask, files, or "-" for standard input.

    A path may name a file, a folder or a glob. The options settle what a file leaves open.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name or by number from 1.
    separator
        The character between cells, or "tab" or "space".
    decimal
        "." or ",": how to read a cell such as 1,234.
    header
        The row that holds the names of the columns, from 1; 0 if there is none.
    encoding
        The encoding of a text file, such as "cp1252".
    missing
        Numbers that stand for a missing cell in any column, such as [-999].
    schema, reduction
        Those of the model for which the rows are opened, so that they are read as its own were.
    """
    options = ReadOptions(sheet, separator, header, encoding, schema, reduction)
    table = data if isinstance(data, Table) else _open(data, options, _marks(decimal, schema))
    if schema is not None and not is_same_reduction(table.reduction, reduction):
        raise InputError(
            "The new rows are not in the form of the fitted ones. Pass the model the matrix itself."
        )
    if not all(map(math.isfinite, missing)):
        raise InputError("--missing takes finite numbers.")
    if not (
        codes := [code for code in dict.fromkeys(map(float, missing)) if code not in table.missing]
    ):
        return table
    note = f"Cells that hold {listed([f'{code:.15g}' for code in codes])} count as missing."
    return replace(table, missing=(*table.missing, *codes), notes=[*table.notes, note])


def _marks(decimal: str | None, schema: Schema | None) -> Marks:
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {decimal!r}.")
    remembered = [column.decimal for column in schema.columns if column.decimal] if schema else []
    return Marks(decimal, max(remembered, key=remembered.count, default=None))


def _open(data: Any, options: ReadOptions, marks: Marks) -> Table:
    if callable(getattr(data, "read", None)):  # a frame may have a column of that name
        return _open_stream(data, "the stream", options, marks)
    if isinstance(data, str) and data == "-":
        return _open_stream(sys.stdin, "standard input", options, marks)
    if given := _given_paths(data):
        if len(given) == 1 and given[0].is_fifo():
            with given[0].open("rb") as pipe:
                return _open_stream(pipe, given[0].name, options, marks)
        paths = find_files(given)
        name = given[0].absolute().name if len(given) == 1 else f"{len(paths)} files"
        source = files_source(paths, [path.name for path in paths], options)
        return _surveyed(source, name, paths, marks)
    if is_anndata(data):
        source = anndata_source(data, options.schema, options.reduction)
    elif is_sparse(data) or options.reduction:
        source = matrix_source(data, options.schema, options.reduction)
    else:
        source = dask_source(data) if is_dask(data) else object_source(data)
    return _surveyed(source, "the table", (), marks)


def _surveyed(source: Source, name: str, paths: Sequence[Path], marks: Marks) -> Table:
    """Totals are skipped in text and in sheets. In a small frame they stay, with no numbers."""
    table = survey(source, name, paths, marks)
    is_sheet = source.sizes is None
    may_have_totals = is_sheet or (
        table.named and table.n_rows <= TRIAL_ROWS and not is_dask(table.parts[0])
    )
    if not may_have_totals or not len(rows := totals_of(table)):
        return table
    if is_sheet:
        return survey(without_rows(source, table, rows), name, paths, marks)
    return with_blank_rows(table, rows)


def is_stored(data: Any) -> bool:
    """Whether `data` is something that `open_rows` reads, rather than an array or a frame."""
    return (
        isinstance(data, Table | Rows)
        or is_dask(data)
        or is_anndata(data)
        or bool(_given_paths(data))
    )


def open_rows(data: Any, weights: Any = None) -> Rows:
    """All the columns of `data` as `Rows`. Beyond what `as_rows` takes, it takes files and Dask."""
    if is_stored(data) and not isinstance(data, Rows):
        table = open_table(data)
        data = table.numbers(number_columns(table))
    return as_rows(data, weights)


def number_columns(table: Table) -> list[str]:
    """The names of all the columns that hold anything, which must be numbers."""
    if table.reduction:
        raise InputError(
            f"{table.name} is a wide matrix, which only select, check and segment reduce. "
            "Reduce it first, as with scikit-learn's TruncatedSVD."
        )
    if table.features:
        return list(table.features)
    names = []
    for name, column in zip(table.names, table.columns, strict=True):
        if column.holds in ("text", "dates"):
            raise InputError(
                f"Column {quoted(name)} of {table.name} holds {column.holds}, not numbers. "
                "Choose the columns with open_table(data).numbers(names)."
            )
        if column.holds != "nothing":
            names.append(name)
    if not names:
        raise InputError(f"Every column of {table.name} is empty.")
    return names


def _given_paths(data: Any) -> list[Path]:
    if isinstance(data, str | os.PathLike):
        if not os.fspath(data):
            raise InputError("The path is empty.")
        return [Path(data).expanduser()]
    if isinstance(data, list | tuple) and data and all(map(_names_a_file, data)):
        return [Path(path) for path in data]
    return []


def _names_a_file(item: Any) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.isfile(item))  # noqa: PTH113


def _open_stream(stream: Any, name: str, options: ReadOptions, marks: Marks) -> Table:
    """Copy a stream to a file first, as it can be read only once."""
    stream = getattr(stream, "buffer", stream)
    copy = TemporaryFile()
    path = copy.path
    if isinstance(stream.read(0), str):
        with path.open("w", encoding="utf-8", newline="") as text:
            shutil.copyfileobj(stream, text)
        options = options._replace(encoding="utf-8")
    else:
        with path.open("wb") as file:
            shutil.copyfileobj(stream, file)
    source = files_source([path], [name], options)
    for part in source.parts:
        part.keeps = copy
    return _surveyed(source, name, (), marks)
