"""Scores of any partition, each beside what slices of one group would score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from clustervet import metrics
from clustervet.checks.uncertainty import mean_with_error
from clustervet.decision.records import GroupCheck, Index
from clustervet.decision.study import Study
from clustervet.graph.dbscan import nearest_label
from clustervet.mixture.starts import k_means_labels

SCORED_ROWS = 1500
FEWEST_SCORED = 20  # rows of each group, where it has as many
BASELINE_TABLES = 4

_INDICES: list[tuple[str, Callable[[np.ndarray, np.ndarray], float], bool]] = [
    ("Silhouette", metrics.silhouette_score, True),
    ("Davies-Bouldin", metrics.davies_bouldin_score, False),
    ("Calinski-Harabasz", metrics.calinski_harabasz_score, True),
    ("DBCV", metrics.dbcv_score, True),
]


def some_rows(labels: np.ndarray, count: int) -> np.ndarray:
    """Of shuffled rows, the first `count`, and enough more that no group is lost."""
    firsts = [np.flatnonzero(labels == label)[:FEWEST_SCORED] for label in np.unique(labels)]
    return np.union1d(np.arange(min(count, len(labels))), np.concatenate(firsts))


def score_indices(study: Study, labels: np.ndarray, k: int) -> list[Index]:
    """The baseline is K-Means with the same K, on tables drawn from the one-group model."""
    if k == 1:
        return []
    rows = some_rows(labels, SCORED_ROWS)
    tables = [study.simulate_one_group(each, len(rows)) for each in range(BASELINE_TABLES)]
    slices = [k_means_labels(Z, min(k, len(Z)), study.seed) for Z in tables]
    indices = []
    for name, index, higher_is_better in _INDICES:
        value = baseline = error = None
        with suppress(metrics.UndefinedIndexError):
            value = index(study.Z[rows], labels[rows])
            baseline, error = mean_with_error(np.array(list(map(index, tables, slices))))
        indices.append(Index(name, value, baseline, error, higher_is_better))
    return indices


def with_stability(
    groups: list[GroupCheck], jaccard: Sequence[float | None], baseline: float | None
) -> list[GroupCheck]:
    return [
        replace(group, stability=own, stability_baseline=baseline)
        for group, own in zip(groups, jaccard, strict=True)
    ]


def check_groups(study: Study, labels: np.ndarray, k: int) -> list[GroupCheck]:
    """Each group's silhouette, and the group that lies nearest to most of its rows."""
    rows = some_rows(labels, SCORED_ROWS)
    Z, labels = study.Z[rows], labels[rows]
    checks = [GroupCheck(group) for group in range(k)]
    with suppress(metrics.UndefinedIndexError):
        widths = metrics.silhouette_samples(Z, labels)
        for group in np.unique(labels[labels >= 0]).tolist():
            own, others = labels == group, (labels != group) & (labels >= 0)
            nearest = np.bincount(nearest_label(Z[others], labels[others], Z[own])).argmax()
            checks[group] = GroupCheck(group, float(widths[own].mean()), int(nearest))
    return checks
