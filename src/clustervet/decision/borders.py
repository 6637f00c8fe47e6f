"""The borders of one partition, named: gap, valley or none."""

from typing import Literal

import numpy as np

from clustervet.decision.candidates import Search
from clustervet.decision.records import Border, Structure
from clustervet.graph.dips import Moments
from clustervet.graph.neighbours import RANKS, sparse_cut_z
from clustervet.graph.partitions import Partitions

GAP_DEPTH = 0.15  # equal round Gaussians get this deep at 4.6 deviations, where 1% of rows stray
GAP_MIXING = 0.01  # of the smaller group's links to its nearest neighbours
CLEAR_Z = 2.5
_SCALE = 16
_KINDS = ("none", "valley", "gap")


def survey_borders(search: Search, labels: np.ndarray) -> list[Border]:
    """A border for each pair of groups that lie side by side, from the weakest to the clearest."""
    names, labels = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        return []
    partition, graph = Partitions.of([labels]), search.graph
    moments = Moments(np.ascontiguousarray(search.view.narrow.Z), partition)
    links, saddles, _, sizes = graph.contacts(partition, _SCALE)
    mutual = np.minimum(links, links.swapaxes(0, 1))
    touching = mutual[..., 1] > 0
    touching[np.arange(len(names)), moments.nearest] = True
    a, b = np.nonzero(np.triu(touching | touching.T, 1))
    dips, cut_z = moments.dips(a, b), sparse_cut_z(mutual[a, b])
    typical = np.bincount(labels, graph.log_radii(_SCALE)) / sizes
    fall = graph.valley_depth(
        np.minimum(saddles, saddles.T)[a, b], np.maximum(typical[a], typical[b])
    )
    graph_z = np.maximum(np.minimum(fall, 3) * np.sqrt(_SCALE / 2), cut_z)
    mixing = mutual[a, b, 0] / (RANKS[0] * np.minimum(sizes[a], sizes[b]))
    borders = []
    for pair, groups in enumerate(zip(names[a].tolist(), names[b].tolist(), strict=True)):
        z, depth = max((dips.z[pair], dips.depth[pair]), (graph_z[pair], np.exp(-fall[pair])))
        kind: Literal["gap", "valley", "none"] = "valley" if z > CLEAR_Z else "none"
        # With many rows few links cross any border, so unmixed groups must show a valley too.
        is_unmixed = mixing[pair] <= GAP_MIXING and (
            depth <= 2 * GAP_DEPTH or cut_z[pair] > CLEAR_Z
        )
        if not mutual[a[pair], b[pair], 1] and min(sizes[a[pair]], sizes[b[pair]]) > RANKS[0]:
            kind, depth = "gap", 0.0
        elif kind == "valley" and (depth <= GAP_DEPTH or is_unmixed):
            kind = "gap"
        borders.append(Border(groups, round(float(depth), 6), round(float(z), 4), kind))
    return sorted(borders, key=lambda border: (_KINDS.index(border.kind), border.z))


def structure_of(borders: list[Border]) -> Structure:
    """Of a partition that is known to hold groups."""
    return "separated" if all(border.kind == "gap" for border in borders) else "overlapping"
