"""Where the table lies in a sheet of cells: its header, and the rows around it that are no data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.tables.cells import Style, as_numbers, text_array
from clustervet.tables.census import quoted
from clustervet.tables.parts import Batch
from clustervet.tables.spelling import form_of, kind_of

HEAD_ROWS = 100  # the header is sought among these
_TAIL_ROWS = 40
_FEWEST_SUMMED_ROWS = 5
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W{1,3}|°.|\S{1,4}/\S{1,4}|[kcmµμn]?[gmlsLVW][23²³]?"
    r"|(?i:usd|eur|gbp|years?|yrs?|days?|h|min|sec|lbs?|in|ft|pcs|units?|count)"
)
_SUMMARY = re.compile(
    r"(?P<sum>(grand |sub-?)?(totals?|totale|totaal|totalt)|sum|summe|suma|somme|soma|gesamt\w*"
    r"|итого|合计|合計|总计)\b.{0,20}|(mean|average|avg|median|mittelwert|moyenne|std|sd)\W*",
    re.IGNORECASE,
)

Row = Sequence[str]


class Layout(NamedTuple):
    """The top of a sheet."""

    headers: list[str] | None
    first_row: int  # of the data, from 0
    numeric: list[int]  # the columns that seem to hold numbers
    notes: list[str]


def find_layout(rows: Sequence[Row], header: int | None) -> Layout:
    """Read the first rows of a sheet. `header` is the user's row of names: from 1, 0 for none."""
    width = max(map(len, rows), default=0)
    kinds = np.array([[*map(kind_of, row), *["empty"] * (width - len(row))] for row in rows])
    filled = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not filled:
        raise InputError("It is empty.")
    lower = kinds[filled[len(filled) // 2 :]]
    numbers = (lower == "number").sum(0)
    numeric = np.flatnonzero((numbers > 0) & (numbers >= (lower == "text").sum(0))).tolist()
    if header is None:
        top = _header_row(rows, kinds, filled, numeric)
    elif 0 <= header <= len(rows):
        top = header - 1 if header else None
    else:
        raise InputError(f"--header must be a row from 1 to {len(rows)}, or 0 for none.")

    if top is None:
        first = 0 if header == 0 else _first_data_row(rows, kinds, filled, numeric)
        notes = _skipped("above the table", rows[:first])
        if header is None:
            notes.append(
                "The first row looks like data, so the columns are called x0, x1, ... "
                "If it holds their names, pass --header 1."
            )
        return Layout(None, first, numeric, notes)
    first, notes = top + 1, _skipped("above the header", rows[:top])
    below = [index for index in filled if index > top]
    if len(below) > 1 and _is_units_row(rows, kinds, below[0], numeric):
        first = below[0] + 1
        notes += _skipped("of units", [rows[below[0]]])
    return Layout(list(rows[top]), first, numeric, notes)


def _first_data_row(
    rows: Sequence[Row], kinds: np.ndarray, filled: list[int], numeric: list[int]
) -> int:
    """The first row with more numbers than words, other than a line such as "Year, 2024"."""
    numbers = (kinds[:, numeric] == "number").sum(1)
    words = np.isin(kinds[:, numeric], ("text", "date")).sum(1)
    cells = (kinds != "empty").sum(1)
    usual = np.median(cells[filled[len(filled) // 2 :]])
    for place, index in enumerate(filled):
        if numbers[index] and numbers[index] >= words[index] and not _is_comment(rows[index]):
            later = filled[place + 1 : place + _TAIL_ROWS]
            sparse = cells[index] <= 2 < usual or rows[index][0].rstrip().endswith(":")
            if not (sparse and any(words[row] == len(numeric) for row in later)):
                return index
    return len(rows)


def _header_row(
    rows: Sequence[Row], kinds: np.ndarray, filled: list[int], numeric: list[int]
) -> int | None:
    first = _first_data_row(rows, kinds, filled, numeric)
    if first == len(rows):  # no numbers at all: the fullest row is the best guess
        return max(filled, key=lambda index: (kinds[index] != "empty").sum())
    above = [index for index in filled if index < first]
    named = {index: np.isin(kinds[index, numeric], ("text", "date")).sum() for index in above}
    narrow = (kinds[first] != "empty").sum() <= 2  # where a title is as wide as the header

    def merit(index: int) -> tuple[int, ...]:
        row = rows[index]
        unlikely = _is_comment(row), _all_units(row), narrow and _mentions_number(row)
        return named[index], *(not sign for sign in unlikely), index if narrow else -index

    best = max(above, key=merit, default=None)
    if best is not None and 2 * named[best] > len(numeric):
        if not _is_comment(rows[best]) or len(rows[best]) == len(rows[first]) > 1:
            return best
    elif _numbers_are_names(rows, kinds, [index for index in filled if index >= first], numeric):
        return first
    elif best == first - 1 and named[best] and (kinds[best] != "empty").sum() > 1:
        return best  # it has too few names, but it is no title
    return None


def _numbers_are_names(
    rows: Sequence[Row], kinds: np.ndarray, body: list[int], numeric: list[int]
) -> bool:
    """Whether the first row is a header of years, wavelengths or 0, 1, 2, unlike those below."""
    top, below = body[0], body[1:]
    columns = [column for column in numeric if kinds[top, column] == "number"]
    if not below:
        return False
    cells = [rows[i][j] if j < len(rows[i]) else "" for i in body for j in columns]
    values = as_numbers(text_array(list(cells)), Style()).reshape(len(body), -1)
    names, data = values[0], values[1:]
    steps = np.diff(names)
    ordered = bool((steps > 0).all() or (steps < 0).all())
    if (kinds[top, numeric] == "text").any():
        return ordered and (len(columns) > 2 or bool((names == np.rint(names)).all()))
    if not ordered or len(columns) < 2:
        return False
    apart = (names < np.fmin.reduce(data)) | (names > np.fmax.reduce(data))
    alone_whole = (names == np.rint(names)).all() and (data > np.floor(data)).mean() > 0.9
    counting = (steps == 1).all() and (names[0] == 0 or 1900 <= names[0] <= 2100)
    if counting:
        return bool(alone_whole or apart.mean() >= 0.5 or (names[0] and len(columns) > 2))
    return len(columns) > 4 and len(below) > 4 and bool(alone_whole or apart.all())


def _is_units_row(rows: Sequence[Row], kinds: np.ndarray, index: int, numeric: list[int]) -> bool:
    """A row with no numbers is data all the same if its words mark gaps further down too."""
    row = rows[index]
    if (kinds[index] == "number").any() or (len(row) == 1 and not _all_units(row)):
        return False
    labels = {(j, row[j].strip()) for j in numeric if j < len(row) and row[j].strip()}
    if any(
        j < len(other) and other[j].strip() == cell
        for j, cell in labels
        for other in rows[index + 1 :]
    ):
        return False
    others_empty = (kinds[index] != "empty").sum() == len(labels)
    if (kinds[index, numeric] == "text").any():
        return others_empty or any(_UNIT.fullmatch(cell) for _, cell in labels)
    return others_empty and {cell for _, cell in labels} == {"-"}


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
                notes = _skipped("below the table", [row]) + notes
            elif _is_summary(row, batch, start + index, numeric, whole):
                notes = _skipped("of totals", [row]) + notes
            else:
                break
        elif len(batch) == 1 and batch[0][start + index].as_py() == "":
            break
        end = index
    return start + end, notes


def as_text_rows(batch: Batch) -> list[Row]:
    """A few rows of string cells, with "" for null."""
    return list(zip(*([c or "" for c in cells.to_pylist()] for cells in batch), strict=True))


def _is_footer(rows: Sequence[Row], index: int, numeric: list[int]) -> bool:
    """A remark, as against a last row that has a name and no measurements."""
    cells = {column: cell.strip() for column, cell in enumerate(rows[index]) if cell.strip()}
    column, text = next(iter(cells.items()))
    if kind_of(text) != "text" or len(cells) > 2:
        return False
    above = [row for row in rows[:index] if any(kind_of(row[j]) == "number" for j in numeric)]
    if not above or any(row[column].strip()[:1] == text[0] for row in above if _is_comment(row)):
        return False
    most_words = max(len(row[column].split()) for row in above)
    remark = _is_comment([text]) or (":" in text and all(":" not in r[column] for r in above))
    if any(kind_of(cells.get(j, "")) in ("number", "marker") for j in numeric):
        return remark and text.endswith(":") and not _SUMMARY.fullmatch(text)
    if any(row[j].strip() for row in above for j in range(column)):
        return False
    set_off = any(not "".join(row).strip() for row in rows[rows.index(above[-1]) : index])
    wordy = len(text.split()) > most_words + (column not in numeric)
    return remark or set_off or wordy or (column in numeric and len(cells) < len(numeric))


def _is_summary(row: Row, batch: Batch, index: int, numeric: list[int], whole: bool) -> bool:
    """A row of totals, known by its label and its size, or with no label by its exact sums."""
    texts = {j: cell.strip() for j, cell in enumerate(row) if kind_of(cell) == "text"}
    labels = {j: match for j, text in texts.items() if (match := _SUMMARY.fullmatch(text))}
    columns = [j for j in numeric if kind_of(row[j]) == "number"]
    if not labels and (texts or not whole or index < _FEWEST_SUMMED_ROWS or len(columns) < 2):
        return False
    for j, label in labels.items():
        if pc.any(pc.equal(batch[j][:index], row[j])).as_py():
            return False  # a category that happens to be called "Total" or "Average"
        if j in numeric or (not label["sum"] and len(texts) == 1 and j == 0):
            return True
    for j in columns:
        unit = form_of(row[j]).label
        readings = (as_numbers(batch[j][: index + 1], Style(mark, unit)) for mark in ".,")
        if labels:
            if any(_adds_up(v) or (not whole and (v[-1] > v[:-1]).all()) for v in readings):
                return True
        elif not any(map(_adds_up, readings)):
            return False
    return not labels


def _adds_up(values: np.ndarray) -> bool:
    """Whether the last value is the sum of the others, to within a spreadsheet's rounding."""
    total = np.nansum(values[:-1][np.isfinite(values[:-1])])
    return bool(total and abs(values[-1] - total) <= 0.005 * abs(total))


def _is_comment(row: Row) -> bool:
    text = row[0].lstrip()
    return (
        text.startswith(("#", "```", "//", "* ", "©")) and text != "#" and kind_of(text) == "text"
    )


def _mentions_number(row: Row) -> bool:
    return any(kind_of(word) == "number" for cell in row for word in cell.split())


def _all_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in row if cell.strip())


def _skipped(which: str, rows: Sequence[Row]) -> list[str]:
    texts = [", ".join(cell.strip() for cell in row if cell.strip()) for row in rows]
    texts = [text for text in texts if text]
    if len(texts) > 1:
        return [f"Skipped {len(texts)} rows {which}, starting with {quoted(texts[0])}."]
    return [f"Skipped a row {which}: {quoted(text)}." for text in texts]


def drop_blank_rows(batch: Batch, headers: Sequence[str] | None) -> Batch:
    """`batch` without rows that are empty, or that repeat the header as joined files do."""
    for pattern in [[""] * len(batch)] + ([list(headers)] if headers else []):
        matching = None
        for cells, text in zip(batch, pattern, strict=True):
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
