"""Each group in the user's own units: its typical values, and what sets it apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from clustervet.phrasing import figure

# A column with so few values is a rating or a flag: its median hardly moves, so use its mean.
_FEW_VALUES = 12
# A trait must put a row of the group beyond another row at least two times in three.
_WEAKEST_CONTRAST = 1 / 3
_TRAITS = 3

TraitKind = Literal["high", "low", "middling", "extreme"]


@dataclass(frozen=True)
class Trait:
    """One way in which a group differs from the other groups."""

    column: str
    kind: TraitKind
    strength: float  # 0 for no difference, 1 when no row of another group is as far that way
    detail: str

    def __str__(self) -> str:
        return f"{self.kind} {self.column}: {self.detail}"


@dataclass(frozen=True)
class Profiles:
    """Arrays of shape (groups, columns) unless noted. NaN where a group has no value."""

    typical: np.ndarray  # the median, or the mean of a column with few values
    lower: np.ndarray  # the first quartile
    upper: np.ndarray  # the third quartile
    contrast: np.ndarray  # P(above a row of another group) − P(below it)
    spread: np.ndarray  # (3, columns) for `lower`, `typical` and `upper`: how many digits to show
    traits: list[list[Trait]]  # for each group, strongest first

    def texts(self, group: int, column: int) -> list[str]:
        """The lower, typical and upper values, as they are printed."""
        values = (each[group, column] for each in (self.lower, self.typical, self.upper))
        return list(map(figure, values, self.spread[:, column]))

    def telling_columns(self, most: int) -> list[int]:
        """Up to `most` columns, those that tell the groups apart best coming first."""
        power = (self.contrast**2).sum(axis=0)
        return np.argsort(-power, kind="stable")[:most].tolist()


def profile_groups(
    values: np.ndarray, labels: np.ndarray, k: int, names: Sequence[str]
) -> Profiles:
    """Describe groups 0 to k−1 of `values`, shape (rows, columns). Noise is left out."""
    values, labels = values[labels >= 0], labels[labels >= 0]
    columns = [_Column(column, labels, k) for column in values.T]
    contrast = np.column_stack([column.contrast(column.ranks) for column in columns])
    extremity = np.column_stack([column.contrast(column.outer_ranks) for column in columns])
    # A group that lies to one side is extreme too, but "high" or "low" says more.
    strength = np.where(np.abs(contrast) >= _WEAKEST_CONTRAST, contrast, extremity / 2)
    traits = []
    for group in range(k):
        found = []
        for index in np.argsort(-np.abs(strength[group]), kind="stable")[:_TRAITS]:
            shift, reach = contrast[group, index], extremity[group, index]
            if max(abs(shift), abs(reach)) >= _WEAKEST_CONTRAST:
                found.append(columns[index].trait(names[index], group, shift, reach))
        traits.append(found)
    lower, typical, upper = np.stack([column.summaries for column in columns], axis=-1)
    spread = np.array([column.spread for column in columns]).T
    return Profiles(typical, lower, upper, contrast, spread, traits)


def typical_rows(
    embedded: np.ndarray, labels: np.ndarray, missing: np.ndarray, k: int, count: int
) -> list[np.ndarray]:
    """For each group, the indices of the `count` rows nearest to its median.

    A filled-in cell looks typical by construction, so rows with fewer `missing` cells go first.
    """
    nearest = []
    for group in range(k):
        members = np.flatnonzero(labels == group)
        if len(members):
            offsets = embedded[members] - np.median(embedded[members], axis=0)
            members = members[np.lexsort(((offsets**2).sum(axis=1), missing[members]))[:count]]
        nearest.append(members)
    return nearest


class _Column:
    """The known cells of one column, sorted, with the group of each."""

    def __init__(self, values: np.ndarray, labels: np.ndarray, k: int) -> None:
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        self.values, self.labels, self.k = values[order], labels[order], k
        self.sizes = np.bincount(self.labels, minlength=k)
        self.ranks = _middle_ranks(self.values)
        self.outer_ranks = _middle_ranks(np.abs(self.ranks - (len(order) - 1) / 2))
        self.has_few_values = np.count_nonzero(np.diff(self.values)) < _FEW_VALUES
        by_group = np.argsort(self.labels, kind="stable")
        parts = np.split(self.values[by_group], np.cumsum(self.sizes)[:-1])
        self.summaries = np.array([self._summarise(part) for part in parts]).T  # (3, k)
        widths = self.summaries[2] - self.summaries[0]
        width = float(np.median(widths[widths > 0])) if (widths > 0).any() else 0.0
        # A quartile needs no more decimals than the cells have, and a mean only one more.
        finest = _last_decimal(self.values) * np.array([20, 2 if self.has_few_values else 20, 20])
        self.spread = np.maximum(width, finest)

    def contrast(self, ranks: np.ndarray) -> np.ndarray:
        """Cliff's delta of each group against the rest, from its rank sum."""
        pairs = self.sizes * (len(ranks) - self.sizes)
        wins = np.bincount(self.labels, ranks, self.k) - self.sizes * (self.sizes - 1) / 2
        return (2 * wins - pairs) / np.maximum(pairs, 1)

    def trait(self, name: str, group: int, shift: float, reach: float) -> Trait:
        lower, typical, upper = map(figure, self.summaries[:, group], self.spread)
        if abs(shift) < max(_WEAKEST_CONTRAST, -reach):
            kind: TraitKind = "extreme" if reach > 0 else "middling"
            return Trait(name, kind, float(abs(reach)), f"half within {lower} to {upper}")
        others = figure(self._summarise(self.values[self.labels != group])[1], self.spread[1])
        kind = "high" if shift > 0 else "low"
        return Trait(name, kind, float(abs(shift)), f"{typical} against {others}")

    def _summarise(self, ordered: np.ndarray) -> tuple[float, float, float]:
        if not len(ordered):
            return np.nan, np.nan, np.nan
        places = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
        lower, median, upper = np.interp(places, np.arange(len(ordered)), ordered)
        return lower, ordered.mean() if self.has_few_values else median, upper


def _last_decimal(values: np.ndarray) -> float:
    """1 for whole numbers, 0.1 for tenths, and so on, or 0 for numbers with many decimals."""
    return next((10.0**-p for p in range(4) if (values.round(p) == values).all()), 0.0)


def _middle_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 0, with ties sharing their mean."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + 1) / 2)[inverse]
