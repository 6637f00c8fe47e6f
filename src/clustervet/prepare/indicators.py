"""Categories as numbers, for the methods that need distances between rows."""

from dataclasses import dataclass

import numpy as np

_LEAST_VARIANCE = 0.25  # a category that nearly everyone shares is not blown up to unit variance


@dataclass(frozen=True)
class Indicators:
    """Centred indicators, arrays of shape (L,). Each says whether a code is from `low` to `high`.

    A nominal column has one for each level, and an ordinal one for each step up.
    """

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, n_levels: np.ndarray, is_ordered: np.ndarray) -> "Indicators":
        """From `codes` (n, c), with NaN for a missing cell."""
        steps = is_ordered | (n_levels == 2)
        column = np.repeat(np.arange(len(n_levels)), n_levels - steps)
        low = np.arange(len(column)) - column.searchsorted(column) + steps[column]
        high = np.where(steps[column], n_levels[column], low)
        cells = codes[:, column]
        known = np.maximum(np.count_nonzero(~np.isnan(cells), axis=0), 1)
        centre = np.count_nonzero((low <= cells) & (cells <= high), axis=0) / known
        variances = np.maximum(np.bincount(column, centre * (1 - centre)), _LEAST_VARIANCE)
        return cls(column, low, high, centre, np.sqrt(variances)[column])

    def apply(self, codes: np.ndarray) -> np.ndarray:
        """(n, L). A missing cell lies at the centre."""
        cells = codes[:, self.column.astype(int)]
        inside = (self.low <= cells) & (cells <= self.high)
        return np.where(np.isnan(cells), 0.0, (inside - self.centre) / self.scale)
