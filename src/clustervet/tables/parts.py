"""Parts: runs of rows that can be loaded on their own, by any thread or any machine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables.text.cells import Plain, Style, as_numbers

BLOCK_CELLS = 2**20  # 8 MB of float64
BATCH_ROWS = 2**15  # a narrow part is read in smaller pieces, of which each thread holds copies

Batch = list[pa.Array]  # consecutive rows: the cells of each column that was asked for
Styles = Sequence[tuple[int, Style]]  # the columns wanted as numbers, and how to read each


class Part(ABC):
    """A part of a file has a `path`, and is small to pickle: workers load it for themselves."""

    skipped_rows = 0  # empty rows and repeated headers: known once the part has been read
    keeps: object = None  # the owner of a temporary file that the part reads

    @abstractmethod
    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        """The cells of `columns` as they are stored, a bounded number of rows at a time."""

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        """The same rows as float64, each block of shape (rows, len(styles))."""
        for batch in self.batches([column for column, _ in styles]):
            yield stack_numbers(batch, styles)

    def take(self, rows: np.ndarray, n_columns: int) -> "Part":
        """The rows at these sorted positions, in memory."""
        taken, start = [], 0
        for batch in self.batches(range(n_columns)):
            first, last = np.searchsorted(rows, [start, start + len(batch[0])])
            taken.append([cells.take(rows[first:last] - start) for cells in batch])
            start += len(batch[0])
        return HeldPart([pa.concat_arrays(pieces) for pieces in zip(*taken, strict=True)])


class HeldPart(Part):
    """Cells in memory. `plain` keeps the values of text columns that have been read already."""

    def __init__(self, cells: Batch, plain: Mapping[int, Plain] | None = None) -> None:
        self.cells = cells
        self.plain = plain or {}

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        yield [self.cells[column] for column in columns]

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        yield np.array(
            [
                self.plain[column].values
                if column in self.plain and self.plain[column].mark in ("", style.decimal)
                else as_numbers(self.cells[column], style)
                for column, style in styles
            ]
        ).T


class ArrayPart(Part):
    """Rows of a numeric array, which may be masked or mapped from a file."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        for rows in self._slices():
            native = rows.dtype.newbyteorder("=") if rows.dtype.itemsize <= 8 else np.float64
            yield [pa.array(rows[:, j].astype(native), from_pandas=True) for j in columns]

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        columns = [column for column, _ in styles]
        for rows in self._slices():
            chosen = rows if columns == list(range(rows.shape[1])) else rows[:, columns]
            yield np.asarray(np.ma.filled(chosen.astype(np.float64, copy=False), np.nan))

    def take(self, rows: np.ndarray, n_columns: int) -> Part:
        return ArrayPart(self.values[rows])

    def _slices(self) -> Iterator[np.ndarray]:
        values = self.values
        step = batch_rows(values.shape[1])
        return (values[start : start + step] for start in range(0, len(values), step))


class NpyPart(Part):
    """Rows of a .npy file. It is mapped afresh for each visit, so that no page stays resident."""

    def __init__(self, path: Path, span: slice) -> None:
        self.path, self.span = path, span

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return self._mapped().batches(columns)

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        return (np.array(block) for block in self._mapped().blocks(styles))

    def take(self, rows: np.ndarray, n_columns: int) -> Part:
        return self._mapped().take(rows, n_columns)

    def _mapped(self) -> ArrayPart:
        values = np.load(reachable(self.path), mmap_mode="r")
        return ArrayPart(values.reshape(len(values), -1)[self.span])


def stack_numbers(batch: Batch, styles: Styles) -> np.ndarray:
    """The columns of `batch` as float64, shape (rows, len(styles))."""
    pairs = zip(batch, styles, strict=True)
    return np.array([as_numbers(cells, style) for cells, (_, style) in pairs]).T


def block_spans(n_rows: int, n_columns: int) -> list[slice]:
    """Consecutive runs of rows, each of about `BLOCK_CELLS` cells."""
    step = block_rows(n_columns)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def block_rows(n_columns: int) -> int:
    """The rows in a block of about `BLOCK_CELLS` cells."""
    return max(1, BLOCK_CELLS // max(n_columns, 1))


def batch_rows(n_columns: int) -> int:
    """The rows that are read from a part at a time."""
    return min(block_rows(n_columns), BATCH_ROWS)


def reachable(path: Path) -> Path:
    """`path`, once it is known that this process, which may be a remote worker, can see it."""
    if not path.exists():
        raise InputError(
            f"{path} is no longer there. With a scheduler, every worker must see it at this path."
        )
    return path
