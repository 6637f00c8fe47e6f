"""Rows: a table of numbers that is only ever seen one block at a time."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

Result = TypeVar("Result")


class Block(NamedTuple):
    """Consecutive rows. NaN marks a missing cell."""

    values: np.ndarray  # (rows, columns), float32 or float64, any layout; never write to it
    weights: np.ndarray | None = None  # (rows,) float64; None counts each row once
    start: int = 0  # the position of the first row in the whole table


class Rows(ABC):
    """A table in memory, on disk or on a cluster. A back end supplies the sizes and `map`.

    Block boundaries depend on the data alone and results merge in block order, so no answer
    depends on the number of threads. Functions sent to blocks must be picklable.
    """

    n_rows: int
    n_columns: int

    @abstractmethod
    def map(self, function: Callable[[Block], Result]) -> Iterable[Result]:
        """`function` of each block, in order."""

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """`function` of each block, merged from first to last."""
        return functools.reduce(merge, self.map(function))

    def sample(self, size: int, seed: int = 0) -> Block:
        """At most `size` rows, drawn evenly without replacement and kept in the table's order."""
        positions = sample_positions(self.n_rows, size, seed)
        return join_blocks(self.map(functools.partial(take_rows, positions)))

    def transformed(self, function: Callable[[np.ndarray], np.ndarray]) -> "Rows":
        """These rows with `function` applied, lazily, to each block's values. It keeps each row."""
        return _TransformedRows(self, function)


def sample_positions(n_rows: int, size: int, seed: int) -> np.ndarray:
    """The sorted positions that `Rows.sample` takes, on every back end."""
    if size >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False))


def take_rows(positions: np.ndarray, block: Block) -> Block:
    """The rows of `block` that are among the sorted `positions` of the whole table."""
    first, last = np.searchsorted(positions, [block.start, block.start + len(block.values)])
    chosen = positions[first:last] - block.start
    weights = None if block.weights is None else block.weights[chosen]
    return Block(take_positions(block.values, chosen), weights)


def take_positions(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`values[positions]`. `take` is quicker, but would first copy any other layout whole."""
    return values.take(positions, axis=0) if values.flags.c_contiguous else values[positions]


def usable_rows(values: np.ndarray) -> np.ndarray:
    """Whether each row has any number at all."""
    return ~np.isnan(values).all(axis=1)


def join_blocks(blocks: Iterable[Block]) -> Block:
    """One float64 block that holds the rows of all."""
    blocks = list(blocks)
    weights = [block.weights for block in blocks if block.weights is not None]
    values = np.concatenate([block.values for block in blocks], dtype=np.float64)
    return Block(values, np.concatenate(weights) if weights else None)


class _TransformedRows(Rows):
    def __init__(self, source: Rows, transform: Callable[[np.ndarray], np.ndarray]) -> None:
        self._source = source
        self._transform = transform
        self.n_rows = source.n_rows
        self.n_columns = transform(np.empty((0, source.n_columns))).shape[1]

    def map(self, function: Callable[[Block], Result]) -> Iterable[Result]:
        return self._source.map(functools.partial(_after_transform, self._transform, function))

    def sample(self, size: int, seed: int = 0) -> Block:
        block = self._source.sample(size, seed)
        return block._replace(values=self._transform(block.values))


def _after_transform(
    transform: Callable[[np.ndarray], np.ndarray], function: Callable[[Block], Result], block: Block
) -> Result:
    return function(block._replace(values=transform(block.values)))
