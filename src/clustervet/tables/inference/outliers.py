"""Cells that are no measurements: codes for a missing value, and wild values."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clustervet.tables.inference.levels import Levels

# What people and programs write for "missing": runs of nines and their neighbours, runs of sevens
# and eights, small negative numbers, and the ends of the integer types.
_NINES = [10**digits - less for digits in range(1, 13) for less in (1, 2, 3)]
_REPEATS = [digit * (10**digits // 9) for digit in (7, 8) for digits in range(2, 7)]
_FRACTIONS = [round(10**left - 0.1**right, right) for left in range(1, 6) for right in (1, 2, 3)]
_TYPE_ENDS = [2**bits - 1 for bits in (15, 16, 31, 32)]
_POSITIVE = [*_NINES, *_REPEATS, *_FRACTIONS, *_TYPE_ENDS]
_CODES = np.sort([*_POSITIVE, *(-code for code in [*_POSITIVE, *range(1, 7), 2**15, 2**31])])
_FILL_VALUE = 1e19  # 1e20, 1e37 and the largest float: far beyond what anyone measures
_CODE_SHARE = 0.25  # of a column, at most, for a code that does not look like one
_ZERO_SHARE = 0.1
_MOST_CODES = 4  # at one end of a column
_RATING_LEVELS = 12
_EDGE_LEVELS = 5
_SURE_ROWS = 8  # if a smooth distribution would put this many in an empty stretch, it is a gap

_WILD_SHARE = 0.02
_MOST_WILD = 200
_WILD_RATIO = 8.0  # times as far from the median as the next cell, at the least
# Logarithms of a Pareto tail's spacings are exponential, with the tail index as their mean.
_TAIL_INDICES = 11
_LARGEST_SPACING = 3.0  # so that one jump, from a far group to the rest, makes no heavy tail
_FEWEST_IN_GROUP = 4
_ABSURD_RATIO = 1e4


def may_hold_codes(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """From the ends of many columns, which are worth a call of `missing_codes`."""
    return _looks_like_code(lowest) | _looks_like_code(highest)


def missing_codes(levels: Levels) -> tuple[float, ...]:
    """Values at either end that look like codes and are cut off from the rest of the column.

    A real group near 99 has values that are no codes, such as 96 or 100, on its side of the gap.
    """
    values, counts = levels
    codes: list[float] = []
    for sign in (1, -1, 1):  # codes at one end may hide how far off those at the other are
        turned = slice(None, None, sign)
        if found := _codes_at_top(Levels(sign * values[turned], counts[turned]), sign):
            codes += values[turned][-found:].tolist()
            kept = ~np.isin(values, codes)
            values, counts = values[kept], counts[kept]
    return tuple(sorted(codes))


def shared_codes(
    cells: np.ndarray, ordered: np.ndarray, filled: np.ndarray
) -> list[tuple[int, float]]:
    """Each (column, value) where any one value lies far out in several columns, on different rows.

    No group looks like that. Zero must be rare too, since it may mean that nothing was bought.
    """
    columns, found = np.arange(len(cells)), []
    last = np.maximum(filled - 1, 0)
    lowest, highest = ordered[:, 0], ordered[columns, last]
    for ends, others, is_top in (lowest, highest, False), (highest, lowest, True):
        depth = (np.where(ends == 0, _ZERO_SHARE, _CODE_SHARE) * last).astype(int)
        inner = ordered[columns, last - depth if is_top else depth]
        is_far = (np.abs(inner - ends) > np.abs(others - inner)) & (
            ends > 0 if is_top else ends <= 0
        )
        for value, count in zip(*np.unique(ends[is_far], return_counts=True), strict=True):
            suspects = np.flatnonzero(is_far & (ends == value)).tolist() if count > 1 else []
            holders = [j for j in suspects if _is_far_end(Levels.of_sorted(ordered[j]), is_top)]
            marks = cells[holders] == value
            if len(holders) > 1 and marks.all(axis=0).sum() < marks.any(axis=0).sum() / 2:
                found += [(j, float(value)) for j in holders]
    return found


def _is_far_end(levels: Levels, is_top: bool) -> bool:
    values = levels.values[::-1] if is_top else levels.values
    recurs = levels.counts[-1 if is_top else 0] > 2
    return recurs and len(values) > 3 and abs(values[1] - values[0]) > abs(values[-1] - values[1])


def _looks_like_code(values: np.ndarray) -> np.ndarray:
    # The tolerance is for 999.9 in single precision.
    rounded = np.where(values % 1 == 0, values, np.round(values.clip(-1e6, 1e6), 3))
    places = _CODES.searchsorted(rounded).clip(max=len(_CODES) - 1)
    is_near = np.abs(values - rounded) <= 1e-7 * np.abs(values)
    return ((_CODES[places] == rounded) & is_near) | (np.abs(values) >= _FILL_VALUE)


def _codes_at_top(levels: Levels, sign: int) -> int:
    """How many of the highest values are codes. `sign` is -1 if the column was mirrored."""
    values, counts = levels
    outermost = values[:1:-1][:_MOST_CODES]
    most = int(_looks_like_code(sign * outermost).cumprod().sum())
    for n_codes in range(most, 0, -1):
        rest = Levels(values[:-n_codes], counts[:-n_codes])
        if _are_cut_off(Levels(values[-n_codes:], counts[-n_codes:]), rest, sign):
            return n_codes
    return 0


def _are_cut_off(codes: Levels, rest: Levels, sign: int) -> bool:
    first, edge, count = codes.values[0], rest.values[-1], codes.counts.sum()
    gap, span = first - edge, edge - rest.values[0]
    if abs(first) >= _FILL_VALUE:
        return bool(gap > _ABSURD_RATIO * max(span, abs(edge)))
    is_coarse = len(rest.values) <= _RATING_LEVELS
    is_impossible = sign < 0 and edge <= 0 < first  # a negative number among amounts
    if first < 0 or (first < 10 and not (is_impossible or (is_coarse and rest.whole))):
        return False  # a single digit is an ordinary value for a measurement
    if not (is_coarse or is_impossible) and np.count_nonzero(np.diff(codes.values) == 1) > 1:
        return False  # 97, 98 and 99 beside measurements are a narrow group
    if is_impossible and codes.values[-1] == -rest.values[0]:
        return False  # the end of a symmetric scale: -2, -1, 1, 2
    outer = rest.values[-_EDGE_LEVELS:]
    if sign > 0 and all(f"{value:g}".endswith("9") for value in outer[-3:]):
        return False  # prices: 19, 29, 49, 99
    spacing = (edge - outer[0]) / (len(outer) - 1)
    has_neighbours = spacing == 1 or not is_coarse
    if gap > (2 if has_neighbours else 10) * span:
        return True
    if is_impossible and not is_coarse:
        is_heap = count > 3 * rest.counts[-3:].max() + 2
        return bool(is_heap or (count > 1 and (gap > 1 or not rest.whole)) or gap > span / 4)
    expected = (gap / spacing - 1) * np.sqrt(count * rest.counts[-1])
    is_clear = gap >= (2 if is_coarse else 4) * spacing and expected >= _SURE_ROWS
    return bool(has_neighbours and is_clear and (count > 1 or is_coarse))


def wild_limits(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bounds (d,) beyond which a cell is wild, for columns (d, n) that ascend, NaN last.

    A wild cell lies many times as far from the median as the next one: the more times, the
    heavier the column's tail is by Hill's estimate. Several far cells together are a group.
    """
    d, n = ordered.shape
    filled = n - np.count_nonzero(np.isnan(ordered), axis=1)
    most = int(min(max(_WILD_SHARE * n, min(3, n // 10), 1), _MOST_WILD))
    window = int(np.clip(n // 10, 4, 20))
    medians = ordered[np.arange(d), (filled - 1) // 2]
    depth = np.minimum(np.arange(most + window + 1), filled[:, None] // 2)
    ends = np.take_along_axis(ordered, np.c_[depth, filled[:, None] - 1 - depth], axis=1)
    offsets = np.nan_to_num(ends - medians[:, None])
    distances = -np.sort(-np.abs(offsets), axis=1)[:, : most + window + 1]
    positive = np.count_nonzero(distances, axis=1)[:, None]
    least = np.take_along_axis(distances, np.maximum(positive - 1, 0), axis=1)
    logs = np.log(np.maximum(distances, np.maximum(least, 1e-300)))
    # Column k of these is for the case that the k farthest cells are wild.
    spacings = sliding_window_view(logs[:, :-1] - logs[:, 1:], window, axis=1)
    excess = np.minimum(spacings * np.arange(1, window + 1), _LARGEST_SPACING).sum(axis=2)
    tail_index = (excess + 1) / (np.clip(positive - 1 - np.arange(most + 1), 0, window) + 1)
    ratios = np.maximum(_TAIL_INDICES * tail_index, np.log(_WILD_RATIO))
    reaches = np.exp(np.minimum(logs[:, : most + 1] + ratios, 690))
    is_break = (distances[:, :most] > reaches[:, 1:]) & (distances[:, 1 : most + 1] > 0)
    reach = reaches[:, 0].copy()
    for j in np.flatnonzero(is_break.any(axis=1)):
        for k in np.flatnonzero(is_break[j]) + 1:
            if _holds_group(offsets[j, np.abs(offsets[j]) > reaches[j, k]], distances[j, k]):
                break
            reach[j] = reaches[j, k]
    return medians - reach, medians + reach


def _holds_group(far: np.ndarray, body: float) -> bool:
    """Whether some of these offsets from the median lie together, as a group's would."""
    for side in (np.sort(far[far > 0]), np.sort(-far[far < 0])):
        first, last = side[: 1 - _FEWEST_IN_GROUP], side[_FEWEST_IN_GROUP - 1 :]
        width = last - first
        # At an absurd distance, only a group as narrow as the others is credible.
        credible = (first < _ABSURD_RATIO * body) | ((width > 0) & (width < 10 * body))
        if (credible & (width < first)).any():
            return True
    return False
