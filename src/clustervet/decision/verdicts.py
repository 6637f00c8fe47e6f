"""What the scored candidates say of any labels, and of each of their groups."""

from typing import NamedTuple

import numpy as np

from clustervet.checks.stability import cross_table
from clustervet.decision.analysis import Analysis
from clustervet.decision.answer import ONE_GROUP
from clustervet.decision.borders import structure_of, survey_borders
from clustervet.decision.candidates import Search
from clustervet.decision.records import Border, GroupVerdict, Structure
from clustervet.graph.partitions import rand_index

NESTED = 0.8  # of rows, for the groups of one partition to lie inside those of another
_CLOSE_SCORE = 0.75  # of the best, for a candidate to vouch for labels that agree with it
_AGREES = 0.35  # an adjusted Rand index


class Judgement(NamedTuple):
    structure: Structure
    score: (
        float  # the most that any candidate's score, times its agreement with the labels, comes to
    )
    borders: list[Border]
    verdicts: list[GroupVerdict | None]
    merges: list[tuple[int, int]]
    splits: list[tuple[int, int]]


class Relation(NamedTuple):
    """What another partition does to the groups of this one."""

    joins: list[list[int]]
    splits: list[int]
    moved: float  # the share of rows that fit neither


def view_for(analysis: Analysis, labels: np.ndarray) -> Search:
    """The view in which most rows have neighbours of their own label.

    Categories count only if the answer uses them: the labels may have come from one of them.
    """
    own = analysis.candidate(analysis.answer.chosen)[0]
    searches = [own, *(search for search in analysis.searches if not search.view.has_categories)]
    shares = [np.mean(labels[s.graph.positions[:, :8]] == labels[:, None]) for s in searches]
    return searches[int(np.argmax(np.array(shares) >= max(shares) - 0.01))]


def judge(analysis: Analysis, search: Search, labels: np.ndarray, k: int) -> Judgement:
    """`labels` (n,) give each row of the sample one of `k` groups."""
    borders, answer = survey_borders(search, labels), analysis.answer
    own_search, own = analysis.candidate(answer.chosen)
    score, is_vouched = 0.0, False
    if analysis.candidates:
        scores = analysis.scores.agreement.clip(0, 1)
        rand = np.array([rand_index(labels, each.labels) for each in analysis.candidates])
        score = float((rand * scores).max(initial=0))
        is_vouched = bool((rand[scores >= _CLOSE_SCORE * scores.max()] >= _AGREES).any())
    kinds, own_borders = {border.kind for border in borders}, survey_borders(own_search, own.labels)
    is_nested = max(kept_together(labels, own.labels)) >= NESTED
    if structure_of(own_borders) == "separated":  # then gaps must part the labels too
        follows = "gap" in kinds or (is_nested and kinds != {"none"})
    else:
        follows = "gap" in kinds or is_nested or is_vouched
    structure = (
        structure_of(borders) if borders and answer.chosen != ONE_GROUP and follows else "none"
    )
    # Groups that a plausible answer keeps apart are not to be joined.
    others = [analysis.candidate(each)[1] for each in answer.alternatives if own.k > 1]
    homes = np.array(
        [
            homes_in(labels, each.labels, k)
            for each in [own, *others]
            if each.k in answer.plausible_k
        ]
    )
    merges = [
        border.groups
        for border in borders
        if (border.kind == "none" or own.k == 1)
        and (np.diff(homes[:, list(border.groups)]) == 0).all()
    ]
    shared = _shared(labels, own.labels, k)
    held = shared >= NESTED * shared.sum(axis=0)
    blurred = [list(border.groups) for border in own_borders if border.kind == "none"]
    parts = held.sum(axis=1) - sum(held[:, pair].all(axis=1) for pair in blurred)
    splits = [(int(group), int(held[group].sum())) for group in np.flatnonzero(parts > 1)]
    verdicts = group_verdicts(k, borders, merges, splits)
    return Judgement(structure, score, borders, verdicts, merges, splits)


def group_verdicts(
    k: int, borders: list[Border], merges: list[tuple[int, int]], splits: list[tuple[int, int]]
) -> list[GroupVerdict | None]:
    verdicts: dict[int, GroupVerdict] = {g: "distinct" for border in borders for g in border.groups}
    verdicts |= {g: "touching" for border in borders if border.kind != "gap" for g in border.groups}
    verdicts |= {group: "piece" for pair in merges for group in pair}
    verdicts |= {group: "split" for group, _ in splits}
    return [verdicts.get(group) for group in range(k)]


def kept_together(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """For each partition, the share of rows that its groups keep together in the other."""
    shared = cross_table(first, second)[1:, 1:]
    down, across = (
        shared.max(axis=axis, initial=0).sum() / max(shared.sum(), 1) for axis in (1, 0)
    )
    return down, across


def relation(labels: np.ndarray, other: np.ndarray) -> Relation:
    shared = cross_table(labels, other)[1:, 1:]
    homes, parents = shared.argmax(axis=1), shared.argmax(axis=0)
    fitting = (homes[:, None] == np.arange(len(parents))) | (
        parents == np.arange(len(homes))[:, None]
    )
    return Relation(
        [np.flatnonzero(homes == home).tolist() for home in np.flatnonzero(np.bincount(homes) > 1)],
        np.flatnonzero(np.bincount(parents) > 1).tolist(),
        float(1 - shared[fitting].sum() / shared.sum()),
    )


def _shared(labels: np.ndarray, other: np.ndarray, k: int) -> np.ndarray:
    shared = cross_table(labels, other)[1:, 1:]
    return np.pad(shared, [(0, k - len(shared)), (0, 0)])


def homes_in(labels: np.ndarray, other: np.ndarray, k: int) -> np.ndarray:
    """(k,) for each group of `labels`, the group of `other` that holds most of its rows."""
    return _shared(labels, other, k).argmax(axis=1)
