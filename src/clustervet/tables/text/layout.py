"""The top of a sheet of cells: its titles, its header, and the row where its data begins."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.tables.parts import Batch
from clustervet.tables.text.cells import Style, as_numbers, as_text, text_array
from clustervet.tables.text.census import quoted
from clustervet.tables.text.spelling import form_of, kind_of

HEAD_ROWS = 100  # the header is sought among these
_NAME_ROWS = 3
_UNIT = re.compile(
    r"[(\[].*[)\]]|\W{1,3}|°.|\S{1,4}/\S{1,4}|[kcmµμn]?[gmlsLVW][23²³]?"
    r"|(?i:usd|eur|gbp|years?|yrs?|days?|h|min|sec|lbs?|in|ft|pcs|units?|count)"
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
    counted = np.flatnonzero((kinds == "number").any(1))
    lower = counted[len(counted) // 2 :]
    numbers = (kinds[lower] == "number").sum(0)
    numeric = np.flatnonzero((numbers > 0) & (numbers >= (kinds[lower] == "text").sum(0))).tolist()
    for index in counted[: min(_NAME_ROWS, len(counted) // 2)]:
        for column in numeric:  # "5km" is a name, above cells that have no such unit
            unit = form_of(rows[index][column]).label if kinds[index, column] == "number" else ""
            if unit and not any(unit in "".join(rows[row][column : column + 1]) for row in lower):
                kinds[index, column] = "text"
    if header is None:
        top = _header_row(rows, kinds, filled, numeric)
    elif 0 <= header <= len(rows):
        top = header - 1 if header else None
    else:
        raise InputError(f"--header must be a row from 1 to {len(rows)}, or 0 for none.")

    if top is None:
        first = 0 if header == 0 else _first_data_row(rows, kinds, filled, numeric)
        while first and _lacks_only_numbers(kinds[first - 1], numeric):
            first -= 1
        notes = skipped("above the table", rows[:first])
        if header is None:
            notes.append(
                "The first row looks like data, so the columns are called x0, x1, ... "
                "If it holds their names, pass --header 1."
            )
        return Layout(None, first, numeric, notes)
    first, notes = top + 1, skipped("above the header", rows[:top])
    below = [index for index in filled if index > top]
    if len(below) > 1 and _is_units_row(rows, kinds, below[0], numeric):
        first = below[0] + 1
        notes += skipped("of units", [rows[below[0]]])
    return Layout(list(rows[top]), first, numeric, notes)


def _first_data_row(
    rows: Sequence[Row], kinds: np.ndarray, filled: list[int], numeric: list[int]
) -> int:
    """The first row with more numbers than words, other than a line such as "Year, 2024"."""
    numbers = (kinds[:, numeric] == "number").sum(1)
    words = np.isin(kinds[:, numeric], ("text", "date")).sum(1)
    cells = (kinds != "empty").sum(1)
    usual = np.median(cells[filled[len(filled) // 2 :]])
    doubted = None  # a row that is data, unless a header follows before any plainer data does
    for index in filled:
        if numbers[index] and numbers[index] >= words[index] and not is_comment(rows[index]):
            labelled = words[index] or rows[index][0].rstrip().endswith(":")
            if not labelled and (cells[index] > 2 or cells[index] >= usual):
                return index if doubted is None else doubted
            doubted = index if doubted is None else doubted
        elif words[index] == len(numeric) and doubted is not None and cells[doubted] <= 2:
            doubted = None
    return len(rows) if doubted is None else doubted


def _lacks_only_numbers(kinds: np.ndarray, numeric: list[int]) -> bool:
    """Whether a row is data whose numbers are all marked as missing."""
    return bool(
        np.isin(kinds[numeric], ("marker", "bound")).any() and (kinds[numeric] != "text").all()
    )


def _header_row(
    rows: Sequence[Row], kinds: np.ndarray, filled: list[int], numeric: list[int]
) -> int | None:
    first = _first_data_row(rows, kinds, filled, numeric)
    if first == len(rows):  # no numbers at all: the fullest row is the best guess
        return max(filled, key=lambda index: (kinds[index] != "empty").sum())
    above = [index for index in filled if index < first]
    named = {
        index: np.isin(kinds[index, numeric], ("text", "date", "bound")).sum() for index in above
    }
    narrow = (kinds[first] != "empty").sum() <= 2  # where a title is as wide as the header

    def score(index: int) -> tuple[int, ...]:
        row = rows[index]
        unlikely = is_comment(row), _all_units(row), narrow and _mentions_number(row)
        has_words = bool(np.isin(kinds[index, numeric], ("text", "date")).any())
        return (
            named[index],
            has_words,
            *(not sign for sign in unlikely),
            index if narrow else -index,
        )

    best = max(above, key=score, default=None)
    if best is not None and 2 * named[best] > len(numeric):
        if not is_comment(rows[best]) or len(rows[best]) == len(rows[first]) > 1:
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
    """A row with no numbers is data all the same if its words recur further down."""
    row = rows[index]
    if np.isin(kinds[index], ("number", "bound")).any() or (len(row) == 1 and not _all_units(row)):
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


def as_text_rows(batch: Batch) -> list[Row]:
    """A few rows of string cells, with "" for null."""
    return list(
        zip(*([c or "" for c in as_text(cells).to_pylist()] for cells in batch), strict=True)
    )


def is_comment(row: Row) -> bool:
    """Whether a row starts as a comment or a footnote does."""
    text = row[0].lstrip()
    return (
        text.startswith(("#", "```", "//", "* ", "©")) and text != "#" and kind_of(text) == "text"
    )


def _mentions_number(row: Row) -> bool:
    return any(kind_of(word) == "number" for cell in row for word in cell.split())


def _all_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in row if cell.strip())


def skipped(which: str, rows: Sequence[Row]) -> list[str]:
    """A note on these rows, unless they are all empty."""
    texts = [", ".join(cell.strip() for cell in row if cell.strip()) for row in rows]
    texts = [text for text in texts if text]
    if len(texts) > 1:
        return [f"Skipped {len(texts)} rows {which}, starting with {quoted(texts[0])}."]
    return [f"Skipped a row {which}: {quoted(text)}." for text in texts]
