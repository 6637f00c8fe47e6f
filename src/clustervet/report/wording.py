"""The sentences that the terminal and the page share."""

from collections import defaultdict

from clustervet import __version__
from clustervet.phrasing import counted, listed
from clustervet.selection.result import Selection

_MEANINGS = {
    "separated": "Nearly empty space lies between the groups, so few rows are in doubt.",
    "overlapping": "The groups are real, but they run into each other: a row near a border "
    "could belong to either side.",
    "none": "These rows are best described as one group. Any method can still cut them into "
    "parts, but the cuts would not follow anything in the data.",
}
_MEANING_OF_EMPTY_CUTS = (
    "These groups are no more distinct than slices of a single group would be. They may be "
    "handy, but the data does not single them out."
)


def meaning(found: Selection) -> str:
    """What the verdict means, for a reader who knows no statistics."""
    if found.structure == "none" and found.k > 1:
        return _MEANING_OF_EMPTY_CUTS
    return _MEANINGS[found.structure]


def extent(found: Selection) -> str:
    used = f"{len(found.columns):,} of {counted(len(found.roles), 'column')} used"
    return f"{counted(len(found.labels), 'row')}, {used}"


def columns_by_role(found: Selection) -> dict[tuple[bool, str], list[str]]:
    """The names of the columns, by whether they are used and why. The used ones come first."""
    by_role = defaultdict(list)
    for role in sorted(found.roles, key=lambda role: not role.used):
        by_role[role.used, role.reason].append(role.name)
    return by_role


def advice(found: Selection) -> list[str]:
    """Groups that should be joined or divided."""
    names, evidence = found.group_names, found.evidence
    pairs = [f"{names[first]} and {names[second]}" for first, second in evidence.merges]
    parts = [f"{names[group]} into {count}" for group, count in evidence.splits]
    return [
        f"{opening} {'; '.join(items[:8])}{'; and more' if len(items) > 8 else ''}."
        for opening, items in [
            ("No real border lies between these groups, so consider joining", pairs),
            ("There are groups within groups: consider dividing", parts),
        ]
        if items
    ]


def methods(found: Selection) -> str:
    """A paragraph for a paper. It states only steps that the evidence records."""
    evidence, rows = found.evidence, len(found.labels)
    columns = f"{counted(len(found.columns), 'variable')} ({listed(found.columns, 12)})"
    task = "We assessed a given partition of" if found.labels_given else "We clustered"
    sentences = [
        f"{task} {counted(rows, 'observation')} on {columns} with clustervet {__version__} "
        f"(seed {found.seed}).",
        *evidence.preparation,
    ]
    if evidence.searched_rows < rows - found.labelling.unusable_rows:
        sentences.append(f"The analysis ran on {evidence.searched_rows:,} of the observations.")
    if evidence.candidates:
        families = list(dict.fromkeys(record["family"] for record in evidence.candidates))
        ks = [record["k"] for record in evidence.candidates]
        sentences.append(
            f"We compared {counted(len(ks), 'candidate model')} ({listed(families, 12)}) "
            f"with K from {min(ks)} to {max(ks)}."
        )
    outcome = f"{found.k} {found.structure} groups"
    if found.structure == "none":
        outcome = "no evidence of more than one group"
    sentences += [
        f"The result was {outcome}; the model is {evidence.description}.",
        *(reason.text for reason in evidence.reasons[:1]),
    ]
    if stable := [group.stability for group in evidence.groups if group.stability is not None]:
        sentences.append(
            "The mean Jaccard similarity of each group under bootstrap refitting (Hennig 2007) "
            f"ranged from {min(stable):.2f} to {max(stable):.2f}."
        )
    if check := evidence.predictive:
        sentences.append(
            "In a predictive check against held-out observations, the model "
            f"{'was not rejected' if check.passed else 'was rejected'} (p = {check.p_value:.2g})."
        )
    return " ".join(sentences)
