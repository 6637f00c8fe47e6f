"""A rule for new rows that follows given labels: a mixture or, for any shape, landmarks."""

import numpy as np

from clustervet.decision.search import best_of
from clustervet.decision.study import Study
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.model import Mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.table import FitTable
from clustervet.rows.distances import nearest_neighbours
from clustervet.selection.model import Grouping

ROWS_A_LANDMARK = 3  # a landmark is a mean, so that a saved model does not hold the table's rows
MOST_STRAYS = 0.25  # of any one group, for the mixture's noise to be believed
_MARGIN = 0.02  # of rows, that neighbours must label better than a mixture to replace it
_SHAPES = ("EII", "VII", "EEI", "VVI", "EEE", "VVV")


def mixture_of(study: Study, labels: np.ndarray) -> Mixture | None:
    """The best mixture that has one component for each label, if the rows can carry any."""
    present, noise = np.unique(labels[labels >= 0]), bool((labels < 0).any())
    table, start = FitTable(study.Z), np.where(labels < 0, -1, present.searchsorted(labels))
    specs = [MixtureSpec(len(present), shape, noise=noise) for shape in _SHAPES]
    fit = best_of(fit_mixture(table, spec, start=start, max_iter=0) for spec in specs)
    return None if fit.failure else fit


def following(study: Study, labels: np.ndarray, k: int, fit: Mixture | None) -> Grouping:
    """By `fit`, which is `mixture_of` the labels, unless neighbours do clearly better."""
    kept = labels >= 0
    by_neighbours = (labels[study.near.positions[:, 0]] == labels)[kept].mean()
    if fit:
        grouping = Grouping(k, fit, np.unique(labels[kept]), has_noise=fit.spec.noise)
        if (grouping.assign(study.Z) == labels)[kept].mean() >= by_neighbours - _MARGIN:
            return grouping
    return by_landmarks(study, labels, k, study.fits[0])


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
