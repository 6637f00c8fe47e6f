"""Equal rows, merged into one with their count."""

import numpy as np

from clustervet.rows.base import Block, take_positions
from clustervet.rows.memory import ArrayRows

_WORTH_MERGING = 0.9  # if a larger share of the rows is distinct, merging costs more than it saves
_MISSING_KEY = -np.pi


def merge_equal_rows(rows: ArrayRows, most_rows: int) -> ArrayRows:
    """The distinct rows with their summed weights; or `rows`, if over `most_rows` are distinct."""
    direction = np.random.default_rng(0).uniform(1, 2, rows.n_columns)

    def keys_of(block: Block) -> np.ndarray:
        keys = np.einsum("nj,j->n", block.values, direction)
        if (incomplete := np.isnan(keys)).any():
            values = np.nan_to_num(block.values[incomplete], nan=_MISSING_KEY)
            keys[incomplete] = np.einsum("nj,j->n", values, direction)
        return keys

    keys = np.concatenate(list(rows.map(keys_of)))
    if 1 + np.count_nonzero(np.diff(np.sort(keys))) > min(most_rows, _WORTH_MERGING * len(keys)):
        return rows
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    distinct = np.asarray(take_positions(rows.values, first), np.float64)

    def matches(block: Block) -> bool:
        own = inverse[block.start : block.start + len(block.values)]
        return np.array_equal(block.values, distinct[own], equal_nan=True)

    if not all(rows.map(matches)):  # two different rows had one key
        return rows
    return ArrayRows(distinct, np.bincount(inverse, rows.weights).astype(np.float64))
