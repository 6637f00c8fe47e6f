"""The answer and its doubt, in plain words: all that the first screen says of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clustervet.decision.records import Evidence, GroupCheck
from clustervet.phrasing import counted, listed
from clustervet.report.check_text import severity_sentence
from clustervet.report.summary import Summary

_CLOSE_CALL = 0.25  # the least probability of the less likely of "one group" and "several"
_UNSTABLE = 0.6  # a bootstrap Jaccard below which a group is not to be trusted (Hennig 2007)

GROUP_VERDICTS = {
    "distinct": "distinct",
    "touching": "touching another",
    "piece": "a piece of another",
    "split": "hiding a split",
    "unstable": "unstable",
}


class Step(NamedTuple):
    """Something to do next, and how."""

    text: str
    command: str = ""
    call: str = ""


def verdict(k: int, evidence: Evidence) -> str:
    """The answer in a few words."""
    if evidence.settled_by == "segment":
        if evidence.structure != "none":
            doubt = "" if _is_sure(evidence) else "probably "
            return f"{counted(k, 'segment')}: {doubt}natural groups, {evidence.structure}"
        doubt = "not" if _is_sure(evidence) else "not clearly"
        return f"{counted(k, 'segment')}: convenient cuts, {doubt} natural groups"
    if evidence.structure != "none":
        return f"{counted(k, 'group')}, {evidence.structure}"
    if k > 1:
        return f"{k} groups, but no {'real' if _is_sure(evidence) else 'clear'} structure"
    if evidence.settled_by != "data":
        return "1 group, as asked"
    return "1 group: no clusters found" if _is_sure(evidence) else "1 group, but there may be more"


def headline(summary: Summary) -> str:
    """The answer with its doubt, and whatever must be known before it is believed."""
    return " ".join(filter(None, [answer(summary), caveat(summary)]))


def answer(summary: Summary) -> str:
    evidence, k, plausible = summary.evidence, summary.k, summary.plausible_k
    stated = verdict(k, evidence)
    if summary.labels_given:
        counts = Counter(verdict_kind(check) for check in evidence.groups if check.verdict)
        return f"{stated}: {verdict_counts(counts)}" if counts and k > 1 else stated
    if evidence.settled_by != "data":
        return stated
    if _is_close_call(summary):
        rest = f"; {_range(plausible)} are plausible" if len(plausible) > 2 else ""
        if k > 1:
            return f"A close call: {k} groups, or just one{rest}"
        return f"A close call: one group, or {_likeliest_several(summary)}{rest}"
    if not _is_sure(evidence):
        hedge = "Probably" if evidence.confidence == "medium" else "Perhaps"
        stated = f"{hedge} {counted(k, 'group')}"
        if plausible == [1]:
            return f"{stated}, but this table cannot rule out more"
    others = [each for each in plausible if each != k]
    if len(others) > 1 and _is_run(plausible):
        return f"{stated}; {_range(plausible)} are plausible"
    if others:
        return f"{stated}; {_range(others)} {'are' if len(others) > 1 else 'is'} plausible too"
    return stated


def caveat(summary: Summary) -> str:
    used, offered = len(summary.columns), len(summary.roles) - summary.kept_apart
    parts = [f"only {used:,} of {len(summary.roles):,} columns used"] * (2 * used < offered)
    parts += ["the model fits poorly"] * is_misfit(summary)
    return f"({'; '.join(parts)})" if parts else ""


def is_misfit(summary: Summary) -> bool:
    """Whether the predictive check puts the answer in doubt. Mere cuts claim no model."""
    check = summary.evidence.predictive
    return check is not None and check.severity == "serious" and not summary.are_cuts


def meaning(summary: Summary) -> str:
    """What the headline means, for a reader who knows no statistics."""
    sentences = [_on_structure(summary)]
    if summary.evidence.settled_by == "request" and summary.k > 1:
        sentences.append("Their number was set on request.")
    # The headline of a free answer has said what else is plausible.
    if not summary.is_free and (plausible := summary.evidence.plausible_k) not in ([], [summary.k]):
        groups = "one group" if plausible == [1] else f"{_range(plausible, 'or')} groups"
        sentences.append(f"The table itself looks like {groups}.")
    if unstable := [c.label for c in summary.evidence.groups if is_unstable(c) and summary.k > 1]:
        names = listed([summary.called(label) for label in unstable])
        one = len(unstable) == 1
        sentences.append(
            f"{summary.noun.capitalize()}{'' if one else 's'} {names} "
            f"{'changes' if one else 'change'} from one resample of the rows to the next, "
            f"so do not rely on {'it' if one else 'them'}."
        )
    if is_misfit(summary) and summary.evidence.predictive:
        sentences.append(severity_sentence(summary.evidence.predictive))
    return " ".join(sentences)


def confidence(summary: Summary) -> str:
    return f"Confidence: {level}." if (level := summary.evidence.confidence) else ""


def next_steps(summary: Summary) -> list[Step]:
    """The most useful first."""
    evidence, steps = summary.evidence, []
    if summary.labels_given:
        steps += _advice(summary)
    elif summary.alternatives and summary.is_free and not _is_sure(evidence):
        sizes = [other.k for other in summary.alternatives]
        rival = 1 if summary.k > 1 else _likeliest_several(summary)
        place = sizes.index(rival) if _is_close_call(summary) and rival in sizes else 0
        text = f"Compare the answer with {counted(sizes[place], 'group')}"
        steps.append(Step(text, f"--alternative {place + 1}", f".alternatives[{place}].take()"))
    if summary.k == 1:
        text = "For segments to act on, natural or not"
        return [*steps, Step(text, "clustervet segment FILE", "cv.segment(data)")]
    if not summary.labels_given and summary.group_names == summary.tags:
        steps.append(Step(f"Name the {summary.noun}s", "--names A B …", '.rename({0: "A"})'))
    if not summary.labels_given or not (steps or summary.are_cuts):
        steps.append(Step("Label new rows", "clustervet assign MODEL FILE", ".assign(new)"))
    return steps


def is_unstable(check: GroupCheck) -> bool:
    return check.stability is not None and check.stability < _UNSTABLE


def verdict_kind(check: GroupCheck) -> str:
    """A group that does not come back is not called distinct."""
    return "unstable" if check.verdict == "distinct" and is_unstable(check) else check.verdict or ""


def group_verdict(summary: Summary, label: int) -> str:
    """One group's verdict, naming the other groups that it concerns."""
    check, evidence = summary.group_check(label), summary.evidence
    others = [] if check.nearest is None else [check.nearest]
    if check.verdict == "piece":
        others = [sum(pair) - label for pair in evidence.merges if label in pair] or others
    names = listed([summary.called(other) for other in others], 3)
    if check.verdict == "touching" and others:
        return f"touching {names}"
    if check.verdict == "piece" and others:
        return f"of a piece with {names}"
    if check.verdict == "split" and (parts := dict(evidence.splits).get(label)):
        return f"hiding {parts} groups"
    return GROUP_VERDICTS.get(verdict_kind(check), "")


def verdict_counts(counts: Mapping) -> str:
    return ", ".join(f"{counts[v]} {text}" for v, text in GROUP_VERDICTS.items() if counts.get(v))


def _is_sure(evidence: Evidence) -> bool:
    return evidence.confidence in ("high", None)


def _is_close_call(summary: Summary) -> bool:
    """Between one group and several."""
    chance = summary.evidence.one_group_probability
    if _is_sure(summary.evidence) or chance is None or not _likeliest_several(summary):
        return False
    return (chance if summary.k > 1 else 1 - chance) >= _CLOSE_CALL


def _likeliest_several(summary: Summary) -> int:
    """The leading answer with more than one group, or 0 if there is none."""
    by_probability = sorted(summary.evidence.k_probabilities, key=lambda pair: -pair[1])
    sizes = [summary.k, *(other.k for other in summary.alternatives)]
    sizes += [k for k, _ in by_probability] + summary.plausible_k
    return next((k for k in sizes if k > 1), 0)


def _is_run(sizes: Sequence[int]) -> bool:
    """Whether numbers are given by their ends: if they are consecutive, or many."""
    return len(sizes) > 4 or len(sizes) == sizes[-1] - sizes[0] + 1 > 2


def _range(sizes: Sequence[int], joint: str = "and") -> str:
    """`2 to 4`, or `1, 3 and 5`."""
    if _is_run(sizes):
        return f"{sizes[0]} to {sizes[-1]}"
    return listed([str(size) for size in sizes], joint=joint)


def _on_structure(summary: Summary) -> str:
    evidence, is_sure = summary.evidence, _is_sure(summary.evidence)
    if summary.is_free and _is_close_call(summary):
        return "This table cannot settle whether it holds groups: either answer can be defended."
    if summary.k == 1 and evidence.settled_by != "data":
        return "The rows were taken as one group on request."
    if summary.k == 1 and is_sure:
        return "The rows are best described as one group. Any cut through them would be arbitrary."
    if summary.k == 1:
        return "One group describes the rows well enough, but more rows might show several."
    if summary.are_cuts and evidence.settled_by == "segment":
        return "Like age bands, segments can be acted on, though other borders would serve too."
    if summary.are_cuts:
        return (
            f"These groups {'are' if is_sure else 'seem'} no more distinct than slices of one "
            "group. They may be handy, but the data does not single them out."
        )
    if evidence.structure == "separated":
        return f"The {summary.noun}s stand apart from each other, so few rows lie between them."
    return f"The {summary.noun}s overlap: a row near a border could belong to either side."


def _advice(summary: Summary) -> list[Step]:
    """Groups that should be joined or divided."""
    unions = {label: [label] for label in range(summary.k)}
    for first, second in summary.evidence.merges:
        union = sorted({*unions[first], *unions[second]})
        unions |= dict.fromkeys(union, union)
    joins = [
        listed([summary.called(label) for label in union], 8)
        for first, union in unions.items()
        if len(union) > 1 and first == union[0]
    ]
    parts = [f"{summary.called(group)} into {size}" for group, size in summary.evidence.splits]
    return [
        Step(f"Consider {verb} {'; '.join(items[:8])}{'; and more' if len(items) > 8 else ''}")
        for verb, items in [("joining", joins), ("dividing", parts)]
        if items
    ]
