"""The phrases that the terminal and the page share, below the headline."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice, product
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from clustervet.decision.records import Reason
from clustervet.explain.outcomes import Outcome
from clustervet.explain.profiles import Trait
from clustervet.phrasing import counted, figure, listed, percent
from clustervet.report.check_text import p_text
from clustervet.report.summary import OtherAnswer, Summary
from clustervet.tables.roles import ColumnRole
from clustervet.version import __version__

_RELATION = re.compile(r" ([±=<>]) (?=[−\d])")
_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_LONGEST_TAG = 3
_LONGEST_TITLE = 50  # unless it takes more to tell two groups apart
_FAMILIES = {
    "gaussian": "Gaussian",
    "student": "Student-t",
    "merged": "merged components",
    "k-means": "K-Means",
    "graph": "neighbour graph",
}

TAKEN = Reason("Request", "This alternative was taken on request.")
RECOMMENDED = "It is the recommended answer."


def other_answer(other: OtherAnswer, noun: str) -> str:
    return f"{counted(other.k, noun)}{',' if other.reason[:1].islower() else '.'} {other.reason}"


def on_unusable_rows(count: int) -> list[str]:
    return [f"{counted(count, 'row')} had no value to go by, and got the label -1."] * (count > 0)


def on_outcomes(outcomes: Sequence[Outcome]) -> list[str]:
    notes = []
    for outcome in outcomes:
        skipped = [f"the code {code:.15g}" for code in outcome.codes]
        skipped += [f"{counted(outcome.wild, 'cell')} far from the rest"] * (outcome.wild > 0)
        if skipped:
            notes.append(f"In the outcome {outcome.column}, {listed(skipped)} counted as missing.")
    return notes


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


class Measure(NamedTuple):
    """An outcome's mean, or the rate of one of its levels."""

    outcome: Outcome
    place: int  # among the outcome's results
    level: str | None

    @property
    def title(self) -> str:
        name = self.outcome.column
        return f"mean {name}" if self.level is None else f"{name} = {self.level}"

    def estimate(self, label: int) -> str:
        return self._shown(self.outcome.result.estimates, label)

    def interval(self, label: int) -> str:
        low, high = self.outcome.result.low, self.outcome.result.high
        if not math.isfinite(low[label, self.place]):
            return "too few rows"
        return f"{self._shown(low, label).removesuffix('%')} to {self._shown(high, label)}"

    def text(self, label: int) -> str:
        return f"{self.estimate(label)} ({self.interval(label)})"

    def observed(self, label: int) -> str:
        return self._shown(self.outcome.observed, label)

    def _shown(self, values: np.ndarray, label: int) -> str:
        """To the digits that the intervals' usual width allows."""
        value, result = values[label, self.place], self.outcome.result
        widths = (result.high - result.low)[:, self.place]
        width = float(np.median(widths[np.isfinite(widths)])) if np.isfinite(widths).any() else 0
        if self.level is None or math.isnan(value):
            return figure(value, 2 * width * (width > 1e-9 * abs(value)))
        return f"{value:.{0 if width > 0.02 else 1 if width > 0.002 else 2}%}"


def measures(summary: Summary) -> list[Measure]:
    return [Measure(each, *place) for each in summary.outcomes for place in each.reported]


def in_brief(traits: Sequence[Trait], columns: Sequence[str], detailed: int = 0) -> str:
    """Traits in a phrase, of which the first `detailed` have their figures."""
    phrases = [
        replace(trait, column=_without_unit(trait.column, columns)).phrase
        + f" ({trait.detail})" * (place < detailed)
        for place, trait in enumerate(traits)
    ]
    text = ", ".join(phrases)
    return text if not traits or traits[0].level else text[0].upper() + text[1:]


def _without_unit(name: str, columns: Sequence[str]) -> str:
    """Unless the brackets are what tells it from another column."""
    bare = _UNIT.sub("", name)
    return (
        bare
        if bare == name or (sum(other.startswith(bare) for other in columns) == 1 and bare)
        else name
    )


def titles(traits: Sequence[Sequence[Trait]], columns: Sequence[str], noun: str) -> list[str]:
    """A short name for each group, from as many of its traits as make it its own."""
    if len(traits) == 1:
        return ["All rows"]

    def title(label: int, most: int) -> str:
        return in_brief(traits[label][:most], columns) or f"{noun.capitalize()} {label}"

    names = [title(g, 2 if len(title(g, 2)) <= _LONGEST_TITLE else 1) for g in range(len(traits))]
    for most in (2, 3):
        uses = Counter(names)
        names = [title(g, most) if uses[name] > 1 else name for g, name in enumerate(names)]
    uses = Counter(names)
    return [f"{name} ({g})" if uses[name] > 1 else name for g, name in enumerate(names)]


def full_name(tag: str, name: str) -> str:
    return tag if name == tag else f"{tag}: {name}"


def traits_heading(summary: Summary) -> str:
    if not summary.is_diffuse:
        return "what sets it apart"
    return f"typical {summary.shown_columns[0]}" if summary.shown_columns else "typical rows"


def example_texts(summary: Summary, label: int) -> list[str]:
    """A group's typical rows: by the text that the user asked to see, or else by number."""
    rows = [row for row in summary.typical if row.group == label]
    if not summary.shown_columns:
        return [str(row.number) for row in rows]
    return list(dict.fromkeys(row.cells[summary.shown_columns[0]] or "–" for row in rows))


def examples(summary: Summary, label: int) -> str:
    return ("; " if summary.shown_columns else ", ").join(example_texts(summary, label))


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


def extent(summary: Summary) -> str:
    columns = counted(len(summary.roles), "column")
    if len(summary.columns) < len(summary.roles):
        columns = f"{len(summary.columns):,} of {columns}"
    return f"{counted(summary.rows, 'row')}, {columns}"


def columns_by_role(summary: Summary) -> dict[tuple[bool, str], list[str]]:
    """The names of the columns, by whether they are used and why. The used ones come first."""
    by_role = defaultdict(list)
    for role in sorted(summary.roles, key=lambda role: not role.used):
        by_role[role.used, role.reason].append(role.name)
    return by_role


def methods(summary: Summary) -> str:
    """A paragraph for a paper. It states only steps that the evidence records."""
    evidence = summary.evidence
    columns = f"{counted(len(summary.columns), 'variable')} ({listed(summary.columns, 12)})"
    task = "We assessed a given partition of" if summary.labels_given else "We clustered"
    sentences = [
        f"{task} {counted(summary.rows, 'observation')} on {columns} with clustervet "
        f"{__version__} (seed {summary.seed}).",
        *evidence.preparation,
    ]
    if evidence.searched_rows < summary.rows - summary.unusable_rows:
        sentences.append(f"The analysis ran on {evidence.searched_rows:,} of the observations.")
    sentences += [*_on_the_choice(summary), _on_the_result(summary)]
    if stable := [group.stability for group in evidence.groups if group.stability is not None]:
        sentences.append(
            "The mean Jaccard similarity of each group under bootstrap refitting (Hennig 2007) "
            f"was at least {math.floor(100 * min(stable)) / 100:.2f}."
        )
    if (check := evidence.predictive) and not summary.are_cuts:
        outcome = "not rejected" if check.passed else "rejected"
        misfit = "" if check.severity == "none" else f"; the misfit was {check.severity}"
        sentences.append(
            "In a predictive check against held-out observations, the model "
            f"was {outcome} ({p_text(check.p_value)}){misfit}."
        )
    if summary.outcomes:
        how = "within the assigned groups"
        if summary.outcomes[0].is_corrected:
            how = "by the three-step method of Bolck, Croon and Hagenaars (2004)"
        names = listed([outcome.column for outcome in summary.outcomes], 12)
        sentences.append(f"We kept {names} out of the fit, and estimated each outcome {how}.")
    return " ".join(sentences)


def _on_the_choice(summary: Summary) -> list[str]:
    evidence, sentences = summary.evidence, []
    if evidence.candidates:
        families = list(dict.fromkeys(family(record) for record in evidence.candidates))
        ks = [record["k"] for record in evidence.candidates]
        sentences.append(
            f"We compared {counted(len(ks), 'candidate')} ({listed(families, 12)}) "
            f"with K from {min(ks)} to {max(ks)}."
        )
    if (chance := evidence.one_group_probability) is not None:
        sentences.append(
            "Each partition was scored for its expected agreement with the true groups by a model "
            "that had been fitted to generated and public labelled tables. A second fitted model "
            f"put the chance that the data are one group at {percent(chance)}."
        )
    if evidence.rankings:
        names = listed([each.name for each in evidence.rankings], 12)
        sentences.append(f"Of the partitions {names}, the first ranked best, and is reported here.")
    if evidence.settled_by == "segment":
        sentences.append(
            "Among the candidates whose segments were all large enough, we took the most stable "
            "and distinct."
        )
    elif evidence.settled_by == "request":
        sentences.append(f"We set the number of groups to {summary.k}.")
    return sentences


def _on_the_result(summary: Summary) -> str:
    evidence = summary.evidence
    result = "one group" if summary.k == 1 else f"{summary.k} {evidence.structure} groups"
    if summary.are_cuts:
        result = f"{summary.k} {summary.noun}s, with no evidence that they are natural groups"
    if evidence.confidence and summary.is_free:
        plausible = listed([str(k) for k in summary.plausible_k], 12)
        result += f", with {evidence.confidence} confidence (plausible K: {plausible})"
    return f"The result was {result}; the model is {evidence.description}."
