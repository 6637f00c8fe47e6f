"""k-means on standardised columns. It depends on neither the units nor the order of the rows."""

import math
from functools import cached_property
from itertools import cycle, islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from clustervet.kernels.partitions import k_means
from clustervet.kernels.records import Batches
from clustervet.mixture.batches import to_batches
from clustervet.mixture.columns import measurements
from clustervet.mixture.families import discrete_families, families_of
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import THREAD_WORK, FitTable, as_table, weighted_rows
from clustervet.rows.base import Block
from clustervet.rows.distances import nearest_neighbours
from clustervet.rows.pool import thread_map

LLOYD_ROUNDS = 20
_SAME_INERTIA = 1e-4  # runs of k-means that agree this closely found the same groups
_TRIMS = (0.15, 0.4, 0.03)  # shares of the rows to leave out of successive runs of k-means
_ANCHORS, _NEIGHBOURS = 400, 4  # a row's distance to the 4th nearest of 400 tells how thin it lies


def k_means_labels(data: Any, k: int, seed: Any = 0, rounds: int = LLOYD_ROUNDS) -> np.ndarray:
    """Labels from k-means on all the columns of a table in memory; categories as indicators."""
    table = as_table(data)
    rows = _standardised(table, with_discrete=table.columns.has_discrete)
    draws = _draws(k, np.random.default_rng(seed))
    return rows.in_table_order(_k_means(rows.batches, draws, rounds)[0])


def k_means_partitions(
    table: FitTable, spec: MixtureSpec, count: int, rng: Any, rounds: int, sphered: bool
) -> list[np.ndarray]:
    """The distinct labellings that `count` runs of k-means give the measurements.

    A model that expects outliers gets runs that leave the most isolated rows out. With `sphered`,
    one more run ignores the table's correlations, and so can find long groups lying side by side.
    """
    rows = _standardised(table)
    trims = _TRIMS if spec.noise or spec.student else [0.0]
    runs = [(rows.batches, trim) for trim in islice(cycle(trims), count)]
    if sphered and spec.shape[2] != "I" and table.n_measurements > 1:
        runs.append((rows.sphered_batches, trims[0]))
    threaded = table.n_rows * table.n_measurements * spec.k > THREAD_WORK
    draws = [_draws(spec.k, rng) for _ in runs]
    isolation: Any = rows.isolation if trims[0] else None

    def partition(run: int) -> tuple[np.ndarray, float]:
        batches, trim = runs[run]
        if not trim:
            return _k_means(batches, draws[run], rounds)
        kept = batches._replace(weights=batches.weights * (isolation >= trim))
        labels, inertia = _k_means(kept, draws[run], rounds)
        return np.where(isolation < trim, -1, labels), inertia

    distinct: dict[float, np.ndarray] = {}
    for labels, inertia in thread_map(partition, range(len(runs)), threaded):
        if not any(math.isclose(inertia, other, rel_tol=_SAME_INERTIA) for other in distinct):
            distinct[inertia] = labels
    return [rows.in_table_order(labels) for labels in distinct.values()]


def _draws(k: int, rng: np.random.Generator) -> np.ndarray:
    """The uniform numbers that one run of k-means++ needs: several trials for each centre."""
    return rng.random((k, 2 + int(math.log(k))))


def _k_means(batches: Batches, draws: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    k, d = len(draws), batches.cells[0].shape[1]
    nearest, labels = np.empty(batches.weights.shape), np.zeros(batches.weights.shape)
    centres, sums = np.zeros((k, d)), np.empty((k, d + 1))
    return labels, k_means(
        batches.cells[0], batches.weights, draws, rounds, centres, sums, nearest, labels
    )


class _Standardised:
    """A table's standardised rows, sorted outwards so that draws ignore the order they came in."""

    def __init__(self, table: FitTable, with_discrete: bool) -> None:
        values, weights = table.points
        values = values / np.sqrt(table.variances[table.measured])
        for family in discrete_families(table.columns) if with_discrete else ():
            means = table.margins[family.type].means
            own = family.statistics(weighted_rows(table.rows)[0], means) - means
            if family.type == "count":
                own /= np.sqrt(table.variances[family.index])
            values = np.hstack([values, own])
        self._unsorted = Block(values, weights)
        self.order = np.argsort(np.einsum("nj,nj->n", self._unsorted.values, self._unsorted.values))
        self.batches = _batches(self._unsorted, self.order)

    @cached_property
    def _values(self) -> np.ndarray:
        return self._unsorted.values.take(self.order, axis=0)

    @property
    def _weights(self) -> np.ndarray:
        return self.batches.weights.ravel()[: len(self.order)]

    def in_table_order(self, labels: np.ndarray) -> np.ndarray:
        result = np.empty(len(self.order), np.int64)
        result[self.order] = labels.ravel()[: len(result)]
        return result

    @cached_property
    def sphered_batches(self) -> Batches:
        lengths, axes = np.linalg.eigh((self._values.T * self._weights) @ self._values)
        values = self._values @ (axes / np.sqrt(np.maximum(lengths, 1e-6 * lengths[-1] + 1e-300)))
        return _batches(Block(values, self._weights))

    @cached_property
    def isolation(self) -> np.ndarray:
        """(batches, WIDTH): the share of the table that lies in thinner places than each row."""
        running = np.cumsum(self._weights) / self._weights.sum()
        n_anchors = min(_ANCHORS, max(len(running), round(self._weights.sum())))
        anchors = self._values[np.searchsorted(running, (np.arange(n_anchors) + 0.5) / n_anchors)]
        reach = nearest_neighbours(anchors, min(_NEIGHBOURS, n_anchors), self._values)[0][:, -1]
        order = np.argsort(reach)
        below = np.cumsum(self._weights[order]) / self._weights.sum()
        shares = np.ones(self.batches.weights.size)
        shares[: len(reach)] = 1 - np.append(0.0, below)[np.searchsorted(reach[order], reach)]
        return shares.reshape(self.batches.weights.shape)


def _batches(block: Block, order: np.ndarray | None = None) -> Batches:
    d = block.values.shape[1]
    return to_batches(families_of(measurements(d), MixtureSpec(1)), block, np.zeros(d), order)[0]


_STANDARDISED: WeakKeyDictionary[FitTable, dict[bool, _Standardised]] = WeakKeyDictionary()


def _standardised(table: FitTable, with_discrete: bool = False) -> _Standardised:
    made = _STANDARDISED.setdefault(table, {})
    if with_discrete not in made:
        made[with_discrete] = _Standardised(table, with_discrete)
    return made[with_discrete]
