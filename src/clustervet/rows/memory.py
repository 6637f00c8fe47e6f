"""Rows held in an array or a memory map, and the one door through which data becomes `Rows`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Block, Result, Rows, sample_positions, take_rows
from clustervet.rows.pool import thread_map

# Enough blocks to keep threads busy, each large enough to repay handing it to one.
_BLOCKS_WANTED = 8
_FEWEST_BLOCK_CELLS = 2**15
_MOST_BLOCK_CELLS = 2**20
_BLOCKS_IN_FLIGHT = 64


class ArrayRows(Rows):
    """Blocks are views of `values`, which is never copied whole."""

    def __init__(
        self, values: np.ndarray, weights: np.ndarray | None = None, block_rows: int | None = None
    ) -> None:
        self.values = values
        self.weights = weights
        self.n_rows, self.n_columns = values.shape
        cells = min(max(values.size / _BLOCKS_WANTED, _FEWEST_BLOCK_CELLS), _MOST_BLOCK_CELLS)
        self.block_rows = block_rows or int(np.ceil(cells / max(self.n_columns, 1)))

    def map(self, function: Callable[[Block], Result]) -> Iterable[Result]:
        starts = range(0, max(self.n_rows, 1), self.block_rows)
        for first in range(0, len(starts), _BLOCKS_IN_FLIGHT):
            wave = starts[first : first + _BLOCKS_IN_FLIGHT]
            yield from thread_map(lambda start: function(self._block(start)), wave)

    def sample(self, size: int, seed: int = 0) -> Block:
        positions = sample_positions(self.n_rows, size, seed)
        values, weights, _ = take_rows(positions, Block(self.values, self.weights))
        return Block(np.asarray(values, np.float64), weights)

    def _block(self, start: int) -> Block:
        span = slice(start, start + self.block_rows)
        values = self.values[span]
        if values.dtype not in (np.float32, np.float64):
            values = values.astype(np.float64)
        return Block(values, None if self.weights is None else self.weights[span], start)


def as_rows(data: Any, weights: Any = None) -> Rows:
    """`data` as `Rows`: an array, a memory map, a frame of numbers, or `Rows` already.

    Masked and null cells become NaN. `weights` holds one non-negative number a row.
    """
    if isinstance(data, Rows):
        if weights is None:
            return data
        if not isinstance(data, ArrayRows):
            raise InputError("Row weights need data that is held in an array.")
        return ArrayRows(data.values, as_weights(weights, data.n_rows), data.block_rows)
    values = _as_numbers(data)
    return ArrayRows(values, None if weights is None else as_weights(weights, len(values)))


def as_weights(weights: Any, n_rows: int) -> np.ndarray:
    """Checked row weights, shape (n_rows,)."""
    weights = np.asarray(weights, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"Expected {n_rows} weights, one a row, but got shape {weights.shape}.")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("Row weights must be finite and not negative.")
    if not weights.any():
        raise InputError("Row weights are all zero: at least one weight must be above zero.")
    return np.ascontiguousarray(weights)


def _as_numbers(data: Any) -> np.ndarray:
    try:
        if isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(np.float64), np.nan)
        values = np.asarray(data)
        if values.dtype.kind == "O" and hasattr(data, "isna"):  # pandas' NA is not a float
            values = data.to_numpy(dtype=np.float64, na_value=np.nan)
        elif values.dtype.kind in "OUS":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be a table of numbers: {error}") from error
    if values.dtype.kind not in "fiub":
        raise InputError(f"The data must be real numbers, not {values.dtype}.")
    if values.ndim != 2:
        raise InputError(
            f"The data must be a 2D table of rows and columns, but has shape {values.shape}. "
            "For one column, use data.reshape(-1, 1)."
        )
    return values
