"""The type of each column of a matrix that is to be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from clustervet.errors import InputError
from clustervet.tables.schema import ColumnType


@dataclass(frozen=True)
class ColumnTypes:
    """Nominal and ordinal columns hold the codes 0 to `n_levels` - 1. For others that is 0."""

    types: tuple[ColumnType, ...]
    n_levels: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.types)

    def of(self, wanted: ColumnType) -> tuple[int, ...]:
        return tuple(column for column, own in enumerate(self.types) if own == wanted)

    @property
    def has_discrete(self) -> bool:
        return self.types.count("measurement") < len(self.types)


@cache
def measurements(n_columns: int) -> ColumnTypes:
    return ColumnTypes(("measurement",) * n_columns, (0,) * n_columns)


def column_types(
    types: Sequence[ColumnType] | None, n_levels: Sequence[Any] | None, highest: Sequence[float]
) -> ColumnTypes:
    """Checked types for columns with these `highest` values, from which `n_levels` defaults."""
    if types is None:
        return measurements(len(highest))
    if len(types) != len(highest) or (n_levels is not None and len(n_levels) != len(highest)):
        raise InputError(f"types and n_levels must each have {len(highest)} entries, one a column.")
    if unknown := set(types) - set(get_args(ColumnType)):
        raise InputError(f"Unknown column type {unknown.pop()!r}. Use {get_args(ColumnType)}.")
    levels = [0] * len(types)
    for column, (own, code) in enumerate(zip(types, highest, strict=True)):
        if own in ("nominal", "ordinal"):
            levels[column] = int(code + 1 if n_levels is None else n_levels[column])
            if not 0 <= code < levels[column]:
                raise InputError(
                    f"Column {column} holds the code {code:g}, but has {levels[column]} levels, "
                    "which are numbered from 0."
                )
    return ColumnTypes(tuple(types), tuple(levels))
