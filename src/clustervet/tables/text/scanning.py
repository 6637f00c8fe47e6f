"""The quick way through a large, regular CSV: only cells that are no bare number become text."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.tables.parts import Batch, HeldPart, Styles
from clustervet.tables.text.cells import Plain, as_numbers, holds_any
from clustervet.tables.text.census import Census, count_cells
from clustervet.tables.text.spelling import Form


class Scan(NamedTuple):
    """The rows of one part."""

    values: np.ndarray  # (rows, columns), NaN for each cell that is no bare number
    marks: list[str]  # the decimal marks of each column's bare numbers: none, one or both
    is_proven: list[bool]  # whether one of those marks cannot group thousands
    others: dict[int, tuple[np.ndarray, pa.Array]]  # the rows and text of a column's other cells

    def census(self, column: int, trusted_mark: str | None) -> tuple[Census, Plain] | None:
        """What `count_cells` would find, or None if the column must be read cell by cell."""
        mark, census = self.marks[column], Census()
        doubtful = bool(mark) and not self.is_proven[column]
        if len(mark) > 1 or (doubtful and mark != trusted_mark):
            return None
        values, rows = self.values[:, column], np.zeros(0, int)
        n_bare = len(values) - np.count_nonzero(np.isnan(values))
        if column in self.others:
            rows, cells = self.others[column]
            census, plain = count_cells(cells, trusted_mark)
            if plain is not None and plain.mark in ("", mark):
                values[rows] = plain.values  # such as have too many digits for the kernel
            elif census.forms("number", "bound"):
                return None
            for examples in census.examples.values():
                examples[:] = [(int(rows[place]), cell) for place, cell in examples]
        if n_bare:
            census.counts[Form("number", mark=mark, doubtful=doubtful)] += int(n_bare)
        return census, Plain(values, mark, rows)

    def numbers(self, styles: Styles) -> np.ndarray | None:
        """The block for `styles`, or None if a mark is not the one that its column settled on."""
        if any(style.entry or self.marks[j] not in ("", style.decimal) for j, style in styles):
            return None
        values = _columns(self.values, styles)
        for place, (column, style) in enumerate(styles):
            if column in self.others:
                rows, cells = self.others[column]
                values[rows, place] = as_numbers(cells, style)
        return values


def scan(data: bytes, separator: str, width: int) -> Scan | None:
    """None unless every row has `width` cells, and a bare number among them."""
    from clustervet.tables.text.scan_kernel import COMMA, POINT, PROOF, scan_bytes

    raw = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    most_rows = min(int(np.count_nonzero(raw == ord("\n"))), len(raw) // width + 1)
    values, shown = np.empty((most_rows, width)), np.zeros(width, np.int64)
    others = np.empty((values.size, 4), np.int32)
    n_rows, n_others = scan_bytes(raw, ord(separator), values, shown, others)
    if not n_rows:
        return None
    others = others[:n_others]
    # Every second string of these is a cell. The rest are what lies between the cells.
    offsets = np.append(others[:, 2:].ravel(), np.int32(len(raw)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(raw)]
    strings = pa.Array.from_buffers(pa.string(), 2 * n_others, buffers)
    order = np.argsort(others[:, 1].astype(np.int16), kind="stable")
    sizes, texts = np.bincount(others[:, 1], minlength=width), {}
    for column, places in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(places):
            cells = strings.take(2 * places)
            try:
                cells.validate(full=True)
            except pa.ArrowInvalid:  # not UTF-8
                return None
            cells = pc.replace_substring(cells, '""', '"') if holds_any(cells, b'"') else cells
            texts[column] = others[places, 0], cells
    marks = ["." * bool(bits & POINT) + "," * bool(bits & COMMA) for bits in shown.tolist()]
    return Scan(values[:n_rows], marks, (shown & PROOF > 0).tolist(), texts)


class ScannedPart(HeldPart):
    """Numbers in memory, with the bytes that give their cells if those are ever asked for."""

    def __init__(self, values: np.ndarray, parse: Callable[[], Batch]) -> None:
        self.values, self._parse = values, parse
        self.plain: dict[int, Plain] = {}

    @cached_property
    def cells(self) -> Batch:  # type: ignore[override]
        return self._parse()

    def blocks(self, styles: Styles) -> Iterator[np.ndarray]:
        if len(self.known(styles)) < len(styles):
            return super().blocks(styles)
        return iter([_columns(self.values, styles)])


def _columns(values: np.ndarray, styles: Styles) -> np.ndarray:
    columns = [column for column, _ in styles]
    return values if columns == list(range(values.shape[1])) else values.take(columns, axis=1)
