"""All the columns of numbers at once: sorted, counted, and rid of codes and wild cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clustervet.tables.inference.levels import Levels
from clustervet.tables.inference.numbers import EARLIEST_DATE, MOST_RATING
from clustervet.tables.inference.outliers import (
    may_hold_codes,
    missing_codes,
    shared_codes,
    wild_limits,
)
from clustervet.tables.schema import ColumnSchema
from clustervet.tables.table import Table
from clustervet.tables.text.census import Column

_SCALE_END = 0.02  # of rows at the top level: a rating has an end, and a count thins out
_PROBED_CELLS = 16


@dataclass(frozen=True)
class NumberColumns:
    """Arrays have one row for each column. NaN stands for missing, infinite and wild cells."""

    places: dict[int, int]  # from a column's index in the table to its row here
    cells: np.ndarray  # (d, n)
    ordered: np.ndarray  # (d, n) ascending, NaN last
    filled: np.ndarray  # (d,)
    n_levels: np.ndarray  # (d,)
    least_gaps: np.ndarray  # (d,) between two values
    is_plain: np.ndarray  # (d,) many-valued, fractional, and too small for dates
    limits: np.ndarray  # (d, 2) beyond which a cell is wild
    codes: dict[int, tuple[float, ...]]  # for missing cells, by place
    infinite: dict[int, np.ndarray]  # the cells of each column that has such, by index

    def levels(self, index: int) -> Levels:
        return Levels.of_sorted(self.ordered[self.places[index]])

    def take(self, indices: Sequence[int]) -> np.ndarray:
        """The cells of these columns, shape (len(indices), n)."""
        return self.cells[[self.places[index] for index in indices]]

    def schema(self, index: int, name: str, column: Column) -> ColumnSchema:
        """A column as a measurement, a count or a rating."""
        place = self.places[index]
        lowest, highest = self.limits[place].tolist()
        known: dict[str, Any] = {"name": name, "decimal": column.decimal}
        known["missing"] = self.codes.get(place, ())
        if column.bounds:
            known |= {"floor": column.floor, "ceiling": column.ceiling}
        if self.n_levels[place] < 2:
            return ColumnSchema(**known)
        if self.is_plain[place] or not (levels := self.levels(index)).whole:
            return ColumnSchema(**known, lowest=lowest, highest=highest)
        first, last = levels.values[[0, -1]].tolist()
        has_end = first > 0 or levels.counts[-1] >= _SCALE_END * self.filled[place]
        if has_end and ((first >= 0 and last <= MOST_RATING) or -first == last <= MOST_RATING / 2):
            return ColumnSchema(
                **known,
                type="ordinal",
                levels=tuple(str(int(value)) for value in levels.values),
                # A later batch may reach a point of the scale that these rows did not.
                lowest=0.0 if first >= 0 else first - 2,
                highest=last + max(2, (last - first) / 2),
            )
        # Whole numbers far from zero, such as ages or grams, are rounded measurements.
        is_count = 0 <= first <= 1
        return ColumnSchema(
            **known, type="count" if is_count else "measurement", lowest=lowest, highest=highest
        )


def measure(sample: Table, indices: list[int]) -> NumberColumns:
    """The columns at `indices` of a table in memory."""
    raw = sample.raw_values(indices).T if indices else np.empty((0, sample.n_rows))
    cells = np.array(raw, order="C")
    infinite = {indices[j]: raw[j] for j in np.flatnonzero(np.isinf(cells).any(axis=1))}
    if infinite:
        cells[np.isinf(cells)] = np.nan
    ordered = np.sort(cells)
    codes: dict[int, tuple[float, ...]] = {}
    limits = np.zeros((len(cells), 2))

    def blank(place: int, is_bad: np.ndarray) -> None:
        cells[place, is_bad] = np.nan
        ordered[place] = np.sort(cells[place])

    # A wild cell may lie beyond a code and hide it, so columns that had one are looked at again.
    pending = np.arange(len(cells))
    with np.errstate(over="ignore", invalid="ignore"):  # cells may be near the largest float
        for _ in range(2):
            rows = ordered if len(pending) == len(ordered) else ordered[pending]
            for place in pending[may_hold_codes(rows[:, 0], np.fmax.reduce(rows, axis=1))].tolist():
                if found := missing_codes(Levels.of_sorted(ordered[place])):
                    codes[place] = codes.get(place, ()) + found
                    blank(place, np.isin(cells[place], found))
            rows = ordered if len(pending) == len(ordered) else ordered[pending]
            limits[pending] = np.transpose(wild_limits(rows))
            lowest, highest = limits[pending].T
            pending = pending[(rows[:, 0] < lowest) | (np.fmax.reduce(rows, axis=1) > highest)]
            for place in pending.tolist():
                blank(place, (cells[place] < limits[place, 0]) | (cells[place] > limits[place, 1]))
            if not len(pending):
                break
        for place, code in shared_codes(cells, ordered, _filled(ordered)):
            if not sample.columns[indices[place]].bounds:
                codes[place] = (*codes.get(place, ()), code)
                blank(place, cells[place] == code)
                limits[place] = np.ravel(wild_limits(ordered[[place]]))
        gaps = np.diff(ordered)
    filled = _filled(ordered)
    n_levels = np.count_nonzero(gaps > 0, axis=1) + (filled > 0)
    gaps[gaps == 0] = np.nan
    probes = ordered[:, :: max(1, sample.n_rows // _PROBED_CELLS)]
    is_fractional = (np.abs(probes - np.rint(probes)) > 0).any(axis=1)
    return NumberColumns(
        places={index: place for place, index in enumerate(indices)},
        cells=cells,
        ordered=ordered,
        filled=filled,
        n_levels=n_levels,
        least_gaps=np.fmin.reduce(gaps, axis=1),
        is_plain=is_fractional & (n_levels > 2) & (ordered[:, 0] < EARLIEST_DATE),
        limits=limits,
        codes=codes,
        infinite=infinite,
    )


def _filled(ordered: np.ndarray) -> np.ndarray:
    return ordered.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)


def standardised(X: np.ndarray) -> np.ndarray:
    """Columns (n, d) with mean 0 and variance 1, and 0 for a missing cell."""
    is_missing = np.isnan(X)
    is_holed = is_missing.any()
    filled = np.maximum(len(X) - np.count_nonzero(is_missing, axis=0), 1) if is_holed else len(X)
    Z = X - (np.where(is_missing, 0, X) if is_holed else X).sum(axis=0) / filled
    if is_holed:
        Z[is_missing] = 0
    Z /= np.maximum(np.sqrt(np.einsum("ij,ij->j", Z, Z) / filled), 1e-300)
    return Z
