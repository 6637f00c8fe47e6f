"""How each group meets its nearest neighbour: along their discriminant, and in the graph."""

from typing import NamedTuple

import numpy as np

from clustervet.decision.evidence.likelihood import Columns
from clustervet.graph.dips import Moments
from clustervet.graph.neighbours import RANKS, NeighbourGraph, sparse_cut_z
from clustervet.graph.partitions import Partitions

_SCALES = (4, 24)


class Strengths(NamedTuple):
    """For each of G groups, a `partner` in its partition, and how clear their border is."""

    partner: np.ndarray
    values: np.ndarray


def dip_borders(moments: Moments) -> dict[str, Strengths]:
    partner = moments.nearest
    depth, z, separation = moments.dips(np.arange(len(partner)), partner)
    measures = {
        "dip_z": np.log1p(z),
        "dip": -np.log(depth + 0.02),
        "separation": np.log1p(separation),
    }
    return {name: Strengths(partner, values) for name, values in measures.items()}


def graph_evidence(
    graph: NeighbourGraph, partitions: Partitions
) -> tuple[Columns, dict[str, Strengths]]:
    (n, m), owner, siblings = graph.positions.shape, partitions.owner, partitions.siblings
    groups = np.arange(len(owner))
    back = siblings, (groups - partitions.firsts[owner])[:, None]
    is_other = siblings != groups[:, None]
    pairs = {}
    for scale in _SCALES:
        links, saddles, peaks, sizes = graph.contacts(partitions, scale)
        lower_peaks = np.maximum(peaks[:, None], peaks[siblings])
        pairs[f"valley_{scale}"] = np.log1p(
            graph.valley_depth(np.minimum(saddles, saddles[back]), lower_peaks)
        )
        # A flat-topped group's peak is chance, so compare the saddle with its typical row too.
        typical = partitions.sums(graph.log_radii(scale)) / sizes
        rise = np.minimum(saddles, saddles[back]) - np.maximum(typical[:, None], typical[siblings])
        pairs[f"saddle_{scale}"] = np.arcsinh(np.minimum(graph.dimension * rise, 8))
    mutual, smaller = np.minimum(links, links[back]), np.minimum(sizes[:, None], sizes[siblings])
    pairs["conductance"] = -np.log((links + links[back])[..., 1] / (16 * smaller) + 1e-3)
    pairs["sparse_cut"] = np.arcsinh(sparse_cut_z(mutual)) + 3 * (mutual[..., 2] == 0)
    pairs["links"] = -np.log(mutual[..., 1] + 0.5)
    pairs["far_links"] = -np.log(mutual[..., 2:].sum(axis=2) + 0.5)
    strengths = {}
    for name, values in pairs.items():
        weakest = np.where(is_other, values, np.inf).argmin(axis=1)
        strengths[name] = Strengths(siblings[groups, weakest], values[groups, weakest])
    leaving = links.sum(axis=1) / np.minimum(RANKS, m)
    cuts, chance = partitions.total(leaving) / n, 1 - partitions.mean(sizes / n)
    modularity = chance - cuts[:, 2]
    return {
        "cut_close": np.log(cuts[:, 0] / chance + 1e-3),
        "cut_far": np.log(cuts[:, -1] / chance + 1e-3),
        "cut_worst": partitions.most(leaving[:, 1] / sizes),
        "modularity": modularity,
        "modularity_behind": np.sqrt(modularity.max() - modularity),
    }, strengths


def border_evidence(partitions: Partitions, strengths: dict[str, Strengths]) -> Columns:
    """The weakest border, the typical one and the clearest."""
    columns = {}
    for name, (_, values) in strengths.items():
        columns[f"{name}_least"], columns[f"{name}_most"] = (
            partitions.least(values),
            partitions.most(values),
        )
        columns[f"{name}_mean"] = partitions.mean(values)
    return columns
