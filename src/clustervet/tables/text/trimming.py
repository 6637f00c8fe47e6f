"""Rows within and below a table that are no data: blanks, totals and footers."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.tables.parts import Batch
from clustervet.tables.text.cells import Style, as_numbers, as_text
from clustervet.tables.text.layout import Row, as_text_rows, is_comment, skipped
from clustervet.tables.text.spelling import form_of, kind_of

_TAIL_ROWS = 40
_FEWEST_SUMMED_ROWS = 5
_ROUNDING = 0.005
_STATISTICS = (np.mean, np.median, np.std, partial(np.std, ddof=1))
_SUMMARY = re.compile(
    r"(?P<sum>(grand |sub-?)?(totals?|totale|totaal|totalt)|sum|summe|suma|somme|soma|gesamt\w*"
    r"|итого|合计|合計|总计)\b.{0,20}|(mean|average|avg|median|mittelwert|moyenne|std|sd)\W*",
    re.IGNORECASE,
)


def find_end(batch: Batch, numeric: list[int], whole: bool) -> tuple[int, list[str]]:
    """How many rows of a sheet's last `batch` come before its totals and footer, and notes.

    `whole` says that the batch holds all the rows, so that sums can be checked.
    """
    size = len(batch[0])
    start = max(0, size - _TAIL_ROWS)
    rows = as_text_rows([cells[start:] for cells in batch])
    end = len(rows)
    notes: list[str] = []
    for index in reversed(range(len(rows))):
        row = rows[index]
        if any(cell.strip() for cell in row):
            if _is_footer(rows, index, numeric):
                notes = skipped("below the table", [row]) + notes
            elif _is_summary(row, _body(batch, rows[:index], start), numeric, whole):
                notes = skipped("of totals", [row]) + notes
            else:
                break
        elif len(batch) == 1 and as_text(batch[0])[start + index].as_py() == "":
            break
        end = index
    return start + end, notes


def drop_blank_rows(batch: Batch, headers: Sequence[str] | None) -> Batch:
    """`batch` without rows that are empty, or that repeat the header as joined files do."""
    for pattern in [[""] * len(batch)] + ([list(headers)] if headers else []):
        matching = None
        for cells, text in zip(map(as_text, batch), pattern, strict=True):
            same = pc.equal(pc.ascii_trim_whitespace(cells), text.strip())
            if len(batch) == 1 and not text:  # a lone "" is how programs write a missing cell
                same = pc.and_(same, pc.not_equal(cells, ""))
            same = same.fill_null(not text.strip()) if same.null_count else same
            matching = same if matching is None else pc.and_(matching, same)
            if not pc.any(matching).as_py():
                break
        else:
            batch = [cells.filter(pc.invert(matching)) for cells in batch]
    return batch


def _body(batch: Batch, above: list[Row], start: int) -> Batch:
    """The rows of `batch` up to the end of `above`, less other summaries at their end."""
    while above and (_summary_label(above[-1]) or not "".join(above[-1]).strip()):
        above = above[:-1]
    return [cells[: start + len(above)] for cells in batch]


def _is_footer(rows: Sequence[Row], index: int, numeric: list[int]) -> bool:
    """A remark, as against a last row that has a name and no measurements."""
    cells = {column: cell.strip() for column, cell in enumerate(rows[index]) if cell.strip()}
    column, text = next(iter(cells.items()))
    above = [row for row in rows[:index] if any(kind_of(row[j]) == "number" for j in numeric)]
    if len(cells) > 2 or not above or any(row[j].strip() for row in above for j in range(column)):
        return False
    form, peers = form_of(text), [row[column].strip() for row in above]
    if form.kind in ("marker", "bound") or (
        form.kind == "number" and any(form.label in p for p in peers)
    ):
        return False
    marked = is_comment([text]) and all(peer[:1] != text[0] for peer in peers)
    remark = marked or (":" in text and all(":" not in peer for peer in peers))
    set_off = any(not "".join(row).strip() for row in rows[rows.index(above[-1]) : index])
    if any(
        kind_of(cells.get(j, "")) in ("number", "marker", "bound") for j in numeric if j != column
    ):
        labelled = text.endswith(":") or remark + set_off + (column in numeric) > 1
        return labelled and not _SUMMARY.fullmatch(text)
    wordy = len(text.split()) > max(len(peer.split()) for peer in peers) + (column not in numeric)
    return remark or set_off or wordy or (column in numeric and len(cells) < len(numeric))


def _is_summary(row: Row, body: Batch, numeric: list[int], whole: bool) -> bool:
    """A row of totals or averages, known by its label and by what the `body` above it comes to."""
    label = _summary_label(row)
    columns = [j for j in numeric if kind_of(row[j]) == "number"]
    if label is None:
        bare = "text" not in map(kind_of, row) and len(columns) > 1
        enough = whole and len(body[0]) >= _FEWEST_SUMMED_ROWS
        return bare and enough and all(_comes_to(row[j], body[j], [np.sum]) for j in columns)
    column, is_sum = label
    if pc.any(pc.equal(as_text(body[column]), row[column])).as_py():
        return False  # a category that happens to be called "Total" or "Average"
    if column in numeric or (not whole and column == 0):
        return True
    if is_sum:
        return any(_comes_to(row[j], body[j], [np.sum]) for j in columns)
    return bool(columns) and all(_comes_to(row[j], body[j], _STATISTICS) for j in columns)


def _summary_label(row: Row) -> tuple[int, bool] | None:
    """The column of a label such as "Total", and whether it announces a sum."""
    for column, cell in enumerate(row):
        if match := _SUMMARY.fullmatch(cell.strip()):
            return column, bool(match["sum"])
    return None


def _comes_to(cell: str, cells: pa.Array, statistics: Sequence[Callable[..., Any]]) -> bool:
    """Whether `cell` is one of these statistics of `cells`, to within a spreadsheet's rounding."""
    for mark in ".,":
        style = Style(mark, form_of(cell).label)
        (stated,), values = as_numbers(pa.array([cell]), style), as_numbers(cells, style)
        values = values[np.isfinite(values)]
        if np.count_nonzero(values) > 2:  # fewer could agree by chance
            results = np.array([statistic(values) for statistic in statistics])
            if (np.abs(results - stated) <= _ROUNDING * np.abs(results)).any():
                return True
    return False
