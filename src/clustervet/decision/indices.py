"""The classic indices of a partition, each beside what slices of one group would score."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from clustervet import metrics
from clustervet.checks.uncertainty import mean_with_error
from clustervet.decision.candidates import Search
from clustervet.decision.records import GroupCheck, Index
from clustervet.graph.dbscan import nearest_label
from clustervet.graph.partitions import Partitions
from clustervet.mixture.k_means import k_means_labels

SCORED_ROWS = 1500
BASELINE_TABLES = 4

_INDICES: list[tuple[str, Callable[[np.ndarray, np.ndarray], float], bool]] = [
    ("Silhouette", metrics.silhouette_score, True),
    ("Davies-Bouldin", metrics.davies_bouldin_score, False),
    ("Calinski-Harabasz", metrics.calinski_harabasz_score, True),
    ("DBCV", metrics.dbcv_score, True),
]


def some_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """Of shuffled rows, the first `count`, and enough more that no group is lost."""
    return Partitions.of([labels + 1]).some_rows(count, fewest=20)


def score_indices(search: Search, labels: np.ndarray, k: int, seed: int) -> list[Index]:
    """The baseline is K-Means with the same K, on tables drawn from the one-group model."""
    if k == 1:
        return []
    rows = some_rows(labels, SCORED_ROWS)
    tables = [search.simulate_one_group(len(rows), [seed, each]) for each in range(BASELINE_TABLES)]
    slices = [k_means_labels(Z, min(k, len(Z)), seed) for Z in tables]
    indices = []
    for name, index, higher_is_better in _INDICES:
        value = baseline = error = None
        with suppress(metrics.UndefinedIndexError):
            value = index(search.view.Z[rows], labels[rows])
            baseline, error = mean_with_error(np.array(list(map(index, tables, slices))))
        indices.append(Index(name, value, baseline, error, higher_is_better))
    return indices


def check_groups(search: Search, labels: np.ndarray, k: int) -> list[GroupCheck]:
    """Each group's silhouette, and the group that lies nearest to most of its rows."""
    rows = some_rows(labels, SCORED_ROWS)
    Z, labels = search.view.Z[rows], labels[rows]
    checks = [GroupCheck(group) for group in range(k)]
    with suppress(metrics.UndefinedIndexError):
        widths = metrics.silhouette_samples(Z, labels)
        for group in np.unique(labels[labels >= 0]).tolist():
            own, others = labels == group, (labels != group) & (labels >= 0)
            nearest = np.bincount(nearest_label(Z[others], labels[others], Z[own])).argmax()
            checks[group] = GroupCheck(group, float(widths[own].mean()), int(nearest))
    return checks
