"""Which columns to cluster on, and why each of the others is set aside."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from clustervet.errors import InputError
from clustervet.tables.inference.columns import (
    USED_KINDS,
    ColumnRole,
    as_category,
    describe_columns,
    with_type,
)
from clustervet.tables.inference.hints import suggests_amount
from clustervet.tables.inference.measuring import NumberColumns, standardised
from clustervet.tables.inference.numbers import MOST_RATING
from clustervet.tables.inference.people import (
    are_people,
    may_be_people,
    may_number_people,
    numbers_people,
)
from clustervet.tables.inference.redundancy import find_redundant
from clustervet.tables.inference.repetition import find_binned, find_repeated, find_shared_levels
from clustervet.tables.reading import refuse_infinite
from clustervet.tables.schema import ColumnSchema, ColumnType, Schema
from clustervet.tables.table import Table
from clustervet.tables.text.census import quoted

__all__ = ["ColumnRole", "choose_columns", "find_all", "owners_of", "schema_of", "type_columns"]

FEWEST_ROWS = 5
SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 4_000_000
_LISTED = 4


def choose_columns(table: Table, columns: Any = None, exclude: Any = None) -> list[ColumnRole]:
    """A role for each column, in order. `columns` and `exclude` hold names, or positions from 0."""
    asked = None if columns is None else find_all(table, columns)
    excluded = find_all(table, exclude)
    if table.n_rows < FEWEST_ROWS:
        raise InputError(
            f"Too few rows: {table.name} has {table.n_rows}, and at least {FEWEST_ROWS} are needed."
        )
    wanted = (set(table.names) if asked is None else asked) - excluded
    sample = _sampled(table)
    roles, numbers = describe_columns(sample, table.n_rows, wanted if asked else set())
    # Where the source itself says which columns are the data, there is nothing to infer.
    features = set(table.features or ())
    is_given = asked is not None or bool(features & wanted)
    if asked is None and is_given:
        roles = [r if r.name in features else _set_aside(r, "an annotation") for r in roles]
    elif not features:
        _set_aside_lone_codes(roles, sample, numbers)
        _set_aside_people_numbers(roles, numbers)
    roles = [_override(role, asked, excluded) for role in roles]
    # An infinite cell is at fault in a column that is used, or would be but for that cell.
    for index, cells in numbers.infinite.items():
        role = roles[index]
        if role.used or (role.kind in ("empty", "constant") and role.name in wanted):
            refuse_infinite(cells[:, None], [role.name], 0, sample.taken_from)
        roles[index] = replace(role, is_eligible=False)
    if not any(role.used or role.is_eligible for role in roles):
        raise _nothing_to_use(table, roles)
    if not is_given:
        _refuse_distances(table, sample, numbers)
        _set_aside_redundant(roles, numbers, table.named)
    _find_people(roles, sample, numbers)
    _count_categories_once(roles, sample, numbers, may_drop=not is_given)
    return roles


def type_columns(table: Table, columns: Any = None, types: Any = None) -> Schema:
    """The schema of `columns`, or of all that hold amounts or categories, repeated or not.

    `types` maps names to types, or is one type for every column.
    """
    if isinstance(types, str):
        types = dict.fromkeys(find_all(table, columns) or table.names, types)
    forced = {table.find(name): kind for name, kind in (types or {}).items()}
    if unknown := set(forced.values()) - set(get_args(ColumnType)):
        raise InputError(f"{unknown.pop()!r} is no type: choose from {get_args(ColumnType)}.")
    asked = find_all(table, table.features if columns is None else columns)
    as_levels = {name for name, kind in forced.items() if kind in ("nominal", "ordinal")}
    sample = _sampled(table)
    roles, numbers = describe_columns(sample, table.n_rows, (asked | set(forced)) - as_levels)
    chosen = []
    for index, role in enumerate(roles):
        is_data = role.kind in (*USED_KINDS, "category") or role.name in forced
        if role.name in asked if asked else is_data:
            chosen.append(with_type(role, sample, index, numbers, forced.get(role.name)))
    if not chosen:
        raise _nothing_to_use(table, roles)
    return Schema(tuple(chosen))


def schema_of(roles: Iterable[ColumnRole]) -> Schema:
    """The columns that are used, and the categories that may be."""
    chosen = [role for role in roles if role.used or role.is_eligible]
    return Schema(tuple(role.schema or ColumnSchema(role.name) for role in chosen))


def owners_of(table: Table, name: str) -> np.ndarray:
    """For each row a code from 0 that the rows with the same cell share, or -1 if it is empty."""
    codes = {"": -1}
    return np.array([codes.setdefault(cell, len(codes) - 1) for cell in table.text(name).tolist()])


def find_all(table: Table, names: Any) -> set[str]:
    """The columns meant by a name or position, by several, or by None."""
    if names is None:
        return set()
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return {found for name in (names if many else [names]) for found in table.expand(name)}


def _sampled(table: Table) -> Table:
    return table.sample(min(SAMPLE_ROWS, SAMPLE_CELLS // len(table.names)))


def _override(role: ColumnRole, asked: set[str] | None, excluded: set[str]) -> ColumnRole:
    if role.name in excluded:
        return _set_aside(role, "excluded on request")
    if asked is None or role.kind in ("constant", "empty"):
        return role
    if role.name not in asked:
        return _set_aside(role, "not asked for")
    if role.schema and role.schema.is_coded and role.schema.n_levels < 2:
        raise InputError(f"No level of {quoted(role.name)} is common enough to cluster on.")
    return replace(role, used=True, reason=f"asked for: {role.reason}")


def _set_aside(role: ColumnRole, reason: str, kind: str | None = None) -> ColumnRole:
    kind = kind or role.kind
    return replace(role, used=False, is_eligible=False, reason=reason, kind=kind, is_obvious=False)


def _numeric(roles: list[ColumnRole]) -> list[int]:
    return [i for i, role in enumerate(roles) if role.used and role.kind != "category"]


def _set_aside_lone_codes(roles: list[ColumnRole], sample: Table, numbers: NumberColumns) -> None:
    """Ratings come in sets. A 1, 2, 3 with only measurements beside it stands for categories."""
    used = _numeric(roles)
    coarse = [index for index in used if roles[index].levels <= MOST_RATING]
    if len(coarse) == 1 and len(used) > 2:
        index, role = coarse[0], roles[coarse[0]]
        is_run = numbers.levels(index).values.tolist() in ([1, 2, 3], [1, 2, 3, 4])
        if is_run and not suggests_amount(role.name):
            reason = f"codes 1 to {role.levels}, alone among measurements"
            roles[index] = as_category(replace(role, reason=reason), sample, index)


def _set_aside_people_numbers(roles: list[ColumnRole], numbers: NumberColumns) -> None:
    """A number that each person's rows share is no amount, whatever it is called."""
    used = _numeric(roles)
    suspects = [
        i for i in used if roles[i].kind == "count" and may_number_people(numbers.levels(i))
    ]
    if suspects and (others := [index for index in used if index not in suspects]):
        Z = standardised(numbers.take(others).T)
        for index in suspects:
            if numbers_people(numbers.take([index])[0], Z):
                reason = (
                    "an identifier: rows that share a number are alike, unlike those of the next"
                )
                roles[index] = _set_aside(roles[index], reason, "identifier")


def _find_people(roles: list[ColumnRole], sample: Table, numbers: NumberColumns) -> None:
    """Mark the column, if there is one, that tells which rows are the same person's."""
    suspects = [
        index
        for index, role in enumerate(roles)
        if role.kind in ("identifier", "category", "text")
        and not role.used
        and may_be_people(role.name, role.levels, sample.n_rows)
    ]
    if not suspects or sample.features:  # cells of one donor, say, are what is to be grouped
        return
    others = [role for index, role in enumerate(roles) if index not in suspects]
    if used := _numeric(roles):
        Z = standardised(numbers.take(used).T)
    elif (schema := schema_of(others)).columns:
        Z = standardised(sample.values(schema))
    else:
        return
    for index in sorted(suspects, key=lambda index: (roles[index].levels, roles[index].name)):
        if are_people(owners_of(sample, roles[index].name), Z):
            role = _set_aside(roles[index], "an identifier, whose rows count once", "identifier")
            roles[index] = replace(role, names_people=True)
            return


def _refuse_distances(table: Table, sample: Table, numbers: NumberColumns) -> None:
    """A square, symmetric table, or one triangle of it, compares rows: it describes none."""
    extra = len(numbers.places) - table.n_rows  # a first column may number the rows
    if extra not in (0, 1):
        return
    square = numbers.cells[extra + sample.positions]
    above, below = np.triu(square, 1), np.tril(square, -1).T
    is_triangle = not (np.nan_to_num(above).any() and np.nan_to_num(below).any())
    is_symmetric = is_triangle or np.allclose(above, below, rtol=1e-3, atol=0, equal_nan=True)
    diagonal = np.nan_to_num(square.diagonal())
    if is_symmetric and np.ptp(diagonal) <= 1e-6 * np.nanmax(np.abs(square), initial=0):
        what = "similarities" if diagonal[0] > np.nanmean(square) else "distances"
        raise InputError(
            f"{table.name[:1].upper()}{table.name[1:]} is a matrix of {what} between its rows, not "
            "of measurements. Give the table that it was computed from, or coordinates made from "
            "the distances by multidimensional scaling."
        )


def _set_aside_redundant(roles: list[ColumnRole], numbers: NumberColumns, named: bool) -> None:
    used = _numeric(roles)
    if len(used) < 2:
        return
    places = [numbers.places[index] for index in used]

    def preference(j: int) -> tuple[int, int, str]:
        """Of two copies keep the fuller, then the finer; only then do names or places decide."""
        role = roles[used[j]]
        return -int(numbers.filled[places[j]]), -role.levels, role.name if named else ""

    order = sorted(range(len(used)), key=preference)
    found = find_redundant(numbers.take(used).T, numbers.least_gaps[places], order)
    for j, others in found.items():
        names = _listing([quoted(roles[used[other]].name) for other in others])
        reason = f"redundant: it follows from {names}"
        roles[used[j]] = _set_aside(roles[used[j]], reason, "redundant")


def _count_categories_once(
    roles: list[ColumnRole], sample: Table, numbers: NumberColumns, may_drop: bool
) -> None:
    """Set aside a category that repeats a column, and blank a level that repeats another's."""
    schemas = {
        index: role.schema
        for index, role in enumerate(roles)
        if role.schema and role.schema.is_coded and (role.used or role.is_eligible)
    }
    # A level that several columns share stays in the one that names it most briefly.
    coded = sorted(schemas, key=lambda i: (len("".join(schemas[i].levels)), roles[i].name))
    if not coded:
        return
    read = sample.values(Schema(tuple(schemas[index] for index in coded))).T
    pooled = [schemas[index].pooled(cells) for index, cells in zip(coded, read, strict=True)]
    codes = np.nan_to_num(np.array(pooled) + 1).astype(np.int16)
    sources: dict[int, int] = {}
    if may_drop:
        sources = {j: coded[source] for j, source in find_repeated(codes).items()}
        if used := _numeric(roles):
            binned = find_binned(codes, numbers.take(used))
            sources |= {j: used[source] for j, source in binned.items()}
    for j, source in sources.items():
        reason = f"redundant: it follows from {quoted(roles[source].name)}"
        roles[coded[j]] = _set_aside(roles[coded[j]], reason)
    kept = [j for j in range(len(coded)) if j not in sources]
    for j, level in reversed(find_shared_levels(codes[kept])):
        index = coded[kept[j]]
        schemas[index] = schemas[index].without_code(level - 1)
        roles[index] = replace(roles[index], schema=schemas[index])


def _nothing_to_use(table: Table, roles: list[ColumnRole]) -> InputError:
    if all(role.kind == "constant" for role in roles):
        return InputError(f"There is no variation in {table.name}: every column is constant.")
    why = _listing([f"{quoted(role.name)} ({role.reason})" for role in roles])
    return InputError(
        f"No column of {table.name} is left to cluster on. Set aside: {why}. "
        "To use a column of numbers or categories all the same, name it with --columns."
    )


def _listing(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
