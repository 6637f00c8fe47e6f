"""The schema: what each column in use is, from the reader to the saved model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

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

    @property
    def is_categorical(self) -> bool:
        return self.type in ("ordinal", "nominal")


@dataclass(frozen=True)
class Schema:
    columns: tuple[ColumnSchema, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, indices: Iterable[int]) -> "Schema":
        return Schema(tuple(self.columns[index] for index in indices))
