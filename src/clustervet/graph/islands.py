"""Islands: the finest partition in which every border runs through thin or empty space.

At each scale, dense basins are merged from the densest contact down, unless their border is real.
Each island is then searched again by itself, since its own gaps may show at another scale.
"""

import heapq
import math
from functools import partial

import numpy as np

from clustervet.graph.contacts import CORRIDOR_MARGIN, Contact, Side, find_contacts, rule_on
from clustervet.graph.neighbourhood import LINK_RANK, Neighbourhood
from clustervet.kernels.basins import grow_basins
from clustervet.rows.pool import thread_map

SCALES = (4, 8, 16, 32, 64)  # neighbours that make up one estimate of density
SMALLEST_ISLAND = 8


def find_islands(
    Z: np.ndarray, near: Neighbourhood | None = None, margin: float = CORRIDOR_MARGIN
) -> np.ndarray:
    """Labels 0, 1, ... for the rows of `Z` (n, d). Stray rows join the island nearest to them."""
    labels = np.zeros(len(Z), np.int64)
    if len(Z) < 2.5 * SMALLEST_ISLAND:
        return labels
    near = near or Neighbourhood.of(Z)

    def search_within(rows: np.ndarray) -> np.ndarray:
        bar = max(margin, CORRIDOR_MARGIN) + math.log(len(Z) / len(rows))  # as for the whole table
        return find_islands(Z[rows], margin=bar)

    for scale in SCALES:
        if scale <= len(Z) // 4 and (parts := _islands_at(near, scale, margin)).any():
            members = [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]
            count = 0
            for rows, inner in zip(members, thread_map(search_within, members), strict=True):
                labels[rows], count = count + inner, count + inner.max() + 1
            break
    return labels


def smallest_at(scale: int) -> int:
    return max(SMALLEST_ISLAND, scale // 2)


def _islands_at(near: Neighbourhood, scale: int, margin: float) -> np.ndarray:
    basins, sides = _basins(near, scale)
    # Every pair of basins is a chance to be fooled, so the bar is that of all the rows.
    bar, dimension = math.log(len(basins)) + margin, near.dimension(scale)
    rule = partial(
        rule_on, scale=scale, dimension=dimension, scatter=near.scatter, corridor_bar=bar
    )
    owner = np.arange(len(sides))
    touching: list[dict[int, Contact]] = [{} for _ in sides]
    queue: list[tuple[float, float, int, int]] = []

    def record(a: int, b: int, contact: Contact) -> None:
        touching[a][b], touching[b][a] = contact, contact.reversed()
        heapq.heappush(queue, (contact.saddle, contact.far_saddle, a, b))

    for (a, b), contact in find_contacts(near, basins, scale).items():
        record(a, b, contact)
    while queue:
        *_, a, b = heapq.heappop(queue)
        if b not in touching[a]:
            continue
        is_large = min(sides[a].size, sides[b].size) >= smallest_at(scale)
        if is_large and rule(touching[a][b], sides[a], sides[b]).real:
            continue
        if len(touching[a]) < len(touching[b]):
            a, b = b, a
        owner[owner == b], sides[a] = a, sides[a].join(sides[b])
        for other, contact in touching[b].items():
            del touching[other][b]
            if other != a:
                record(
                    a, other, touching[a][other].join(contact) if other in touching[a] else contact
                )
        touching[b] = {}
    return np.unique(owner, return_inverse=True)[1][basins]


def _basins(near: Neighbourhood, scale: int) -> tuple[np.ndarray, list[Side]]:
    radii, n = near.log_radii(scale), len(near.positions)
    basin, parent, size, founder = (
        np.full(n, -1),
        np.arange(n),
        np.zeros(n, np.int64),
        np.full(n, -1),
    )
    # Mutual neighbours share a radius, so round away the noise that would order them by chance.
    order = np.argsort(np.round(radii, 9), kind="stable")
    grow_basins(
        order,
        near.positions,
        min(scale, LINK_RANK),
        smallest_at(scale),
        basin,
        parent,
        size,
        founder,
    )
    roots, labels = np.unique(basin, return_inverse=True)
    peaks = np.where(founder[roots] >= 0, radii[founder[roots]], math.inf)
    columns = size[roots], peaks, np.bincount(labels, near.thinness)
    return labels, [
        Side(*side) for side in zip(*(column.tolist() for column in columns), strict=True)
    ]
