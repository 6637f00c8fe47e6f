"""A force layout of the nearest-neighbour graph: a map for rows with many columns."""

import numpy as np

from clustervet.rows.distances import nearest_neighbours

_NEIGHBOURS = 10
_STEPS = 120
_REPELLERS = 8  # rows, drawn afresh at each step, that push each row away
_LONGEST_MOVE = 1.0


def neighbour_layout(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Places (n, 2) at which neighbours among `points` (n, d) lie close. It sees no labels."""
    n, rng = len(points), np.random.default_rng(0)
    near = nearest_neighbours(points, min(_NEIGHBOURS, n - 1))[1]
    # A place is a complex number, so that one operation moves both of its coordinates.
    places = start[:, 0] + 1j * start[:, -1]
    places = 4 * places / (places.std() or 1) + 0.01 * np.exp(2j * np.pi * rng.random(n))
    for step in range(_STEPS):
        pull = places[near] - places[:, None]
        pull /= 1 + _squared(pull)
        back = (np.bincount(near.ravel(), part.ravel(), n) for part in (pull.real, pull.imag))
        force = (pull.sum(axis=1) - next(back) - 1j * next(back)) / near.shape[1]
        push = places[:, None] - places[rng.integers(n, size=(n, _REPELLERS))]
        distances = _squared(push)
        force += (push / ((0.1 + distances) * (1 + distances))).sum(axis=1) * (5 / _REPELLERS)
        places += force / np.maximum(np.abs(force) / _LONGEST_MOVE, 1) * (1 - step / _STEPS)
    return np.column_stack([places.real, places.imag])


def _squared(offsets: np.ndarray) -> np.ndarray:
    return offsets.real**2 + offsets.imag**2
