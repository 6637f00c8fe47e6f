"""The sentences that the terminal and the page share."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice, product
from string import ascii_uppercase
from typing import Any

import numpy as np

from clustervet.decision.records import Reason
from clustervet.phrasing import counted, listed
from clustervet.report.check_text import p_text
from clustervet.report.summary import OtherAnswer, Summary
from clustervet.tables.roles import ColumnRole
from clustervet.version import __version__

_RELATION = re.compile(r" ([±=<>]) (?=[−\d])")
_LONGEST_TAG = 3
_MEANINGS = {
    "separated": "The groups stand apart from each other, so few rows are in doubt.",
    "overlapping": "The groups are real, but they run into each other: a row near a border "
    "could belong to either side.",
    "none": "These rows are best described as one group. Any method can still cut them into "
    "parts, but the cuts would not follow anything in the data.",
}
_MEANING_OF_EMPTY_CUTS = (
    "These groups are no more distinct than slices of a single group would be. They may be "
    "handy, but the data does not single them out."
)


_FAMILIES = {
    "gaussian": "Gaussian",
    "student": "Student-t",
    "k-means": "K-Means",
    "dbscan": "DBSCAN",
}


TAKEN = Reason("Request", "This alternative was taken on request.")
RECOMMENDED = "It is the recommended answer."


def other_answer(other: OtherAnswer) -> str:
    return f"{counted(other.k, 'group')}{',' if other.reason[:1].islower() else '.'} {other.reason}"


def on_unusable_rows(count: int) -> list[str]:
    return [f"{counted(count, 'row')} had no value to go by, and got the label -1."] * (count > 0)


def with_purposes(
    roles: Sequence[ColumnRole], labels: Sequence[str], outcomes: Sequence[str]
) -> list[ColumnRole]:
    """`roles`, saying what the columns of labels and of outcomes were kept apart for."""
    purposes = dict.fromkeys(labels, "the labels under test") | dict.fromkeys(
        outcomes, "an outcome"
    )
    return [
        replace(role, reason=purposes[role.name], is_obvious=False)
        if role.name in purposes
        else role
        for role in roles
    ]


def family(record: dict[str, Any]) -> str:
    """A candidate's family, as it is printed."""
    return _FAMILIES.get(record["family"], record["family"])


def meaning(found: Summary) -> str:
    """What the verdict means, for a reader who knows no statistics."""
    if found.k == 1 and found.is_imposed:
        return "The rows were taken as one group on request. The data may still hold several."
    if found.structure == "none" and found.k > 1:
        return _MEANING_OF_EMPTY_CUTS
    return _MEANINGS[found.structure]


def shorten(label: str, most: int = 28) -> str:
    """`label` on one line. Past `most` its middle is cut, as long names often share their start."""
    label = "".join(character if character.isprintable() else " " for character in label)
    tail = 2 * most // 5
    return label if len(label) <= most else f"{label[: most - tail - 1]}…{label[-tail:]}"


def unbroken(text: str) -> str:
    """`text` in which no line ends inside `0.7 ± 0.1` or `p < 0.05`."""
    return _RELATION.sub("\N{NO-BREAK SPACE}\\1\N{NO-BREAK SPACE}", text)


def group_tags(names: Sequence[str]) -> list[str]:
    """What figures call the groups: their names if all are short, or else A, B, ... AA, AB."""
    if max(map(len, names)) <= _LONGEST_TAG:
        return list(names)
    letters = ("".join(tag) for n in count(1) for tag in product(ascii_uppercase, repeat=n))
    return list(islice(letters, len(names)))


def extent(found: Summary) -> str:
    used = f"{len(found.columns):,} of {counted(len(found.roles), 'column')} used"
    return f"{counted(found.rows, 'row')}, {used}"


def columns_by_role(found: Summary) -> dict[tuple[bool, str], list[str]]:
    """The names of the columns, by whether they are used and why. The used ones come first."""
    by_role = defaultdict(list)
    for role in sorted(found.roles, key=lambda role: not role.used):
        by_role[role.used, role.reason].append(role.name)
    return by_role


def advice(found: Summary) -> list[str]:
    """Groups that should be joined or divided."""
    names, evidence = found.group_names, found.evidence
    sets = np.arange(found.k)
    for first, second in evidence.merges:
        sets[sets == sets[second]] = sets[first]
    unions = sorted(np.flatnonzero(sets == each).tolist() for each in np.unique(sets))
    joins = [listed([names[g] for g in union], 8) for union in unions if len(union) > 1]
    parts = [f"{names[group]} into {size}" for group, size in evidence.splits]
    return [
        f"{opening} {'; '.join(items[:8])}{'; and more' if len(items) > 8 else ''}."
        for opening, items in [
            ("With no real border between them, consider joining", joins),
            ("There are groups within groups: consider dividing", parts),
        ]
        if items
    ]


def methods(found: Summary) -> str:
    """A paragraph for a paper. It states only steps that the evidence records."""
    evidence, rows = found.evidence, found.rows
    columns = f"{counted(len(found.columns), 'variable')} ({listed(found.columns, 12)})"
    task = "We assessed a given partition of" if found.labels_given else "We clustered"
    sentences = [
        f"{task} {counted(rows, 'observation')} on {columns} with clustervet {__version__} "
        f"(seed {found.seed}).",
        *evidence.preparation,
    ]
    if evidence.searched_rows < rows - found.unusable_rows:
        sentences.append(f"The analysis ran on {evidence.searched_rows:,} of the observations.")
    if evidence.candidates:
        families = list(dict.fromkeys(family(record) for record in evidence.candidates))
        ks = [record["k"] for record in evidence.candidates]
        sentences.append(
            f"We compared {counted(len(ks), 'candidate model')} ({listed(families, 12)}) "
            f"with K from {min(ks)} to {max(ks)}. Groups were accepted only where gaps parted "
            "them, or where a mixture clearly outscored a flexible one-group model by BIC."
        )
    outcome = f"{found.k} {found.structure} groups"
    if found.structure == "none":
        outcome = "no evidence of more than one group"
    if found.is_imposed:
        sentences.append(f"We set the number of groups to {found.k}.")
        outcome = outcome if found.k > 1 else "one group"
    sentences += [
        f"The result was {outcome}; the model is {evidence.description}.",
        *(reason.text for reason in evidence.reasons[found.is_imposed :][:1]),
    ]
    if stable := [group.stability for group in evidence.groups if group.stability is not None]:
        sentences.append(
            "The mean Jaccard similarity of each group under bootstrap refitting (Hennig 2007) "
            f"was at least {min(stable):.2f}."
        )
    if check := evidence.predictive:
        sentences.append(
            "In a predictive check against held-out observations, the model "
            f"{'was not rejected' if check.passed else 'was rejected'} ({p_text(check.p_value)})."
        )
    return " ".join(sentences)
