"""The borders of one partition, named: gap, valley or none."""

from typing import Literal

import numpy as np
from scipy.special import ndtri

from clustervet.decision.candidates import Search
from clustervet.decision.evidence.columns import information
from clustervet.decision.records import Border, Structure
from clustervet.graph.dips import Moments
from clustervet.graph.neighbours import RANKS, sparse_cut_z
from clustervet.graph.partitions import Partitions
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.spec import MixtureSpec

GAP_SEPARATION = 4.6  # deviations between equal Gaussians, at which 1% of their rows stray
GAP_DEPTH = 0.15  # of the valley between those
GAP_MIXING = 0.01  # of the smaller group's links to its nearest neighbours
CLEAR_Z = 2.5
_SCALE = 16
_KINDS: tuple[Literal["none", "valley", "gap"], ...] = ("none", "valley", "gap")


def survey_borders(search: Search, labels: np.ndarray) -> list[Border]:
    """A border for each pair of groups that lie side by side, from the weakest to the clearest."""
    names, labels = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        return []
    if search.view.has_categories:
        return _weakest_first(_between_classes(search, labels, names))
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
        # A few rows decide the depth, where all of them measure the separation.
        is_unmixed |= dips.separation[pair] >= GAP_SEPARATION and depth <= 2 * GAP_DEPTH
        if not mutual[a[pair], b[pair], 1] and min(sizes[a[pair]], sizes[b[pair]]) > RANKS[0]:
            kind, depth = "gap", 0.0
        elif kind == "valley" and (depth <= GAP_DEPTH or is_unmixed):
            kind = "gap"
        borders.append(Border(groups, round(float(depth), 6), round(float(z), 4), kind))
    return _weakest_first(borders)


def _between_classes(search: Search, labels: np.ndarray, names: np.ndarray) -> list[Border]:
    """Levels leave gaps everywhere, so ask how often latent classes confuse two groups.

    The most telling column is hidden, as its levels alone would part them perfectly.
    """
    assert search.view.typed
    Z, k = search.view.typed.Z, len(names)
    fit = fit_mixture(search.typed_table(Z), MixtureSpec(k, "EEI"), start=labels, max_iter=0)
    told = information(Z, np.array(search.types[1]), Partitions.of([labels]))[0]
    is_hidden = (np.arange(len(told)) == told.argmax()) & (np.array(search.types[1]) > 0)
    shares = (
        np.full((len(Z), k), 1 / k)
        if fit.failure
        else fit.responsibilities(np.where(is_hidden, np.nan, Z))
    )
    confused = np.array([shares[labels == group].mean(axis=0) for group in range(k)])
    rates = np.maximum(confused / (confused + confused.diagonal()[:, None]), 1e-9)
    rates = (rates + rates.T) / 2 * (1 - np.eye(k))
    nearest, sizes = np.eye(k, dtype=bool)[rates.argmax(axis=1)], np.bincount(labels)
    borders = []
    for a, b in zip(
        *np.nonzero(np.triu(nearest | nearest.T | (rates > GAP_MIXING), 1)), strict=True
    ):
        # That of two Gaussians which are confused as often. Soft counts run half as high again.
        depth = min(2 * np.exp(-(ndtri(rates[a, b] / 1.5) ** 2) / 2), 1.0)
        z = np.sqrt(min(sizes[a], sizes[b]) / 2) * (1 - np.sqrt(depth))
        kind = _KINDS[2 if depth <= GAP_DEPTH else int(z > CLEAR_Z)]
        borders.append(
            Border((int(names[a]), int(names[b])), round(float(depth), 6), round(float(z), 4), kind)
        )
    return borders


def _weakest_first(borders: list[Border]) -> list[Border]:
    return sorted(borders, key=lambda border: (_KINDS.index(border.kind), border.z))


def structure_of(borders: list[Border]) -> Structure:
    """Of a partition that is known to hold groups."""
    return "separated" if all(border.kind == "gap" for border in borders) else "overlapping"
