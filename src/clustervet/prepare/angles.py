"""Angles and times of day, whose two ends are one point."""

import math

import numpy as np

from clustervet.tables.names import words

_CIRCLES = [(0, 360), (-180, 360), (0, 2 * math.pi), (-math.pi, 2 * math.pi)]  # start, period
_CLOCK = (0, 24)  # many scores run from 0 to 24, so this one needs a name
_CLOCK_WORDS = {"hour", "clock", "time"}
_ANGLE_WORDS = {
    *("angle", "aspect", "azimuth", "bearing", "deg", "degrees", "direction", "heading", "hue"),
    *("lon", "longitude", "phase", "radians"),
}
_ARCS = 24
_FEWEST_AT_SEAM = 5  # rows on each side of it, where no name says that the column is an angle


def may_be_angles(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """From the ends of many columns, which reach around a circle."""
    starts, periods = np.array([*_CIRCLES, _CLOCK]).T[:, :, None]
    return np.logical_or.reduce(_spans(lowest, highest, starts, periods))


def find_cut(cells: np.ndarray, name: str) -> tuple[float, float] | None:
    """The period and the emptiest place of an angle that has rows on both sides of its seam."""
    cells, named = cells[~np.isnan(cells)], set(words(name))
    is_clock = bool(named & _CLOCK_WORDS)
    for start, period in [*_CIRCLES, *[_CLOCK] * is_clock]:
        if not _spans(cells.min(), cells.max(), start, period):
            continue
        turns = (cells - start) / period % 1
        counts = np.bincount((turns * _ARCS + 1e-9).astype(int) % _ARCS, minlength=_ARCS)
        first, last = counts[0], counts[-1]
        # An amount that happens to end here thins out first, or has a heap at its limit.
        runs_on = 2 * first >= counts[1] and 2 * last >= counts[-2]
        is_level = max(_FEWEST_AT_SEAM, len(cells) / 50, max(first, last) / 4) <= min(first, last)
        has_heap = np.count_nonzero(turns == 0) > max(first, last) / 2
        if is_clock or named & _ANGLE_WORDS or (runs_on and is_level and not has_heap):
            cut = _emptiest(turns, first + last)
            return None if cut is None else (period, start + period * (cut - (cut > 0.5)))
    return None


def _spans(
    lowest: np.ndarray, highest: np.ndarray, start: np.ndarray | float, period: np.ndarray | float
) -> np.ndarray:
    low, high = (lowest - start) / period, (highest - start) / period
    slack, reach = 0.001, 1.01 / _ARCS  # pi may have been rounded up
    return (-slack <= low) & (low < reach) & (1 - reach < high) & (high <= 1 + slack)


def _emptiest(turns: np.ndarray, at_seam: int) -> float | None:
    """The middle of the longest arc that holds few rows, unless the seam is about as empty."""
    ordered, few = np.sort(turns), max(1, len(turns) // 100)
    lengths = (np.roll(ordered, -few) - ordered) % 1
    first = int(lengths.argmax())
    run = ordered.take(np.arange(first, first + few + 1), mode="wrap")
    gaps = np.diff(run) % 1
    cut = float(run[gaps.argmax()] + gaps.max() / 2) % 1
    at_cut = np.count_nonzero(np.abs((turns - cut + 0.5) % 1 - 0.5) < 1 / _ARCS)
    return cut if at_seam - at_cut > 5 * math.sqrt(at_cut) else None
