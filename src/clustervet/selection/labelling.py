"""Assigning every row of a table, and keeping enough of them to describe the groups."""

from functools import partial
from typing import NamedTuple

import numpy as np

from clustervet.prepare.cleaning import clean, wild_cells
from clustervet.rows.base import Block, Rows, join_blocks, sample_positions, take_rows, usable_rows
from clustervet.selection.model import Model
from clustervet.tables.schema import Schema

# From this many rows on, labels and probabilities are stored in 6 bytes a row rather than 16.
_COMPACT_ROWS = 5_000_000
_FEWEST_SAMPLED = 30  # rows of each group, where it has as many
_WILD_NAMED = 10
_SAMPLE_ROWS = 20_000
_SAMPLE_CELLS = 2_000_000


def sample_size(n_columns: int) -> int:
    """How many rows are enough to describe a table, or to tell that it has drifted."""
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // n_columns)


class Sample(NamedTuple):
    """The rows from which the groups are described: all of them, unless the table is large."""

    positions: np.ndarray  # (rows,) in the table, ascending
    values: np.ndarray  # (rows, used columns)
    labels: np.ndarray  # (rows,)

    def usable(self) -> "Sample":
        """Without the rows that have no number at all."""
        kept = usable_rows(self.values)
        return Sample(self.positions[kept], self.values[kept], self.labels[kept])


class WildCells(NamedTuple):
    """The cells of the table that lie beyond their column's limits."""

    total: int = 0
    first: tuple[tuple[int, int, float], ...] = ()  # the row, column and value of a few

    @classmethod
    def of(cls, schema: Schema, block: Block) -> "WildCells":
        if not (is_wild := wild_cells(schema, block.values)).any():
            return cls()
        places = np.argwhere(is_wild)[:_WILD_NAMED].tolist()
        first = tuple((block.start + i, j, float(block.values[i, j])) for i, j in places)
        return cls(int(is_wild.sum()), first)

    def joined(self, later: "WildCells") -> "WildCells":
        return WildCells(self.total + later.total, (self.first + later.first)[:_WILD_NAMED])


class Labelling(NamedTuple):
    labels: np.ndarray  # (all rows,)
    probability: np.ndarray  # (all rows,) of the row's own label
    sizes: np.ndarray  # (k,)
    unusable_rows: int  # labelled −1 for having no number
    sample: Sample
    wild: WildCells = WildCells()


def label_rows(
    rows: Rows, model: Model, k: int, seed: int, given: np.ndarray | None = None
) -> Labelling:
    """One pass that labels the rows, unless labels are `given`, and draws the sample."""
    compact = rows.n_rows >= _COMPACT_ROWS and k < np.iinfo(np.int16).max
    labels = np.empty(rows.n_rows, np.int16 if compact else np.int64)
    probability = np.empty(rows.n_rows, np.float32 if compact else np.float64)
    positions = sample_positions(rows.n_rows, sample_size(rows.n_columns), seed)
    sizes, unusable, taken, wild = np.zeros(k, np.int64), 0, [], WildCells()
    visit = partial(_label_block, model, given, positions, labels.dtype, probability.dtype)
    for span, block_labels, block_probability, empty, sampled, more_wild in rows.map(visit):
        labels[span], probability[span] = block_labels, block_probability
        sizes += np.bincount(block_labels + 1, minlength=k + 1)[1:]
        unusable += empty
        wild = wild.joined(more_wild)
        taken.append(sampled)
    seen = np.bincount(labels[positions] + 1, minlength=k + 1)[1:]
    if len(more := rows_of_rare_groups(labels, seen, sizes)):
        positions = np.union1d(positions, more)
        taken = list(rows.map(partial(take_rows, positions)))
    sample = Sample(positions, join_blocks(taken).values, labels[positions].astype(np.int64))
    return Labelling(labels, probability, sizes, unusable, sample, wild)


def _label_block(
    model: Model,
    given: np.ndarray | None,
    positions: np.ndarray,
    label_type: np.dtype,
    probability_type: np.dtype,
    block: Block,
) -> tuple[slice, np.ndarray, np.ndarray, int, Block, WildCells]:
    span = slice(block.start, block.start + len(block.values))
    if given is None:
        labels, probability = model.assign(block.values)
    else:
        labels = given[span]
        own = model.probabilities(block.values)[np.arange(len(labels)), labels]
        probability = np.where((labels >= 0) & usable_rows(block.values), own, np.nan)
    empty = np.count_nonzero(~usable_rows(clean(model.schema, block.values[labels < 0])))
    compact = labels.astype(label_type), probability.astype(probability_type)
    return (
        span,
        *compact,
        int(empty),
        take_rows(positions, block),
        WildCells.of(model.schema, block),
    )


def rows_of_rare_groups(labels: np.ndarray, seen: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Positions that make up for the groups of which an even sample has `seen` too few rows."""
    more = [np.empty(0, np.int64)]
    for group in np.flatnonzero(seen < np.minimum(sizes, _FEWEST_SAMPLED)):
        members = np.flatnonzero(labels == group)
        more.append(members[sample_positions(len(members), _FEWEST_SAMPLED, 0)])
    return np.concatenate(more)
