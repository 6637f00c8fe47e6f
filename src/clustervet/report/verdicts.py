"""The answer and its doubt, in plain words."""

from clustervet.decision.records import Evidence
from clustervet.phrasing import counted


def verdict(k: int, evidence: Evidence) -> str:
    """The answer in a few words."""
    if evidence.structure != "none":
        return f"{counted(k, 'group')}, {evidence.structure}"
    if k == 1:
        return (
            "1 group: no clusters found" if evidence.settled_by == "data" else "1 group, as asked"
        )
    return f"{k} groups, but no real structure"
