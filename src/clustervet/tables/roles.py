"""Which columns to cluster on, and why each of the others is set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.tables.meaning import MOST_RATING, Levels, likely_gap_code, may_be_codes, meaning
from clustervet.tables.reading import refuse_infinite
from clustervet.tables.redundancy import find_redundant
from clustervet.tables.table import Table
from clustervet.tables.text.census import Column, quoted

FEWEST_ROWS = 5
SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 4_000_000
_LEAST_FILLED_SHARE = 0.1
_MOST_CATEGORY_LEVELS = 30
_USED_KINDS = ("measurement", "rating", "count")
_LISTED = 4


@dataclass(frozen=True)
class ColumnRole:
    """What became of one column.

    `kind` is "measurement", "rating" or "count", which are used unless the user says otherwise,
    or "category", "identifier", "date", "text", "constant", "empty", "sparse" or "redundant".
    """

    name: str
    used: bool
    reason: str
    kind: str
    levels: int = 0  # distinct values among the sampled rows
    is_obvious: bool = True  # whether `kind` says enough, where there is no room for `reason`
    gap_code: float | None = None  # a number in it that seems to stand for a missing cell


def choose_columns(table: Table, columns: Any = None, exclude: Any = None) -> list[ColumnRole]:
    """A role for each column, in order. `columns` and `exclude` hold names, or positions from 0."""
    asked = None if columns is None else find_all(table, columns)
    excluded = find_all(table, exclude)
    if table.n_rows < FEWEST_ROWS:
        raise InputError(
            f"Too few rows: {table.name} has {table.n_rows}, and at least {FEWEST_ROWS} are needed."
        )
    sample = table.sample(min(SAMPLE_ROWS, SAMPLE_CELLS // len(table.names)))
    wanted = (set(table.names) if asked is None else asked) - excluded
    if asked:
        table.styles(sorted(wanted))  # refuses a column that has no numbers
    numeric = [
        index
        for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True))
        if column.holds in ("numbers", "codes") or (asked and name in wanted)
    ]
    cells = dict(zip(numeric, sample.raw_values(numeric).T, strict=True)) if numeric else {}
    levels = {index: _levels(values) for index, values in cells.items()}
    roles = [
        _number_role(name, levels[index], column, sample, table.n_rows)
        if index in levels
        else _other_role(name, column, sample)
        for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True))
    ]
    _set_aside_lone_codes(roles, levels)
    roles = [_override(role, asked, excluded) for role in roles]
    if asked is None:
        _admit_two_valued(roles, numeric, excluded)
    used = [index for index, role in enumerate(roles) if role.used]
    # An infinite cell is at fault in a column that is used, or would be but for that cell.
    for index in numeric:
        role = roles[index]
        if role.used or (role.kind in ("empty", "constant") and role.name in wanted):
            refuse_infinite(cells[index][:, None], [role.name], 0, sample.taken_from)
    if not used:
        raise _nothing_to_use(table, roles)

    values = np.array([cells[index] for index in used]).T
    if (usable := int((~np.isnan(values)).any(1).sum())) < FEWEST_ROWS:
        raise InputError(f"Too few rows: {usable} have numbers, and {FEWEST_ROWS} are needed.")
    if asked is None and len(used) > 1:
        _set_aside_redundant(roles, used, values, [levels[index] for index in used], table.named)
    return roles


def cautions(roles: Iterable[ColumnRole]) -> list[str]:
    """What the user should look at in the columns that are used."""
    holders = defaultdict(list)
    for role in roles:
        if role.used and role.gap_code is not None:
            holders[f"{role.gap_code:.15g}"].append(quoted(role.name))
    return [
        f"{code} was read as a number in {_listing(names)}. "
        f"If it stands for a missing cell, pass --missing={code}."
        for code, names in holders.items()
    ]


def find_all(table: Table, names: Any) -> set[str]:
    """The columns meant by a name or position, by several, or by None."""
    if names is None:
        return set()
    many = isinstance(names, Iterable) and not isinstance(names, str)
    return {table.find(name) for name in (names if many else [names])}


def _levels(values: np.ndarray) -> Levels:
    return Levels(*np.unique(values[np.isfinite(values)], return_counts=True))


def _number_role(
    name: str, levels: Levels, column: Column, sample: Table, n_rows: int
) -> ColumnRole:
    n_levels, filled = len(levels.values), int(levels.counts.sum())
    if not filled:
        kind, reason = "empty", "empty"
    elif n_levels == 1:
        kind, reason = "constant", f"constant: always {levels.values[0]:g}"
    elif column.holds == "codes":
        kind, reason = "category", "stored as a category"
    elif filled < _LEAST_FILLED_SHARE * sample.n_rows:
        kind, reason = "sparse", f"almost empty: {filled / sample.n_rows:.1%} of rows have a value"
    else:
        kind, reason = meaning(levels, name if sample.named else None, n_rows)
    if column.remark:
        reason = f"{column.remark}, and the rest count as missing"
    is_obvious = kind != "sparse" and not column.remark
    return ColumnRole(
        name, kind in _USED_KINDS, reason, kind, n_levels, is_obvious, likely_gap_code(levels)
    )


def _other_role(name: str, column: Column, sample: Table) -> ColumnRole:
    if column.holds == "nothing":
        return ColumnRole(name, False, "empty", "empty")
    if column.holds == "dates":
        return ColumnRole(name, False, "dates or times", "date")
    counts = Counter(sample.text(name).tolist())
    counts.pop("", None)
    n_levels, filled = len(counts), counts.total()
    if column.remark:
        kind, reason = "text", f"text: {column.remark}"
    elif n_levels == 1 and filled == sample.n_rows:
        kind, reason = "constant", f"constant: always {quoted(next(iter(counts)), 30)}"
    elif n_levels == sample.n_rows:
        kind, reason = "identifier", "text, different in every row"
    elif 1 < n_levels <= min(_MOST_CATEGORY_LEVELS, filled / 2) and 2 * filled > sample.n_rows:
        kind, reason = "category", f"text: {n_levels} categories"
    else:
        kind, reason = "text", "text"
    return ColumnRole(name, False, reason, kind, n_levels, is_obvious=not column.remark)


def _override(role: ColumnRole, asked: set[str] | None, excluded: set[str]) -> ColumnRole:
    if role.name in excluded:
        return replace(role, used=False, reason="excluded on request", is_obvious=False)
    if asked is None or role.kind in ("constant", "empty"):
        return role
    if role.name not in asked:
        return replace(role, used=False, reason="not asked for", is_obvious=False)
    return replace(role, used=True, reason=f"asked for: {role.reason}")


def _set_aside_lone_codes(roles: list[ColumnRole], levels: dict[int, Levels]) -> None:
    """Ratings come in sets. A 1, 2, 3 with only measurements beside it stands for categories."""
    used = [index for index, role in enumerate(roles) if role.used]
    coarse = [index for index in used if roles[index].levels <= MOST_RATING]
    if len(coarse) == 1 and len(used) > 2:
        role = roles[coarse[0]]
        if may_be_codes(levels[coarse[0]], role.name):
            reason = f"codes 1 to {role.levels}, alone among measurements"
            roles[coarse[0]] = replace(role, used=False, reason=reason, kind="category")


def _admit_two_valued(roles: list[ColumnRole], numeric: list[int], excluded: set[str]) -> None:
    """Columns of yes and no are categories beside measurements, but data when they are all."""
    if any(role.used for role in roles):
        return
    for index in numeric:
        role = roles[index]
        if role.levels == 2 and role.kind == "category" and role.name not in excluded:
            reason = "only two values, but there are no measurements to use"
            roles[index] = replace(role, used=True, reason=reason, kind="rating")


def _set_aside_redundant(
    roles: list[ColumnRole], used: list[int], values: np.ndarray, levels: list[Levels], named: bool
) -> None:
    def merit(place: int) -> tuple[int, int, str]:
        """Of two copies keep the fuller, then the finer; only then do names or places decide."""
        name = roles[used[place]].name if named else ""
        return -int(levels[place].counts.sum()), -len(levels[place].values), name

    steps = np.array([np.diff(each.values).min() for each in levels])
    for place, others in find_redundant(values, steps, sorted(range(len(used)), key=merit)).items():
        names = _listing([quoted(roles[used[other]].name) for other in others])
        reason = f"redundant: it follows from {names}"
        roles[used[place]] = replace(
            roles[used[place]], used=False, reason=reason, kind="redundant", is_obvious=False
        )


def _nothing_to_use(table: Table, roles: list[ColumnRole]) -> InputError:
    if all(role.kind == "constant" for role in roles):
        return InputError(f"There is no variation in {table.name}: every column is constant.")
    why = _listing([f"{quoted(role.name)} ({role.reason})" for role in roles])
    return InputError(
        f"No numeric column of {table.name} is left to cluster on. Set aside: {why}. "
        "To use a column of numbers all the same, name it with --columns."
    )


def _listing(items: list[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
