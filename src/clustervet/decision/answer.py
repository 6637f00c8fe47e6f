"""The answer: a pure function of the scores, and of how the candidates agree."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from clustervet.decision.candidates import MOST_GROUPS
from clustervet.decision.evidence.table import EvidenceTable
from clustervet.decision.records import Confidence
from clustervet.decision.scores import TEMPERATURE, Scores
from clustervet.errors import InputError

ONE_GROUP = -1  # stands for the answer K = 1, among the numbers of the candidates

ONE_GROUP_WORTH = 0.45  # of rightly finding no groups, where finding the true ones is worth 1
PLAUSIBLE_MASS = 0.9
_PLAUSIBLE_ONE = 0.1
_MOST_PLAUSIBLE = 8
_CONSENSUS = 0.5  # the weight of agreeing with the other leading candidates
_ECHO = 0.06  # categories must raise the score by more than this to be used
# The likeliest K and the best partition seldom differ. These weights lean each towards the other.
_LEAN_TO_K, _LEAN_TO_MERIT, _TEMPERED = 0.015, 4.0, 0.8
_SAME_ANSWER, _SAME_WITH_SAME_K = 0.9, 0.5  # adjusted Rand indices
_DEFENSIBLE = 0.35  # of the best score
_LIKELY_K = 0.03
_LEVEL_JUMP = 0.35  # in log separation: groups this much further apart are a level of their own
_NEAR_K, _LEAST_NEAR_K = 0.25, 0.35  # a log ratio, and the probability that confidence needs there
_MOST_ALTERNATIVES = 3
_TELLING_ROWS = 200  # fewer could hide groups: their share of this stands in for a score
# For each confidence: the most chance of error on whether there are groups, and the least score.
_CONFIDENCES: dict[Confidence, tuple[float, float]] = {"high": (0.12, 0.5), "medium": (0.35, 0.3)}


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
    if not len(evidence.k):
        return Answer(ONE_GROUP, [], "low", [1], {1: 1.0})
    ranked, one = ranking(evidence, scores), scores.one_group
    best_k, score = int(evidence.k[ranked[0]]), float(scores.agreement[ranked[0]].clip(0.02, 1))
    distinct, probabilities = _distinct(evidence, scores, ranked), k_probabilities(evidence, scores)
    if ONE_GROUP_WORTH * one > (1 - one) * score:
        rows = np.exp(evidence.column("view.rows")[0])
        confidence = _confidence(1 - one, rows / _TELLING_ROWS)
        one_each = {int(evidence.k[each]): each for each in reversed(distinct)}.values()
        offered = [
            ONE_GROUP,
            *(each for each in distinct if each in one_each and confidence != "high"),
        ]
        plausible = {1} if confidence == "high" else {1, best_k, *_plausible(probabilities)}
    else:
        confidence = _confidence(one, score)
        near = sum(p for k, p in probabilities.items() if abs(np.log(k / best_k)) < _NEAR_K)
        likeliest = max(p for k, p in probabilities.items() if k > 1)
        if probabilities[best_k] < likeliest / 2 or near < _LEAST_NEAR_K:
            confidence = "medium" if confidence == "high" else "low"
        offered = [distinct[0], *[ONE_GROUP] * (one >= _PLAUSIBLE_ONE), *distinct[1:]]
        plausible = {best_k, *_plausible(probabilities)}
    others = offered[1 : 1 + _MOST_ALTERNATIVES]
    return Answer(offered[0], others, confidence, sorted(plausible), probabilities)


def ranking(evidence: EvidenceTable, scores: Scores) -> np.ndarray:
    """The candidates, best first."""
    right_k = np.bincount(evidence.k, scores.right_k)[evidence.k]
    merits = _merits(evidence, scores) + _LEAN_TO_K * np.log(right_k + 1e-9)
    return np.argsort(-merits.round(4), kind="stable")


def _merits(evidence: EvidenceTable, scores: Scores) -> np.ndarray:
    """Agreeing with the other leading candidates steadies close calls."""
    agreement = scores.agreement - _ECHO * evidence.column("view.has_categories")
    consensus = evidence.rand @ softmax(agreement / TEMPERATURE)
    return agreement + _CONSENSUS * max(agreement.max(), 0) * consensus


def allowed_ranking(evidence: EvidenceTable, scores: Scores, bounds: Bounds) -> list[int]:
    """The candidates that `bounds` allow. Those that reach their K by a few outliers come last."""
    if not len(evidence.k):
        return []
    ranked, smallest = ranking(evidence, scores), evidence.column("size.smallest_share")
    allowed = ranked[bounds.allow(evidence.k[ranked])]
    fair = np.minimum(smallest[ranked[0]] - 0.2, -np.log(4 * evidence.k[allowed]))
    return allowed[np.argsort(smallest[allowed] < fair, kind="stable")].tolist()


def k_probabilities(evidence: EvidenceTable, scores: Scores) -> dict[int, float]:
    sizes, which = np.unique(evidence.k, return_inverse=True)
    merits = np.full(len(sizes), -np.inf)
    np.maximum.at(merits, which, _merits(evidence, scores))
    log_odds = (
        _TEMPERED * np.log(np.bincount(which, scores.right_k) + 1e-9) + _LEAN_TO_MERIT * merits
    )
    shares = softmax(log_odds) * (1 - scores.one_group)
    return {1: scores.one_group} | dict(zip(sizes.tolist(), shares.tolist(), strict=True))


def _confidence(chance_of_error: float, score: float) -> Confidence:
    for confidence, (most_error, least_score) in _CONFIDENCES.items():
        if chance_of_error <= most_error and score >= least_score:
            return confidence
    return "low"


def _plausible(probabilities: dict[int, float]) -> set[int]:
    """The likeliest K, until they hold `PLAUSIBLE_MASS` between them."""
    ks = sorted(probabilities, key=lambda k: -probabilities[k])
    count = int(np.cumsum([probabilities[k] for k in ks]).searchsorted(PLAUSIBLE_MASS)) + 1
    return {*ks[: min(count, _MOST_PLAUSIBLE)]} - {1} | {
        *[1] * (probabilities[1] >= _PLAUSIBLE_ONE)
    }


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
