"""Whether a misfit puts the groups in doubt, judged on the graph of the rows' neighbours.

Groups that stand apart are found by a model of almost any shape, so its misfit is no matter. It
does matter if a border runs through dense rows while an emptier one lies nearby; if one group holds
two separate clouds; or if the groups overlap, so that only the model's shape places the borders.

Cuts are found by diffusing a signal over the graph and sweeping along its order (Andersen, Chung
and Lang, 2006): it levels out everywhere but across a bottleneck.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from clustervet.checks.predictive.neighbours import neighbour_graph
from clustervet.checks.predictive.records import Concern

MOST_ROWS = 600
_NEIGHBOURS = 8
_RESTART = 5e-4  # the diffusion's chance of going back to its start, at each step
_SMALLEST_PIECE, _FEWEST_IN_PIECE = 0.06, 8  # a share of all the rows, and a count
_MOST_MOVED = 0.7  # of the smaller side of a border: to merge two groups is not to move it
_EMPTIER = 0.4  # how much emptier a real border can be made, over a simulated one
_BOTTLENECK = 0.12  # conductance of a real group's thinnest cut, over that of a simulated one's
_LARGE_MISFIT = 0.1  # the share of rows misplaced
_OVERLAP = 0.2  # the share of a row's neighbours that are in another group
_DIRECTIONS = 4


class _Graph(NamedTuple):
    """Each edge is listed in both directions."""

    tails: np.ndarray
    heads: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, labels: np.ndarray) -> "_Graph | None":
        """Among the distinct rows that are not noise, unless they are too few."""
        points, first = np.unique(points[labels >= 0], axis=0, return_index=True)
        if len(points) < 4:
            return None
        ends = neighbour_graph(points, min(_NEIGHBOURS, len(points) // 4)).nonzero()
        return cls(np.concatenate(ends), np.concatenate(ends[::-1]), labels[labels >= 0][first])

    @property
    def crossing(self) -> np.ndarray:
        return self.labels[self.tails] != self.labels[self.heads]

    @property
    def smallest_piece(self) -> float:
        return max(_FEWEST_IN_PIECE, _SMALLEST_PIECE * len(self.labels))

    def diffused(self, signals: np.ndarray) -> np.ndarray:
        n = len(self.labels)
        system = -np.bincount(self.tails * n + self.heads, minlength=n * n).reshape(n, n) * 1.0
        degrees = np.maximum(-system.sum(axis=1), 1)
        np.fill_diagonal(system, degrees * (1 + _RESTART))
        return solve(system, signals * degrees[:, None], assume_a="pos", check_finite=False)

    def cuts(self, order: np.ndarray) -> np.ndarray:
        """The edges that leave the first 1, 2, … n rows in `order`."""
        ranks = np.argsort(order)
        leaving = np.sign(ranks[self.heads] - ranks[self.tails])
        return np.bincount(ranks[self.tails], leaving, len(order)).cumsum()


def find_concern(
    real: tuple[np.ndarray, np.ndarray],
    simulated: tuple[np.ndarray, np.ndarray] | None,
    size: float,
    rng: np.random.Generator,
) -> Concern | None:
    """`real` and `simulated` are each points (n, r) and their groups (n,), with −1 for noise.

    Without `simulated`, no cuts are sought. `size` is that of the misfit.
    """
    if (graph := _Graph.of(*real)) is None:
        return None
    if simulated is not None and (null := _Graph.of(*simulated)) is not None:
        if _emptiest_border(graph) < _EMPTIER * _emptiest_border(null):
            return "border"
        if _thinnest_cut(graph, rng) < _BOTTLENECK * _thinnest_cut(null, rng) < np.inf:
            return "split"
    return "overlap" if size >= _LARGE_MISFIT and graph.crossing.mean() >= _OVERLAP else None


def _emptiest_border(graph: _Graph) -> float:
    """The least share of its border's edges that a group keeps if a sizeable piece moves."""
    members, least = graph.labels[:, None] == np.unique(graph.labels), 1.0
    if members.shape[1] < 2:
        return least
    for inside, signal in zip(members.T, graph.diffused(members).T, strict=True):
        order = np.argsort(-signal)
        kept, taken = inside[order].cumsum(), np.arange(1, len(order) + 1)
        moved = inside.sum() + taken - 2 * kept
        most = _MOST_MOVED * min(inside.sum(), (~inside).sum())
        allowed = (moved >= graph.smallest_piece) & (moved < most)
        own = np.count_nonzero(inside[graph.tails] & graph.crossing)
        least = ((graph.cuts(order) + 1) / (own + 1)).min(initial=least, where=allowed)
    return float(least)


def _thinnest_cut(graph: _Graph, rng: np.random.Generator) -> float:
    """The least conductance of a cut that leaves a sizeable piece of one group on either side."""
    within, n = ~graph.crossing, len(graph.labels)
    graph = _Graph(graph.tails[within], graph.heads[within], graph.labels)
    degrees, sizes = np.bincount(graph.tails, minlength=n), np.bincount(graph.labels)
    ends = np.repeat(np.cumsum(sizes), sizes)  # of each position's group, when sorted by group
    starts, taken = ends - np.repeat(sizes, sizes), np.arange(1, n + 1)
    sizeable, thinnest = np.minimum(taken - starts, ends - taken) >= graph.smallest_piece, np.inf
    for signal in graph.diffused(rng.standard_normal((n, _DIRECTIONS))).T:
        order = np.lexsort([signal, graph.labels])
        volumes = np.r_[0, degrees[order].cumsum()]
        smaller = np.minimum(volumes[1:] - volumes[starts], volumes[ends] - volumes[1:])
        conductances = (graph.cuts(order) + 1) / np.maximum(smaller, 1)
        thinnest = conductances.min(initial=thinnest, where=sizeable)
    return float(thinnest)
