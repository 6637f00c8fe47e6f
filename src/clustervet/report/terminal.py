"""The summary as plain text that fits one screen: the answer first, and its reasons last."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from clustervet.phrasing import counted, listed, percent
from clustervet.report import verdicts, wording
from clustervet.report.check_text import severity_sentence
from clustervet.report.console import printable
from clustervet.report.rules import agreement
from clustervet.report.summary import Summary

SCREEN_LINES = 23  # and one for the prompt
_LONGEST_NAME = 28
_MARGIN = 9
_LEAST_ROOM = 24  # for what sets a group apart


class _Detail(NamedTuple):
    """How many of each thing are shown."""

    groups: int = 30
    rankings: int = 8
    steps: int = 3
    reasons: int = 2
    alternatives: int = 3
    outcomes: int = 4  # beyond those in the table of groups
    names: int = 8  # in one list of columns or groups
    kinds: int = 8  # of unused columns
    notes: int = 4
    preparation: int = 8
    minor: int = 1  # lines on the rules, and on a predictive check that is not serious
    letters: int = 100  # of a column's name


# What is given up to fit the screen, the least missed first. The report has it all.
_ECONOMIES = [
    {"groups": 12},
    {"steps": 2},
    {"reasons": 1},
    {"alternatives": 2},
    {"letters": _LONGEST_NAME},
    {"minor": 0},
    {"names": 4, "kinds": 5},
    {"alternatives": 1},
    {"preparation": 0},
    {"outcomes": 2},
    {"steps": 1},
    {"groups": 8},
    {"reasons": 0},
    {"notes": 2},
    {"rankings": 4},
    {"names": 2, "kinds": 3},
    {"groups": 6},
    {"notes": 1},
    {"groups": 4},
]


def summary_text(
    summary: Summary, width: int = 100, height: int = SCREEN_LINES, report: str | None = None
) -> str:
    """With the path of a `report`, it is for the command line, and says what to type there."""
    about = " ".join(filter(None, [verdicts.confidence(summary), verdicts.meaning(summary)]))
    top = [*_wrapped(verdicts.headline(summary), width), *_wrapped(about, width), ""]

    def lines(economies: list[dict[str, int]]) -> list[str]:
        detail = _Detail(**{key: most for each in economies for key, most in each.items()})
        return top + _body(summary, width, detail, report)

    made = list(_ECONOMIES)
    for economy in reversed(_ECONOMIES):
        fewer = [each for each in made if each is not economy]
        if len(lines(fewer)) <= max(height, len(lines(made))):
            made = fewer
    return "\n".join(lines(made))


def _body(summary: Summary, width: int, detail: _Detail, report: str | None) -> list[str]:
    lines, measures = _ranking(summary, width, detail), wording.measures(summary)
    if summary.k > detail.groups and summary.has_verdicts:
        lines += [*topic_lines(_groups_by_verdict(summary, detail), width), ""]
    elif summary.k > 1:
        table, measures = _group_table(summary, measures, width, detail)
        lines += [*table, ""]
    paragraphs = [
        *_outcomes(summary, measures, detail),
        *_advice(summary, detail, is_command=report is not None),
        *_background(summary, detail),
        *([] if report is None else [("Report", report)]),
    ]
    return lines + topic_lines(paragraphs, width)


def topic_lines(paragraphs: Sequence[tuple[str, str]], width: int) -> list[str]:
    """Each text wrapped beside its topic, which is not repeated."""
    lines, previous = [], None
    for topic, text in paragraphs:
        lines += _wrapped(text, width, ("" if topic == previous else topic).ljust(_MARGIN))
        previous = topic
    return lines


def _wrapped(text: str, width: int, start: str = "") -> list[str]:
    lines = textwrap.wrap(
        wording.unbroken(printable(text)),
        width,
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


def _outcomes(
    summary: Summary, measures: list[wording.Measure], detail: _Detail
) -> Iterator[tuple[str, str]]:
    for measure in measures[: detail.outcomes]:
        cells = [
            measure.text(label) + f" in {summary.called(label)}" * (summary.k > 1)
            for label in range(summary.k)
        ]
        yield "Outcome", f"{measure.title}: {listed(cells, detail.groups)}"
    if rest := measures[detail.outcomes :]:
        yield "Outcome", f"The report has {len(rest):,} more."


def _advice(summary: Summary, detail: _Detail, is_command: bool) -> Iterator[tuple[str, str]]:
    for step in verdicts.next_steps(summary)[: detail.steps]:
        how = step.command if is_command else step.call
        yield "Next", f"{step.text}: {how}" if how else f"{step.text}."
    for number, other in enumerate(summary.alternatives[: detail.alternatives], 1):
        yield (
            "Also",
            f"({number}) " * (not summary.labels_given) + wording.other_answer(other, summary.noun),
        )
    if summary.rules and (detail.minor or summary.evidence.settled_by == "segment"):
        yield "Rules", f"{agreement(summary.rules)} See {'the report' if is_command else '.rules'}."


def _background(summary: Summary, detail: _Detail) -> Iterator[tuple[str, str]]:
    evidence = summary.evidence
    yield "Used", f"{wording.extent(summary)}: {_names(summary.columns, detail)}"
    if unused := _unused(summary, detail):
        yield "Unused", unused
    steps = [step for step in evidence.preparation if step not in summary.notes]
    shown = summary.notes[: detail.notes] + steps[: detail.preparation]
    if rest := len(summary.notes[detail.notes :]):
        shown.append(f"The report has {counted(rest, 'more note')}.")
    if shown:
        yield "Note", " ".join(shown)
    yield from (("Why", reason.text) for reason in evidence.reasons[: detail.reasons])
    if (
        evidence.predictive
        and detail.minor
        and not (summary.are_cuts or verdicts.is_misfit(summary))
    ):
        yield "Check", severity_sentence(evidence.predictive)


def _unused(summary: Summary, detail: _Detail) -> str:
    by_reason = defaultdict(list)
    # Reasons that a user might not guess come first, so that they are the last to be cut.
    for role in sorted(summary.roles, key=lambda role: role.is_obvious):
        if not role.used:
            form = (
                (f"{role.kind.replace('date', 'date or time')}: ", "")
                if role.is_obvious
                else ("", f" ({role.reason})")
            )
            by_reason[form].append(role.name)
    kinds = [_names(names, detail).join(form) for form, names in by_reason.items()]
    if rest := sum(map(len, list(by_reason.values())[detail.kinds :])):
        kinds[detail.kinds :] = [f"and {rest:,} more"]
    return "; ".join(kinds)


def _names(names: Sequence[str], detail: _Detail) -> str:
    shown = [wording.shorten(printable(name), detail.letters) for name in names[: detail.names + 1]]
    return listed([*shown, *names[len(shown) :]], detail.names)


def _ranking(summary: Summary, width: int, detail: _Detail) -> list[str]:
    if not (ranked := summary.evidence.rankings[: detail.rankings]):
        return []
    columns = [
        _left(["labels, best first", *(_clip(each.name) for each in ranked)]),
        _right(["groups", *(str(each.k) for each in ranked)]),
        _right(["score", *(f"{each.score:.2f}" for each in ranked)]),
    ]
    last = ["verdicts", *(verdicts.verdict_counts(each.verdicts) for each in ranked)]
    return [*_table(columns, last, width), ""]


def _groups_by_verdict(summary: Summary, detail: _Detail) -> list[tuple[str, str]]:
    """In place of a table that would not fit."""
    members = defaultdict(list)
    for check in summary.evidence.groups:
        members[verdicts.verdict_kind(check)].append(_clip(summary.called(check.label)))
    return [
        ("Groups", f"{text.capitalize()}: {listed(members[kind], 2 * detail.names)}")
        for kind, text in verdicts.GROUP_VERDICTS.items()
        if members[kind]
    ]


def _group_table(
    summary: Summary, measures: list[wording.Measure], width: int, detail: _Detail
) -> tuple[list[str], list[wording.Measure]]:
    """The lines, and the outcomes for which they had no room."""
    shown = range(summary.k if summary.k <= detail.groups else detail.groups - 1)
    columns = [
        _left([summary.noun, *(_clip(summary.called(group)) for group in shown)]),
        _right(["rows", *(f"{summary.sizes[group]:,}" for group in shown)]),
        _right(["share", *(percent(summary.sizes[group] / summary.rows) for group in shown)]),
    ]
    stability = [summary.group_check(group).stability for group in shown]
    if any(value is not None for value in stability):
        columns.append(
            _right(["stability", *("–" if v is None else f"{v:.2f}" for v in stability)])
        )
    if summary.has_verdicts:
        texts = (_clip(verdicts.group_verdict(summary, group), width // 3) for group in shown)
        columns.append(_left(["verdict", *texts]))
    measures = list(measures)
    while measures:
        column = _right([_clip(measures[0].title), *map(measures[0].text, shown)])
        if _room([*columns, column], width) < _LEAST_ROOM:
            break
        columns.append(column)
        del measures[0]
    room = _room(columns, width)
    traits = [_traits(summary, group, room) for group in shown]
    lines = _table(columns, [wording.traits_heading(summary), *traits], width)
    rest = []
    if hidden := summary.k - len(shown):
        rows = counted(summary.sizes[len(shown) :].sum(), "row")
        rest.append(f"{hidden} more {summary.noun}s, with {rows}")
    if summary.noise_rows:
        rest.append(f"{counted(summary.noise_rows, 'row')} in no group (labelled -1)")
    return lines + [f"  and {'; '.join(rest)}"] * bool(rest), measures


def _traits(summary: Summary, group: int, room: int) -> str:
    """The group's leading traits, with as many of their figures as fit."""
    if summary.is_diffuse:
        return _clip(wording.examples(summary, group), room)
    traits = summary.profiles.traits[group][:2]
    for count in range(len(traits), -1, -1):
        text = printable(wording.in_brief(traits, summary.columns, count))
        if cell_len(text) <= room:
            break
    return text or "no single column"


def _table(columns: list[list[str]], last: list[str], width: int) -> list[str]:
    """The `last` column takes the room that the others leave, if they leave any."""
    room = _room(columns, width)
    ends = [_clip(text, room) if room >= _LEAST_ROOM // 2 else "" for text in last]
    return ["  ".join(["", *cells]).rstrip() for cells in zip(*columns, ends, strict=True)]


def _room(columns: list[list[str]], width: int) -> int:
    return width - 2 - sum(cell_len(column[0]) + 2 for column in columns)


def _left(cells: list[str]) -> list[str]:
    widest = max(map(cell_len, cells))
    return [set_cell_size(cell, widest) for cell in cells]


def _right(cells: list[str]) -> list[str]:
    widest = max(map(cell_len, cells))
    return [" " * (widest - cell_len(cell)) + cell for cell in cells]


def _clip(text: str, room: int = _LONGEST_NAME) -> str:
    text = printable(text)
    return text if cell_len(text) <= room else set_cell_size(text, max(room - 1, 0)) + "…"
