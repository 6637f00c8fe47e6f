"""The rows that a decision rests on: the same ones, however the table was laid out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.prepare.angles import find_cut, may_be_angles
from clustervet.prepare.cleaning import clean
from clustervet.prepare.heaps import Heap, find_heaps
from clustervet.prepare.repeats import (
    Block,
    Repeats,
    find_copies,
    find_later_rows,
    find_near_copies,
    outside_blocks,
)
from clustervet.prepare.rounding import resolution_of_sorted, sorted_columns
from clustervet.prepare.ties import fill_from_neighbours, spread_ties
from clustervet.rows.base import join_blocks, sample_positions, take_rows, usable_rows
from clustervet.tables.inference.measuring import standardised
from clustervet.tables.roles import FEWEST_ROWS, ColumnRole, owners_of, schema_of
from clustervet.tables.schema import Schema
from clustervet.tables.table import Table

SEARCH_ROWS = 10_000
WIDEST_SPAN = 1e100  # beyond this, sums of squares leave float64
POOL_CELLS = 4_000_000  # up to here, even the sample is blind to the order of rows
# A wider table is reduced to sums of many columns, in which no heap shows. Drawing values for
# its zeros would only add noise.
_MOST_HEAPED_COLUMNS = 50


@dataclass(frozen=True)
class SearchSample:
    """Shuffled rows in the user's units and order of columns."""

    schema: Schema
    positions: np.ndarray  # (n,) in the whole table
    observed: np.ndarray  # (n, d) as `clean` gives them, NaN for missing
    order: np.ndarray  # (d,) an order of the columns that their values fix
    heaps: list[Heap]
    blocks: list[Block]  # their values are those of the columns that are not coded
    repeats: Repeats
    is_partial: bool  # whether the table has distinct, usable rows that are not here
    seed: int

    @cached_property
    def steps(self) -> np.ndarray:
        """(d,) each column's resolution."""
        return np.array([column.step for column in self.schema.columns])

    @property
    def flat(self) -> np.ndarray:
        """(d,) whether a column has fewer than two values here."""
        return ~(np.fmin.reduce(self.observed) < np.fmax.reduce(self.observed))

    @property
    def spiked(self) -> np.ndarray:
        """(d,) whether many rows share one value, beyond what rounding explains."""
        spiked = ~self.schema.is_coded & bool(self.blocks)
        spiked[[heap.column for heap in self.heaps]] = True
        return spiked

    @cached_property
    def smooth(self) -> np.ndarray:
        """(n, d), with the numbers complete and free of ties. Coded columns are as observed."""
        return self.smoothed(self.observed)

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """`smooth`, for any rows like these."""
        rng, is_coded = np.random.default_rng([self.seed, 1]), self.schema.is_coded
        columns = self.order[~is_coded[self.order]]
        X, blocks = values[:, columns], self._blocks_of(columns)
        members = [block.holds(X) for block in blocks]
        for rows in members:
            X[rows] = np.nan
        spread = spread_ties(X, self.steps[columns], _heaps_of(self.heaps, columns), rng)
        for block, rows in zip(blocks, members, strict=True):
            spread[rows] = rng.normal(block.values, block.deviations, (rows.sum(), len(columns)))
        smooth = np.array(values, np.float64)
        smooth[:, columns] = fill_from_neighbours(spread, rng)
        return smooth

    def take(self, indices: Iterable[int]) -> "SearchSample":
        """Some of the columns, on the same rows."""
        columns = np.array(list(indices), np.int64)
        if np.array_equal(columns, np.arange(len(self.order))):
            return self
        return replace(
            self,
            schema=self.schema.take(columns.tolist()),
            observed=self.observed[:, columns],
            order=np.argsort(np.argsort(self.order)[columns]),
            heaps=_heaps_of(self.heaps, columns),
            blocks=self._blocks_of(columns),
        )

    def _blocks_of(self, columns: np.ndarray) -> list[Block]:
        is_number = ~self.schema.is_coded
        kept = (np.cumsum(is_number) - 1)[columns[is_number[columns]]]
        return [Block(b.values[kept], b.deviations[kept], b.size) for b in self.blocks if len(kept)]


def draw_sample(
    table: Table, roles: list[ColumnRole], seed: int, wanted: np.ndarray | None = None
) -> SearchSample:
    """At most `SEARCH_ROWS` independent rows, and those at the `wanted` positions too.

    Its columns are those that are used, and the categories that are eligible.
    """
    wanted = np.empty(0, np.int64) if wanted is None else wanted
    schema, pool, positions, is_partial = _pool(table, schema_of(roles), seed, wanted)
    numeric, is_wanted = np.flatnonzero(~schema.is_coded), np.isin(positions, wanted)
    numbers = pool[:, numeric] if schema.is_coded.any() else pool
    order, by_key, is_same, is_equal = _canonical_order(pool, schema.is_coded)
    shuffle = np.random.default_rng(seed).permutation(len(pool))
    rows = by_key[shuffle]
    ordered = sorted_columns(numbers if len(rows) <= SEARCH_ROWS else numbers[rows[:SEARCH_ROWS]])
    resolution = resolution_of_sorted(ordered)

    blocks: list[Block] = []
    if is_same.any():
        is_copy, blocks = find_copies(numbers[by_key], is_same, is_equal, resolution)
        rows = rows[~is_copy[shuffle]]
    repeats = Repeats(len(pool) - len(rows), block_sizes=tuple(block.size for block in blocks))
    if people := next((role.name for role in roles if role.names_people), None):
        is_spare = (
            find_later_rows(owners_of(table.take(positions), people)[rows]) & ~is_wanted[rows]
        )
        repeats = replace(repeats, of_people=int(is_spare.sum()), people_column=people)
        rows = rows[~is_spare]
    is_partial |= len(rows) > SEARCH_ROWS
    rows = rows[(np.arange(len(rows)) < SEARCH_ROWS) | is_wanted[rows]]
    X = numbers[rows]
    if 2 * len(numeric) >= len(order) and not people:
        is_spare = find_near_copies(X, resolution.steps, blocks) & ~is_wanted[rows]
        if is_spare.any():
            repeats = replace(repeats, near_copies=int(is_spare.sum()))
            rows, X = rows[~is_spare], X[~is_spare]
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"Too few rows: {len(rows)} are distinct, and {FEWEST_ROWS} are needed.")

    heaps: list[Heap] = []
    if len(numeric) <= _MOST_HEAPED_COLUMNS and resolution.steps.any():
        free = X[outside_blocks(X, blocks)]
        ordered = ordered if len(free) == len(pool) <= SEARCH_ROWS else sorted_columns(free)
        found = find_heaps(free, ordered, resolution.steps)
        heaps = [heap._replace(column=int(numeric[heap.column])) for heap in found]
    return SearchSample(
        schema=_with_steps_and_limits(schema, resolution.steps, heaps),
        positions=positions[rows],
        observed=pool[rows] if schema.is_coded.any() else X,
        order=order,
        heaps=heaps,
        blocks=blocks,
        repeats=repeats,
        is_partial=is_partial,
        seed=seed,
    )


def _pool(
    table: Table, schema: Schema, seed: int, wanted: np.ndarray
) -> tuple[Schema, np.ndarray, np.ndarray, bool]:
    """The schema with its angles, clean and usable rows, their positions, and if there are more."""
    rows = table.read(schema)
    size = max(SEARCH_ROWS, POOL_CELLS // rows.n_columns)
    positions = sample_positions(rows.n_rows, size, seed)
    positions = np.union1d(positions, wanted) if len(wanted) else positions
    read = join_blocks(rows.map(partial(take_rows, positions))).values
    pool = clean(schema, read)
    lowest, highest = np.fmin.reduce(pool), np.fmax.reduce(pool)
    spans = highest / 2 - lowest / 2
    if ((spans > WIDEST_SPAN) | ((spans > 0) & (spans < 1 / WIDEST_SPAN))).any():
        raise InputError("A column's values span over 1e100, or under 1e-100: rescale it.")
    for j in np.flatnonzero(may_be_angles(lowest, highest) & ~schema.is_coded).tolist():
        if found := find_cut(pool[:, j], schema.columns[j].name):
            schema = schema.with_changes(
                {j: {"type": "measurement", "period": found[0], "cut": found[1]}}
            )
            pool = clean(schema, read)
    if not (usable := usable_rows(pool)).all():
        pool, positions = pool[usable], positions[usable]
    if len(pool) < FEWEST_ROWS:
        raise InputError(f"Too few rows: {len(pool)} have values, and {FEWEST_ROWS} are needed.")
    return schema, pool, positions, size < rows.n_rows


def _canonical_order(
    X: np.ndarray, is_coded: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Orders of the columns and of the rows that no unit or offset changes.

    Then, in that order, whether each row has the numbers of the one before, and all its cells.
    The numbers come first in both orders, so that adding a category moves none of them.
    """
    orders, keys = [], []
    for columns in np.flatnonzero(~is_coded), np.flatnonzero(is_coded):
        part = X if len(columns) == len(is_coded) else X[:, columns]
        Z = standardised(part)
        Z[np.isnan(part)] = math.e
        # Any statistic would do that tells columns apart, also those with the same values.
        order = np.argsort(np.tanh(Z.sum(axis=1) + 0.5) @ np.tanh(Z + 0.5), kind="stable")
        Z *= np.sin(np.argsort(order) + 1)
        orders.append(columns[order])
        keys.append(Z.sum(axis=1))
    rows = np.lexsort(keys[::-1]) if is_coded.any() else np.argsort(keys[0])
    same_numbers, same_levels = (np.diff(key[rows], prepend=np.nan) == 0 for key in keys)
    return np.concatenate(orders), rows, same_numbers, same_numbers & same_levels


def _with_steps_and_limits(schema: Schema, steps: np.ndarray, heaps: list[Heap]) -> Schema:
    numeric = np.flatnonzero(~schema.is_coded).tolist()
    changes: dict[int, dict[str, Any]] = {
        j: {"step": step} for j, step in zip(numeric, steps.tolist(), strict=True) if step
    }
    for heap in heaps:
        if heap.outward:
            changes[heap.column] |= {heap.kind: heap.value, f"{heap.kind}_mean": float(heap.mean)}
    return schema.with_changes(changes)


def _heaps_of(heaps: list[Heap], columns: np.ndarray) -> list[Heap]:
    """The heaps in these columns, renumbered and in their order."""
    places = {column: place for place, column in enumerate(columns.tolist())}
    return sorted(h._replace(column=places[h.column]) for h in heaps if h.column in places)
