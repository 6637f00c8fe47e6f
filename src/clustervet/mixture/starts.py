"""Where fits begin. Starts depend on neither the units nor the order of rows and columns."""

import math
from functools import cached_property
from itertools import cycle, islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg.lapack import dsyev

from clustervet.errors import InputError
from clustervet.kernels.lanes import empty_strips
from clustervet.kernels.partitions import add_scatters, k_means
from clustervet.kernels.records import Tiles
from clustervet.mixture.density import as_matrices
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import THREAD_WORK, FitTable, as_table
from clustervet.mixture.tiling import tile_block
from clustervet.rows.base import Block
from clustervet.rows.distances import nearest_neighbours
from clustervet.rows.memory import ArrayRows
from clustervet.rows.pool import thread_map

LLOYD_ROUNDS = 20
_SAME_INERTIA = 1e-4  # runs of k-means that agree this closely found the same groups
_TRIMS = (0.15, 0.4, 0.03)  # shares of the rows to leave out of successive runs of k-means
_ANCHORS, _NEIGHBOURS = 400, 4  # a row's distance to the 4th nearest of 400 tells how thin it lies


class Start(NamedTuple):
    """Groups for a first M-step to fit. A start serves any shape and family with the same K."""

    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d), or diagonals (K, 1, d)
    dof: float = math.inf
    noise_weight: float = 0.0
    blurred: bool = True  # whether the covariances already include the table's blur


def start_from_mixture(mixture: Mixture) -> Start:
    return Start(
        mixture.weights, mixture.means, mixture.covariances, mixture.dof, mixture.noise_weight
    )


def start_from_labels(table: FitTable, labels: Any, k: int, diagonal: bool = False) -> Start:
    """The groups 0 to k - 1 of a table in memory; -1 is noise."""
    labels = np.array(labels, dtype=np.int64)
    if not isinstance(table.rows, ArrayRows):
        raise InputError("Starting labels need data that is held in an array.")
    if labels.shape != (table.rows.n_rows,) or labels.min() < -1 or labels.max() >= k:
        raise InputError(f"Starting labels must be one for each row, from -1 to {k - 1}.")
    return _start_from_groups(table, labels, k, diagonal)


def _start_from_groups(table: FitTable, labels: np.ndarray, k: int, diagonal: bool) -> Start:
    assert isinstance(table.rows, ArrayRows)
    values, weights = table.points
    d = table.n_columns
    counts, means = np.zeros(k + 1), np.zeros((k, d))
    scatters = np.zeros((k, 1 if diagonal else d, d))
    if table.has_gaps:
        values = _fill_within_groups(table.rows.values - table.centre, weights, labels, k)
    strips = empty_strips(d + 1)
    strips[:] = 0.0
    add_scatters(values, weights, labels, counts, means, scatters, strips)
    scatters /= np.where(counts[:k] > 0, counts[:k], 1.0)[:, None, None]
    shares = counts / table.weight
    return Start(shares[:k], means + table.centre, scatters, math.inf, shares[k], blurred=False)


def k_means_labels(data: Any, k: int, seed: Any = 0, rounds: int = LLOYD_ROUNDS) -> np.ndarray:
    """Labels from k-means on the standardised columns of a table in memory."""
    rows = _standardised(as_table(data))
    draws = _draws(k, np.random.default_rng(seed))
    return rows.in_table_order(_k_means(rows.tiles, draws, rounds)[0])


def k_means_starts(
    table: FitTable,
    spec: MixtureSpec,
    count: int,
    seed: Any,
    rounds: int = LLOYD_ROUNDS,
    sphered: bool = False,
) -> list[Start]:
    """The distinct results of `count` runs of k-means.

    A model that expects outliers gets runs that leave the most isolated rows out. With `sphered`,
    one more run ignores the table's correlations, and so can find long groups lying side by side.
    """
    rng, diagonal = np.random.default_rng(seed), spec.shape[2] == "I"
    if spec.k == 1 and not spec.noise:
        return [start_from_labels(table, np.zeros(table.rows.n_rows), 1, diagonal)]
    rows = _standardised(table)
    trims = _TRIMS if spec.noise or spec.student else [0.0]
    runs = [(rows.tiles, trim) for trim in islice(cycle(trims), count)]
    if sphered and not diagonal and table.n_columns > 1:
        runs.append((rows.sphered_tiles, trims[0]))
    threaded = table.n_rows * table.n_columns * spec.k > THREAD_WORK
    draws = [_draws(spec.k, rng) for _ in runs]
    isolation: Any = rows.isolation if trims[0] else None

    def partition(run: int) -> tuple[np.ndarray, float]:
        tiles, trim = runs[run]
        if not trim:
            return _k_means(tiles, draws[run], rounds)
        kept = tiles._replace(weights=tiles.weights * (isolation >= trim))
        labels, inertia = _k_means(kept, draws[run], rounds)
        return np.where(isolation < trim, -1, labels), inertia

    def summarise(labels: np.ndarray) -> Start:
        start = _start_from_groups(table, rows.in_table_order(labels), spec.k, diagonal)
        return widen_small_groups(start, table)

    distinct: dict[float, np.ndarray] = {}
    for labels, inertia in thread_map(partition, range(len(runs)), threaded):
        if not any(math.isclose(inertia, other, rel_tol=_SAME_INERTIA) for other in distinct):
            distinct[inertia] = labels
    return thread_map(summarise, distinct.values(), threaded)


def _draws(k: int, rng: np.random.Generator) -> np.ndarray:
    """The uniform numbers that one run of k-means++ needs: several trials for each centre."""
    return rng.random((k, 2 + int(math.log(k))))


def _k_means(tiles: Tiles, draws: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    k, d = len(draws), tiles.values.shape[1]
    nearest, labels = np.empty(tiles.weights.shape), np.zeros(tiles.weights.shape)
    centres, sums = np.zeros((k, d)), np.empty((k, d + 1))
    return labels, k_means(
        tiles.values, tiles.weights, draws, rounds, centres, sums, nearest, labels
    )


def random_start(table: FitTable, k: int, rng: np.random.Generator, from_rows: bool) -> Start:
    """Random groups or, `from_rows`, round components on rows drawn at random."""
    values = table.points[0]
    if not from_rows:
        labels = rng.permutation(len(values)) % k
        return widen_small_groups(start_from_labels(table, labels, k), table)
    means = values[rng.choice(len(values), k, replace=False)] + table.centre
    return Start(np.full(k, 1 / k), means, np.tile(table.variances / k, (k, 1, 1)), blurred=False)


def widen_small_groups(start: Start, table: FitTable) -> Start:
    """Lend each group one row's worth of the pooled scatter, so that none starts collapsed."""
    counts = start.weights[:, None, None] * table.effective_rows
    pooled = (start.weights[:, None, None] * start.covariances).sum(axis=0)
    return start._replace(covariances=(counts * start.covariances + pooled) / (counts + 1))


def split_component(start: Start | Mixture, index: int, variances: np.ndarray) -> Start:
    """Cut one component in two across its longest axis, with columns scaled by `variances`.

    The halves keep the component's mean and covariance between them. The new one comes last.
    """
    order = [*range(len(start.weights)), index]
    weights, means = start.weights.take(order), start.means.take(order, 0)
    covariances = as_matrices(start.covariances).take(order, 0)
    scales = np.sqrt(variances)
    lengths, axes, _ = dsyev(covariances[index] / scales / scales[:, None])  # eigh, less overhead
    shift = math.sqrt(2 / math.pi * lengths[-1]) * axes[:, -1] * scales  # a half-normal's mean
    weights[index] = weights[-1] = weights[index] / 2
    means[index] -= shift
    means[-1] += shift
    covariances[index] = covariances[-1] = covariances[index] - shift * shift[:, None]
    return Start(weights, means, covariances, start.dof, start.noise_weight)


def pool_components(
    start: Start | Mixture, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight, mean and covariance of each pair of components, taken together."""
    covariances, weights = start.covariances, start.weights[first] + start.weights[second]
    share = (start.weights[first] / weights)[:, None]
    shift = start.means[first] - start.means[second]
    within = share[..., None] * covariances[first] + (1 - share[..., None]) * covariances[second]
    scaled, is_diagonal = share * (1 - share) * shift, covariances.shape[1] == 1
    between = (scaled[:, None, :] if is_diagonal else scaled[:, :, None]) * shift[:, None, :]
    return weights, start.means[second] + share * shift, within + between


def widest_components(start: Start | Mixture, variances: np.ndarray) -> np.ndarray:
    """The components, from the one with the most standardised scatter to that with the least."""
    spreads = (as_matrices(start.covariances).diagonal(0, 1, 2) / variances).sum(axis=1)
    return np.argsort(-start.weights * spreads, kind="stable")


class _Standardised:
    """A table's standardised rows, sorted outwards so that draws ignore the order they came in."""

    def __init__(self, table: FitTable) -> None:
        values, weights = table.points
        self._unsorted = Block(values / np.sqrt(table.variances), weights)
        self.order = np.argsort(np.einsum("nj,nj->n", self._unsorted.values, self._unsorted.values))
        self.tiles = tile_block(self._unsorted, np.zeros(table.n_columns), self.order)[0]

    @cached_property
    def _values(self) -> np.ndarray:
        return self._unsorted.values.take(self.order, axis=0)

    @property
    def _weights(self) -> np.ndarray:
        return self.tiles.weights.ravel()[: len(self.order)]

    def in_table_order(self, labels: np.ndarray) -> np.ndarray:
        result = np.empty(len(self.order), np.int64)
        result[self.order] = labels.ravel()[: len(result)]
        return result

    @cached_property
    def sphered_tiles(self) -> Tiles:
        lengths, axes = np.linalg.eigh((self._values.T * self._weights) @ self._values)
        values = self._values @ (axes / np.sqrt(np.maximum(lengths, 1e-6 * lengths[-1] + 1e-300)))
        return tile_block(Block(values, self._weights), np.zeros(len(axes)))[0]

    @cached_property
    def isolation(self) -> np.ndarray:
        """(tiles, WIDTH): the share of the table that lies in thinner places than each row."""
        running = np.cumsum(self._weights) / self._weights.sum()
        n_anchors = min(_ANCHORS, max(len(running), round(self._weights.sum())))
        anchors = self._values[np.searchsorted(running, (np.arange(n_anchors) + 0.5) / n_anchors)]
        reach = nearest_neighbours(anchors, min(_NEIGHBOURS, n_anchors), self._values)[0][:, -1]
        order = np.argsort(reach)
        below = np.cumsum(self._weights[order]) / self._weights.sum()
        shares = np.ones(self.tiles.weights.size)
        shares[: len(reach)] = 1 - np.append(0.0, below)[np.searchsorted(reach[order], reach)]
        return shares.reshape(self.tiles.weights.shape)


_STANDARDISED: WeakKeyDictionary[FitTable, _Standardised] = WeakKeyDictionary()


def _standardised(table: FitTable) -> _Standardised:
    if table not in _STANDARDISED:
        _STANDARDISED[table] = _Standardised(table)
    return _STANDARDISED[table]


def _fill_within_groups(values: np.ndarray, weights: Any, labels: np.ndarray, k: int) -> np.ndarray:
    missing = np.isnan(values)
    values = np.where(missing, 0.0, values)
    sums, counts = np.zeros((2, k + 1, values.shape[1]))
    np.add.at(sums, labels, weights[:, None] * values)
    np.add.at(counts, labels, weights[:, None] * ~missing)
    means = sums / np.where(counts > 0, counts, 1.0)
    return np.ascontiguousarray(np.where(missing, means[labels], values))
