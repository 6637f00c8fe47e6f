"""Table: a user's rows and columns behind one face, whatever their source and size."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Block, Rows, sample_positions
from clustervet.rows.memory import ArrayRows
from clustervet.rows.parts import PartRows, goes_to_dask, is_dask, visit
from clustervet.tables import limits
from clustervet.tables.levels import as_labels, count_levels
from clustervet.tables.names import find_name, positional_names, unique_names
from clustervet.tables.parts import ArrayPart, Batch, HeldPart, Part, Styles, own_cells
from clustervet.tables.reading import Reader, without_codes, without_rows
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.sources.reduction import Reduction
from clustervet.tables.text.cells import Style
from clustervet.tables.text.census import Column, quoted


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Make one with `open_table`."""

    name: str
    headers: list[str] | None  # as typed; None if the columns have only positions
    columns: list[Column]
    parts: Sequence[Any]  # each a Part, or a Dask task that gives one
    sizes: Sequence[int]  # the rows in each part
    notes: list[str] = field(default_factory=list)  # what was skipped or counted as missing
    paths: Sequence[Path] = ()  # the files that it was read from
    taken_from: np.ndarray | None = None  # see `positions`
    missing: tuple[float, ...] = ()  # numbers that stand for a missing cell
    blank_rows: np.ndarray | None = None  # the positions of totals, which are read as missing
    # Where the source says which columns are the data: measurements that share one scale.
    # The other columns then only describe the rows.
    features: tuple[str, ...] | None = None
    vectors: dict[str, list[str]] = field(default_factory=dict)  # the columns made of each
    reduction: Reduction | None = None  # that made the features out of a wider matrix
    # Where the parts do not store just the columns: the stored column that each draws on, and
    # a header for each stored column that is written back.
    places: Sequence[int] | None = None
    stored_headers: Sequence[str | None] | None = None

    def __repr__(self) -> str:
        return f"<Table {self.name}: {self.n_rows:,} rows, {len(self.columns):,} columns>"

    @cached_property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @cached_property
    def names(self) -> list[str]:
        """A unique name for each column: x0, x1, ... unless the table is `named`."""
        if self.headers is None:
            return positional_names(len(self.columns))
        return unique_names(self.headers)

    @property
    def named(self) -> bool:
        return self.headers is not None

    @property
    def positions(self) -> np.ndarray:
        """Where each row lies in the table that was opened, from 0."""
        return np.arange(self.n_rows) if self.taken_from is None else self.taken_from

    def find(self, name: object) -> str:
        """The column that a user means by a name, or by a position from 0."""
        return self.names[self._index(name)]

    def expand(self, name: object) -> list[str]:
        """The same as a list. The name of a column of vectors means all their entries."""
        return (
            self.vectors[name]
            if isinstance(name, str) and name in self.vectors
            else [self.find(name)]
        )

    def read(self, schema: Schema, among: Sequence[str] | None = None) -> Rows:
        """The columns of `schema`, read as it says, with NaN where a cell is missing.

        They are streamed if they are many. `among` lists all the columns of the table that the
        schema came from, if that was another.
        """
        rows = self._streamed(schema, among)
        if 8 * rows.n_rows * rows.n_columns > limits.HELD_NUMBER_BYTES:
            return rows
        return ArrayRows(_gathered(rows, goes_to_dask(self.parts[0])))

    def numbers(self, names: Sequence[str], among: Sequence[str] | None = None) -> Rows:
        """These columns as numbers, with no schema to say more about them."""
        return self.read(_bare_schema(names), among)

    def values(
        self, names: Sequence[str] | Schema, among: Sequence[str] | None = None
    ) -> np.ndarray:
        """What `read` or `numbers` gives, in one float64 array of shape (n_rows, columns)."""
        schema = names if isinstance(names, Schema) else _bare_schema(names)
        return _gathered(self._streamed(schema, among), goes_to_dask(self.parts[0]))

    def text(self, name: object) -> np.ndarray:
        """A column's cells as str objects, shape (n_rows,), with "" where one is missing."""
        pieces = visit(partial(_read_text, *self._style(self._index(name))), self.parts)
        return np.concatenate([texts for piece in pieces for texts in piece])

    def levels(self, name: object) -> dict[str, int]:
        """How often each level of a column occurs, commonest first. Spellings of one are merged."""
        return count_levels(self.text(name).tolist())

    def sample(self, size: int, seed: int = 0) -> "Table":
        """At most `size` rows in memory and in order: those that `Rows.sample` would take."""
        if size >= self.n_rows and isinstance(self.parts[0], ArrayPart | HeldPart):
            return self
        return self.take(sample_positions(self.n_rows, size, seed))

    def take(self, rows: Any) -> "Table":
        """The rows at these ascending positions, in memory."""
        rows = np.asarray(rows, dtype=np.int64)
        if not len(rows) or rows[0] < 0 or rows[-1] >= self.n_rows or (np.diff(rows) < 0).any():
            raise ValueError("Positions must ascend, and lie within the table.")
        shares = np.split(rows, np.searchsorted(rows, self._starts[1:]))
        wanted = [index for index, share in enumerate(shares) if len(share)]
        parts = visit(
            partial(_take, len(self.stored_headers or self.columns)),
            [self.parts[index] for index in wanted],
            [shares[index] - self._starts[index] for index in wanted],
        )
        return replace(
            self,
            parts=list(parts),
            sizes=[len(shares[index]) for index in wanted],
            taken_from=rows if self.taken_from is None else self.taken_from[rows],
        )

    def batches(self) -> Iterator[Batch]:
        """All the cells as they are stored, a bounded number of rows at a time."""
        for part, size in zip(self.parts, self.sizes, strict=True):
            if size:
                loaded = part.compute() if is_dask(part) else part
                yield from loaded.batches(range(len(self.stored_headers or self.columns)))

    def reader(self, schema: Schema, among: Sequence[str] | None = None) -> Reader:
        """Where each column of `schema` is in this table, and how its cells are to be read."""
        indices = self._match(schema.names, None if among is None else list(among))
        styles, columns = [], []
        for index, wanted in zip(indices, schema.columns, strict=True):
            column, name = self.columns[index], self.names[index]
            is_readable = column.remark or column.has_bounds or wanted.is_coded
            if column.holds in ("dates", "text") and not is_readable:
                raise InputError(f"Column {quoted(name)} holds {column.holds}, not numbers.")
            place, style = self._style(index)
            if wanted.decimal and not column.is_decimal_certain:
                style = style._replace(decimal=wanted.decimal)
            if column.has_bounds and wanted.floor is not None:
                style = style._replace(lowest=wanted.floor)
            if column.has_bounds and wanted.ceiling is not None:
                style = style._replace(highest=wanted.ceiling)
            styles.append((place, style))
            columns.append(wanted if wanted.name == name else replace(wanted, name=name))
        return Reader(styles, columns, self.missing, self.taken_from, self.blank_rows)

    def styles(self, names: Sequence[str], among: Sequence[str] | None = None) -> Styles:
        """Where each of `names` is in this table, and how its numbers are written."""
        return self.reader(_bare_schema(names), among).styles

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(self.sizes[:-1], initial=0))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def _style(self, index: int) -> tuple[int, Style]:
        return index if self.places is None else self.places[index], self.columns[index].style

    def _index(self, name: object) -> int:
        if isinstance(name, str) and name in self._indices:
            return self._indices[name]
        return find_name(name, self.names, self.name)

    def _match(self, names: list[str], among: list[str] | None) -> list[int]:
        """Columns go by name where both tables have names, and otherwise by position."""
        known = all(name in self._indices for name in names)
        if (
            not known
            and self.features
            and len(names) == len(self.features)
            and set(names) <= set(positional_names(len(names)))
        ):
            names, known = [self.features[int(name[1:])] for name in names], True
        if among is None:
            by_name = known or self.named or len(names) != len(self.columns)
        else:
            by_name = self.named and (known or among != positional_names(len(among)))
        if by_name:
            indices = [self._index(name) for name in names]
            if len(set(indices)) < len(set(names)):
                raise InputError(f"Two of the columns wanted match the same one in {self.name}.")
            return indices
        if among is not None and len(among) == len(self.columns):
            return [among.index(name) for name in names]
        if len(names) == len(self.columns):
            return list(range(len(names)))
        whole = f", or all {len(among)} of the original" if among and among != names else ""
        raise InputError(
            f"Columns without names are matched by position, but {self.name} has "
            f"{len(self.columns)} columns. Give the {len(names)} that are used{whole}."
        )

    def _streamed(self, schema: Schema, among: Sequence[str] | None) -> Rows:
        shape = (self.n_rows, len(schema.columns))
        return PartRows(self.parts, self._starts, shape, self.reader(schema, among).blocks)

    def raw_values(self, indices: Sequence[int]) -> np.ndarray:
        """These columns of a table in memory, with infinite cells left in for the caller to see."""
        styles = [self._style(index) for index in indices]
        blocks = [block for part in self.parts for block in part.blocks(styles)]
        values = without_codes(np.concatenate(blocks), self.missing)
        if self.blank_rows is None:
            return values
        return without_rows(values, self.positions, self.blank_rows)


def _bare_schema(names: Sequence[str]) -> Schema:
    return Schema(tuple(map(ColumnSchema, names)))


def _gathered(rows: Rows, is_remote: bool) -> np.ndarray:
    values = np.empty((rows.n_rows, rows.n_columns))

    def place(block: Block) -> None:
        values[block.start : block.start + len(block.values)] = block.values

    deque(map(place, rows.map(_same)) if is_remote else rows.map(place), maxlen=0)
    return values


def _read_text(column: int, style: Style, part: Part) -> list[np.ndarray]:
    return [as_labels(own_cells(cells, style)) for (cells,) in part.batches([column])]


def _take(n_columns: int, part: Part, rows: np.ndarray) -> Part:
    return part.take(rows, n_columns)


def _same(block: Any) -> Any:
    return block
