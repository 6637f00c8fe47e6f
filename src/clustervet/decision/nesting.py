"""How one partition lies within another: coarser and finer answers, and what to say of them."""

from collections.abc import Iterator

import numpy as np

from clustervet.checks.stability import cross_table
from clustervet.decision.decision import Answer, one_group
from clustervet.decision.parsimony import (
    advantage,
    best_by_size,
    fewest_components,
    paying_components,
)
from clustervet.graph.merging import AGREEMENT, connect
from clustervet.phrasing import listed, percent
from clustervet.selection.model import Grouping

LEVEL_JUMP = 1.4  # distances between groups that differ by this factor belong to different levels
CLOSEST_GAP = 4.0  # deviations; groups that wrap around each other are not nearer than this


def alternatives(answer: Answer) -> list[tuple[Answer, str]]:
    """Other defensible answers, each with its reason."""
    others = {other.k: (other, reason) for other, reason in [*_finer(answer), *_coarser(answer)]}
    return [others[k] for k in sorted(others) if k != answer.k]


def joined(answer: Answer, k: int) -> Grouping:
    """`k` groups, by removing the weakest borders."""
    return answer.grouping.renamed(connect(answer.k, _distances(answer), k)[0])


def kept_together(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """For each partition, the share of rows that its groups keep together in the other."""
    shared = cross_table(first, second)[1:, 1:]
    down, across = (
        shared.max(axis=axis, initial=0).sum() / max(shared.sum(), 1) for axis in (1, 0)
    )
    return down, across


def relation(labels: np.ndarray, other: np.ndarray, names: list[str] | None = None) -> str:
    """What `other` does to the groups in `labels`, as in "it joins 0 and 2"."""
    shared = cross_table(labels, other)[1:, 1:]
    names = names or [str(group) for group in range(len(shared))]
    homes, parents = shared.argmax(axis=1), shared.argmax(axis=0)
    kept = kept_together(labels, other)
    if max(kept) < AGREEMENT:
        return "it draws the borders elsewhere"
    if shared.shape[1] < len(shared):
        sets = [np.flatnonzero(homes == home) for home in np.flatnonzero(np.bincount(homes) > 1)]
        joins = [listed([names[group] for group in groups]) for groups in sets]
        return f"it joins {'; '.join(joins[:4])}{'; and more' if len(joins) > 4 else ''}"
    split = [names[group] for group in np.flatnonzero(np.bincount(parents) > 1)]
    if split:
        return f"it splits group{'s' if len(split) > 1 else ''} {listed(split)}"
    return f"it moves {percent(1 - kept[0])} of the rows"


def _coarser(answer: Answer) -> Iterator[tuple[Answer, str]]:
    if answer.structure == "none":
        return
    kinds = [border.kind for border in answer.borders]
    if answer.k == 2:
        if kinds == ["none"]:
            yield one_group(answer.study), "coarser: no valley lies between the two."
        return
    distances = _distances(answer)
    steps = np.array([distances[pair] for pair in connect(answer.k, distances)[1]])
    jumps = steps[1:] / np.maximum.accumulate(steps)[:-1]
    touching = [border.groups for border in answer.borders if border.kind != "gap"]
    sizes = {
        answer.k - 1 - jumps.argmax() if jumps.max() >= LEVEL_JUMP else answer.k - bool(touching),
        connect(answer.k, touching)[0].max() + 1,
    }
    for k in sizes - {1, answer.k}:
        other = Answer(answer.study, joined(answer, k), "joining").by_size()
        gaps = ", and leaves only gaps" if touching and other.structure == "separated" else ""
        yield other, f"coarser: {relation(answer.labels, other.labels)}{gaps}."


def _finer(answer: Answer) -> Iterator[tuple[Answer, str]]:
    study = answer.study
    best = best_by_size(study.rivals)
    if not best or answer.basis == "request":
        return
    if answer.k == 1:
        fit = fewest_components(study, study.rivals)
        if (gain := study.gain(fit)).value > gain.error:
            other = Answer(study, Grouping.of(fit), "components", is_supported=False).by_size()
            yield other, f"finer: it fits better by {gain} nats a row, too little to trust."
        return
    sizes = {paying_components(study, study.rivals).k}
    if answer.grouping.is_plain:
        sizes |= {answer.k + 1, fewest_components(study, study.rivals).k}
    for k in sizes & best.keys():
        if not answer.k < k <= 2 * answer.k + answer.grouping.is_plain:
            continue
        lead = advantage(study, best[k], best.get(answer.k, answer.grouping.mixture))
        other = Answer(study, Grouping.of(best[k]), "components").by_size()
        change = relation(answer.labels, other.labels)
        is_nested = answer.grouping.is_plain or "splits" in change
        if lead.value > -lead.error and is_nested:
            verdict = "better" if lead.value > lead.error else "about as well"
            yield other, f"finer: {change}, and fits {verdict} ({lead} nats a row)."


def _distances(answer: Answer) -> dict[tuple[int, int], float]:
    """Between neighbouring groups, in their own deviations. Those with no gap come first."""
    members = [answer.study.Z[answer.labels == group] for group in range(answer.k)]
    means = [rows.mean(axis=0) for rows in members]
    spreads = [np.atleast_2d(np.cov(rows.T, ddof=0)) for rows in members]
    typical = np.average(spreads, axis=0, weights=[len(rows) for rows in members])

    def distance(a: int, b: int, is_gap: bool) -> float:
        shift = means[a] - means[b]
        squared = shift @ np.linalg.pinv((spreads[a] + spreads[b] + typical) / 3) @ shift
        return max(float(np.sqrt(squared)), CLOSEST_GAP if is_gap else 1e-9)

    ranked = sorted(
        (border.kind == "gap", distance(*border.groups, border.kind == "gap"), border.groups)
        for border in answer.borders
    )
    return {pair: apart for _, apart, pair in ranked}
