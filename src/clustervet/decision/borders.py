"""The borders of any partition: gap, valley or none. `select` and `check` both judge by these."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from clustervet.checks.stability import cross_table
from clustervet.decision.records import Border, Structure
from clustervet.graph.contacts import (
    CORRIDOR_MARGIN,
    Contact,
    Ruling,
    Side,
    find_contacts,
    rule_on,
)
from clustervet.graph.dips import NO_DIP, Dip, dip_between, find_dips
from clustervet.graph.islands import SCALES, smallest_at
from clustervet.graph.merging import BLOBS_Z
from clustervet.graph.neighbourhood import Neighbourhood

GAP_DEPTH = 0.15  # equal round Gaussians get this deep at 4.6 deviations, where 1% of rows stray
GAP_MIXING = 0.01  # of the smaller group's links to its five nearest neighbours


def survey_borders(Z: np.ndarray, near: Neighbourhood, labels: np.ndarray) -> list[Border]:
    """A border for each pair of groups that lie side by side, from the weakest to the clearest."""
    members = {
        int(label): np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])
    }
    if len(members) < 2:
        return []
    scales = [scale for scale in SCALES if scale <= len(Z) // 4] or SCALES[:1]
    contacts = [find_contacts(near, labels, scale) for scale in scales]
    rulings: dict[tuple[int, int], list[Ruling]] = {pair: [] for pair in contacts[0]}
    for scale, found in zip(scales, contacts, strict=True):
        sides, dimension = _sides(near, members, scale), near.dimension(scale)
        for (a, b), contact in found.items():
            if a in sides and b in sides:
                bar = math.log(sides[a].size + sides[b].size) + CORRIDOR_MARGIN
                ruling = rule_on(contact, sides[a], sides[b], scale, dimension, near.scatter, bar)
                rulings[a, b].append(ruling)
    pairs = _side_by_side(Z, members, contacts[0])
    borders = [
        _border(
            (a, b),
            dip_between(Z[members[a]], Z[members[b]]),
            rulings.get((a, b), []),
            contacts[0].get((a, b)),
            min(len(members[a]), len(members[b])),
        )
        for a, b in pairs
    ]
    return _weakest_first(borders)


def with_local_dips(
    borders: list[Border], Z: np.ndarray, near: Neighbourhood, labels: np.ndarray, parts: np.ndarray
) -> list[Border]:
    """A valley between two sprawling groups may show only between the `parts` that meet there."""
    owners = cross_table(parts, labels)[1:].argmax(axis=1) - 1
    weakest: dict[tuple[int, ...], Dip] = {}
    for pair, dip in find_dips(Z, near, parts, parts >= 0).items():
        groups = tuple(sorted(owners[list(pair)].tolist()))
        weakest[groups] = min(dip, weakest.get(groups, dip), key=lambda each: each.z)
    local = [weakest.get(border.groups, NO_DIP) for border in borders]
    return _weakest_first(
        Border(border.groups, float(dip.depth), dip.z, "valley")
        if border.kind == "none" and dip.z > BLOBS_Z
        else border
        for border, dip in zip(borders, local, strict=True)
    )


def structure_of(borders: list[Border]) -> Structure:
    """Of a partition that is known to hold groups."""
    return "separated" if all(border.kind == "gap" for border in borders) else "overlapping"


def _weakest_first(borders: Iterable[Border]) -> list[Border]:
    return sorted(borders, key=lambda b: (("none", "valley", "gap").index(b.kind), round(b.z, 6)))


def _sides(near: Neighbourhood, members: dict[int, np.ndarray], scale: int) -> dict[int, Side]:
    radii, few = near.log_radii(scale), smallest_at(scale)
    return {
        label: Side(len(rows), np.sort(radii[rows])[few - 1], near.thinness[rows].sum())
        for label, rows in members.items()
        if len(rows) >= few
    }


def _side_by_side(
    Z: np.ndarray, members: dict[int, np.ndarray], contacts: dict[tuple[int, int], Contact]
) -> list[tuple[int, int]]:
    """Pairs with close links both ways, and as many of the nearest others as join all groups."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    pairs = {pair for pair, contact in contacts.items() if contact.links[:, 1].all()}
    names, centres = list(members), np.array([Z[rows].mean(axis=0) for rows in members.values()])
    tree = minimum_spanning_tree(1 + np.linalg.norm(centres[:, None] - centres, axis=2))
    pairs |= {(names[min(ends)], names[max(ends)]) for ends in zip(*tree.nonzero(), strict=True)}
    return sorted(pairs)


def _border(
    pair: tuple[int, int], dip: Dip, rulings: list[Ruling], contact: Contact | None, size: int
) -> Border:
    found = [(ruling.depth, ruling.z) for ruling in rulings if ruling.real]
    if dip.z > BLOBS_Z:
        found.append(dip)
    close_links = 0 if contact is None else contact.links[:, 0].min()
    kind: Literal["gap", "valley", "none"] = "valley"
    if contact is None or not contact.links[:, 1].any():  # not even small groups touch by chance
        return Border(pair, 0.0, max([dip.z, *(ruling.z for ruling in rulings)]), "gap")
    if not found:
        return Border(pair, float(dip.depth), dip.z, "none")
    depth, z = max(found, key=lambda evidence: evidence[1])
    empty = any(ruling.empty for ruling in rulings)
    # With many rows few links cross any border, so unmixed groups must show a deep valley too.
    unmixed = close_links <= GAP_MIXING * 5 * size and depth <= 2 * GAP_DEPTH
    if empty or unmixed or depth <= GAP_DEPTH:
        kind = "gap"
    return Border(pair, float(depth), float(z), kind)
