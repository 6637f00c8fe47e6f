"""Many partitions of the same rows, with their groups numbered end to end."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.kernels.graphs import match_groups
from clustervet.rows.lazy import lazy

_MOST_RARE_GROUPS = 100


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Labels from 0 with none skipped, the largest group first."""
    sizes = np.bincount(labels)
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[labels]


class Matches(NamedTuple):
    """How P partitions, with G groups in all, agree."""

    rand: np.ndarray  # (P, P) adjusted Rand index
    homes: np.ndarray  # (P, G) the group of each partition that holds most of each group
    purity: np.ndarray  # (P, G) the share of the group that it holds
    jaccard: np.ndarray  # (P, G) the overlap of the two


@dataclass(frozen=True, eq=False)
class Partitions:
    labels: np.ndarray  # (P, n) int32, C-ordered; a group may be empty
    k: np.ndarray  # (P,)

    @classmethod
    def of(cls, labels: list[np.ndarray]) -> "Partitions":
        stacked = np.array(labels, np.int32)
        return cls(stacked, stacked.max(axis=1).astype(np.int64) + 1)

    def at(self, rows: np.ndarray) -> "Partitions":
        return Partitions(np.ascontiguousarray(self.labels[:, rows]), self.k)

    def some_rows(self, count: int, fewest: int = 6) -> np.ndarray:
        """The first `count` of shuffled rows, and `fewest` of any group that those would miss."""
        n = self.labels.shape[1]
        if n <= count:
            return np.arange(n)
        rare = np.flatnonzero(self.sizes * count / n < fewest)[:_MOST_RARE_GROUPS]
        more = [np.flatnonzero(self.groups[self.owner[g]] == g)[:fewest] for g in rare]
        return np.unique(np.concatenate([np.arange(count), *more]))

    @lazy
    def firsts(self) -> np.ndarray:
        """(P + 1,) the number of each partition's first group, and then G."""
        return np.concatenate([[0], self.k.cumsum()])

    @lazy
    def owner(self) -> np.ndarray:
        """(G,) the partition of each group."""
        return np.repeat(np.arange(len(self.k)), self.k)

    @lazy
    def groups(self) -> np.ndarray:
        """(P, n) each row's group, by its number among all G."""
        return self.labels + self.firsts[:-1, None]

    @lazy
    def sizes(self) -> np.ndarray:
        return np.bincount(self.groups.ravel(), minlength=len(self.owner)).astype(np.float64)

    @lazy
    def siblings(self) -> np.ndarray:
        """(G, largest K) the groups of each group's partition. It stands in for those past K."""
        places, own = np.arange(self.k.max()), np.arange(len(self.owner))[:, None]
        return np.where(
            places < self.k[self.owner, None], self.firsts[self.owner, None] + places, own
        )

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(G, ...) the sum of `values` (n, ...) over each group's rows."""
        from scipy.sparse import csc_array

        count, n = self.labels.shape
        cells = np.ones(count * n, values.dtype), self.groups.T.ravel(), np.arange(n + 1) * count
        return csc_array(cells, (len(self.owner), n)) @ values

    def total(self, values: np.ndarray) -> np.ndarray:
        """(P, ...) the sum of `values` (G, ...) over each partition's groups."""
        return np.add.reduceat(values, self.firsts[:-1])

    def least(self, values: np.ndarray) -> np.ndarray:
        return np.minimum.reduceat(values, self.firsts[:-1])

    def most(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.firsts[:-1])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(P,) the mean of `values` (G,) over each partition's rows."""
        return self.total(values * self.sizes) / self.labels.shape[1]

    def matches(self) -> Matches:
        (count, n), sizes = self.labels.shape, self.sizes
        squares, table = np.empty((count, count)), np.zeros(self.k.max() ** 2, np.int32)
        homes, overlaps = np.zeros((2, count, len(sizes)), np.int32)
        match_groups(self.labels, self.firsts, table, squares, homes, overlaps)
        pairs = squares - n
        own = pairs.diagonal()
        chance = np.outer(own, own) / (n * (n - 1))
        room = (own + own[:, None]) / 2 - chance
        rand = np.divide(pairs - chance, room, out=np.ones_like(room), where=room > 0)
        unions = np.maximum(sizes + sizes[homes] - overlaps, 1)
        return Matches(rand, homes, overlaps / np.maximum(sizes, 1), overlaps / unions)


def rand_index(first: np.ndarray, second: np.ndarray) -> float:
    return float(Partitions.of([first, second]).matches().rand[0, 1])
