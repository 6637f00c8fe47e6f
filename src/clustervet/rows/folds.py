"""Seeded shuffles that follow what a row holds, not where it stands.

Copies of a row stay together, since a row that is both trained on and held out flatters any
model. The shuffle depends only on each value's rank in its column, so it is the same whatever
the order of rows or columns, and whatever each column's unit or offset.
"""

import numpy as np

from clustervet.errors import InputError


def shuffle_keys(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """A random-looking uint64 for each row of `values` (n, d).

    Copies get the same one, and so do the rare rows that have the same ranks in another order.
    """
    return scramble(_rank_hashes(values).sum(axis=0), seed)


def shuffled_order(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """The positions of the rows in shuffled order, with copies next to each other."""
    hashes = _rank_hashes(values)
    keys = scramble(hashes.sum(axis=0), seed)
    # To order rows that share a key, mark each column by how it goes with the rest of the table.
    marked = scramble(hashes + (hashes @ keys)[:, None]).sum(axis=0)
    return np.lexsort([content_keys(values), marked, keys])


def _rank_hashes(values: np.ndarray) -> np.ndarray:
    """A hash of each cell's rank in its column, shape (d, n)."""
    hashes = np.empty(values.shape[::-1], dtype=np.uint64)
    for column, out in zip(values.T, hashes, strict=True):
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        out[:] = scramble(np.cumsum(counts).astype(np.uint64))[inverse]
    return hashes


def fold_numbers(values: np.ndarray, n_folds: int, seed: int = 0) -> np.ndarray:
    """The fold of each row, shape (n,). No fold is empty; sizes are as even as copies allow."""
    _, group, counts = np.unique(shuffle_keys(values, seed), False, True, True)
    if len(counts) < n_folds:
        raise InputError(f"{len(counts)} distinct rows are too few to split {n_folds} ways.")
    # Deal the most repeated rows first, each to the emptiest fold; single rows then level up.
    folds, sizes = np.empty(len(counts), dtype=np.int64), np.zeros(n_folds, dtype=np.int64)
    order = np.argsort(-counts, kind="stable")
    repeated, single = np.split(order, [np.count_nonzero(counts > 1)])
    for index in repeated:
        folds[index] = sizes.argmin()
        sizes[folds[index]] += counts[index]
    levels = sizes[:, None] + np.arange(len(single))
    folds[single] = np.argsort(levels, axis=None, kind="stable")[: len(single)] // levels.shape[1]
    return folds[group]


def held_out_mask(values: np.ndarray, share: float, seed: int = 0) -> np.ndarray:
    """True for about `share` of the rows, shape (n,). Neither side is empty."""
    _, group, counts = np.unique(shuffle_keys(values, seed), False, True, True)
    if len(counts) < 2:
        raise InputError("All rows are the same, so none can be held out.")
    return group <= np.abs(np.cumsum(counts[:-1]) - share * len(values)).argmin()


def are_frequencies(weights: np.ndarray) -> bool:
    """Whether weights count copies of a row. Sampling weights, once scaled, are not whole."""
    return bool((weights % 1 == 0).all())


def repeated_rows(values: np.ndarray, counts: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each row of `values` as often as it counts, or about `most` of those copies."""
    counts = counts.astype(np.int64)
    if (total := counts.sum()) > most:
        counts = np.random.default_rng(seed).binomial(counts, most / total)
    return np.repeat(values, counts, axis=0)


def content_keys(values: np.ndarray) -> np.ndarray:
    """A hash of each row's bits, for tables too large to rank. It does depend on the units."""
    bits = np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)  # −0 becomes 0
    bits ^= bits >> np.uint64(32)  # round numbers end in zeros, which products would keep
    return bits @ (scramble(np.arange(bits.shape[1], dtype=np.uint64)) | np.uint64(1))


def scramble(keys: np.ndarray, seed: int = 0) -> np.ndarray:
    """The SplitMix64 finaliser: a one-to-one map of uint64 that spreads every bit."""
    keys = keys + np.uint64((int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
