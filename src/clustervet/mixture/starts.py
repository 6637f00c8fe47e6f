"""Where fits begin. Starts depend on neither the units nor the order of rows and columns."""

import math
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.lanes import empty_strips
from clustervet.kernels.partitions import add_scatters, k_means
from clustervet.kernels.records import Tiles
from clustervet.mixture.density import as_matrices
from clustervet.mixture.model import Mixture
from clustervet.mixture.table import FitTable, as_table
from clustervet.mixture.tiling import tile_block
from clustervet.rows.base import Block
from clustervet.rows.memory import ArrayRows

LLOYD_ROUNDS = 20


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
    values, weights, _ = table.points
    d = table.n_columns
    counts, means = np.zeros(k + 1), np.zeros((k, d))
    scatters = np.zeros((k, 1 if diagonal else d, d))
    if table.has_gaps:
        values = _fill_within_groups(table.rows.values - table.centre, weights, labels, k)
    add_scatters(values, weights, labels, counts, means, scatters)
    scatters /= np.where(counts[:k] > 0, counts[:k], 1.0)[:, None, None]
    shares = counts / table.weight
    return Start(shares[:k], means + table.centre, scatters, math.inf, shares[k], blurred=False)


def k_means_labels(data: Any, k: int, seed: Any = 0, rounds: int = LLOYD_ROUNDS) -> np.ndarray:
    """Labels from k-means on the standardised columns of a table in memory."""
    tiles, order = _standardised(as_table(data))
    n_tiles, d, _ = tiles.values.shape
    draws = np.random.default_rng(seed).random((k, 2 + int(math.log(k))))
    nearest, labels = empty_strips(2, n_tiles)
    labels[:] = 0.0
    centres, sums = np.zeros((k, d)), np.empty((k, d + 1))
    k_means(tiles.values, tiles.weights, draws, rounds, centres, sums, nearest, labels)
    result = np.empty(len(order), np.int64)
    result[order] = labels.ravel()[: len(order)]
    return result


def k_means_start(
    table: FitTable, k: int, seed: Any, diagonal: bool = False, rounds: int = LLOYD_ROUNDS
) -> Start:
    labels = k_means_labels(table, k, seed, rounds) if k > 1 else np.zeros(table.rows.n_rows)
    return widen_small_groups(start_from_labels(table, labels, k, diagonal), table)


def widen_small_groups(start: Start, table: FitTable) -> Start:
    """Lend each group one row's worth of the pooled scatter, so that none starts collapsed."""
    counts = start.weights[:, None, None] * max(table.weight, table.n_rows)
    pooled = (start.weights[:, None, None] * start.covariances).sum(axis=0)
    return start._replace(covariances=(counts * start.covariances + pooled) / (counts + 1))


def split_component(start: Start | Mixture, index: int, variances: np.ndarray) -> Start:
    """Cut one component in two across its longest axis, with columns scaled by `variances`.

    The halves keep the component's mean and covariance between them. The new one comes last.
    """
    order = [*range(len(start.weights)), index]
    weights, means = start.weights[order], start.means[order]
    covariances = as_matrices(start.covariances)[order]
    scales = np.sqrt(variances)
    lengths, axes = np.linalg.eigh(covariances[index] / np.outer(scales, scales))
    shift = math.sqrt(2 / math.pi * lengths[-1]) * axes[:, -1] * scales  # a half-normal's mean
    halves = [index, -1]
    weights[halves] /= 2
    means[halves] += [-shift, shift]
    covariances[halves] -= np.outer(shift, shift)
    return Start(weights, means, covariances, start.dof, start.noise_weight)


def widest_components(start: Start | Mixture, variances: np.ndarray) -> np.ndarray:
    """The components, from the one with the most standardised scatter to that with the least."""
    spreads = (as_matrices(start.covariances).diagonal(0, 1, 2) / variances).sum(axis=1)
    return np.argsort(-start.weights * spreads, kind="stable")


_STANDARDISED: WeakKeyDictionary[FitTable, tuple[Tiles, np.ndarray]] = WeakKeyDictionary()


def _standardised(table: FitTable) -> tuple[Tiles, np.ndarray]:
    """Tiles of standardised rows, sorted outwards so that draws ignore the order they came in."""
    if table not in _STANDARDISED:
        values, weights, _ = table.points
        assert weights is not None
        values = values / np.sqrt(table.variances)
        order = np.argsort(np.einsum("nj,nj->n", values, values))
        block = Block(values.take(order, axis=0), weights[order])
        _STANDARDISED[table] = tile_block(block, np.zeros(table.n_columns))[0], order
    return _STANDARDISED[table]


def _fill_within_groups(values: np.ndarray, weights: Any, labels: np.ndarray, k: int) -> np.ndarray:
    missing = np.isnan(values)
    values = np.where(missing, 0.0, values)
    sums, counts = np.zeros((2, k + 1, values.shape[1]))
    np.add.at(sums, labels, weights[:, None] * values)
    np.add.at(counts, labels, weights[:, None] * ~missing)
    means = sums / np.where(counts > 0, counts, 1.0)
    return np.ascontiguousarray(np.where(missing, means[labels], values))
