"""Dividing islands by a mixture's components, where those are groups and not just tiles.

A mixture covers a curved or flat-topped group with a chain of components, and between those the
count of rows hardly dips. Between groups that merely touch, it does.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clustervet.graph.dips import find_dips
from clustervet.graph.neighbourhood import Neighbourhood
from clustervet.mixture.model import Mixture

LONE_Z = 3.25  # a dip that parts two components whatever the others do
BLOBS_Z = 2.5  # where an island's typical dip passes this, its components are taken for groups,
FAINT_Z = 1.0  # and only those with a dip under this are joined
AGREEMENT = 0.8  # of rows, for an island and its components to be the same thing

Pair = tuple[int, int]


class Division(NamedTuple):
    labels: np.ndarray  # (n,) groups 0, 1, ...
    owners: np.ndarray  # (K,) the group that holds most of each component
    typical_z: float  # the median dip between components that share an island

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def divide_islands(
    Z: np.ndarray, near: Neighbourhood, islands: np.ndarray, mixture: Mixture, pooling: bool
) -> Division:
    """With `pooling`, the dips within an island vouch for each other."""
    shares = mixture.responsibilities(Z)
    counted, shares = shares.argmax(axis=1) < mixture.k, shares[:, : mixture.k]
    components = shares.argmax(axis=1)
    z = {pair: dip.z for pair, dip in find_dips(Z, near, components, counted).items()}
    table = np.zeros((mixture.k, islands.max() + 1))
    np.add.at(table, (components, islands), 1)
    labels, owners = np.zeros(len(Z), np.int64), np.zeros(mixture.k, np.int64)
    count, spanning = 0, []
    for island, sizes in enumerate(table.T):
        rows, own = islands == island, np.flatnonzero(table.argmax(axis=1) == island)
        parts = np.zeros(len(own), np.int64)
        if sizes[own].sum() >= AGREEMENT * max(sizes.sum(), table[own].sum()):
            inner = sorted((pair for pair in z if np.isin(pair, own).all()), key=z.__getitem__)
            dips = [z[pair] for pair in connect(mixture.k, inner)[1]]
            blobs = pooling and dips and np.median(dips) > BLOBS_Z
            shallow = [pair for pair in inner if z[pair] < (FAINT_Z if blobs else LONE_Z)]
            parts = np.unique(connect(mixture.k, shallow)[0][own], return_inverse=True)[1]
            spanning += dips
        n_parts = parts.max(initial=0) + 1
        labels[rows] = count + (shares[np.ix_(rows, own)] @ np.eye(n_parts)[parts]).argmax(axis=1)
        owners[own], count = count + parts, count + n_parts
    # A component may win no row, and then makes no group.
    kept, labels = np.unique(labels, return_inverse=True)
    owners = np.minimum(kept.searchsorted(owners), len(kept) - 1)
    return Division(labels, owners, float(np.median(spanning)) if spanning else np.inf)


def connect(count: int, pairs: Iterable[Pair], fewest: int = 1) -> tuple[np.ndarray, list[Pair]]:
    """Join `count` items pair by pair, until only `fewest` sets remain.

    Returns each item's set, numbered from 0, and the pairs that joined two sets.
    """
    sets = np.arange(count)
    joins: list[Pair] = []
    for a, b in pairs:
        if sets[a] != sets[b] and count - len(joins) > fewest:
            sets[sets == sets[b]] = sets[a]
            joins.append((a, b))
    return np.unique(sets, return_inverse=True)[1], joins
