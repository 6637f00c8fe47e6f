"""Where fits begin, and the splits and merges that lead from one fit to the next."""

from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.families import discrete_families, families_of
from clustervet.mixture.families.gaussian import as_matrices, group_moments, pooled_moments
from clustervet.mixture.k_means import LLOYD_ROUNDS, k_means_partitions
from clustervet.mixture.k_means import k_means_labels as k_means_labels
from clustervet.mixture.model import Mixture
from clustervet.mixture.parameters import Start as Start
from clustervet.mixture.parameters import bare_start
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import THREAD_WORK, FitTable, weighted_rows
from clustervet.rows.memory import ArrayRows
from clustervet.rows.pool import thread_map

_SEEDED_STARTS = 2  # for each run of k-means that a table of measurements would get
_SEED_WEIGHTS = (0.5, 0.15)  # how far successive starts move from the whole table towards a row
_ANY_SPEC = MixtureSpec(1)


def start_from_mixture(mixture: Start | Mixture) -> Start:
    return mixture if isinstance(mixture, Start) else mixture.parameters


def start_from_labels(table: FitTable, labels: Any, k: int, diagonal: bool = False) -> Start:
    """The groups 0 to k - 1 of a table in memory; -1 is noise."""
    labels = np.array(labels, dtype=np.int64)
    if not isinstance(table.rows, ArrayRows):
        raise InputError("Starting labels need data that is held in an array.")
    if labels.shape != (table.rows.n_rows,) or labels.min() < -1 or labels.max() >= k:
        raise InputError(f"Starting labels must be one for each row, from -1 to {k - 1}.")
    return _start_from_groups(table, labels, k, diagonal)


def _start_from_groups(table: FitTable, labels: np.ndarray, k: int, diagonal: bool) -> Start:
    (values, weights), measured = weighted_rows(table.rows), table.measured
    sizes = np.bincount(labels + 1, weights, k + 1) / table.weight
    start = bare_start(sizes[1:], table.columns, sizes[0])
    if table.n_measurements:
        points, centre = table.points[0], table.centre[measured]
        if table.has_missing_measurements:
            points = _fill_within_groups(values[:, measured] - centre, weights, labels, k)
        means, covariances = group_moments(points, table.points[1], labels, k, diagonal)
        start = start._replace(
            means=means + centre, covariances=covariances, includes_rounding=False
        )
    for family in discrete_families(table.columns):
        sums = family.group_sums(values, weights * (labels >= 0), np.maximum(labels, 0), k)
        start = family.with_sums(start, *sums, table.margins[family.type])
    return start


def first_starts(
    table: FitTable,
    spec: MixtureSpec,
    count: int,
    seed: Any,
    rounds: int = LLOYD_ROUNDS,
    sphered: bool = False,
) -> list[Start]:
    """The distinct results of `count` runs of k-means on the measurements, and seeded starts.

    The second kind is for tables with categories or counts, whose groups the first may not see.
    """
    rng, k, diagonal = np.random.default_rng(seed), spec.k, spec.shape[2] == "I"
    if k == 1 and not table.n_measurements:
        return [bare_start(np.ones(1), table.columns)]
    if k == 1 and not spec.noise:
        return [start_from_labels(table, np.zeros(table.rows.n_rows), 1, diagonal)]

    def summarise(labels: np.ndarray) -> Start:
        return widen_small_groups(_start_from_groups(table, labels, k, diagonal), table)

    starts: list[Start] = []
    if table.n_measurements:
        partitions = k_means_partitions(table, spec, count, rng, rounds, sphered)
        starts += thread_map(summarise, partitions, table.n_cells * k > THREAD_WORK)
    if table.columns.has_discrete:
        starts += seeded_starts(table, k, _SEEDED_STARTS * count, rng)
    return starts


def seeded_starts(table: FitTable, k: int, count: int, rng: np.random.Generator) -> list[Start]:
    """Starts whose components are the whole table, each moved some way towards a random row."""
    values, weights = weighted_rows(table.distinct)
    # The smallest exponential times draw rows in proportion to their weights, without replacement.
    with np.errstate(divide="ignore"):
        times = [rng.standard_exponential(len(values)) / weights for _ in range(count)]
    n_drawn = min(k, len(values))
    drawn = [np.resize(np.argpartition(each, n_drawn - 1)[:n_drawn], k) for each in times]
    seeds = np.asarray(values[np.concatenate(drawn)], np.float64)
    moves = np.resize(_SEED_WEIGHTS, count)[:, None, None]

    def moved(whole: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return whole + moves * (rows.reshape(count, k, len(whole)) - whole)

    discrete = {}
    for family in discrete_families(table.columns):
        whole = table.margins[family.type].means
        discrete[family.type] = moved(whole, family.statistics(seeds, whole))
    centre, measurements = table.centre[table.measured], seeds[:, table.measured]
    means = moved(centre, np.where(np.isnan(measurements), centre, measurements))
    variances = np.tile(table.variances[table.measured], (k, 1, 1))
    common = bare_start(np.full(k, 1 / k), table.columns)._replace(covariances=variances)
    return [
        common._replace(means=means[i], discrete={name: part[i] for name, part in discrete.items()})
        for i in range(count)
    ]


def random_start(table: FitTable, k: int, rng: np.random.Generator, from_rows: bool) -> Start:
    """Random groups of measurements or, `from_rows`, round components on rows drawn at random."""
    values = table.points[0]
    if not from_rows:
        labels = rng.permutation(len(values)) % k
        return widen_small_groups(start_from_labels(table, labels, k), table)
    means = values[rng.choice(len(values), k, replace=False)] + table.centre
    variances = np.tile(table.variances / k, (k, 1, 1))
    return Start(np.full(k, 1 / k), means, variances, includes_rounding=False)


def widen_small_groups(start: Start, table: FitTable) -> Start:
    """Lend each group one row's worth of the pooled spread, so that none starts collapsed."""

    def widened(part: np.ndarray) -> np.ndarray:
        weights = start.weights.reshape(-1, *[1] * (part.ndim - 1))
        counts = weights * table.effective_rows
        return (counts * part + (weights * part).sum(axis=0)) / (counts + 1)

    discrete = {name: widened(part) for name, part in start.discrete.items()}
    return start._replace(covariances=widened(start.covariances), discrete=discrete)


def split_component(start: Start | Mixture, index: int, variances: np.ndarray) -> Start:
    """Cut one component in two, with columns scaled by the table's `variances`.

    The new one comes last.
    """
    start = start_from_mixture(start)
    halves = start.take([*range(len(start.weights)), index])
    halves.weights[index] = halves.weights[-1] = start.weights[index] / 2
    for family in families_of(start.column_types, _ANY_SPEC):
        halves = family.split(halves, index, variances)
    return halves


def pool_components(
    start: Start | Mixture, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight, and the measurements' mean and covariance, of each pair of components."""
    return pooled_moments(start, first, second)


def merge_components(start: Start | Mixture, kept: int, lost: int) -> Start:
    """A start in which component `kept` has absorbed `lost`, which stays, with a weight of 0."""
    start = start_from_mixture(start)
    merged, pair = start.take(np.arange(len(start.weights))), [kept, lost]
    pooled = pooled_moments(start, np.array([kept]), np.array([lost]))
    merged.weights[kept], merged.means[kept], merged.covariances[kept] = (
        each[0] for each in pooled
    )
    merged.weights[lost] = 0.0
    for part in merged.discrete.values():
        part[kept] = start.weights[pair] @ part[pair] / merged.weights[kept]
    return merged


def widest_components(start: Start | Mixture, variances: np.ndarray) -> np.ndarray:
    """The components, from the one with the most standardised scatter to that with the least."""
    start = start_from_mixture(start)
    columns = start.column_types
    own = variances[list(columns.of("measurement"))] if start.columns else variances
    spreads = (as_matrices(start.covariances).diagonal(0, 1, 2) / own).sum(axis=1)
    spreads += len(columns) - len(own)  # a discrete column's standardised variance is 1
    return np.argsort(-start.weights * spreads, kind="stable")


def _fill_within_groups(values: np.ndarray, weights: Any, labels: np.ndarray, k: int) -> np.ndarray:
    missing = np.isnan(values)
    values = np.where(missing, 0.0, values)
    sums, counts = np.zeros((2, k + 1, values.shape[1]))
    np.add.at(sums, labels, weights[:, None] * values)
    np.add.at(counts, labels, weights[:, None] * ~missing)
    means = sums / np.where(counts > 0, counts, 1.0)
    return np.ascontiguousarray(np.where(missing, means[labels], values))
