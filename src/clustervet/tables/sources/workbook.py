"""One sheet of a spreadsheet workbook."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.tables.limits import check_width
from clustervet.tables.parts import Batch, HeldPart
from clustervet.tables.survey import Source
from clustervet.tables.text.cells import MIXED, Style, as_numbers, as_text, mixed_cells
from clustervet.tables.text.census import quoted
from clustervet.tables.text.layout import (
    HEAD_ROWS,
    Row,
    as_text_rows,
    find_layout,
)
from clustervet.tables.text.spelling import kind_of
from clustervet.tables.text.trimming import drop_blank_rows, find_end

_FEWEST_NUMBER_ROWS = 3  # with fewer, a sheet is a cover page


def workbook_source(path: Path, sheet: str | int | None, header: int | None) -> Source:
    """The sheet that is named, or numbered from 1, or else the first that holds a table."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        name, notes = _choose_sheet(book, sheet)
        columns = _exact_cells(book, name)
    except fastexcel.FastExcelError as error:
        raise InputError(f"It is not a readable workbook: {str(error).splitlines()[0]}") from error
    layout = find_layout(_head(columns), header)
    columns = [cells[layout.first_row :] for cells in columns]
    end, end_notes = find_end(columns, layout.numeric, whole=True)
    part = HeldPart(drop_blank_rows([cells[:end] for cells in columns], layout.headers))
    part.skipped_rows = end - len(part.cells[0])
    notes += layout.notes + end_notes
    return Source(layout.headers, [MIXED] * len(columns), [part], None, notes, hold=True)


def _choose_sheet(book: Any, sheet: str | int | None) -> tuple[str, list[str]]:
    names = book.sheet_names
    if sheet is None:
        if len(names) == 1:
            return names[0], []
        name = next((name for name in names if _holds_table(book, name)), names[0])
        others = ", ".join(quoted(other) for other in names if other != name)
        return name, [f"Read the sheet {quoted(name)}. --sheet picks another: {others}."]
    for name in names:
        if name.casefold() == str(sheet).casefold():
            return name, []
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1], []
    raise InputError(f"It has no sheet {quoted(str(sheet))}, only {', '.join(map(quoted, names))}.")


def _holds_table(book: Any, name: str) -> bool:
    rows = _head(_load(book, name, "string", HEAD_ROWS))
    return sum("number" in map(kind_of, row) for row in rows) >= _FEWEST_NUMBER_ROWS


def _exact_cells(book: Any, name: str) -> Batch:
    """The cells as text and, where the sheet has typed numbers, as those.

    fastexcel parses text that it is asked for as floats, but gives truth values only for typed
    cells. It rounds the numbers that it writes as text, so those are redone.
    """
    columns = []
    loads = (_load(book, name, kind) for kind in ("string", "float", "boolean"))
    for text, numbers, truths in zip(*loads, strict=True):
        shown, exact = as_numbers(text, Style()), as_numbers(numbers, Style())
        is_typed = np.asarray(truths.is_valid()) & np.isfinite(shown)
        text = pc.if_else(is_typed & (shown != exact), as_text(numbers), text)
        columns.append(mixed_cells(text, pc.if_else(is_typed, numbers, None)))
    return columns


def _load(book: Any, name: str, kind: str, n_rows: int | None = None) -> Batch:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=kind)
    check_width(sheet.width)
    return sheet.to_arrow().columns if sheet.width else []


def _head(columns: Batch) -> list[Row]:
    return as_text_rows([cells[:HEAD_ROWS] for cells in columns])
