"""What one column of numbers stands for: an amount, a date, a name or a category."""

import numpy as np

from clustervet.tables.inference.hints import CALENDAR_RANGES, hint_of
from clustervet.tables.inference.levels import Levels
from clustervet.tables.names import words

MOST_RATING = 10
MOST_CODE_LEVELS = 12
_FEWEST_COUNTED = 8  # fewer numbers in a run may be chance
_SURE_TIES = 20  # where chance would repeat this many values and next to none repeat, none may
_FEWEST_RESTARTED = 20
_END_GAPS = 20  # a sample of a counter falls short of its ends by a few of its average gaps
_FEWEST_SHAPED = 30  # cells; fewer show no shape

EARLIEST_DATE = 10_000  # as a spreadsheet counts days; 20240102 and epoch seconds are above it
_SPREADSHEET_DAYS = (36_526, 49_310)  # the years 2000 to 2034
_EPOCH_SECONDS = (0.946e9, 2.051e9)  # the same years
_RECENT_YEARS = (1990, 2035)
_YEARS = (1900, 2100)
_Part = tuple[int, int]
# For dates packed into digits: the divisor and modulus that give the year, month and day.
_DATE_LAYOUTS: dict[int, list[tuple[_Part, _Part, _Part | None]]] = {
    6: [((100, 10**4), (1, 100), None), ((10**4, 100), (100, 100), (1, 100))],
    8: [
        ((10**4, 10**4), (100, 100), (1, 100)),
        ((1, 10**4), (10**4, 100), (10**6, 100)),
        ((1, 10**4), (10**6, 100), (10**4, 100)),
    ],
}

_BLOCKS_FILL = 0.15  # of the range, at most
_FLAT_END = 0.125  # of a block's cells in its outer fifth: 0.2 if it is flat, 0.06 if normal
_LONG_DIGITS = 8


def meaning(levels: Levels, name: str | None, n_rows: int, n_distinct: int) -> tuple[str, str]:
    """The kind of a column with two or more levels, and the reason. No row order enters.

    `levels` may come from a sample of the table's `n_rows` rows, in which no column has more
    than `n_distinct` values.
    """
    values, whole = levels.values, levels.whole
    span = f"{values[0]:.15g} to {values[-1]:.15g}"
    if name is not None and (by_name := _confirmed_hint(name, levels)):
        return by_name
    if _are_dates(levels):
        return "date", f"dates written as numbers, {span}"
    if whole and _never_repeats(levels, n_rows):
        reason = f"a counter or identifier: whole numbers from {span} that do not repeat"
        return "identifier", reason
    if whole and name is not None and _restarts(levels):
        return "identifier", f"a counter that starts again: {span}"
    if whole and _are_years(levels):
        return "calendar", f"years, {span}"
    if len(values) == 2:
        return "category", f"only two values, {values[0]:g} and {values[1]:g}"
    if whole and _are_serial_codes(levels, n_distinct):
        return "identifier", "codes of a fixed length, such as postcodes or phone numbers"
    if whole and values[0] > 0 and values[-1] <= MOST_RATING:
        return "rating", f"a rating or small count, {span}"
    if whole and values[0] >= 0:
        return "count", f"a count or measurement, {span}"
    return "measurement", "a measurement"


def _confirmed_hint(name: str, levels: Levels) -> tuple[str, str] | None:
    """What the name suggests, if the values look like that and unlike a measurement."""
    values, counts = levels
    hint = hint_of(name)
    if hint == "date" and values[0] > EARLIEST_DATE and _may_be_dates(levels):
        return "date", "dates written as numbers, by its name"
    if hint in ("", "date") or not levels.whole:
        return None
    if hint == "calendar":
        low, high = CALENDAR_RANGES[words(name)[0]]
        fits = low <= values[0] and values[-1] <= high
        return ("calendar", "part of a date, by its name") if fits else None
    is_few = len(values) <= MOST_CODE_LEVELS < counts.sum()
    is_sparse = len(values) < (values[-1] - values[0]) / 2
    if hint in ("label", "category"):
        from_start = abs(values[0]) <= 1
        if (is_few and (from_start or is_sparse)) or (from_start and not levels.n_tails):
            return "category", f"{len(values):,} codes for categories, by its name"
        return None
    typical = np.median(values)
    if hint == "row":
        fits = counts.max() == 1 and (values[0] in (0, 1) or levels.n_tails < 2)
        return ("identifier", "the names of the rows") if fits else None
    if hint in ("postcode", "phone"):
        fits = typical >= (1e3 if hint == "postcode" else 1e6) and values[-1] < 100 * typical
    else:
        # Some people have many rows and some few, so their numbers may thin out at one end.
        most_tails = hint == "person" or values[0] in (0, 1) or counts.max() == 1
        fits = is_few or levels.n_tails <= most_tails or (counts.max() == 1 and typical >= 1e4)
    if not fits:
        return None
    return "category" if is_few else "identifier", "an identifier, by its name"


def _may_be_dates(levels: Levels) -> bool:
    """Dates in any form of number span less than a factor of ten, unlike most amounts."""
    return bool(levels.values[-1] < 10 * levels.values[0])


def _are_dates(levels: Levels) -> bool:
    """Digits that all spell a date, or days or seconds that end abruptly within our own time."""
    values = levels.values
    low, high = values[0], values[-1]
    if low < EARLIEST_DATE or high > 1e19:
        return False
    is_whole = bool((values == np.rint(values)).all())
    digits = len(str(int(high)))
    if is_whole and digits <= 14 and _spell_dates(values // 10 ** max(digits - 8, 0), digits):
        return True
    if levels.counts.sum() < _FEWEST_SHAPED or (digits < 10 and _are_round(values)):
        return False
    windows = [np.multiply(_EPOCH_SECONDS, 1000.0**unit) for unit in range(4)]
    windows += [np.array(_SPREADSHEET_DAYS)] * is_whole
    if not any(first <= low and high <= last for first, last in windows):
        return False
    # Records may thin out towards the past, but they stop on the day of the export.
    return not levels.n_tails or bool(levels.end_widths[1] <= 1)


def _spell_dates(values: np.ndarray, digits: int) -> bool:
    def part(place: _Part | None, low: int, high: int) -> bool:
        numbers = values // place[0] % place[1] if place else np.array(low)
        return bool(low <= numbers.min() and numbers.max() <= high)

    for year, month, day in _DATE_LAYOUTS.get(min(digits, 8) if digits % 2 == 0 else 0, []):
        has_century = year[1] > 100
        is_valid = part(month, 1, 12) and part(day, 1, 31)
        # Without a century, it takes many values to rule out chance.
        if is_valid and (part(year, *_YEARS) if has_century else len(values) > MOST_CODE_LEVELS):
            return True
    return False


def _are_years(levels: Levels) -> bool:
    low, high = _RECENT_YEARS
    values = levels.values
    is_unbroken = values[-1] - values[0] < 1.25 * len(values)
    return bool(low <= values[0] and values[-1] <= high and is_unbroken and levels.n_tails < 2)


def _are_round(values: np.ndarray) -> bool:
    """Whether most end as prices and rounded amounts do."""
    return bool(np.isin(values % 10, (0, 5, 9)).mean() > 0.75)


def _are_serial_codes(levels: Levels, n_distinct: int) -> bool:
    """Numbers of one length that are handed out, not measured: they lie in flat blocks or in
    scattered heaps, where amounts would rise to a peak and thin out."""
    values, counts = levels
    if values[0] < 1000 or counts.sum() < _FEWEST_SHAPED:
        return False
    digits = len(str(int(values[-1])))
    shortest = 10.0 ** (digits - 1)
    # A few may have lost a leading zero.
    is_one_length = counts[values < shortest].sum() <= 0.4 * counts.sum()
    if not is_one_length or values[0] < shortest / 10 or _are_round(values):
        return False
    gaps = np.diff(values)
    if digits >= 5 and len(values) <= min(counts.sum() / 3, n_distinct / 2):
        is_scattered = len(values) <= MOST_CODE_LEVELS or np.median(gaps) < gaps.mean() / 8
        if is_scattered and np.median(gaps) > 1 and np.gcd.reduce(gaps.astype(np.int64)) < 5:
            return True
    if digits >= 6:  # drawn evenly from all the numbers of that length
        distance = np.abs(counts.cumsum() / counts.sum() - (values / shortest - 1) / 9).max()
        if distance < 2 / np.sqrt(counts.sum()) and not levels.n_tails:
            return True
    starts = np.r_[0, np.flatnonzero(gaps > (values[-1] - values[0]) / 30) + 1]
    sizes = np.diff(np.r_[starts, len(values)])
    widths = values[starts + sizes - 1] - values[starts]
    if digits < _LONG_DIGITS and widths.sum() > _BLOCKS_FILL * (values[-1] - values[0]):
        return False
    if len(starts) == 1:
        return not levels.n_tails
    return _are_flat(levels, starts, sizes)


def _are_flat(levels: Levels, starts: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether these runs of levels hold as many cells near their ends as an even spread would."""
    values, counts = levels
    above = values - np.repeat(values[starts], sizes)
    below = np.repeat(values[starts + sizes - 1], sizes) - values
    # A block's ends are where its outermost cells lie, so those cells are no evidence.
    weights = (counts - (above == 0) - (below == 0)) * (above + below > 1)
    fifths = (above + below + 1) / 5
    ends = [weights @ np.clip(fifths - depth, 0, 1) for depth in (above, below)]
    total = weights.sum()
    # Small blocks look flat whatever they were drawn from.
    is_telling = total >= _FEWEST_SHAPED * (1 + len(starts) / 2)
    return bool(is_telling and min(ends) >= _FLAT_END * total and sum(ends) >= 0.3 * total)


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
