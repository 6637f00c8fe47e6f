"""Parts: runs of rows that can be loaded on their own, by any thread or any machine."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clustervet.errors import InputError
from clustervet.tables.text.cells import Plain, Style, as_numbers
from clustervet.tables.text.census import Census, count_cells
from clustervet.tables.text.vectors import as_matrix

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

    def head(self, columns: Sequence[int]) -> Batch:
        """Some first cells of `columns`, or no columns if the part has no rows."""
        return next(self.batches(columns), [])

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        """The same rows as floats, each block of shape (rows, len(styles))."""
        for batch in self.keyed_batches(styles):
            yield stack_numbers(batch, styles)

    def keyed_batches(self, styles: Styles) -> Iterator[dict[int, pa.Array]]:
        """The cells that `styles` draw on, by column. Entries of a vector share one column."""
        columns = list(dict.fromkeys(column for column, _ in styles))
        return (dict(zip(columns, batch, strict=True)) for batch in self.batches(columns))

    def census(
        self, columns: Sequence[int], trusted_mark: str | None, held_width: int
    ) -> tuple[int, list[Census], "Part | None"]:
        """The number of rows, a census of each of `columns`, and the part in memory.

        That is made only if `held_width`, the number of all its columns, is given.
        """
        censuses, n_rows, held = [Census() for _ in columns], 0, None
        wanted = range(held_width) or columns or [0]
        for batch in self.batches(wanted):
            cells, plain = dict(zip(wanted, batch, strict=True)), {}
            for column, census in zip(columns, censuses, strict=True):
                counted, values = count_cells(cells[column], trusted_mark)
                census.add(counted, n_rows)
                if values is not None:
                    plain[column] = values
            n_rows += len(batch[0])
            held = HeldPart(batch, plain) if held_width else None
        return n_rows, censuses, held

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
        known = self.known(styles)
        if len(known) == len(styles):
            yield np.array([known[column] for column, _ in styles]).T
        else:
            cells = dict(enumerate(self.cells)) | {j: pa.array(known[j]) for j in known}
            yield stack_numbers(cells, styles)

    def known(self, styles: Styles) -> dict[int, np.ndarray]:
        """The values of those columns that have been read already, and with the right mark."""
        return {
            column: self.plain[column].values
            for column, style in styles
            if column in self.plain and self.plain[column].mark in ("", style.decimal)
        }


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


class SparsePart(Part):
    """Rows of a narrow CSR matrix, which are dense only while they are visited."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def batches(self, columns: Sequence[int]) -> Iterator[Batch]:
        return ArrayPart(self.matrix.toarray()).batches(columns)

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        return ArrayPart(self.matrix.toarray()).blocks(styles)

    def take(self, rows: np.ndarray, n_columns: int) -> Part:
        return ArrayPart(self.matrix[rows].toarray())


def stack_numbers(batch: Mapping[int, pa.Array], styles: Styles) -> np.ndarray:
    """Columns of `batch` as float64, shape (rows, len(styles))."""
    entries = defaultdict(list)
    for place, (column, style) in enumerate(styles):
        if style.entry:
            entries[column, style.entry.length].append((place, style.entry.place))
    shape = len(batch[styles[0][0]]), len(styles)
    values = np.empty(shape, order="C" if entries else "F")
    for (column, length), pairs in entries.items():
        places, wanted = map(_as_slice, zip(*pairs, strict=True))
        values[:, places] = as_matrix(batch[column], length)[:, wanted]
    for place, (column, style) in enumerate(styles):
        if not style.entry:
            values[:, place] = as_numbers(batch[column], style)
    return values


def own_cells(cells: pa.Array, style: Style) -> pa.Array:
    """The cells of one column of a table, from the stored column that it draws on."""
    if not style.entry:
        return cells
    return pa.array(as_matrix(cells, style.entry.length)[:, style.entry.place], from_pandas=True)


def _as_slice(places: Sequence[int]) -> slice | list[int]:
    """A run is copied far more quickly as a slice."""
    run = range(places[0], places[-1] + 1)
    return slice(run.start, run.stop) if list(run) == list(places) else list(places)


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
