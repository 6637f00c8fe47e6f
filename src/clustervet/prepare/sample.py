"""The rows that a decision rests on: the same ones, however the table was laid out."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clustervet.errors import InputError
from clustervet.prepare.ties import column_steps, fill_from_neighbours, find_copies, spread_ties
from clustervet.rows.base import join_blocks, sample_positions, take_rows, usable_rows
from clustervet.tables.roles import FEWEST_ROWS, ColumnRole
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.table import Table

SEARCH_ROWS = 10_000
WIDEST_SPAN = 1e100  # beyond this, sums of squares leave float64
POOL_CELLS = 4_000_000  # up to here, even the sample is blind to the order of rows


@dataclass(frozen=True)
class SearchSample:
    """Shuffled rows in the user's units and order of columns."""

    schema: Schema
    positions: np.ndarray  # (n,) in the whole table
    observed: np.ndarray  # (n, d) as given, NaN for missing
    order: np.ndarray  # (d,) an order of the columns that their values fix
    steps: np.ndarray  # (d,) each column's resolution
    copies: int  # rows that were left out as copies
    is_partial: bool  # whether the table has distinct, usable rows that are not here
    seed: int

    @property
    def flat(self) -> np.ndarray:
        """(d,) whether a column has fewer than two values here."""
        return ~(np.fmin.reduce(self.observed) < np.fmax.reduce(self.observed))

    @property
    def smooth(self) -> np.ndarray:
        """(n, d) with holes filled and ties spread."""
        return self._smoothed[0]

    @property
    def spiked(self) -> np.ndarray:
        """(d,) whether many rows share one value, beyond what rounding explains."""
        return self._smoothed[1]

    def smoothed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`smooth` and `spiked`, for any rows like these."""
        rng, back = np.random.default_rng([self.seed, 1]), np.argsort(self.order)
        spread, spiked = spread_ties(values[:, self.order], self.steps[self.order], rng)
        return fill_from_neighbours(spread, rng)[:, back], spiked[back]

    @cached_property
    def _smoothed(self) -> tuple[np.ndarray, np.ndarray]:
        return self.smoothed(self.observed)


def draw_sample(
    table: Table, roles: list[ColumnRole], seed: int, wanted: np.ndarray | None = None
) -> SearchSample:
    """At most `SEARCH_ROWS` distinct rows, and those at the `wanted` positions too."""
    schema = Schema(tuple(ColumnSchema(role.name) for role in roles if role.used))
    rows = table.read(schema)
    wanted = np.empty(0, np.int64) if wanted is None else wanted
    size = max(SEARCH_ROWS, POOL_CELLS // rows.n_columns)
    positions = np.union1d(sample_positions(rows.n_rows, size, seed), wanted)
    pool = join_blocks(rows.map(partial(take_rows, positions))).values
    usable = usable_rows(pool)
    pool, positions = pool[usable], positions[usable]
    spans = np.fmax.reduce(pool) / 2 - np.fmin.reduce(pool) / 2
    if ((spans > WIDEST_SPAN) | ((spans > 0) & (spans < 1 / WIDEST_SPAN))).any():
        raise InputError("A column's values span over 1e100, or under 1e-100: rescale it.")
    order, keys = _canonical_order(pool)
    by_key = np.argsort(keys, kind="stable")
    shuffle = np.random.default_rng(seed).permutation(len(pool))
    steps = column_steps(pool[by_key[shuffle[:SEARCH_ROWS]]])
    copied = find_copies(pool, by_key, keys, steps)
    kept = by_key[shuffle[~copied[shuffle]]]
    if len(kept) < FEWEST_ROWS:
        raise InputError(f"Too few rows: {len(kept)} are distinct, and {FEWEST_ROWS} are needed.")
    chosen = kept[(np.arange(len(kept)) < SEARCH_ROWS) | np.isin(positions[kept], wanted)]
    return SearchSample(
        schema=schema,
        positions=positions[chosen],
        observed=pool[chosen],
        order=order,
        steps=steps,
        copies=len(pool) - len(kept),
        is_partial=len(chosen) < len(kept) or size < rows.n_rows,
        seed=seed,
    )


def _canonical_order(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the columns, and a sort key for each row, that no unit or offset changes."""
    Z = X - np.nanmean(X, axis=0)
    Z /= np.maximum(np.sqrt(np.nanmean(Z * Z, axis=0)), 1e-300)
    np.nan_to_num(Z, copy=False, nan=math.e)
    # Any statistic would do that tells columns apart, also those with the same values.
    order = np.argsort(np.tanh(Z.sum(axis=1) + 0.5) @ np.tanh(Z + 0.5), kind="stable")
    keys = np.zeros(len(X))
    for place, column in enumerate(order):
        keys += np.sin(place + 1) * Z[:, column]
    return order, keys
