"""The distinct values of a column of numbers, and the shape of their distribution."""

from typing import NamedTuple

import numpy as np

# The outermost twentieth of a uniform column is as wide as any other, and that of a normal one
# is 5 to 9 times as wide.
_TAIL_WIDTH = 2.5
_MOST_SLICES = 20


class Levels(NamedTuple):
    """The distinct values of a column in ascending order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of_sorted(cls, ordered: np.ndarray) -> "Levels":
        """From a column in ascending order, with any NaN last."""
        ordered = ordered[: ordered.searchsorted(np.nan)]
        is_edge = np.ones(len(ordered) + 1, bool)
        is_edge[1:-1] = ordered[1:] != ordered[:-1]
        edges = is_edge.nonzero()[0]
        return cls(ordered[edges[:-1]], edges[1:] - edges[:-1])

    @property
    def whole(self) -> bool:
        """Whether all are whole numbers. Above 2**53 every float is, which says nothing."""
        values = self.values
        return bool((values == np.rint(values)).all() and np.abs(values).max() < 2**53)

    @property
    def n_tails(self) -> int:
        """At how many ends whole numbers thin out. Measurements do; serial numbers just stop."""
        return int(np.count_nonzero(self.end_widths > _TAIL_WIDTH))

    @property
    def end_widths(self) -> np.ndarray:
        """The ranges of the lowest and the highest slice of the cells, over the typical slice's."""
        reached = np.r_[0, self.counts.cumsum()]
        slices = int(np.clip(reached[-1] // 8, 5, _MOST_SLICES))
        edges = np.r_[self.values - 0.5, self.values[-1] + 0.5]
        widths = np.diff(np.interp(np.linspace(0, reached[-1], slices + 1), reached, edges))
        return widths[[0, -1]] / max(np.median(widths), 1e-300)
