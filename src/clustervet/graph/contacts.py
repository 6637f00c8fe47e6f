"""Is the place where two sets of rows meet a real border? Two tests on the neighbour graph.

A *valley*: the densest crossing is far thinner than both sides. A *corridor*: many rows face each
other across the border, yet almost none of them are close neighbours.
"""

import math
from typing import NamedTuple

import numpy as np

from clustervet.graph.neighbourhood import LINK_RANK, Neighbourhood

CLOSE_RANKS = (5, 10, 16)
RANKS = np.array([*CLOSE_RANKS, *(4 * rank for rank in CLOSE_RANKS)])

VALLEY_DEPTH = 0.4  # the most density that a valley may have, against the lower peak
VALLEY_Z = 3.0  # on a sheet, where a crossing has many ways round a chance hole
CURVE_Z = 5.0  # along a curve, where it has none
CORRIDOR_FILL = 0.1  # the most close links that a corridor may have, against those expected
CORRIDOR_MARGIN = 2.0  # nats, on top of the log of the number of rows


class Side(NamedTuple):
    """A set of rows."""

    size: int
    peak: float  # log radius at which its densest few rows hang together
    thinness: float  # summed over its rows

    def join(self, other: "Side") -> "Side":
        return Side(
            self.size + other.size, min(self.peak, other.peak), self.thinness + other.thinness
        )


class Contact(NamedTuple):
    """The links between two sets of rows."""

    saddle: float  # log radius of the densest short link; infinite if there is none
    far_saddle: float  # the same, for links of any rank
    links: np.ndarray  # (2, RANKS): links of at most each rank, one way and the other

    def join(self, other: "Contact") -> "Contact":
        saddles = min(self.saddle, other.saddle), min(self.far_saddle, other.far_saddle)
        return Contact(*saddles, self.links + other.links)

    def reversed(self) -> "Contact":
        return self._replace(links=self.links[::-1])


class Ruling(NamedTuple):
    depth: float  # density at the border over density at the lower peak
    z: float
    real: bool
    empty: bool = False  # a corridor, or no close links at all


def find_contacts(
    near: Neighbourhood, labels: np.ndarray, scale: int
) -> dict[tuple[int, int], Contact]:
    """The contact of each pair of labels (a < b) that any link joins. Noise joins none."""
    across = labels[near.positions]
    rows, ranks = np.nonzero((across != labels[:, None]) & (across >= 0) & (labels >= 0)[:, None])
    others, radii, count = near.positions[rows, ranks], near.log_radii(scale), labels.max() + 1
    a, b = labels[rows], labels[others]
    pairs, which = np.unique(np.minimum(a, b) * count + np.maximum(a, b), return_inverse=True)
    levels = np.maximum(np.maximum(radii[rows], radii[others]), near.log_distances[rows, ranks])
    saddles = np.full((2, len(pairs)), np.inf)
    short = (ranks < LINK_RANK) | (scale <= LINK_RANK)
    np.minimum.at(saddles[0], which[short], levels[short])
    np.minimum.at(saddles[1], which, levels)
    cells = (2 * which + (a > b)) * len(RANKS) + np.searchsorted(RANKS, ranks + 1)
    links = np.bincount(cells, minlength=len(pairs) * 2 * len(RANKS)).reshape(-1, 2, len(RANKS))
    return {
        divmod(int(pair), int(count)): Contact(saddle, far_saddle, counts)
        for pair, saddle, far_saddle, counts in zip(
            pairs, *saddles.tolist(), links.cumsum(axis=2), strict=True
        )
    }


def rule_on(
    contact: Contact,
    a: Side,
    b: Side,
    scale: int,
    dimension: float,
    scatter: float,
    corridor_bar: float,
) -> Ruling:
    """Whether chance, in one unbroken group, could have left this border.

    `corridor_bar` is the surprise, in nats, that a corridor must exceed.
    """
    saddle = contact.saddle if contact.saddle < math.inf else contact.far_saddle
    drop = max(0.0, dimension * (saddle - max(a.peak, b.peak)))
    z = drop * math.sqrt(scale / 2) / scatter
    curve_likeness = min(1.0, max(0.0, 2 - (a.size + b.size) / max(a.thinness + b.thinness, 1e-9)))
    fill, surprise = _corridor(contact.links)
    apart = not contact.links[:, len(CLOSE_RANKS) - 1].any()
    if apart or surprise > corridor_bar:
        return Ruling(0.0 if apart else fill, max(z, math.sqrt(2 * surprise)), True, True)
    bar = VALLEY_Z + (CURVE_Z - VALLEY_Z) * curve_likeness
    return Ruling(math.exp(-drop), z, math.exp(-drop) < VALLEY_DEPTH and z > bar)


def _corridor(links: np.ndarray) -> tuple[float, float]:
    """Close links as a share of those expected, and the Poisson surprise at that, in nats."""
    mutual, best = links.min(axis=0).tolist(), (1.0, 0.0)
    for place, rank in enumerate(CLOSE_RANKS):
        # Links across a plain cut grow with the square of the rank at most, and come in bunches.
        bunch = rank / 4
        seen, expected = mutual[place] / bunch, mutual[place + len(CLOSE_RANKS)] / 16 / bunch
        if seen < CORRIDOR_FILL * expected:
            surprise = expected - seen + (seen * math.log(seen / expected) if seen else 0.0)
            best = max(best, (seen / expected, surprise), key=lambda found: found[1])
    return best
