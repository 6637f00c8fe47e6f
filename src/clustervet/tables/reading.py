"""Stored cells as blocks of numbers: the one path by which any model sees a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables.levels import as_codes
from clustervet.tables.parts import Batch, Part, Styles, own_cells, stack_numbers
from clustervet.tables.schema import ColumnSchema
from clustervet.tables.text.cells import Style
from clustervet.tables.text.census import quoted


@dataclass(frozen=True)
class Reader:
    """How to read some columns of one table. It is small, and travels to Dask's workers."""

    styles: Styles
    columns: Sequence[ColumnSchema]  # under the names that this table has for them
    missing: tuple[float, ...]  # numbers that stand for a missing cell in any column
    positions: np.ndarray | None  # of the rows in the table that was opened, for messages
    blank_rows: np.ndarray | None  # see `Table`

    def blocks(self, part: Part, start: int) -> Iterator[np.ndarray]:
        """The rows of `part`, whose first is row `start` of the table."""
        blocks: Iterator[np.ndarray]
        if any(column.is_coded for column in self.columns):
            blocks = map(self._stack, part.keyed_batches(self.styles))
        else:
            blocks = part.blocks(self.styles)
        for values in blocks:
            if len(values):
                yield self._finish(values, start)
            start += len(values)

    def block(self, batch: Batch, start: int) -> np.ndarray:
        """The rows of a batch that holds every column of the table."""
        return self._finish(self._stack(dict(enumerate(batch))), start)

    def _stack(self, batch: Mapping[int, pa.Array]) -> np.ndarray:
        cells, styles = dict(batch), list(self.styles)
        for place, ((index, style), column) in enumerate(zip(styles, self.columns, strict=True)):
            if column.is_coded:
                missing = (*column.missing, *self.missing)
                codes = as_codes(own_cells(batch[index], style), column.levels, missing)
                cells[~place], styles[place] = pa.array(codes), (~place, Style())
        return stack_numbers(cells, styles)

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
        if self.blank_rows is None:
            return values
        span = slice(start, start + len(values))
        rows = np.arange(span.start, span.stop) if self.positions is None else self.positions[span]
        return without_rows(values, rows, self.blank_rows)


def without_rows(values: np.ndarray, positions: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """`values` with NaN throughout the rows whose positions are among `blank`."""
    return np.where(np.isin(positions, blank)[:, None], np.nan, values)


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
