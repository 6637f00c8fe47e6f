"""The answer as plain text that fits one screen and leads with the verdict."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from clustervet.checks.predictive import PredictiveCheck
from clustervet.phrasing import counted, listed
from clustervet.report import wording
from clustervet.report.check_text import predictive_summary
from clustervet.report.console import printable
from clustervet.report.summary import Summary

SCREEN_LINES = 23  # and one for the prompt
_LONGEST_NAME = 36
_MARGIN = 9


class _Detail(NamedTuple):
    """How many of each thing are shown."""

    groups: int = 12
    reasons: int = 3
    alternatives: int = 3
    names: int = 8  # in one list of columns
    kinds: int = 8  # of unused columns
    notes: int = 4
    letters: int = 100  # of a column's name


# What is given up to fit the screen, the least missed first. The report has it all.
_ECONOMIES = [
    {"groups": 8},
    {"reasons": 2},
    {"alternatives": 2},
    {"letters": _LONGEST_NAME},
    {"groups": 6, "notes": 2},
    {"reasons": 1},
    {"alternatives": 1},
    {"names": 4, "kinds": 5},
    {"groups": 4, "notes": 1},
    {"names": 2, "kinds": 3},
]


def summary_text(
    found: Summary,
    width: int = 100,
    height: int = SCREEN_LINES,
    closing: Sequence[tuple[str, str]] = (),
) -> str:
    """The verdict, the groups and the reasons. `closing` adds (topic, text) lines at the end."""
    extent, detail = wording.extent(found), _Detail()
    gap = max(width - cell_len(found.verdict) - cell_len(extent), 3)
    for economy in [{}, *_ECONOMIES]:
        detail = detail._replace(**economy)
        lines = [found.verdict + " " * gap + extent, ""]
        if found.k > 1:
            lines += [*_group_table(found, width, detail), ""]
        lines += topic_lines([*_paragraphs(found, detail), *closing], width)
        if len(lines) <= height:
            break
    return "\n".join(lines)


def topic_lines(paragraphs: Sequence[tuple[str, str]], width: int) -> list[str]:
    """Each text wrapped beside its topic, which is not repeated."""
    lines, previous = [], None
    for topic, text in paragraphs:
        lines += textwrap.wrap(
            wording.unbroken(printable(text)),
            width,
            initial_indent=("" if topic == previous else topic).ljust(_MARGIN),
            subsequent_indent=" " * _MARGIN,
            break_long_words=False,
            break_on_hyphens=False,
        )
        previous = topic
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


def _paragraphs(found: Summary, detail: _Detail) -> Iterator[tuple[str, str]]:
    evidence = found.evidence
    yield from (("Why", reason.text) for reason in evidence.reasons[: detail.reasons])
    yield from (("Advice", text) for text in wording.advice(found))
    for number, other in enumerate(found.alternatives[: detail.alternatives], 1):
        yield "Also", f"({number}) " * (not found.labels_given) + wording.other_answer(other)
    if evidence.predictive:
        yield "Check", _check(evidence.predictive, detail)
    yield "Used", _names(found.columns, detail)
    if unused := _unused(found, detail):
        yield "Unused", unused
    notes = found.notes
    if rest := notes[detail.notes :]:
        notes = [*notes[: detail.notes], f"The report has {counted(len(rest), 'more note')}."]
    if notes:
        yield "Note", " ".join(notes)


def _check(check: PredictiveCheck, detail: _Detail) -> str:
    if check.passed or check.negligible or not check.findings or not check.findings[0].columns:
        return predictive_summary(check)
    where = _names(check.findings[0].columns, detail._replace(names=3))
    return f"{predictive_summary(check).removesuffix('.')}, most in {where}."


def _unused(found: Summary, detail: _Detail) -> str:
    by_reason = defaultdict(list)
    # Reasons that a user might not guess come first, so that they are the last to be cut.
    for role in sorted(found.roles, key=lambda role: role.is_obvious):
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
    return listed(
        [wording.shorten(printable(name), detail.letters) for name in names], detail.names
    )


def _group_table(found: Summary, width: int, detail: _Detail) -> list[str]:
    shown = range(found.k if found.k <= detail.groups else detail.groups - 1)
    checks = [found.group_check(group) for group in shown]
    names = [_clip(printable(found.group_names[group]), _LONGEST_NAME) for group in shown]
    columns = [["group", *names], ["rows", *(f"{found.sizes[group]:,}" for group in shown)]]
    for figure in ("stability", "silhouette") if found.labels_given else ("stability",):
        values = [getattr(check, figure) for check in checks]
        if any(value is not None for value in values):
            columns.append([figure, *("–" if v is None else f"{v:.2f}" for v in values)])
    widths = [max(map(cell_len, column)) for column in columns]
    starts = [
        "  ".join(["", set_cell_size(name, widths[0]), *map(str.rjust, cells, widths[1:]), ""])
        for name, *cells in zip(*columns, strict=True)
    ]
    room = max(width - cell_len(starts[0]), 20)
    traits = ["what sets it apart", *(_traits(found, group, room, detail) for group in shown)]
    lines = []
    for start, text in zip(starts, traits, strict=True):
        first, *others = textwrap.wrap(text, room)
        lines += [start + first, *(" " * cell_len(start) + line for line in others)]
    rest = []
    if hidden := found.k - len(shown):
        rest.append(f"{hidden} more groups, with {counted(found.sizes[len(shown) :].sum(), 'row')}")
    for size, which in [
        (found.noise_rows, "in no group"),
        (found.unusable_rows, "with no number"),
    ]:
        if size:
            rest.append(f"{counted(size, 'row')} {which}")
    if rest:
        labelled = " (labelled -1)" * (len(rest) > bool(hidden))
        lines.append(f"  and {'; '.join(rest)}{labelled}")
    return lines


def _traits(found: Summary, group: int, room: int, detail: _Detail) -> str:
    """The first trait with its figures if they fit, and as many others as fit without theirs."""
    traits = found.profiles.traits[group]
    if not traits:
        return "no single column"
    texts = [printable(f"{trait.kind} {trait.column}") for trait in traits]
    if cell_len(first := printable(str(traits[0]))) <= room:
        texts[0] = first
    while len(texts) > 1 and cell_len("; ".join(texts)) > room:
        texts.pop()
    return wording.shorten("; ".join(texts), max(room, detail.letters))


def _clip(text: str, room: int) -> str:
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"
