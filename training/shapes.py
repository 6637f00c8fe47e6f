"""Random scenes of curves, patches and blobs in two or three columns."""

import numpy as np
from scipy.spatial import KDTree

from training.measurements import log_uniform

_POINTS = 4000  # of a figure, before it is thinned to its share of the rows


def _curve(rng):
    """A path whose curvature drifts: segments, arcs, rings, waves, spirals and corners."""
    t = np.linspace(0, 1, _POINTS)
    kind = rng.integers(5)
    heading = [
        0 * t,
        2 * np.pi * t * rng.choice([rng.uniform(0.25, 0.9), 1]),
        rng.uniform(0.5, 1.4) * np.sin(t * rng.uniform(5, 20)),
        rng.uniform(6, 16) * np.sqrt(t + 0.02),
        np.cumsum(rng.choice([-1.57, 1.57, 2.3, -2.3], 4))[(t * rng.uniform(1.5, 3.9)).astype(int)],
    ][kind]
    path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    path -= path[0] if kind == 3 else path.mean(axis=0)
    path /= np.abs(path).max()
    places = [t, t, t, t ** rng.uniform(1.2, 2.2), np.sort(rng.beta(2.5, 2.5, _POINTS))][
        rng.integers(5)
    ]
    path = path[(places * (_POINTS - 1)).astype(int)]
    width = log_uniform(rng, 0.004, 0.16 if kind in (0, 1, 4) else 0.05)
    across = (
        rng.normal(size=path.shape) if rng.random() < 0.6 else rng.uniform(-1.7, 1.7, path.shape)
    )
    return path + width * across


def _patch(rng):
    points, kind = rng.uniform(-1, 1, (2 * _POINTS, 2)), rng.integers(4)
    if kind == 0:
        points = points[np.hypot(*points.T) < 1]
    elif kind == 1:
        points = points[points.sum(axis=1) < rng.uniform(0.1, 1.5)]
    elif kind == 2:
        points = rng.normal(0, 0.4, points.shape)
    return points[:_POINTS] * [1, rng.choice([1, 1, log_uniform(rng, 0.12, 1)])]


def _turned(points, angle):
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _next_figure(rng, last, step):
    """A new figure anywhere, or the last one turned, grown and moved by `step`."""
    if last is not None and step is not None:
        angle, growth, shift = step
        return _turned(last, angle) * growth + shift
    points = (_curve if rng.random() < 0.55 else _patch)(rng)
    place = 0 if last is None else last.mean(axis=0) + rng.normal(0, rng.choice([0.1, 0.8, 1.3]), 2)
    return (
        log_uniform(rng, 0.25, 1.6) * _turned(points, rng.choice([0, rng.uniform(0, 6.3)])) + place
    )


def _step(rng, k):
    steps = [
        (2 * np.pi / max(k, 2), 1, np.zeros(2)),
        (0, rng.choice([rng.uniform(0.3, 0.8), rng.uniform(1.2, 2.2)]), np.zeros(2)),
        (rng.choice([0, np.pi]), 1, rng.normal(0, 0.4, 2)),
    ]
    return steps[rng.integers(3)]


def scene(rng, is_one):
    k = 1 if is_one else round(log_uniform(rng, 1.7, 11))
    density, variety = log_uniform(rng, 50, 1100), rng.choice([0.1, 0.5, 0.8])
    is_pattern, is_regular = rng.random() < 0.4, rng.random() < 0.2
    parts, last, step = [], None, None
    closest = log_uniform(rng, 0.6, 3)  # the gap to keep, in typical spacings
    for _ in range(120):
        if len(parts) == k:
            break
        if step is None and rng.random() < (1 if is_pattern else 0.15):
            step = _step(rng, k)
        figure = _next_figure(rng, last, step)
        count = int(np.clip(density * np.exp(rng.normal(0, variety)), 20, 2000))
        rows = (
            np.linspace(0, len(figure) - 1, count).astype(int)
            if is_regular
            else rng.permutation(len(figure))
        )
        points = figure[rng.permutation(rows[:count])]
        if all(_is_clear(points, other, closest) for other in parts):
            parts.append(points)
            last = figure
        else:
            step = None
    X, labels = np.vstack(parts), np.repeat(np.arange(len(parts)) + 1, [len(p) for p in parts])
    if rng.random() < 0.25:  # evenly spaced, as if drawn by hand
        spacing = np.median(KDTree(X).query(X, 2)[0][:, 1])
        kept = np.ones(len(X), bool)
        kept[KDTree(X).query_pairs(0.9 * spacing, output_type="ndarray")[:, 1]] = False
        X, labels = X[kept], labels[kept]
    if rng.random() < 0.3:
        pad = rng.uniform(0, 0.15) * np.ptp(X, axis=0)
        noise = rng.uniform(
            X.min(axis=0) - pad, X.max(axis=0) + pad, (int(len(X) * rng.uniform(0.02, 0.2)), 2)
        )
        X, labels = np.vstack([X, noise]), np.r_[labels, np.zeros(len(noise), int)]
    if rng.random() < 0.15:
        extra = rng.integers(1, 4)
        lifted = np.sin(X @ rng.normal(0, 0.7, (2, extra)) + rng.normal(size=extra))
        X = np.column_stack([X, lifted + rng.normal(0, log_uniform(rng, 0.02, 0.2), lifted.shape)])
    return X, labels


def _is_clear(first, second, closest):
    """Whether all but a few rows of each figure lie far from the other, for their own spacing."""
    trees = KDTree(first), KDTree(second)
    for points, own, other in ((first, *trees), (second, *trees[::-1])):
        spacing = np.median(own.query(points[:60], 5)[0][:, -1])
        if np.quantile(other.query(points)[0], 0.01) < closest * spacing:
            return False
    return True
