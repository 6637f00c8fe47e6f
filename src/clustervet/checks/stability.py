"""Do the same clusters come back when the method is refitted on other rows?

One group can be cut in the same place every time, so these figures mean something only beside
those of a table that holds one group.
"""

from collections.abc import Callable

import numpy as np

from clustervet.rows.folds import held_out_mask, shuffled_order

# Assign(rows) gives whole-number labels, with −1 for noise. Fit(rows) clusters rows afresh.
Assign = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray], Assign]


def bootstrap_jaccard(
    fit: Fit, X: np.ndarray, labels: np.ndarray, *, n_resamples: int = 20, seed: int = 0
) -> np.ndarray:
    """Each cluster's mean overlap with its best match in a refit (Hennig, 2007), shape (K,).

    `labels` (n,) holds 0…K−1, and −1 for noise. A refit sees the distinct rows of a bootstrap
    sample, because repeats would look like dense spots, and then assigns all of `X` (n, d).
    """
    rng, order = np.random.default_rng(seed), shuffled_order(X, seed)
    total = np.zeros(labels.max() + 1)
    for _ in range(n_resamples):
        drawn = order[np.unique(rng.integers(len(X), size=len(X)))]
        counts = cross_table(labels, fit(X[drawn])(X))
        unions = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
        total += (counts / np.maximum(unions, 1))[1:, 1:].max(axis=1, initial=0.0)
    return total / n_resamples


def prediction_strength(fit: Fit, X: np.ndarray, *, n_splits: int = 5, seed: int = 0) -> float:
    """How well a fit to half the rows predicts the other half's (Tibshirani and Walther, 2005).

    It is the share of a cluster's pairs that the other half's fit also keeps together, in the
    worst cluster, averaged over both halves of each split. Noise keeps no pair together.
    """
    order, strengths = shuffled_order(X, seed), []
    X = X[order]
    for split in range(n_splits):
        first = held_out_mask(X, 0.5, seed * n_splits + split)
        halves = X[first], X[~first]
        rules = [fit(half) for half in halves]
        for half, own, other in zip(halves, rules, rules[::-1], strict=True):
            counts = cross_table(own(half), other(half))[1:]
            sizes, together = counts.sum(axis=1), (counts * (counts - 1))[:, 1:].sum(axis=1)
            shares = together[sizes > 1] / (sizes * (sizes - 1))[sizes > 1]
            strengths.append(shares.min() if len(shares) else 0.0)
    return float(np.mean(strengths))


def cross_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows by pair of labels. The first row and the first column count noise."""
    first, second = first.astype(np.int64) + 1, second.astype(np.int64) + 1
    height, width = first.max() + 1, second.max() + 1
    return np.bincount(first * width + second, minlength=height * width).reshape(height, width)
