"""Holding an answer to the number of groups that the user asked for."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.starts import k_means_labels
from clustervet.selection.decision import Answer, one_group
from clustervet.selection.landmarks import by_landmarks
from clustervet.selection.model import Grouping
from clustervet.selection.nesting import joined
from clustervet.selection.parsimony import paying_components, plainest_shape
from clustervet.selection.search import MOST_COMPONENTS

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
            joined(answer, high) if answer.k > high else _halved(answer, low)
        )
    held = Answer(study, grouping, "request", answer.is_supported).by_size()
    if held.k < low:
        raise InputError(f"The rows do not divide into {low} groups: ask for fewer.")
    return held


def _by_mixture(answer: Answer, bounds: Bounds) -> Grouping | None:
    """None if the groups have shapes that one component cannot trace, or if no mixture fits."""
    study = answer.study
    allowed = bounds if answer.is_supported else Bounds(bounds.low, bounds.low)
    fits = [
        fit
        for fit in study.rivals
        if allowed.low <= fit.k <= allowed.high
        and np.isin(np.arange(fit.k), fit.assign(study.Z)).all()
    ]
    if not fits or not (answer.grouping.is_plain or answer.k == 1):
        return None
    return Grouping.of(plainest_shape(study, fits, paying_components(study, fits).k))


def _halved(answer: Answer, k: int) -> Grouping:
    """Cut the group with the most scatter in two, until there are `k`."""
    study, labels = answer.study, answer.labels.copy()

    def scatter(group: int) -> float:
        rows = study.Z[labels == group]
        return len(rows) * rows.var(axis=0).sum()

    scatters = [scatter(group) for group in range(answer.k)]
    for new in range(answer.k, k):
        widest = int(np.argmax(scatters))
        rows = np.flatnonzero(labels == widest)
        labels[rows[k_means_labels(study.Z[rows], 2, study.seed) == 1]] = new
        scatters[widest] = scatter(widest)
        scatters.append(scatter(new))
    return by_landmarks(study, labels, k, answer.grouping.mixture)
