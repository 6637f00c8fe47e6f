"""A table made ready for fitting, once, for any number of fits."""

import copy
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.kernels.records import Batches
from clustervet.mixture.batches import LARGEST_VALUE, to_batches, with_noise
from clustervet.mixture.columns import Summary, column_types, find_bulk, summarise
from clustervet.mixture.families import discrete_families, families_of
from clustervet.mixture.families.base import Family, Margins
from clustervet.mixture.spec import MixtureSpec
from clustervet.rows.base import Block, Result, Rows
from clustervet.rows.memory import ArrayRows, as_rows
from clustervet.rows.pool import thread_map
from clustervet.rows.repeats import merge_equal_rows
from clustervet.rows.weights import WeightType, read_weights
from clustervet.tables.schema import ColumnType

SAMPLE_ROWS = 10_000  # starts are chosen on at most this many rows
RELATIVE_FLOOR = 1e-10  # of a column's variance; added to every covariance
THREAD_WORK = 100_000  # cells × components; a smaller step is done before a thread would wake
_WIDEST_COLLAPSE = 1e-5  # of a column's variance
_ONE_BLOCK_CELLS = 2**17  # up to here a whole fit runs in one compiled call
_KEPT_CELLS = 2**24  # up to here batches are kept, and not made anew in each pass
_CODES_A_CELL = (
    4  # a category's code takes a quarter of a number's room, and about as much less time
)


class FitTable:
    """Rows with their centre, spread, floors and batches. Pass one as `data` to skip that work.

    `resolution` is each column's rounding step, 0 for none. `floor` is the variance added to each
    column of every covariance; by default a tiny share of the column's own. `types` and `n_levels`
    give each column's family; by default all are measurements. `pseudo_count` rows, distributed as
    the table is, are added to each component's categories and counts, so that no row is impossible.
    """

    def __init__(
        self,
        data: Any,
        weights: Any = None,
        resolution: Any = None,
        floor: Any = None,
        *,
        types: Sequence[ColumnType] | None = None,
        n_levels: Sequence[int] | None = None,
        pseudo_count: float = 0.0,
        weight_type: WeightType = "auto",
    ) -> None:
        rows = read_weights(as_rows(data, weights), weight_type)
        d = self.n_columns = rows.n_columns
        if rows.n_rows == 0 or d == 0:
            raise InputError(f"There is nothing to fit: {rows.n_rows} rows and {d} columns.")
        if not 0 <= pseudo_count < math.inf:
            raise InputError(f"pseudo_count must be 0 or more, not {pseudo_count}.")
        columns = rows.reduce(summarise, Summary.merge)
        if not columns.counts.all():
            raise InputError(f"Column {np.argmin(columns.counts)} has no values: all are missing.")
        self.weight, self.n_rows, self.centre = columns.weight, columns.n_rows, columns.means
        self.columns = column_types(types, n_levels, columns.highs)
        self.pseudo_count = float(pseudo_count)
        self.measured = np.array([own == "measurement" for own in self.columns.types])
        self.n_measurements = int(self.measured.sum())
        for column in self.columns.of("count"):
            if columns.lows[column] < 0:
                raise InputError(f"Column {column} is a count, but holds {columns.lows[column]:g}.")
        self.has_missing = bool(columns.has_missing.any())
        self.has_missing_measurements = bool(columns.has_missing[self.measured].any())
        self.constant = columns.lows == columns.highs
        self.n_constant = np.count_nonzero(self.constant & self.measured)
        # A constant column has no scale of its own, so any will do.
        self.variances = np.where(self.constant, 1.0, columns.squares / columns.counts)
        self.plain_variances = self.variances
        self.bulk = find_bulk(rows, columns, self.measured)
        if self.bulk:  # so that a wild cell sets no scale
            self.centre = np.where(self.bulk.is_swamped, self.bulk.means, self.centre)
            self.variances = np.where(self.bulk.is_swamped, self.bulk.variances, self.variances)
        if self.variances.min() < LARGEST_VALUE**-2:
            raise InputError(f"Column {np.argmin(self.variances)} varies too little: rescale it.")
        self.resolution = _as_resolution(resolution, d) * self.measured
        self.is_rounded = bool(self.resolution.any())
        self.floor = RELATIVE_FLOOR * self.variances if floor is None else np.zeros(d) + floor
        # A floor wider than this is the caller's regulariser, and resting on it is no collapse.
        self.collapse_floor = np.minimum(self.floor, _WIDEST_COLLAPSE * self.variances)
        self.rounding_variance = self.floor + self.resolution**2 / 12
        self._limits = columns.lows, columns.highs
        self._families = families_of(self.columns, MixtureSpec(1))
        self._hold(rows)

    @property
    def types(self) -> tuple[ColumnType, ...]:
        return self.columns.types

    @property
    def n_levels(self) -> tuple[int, ...]:
        return self.columns.n_levels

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
        rows = self.rows if self.n_measurements else self.distinct
        if isinstance(rows, ArrayRows) and rows.n_rows <= SAMPLE_ROWS:
            return self
        if seed not in self._samples:
            values, weights, _ = self.rows.sample(SAMPLE_ROWS, seed)
            if weights is not None and not weights.any():
                raise InputError("Too few rows have a weight above zero: drop the others first.")
            if self.bulk:  # the starts must know of rows that could drag a component away
                values, weights = self.bulk.with_wild_rows(self.rows, Block(values, weights))
            self._samples[seed] = self.with_rows(values, weights)
        return self._samples[seed]

    def with_rows(self, values: np.ndarray, weights: np.ndarray | None = None) -> "FitTable":
        """Other rows like these, such as a resample, with this table's centre, floors and box."""
        other = copy.copy(self)
        other.__dict__.pop("points", None)
        other.weight = float(len(values) if weights is None else weights.sum())
        other.n_rows = len(values) if weights is None else int(np.count_nonzero(weights))
        other._hold(ArrayRows(values, weights))
        if not self.has_missing_measurements and np.isnan(values.sum()):
            other.has_missing = True
            other.has_missing_measurements = bool(np.isnan(values[:, self.measured]).any())
        return other

    def _hold(self, rows: Rows) -> None:
        self.rows = self.distinct = rows  # the second has equal rows once, with their count
        n_codes = self.n_columns - self.n_levels.count(0)
        row_cells = self.n_columns - n_codes + n_codes / _CODES_A_CELL
        if self.columns.has_discrete and isinstance(rows, ArrayRows):
            self.distinct = merge_equal_rows(rows, _KEPT_CELLS // self.n_columns)
        self.n_cells = self.distinct.n_rows * row_cells
        self.in_one_block = isinstance(rows, ArrayRows) and self.n_cells <= _ONE_BLOCK_CELLS
        self._batches: dict[bool, list[Batches]] = {}
        self._samples: dict[int, FitTable] = {}

    @functools.cached_property
    def margins(self) -> dict[str, Margins]:
        """Those of each discrete family, in the rows that starts are chosen on."""
        if not self.columns.has_discrete:
            return {}
        values, weights = weighted_rows(self.sample(0).distinct)
        return {
            each.type: each.margins(values, weights) for each in discrete_families(self.columns)
        }

    @functools.cached_property
    def n_flat_directions(self) -> float:
        """How many directions rest on the floor in the table as a whole: its redundant columns."""
        sample, measured = self.sample(0), self.measured
        (values, weights), variances = sample.points, self.variances[measured]
        if self.has_missing_measurements or self.bulk:
            cells = weighted_rows(sample.rows)[0]
            usable = ~np.isnan(cells[:, measured]).any(axis=1)
            if self.bulk:
                usable &= ~self.bulk.is_wild(cells)
            if np.count_nonzero(weights[usable]) > self.n_measurements:
                values, weights = values[usable], weights[usable]
                values = values - np.average(values, axis=0, weights=weights)
        floor = np.diag(self.collapse_floor[measured] / variances)
        added = np.diag(np.maximum(self.rounding_variance[measured] / variances, 1e-14))
        weighted = (
            values.T if (weights == weights[0]).all() else values.T * (weights / weights.mean())
        )
        scales = np.sqrt(variances * len(values))
        covariance = weighted @ values / scales / scales[:, None]
        return float(np.linalg.solve(covariance + added, floor).trace())

    @functools.cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """The centred measurements of a table in memory, missing cells at 0, and row weights."""
        values, weights = weighted_rows(self.rows)
        if self.columns.has_discrete:
            values = values[:, self.measured]
        values = np.subtract(values, self.centre[self.measured], order="C", dtype=np.float64)
        if self.has_missing_measurements:
            values[np.isnan(values)] = 0.0
        return values, np.array(weights)

    def batches(self, noise: bool) -> list[Batches]:
        """The batches of each block of a table in memory."""
        rows = self.distinct
        assert isinstance(rows, ArrayRows)
        if noise not in self._batches:
            batch = functools.partial(_on_batches, _itself, self._families, self.centre, None)
            if noise:
                made = [with_noise(each, self.box - self.centre) for each in self.batches(False)]
            elif self.in_one_block:
                made = [batch(Block(rows.values, rows.weights))]
            else:
                made = list(rows.map(batch))
            self._batches[noise] = made
        return self._batches[noise]

    def reduce(self, function: Callable[[Batches], Result], noise: bool) -> Result:
        """The sum of `function` over the batches of each block."""
        if isinstance(self.rows, ArrayRows) and self.n_cells <= _KEPT_CELLS:
            return functools.reduce(operator.iadd, thread_map(function, self.batches(noise)))
        box = self.box - self.centre if noise else None
        task = functools.partial(_on_batches, function, self._families, self.centre, box)
        return self.distinct.reduce(task)


def weighted_rows(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The values of rows in memory, and a weight for each."""
    assert isinstance(rows, ArrayRows)
    return rows.values, np.ones(rows.n_rows) if rows.weights is None else rows.weights


def as_table(data: Any, weights: Any = None, resolution: Any = None) -> FitTable:
    if not isinstance(data, FitTable):
        return FitTable(data, weights, resolution)
    if weights is not None or resolution is not None:
        raise InputError("A FitTable already has its weights and resolution.")
    return data


def _on_batches(
    function: Callable[[Batches], Result],
    families: tuple[Family, ...],
    centre: np.ndarray,
    box: np.ndarray | None,
    block: Block,
) -> Result:
    batches, _ = to_batches(families, block, centre)
    return function(batches if box is None else with_noise(batches, box))


def _itself(batches: Batches) -> Batches:
    return batches


def _as_resolution(resolution: Any, n_columns: int) -> np.ndarray:
    if resolution is None:
        return np.zeros(n_columns)
    steps = np.asarray(np.nan if isinstance(resolution, str) else resolution, dtype=np.float64)
    if steps.shape not in ((), (n_columns,)) or not np.all((steps >= 0) & np.isfinite(steps)):
        raise InputError(f"resolution must be one step of 0 or more, or {n_columns} of them.")
    return np.zeros(n_columns) + steps
