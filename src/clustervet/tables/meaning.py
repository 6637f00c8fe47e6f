"""What one column of numbers stands for, by its values and, where it has one, its name."""

import re
from typing import NamedTuple

import numpy as np

from clustervet.tables.names import words

_FEWEST_COUNTED = 8  # fewer numbers in a run may be chance
_SURE_TIES = 20  # where chance would repeat this many values and next to none repeat, none may
MOST_RATING = 10
_MOST_CODE_LEVELS = 12
_FEWEST_RESTARTED = 20
_END_GAPS = 20  # a sample of a counter falls short of its ends by a few of its average gaps

_IDENTIFIER_WORDS = {"id", "uid", "idx", "zip", "zipcode", "postcode", "phone", "isbn", "sku"}
_ROW_NAMES = {"unnamed", "index", "index level", "row", "rownames", "key", "obs", "serial"}
_NUMBER_WORDS = {"number", "no", "nr", "num"}
_NUMBERED_THINGS = {
    *("account", "case", "client", "customer", "employee", "invoice", "item", "line", "order"),
    *("participant", "patient", "phone", "record", "respondent", "row", "run", "sample", "serial"),
    *("specimen", "student", "subject", "ticket", "trial", "user"),
}
_LABEL_WORDS = {"category", "class", "cluster", "code", "label", "labels", "species", "type"}
_CATEGORY_WORDS = {
    *("batch", "brand", "channel", "city", "cohort", "color", "colour", "condition", "country"),
    *("cultivar", "department", "diagnosis", "district", "education", "ethnicity", "gender"),
    *("group", "island", "language", "marital", "marriage", "occupation", "origin", "province"),
    *("race", "region", "religion", "season", "segment", "sex", "site", "state", "status", "store"),
    *("target", "treatment", "variety", "zone"),
}
_CALENDAR_RANGES = {"year": (1800, 2200), "month": (1, 12), "weekday": (0, 7), "quarter": (1, 4)}
_COUNTING_WORDS = {"per", "of", "in", "n", "num", "count"}  # "pupils per class" is no class
_RATING_WORDS = {"grade", "item", "rank", "rating", "satisfaction", "scale", "score", "size"}
_EARLIEST_DATE = 10_000  # as a spreadsheet counts days; 20240102 and epoch seconds are above it
_NINES = re.compile(r"-9+(\.9+)?|99+(\.9+)?")
_DATE_WORDS = {"date", "datetime", "timestamp", "dob"}


class Levels(NamedTuple):
    """The distinct values of a column in ascending order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @property
    def whole(self) -> bool:
        """Whether all are whole numbers. Above 2**53 every float is, which says nothing."""
        values = self.values
        return bool((values == np.rint(values)).all() and np.abs(values).max() < 2**53)


def meaning(levels: Levels, name: str | None, n_rows: int) -> tuple[str, str]:
    """The kind of a column with two or more levels, and the reason. No row order enters.

    `levels` may come from a sample of the table's `n_rows` rows.
    """
    values, whole = levels.values, levels.whole
    span = f"{values[0]:.15g} to {values[-1]:.15g}"
    if name is not None and (by_name := _meaning_of_name(words(name), levels)):
        return by_name
    if whole and _never_repeats(levels, n_rows):
        return (
            "identifier",
            f"a counter or identifier: whole numbers from {span} that do not repeat",
        )
    if whole and name is not None and _restarts(levels):
        return "identifier", f"a counter that starts again: {span}"
    if len(values) == 2:
        return "category", f"only two values, {values[0]:g} and {values[1]:g}"
    if whole and values[0] > 0 and values[-1] <= MOST_RATING:
        return "rating", f"a rating or small count, {span}"
    if whole and values[0] >= 0:
        return "count", f"a count or measurement, {span}"
    return "measurement", "a measurement"


def likely_gap_code(levels: Levels) -> float | None:
    """An end value such as −999 or 99 that recurs, far from all the others."""
    values, counts = levels
    for end, rest in [(0, values[1:]), (-1, values[:-1])] if len(values) > 2 else []:
        code = float(values[end])
        is_apart = abs(code - rest[end]) > rest[-1] - rest[0] or code < 0 <= rest[0]
        if counts[end] > 1 and is_apart and _NINES.fullmatch(f"{code:.15g}"):
            return code
    return None


def may_be_codes(levels: Levels, name: str) -> bool:
    """Whether a column runs 1, 2, 3 and perhaps 4, under a name that suggests no amount."""
    parts = words(name)
    generic = sum(map(len, parts)) < 3  # such as x1 or Q7
    amount = (_COUNTING_WORDS | _NUMBER_WORDS | _RATING_WORDS) & set(parts) or name.endswith("s")
    return levels.values.tolist() in ([1, 2, 3], [1, 2, 3, 4]) and not generic and not amount


def _meaning_of_name(name: list[str], levels: Levels) -> tuple[str, str] | None:
    if not name:
        return None
    values, last = levels.values, name[-1]
    dated = _DATE_WORDS & {name[0], last} or last == "at"
    if dated and values[0] > _EARLIEST_DATE and "to" not in name:  # "sales to date" is no date
        return "date", "dates written as numbers, by its name"
    if not levels.whole:
        return None
    low, high = _CALENDAR_RANGES.get(" ".join(name), (np.inf, np.inf))
    if low <= values[0] and values[-1] <= high:
        return "category", "part of a date, by its name"
    numbered = last in _NUMBER_WORDS and (len(name) == 1 or name[-2] in _NUMBERED_THINGS)
    joined = last.endswith("id") and last[:-2] in _NUMBERED_THINGS
    identifies = last in _IDENTIFIER_WORDS or name[0] == "id" or joined
    unnamed = " ".join(name) in _ROW_NAMES and levels.counts.max() == 1
    if identifies or numbered or unnamed:
        kind = (
            "category" if len(values) <= _MOST_CODE_LEVELS < levels.counts.sum() else "identifier"
        )
        return kind, "the names of the rows" if unnamed else "an identifier, by its name"
    if last == "level" and len(name) > 1:
        last = name[-2]
    coded = last in _LABEL_WORDS or (last in _CATEGORY_WORDS and len(values) <= _MOST_CODE_LEVELS)
    if coded and not _COUNTING_WORDS & set(name):
        return "category", f"{len(values):,} codes for categories, by its name"
    return None


def _never_repeats(levels: Levels, n_rows: int) -> bool:
    """Measurements packed this closely into their range would coincide; identifiers do not."""
    n_cells, n_levels = int(levels.counts.sum()), len(levels.values)
    slots = levels.values[-1] - levels.values[0] + 1
    if n_cells == n_levels and 0 <= n_rows - slots <= _END_GAPS * (n_rows / n_cells - 1):
        return n_cells >= _FEWEST_COUNTED
    # An even spread gives the fewest ties, so this understates them for any real measurement.
    expected_ties = n_cells + slots * np.expm1(n_cells * np.log1p(-1 / slots))
    return bool(n_cells - n_levels + 1 <= expected_ties / _SURE_TIES)


def _restarts(levels: Levels) -> bool:
    """Runs 1, 2, 3, ... of unequal length: no number is skipped or commoner than the one before."""
    values, counts = levels
    drops = np.diff(counts)
    return bool(
        len(values) >= _FEWEST_RESTARTED
        and values[0] in (0, 1)
        and (np.diff(values) == 1).all()
        and (drops <= 0).all()
        and 0 < np.count_nonzero(drops) <= len(values) / 4
    )
