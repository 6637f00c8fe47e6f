"""A count of the forms of every text cell, and from it, what each column holds.

Counts add up across parts, so a cell weighs the same wherever in the table it lies.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.phrasing import counted, listed
from clustervet.tables import limits
from clustervet.tables.text.cells import (
    MIXED,
    Plain,
    Style,
    as_text,
    plain_numbers,
    proves_mark,
    spell,
    split_mixed,
    tidy,
)
from clustervet.tables.text.spelling import Form

_EXAMPLES = 3
_OTHER_UNITS_SHARE = 0.05  # more than this in other units is no slip of the hand
# Decimals written without padding end early one time in ten, so this many cells with exactly
# three digits after the mark, beside whole numbers with no mark, are thousands.
_SURELY_THOUSANDS = 30
_OTHER_MARK = {".": ",", ",": "."}


class Bound(NamedTuple):
    """Cells such as <0.5, which are read as their limit."""

    side: str  # "<" or ">"
    limit: float
    n_cells: int


class Column(NamedTuple):
    """What a column's cells hold, before anyone asks what they mean."""

    holds: Literal["numbers", "codes", "dates", "text", "nothing"]
    style: Style = Style()
    remark: str = ""  # why a column with numbers in it counts as text
    decimal: str | None = None  # the mark that its text was read with, if the table showed any
    is_decimal_certain: bool = False  # a cell proves that mark, or the user gave it
    order: tuple[str, ...] = ()  # the levels of an ordered categorical type, from the lowest
    has_bounds: bool = False
    bounds: tuple[Bound, ...] = ()  # of a column of numbers, in order

    @property
    def floor(self) -> float | None:
        """The highest limit that any cell is said to lie below."""
        return max((b.limit for b in self.bounds if b.side == "<"), default=None)

    @property
    def ceiling(self) -> float | None:
        """The lowest limit that any cell is said to lie above."""
        return min((b.limit for b in self.bounds if b.side == ">"), default=None)


class Marks(NamedTuple):
    """What is known of the decimal mark before any cell is read."""

    given: str | None = None  # by the user
    remembered: str | None = None  # by the model for which the table is opened


@dataclass
class Census:
    """How many of a column's cells have each form, with the first few (row, cell) of each."""

    counts: Counter[Form] = field(default_factory=Counter)
    examples: dict[Form, list[tuple[int, str]]] = field(default_factory=dict)

    def add(self, other: "Census", start: int) -> None:
        """Count in the cells of `other`, whose first row is row `start` here."""
        self.counts.update(other.counts)
        for form, examples in other.examples.items():
            known = self.examples.setdefault(form, [])
            known += [(start + row, cell) for row, cell in examples[: _EXAMPLES - len(known)]]

    def total(self, forms: Iterable[Form]) -> int:
        """How many cells have one of `forms`."""
        return sum(self.counts[form] for form in forms)

    def first(self, forms: Iterable[Form]) -> list[tuple[int, str]]:
        """The first few cells that have one of `forms`."""
        return sorted(pair for form in forms for pair in self.examples.get(form, []))[:_EXAMPLES]

    def forms(self, *kinds: str) -> list[Form]:
        """The forms of these kinds that occur."""
        return [form for form in self.counts if form.kind in kinds]


def count_cells(cells: pa.Array, trusted_mark: str | None) -> tuple[Census, Plain | None]:
    """The census of one batch of a column, and all its values if they were found on the way.

    `trusted_mark` is a mark that this source is known not to use for thousands.
    """
    if cells.type == MIXED:
        typed, text = split_mixed(cells)
        census, typed = count_cells(text, trusted_mark)[0], typed[~np.isnan(typed)]
        if len(typed):
            census.counts[Form("number", is_typed=bool((typed != np.rint(typed)).any()))] += len(
                typed
            )
        return census, None
    cells = as_text(cells)
    if (pc.max(pc.binary_length(cells)).as_py() or 0) > limits.MOST_CELL_BYTES:
        raise limits.cell_too_long("of the table")
    plain = plain_numbers(cells)
    doubtful = plain is not None and bool(plain.mark) and not proves_mark(cells, plain)
    if plain is None or (doubtful and plain.mark != trusted_mark):
        return _count_forms(cells, np.arange(len(cells))), None
    census = _count_forms(cells.take(plain.rest), plain.rest) if len(plain.rest) else Census()
    complete = not census.forms("number", "bound")
    if n_bare := len(cells) - np.count_nonzero(np.isnan(plain.values)):
        census.counts[Form("number", mark=plain.mark, doubtful=doubtful)] += int(n_bare)
    return census, plain if complete else None


def _count_forms(cells: pa.Array, positions: np.ndarray) -> Census:
    spellings, shape_of_cell = spell(tidy(cells))
    forms = {form: index for index, form in enumerate(dict.fromkeys(s.form for s in spellings))}
    form_of_cell = np.array([forms[s.form] for s in spellings], int)[shape_of_cell]
    order = np.argsort(form_of_cell.astype(np.min_scalar_type(len(forms))), kind="stable")
    sizes = np.bincount(form_of_cell, minlength=len(forms))
    census = Census()
    for form, size, end in zip(forms, sizes.tolist(), np.cumsum(sizes), strict=True):
        rows = order[end - size : end][:_EXAMPLES].tolist()
        census.counts[form] = size
        census.examples[form] = [(int(positions[row]), cells[row].as_py()) for row in rows]
    return census


def settle_columns(
    censuses: dict[str, Census], marks: Marks, usual_decimal: str | None
) -> tuple[dict[str, Column], list[str]]:
    """What each text column holds, and notes on the cells that count as missing.

    `usual_decimal` is the decimal mark that goes with the file's format.
    """
    columns = {name: _classify(census) for name, census in censuses.items()}
    numeric = {name: censuses[name] for name in columns if columns[name].holds == "numbers"}
    notes: list[str] = []
    shown = _shown_mark(numeric.values())
    doubted: dict[str, str] = {}
    for name, census in numeric.items():
        mark = marks.given or _shown_mark([census])
        doubts = [form for form in census.counts if form.doubtful]
        if doubts and not mark:
            written = doubts[0].mark
            usual = "." if written == usual_decimal == "." else None
            mark = (usual or shown) if shown else (marks.remembered or usual)
            if not mark and written not in doubted:
                doubted[written] = _weigh_doubt(numeric, written, usual_decimal, notes)
            mark = mark or doubted[written]
        style = columns[name].style._replace(decimal=mark or ".")
        certain = bool(marks.given or shown)
        columns[name] = columns[name]._replace(
            style=style, decimal=mark or shown, is_decimal_certain=certain
        )
        notes += _unread_note(name, census, columns[name].style.unit)
    return columns, _marker_notes(numeric) + notes


def _classify(census: Census) -> Column:
    units: Counter[str] = Counter()
    exact, bounds, dates, words = (
        census.total(census.forms(kind)) for kind in ("number", "bound", "date", "text")
    )
    for form in census.forms("number"):
        units[form.label] += census.counts[form]
    # Among "<18", "18-64" and ">64", or with no plain number at all, bounds name categories.
    numbers, filled = exact + bounds * (exact > words), exact + bounds + dates + words
    if not filled:
        return Column("nothing")
    if 2 * dates > filled:
        return Column("dates")
    unit = max(sorted(units), key=lambda label: units[label] if label else 0, default="")
    if unit.isalpha() and units[unit] < units[""]:  # a lone "5k" is not 5
        unit = ""
    style = Style(unit=unit)
    if 2 * numbers < filled:
        share = f"only {numbers:,} of its {filled:,} cells are numbers"
        return Column("text", style, share if numbers else "", has_bounds=bounds > 0)
    if sum(n for label, n in units.items() if label not in ("", unit)) > max(
        1, _OTHER_UNITS_SHARE * numbers
    ):
        labels = ", ".join(label or "none" for label, _ in units.most_common(_EXAMPLES))
        return Column("text", style, f"its numbers are in different units ({labels})")
    return Column("numbers", style, has_bounds=bounds > 0)


def _shown_mark(censuses: Iterable[Census]) -> str | None:
    """The decimal mark of most of the cells that leave no doubt about theirs."""
    marks: Counter[str] = Counter()
    for census in censuses:
        for form, count in census.counts.items():
            if form.mark and not form.doubtful:
                marks[form.mark] += count
    return max(".,", key=marks.__getitem__) if marks else None


def _weigh_doubt(
    censuses: dict[str, Census], written: str, usual_decimal: str | None, notes: list[str]
) -> str:
    """The decimal mark of a table in which `written` is always followed by three digits."""
    mixed, example = 0, ""
    for name, census in censuses.items():
        doubts = [form for form in census.counts if form.doubtful and form.mark == written]
        bare = census.total(form for form in census.forms("number") if not form.mark)
        if any(form.is_typed for form in census.counts):  # the column is known to have fractions
            bare = 0
        if doubts and (not example or (bare and not mixed)):
            row, cell = census.first(doubts)[0]
            example = f"{quoted(cell)} in row {row + 1:,} of {quoted(name)}"
        mixed += census.total(doubts) if bare else 0
    if usual_decimal == "." or mixed >= _SURELY_THOUSANDS:
        mark = _OTHER_MARK[written]
    elif mixed:
        raise InputError(
            f"{example} could have a decimal mark or a thousands mark, and no other cell settles "
            "it. Name the decimal mark: --decimal . or --decimal ,"
        )
    else:  # every cell has the mark, so only the column's unit is at stake
        mark = "." if written == "." else usual_decimal or "."
    if not (mark == "." and (written == "." or usual_decimal == ".")):
        reading = "a decimal mark" if mark == written else "a thousands mark"
        notes.append(f"{example} was read with {reading}; --decimal {_OTHER_MARK[mark]} undoes it.")
    return mark


def _unread_note(name: str, census: Census, unit: str) -> list[str]:
    unread = census.forms("text", "date")
    unread += [form for form in census.forms("number", "bound") if form.label not in ("", unit)]
    if not unread:
        return []
    places = [f"{quoted(cell)} in row {row + 1:,}" for row, cell in census.first(unread)]
    count = census.total(unread)
    where = ": " + listed(places + ["others"] * (count > len(places)))
    return [_missing_note(count, f"of {quoted(name)} with no number", where)]


def _marker_notes(censuses: dict[str, Census]) -> list[str]:
    counts: Counter[str] = Counter()
    places: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name, census in censuses.items():
        for form in census.forms("marker"):
            counts[form.label] += census.counts[form]
            places[form.label] += [(row, name) for row, _ in census.examples[form]]
    notes = []
    for marker, count in counts.items():
        where = ": " + listed([f"row {r + 1:,} of {quoted(n)}" for r, n in sorted(places[marker])])
        if count > _EXAMPLES:
            names = list(dict.fromkeys(quoted(name) for _, name in places[marker]))
            where = f", in {listed(names) if len(names) < 3 else counted(len(names), 'column')}"
        notes.append(_missing_note(count, f"marked {quoted(marker)}", where))
    return notes


def _missing_note(count: int, which: str, where: str) -> str:
    return f"{counted(count, 'cell')} {which} count{'s' * (count == 1)} as missing{where}."


def quoted(text: str, most: int = 60) -> str:
    """A user's text for a message: on one line, cut short, and in quotes."""
    text = "".join(c if c.isprintable() else "�" for c in " ".join(text.split())[: most + 1])
    return f"'{text if len(text) <= most else text[: most - 1] + '…'}'"
