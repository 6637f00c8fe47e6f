"""Each group in the user's own units: its typical values, and what sets it apart."""

import string
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from clustervet.explain.plane import WIDE
from clustervet.phrasing import figure, percent
from clustervet.prepare.cleaning import clean
from clustervet.tables.schema import ColumnSchema, Schema

# A column with so few values is a rating or a flag: its median hardly moves, so use its mean.
_FEW_VALUES = 12
# A trait must put a row of the group beyond another row at least two times in three.
_WEAKEST_CONTRAST = 1 / 3
_TRAITS = 3

TraitKind = Literal["high", "low", "middling", "extreme", "level"]


@dataclass(frozen=True)
class Trait:
    """One way in which a group differs from the other groups."""

    column: str
    kind: TraitKind
    strength: float  # 0 for no difference, 1 when no row of another group is as far that way
    detail: str
    level: str | None = None  # of a category: the one that is commoner in this group

    @property
    def phrase(self) -> str:
        return f"{self.column} = {self.level}" if self.level else f"{self.kind} {self.column}"

    def __str__(self) -> str:
        return f"{self.phrase}: {self.detail}"


@dataclass(frozen=True)
class Profiles:
    """Arrays of shape (groups, columns) unless noted. NaN where a group has no value.

    A column that is read as levels has `shares`, and is NaN in `typical`, `lower` and `upper`.
    """

    typical: np.ndarray  # the median, or the mean of a column with few values
    lower: np.ndarray  # the first quartile
    upper: np.ndarray  # the third quartile
    contrast: np.ndarray  # P(above a row of another group) − P(below it), where there is an order
    spread: np.ndarray  # (3, columns) for `lower`, `typical` and `upper`: how many digits to show
    traits: list[list[Trait]]  # for each group, strongest first
    importance: np.ndarray  # (columns,) the share of its variation that lies between the groups
    levels: dict[int, tuple[str, ...]]  # by column
    shares: dict[int, np.ndarray]  # by column: (groups, levels)

    def texts(self, group: int, column: int) -> list[str]:
        """The lower, typical and upper values, as they are printed."""
        values = (each[group, column] for each in (self.lower, self.typical, self.upper))
        return list(map(figure, values, self.spread[:, column]))

    def commonest(self, group: int, column: int) -> tuple[str | None, float]:
        """A level and its share of the group."""
        shares = self.shares[column][group]
        return self.levels[column][shares.argmax()] if shares.any() else None, shares.max()

    def telling_columns(self, most: int) -> list[int]:
        """Up to `most` columns, those that tell the groups apart best coming first."""
        return np.argsort(-self.importance, kind="stable")[:most].tolist()


class TypicalRow(NamedTuple):
    group: int
    number: int  # from 1, among the table's rows
    cells: dict[str, str]  # by column, as typed


def readable(schema: Schema, values: np.ndarray) -> np.ndarray:
    """Cleaned as for a model, but with each level under its own name, and none pooled."""
    cleaned = clean(schema, values)
    return np.where(schema.is_coded & ~np.isnan(cleaned), values, cleaned)


def profile_groups(values: np.ndarray, labels: np.ndarray, k: int, schema: Schema) -> Profiles:
    """Describe groups 0 to k−1 of `values` (n, d) from `Table.read`. Noise is left out."""
    values, labels = values[labels >= 0], labels[labels >= 0]
    origins = np.where((values < 0).any(axis=0), -0.5, 0)  # of an angle, in periods
    columns = [
        _Levels(column, cells, labels, k)
        if column.is_coded
        else _Numbers(column, cells, labels, k, origin)
        for column, cells, origin in zip(
            schema.columns, readable(schema, values).T, origins, strict=True
        )
    ]
    priority = np.column_stack([column.priority for column in columns])
    traits = []
    for group in range(k):
        found: dict[object, Trait] = {}
        for index in np.argsort(-priority[group], kind="stable")[: 4 * _TRAITS]:
            trait = columns[index].trait(group)
            # "No internet service" in six columns is one trait.
            key = (trait.level, trait.strength) if trait.level else index
            if trait.strength >= _WEAKEST_CONTRAST:
                found.setdefault(key, trait)
            if len(found) == _TRAITS:
                break
        traits.append(list(found.values()))
    lower, typical, upper = np.stack([column.summaries for column in columns], axis=-1)
    coded = {index: column for index, column in enumerate(columns) if isinstance(column, _Levels)}
    return Profiles(
        typical,
        lower,
        upper,
        contrast=np.column_stack([column.contrast for column in columns]),
        spread=np.array([column.spread for column in columns]).T,
        traits=traits,
        importance=np.array([column.importance for column in columns]),
        levels={index: column.levels for index, column in coded.items()},
        shares={index: column.shares for index, column in coded.items()},
    )


def is_diffuse(profiles: Profiles, schema: Schema) -> bool:
    """Whether many numbered columns, such as an embedding's, share what tells the groups apart."""
    stems = {name.rstrip(string.digits) for name in schema.names}
    if len(schema.columns) <= WIDE or len(stems) > 1 or profiles.levels:
        return False
    return bool(np.count_nonzero(profiles.importance >= profiles.importance.max() / 4) > _TRAITS)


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


class _Levels:
    """A column of codes: the share of each level in each group."""

    def __init__(self, column: ColumnSchema, codes: np.ndarray, labels: np.ndarray, k: int) -> None:
        self.name, self.levels, known = column.name, column.levels, codes >= 0
        self.is_ordered = column.type == "ordinal" and len(self.levels) > 2
        counts = np.zeros((k, len(self.levels)))
        np.add.at(counts, (labels[known], codes[known].astype(int)), 1)
        self.shares, self.others = _row_shares(counts), _row_shares(counts.sum(axis=0) - counts)
        self.summaries, self.spread = np.full((3, k), np.nan), np.zeros(3)
        is_comparable = self.shares.any(axis=1) & self.others.any(axis=1)
        if self.is_ordered:
            below = np.cumsum(self.others, axis=1) - self.others / 2
            self.contrast = (self.shares * (2 * below - 1)).sum(axis=1) * is_comparable
            self.priority = np.abs(self.contrast)
        else:
            self.contrast = np.zeros(k)
            self.priority = (self.shares - self.others).max(axis=1) * is_comparable
        # Goodman and Kruskal's tau: the share of the Gini impurity that the groups remove.
        total = max(counts.sum(), 1)
        overall, within = ((counts.sum(axis=0) / total) ** 2).sum(), (counts * self.shares).sum()
        self.importance = max(within / total - overall, 0) / max(1 - overall, 1e-12)
        if self.is_ordered:
            ranks = _middle_ranks(codes[known])
            self.importance = max(self.importance, _share_between(ranks, labels[known]))

    def trait(self, group: int) -> Trait:
        own, others, shift = self.shares[group], self.others[group], self.contrast[group]
        best = int((own - others).argmax())
        if not self.is_ordered or abs(shift) < _WEAKEST_CONTRAST:
            detail = f"{percent(own[best])} against {percent(others[best])}"
            strength = float(own[best] - others[best]) * bool(self.priority[group])
            return Trait(self.name, "level", strength, detail, self.levels[best])
        way = -1 if shift > 0 else 1
        own, others = (np.cumsum(part[::way]).clip(max=1) for part in (own, others))
        best = int((own - others).argmax())
        onward = "" if best == 0 else " or above" if shift > 0 else " or below"
        level = self.levels[::way][best] + onward
        detail = f"{percent(round(own[best], 9))} {level}, against {percent(others[best])}"
        return Trait(self.name, "high" if shift > 0 else "low", float(abs(shift)), detail)


class _Numbers:
    """The known cells of one column, sorted, with the group of each."""

    def __init__(
        self, column: ColumnSchema, cells: np.ndarray, labels: np.ndarray, k: int, origin: float
    ) -> None:
        self.period, self.origin = column.period, origin
        order = np.argsort(cells)[: np.count_nonzero(~np.isnan(cells))]
        self.name, self.values, self.labels = column.name, cells[order], labels[order]
        self.sizes = np.bincount(self.labels, minlength=k)
        ranks = _middle_ranks(self.values)
        outer_ranks = _middle_ranks(np.abs(ranks - (len(order) - 1) / 2))
        self.contrast, self.extremity = self._cliffs_delta(ranks), self._cliffs_delta(outer_ranks)
        # A group that lies to one side is extreme too, but "high" or "low" says more.
        is_shifted = np.abs(self.contrast) >= _WEAKEST_CONTRAST
        self.priority = np.abs(np.where(is_shifted, self.contrast, self.extremity / 2))
        self.importance = max(_share_between(each, self.labels) for each in (ranks, outer_ranks))
        self.has_few_values = np.count_nonzero(np.diff(self.values)) < _FEW_VALUES
        by_group = np.argsort(self.labels, kind="stable")
        parts = np.split(self.values[by_group], np.cumsum(self.sizes)[:-1])
        self.summaries = np.array([self._summarise(part) for part in parts]).T  # (3, k)
        widths = self.summaries[2] - self.summaries[0]
        width = float(np.median(widths[widths > 0])) if (widths > 0).any() else 0.0
        # A quartile needs no more decimals than the cells have, and a mean only one more.
        finest = _last_decimal(self.values) * np.array([20, 2 if self.has_few_values else 20, 20])
        self.spread = np.maximum(width, finest)

    def trait(self, group: int) -> Trait:
        shift, reach = self.contrast[group], self.extremity[group]
        lower, typical, upper = map(figure, self.summaries[:, group], self.spread)
        if abs(shift) < max(_WEAKEST_CONTRAST, -reach):
            kind: TraitKind = "extreme" if reach > 0 else "middling"
            return Trait(self.name, kind, float(abs(reach)), f"half within {lower} to {upper}")
        others = figure(self._summarise(self.values[self.labels != group])[1], self.spread[1])
        kind = "high" if shift > 0 else "low"
        return Trait(self.name, kind, float(abs(shift)), f"{typical} against {others}")

    def _cliffs_delta(self, ranks: np.ndarray) -> np.ndarray:
        """Of each group against the rest, from its rank sum."""
        pairs = self.sizes * (len(ranks) - self.sizes)
        wins = np.bincount(self.labels, ranks, len(self.sizes)) - self.sizes * (self.sizes - 1) / 2
        return (2 * wins - pairs) / np.maximum(pairs, 1)

    def _summarise(self, ordered: np.ndarray) -> tuple[float, float, float]:
        if not len(ordered):
            return np.nan, np.nan, np.nan
        places = np.array([0.25, 0.5, 0.75]) * (len(ordered) - 1)
        lower, median, upper = np.interp(places, np.arange(len(ordered)), ordered)
        typical = ordered.mean() if self.has_few_values else median
        turns = self.period * np.floor(typical / self.period - self.origin) if self.period else 0
        return lower - turns, typical - turns, upper - turns


def _row_shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _share_between(ranks: np.ndarray, labels: np.ndarray) -> float:
    """The share of the ranks' variance that lies between groups: Kruskal and Wallis's H/(n−1)."""
    offsets = ranks - (len(ranks) - 1) / 2
    between = np.bincount(labels, offsets) ** 2 / np.maximum(np.bincount(labels), 1)
    return float(between.sum() / max(offsets @ offsets, 1e-12))


def _last_decimal(values: np.ndarray) -> float:
    """1 for whole numbers, 0.1 for tenths, and so on, or 0 for numbers with many decimals."""
    return next((10.0**-p for p in range(4) if (values.round(p) == values).all()), 0.0)


def _middle_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 0, with ties sharing their mean."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts + 1) / 2)[inverse]
