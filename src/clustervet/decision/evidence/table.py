"""One table of evidence: a row for each candidate, and a column for each measure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustervet.decision.candidates import Search
from clustervet.decision.evidence import agreement, borders, fits, indices, likelihood
from clustervet.decision.evidence.classes import latent_class_evidence
from clustervet.decision.evidence.columns import column_evidence
from clustervet.decision.evidence.likelihood import Columns
from clustervet.graph.dips import Moments
from clustervet.graph.partitions import Partitions

_MEASURED_ROWS = 1500
_MEASURED_COLUMNS = 16  # principal components, where there are more
_MATCHED_ROWS = 2000


class EvidenceTable(NamedTuple):
    """All that the scores and the answer may look at."""

    names: list[str]  # "kind.measure"
    values: np.ndarray  # (candidates, names)
    k: np.ndarray  # (candidates,)
    rand: np.ndarray  # (candidates, candidates) their adjusted Rand indices

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True, eq=False)
class Measures:
    """What one view shows of its own candidates."""

    search: Search
    columns: Columns
    strengths: dict[str, borders.Strengths]

    @classmethod
    def of(cls, search: Search) -> "Measures":
        candidates = search.candidates
        partitions = Partitions.of([each.labels for each in candidates])
        rows = partitions.some_rows(_MEASURED_ROWS)
        some, narrow = partitions.at(rows), search.view.narrow
        width = _MEASURED_COLUMNS if narrow.preparation.projection else None
        moments = Moments(np.ascontiguousarray(narrow.Z[rows, :width]), some)
        graph, strengths = borders.graph_evidence(search.graph, partitions)
        strengths |= borders.dip_borders(moments)
        kinds = {
            "size": indices.size_evidence(partitions),
            "source": fits.source_evidence(candidates),
            "criteria": fits.criterion_evidence(search, candidates),
            "likelihood": likelihood.gaussian_evidence(moments),
            "border": borders.border_evidence(partitions, strengths),
            "graph": graph,
            "index": indices.index_evidence(search.view.Z[rows], some),
        }
        return cls(search, _named(kinds), strengths)


def tabulate(measures: list[Measures]) -> EvidenceTable:
    """Join what each view measured of its pool, and add how the candidates agree."""
    if not measures:
        return EvidenceTable([], np.empty((0, 0)), np.empty(0, np.int64), np.empty((0, 0)))
    searches = [each.search for each in measures]
    pools = [search.candidates for search in searches]
    candidates = [each for pool in pools for each in pool]
    whole = Partitions.of([each.labels for each in candidates])
    rows = whole.some_rows(_MATCHED_ROWS)
    partitions = whole.at(rows)
    matches, counts = partitions.matches(), [len(pool) for pool in pools]
    views, offsets = (
        np.repeat(range(len(pools)), counts),
        partitions.firsts[np.cumsum(counts) - counts],
    )
    strengths = {
        name: borders.Strengths(
            np.concatenate(
                [
                    m.strengths[name].partner + first
                    for m, first in zip(measures, offsets, strict=True)
                ]
            ),
            np.concatenate([m.strengths[name].values for m in measures]),
        )
        for name in measures[0].strengths
    }
    parts = [
        m.columns | _named({"view": fits.view_evidence(search, searches)})
        for m, search in zip(measures, searches, strict=True)
    ]
    columns = {
        name: np.concatenate(
            [np.broadcast_to(part[name], size) for part, size in zip(parts, counts, strict=True)]
        )
        for name in parts[0]
    }
    families = np.array([each.family for each in candidates])
    columns |= _named(
        {
            "agreement": agreement.agreement_evidence(partitions, matches, families, views),
            "columns": column_evidence(*_columns_of(searches, rows), partitions),
            "classes": latent_class_evidence(searches, partitions.k),
            "split": agreement.split_evidence(partitions, matches, strengths),
        }
    )
    values = np.nan_to_num(np.array(list(columns.values()), np.float32).T, posinf=0, neginf=0)
    return EvidenceTable(list(columns), values, partitions.k, matches.rand)


def _named(kinds: dict[str, Columns]) -> Columns:
    return {f"{kind}.{name}": v for kind, columns in kinds.items() for name, v in columns.items()}


def _columns_of(searches: list[Search], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The typed columns if there are categories, and else those of the first view."""
    for search in searches:
        if search.view.typed:
            return search.view.typed.Z[rows], np.array(search.types[1])
    return searches[0].view.Z[rows], np.zeros(searches[0].view.Z.shape[1], int)
