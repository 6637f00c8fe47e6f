"""Stored cells as blocks of numbers: the one path by which any model sees a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clustervet.errors import InputError
from clustervet.tables.levels import as_codes
from clustervet.tables.parts import Batch, Part, Styles
from clustervet.tables.schema import ColumnSchema
from clustervet.tables.text.cells import as_numbers
from clustervet.tables.text.census import quoted


@dataclass(frozen=True)
class Reader:
    """How to read some columns of one table. It is small, and travels to Dask's workers."""

    styles: Styles
    columns: Sequence[ColumnSchema]  # under the names that this table has for them
    missing: tuple[float, ...]  # numbers that stand for a missing cell in any column
    positions: np.ndarray | None  # of the rows in the table that was opened, for messages

    def blocks(self, part: Part, start: int) -> Iterator[np.ndarray]:
        """The rows of `part`, whose first is row `start` of the table."""
        if any(column.is_coded for column in self.columns):
            blocks = map(self._stack, part.batches([index for index, _ in self.styles]))
        else:
            blocks = part.blocks(self.styles)
        for values in blocks:
            if len(values):
                yield self._finish(values, start)
            start += len(values)

    def block(self, batch: Batch, start: int) -> np.ndarray:
        """The rows of a batch that holds every column of the table."""
        return self._finish(self._stack([batch[index] for index, _ in self.styles]), start)

    def _stack(self, batch: Batch) -> np.ndarray:
        return np.array(
            [
                as_codes(cells, column.levels, (*column.missing, *self.missing))
                if column.is_coded
                else as_numbers(cells, style)
                for cells, (_, style), column in zip(batch, self.styles, self.columns, strict=True)
            ]
        ).T

    def _finish(self, values: np.ndarray, start: int) -> np.ndarray:
        refuse_infinite(values, [column.name for column in self.columns], start, self.positions)
        codes = {
            place: (*column.missing, *self.missing)
            for place, column in enumerate(self.columns)
            if not column.is_coded and (column.missing or self.missing)
        }
        if codes:
            values = np.array(values)  # it may be the user's own array
            for place, missing in codes.items():
                values[:, place] = without_codes(values[:, place], missing)
        return values


def without_codes(values: np.ndarray, missing: tuple[float, ...]) -> np.ndarray:
    """`values` with NaN in place of the numbers that stand for a missing cell."""
    return np.where(np.isin(values, missing), np.nan, values) if missing else values


def refuse_infinite(
    values: np.ndarray, names: Sequence[str], start: int, positions: np.ndarray | None = None
) -> None:
    """Raise for the first infinite cell of a block that begins at row `start`."""
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        row = start + row if positions is None else positions[start + row]
        raise InputError(
            f"Row {row + 1:,} of {quoted(names[column])} is infinite. "
            "Correct the cell, empty it, or leave the column out with --exclude."
        )
