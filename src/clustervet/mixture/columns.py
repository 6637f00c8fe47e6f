"""The columns of a matrix that is to be fitted: their types, their summaries and their bulk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, get_args

import numpy as np

from clustervet.errors import InputError
from clustervet.mixture.batches import LARGEST_VALUE, refuse_infinite
from clustervet.rows.base import Block, Rows, join_blocks
from clustervet.tables.schema import ColumnType

_BULK_ROWS = 2000
_WINSORISED = 0.01  # of the cells at each end of a column
_WILD = 10.0  # deviations of the bulk, at the least
_WILD_SHARE = 0.01  # and in a long table, a cell's square is this share of all the bulk's
_SWAMPED = 4.0  # times the bulk's variance
_MOST_WILD_ROWS = 50


@dataclass(frozen=True)
class ColumnTypes:
    """Nominal and ordinal columns hold the codes 0 to `n_levels` - 1. For others that is 0."""

    types: tuple[ColumnType, ...]
    n_levels: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.types)

    def of(self, wanted: ColumnType) -> tuple[int, ...]:
        return tuple(column for column, own in enumerate(self.types) if own == wanted)

    @property
    def has_discrete(self) -> bool:
        return self.types.count("measurement") < len(self.types)


@cache
def measurements(n_columns: int) -> ColumnTypes:
    one: tuple[ColumnType, ...] = ("measurement",)
    return ColumnTypes(one * n_columns, (0,) * n_columns)


def column_types(
    types: Sequence[Any] | None, n_levels: Sequence[Any] | None, highest: np.ndarray
) -> ColumnTypes:
    """Checked types for columns with these `highest` values, from which `n_levels` defaults."""
    if types is None:
        return measurements(len(highest))
    if len(types) != len(highest) or (n_levels is not None and len(n_levels) != len(highest)):
        raise InputError(f"types and n_levels must each have {len(highest)} entries, one a column.")
    if unknown := set(types) - set(get_args(ColumnType)):
        raise InputError(f"Unknown column type {unknown.pop()!r}. Use {get_args(ColumnType)}.")
    levels = [0] * len(types)
    for column, (own, code) in enumerate(zip(types, highest, strict=True)):
        if own in ("nominal", "ordinal"):
            levels[column] = int(code + 1 if n_levels is None else n_levels[column])
            if not 0 <= code < levels[column]:
                raise InputError(
                    f"Column {column} holds the code {code:g}, but has {levels[column]} levels, "
                    "which are numbered from 0."
                )
    return ColumnTypes(tuple(types), tuple(levels))


class Summary(NamedTuple):
    """Weighted statistics of each column's observed cells. They add."""

    weight: float  # of all rows
    n_rows: int  # with a weight above 0
    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # summed, about the means
    lows: np.ndarray
    highs: np.ndarray
    has_missing: np.ndarray

    def merge(self, other: "Summary") -> "Summary":
        counts = self.counts + other.counts
        share = other.counts / np.where(counts > 0, counts, 1.0)
        shift = other.means - self.means
        return Summary(
            self.weight + other.weight,
            self.n_rows + other.n_rows,
            counts,
            self.means + share * shift,
            self.squares + other.squares + self.counts * share * shift**2,
            np.fmin(self.lows, other.lows),
            np.fmax(self.highs, other.highs),
            self.has_missing | other.has_missing,
        )


def summarise(block: Block) -> Summary:
    weights = np.ones(len(block.values)) if block.weights is None else block.weights
    cells = np.array(block.values.T, dtype=np.float64, order="C")
    has_missing = np.zeros(len(cells), bool)
    if not weights.all():
        refuse_infinite(block.values)
        has_missing |= np.isnan(cells).any(axis=1)
        cells, weights = cells[:, weights > 0], weights[weights > 0]
    lows = np.fmin.reduce(cells, axis=1, initial=np.inf)
    highs = np.fmax.reduce(cells, axis=1, initial=-np.inf)
    if max(highs.max(), -lows.min()) > LARGEST_VALUE:
        refuse_infinite(block.values)
    weight = float(weights.sum())
    counts, sums, missing = np.full(len(cells), weight), np.einsum("jn,n->j", cells, weights), None
    if np.isnan(sums.sum()):
        missing = np.isnan(cells)
        has_missing |= missing.any(axis=1)
        cells[missing] = 0.0
        counts, sums = (np.einsum("jn,n->j", part, weights) for part in (~missing, cells))
    means = sums / np.where(counts > 0, counts, 1.0)
    cells -= means[:, None]
    if missing is not None:
        cells[missing] = 0.0
    squares = np.einsum("jn,n->j", np.square(cells, out=cells), weights)
    return Summary(weight, len(weights), counts, means, squares, lows, highs, has_missing)


class Bulk(NamedTuple):
    """Winsorised means and variances, for a table that has wild cells."""

    means: np.ndarray
    variances: np.ndarray
    reach: np.ndarray  # from the mean, beyond which a cell is wild
    is_swamped: np.ndarray  # whether wild cells make most of the column's plain variance

    def is_wild(self, values: np.ndarray) -> np.ndarray:
        return (np.abs(values - self.means) > self.reach).any(axis=1)

    def with_wild_rows(self, rows: Rows, sample: Block) -> tuple[np.ndarray, np.ndarray | None]:
        """The values and weights of a `sample` of `rows` that has their wild ones, if few."""
        wild = join_blocks(rows.map(self._wild_rows))
        if len(wild.values) <= _MOST_WILD_ROWS:
            sample = join_blocks([_where(sample, ~self.is_wild(sample.values)), wild])
        return sample.values, sample.weights

    def _wild_rows(self, block: Block) -> Block:
        return _where(block, np.flatnonzero(self.is_wild(block.values))[: _MOST_WILD_ROWS + 1])


def _where(block: Block, chosen: np.ndarray) -> Block:
    return Block(block.values[chosen], None if block.weights is None else block.weights[chosen])


def find_bulk(rows: Rows, summary: Summary, among: np.ndarray) -> Bulk | None:
    """The bulk, if any of the columns `among` has a cell far outside it."""
    variances = summary.squares / summary.counts
    farthest = np.maximum(summary.highs - summary.means, summary.means - summary.lows)
    n_clipped = max(1, int(_WINSORISED * min(summary.n_rows, _BULK_ROWS)))
    # The few cells that are clipped cannot matter unless they hold much of the summed squares.
    least = min(summary.n_rows, 1 / _WINSORISED) / 3
    suspects = np.flatnonzero(among & (farthest**2 > least * variances))
    if not len(suspects):
        return None
    sample = rows.sample(_BULK_ROWS)
    values = sample.values if sample.weights is None else sample.values[sample.weights > 0]
    means, own, reach = summary.means.copy(), variances.copy(), np.full(len(variances), np.inf)
    for column in suspects:
        cells = np.sort(values[~np.isnan(values[:, column]), column])
        if len(cells) > 10 * n_clipped and cells[n_clipped] < cells[-1 - n_clipped]:
            cells = cells.clip(cells[n_clipped], cells[-1 - n_clipped])
            means[column], own[column] = cells.mean(), cells.var()
            reach[column] = np.sqrt(own[column] * max(_WILD**2, _WILD_SHARE * summary.n_rows))
    is_wild = np.maximum(summary.highs - means, means - summary.lows) > reach
    if not is_wild.any():
        return None
    return Bulk(means, own, reach, is_wild & (variances > _SWAMPED * own))
