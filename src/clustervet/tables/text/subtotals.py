"""Totals and subtotals among the rows of a table, known by their arithmetic alone.

From the top, a subtotal is the sum of the rows since the one before it. Such a chain of sums must
run through the whole table, and be far too exact for chance. Totals that stand above their rows
are found by the same search from the bottom.
"""

import math
from typing import NamedTuple

import numpy as np

_LEAST_EVIDENCE = math.log(1e8)  # the odds against so exact a chain in plain rows of data
_ROUNDING = 0.005  # the most that rounded cells may move a sum, as a share of it
_MISTYPED = 0.2  # how far off one subtotal may be, if the next is right again
_MOST_LEVELS = 3  # of totals of subtotals
_MOST_IDLE_LINKS = 16
_WITNESSES = 3  # columns beyond these may merely repeat them
_FIRST_WINDOW = 256


class _Link(NamedTuple):
    start: int  # of the rows that are summed
    total: int  # the row of their sum
    stop: int  # after the totals of higher levels that follow it


def find_totals(values: np.ndarray) -> np.ndarray:
    """The positions of the rows that only sum others. `values` has NaN for missing cells."""
    values = np.where(np.abs(values) < 1e100, values, 0)
    last, best, most = len(values) - 1, np.zeros(0, np.int64), _LEAST_EVIDENCE
    for is_reversed in (False, True):
        rows = values[::-1] if is_reversed else values
        for first in (0, 1):  # a grand total may stand at the far end
            found, evidence = _best_chain(rows[first:])
            if evidence > most:
                found = found + first
                plain = np.delete(rows[1:], found - 1, axis=0) if first else rows
                if first and np.isclose(plain.sum(0), rows[0], rtol=_ROUNDING)[rows[0] != 0].any():
                    found = np.append(found, 0)
                best, most = np.sort(last - found if is_reversed else found), evidence
    return best


def _best_chain(values: np.ndarray) -> tuple[np.ndarray, float]:
    best, most = np.zeros(0, np.int64), 0.0
    # Most tables have no row that is near the sum of all before it, and end here.
    sums, below = np.cumsum(values[:-1], axis=0), values[1:]
    near = (np.abs(below - sums) <= _MISTYPED * np.abs(sums)) & (sums != 0)
    is_hopeful = near[3:].any(0) | (near & (np.abs(below - sums) <= _ROUNDING * np.abs(sums)))[
        :3
    ].any(0)
    for column in np.flatnonzero(is_hopeful):
        links = _chain(values[:, column])
        if links and (evidence := _evidence(values, links)) > most:
            best, most = np.concatenate([np.arange(k.total, k.stop) for k in links]), evidence
    return best, most


def _chain(cells: np.ndarray) -> list[_Link]:
    """The subtotals that one column suggests, or none if they do not span the table."""
    step = _step(cells)
    links: list[_Link] = []
    unclosed = [0.0] * _MOST_LEVELS  # what each higher level has summed since its last total
    start = longest = idle = 0
    while start < len(cells) and idle < _MOST_IDLE_LINKS:
        total = _next_total(cells, start, step, longest)
        if total is None and (total := _mistyped_total(cells, start, step, longest)) is None:
            break
        stop, amount = total + 1, cells[start:total].sum()
        unclosed = [earlier + amount for earlier in unclosed]
        is_telling = np.count_nonzero(cells[start:total]) > 1
        for level in range(_MOST_LEVELS if is_telling or links else 0):
            if stop == len(cells) or not _agrees(cells[stop], unclosed[level], step, stop):
                break
            stop, unclosed[level] = stop + 1, 0.0
        links.append(_Link(start, total, stop))
        idle = 0 if is_telling else idle + 1
        start, longest = stop, max(longest, total - start)
    rest = len(cells) - start
    return links if not rest or (len(links) > 2 and rest <= 2 * longest) else []


def _next_total(cells: np.ndarray, start: int, step: float, longest: int) -> int | None:
    size = max(_FIRST_WINDOW, 2 * longest)
    while True:
        window = cells[start : start + size]
        agree = _agrees(window[1:], np.cumsum(window[:-1]), step, np.arange(1, len(window)))
        if agree.any():  # the furthest, as a second row may equal the first by chance
            return start + 1 + int(np.flatnonzero(agree)[-1])
        if start + size >= len(cells):
            return None
        size *= 8


def _mistyped_total(cells: np.ndarray, start: int, step: float, longest: int) -> int | None:
    window = cells[start : start + max(_FIRST_WINDOW, 2 * longest)]
    sums = np.cumsum(window[:-1])
    near = np.abs(window[1:] - sums) < _MISTYPED * np.abs(sums)
    for row in start + 4 + np.flatnonzero(near[3:])[:2]:
        after = _next_total(cells, row + 1, step, longest)
        if after is not None and after - row > 3:
            return int(row)
    return None


def _agrees(
    stated: np.ndarray | float, sums: np.ndarray | float, step: float, n_terms: np.ndarray | int
) -> np.ndarray:
    slack = np.clip(step * np.sqrt(n_terms), 1e-9 * np.abs(sums), _ROUNDING * np.abs(sums))
    return (np.abs(stated - sums) <= slack) & (sums != 0)


def _step(cells: np.ndarray) -> float:
    """The power of ten to which a column is rounded."""
    steps = 10.0 ** np.arange(6, -7, -1)
    multiples = cells[cells != 0][:_FIRST_WINDOW, None] / steps
    fits = (np.abs(multiples - np.rint(multiples)) <= 1e-12 * np.abs(multiples)).all(0)
    return float(steps[fits.argmax()] if fits.any() else steps[-1])


def _evidence(values: np.ndarray, links: list[_Link]) -> float:
    """Minus the log of the chance that rows of data would come so near to these sums."""
    starts, totals, _ = np.array(links).T
    edges = np.c_[starts, totals].ravel()
    sums = np.add.reduceat(values, edges)[::2]
    is_telling = np.add.reduceat(values != 0, edges, dtype=np.int64)[::2] > 1
    surprises = np.zeros(sums.shape)
    for column, cells in enumerate(values.T):
        step, stated, summed = _step(cells), cells[totals], sums[:, column]
        right = is_telling[:, column] & _agrees(stated, summed, step, totals - starts)
        if 2 * len(np.unique(stated[right])) <= np.count_nonzero(right):
            continue  # a design that repeats, such as visits 1, 2, 3
        stated, summed = stated[right], summed[right]
        as_large = 1 - np.searchsorted(np.sort(np.abs(cells)), np.abs(stated)) / len(cells)
        as_near = np.maximum(2 * np.abs(stated - summed), step) / np.abs(summed)
        surprises[right, column] = -np.log(np.minimum(as_large * as_near, 1))
    tries = np.where(totals + 1 < len(values), totals - starts, 1)
    each = np.sort(surprises)[:, -_WITNESSES:].sum(1) - np.log(tries)
    return float(each.sum())
