"""The answer as plain text that fits one screen and leads with the verdict."""

import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from clustervet.phrasing import counted, listed
from clustervet.report import wording
from clustervet.report.console import printable
from clustervet.selection.result import Selection

_MOST_GROUPS = 10
_MOST_NOTES = 3
_MOST_ROLES = 12
_LONGEST_NAME = 36
_MARGIN = 9


def summary(found: Selection, width: int = 100, closing: Sequence[tuple[str, str]] = ()) -> str:
    """The verdict, the groups and the reasons. `closing` adds (topic, text) lines at the end."""
    extent = wording.extent(found)
    gap = max(width - cell_len(found.verdict) - cell_len(extent), 3)
    lines = [found.verdict + " " * gap + extent, ""]
    if found.k > 1:
        lines += [*_group_table(found, width), ""]
    previous = None
    for topic, text in [*_paragraphs(found), *closing]:
        lines += textwrap.wrap(
            printable(text),
            width,
            initial_indent=("" if topic == previous else topic).ljust(_MARGIN),
            subsequent_indent=" " * _MARGIN,
            break_long_words=False,
            break_on_hyphens=False,
        )
        previous = topic
    return "\n".join(lines)


def _paragraphs(found: Selection) -> list[tuple[str, str]]:
    evidence = found.evidence
    paragraphs = [("Why", reason.text) for reason in evidence.reasons[:_MOST_NOTES]]
    paragraphs += [("Advice", text) for text in wording.advice(found)]
    paragraphs += [
        ("Also", f"({number}) {other}")
        for number, other in enumerate(found.alternatives[:_MOST_NOTES], 1)
    ]
    if check := evidence.predictive:
        largest = [] if check.passed or check.negligible else check.findings[:1]
        paragraphs.append(("Check", " ".join(map(str, [check.summary, *largest]))))
    roles = wording.columns_by_role(found)
    for topic, wanted in [("Used", True), ("Unused", False)]:
        kinds = [
            f"{listed(names, 8)} ({why})" for (used, why), names in roles.items() if used == wanted
        ]
        if len(kinds) > _MOST_ROLES:
            kinds[_MOST_ROLES:] = ["result.json lists the rest"]
        if kinds:
            paragraphs.append((topic, "; ".join(kinds)))
    notes = found.notes
    if len(notes) > _MOST_NOTES + 1:
        notes = [*notes[:_MOST_NOTES], f"The report has {len(notes) - _MOST_NOTES} more notes."]
    if notes:
        paragraphs.append(("Note", " ".join(notes)))
    return paragraphs


def _group_table(found: Selection, width: int) -> list[str]:
    shown = range(found.k if found.k <= _MOST_GROUPS else _MOST_GROUPS - 1)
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
    room = max(width - cell_len(starts[0]), 30)
    traits = ["what sets it apart", *(_traits(found, group, room) for group in shown)]
    lines = [start + text for start, text in zip(starts, traits, strict=True)]
    if rest := found.k - len(shown):
        rows = counted(found.sizes[len(shown) :].sum(), "row")
        lines.append(f"  and {rest} more groups, with {rows}")
    if found.noise_rows:
        lines.append(f"  and {counted(found.noise_rows, 'row')} in no group (labelled -1)")
    return lines


def _traits(found: Selection, group: int, room: int) -> str:
    """As many whole traits as fit, and always the first."""
    texts = [printable(str(trait)) for trait in found.profiles.traits[group]]
    while len(texts) > 1 and cell_len(", ".join(texts)) > room:
        texts.pop()
    return ", ".join(texts) or "no single column"


def _clip(text: str, room: int) -> str:
    return text if cell_len(text) <= room else set_cell_size(text, room - 1) + "…"
