"""The rows that a decision rests on: the same ones, however the table was laid out."""

from dataclasses import dataclass

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Rows, sample_positions
from clustervet.tables.ties import column_steps, fill_from_neighbours, find_copies, spread_ties

SEARCH_ROWS = 10_000
POOL_CELLS = 4_000_000  # up to here, even the sample is blind to the order of rows
FEWEST_ROWS = 5


@dataclass(frozen=True)
class Sample:
    """Shuffled rows in the user's units and order of columns."""

    positions: np.ndarray  # (n,) in the whole table
    observed: np.ndarray  # (n, d) as given, NaN for missing
    smooth: np.ndarray  # (n, d) with holes filled and ties spread
    order: np.ndarray  # (d,) an order of the columns that their values fix
    steps: np.ndarray  # (d,) each column's resolution
    spiked: np.ndarray  # (d,) whether many rows share one value, beyond what rounding explains
    copies: int  # rows that were left out as copies
    is_partial: bool  # whether the table has distinct, usable rows that are not here


def draw_sample(rows: Rows, seed: int) -> Sample:
    size = max(SEARCH_ROWS, POOL_CELLS // rows.n_columns)
    pool, positions = rows.sample(size, seed).values, sample_positions(rows.n_rows, size, seed)
    usable = ~np.isnan(pool).all(axis=1)
    pool, positions = pool[usable], positions[usable]
    order, keys = _canonical_order(pool)
    by_key = np.argsort(keys, kind="stable")
    rng = np.random.default_rng(seed)
    shuffle = rng.permutation(len(pool))
    steps = column_steps(pool[by_key[shuffle[:SEARCH_ROWS]]])
    copied = find_copies(pool, by_key, keys, steps)
    kept = by_key[shuffle[~copied[shuffle]]]
    if len(kept) < FEWEST_ROWS:
        raise InputError(f"Only {len(kept)} distinct rows: finding groups needs {FEWEST_ROWS}.")
    chosen = kept[:SEARCH_ROWS]
    observed = pool[chosen]
    filled = fill_from_neighbours(observed[:, order], rng)
    smooth, spiked = spread_ties(filled, steps[order], rng)
    back = np.argsort(order)
    return Sample(
        positions=positions[chosen],
        observed=observed,
        smooth=smooth[:, back],
        order=order,
        steps=steps,
        spiked=spiked[back],
        copies=len(pool) - len(kept),
        is_partial=len(chosen) < len(kept) or size < rows.n_rows,
    )


def _canonical_order(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the columns, and a sort key for each row, that no unit or offset changes."""
    Z = X - np.nanmean(X, axis=0)
    Z /= np.maximum(np.sqrt(np.nanmean(Z * Z, axis=0)), 1e-300)
    np.nan_to_num(Z, copy=False, nan=np.e)
    # Any statistic would do that tells columns apart, also those with the same values.
    order = np.argsort(np.tanh(Z.sum(axis=1) + 0.5) @ np.tanh(Z + 0.5), kind="stable")
    keys = np.zeros(len(X))
    for place, column in enumerate(order):
        keys += np.sin(place + 1) * Z[:, column]
    return order, keys
