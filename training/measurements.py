"""Random tables of measurements, with one group or several.

Every trait of a table is drawn on its own, so a table with one group is as odd as any other.
A label of 0 marks an outlier, which is not scored.
"""

import numpy as np
from scipy import special, stats


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def group_labels(rng, n, k):
    shares = rng.dirichlet(np.full(k, log_uniform(rng, 1.5, 60)))
    if k > 1 and rng.random() < 0.12:
        shares[0] = log_uniform(rng, 0.005, 0.05)
    sizes = np.maximum(np.round(n * shares / shares.sum()).astype(int), rng.integers(8, 25))
    return np.repeat(np.arange(k), sizes)


def _rotation(rng, d):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def _residuals(rng, n, d, law):
    normal = rng.normal(size=(n, d))
    if law == "heavy":
        return 0.85 * normal / np.sqrt(rng.chisquare(dof := rng.uniform(2.8, 8), (n, 1)) / dof)
    if law == "skewed":
        shape = np.exp(rng.uniform(0, 2.5, d))
        return (rng.gamma(shape, size=(n, d)) - shape) / np.sqrt(shape)
    if law == "box":
        return rng.uniform(-1.73, 1.73, (n, d))
    if law == "ball":
        radii = np.sqrt(d + 2) * rng.random((n, 1)) ** (1 / d)
        return radii * normal / np.linalg.norm(normal, axis=1, keepdims=True)
    if law == "simplex":
        return (d + 1) * rng.dirichlet(np.ones(d + 1), n)[:, :d] - 1
    if law == "bent":
        bends = rng.normal(0, 0.35, (d, d)) * (rng.random((d, d)) < 1.5 / d)
        return normal + (normal**2 - 1) @ np.triu(bends, 1)
    return normal


def _centres(rng, k, d):
    """With the closest two at distance 1: scattered, evenly packed, or in nested sets."""
    rank = d if rng.random() < 0.7 else rng.integers(1, d + 1)
    centres = rng.normal(size=(k, rank))
    if k > 10 or rank < 3 or rng.random() < 0.3:
        pool = rng.uniform(-1, 1, (int(k * log_uniform(rng, 2, 20)), rank))
        centres = pool[:1]
        for _ in range(k - 1):
            room = np.linalg.norm(pool[:, None] - centres, axis=2).min(axis=1)
            centres = np.vstack([centres, pool[room.argmax()]])
    if k > 3 and rng.random() < 0.15:
        centres += rng.normal(0, 2.5, (3, rank))[rng.integers(3, size=k)]
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    closest = apart[np.triu_indices(k, 1)].min() if k > 1 else 1
    return centres / closest @ _rotation(rng, d)[:rank]


def _groups(rng, labels, d, separation):
    k, n = labels.max() + 1, len(labels)
    laws = ["normal", "heavy", "skewed", "box", "ball", "simplex", "bent"]
    law = rng.choice(laws, p=[0.52, 0.14, 0.12, 0.07, 0.04, 0.03, 0.08])
    X, variety = _residuals(rng, n, d, law), rng.choice([0, 0.2, 0.3, 0.5, 1 if d < 4 else 0.3])
    volumes = np.exp(rng.normal(0, rng.choice([0, 0, 0.2, 0.4]), k))
    for group in range(k):
        turn = _rotation(rng, d) if variety or k == 1 else np.eye(d)
        stretch = np.exp(rng.normal(-(variety**2) / (1 + variety), variety, d)) * volumes[group]
        X[labels == group] = X[labels == group] * stretch @ turn
    return X + separation * _centres(rng, k, d)[labels]


def _as_recorded(rng, X, labels):
    """Margins, rounding, floors and outliers, as instruments and people leave them."""
    n, d = X.shape
    Z, is_one = (X - X.mean(axis=0)) / X.std(axis=0), labels.max() == 0
    forms = ["plain", "exponential", "ratings", "counts", "floor", "bounded", "zeros"]
    chances = np.array([30, 14, 12, 10, 9, 22, 6] if is_one else [67, 17, 8, 3, 3, 1, 1])
    form = rng.choice(forms, p=chances / chances.sum())
    if form == "zeros":
        Z = np.round(20 * np.exp(Z), 2) * (rng.random(Z.shape) < rng.uniform(0.6, 0.95))
    elif form == "exponential":
        Z = np.exp(Z * rng.uniform(0.3, 1.2) * (rng.random(d) < rng.choice([0.5, 1, 1]))) + 1e-3 * Z
    elif form == "ratings":
        top = rng.choice([5, 5, 7, 7, 10])
        Z = np.clip(
            np.rint((top + 1) / 2 + rng.normal(0, 0.4, d) + Z * top / rng.uniform(4, 5.5)), 1, top
        )
    elif form == "counts":
        Z = stats.poisson.ppf(special.ndtr(Z.clip(-5, 5)), np.exp(rng.uniform(0, 3, d)))
    elif form == "floor":
        Z = np.maximum(np.round(Z * rng.choice([4, 100])), 0 if is_one else -4)
    elif form == "bounded":
        shapes = [(1, 1), (1, 1), (1, 50), (2, 5), (2, 2), (1, 3)][rng.integers(6)]
        Z = stats.beta.ppf(special.ndtr(Z), *shapes)
    labels = labels + 1
    if form in ("plain", "exponential") and rng.random() < 0.12:
        pad = rng.uniform(0, 0.5) * np.ptp(Z, axis=0)
        outliers = rng.uniform(
            Z.min(axis=0) - pad, Z.max(axis=0) + pad, (int(n * rng.uniform(0.01, 0.1)), d)
        )
        Z, labels = np.vstack([Z, outliers]), np.r_[labels, np.zeros(len(outliers), int)]
    return Z, labels


def mixtures(rng, is_one):
    """Groups of any law in a few columns, perhaps beside idle ones and under a common factor."""
    d = round(log_uniform(rng, 1.3, 30))
    k = 1 if is_one else round(log_uniform(rng, 1.7, 10 if rng.random() < 0.88 else 45))
    n = round(max(log_uniform(rng, 30, 3500), k * log_uniform(rng, 12, 90)))
    labels = group_labels(rng, n, k)
    X = _groups(rng, labels, d, log_uniform(rng, 2, 9) + (k > 10))
    if rng.random() < 0.2:
        X = np.column_stack(
            [X / X.std(axis=0), rng.normal(size=(len(X), rng.integers(1, 2 * d + 2)))]
        )
    d = X.shape[1]
    if rng.random() < (0.6 if is_one else 0.2):
        factors = rng.normal(size=(len(X), rng.integers(1, 3)))
        X = X + factors @ rng.normal(rng.choice([0, 1]), 0.5, (factors.shape[1], d)) * log_uniform(
            rng, 0.5, 4
        )
    elif rng.random() < (0.5 if is_one else 0.1):
        X = X @ (np.eye(d) + rng.normal(0, rng.choice([0.3, 1]), (d, d)))
    return _as_recorded(rng, X, labels)


def derived(rng, is_one):
    """Many columns worked out from a few sizes, as areas and ratios are."""
    labels = group_labels(
        rng, round(log_uniform(rng, 80, 2500)), 1 if is_one else rng.integers(2, 7)
    )
    sizes = _groups(rng, labels, rng.integers(2, 5), log_uniform(rng, 2.5, 6))
    sizes = np.exp(sizes / sizes.std(axis=0) * rng.uniform(0.08, 0.35))
    columns = []
    for _ in range(rng.integers(4, 16)):
        powers = rng.choice([-1, 0, 1, 1, 2], (2, sizes.shape[1]))
        terms = np.prod(sizes[:, None] ** powers, axis=2) @ [1, rng.choice([0, 1])]
        error = rng.standard_t(rng.choice([3, 30]), len(terms)) * log_uniform(rng, 0.002, 0.08)
        columns.append(terms * np.exp(error))
    return np.column_stack(columns), labels + 1


def wide(rng, is_one):
    """A few telling directions among many columns: embeddings, counts or component scores."""
    k = 1 if is_one else round(log_uniform(rng, 1.7, 12 if rng.random() < 0.8 else 110))
    n = round(max(log_uniform(rng, 40, 1500), k * log_uniform(rng, 12, 50)))
    labels, d = group_labels(rng, n, k), round(log_uniform(rng, 21, 400))
    X, n = rng.normal(size=(len(labels), d)), len(labels)
    if k > 1 and rng.random() < 0.15:
        few = rng.integers(1, 4)
        X[:, :few] += _centres(rng, k, few)[labels] * log_uniform(rng, 6, 25)
    elif k > 1:
        X += (
            rng.normal(size=(k, d))[labels]
            * log_uniform(rng, 3, 12)
            * (1 + d * k / n / 4) ** 0.25
            / np.sqrt(2 * d)
        )
    rank = rng.choice([0, 0, 1, 3, 10, d])
    strengths = log_uniform(rng, 1, 8) / np.arange(1, rank + 1) ** rng.uniform(0.2, 1)
    for group in range(k if (is_own := rng.random() < 0.5) else 1):
        rows = labels == group if is_own else labels >= 0
        factors = _residuals(rng, rows.sum(), rank, rng.choice(["normal", "normal", "skewed"]))
        X[rows] += factors * strengths @ rng.normal(size=(rank, d)) / np.sqrt(d)
    form = rng.choice(["plain", "units", "counts", "scores"], p=[0.5, 0.2, 0.15, 0.15])
    if form == "units":
        X = (X + 5) * 10 ** rng.uniform(-2, 3, d)
    elif form == "counts":
        X = np.log1p(rng.poisson(np.exp(np.minimum(0.7 * X + rng.normal(1, 1, d), 12))))
    elif form == "scores":
        left, lengths, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
        X = (left * lengths)[:, : min(rng.choice([15, 30, 50]), n // 2)]
    return X, labels + 1


def batches(rng, is_one):
    """Clear groups, each shifted a little by the levels of a nuisance such as sex or batch."""
    d, k = round(log_uniform(rng, 2, 16)), round(log_uniform(rng, 1.7, 6))
    labels = group_labels(rng, round(max(log_uniform(rng, 100, 1500), 40 * k)), k)
    X = _groups(rng, labels, d, log_uniform(rng, 5, 10))
    for _ in range(rng.integers(1, 3)):
        levels = rng.integers(count := rng.integers(2, 4), size=len(X))
        shifts = rng.normal(size=(count, d)) + rng.choice([0, 0.5]) * rng.normal(size=(k, count, d))
        shifts *= (
            rng.uniform(1.5, 3.5) / np.linalg.norm(shifts[:, :1] - shifts[:, 1:], axis=2).max()
        )
        X += shifts[labels, levels]
    return _as_recorded(rng, X, labels)


def tails(rng, is_one):
    """A few groups, or one, with heavy tails or under a thin scatter of outliers."""
    d, k = round(log_uniform(rng, 1.7, 14)), 1 if is_one else rng.integers(2, 6)
    labels = group_labels(rng, round(max(log_uniform(rng, 150, 4000), 40 * k)), k)
    is_heavy = rng.random() < 0.5
    X = _residuals(rng, len(labels), d, "normal")
    if is_heavy:
        X /= np.sqrt(rng.chisquare(dof := rng.uniform(2.2, 5), (len(X), 1)) / dof)
    X += log_uniform(rng, 3.5, 9) * _centres(rng, k, d)[labels]
    X = X @ (np.eye(d) + rng.normal(0, rng.choice([0, 0.3, 1]), (d, d)))
    count = 0 if is_heavy else int(len(X) * log_uniform(rng, 0.01, 0.1))
    pad = rng.uniform(0, 1) * np.ptp(X, axis=0)
    outliers = rng.uniform(X.min(axis=0) - pad, X.max(axis=0) + pad, (count, d))
    return np.vstack([X, outliers]), np.r_[labels + 1, np.zeros(count, int)]
