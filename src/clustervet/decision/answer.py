"""The answer: a pure function of the scores, and of how the candidates agree."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from clustervet.decision.candidates import MOST_GROUPS
from clustervet.decision.evidence.table import EvidenceTable
from clustervet.decision.records import Confidence
from clustervet.decision.scores import TEMPERATURE, Scores, softmax
from clustervet.errors import InputError

ONE_GROUP = -1  # stands for the answer K = 1, among the numbers of the candidates

ONE_GROUP_WORTH = 0.6  # of rightly finding no groups, where finding the true ones is worth 1
PLAUSIBLE_MASS = 0.9
_PLAUSIBLE_ONE = 0.1
_MOST_PLAUSIBLE = 8
_CONSENSUS = 0.5  # the weight of agreeing with the other leading candidates
_SAME_ANSWER, _SAME_WITH_SAME_K = 0.9, 0.5  # adjusted Rand indices
_DEFENSIBLE = 0.35  # of the best score
_LIKELY_K = 0.03
_LEVEL_JUMP = 0.35  # in log separation: groups this much further apart are a level of their own
_MOST_ALTERNATIVES = 3
_ECHO = 0.06  # categories must raise the score by more than this to be used
# For each confidence: the most chance of error on whether there are groups, and the least score.
_CONFIDENCES: dict[Confidence, tuple[float, float]] = {"high": (0.1, 0.55), "medium": (0.35, 0.35)}


class Answer(NamedTuple):
    chosen: int  # a candidate, or ONE_GROUP
    alternatives: list[int]
    confidence: Confidence
    plausible_k: list[int]
    k_probabilities: dict[int, float]


class Bounds(NamedTuple):
    """The numbers of groups that the user allows."""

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

    def allow(self, k: Any) -> Any:
        return (self.low <= k) & (k <= self.high)


def decide(evidence: EvidenceTable, scores: Scores) -> Answer:
    """One group, if that is worth more in expectation than the best candidate is."""
    probabilities = k_probabilities(evidence.k, scores)
    if not len(evidence.k):
        return Answer(ONE_GROUP, [], "low", [1], probabilities)
    ranked, one = ranking(evidence, scores), scores.one_group
    score = float(np.clip(scores.agreement[ranked[0]], 0.02, 1))
    is_one = ONE_GROUP_WORTH * one > (1 - one) * score
    distinct = _distinct(evidence, scores, ranked)
    if is_one:
        offered = [ONE_GROUP, *(distinct if one < PLAUSIBLE_MASS else [])]
    else:
        offered = [distinct[0], *[ONE_GROUP] * (one >= _PLAUSIBLE_ONE), *distinct[1:]]
    k = 1 if is_one else int(evidence.k[ranked[0]])
    confidence = confidence_in(1 - one, 1.0) if is_one else confidence_in(one, score)
    plausible = _plausible(probabilities) | {k}
    if is_one and confidence != "high":
        plausible.add(int(evidence.k[ranked[0]]))
    return Answer(
        offered[0],
        offered[1 : 1 + _MOST_ALTERNATIVES],
        confidence,
        sorted(plausible),
        probabilities,
    )


def ranking(evidence: EvidenceTable, scores: Scores) -> np.ndarray:
    """The candidates, best first. Agreeing with the other leaders steadies close calls."""
    agreement = scores.agreement - _ECHO * evidence.column("view.has_categories")
    consensus = evidence.rand @ softmax(agreement / TEMPERATURE)
    return np.argsort(
        -np.round(agreement + _CONSENSUS * max(agreement.max(), 0) * consensus, 5), kind="stable"
    )


def allowed_ranking(evidence: EvidenceTable, scores: Scores, bounds: Bounds) -> list[int]:
    """The candidates that `bounds` allow. Those that reach their K by a few outliers come last."""
    if not len(evidence.k):
        return []
    ranked, smallest = ranking(evidence, scores), evidence.column("size.smallest_share")
    allowed = ranked[bounds.allow(evidence.k[ranked])]
    fair = np.minimum(smallest[ranked[0]] - 0.2, -np.log(4 * evidence.k[allowed]))
    return allowed[np.argsort(smallest[allowed] < fair, kind="stable")].tolist()


def k_probabilities(k: np.ndarray, scores: Scores) -> dict[int, float]:
    shares = np.bincount(k, scores.right_k) * (1 - scores.one_group)
    return {1: scores.one_group} | {size: float(shares[size]) for size in np.unique(k).tolist()}


def confidence_in(chance_of_error: float, score: float) -> Confidence:
    for confidence, (most_error, least_score) in _CONFIDENCES.items():
        if chance_of_error <= most_error and score >= least_score:
            return confidence
    return "low"


def _plausible(probabilities: dict[int, float]) -> set[int]:
    """The likeliest K, until they hold `PLAUSIBLE_MASS` between them."""
    ks = sorted(probabilities, key=lambda k: -probabilities[k])
    count = np.searchsorted(np.cumsum([probabilities[k] for k in ks]), PLAUSIBLE_MASS) + 1
    return {*ks[: min(count, _MOST_PLAUSIBLE)], *[1] * (probabilities[1] >= _PLAUSIBLE_ONE)}


def _distinct(evidence: EvidenceTable, scores: Scores, ranked: np.ndarray) -> list[int]:
    """The best candidate, and the next best that say something else."""
    kept, k = [int(ranked[0])], evidence.k
    separation = evidence.column("border.separation_least")
    is_likely = np.bincount(k, scores.right_k)[k] >= _LIKELY_K
    is_coarser_level = (k < k[kept[0]]) & (separation > separation[kept[0]] + _LEVEL_JUMP)
    is_defensible = scores.agreement >= _DEFENSIBLE * scores.agreement.max()
    for each in ranked[(is_defensible & (is_likely | is_coarser_level))[ranked]].tolist():
        bar = np.where(k[kept] == k[each], _SAME_WITH_SAME_K, _SAME_ANSWER)
        if (evidence.rand[each, kept] < bar).all() and len(kept) <= _MOST_ALTERNATIVES:
            kept.append(each)
    return kept
