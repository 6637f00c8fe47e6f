"""Tables with a known answer, drawn afresh from a seed.

Each generator returns (X, labels). A label of -1 marks a stray row that belongs to no group.
"""

import numpy as np
from scipy import special, stats


def _stack(parts):
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _with_strays(rng, X, labels, share, margin=0.1):
    pad = margin * np.ptp(X, axis=0)
    strays = rng.uniform(X.min(0) - pad, X.max(0) + pad, (int(share * len(X)), X.shape[1]))
    return np.vstack([X, strays]), np.r_[labels, np.full(len(strays), -1)]


def _arc(rng, n, radius, width, start=0.0, turns=1.0, centre=(0, 0)):
    angle = 2 * np.pi * (start + turns * rng.random(n))
    return radius * np.c_[np.cos(angle), np.sin(angle)] + rng.normal(centre, width, (n, 2))


def _disc(rng, n, radius, centre):
    return _arc(rng, n, radius, 0) * np.sqrt(rng.random((n, 1))) + centre


def moons(rng, n):
    width = rng.uniform(0.04, 0.1)
    return _stack(
        [_arc(rng, n // 2, 1, width, 0, 0.5), _arc(rng, n // 2, 1, width, 0.5, 0.5, (1, 0.5))]
    )


def rings(rng, n):
    return _stack([_arc(rng, n * r // 6, r, 0.09) for r in (1, 2, 3)])


def ring_in_noise(rng, n):
    parts = [_arc(rng, n // 2, 4, 0.2), rng.normal(0, 0.6, (n // 2, 2))]
    return _with_strays(rng, *_stack(parts), 0.06)


def spirals(rng, n):
    def arm(sign):
        angle = np.sqrt(rng.uniform(0.02, 1, n // 2)) * 3 * np.pi
        curve = sign * angle[:, None] * np.c_[np.cos(angle), np.sin(angle)]
        return curve + rng.normal(0, 0.15, curve.shape)

    return _stack([arm(1), arm(-1)])


def links(rng, n):
    flat, upright = (np.c_[_arc(rng, n // 2, 1, 0), np.zeros(n // 2)] for _ in range(2))
    X, labels = _stack([flat, upright[:, [0, 2, 1]] + [1, 0, 0]])
    return X + rng.normal(0, 0.07, X.shape), labels


def bars(rng, n):
    count = rng.integers(3, 6)
    return _stack(
        [rng.uniform([0, 1.6 * i], [6, 1.6 * i + 1], (n // count, 2)) for i in range(count)]
    )


def bars_in_noise(rng, n):
    return _with_strays(rng, *bars(rng, n), 0.1)


def face(rng, n):
    eyes = [rng.normal([x, 1.5], 0.25, (n // 8, 2)) for x in (-1.5, 1.5)]
    return _stack([*eyes, _arc(rng, n // 4, 2.3, 0.1, 0.58, 0.34), _arc(rng, n // 2, 4.3, 0.1)])


def touching_discs(rng, n):
    return _stack([_disc(rng, n // 3, 1, centre) for centre in ([0, 0], [2.1, 0], [4.6, 1])])


def grid_of_blobs(rng, n):
    k = int(min(rng.integers(9, 36), n // 40))
    side = int(np.ceil(np.sqrt(k)))
    centres = 5.5 * np.c_[np.arange(k) % side, np.arange(k) // side] + rng.uniform(
        -0.7, 0.7, (k, 2)
    )
    return _stack([rng.normal(centre, 1, (n // k, 2)) for centre in centres])


def uneven_blobs(rng, n):
    dense = [rng.normal([x, 0], 0.3, (n // 4, 2)) for x in (0, 2.5, 5)]
    return _stack(dense + [rng.normal([14, y], 0.9, (n // 12, 2)) for y in (-6, 0, 6)])


def parabolas(rng, n):
    x = rng.normal(0, 1, (2, n // 2))
    X, labels = _stack([np.c_[x[0], 0.4 * x[0] ** 2], np.c_[x[1] + 2, 2.2 - 0.4 * x[1] ** 2 - 3]])
    return X + rng.normal(0, 0.2, X.shape), labels


def cross(rng, n):
    return _stack([rng.normal(0, spread, (n // 2, 2)) for spread in ([3, 0.15], [0.15, 3])])


def corner_and_blob(rng, n):
    legs = np.vstack([rng.uniform(0, size, (n // 3, 2)) for size in ([6, 1], [1, 6])])
    return _stack([legs, rng.normal(4, 0.5, (n // 3, 2))])


def waves(rng, n):
    x = rng.uniform(0, 10, (3, n // 3))
    return _stack(
        [np.c_[t, np.sin(t) + 1.6 * i + rng.normal(0, 0.12, len(t))] for i, t in enumerate(x)]
    )


def cup_and_ball(rng, n):
    cup = _arc(rng, 3 * n // 5, 1, 0, 0.53, 0.44) * rng.uniform(1.25, 2.1, (3 * n // 5, 1))
    return _stack([cup, _disc(rng, 2 * n // 5, 0.95, [0, 0.1])])


def blobs_in_a_horseshoe(rng, n):
    blobs = [rng.normal([x, 0], 0.55, (n // 3, 2)) for x in (-1.3, 1.3)]
    return _stack([*blobs, _arc(rng, n // 3, 3.6, 0.12, -0.15, 0.8)])


def facing_slabs(rng, n):
    slab = np.c_[0.15 + 2 * rng.random(n // 2), 3 * rng.random(n // 2) ** 1.4]
    return _stack([slab, [-1, -1] * slab[rng.permutation(n // 2)] + [0, 3]])


def touching_balls(rng, n):
    directions = rng.normal(size=(4, n // 4, 3))
    balls = (
        directions
        / np.linalg.norm(directions, axis=2, keepdims=True)
        * rng.random((4, n // 4, 1)) ** (1 / 3)
    )
    return _stack(
        balls + 0.78 * np.array([[[1, 1, 1]], [[1, -1, -1]], [[-1, 1, -1]], [[-1, -1, 1]]])
    )


def dense_by_sparse(rng, n):
    return _stack([rng.normal(0, 0.4, (n // 2, 2)), rng.normal([4, 3], 1.5, (n // 2, 2))])


def crowded_blobs(rng, n):
    k = int(min(16, n // 100))
    centres = 3.6 * np.c_[np.arange(k) % 4, np.arange(k) // 4] + rng.uniform(-0.4, 0.4, (k, 2))
    return _stack([rng.normal(centre, rng.uniform(0.7, 1.1, 2), (n // k, 2)) for centre in centres])


def splashes(rng, n):
    return _stack([rng.normal([0, y], [4, 0.45], (n // 2, 2)) for y in (0, 2)])


def moons_in_five_columns(rng, n):
    X, labels = moons(rng, n)
    return np.c_[X, X @ rng.normal(size=(2, 3)) + rng.normal(0, 0.1, (len(X), 3))], labels


SHAPES = [
    moons, rings, ring_in_noise, spirals, links, bars, bars_in_noise, face, touching_discs,
    grid_of_blobs, uneven_blobs, parabolas, cross, corner_and_blob, waves, cup_and_ball,
    blobs_in_a_horseshoe, facing_slabs, touching_balls, dense_by_sparse, crowded_blobs, splashes,
    moons_in_five_columns,
]  # fmt: skip
PLANTED = ["gaussian", "heavy", "skewed", "idle", "rounded", "rare", "outliers"]
ONE_GROUP = [
    "gaussian", "uniform", "lognormal", "student", "likert", "counts", "exponential", "beta",
    "repeats", "wide",
]  # fmt: skip
# Single populations that margins and a copula alone do not describe.
BENT_ONE_GROUP = ["banana", "disc", "tilted box", "triangle", "outliers", "clipped"]


def planted(rng, kind, n, d, k, separation):
    """k groups in d columns, the two closest centres `separation` deviations apart."""
    centres = rng.normal(size=(k, d))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    centres *= separation / gaps[np.triu_indices(k, 1)].min()
    shares = rng.dirichlet(np.full(k, 6.0))
    if kind == "rare":
        shares[-1] = max(0.01, 25 / n) * shares[:-1].sum()
    labels = rng.choice(k, n, p=shares / shares.sum())
    spread = rng.normal(size=(n, d))
    if kind == "heavy":
        spread /= np.sqrt(rng.chisquare(4, (n, 1)) / 4)
    for group in range(k):
        turn = np.linalg.qr(rng.normal(size=(d, d)))[0]
        spread[labels == group] = (spread[labels == group] * rng.uniform(0.55, 1.35, d)) @ turn
    X = centres[labels] + spread
    if kind == "skewed":
        X = np.exp(0.8 * X / X.std(0))
    if kind == "idle":
        X = np.c_[X, rng.normal(size=(n, 2 * d))]
    if kind == "outliers":
        X, labels = _with_strays(rng, X, labels, 0.05, margin=0.2)
    if kind == "rounded":
        return np.clip(np.rint(4 + 1.4 * (X - X.mean(0)) / X.std(0)), 1, 7), labels
    return X * 10 ** rng.uniform(-2, 3, X.shape[1]), labels


def one_group(rng, kind, n, d):
    if kind == "wide":
        n, d = 150, 40
    mixing = rng.normal(size=(d, d)) * rng.choice([0, 0.3, 1]) + np.eye(d)
    normal = rng.normal(size=(n, d)) @ (mixing / np.linalg.norm(mixing, axis=0))
    flat = special.ndtr(normal)
    draws = {
        "gaussian": lambda: normal,
        "wide": lambda: normal,
        "uniform": lambda: flat,
        "lognormal": lambda: np.exp(rng.uniform(0.4, 1.1) * normal),
        "student": lambda: normal / np.sqrt(rng.chisquare(3, (n, 1)) / 3),
        "likert": lambda: np.clip(np.rint(rng.uniform(2.6, 3.6, d) + 1.1 * normal), 1, 5),
        "counts": lambda: stats.poisson.ppf(flat, rng.uniform(1.5, 8, d)),
        "exponential": lambda: stats.expon.ppf(flat),
        "beta": lambda: stats.beta.ppf(flat, 2, 5),
        "repeats": lambda: np.repeat(normal[: n // 5], 5, axis=0),
        "banana": lambda: np.c_[normal[:, :-1], rng.normal(0.5 * normal[:, 0] ** 2, 1)],
        "disc": lambda: _disc(rng, n, 1, 0),
        "tilted box": lambda: rng.random((n, d)) @ rng.normal(size=(d, d)),
        "triangle": lambda: rng.dirichlet(np.ones(d + 1), n)[:, :d],
        "outliers": lambda: _with_strays(rng, normal, np.zeros(n), 0.05, margin=0.5)[0],
        "clipped": lambda: np.maximum(normal, -1.2),
    }
    X = draws[kind]()
    return X, np.zeros(len(X), int)


def suite(group, seed, repeats=1):
    """(name, X, labels) for every kind in a group, at sizes drawn from the seed."""
    rng = np.random.default_rng(seed)
    for _ in range(repeats):
        if group == "shapes":
            for shape in SHAPES:
                yield shape.__name__, *shape(rng, int(rng.choice([250, 500, 1000, 3000])))
        elif group == "planted":
            for kind in PLANTED:
                n, d = rng.choice([500, 1200, 3000]), rng.choice([3, 5, 8, 25])
                yield kind, *planted(rng, kind, n, d, rng.integers(2, 9), rng.uniform(3, 6))
        else:
            for kind in {"one-group": ONE_GROUP, "bent": BENT_ONE_GROUP}[group]:
                yield (
                    kind,
                    *one_group(rng, kind, rng.choice([300, 1000, 3000]), rng.choice([2, 3, 5, 8])),
                )
