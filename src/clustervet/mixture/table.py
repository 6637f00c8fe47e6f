"""A table made ready for fitting, once, for any number of fits."""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.records import Tiles
from clustervet.mixture.tiling import LARGEST_VALUE, refuse_infinite, tile_block, with_noise
from clustervet.rows.base import Block, Result, Rows
from clustervet.rows.memory import ArrayRows, as_rows
from clustervet.rows.pool import thread_map

SAMPLE_ROWS = 10_000  # starts are chosen on at most this many rows
RELATIVE_FLOOR = 1e-10  # of a column's variance; added to every covariance
THREAD_WORK = 100_000  # cells × components; a smaller step is done before a thread would wake
_WIDEST_COLLAPSE = 1e-5  # of a column's variance
_ONE_BLOCK_CELLS = 2**17  # up to here a whole fit runs in one compiled call
_KEPT_CELLS = 2**24  # up to here tiles are kept, and not made anew in each pass


class Columns(NamedTuple):
    """Weighted statistics of each column's observed cells. They add."""

    weight: float  # of all rows
    n_rows: int  # with a weight above 0
    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # summed, about the means
    lows: np.ndarray
    highs: np.ndarray

    def merge(self, other: "Columns") -> "Columns":
        counts = self.counts + other.counts
        share = other.counts / np.where(counts > 0, counts, 1.0)
        shift = other.means - self.means
        return Columns(
            self.weight + other.weight,
            self.n_rows + other.n_rows,
            counts,
            self.means + share * shift,
            self.squares + other.squares + self.counts * share * shift**2,
            np.fmin(self.lows, other.lows),
            np.fmax(self.highs, other.highs),
        )


class FitTable:
    """Rows with their centre, spread, floors and tiles. Pass one as `data` to skip that work.

    `resolution` is each column's rounding step, 0 for none. `floor` is the variance added to each
    column of every covariance; by default a tiny share of the column's own.
    """

    def __init__(
        self, data: Any, weights: Any = None, resolution: Any = None, floor: Any = None
    ) -> None:
        rows = as_rows(data, weights)
        d = self.n_columns = rows.n_columns
        if rows.n_rows == 0 or d == 0:
            raise InputError(f"There is nothing to fit: {rows.n_rows} rows and {d} columns.")
        columns = rows.reduce(_describe, Columns.merge)
        if not columns.counts.all():
            raise InputError(f"Column {np.argmin(columns.counts)} has no values: all are missing.")
        self.weight, self.n_rows, self.centre = columns.weight, columns.n_rows, columns.means
        self.has_gaps = bool(columns.counts.min() < columns.weight)
        self.constant = columns.lows == columns.highs
        # A constant column has no scale of its own, so any will do.
        self.variances = np.where(self.constant, 1.0, columns.squares / columns.counts)
        if self.variances.min() < LARGEST_VALUE**-2:
            raise InputError(f"Column {np.argmin(self.variances)} varies too little: rescale it.")
        self.resolution = _as_resolution(resolution, d)
        self.floor = RELATIVE_FLOOR * self.variances if floor is None else np.zeros(d) + floor
        # A floor wider than this is the caller's regulariser, and resting on it is no collapse.
        self.collapse_floor = np.minimum(self.floor, _WIDEST_COLLAPSE * self.variances)
        self.blur = self.floor + self.resolution**2 / 12
        self._limits = columns.lows, columns.highs
        self._hold(rows)

    @property
    def effective_rows(self) -> int:
        """Weights count as repeats, unless they average below 1: then they are only shares."""
        return max(round(self.weight), self.n_rows)

    @functools.cached_property
    def box(self) -> np.ndarray:
        """(2, d): the lowest and highest values that each column's cells stand for."""
        margin = np.where(self.constant & (self.resolution == 0), 1.0, self.resolution) / 2
        return np.array([self._limits[0] - margin, self._limits[1] + margin])

    def sample(self, seed: int) -> "FitTable":
        """This table if it is small and in memory, else a seeded sample with the same floors."""
        if isinstance(self.rows, ArrayRows) and self.rows.n_rows <= SAMPLE_ROWS:
            return self
        if seed not in self._samples:
            values, weights, _ = self.rows.sample(SAMPLE_ROWS, seed)
            if weights is not None and not weights.any():
                raise InputError("Too few rows have a weight above zero: drop the others first.")
            self._samples[seed] = self.with_rows(values, weights)
        return self._samples[seed]

    def with_rows(self, values: np.ndarray, weights: np.ndarray | None = None) -> "FitTable":
        """Other rows like these, such as a resample, with this table's centre, floors and box."""
        other = copy.copy(self)
        other.__dict__.pop("points", None)
        other.weight = float(len(values) if weights is None else weights.sum())
        other.n_rows = len(values) if weights is None else int(np.count_nonzero(weights))
        other._hold(ArrayRows(values, weights))
        return other

    def _hold(self, rows: Rows) -> None:
        self.rows = rows
        self.in_one_block = isinstance(rows, ArrayRows) and rows.values.size <= _ONE_BLOCK_CELLS
        self._tiles: dict[bool, list[Tiles]] = {}
        self._samples: dict[int, FitTable] = {}

    @functools.cached_property
    def n_flat_directions(self) -> float:
        """How many directions rest on the floor in the table as a whole: its redundant columns."""
        values, weights = self.sample(0).points
        if self.has_gaps:
            complete = ~np.isnan(self.sample(0).rows.sample(SAMPLE_ROWS).values).any(axis=1)
            if np.count_nonzero(weights[complete]) > self.n_columns:
                values, weights = values[complete], weights[complete]
                values = values - np.average(values, axis=0, weights=weights)
        floor = np.diag(self.collapse_floor / self.variances)
        blur = np.diag(np.maximum(self.blur / self.variances, 1e-14))
        weighted = (
            values.T if (weights == weights[0]).all() else values.T * (weights / weights.mean())
        )
        scales = np.sqrt(self.variances * len(values))
        covariance = weighted @ values / scales / scales[:, None]
        return float(np.linalg.solve(covariance + blur, floor).trace())

    @functools.cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """The centred rows of a table in memory, gaps at the centre, and weights for all."""
        assert isinstance(self.rows, ArrayRows)
        values = np.subtract(self.rows.values, self.centre, order="C", dtype=np.float64)
        if self.has_gaps:
            values[np.isnan(values)] = 0.0
        weights = self.rows.weights
        return values, np.ones(len(values)) if weights is None else np.array(weights)

    def tiles(self, noise: bool) -> list[Tiles]:
        """The tiles of each block of a table in memory."""
        assert isinstance(self.rows, ArrayRows)
        if noise not in self._tiles:
            if noise:
                made = [with_noise(tiles, self.box - self.centre) for tiles in self.tiles(False)]
            elif self.in_one_block:
                made = [tile_block(Block(self.rows.values, self.rows.weights), self.centre)[0]]
            else:
                made = list(self.rows.map(lambda block: tile_block(block, self.centre)[0]))
            self._tiles[noise] = made
        return self._tiles[noise]

    def reduce(self, function: Callable[[Tiles], Result], noise: bool) -> Result:
        """The sum of `function` over the tiles of each block."""
        if isinstance(self.rows, ArrayRows) and self.rows.values.size <= _KEPT_CELLS:
            return functools.reduce(operator.iadd, thread_map(function, self.tiles(noise)))
        box = self.box - self.centre if noise else None
        return self.rows.reduce(functools.partial(_on_tiles, function, self.centre, box))


def as_table(data: Any, weights: Any = None, resolution: Any = None) -> FitTable:
    if not isinstance(data, FitTable):
        return FitTable(data, weights, resolution)
    if weights is not None or resolution is not None:
        raise InputError("A FitTable already has its weights and resolution.")
    return data


def _on_tiles(
    function: Callable[[Tiles], Result], centre: np.ndarray, box: np.ndarray | None, block: Block
) -> Result:
    tiles, _ = tile_block(block, centre)
    return function(tiles if box is None else with_noise(tiles, box))


def _as_resolution(resolution: Any, n_columns: int) -> np.ndarray:
    if resolution is None:
        return np.zeros(n_columns)
    steps = np.asarray(np.nan if isinstance(resolution, str) else resolution, dtype=np.float64)
    if steps.shape not in ((), (n_columns,)) or not np.all((steps >= 0) & np.isfinite(steps)):
        raise InputError(f"resolution must be one step of 0 or more, or {n_columns} of them.")
    return np.zeros(n_columns) + steps


def _describe(block: Block) -> Columns:
    weights = np.ones(len(block.values)) if block.weights is None else block.weights
    cells = np.array(block.values.T, dtype=np.float64, order="C")
    if not weights.all():
        refuse_infinite(block.values)
        cells, weights = cells[:, weights > 0], weights[weights > 0]
    lows = np.fmin.reduce(cells, axis=1, initial=np.inf)
    highs = np.fmax.reduce(cells, axis=1, initial=-np.inf)
    if max(highs.max(), -lows.min()) > LARGEST_VALUE:
        refuse_infinite(block.values)
    weight = float(weights.sum())
    counts, sums, missing = np.full(len(cells), weight), np.einsum("jn,n->j", cells, weights), None
    if np.isnan(sums.sum()):
        missing = np.isnan(cells)
        cells[missing] = 0.0
        counts, sums = (np.einsum("jn,n->j", part, weights) for part in (~missing, cells))
    means = sums / np.where(counts > 0, counts, 1.0)
    cells -= means[:, None]
    if missing is not None:
        cells[missing] = 0.0
    squares = np.einsum("jn,n->j", np.square(cells, out=cells), weights)
    return Columns(weight, len(weights), counts, means, squares, lows, highs)
