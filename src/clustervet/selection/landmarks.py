"""A rule for groups of any shape: a row goes with the landmarks nearest to it."""

import numpy as np

from clustervet.mixture.model import Mixture
from clustervet.rows.distances import nearest_neighbours
from clustervet.selection.model import Grouping
from clustervet.selection.study import Study

ROWS_A_LANDMARK = 3  # a landmark is a mean, so that a saved model does not hold the table's rows
MOST_STRAYS = 0.25  # of any one group, for the mixture's noise to be believed


def by_landmarks(study: Study, labels: np.ndarray, k: int, fit: Mixture) -> Grouping:
    """Groups that follow `labels`. The mixture `fit` serves for density and for noise."""
    kept, strays = labels >= 0, fit.assign(study.Z) < 0
    lost = np.bincount(labels[kept], strays[kept]) / np.maximum(np.bincount(labels[kept]), 1)
    has_noise = fit.spec.noise and bool(lost.max() < MOST_STRAYS)
    groups = np.unique(labels[kept])
    marks = [_local_means(study.Z[labels == group]) for group in groups]
    owners = np.repeat(groups, [len(each) for each in marks])
    return Grouping(k, fit, owners, np.round(np.concatenate(marks), 5), has_noise)


def _local_means(Z: np.ndarray) -> np.ndarray:
    """Means of a few neighbouring rows, enough of them that each row is in one."""
    neighbours = nearest_neighbours(Z, min(ROWS_A_LANDMARK, len(Z)), Z)[1]
    covered: set[int] = set()
    chosen = []
    for row, near in enumerate(neighbours.tolist()):
        if row not in covered:
            covered.update(near)
            chosen.append(row)
    return Z[neighbours[chosen]].mean(axis=1)
