"""The schema: what each column in use is, from the reader to the saved model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

ColumnType = Literal["measurement", "count", "ordinal", "nominal"]

UNSEEN = -1.0  # what a level that the schema does not have is read as


@dataclass(frozen=True)
class ColumnSchema:
    """Every field is plain data with a default that changes nothing, and is saved as it stands."""

    name: str
    type: ColumnType = "measurement"
    levels: tuple[str, ...] = ()  # of an ordinal or nominal column, in the order of their codes
    is_coded: bool = False  # whether cells are read as positions in `levels`, and not as numbers
    decimal: str | None = None  # the mark that the fitted table's text used, if it showed one
    missing: tuple[float, ...] = ()  # numbers that stand for a missing cell
    # The code of each of `levels`, if it is not its position: rare levels share one, and a level
    # that counts as missing has -1.
    codes: tuple[int, ...] = ()
    step: float = 0.0  # to which the numbers are rounded
    lowest: float | None = None  # a number below this or above `highest` is wild
    highest: float | None = None
    floor: float | None = None  # a cell at the floor stands for that value or a lower one
    ceiling: float | None = None
    floor_mean: float | None = None  # the mean of the values that such cells stand for
    ceiling_mean: float | None = None
    period: float | None = None  # of an angle, which is taken to run from `cut` to `cut + period`
    cut: float = 0.0

    @property
    def is_categorical(self) -> bool:
        return self.type in ("ordinal", "nominal")

    @property
    def n_levels(self) -> int:
        """After pooling; 0 for a measurement or a count."""
        return max(self.codes) + 1 if self.codes else len(self.levels)

    def pooled(self, positions: np.ndarray) -> np.ndarray:
        """Positions in `levels` as codes, with NaN for a level that is unseen or not counted."""
        codes = np.array([*(self.codes or range(len(self.levels))), -1], np.float64)
        codes[codes < 0] = np.nan
        return codes[np.where(positions >= 0, positions, -1).astype(np.intp)]

    def without_code(self, code: int) -> "ColumnSchema":
        """This column, with the levels that have `code` counted as missing."""
        codes = self.codes or range(len(self.levels))
        return replace(self, codes=tuple(-1 if c == code else c - (c > code) for c in codes))


@dataclass(frozen=True)
class Schema:
    columns: tuple[ColumnSchema, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def is_coded(self) -> np.ndarray:
        """(d,) whether each column holds codes of levels, and not numbers."""
        return np.array([column.is_coded for column in self.columns], bool)

    @cached_property
    def limits(self) -> np.ndarray:
        """(2, d): each column's `lowest` and `highest`, with NaN for none."""
        return np.array([(c.lowest, c.highest) for c in self.columns], np.float64).T

    def take(self, indices: Iterable[int]) -> "Schema":
        return replace(self, columns=tuple(self.columns[index] for index in indices))

    def with_changes(self, changes: Mapping[int, dict[str, Any]]) -> "Schema":
        """With new values for some fields of the columns at these positions."""
        columns = list(self.columns)
        for index, fields in changes.items():
            columns[index] = ColumnSchema(**vars(columns[index]) | fields)
        return replace(self, columns=tuple(columns))
