"""Holding an answer to the number of groups that the user asked for."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from clustervet.decision.decision import Answer, one_group
from clustervet.decision.nesting import joined
from clustervet.decision.parsimony import advantage, paying_components, plainest_shape
from clustervet.decision.search import MOST_COMPONENTS
from clustervet.errors import InputError
from clustervet.mixture.starts import k_means_labels
from clustervet.selection.following import following, mixture_of
from clustervet.selection.model import Grouping

MOST_GROUPS = 1000


class Bounds(NamedTuple):
    low: int = 1
    high: int = MOST_GROUPS

    @classmethod
    def of(cls, k: Any) -> "Bounds":
        """From None, a number, a range, or a pair (low, high)."""
        if k is None:
            return cls()
        ends: Any = [k, k] if isinstance(k, Integral) else k
        if isinstance(k, range):
            ends = [k[0], k[-1]] if k and k.step == 1 else None
        is_pair = isinstance(ends, Sequence) and len(ends) == 2
        if not (is_pair and all(isinstance(e, Integral) for e in ends) and 1 <= ends[0] <= ends[1]):
            raise InputError(f"k takes a number from 1, a range or a pair (low, high), not {k!r}.")
        if ends[0] > MOST_GROUPS:
            raise InputError(f"k can be at most {MOST_GROUPS:,}, not {ends[0]:,}.")
        return cls(int(ends[0]), int(ends[1]))

    @property
    def needed(self) -> tuple[int, ...]:
        """The sizes that the search must not skip."""
        return tuple({k for k in self if 1 < k <= MOST_COMPONENTS})


def within(answer: Answer, bounds: Bounds) -> Answer:
    """`answer` itself, or else the best with as many groups as `bounds` allow."""
    study, (low, high) = answer.study, bounds
    if low <= answer.k <= high:
        return answer
    if high == 1:
        return Answer(study, one_group(study).grouping, "request")
    if 2 * low > len(study.Z):
        raise InputError(f"{low} groups need {2 * low} distinct rows; there are {len(study.Z)}.")
    has_gaps = any(border.kind == "gap" for border in answer.borders)
    if answer.k > high and has_gaps:  # a mixture with too few components would ignore the gaps
        grouping = joined(answer, high)
    else:
        grouping = _by_mixture(answer, bounds) or (
            joined(answer, high) if answer.k > high else _sliced(answer, low)
        )
    return Answer(study, grouping, "request", answer.is_supported).by_size()


def _by_mixture(answer: Answer, bounds: Bounds) -> Grouping | None:
    """None if one component cannot trace a group, or if the mixtures have nothing to offer.

    A component that the rows do not call for settles on a few strays, which serves nobody.
    """
    study, grouping = answer.study, answer.grouping
    if not (grouping.is_plain and answer.is_supported):
        return None
    fits = [fit for fit in study.rivals if bounds.low <= fit.k <= bounds.high]
    if answer.k < bounds.low:
        leads = [advantage(study, fit, grouping.mixture) for fit in fits]
        fits = [fit for fit, lead in zip(fits, leads, strict=True) if lead.value > -lead.error]
    fits = [fit for fit in fits if np.isin(np.arange(fit.k), fit.assign(study.Z)).all()]
    if not fits:
        return None
    return Grouping.of(plainest_shape(study, fits, paying_components(study, fits).k))


def _sliced(answer: Answer, k: int) -> Grouping:
    """Slice the groups by K-Means. Each further slice goes where the most scatter is left."""
    study, labels = answer.study, answer.labels.copy()
    members = [np.flatnonzero(labels == group) for group in range(answer.k)]
    scatters = np.array([len(rows) * study.Z[rows].var(axis=0).sum() for rows in members])
    sizes, slices = np.array([len(rows) for rows in members]), np.ones(answer.k, np.int64)
    for _ in range(k - answer.k):
        slices[np.argmax(scatters / slices**2 * (slices < sizes))] += 1
    for rows, first, count in zip(members, slices.cumsum() - slices, slices.tolist(), strict=True):
        labels[rows] = first + (
            k_means_labels(study.Z[rows], count, study.seed) if count > 1 else 0
        )
    return following(study, labels, k, mixture_of(study, labels))
