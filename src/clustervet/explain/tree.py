"""A small classification tree (CART, by Gini impurity) that takes levels and missing cells."""

import math
from typing import NamedTuple

import numpy as np

_MOST_COLUMNS = 30  # unless there are more classes than that
_LEADING_CLASSES = 3  # by whose shares a node tries ordering a category's levels
_LEAF_COST = 0.04  # of the mean class's rows: what a further leaf must classify better


class Condition(NamedTuple):
    """`low < value <= high` or, for a category, one of `codes`."""

    column: int
    low: float = -math.inf
    high: float = math.inf
    codes: frozenset[int] | None = None
    takes_missing: bool = False

    def holds(self, values: np.ndarray) -> np.ndarray:
        """For each row of `values` (n, d)."""
        cells = values[:, self.column]
        if self.codes is None:
            within = (cells > self.low) & (cells <= self.high)
        else:
            within = np.isin(cells, list(self.codes))
        return within | np.isnan(cells) & self.takes_missing

    def narrowed(self, other: "Condition") -> "Condition":
        """Both conditions, which are on the same column, as one."""
        return Condition(
            self.column,
            max(self.low, other.low),
            min(self.high, other.high),
            None if self.codes is None or other.codes is None else self.codes & other.codes,
            self.takes_missing and other.takes_missing,
        )


class Leaf(NamedTuple):
    conditions: tuple[Condition, ...]  # at most one for each column
    label: int

    def holds(self, values: np.ndarray) -> np.ndarray:
        inside = np.ones(len(values), bool)
        for condition in self.conditions:
            inside &= condition.holds(values)
        return inside


def classify(leaves: list[Leaf], values: np.ndarray) -> np.ndarray:
    labels = np.empty(len(values), np.int64)
    for leaf in leaves:
        labels[leaf.holds(values)] = leaf.label
    return labels


def grow_tree(
    values: np.ndarray, labels: np.ndarray, n_levels: np.ndarray, is_nominal: np.ndarray
) -> list[Leaf]:
    """The leaves of a pruned tree, which between them take every possible row once.

    `values` is (n, d), with NaN for missing. A column with `n_levels` holds their codes.
    """
    classes, codes = np.unique(labels, return_inverse=True)
    codes = codes.astype(np.int16 if len(classes) < 2**15 else np.int64)  # which sort fastest
    columns = _promising_columns(values, codes, is_nominal)
    usual = max(2, _LEAF_COST * len(labels) / len(classes))
    # Cheaper where a small class would otherwise not earn a leaf.
    cost = max(1, usual / 4, min(usual, np.bincount(codes).min() / 2))

    def grow(rows: np.ndarray, path: dict[int, Condition], depth: int) -> tuple[list[Leaf], float]:
        """The best subtree's leaves, and its errors plus the cost of those leaves."""
        counts = np.bincount(codes[rows])
        leaf = [Leaf(tuple(path.values()), int(classes[counts.argmax()]))]
        errors = len(rows) - counts.max()
        if not depth or errors <= cost:
            return leaf, errors + cost
        here = values[rows]
        leaves: list[Leaf] = []
        total = 0.0
        for side in _best_split(here, codes[rows], columns, n_levels, is_nominal):
            joint = side.narrowed(path.get(side.column, side))
            below, loss = grow(rows[side.holds(here)], path | {side.column: joint}, depth - 1)
            leaves, total = leaves + below, total + loss
        return (leaves, total) if leaves and total < errors + cost else (leaf, errors + cost)

    depth = max(4, math.ceil(math.log2(len(classes))) + 2)
    return grow(np.arange(len(labels)), {}, depth)[0]


def _promising_columns(values: np.ndarray, codes: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """Of a wide table, the categories, and the columns whose class means differ most."""
    most = max(_MOST_COLUMNS, int(codes.max()))
    if values.shape[1] <= most:
        return np.arange(values.shape[1])
    known = ~np.isnan(values)
    offsets = np.where(known, values - np.nansum(values, 0) / np.maximum(known.sum(0), 1), 0)
    members = (codes == np.arange(codes.max() + 1)[:, None]).astype(float)
    between = ((members @ offsets) ** 2 / members.sum(axis=1)[:, None]).sum(axis=0)
    explained = between / np.maximum((offsets**2).sum(axis=0), 1e-300)
    return np.union1d(np.argsort(-explained, kind="stable")[:most], np.flatnonzero(is_nominal))


def _best_split(
    values: np.ndarray,
    codes: np.ndarray,
    columns: np.ndarray,
    n_levels: np.ndarray,
    is_nominal: np.ndarray,
) -> tuple[Condition, ...]:
    """The two sides of the purest split, or nothing if no column varies."""
    # Each trial is a column and an order of its rows: missing cells last, or first, or by level.
    trials: list[tuple[int, np.ndarray, np.ndarray | None]] = []
    leading = np.argsort(-np.bincount(codes), kind="stable")[:_LEADING_CLASSES]
    for column in columns.tolist():
        cells = values[:, column]
        missing = np.isnan(cells)
        if is_nominal[column]:
            levels = np.where(missing, n_levels[column], cells).astype(int)
            sizes = np.bincount(levels, minlength=n_levels[column] + 1)
            for label in leading:
                hits = np.bincount(levels, codes == label, len(sizes))
                shares = np.divide(hits, sizes, out=np.full(len(sizes), np.nan), where=sizes > 0)
                trials.append((column, shares[levels], shares))
        else:
            ends = (np.inf, -np.inf) if missing.any() else (np.inf,)
            trials += [(column, np.where(missing, end, cells), None) for end in ends]
    best, below, above = _purest_cut(np.array([keys for _, keys, _ in trials]), codes)
    if not below < above:
        return ()
    column, keys, by_level = trials[best]
    left, missing = keys <= below, np.isnan(values[:, column])
    # What this node has never seen goes the way that most rows go.
    larger_left = bool(2 * left.sum() >= len(left))
    missing_left = bool(left[missing][0]) if missing.any() else larger_left
    if not n_levels[column]:
        cut = _round_between(below, above)
        return (
            Condition(column, high=cut, takes_missing=missing_left),
            Condition(column, low=cut, takes_missing=not missing_left),
        )
    goes_left = np.arange(n_levels[column]) <= below
    if by_level is not None:
        goes_left = np.where(np.isnan(by_level), larger_left, by_level <= below)[:-1]
    return tuple(
        Condition(column, codes=frozenset(np.flatnonzero(side).tolist()), takes_missing=takes)
        for side, takes in [(goes_left, missing_left), (~goes_left, not missing_left)]
    )


def _purest_cut(keys: np.ndarray, codes: np.ndarray) -> tuple[int, float, float]:
    """The row of `keys` (trials, n) to cut, and its two values on either side of the cut."""
    n, counts = len(codes), np.bincount(codes)
    order = np.argsort(keys, axis=1)
    keys, classes = np.take_along_axis(keys, order, axis=1), codes[order]
    # How many of its class precede each row. Sums of squared counts follow, for any number of them.
    before = np.empty(keys.shape, np.int64)
    ranks = np.arange(n) - np.repeat(np.cumsum(counts) - counts, counts)
    np.put_along_axis(before, np.argsort(classes, axis=1, kind="stable"), ranks[None], axis=1)
    left = np.cumsum(2 * before + 1, axis=1)[:, :-1]
    right = (counts**2).sum() - np.cumsum(2 * (counts[classes] - before) - 1, axis=1)[:, :-1]
    sizes = np.arange(1, n)
    purity = np.where(keys[:, 1:] > keys[:, :-1], left / sizes + right / (n - sizes), -1)
    trial, place = np.unravel_index(purity.argmax(), purity.shape)
    return int(trial), float(keys[trial, place]), float(keys[trial, place + 1])


def _round_between(below: float, above: float) -> float:
    """The number with the fewest digits that parts `below` from `above`, and hugs neither."""
    if math.isinf(below) or math.isinf(above):  # the cut parts missing cells from known ones
        return below if math.isinf(below) else above
    width, middle = above - below, below / 2 + above / 2
    coarsest = -math.floor(math.log10(width)) - 2
    for places in range(coarsest, coarsest + 5):
        cut = round(middle, places)
        if abs(cut - middle) <= width / 4 and below <= cut < above:
            return cut
        if round(below, places) == below and math.isclose(width, 10.0**-places):
            return below  # the two are neighbours at the column's own precision
    return below
