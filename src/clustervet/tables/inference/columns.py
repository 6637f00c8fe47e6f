"""Each column's role and schema, as far as its own cells and name settle them."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from clustervet.errors import InputError
from clustervet.tables.inference.categories import (
    MOST_LEVELS,
    PLAIN_LEVELS,
    category_schema,
    is_category,
)
from clustervet.tables.inference.hints import hint_of
from clustervet.tables.inference.measuring import NumberColumns, measure
from clustervet.tables.inference.numbers import meaning
from clustervet.tables.levels import count_levels
from clustervet.tables.schema import ColumnSchema, ColumnType
from clustervet.tables.table import Table
from clustervet.tables.text.census import quoted

USED_KINDS = ("measurement", "rating", "count")
_LEAST_FILLED_SHARE = 0.1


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
    is_eligible: bool = False  # a category that is used if categories carry the groups
    names_people: bool = False  # rows that share its value are alike, and count once
    schema: ColumnSchema | None = None  # how to read it, if it could be used


def describe_columns(
    sample: Table, n_rows: int, named: set[str]
) -> tuple[list[ColumnRole], NumberColumns]:
    """From a sample of a table of `n_rows` rows. The columns `named` must be of some use."""
    names = sample.names
    roles = {
        index: _text_role(sample, index, names[index] in named)
        for index, column in enumerate(sample.columns)
        if column.holds not in ("numbers", "codes")
    }
    if forced := [i for i, role in roles.items() if role.name in named and not role.schema]:
        sample.styles([names[index] for index in forced])  # refuses a column with no numbers
    numbers = measure(sample, sorted({*range(len(names))} - roles.keys() | {*forced}))
    features = set(sample.features or ())
    for index in numbers.places:
        roles[index] = _number_role(sample, index, numbers, n_rows, names[index] in features)
    return [roles[index] for index in range(len(names))], numbers


def with_type(
    role: ColumnRole, sample: Table, index: int, numbers: NumberColumns, kind: ColumnType | None
) -> ColumnSchema:
    """A column's schema, with the type that the user gave it, if any."""
    schema = role.schema
    if schema and kind in (None, schema.type):
        return schema
    if kind in ("nominal", "ordinal"):
        codes = schema.missing if schema else ()
        counts = sample.levels(role.name)
        return category_schema(role.name, counts, sample.columns[index].order, codes, kind)
    if index not in numbers.places:
        raise InputError(f"Column {quoted(role.name)} holds text, not numbers.")
    schema = numbers.schema(index, role.name, sample.columns[index])
    values = numbers.levels(index).values
    if kind == "count" and (values != np.abs(np.rint(values))).any():
        raise InputError(f"{quoted(role.name)} is no count: it has fractions or negative numbers.")
    return replace(schema, type=kind or "measurement", levels=())


def _number_role(
    sample: Table, index: int, numbers: NumberColumns, n_rows: int, is_feature: bool
) -> ColumnRole:
    name, column, place = sample.names[index], sample.columns[index], numbers.places[index]
    n_levels, filled = int(numbers.n_levels[place]), int(numbers.filled[place])
    if not filled:
        kind, reason = "empty", "empty"
    elif n_levels == 1:
        kind, reason = "constant", f"constant: always {numbers.ordered[place, 0]:g}"
    elif is_feature:
        kind, reason = "measurement", "a measurement"
    elif column.holds == "codes":
        kind, reason = "category", "stored as a category"
    elif filled < _LEAST_FILLED_SHARE * sample.n_rows:
        kind, reason = "sparse", f"almost empty: {filled / sample.n_rows:.1%} of rows have a value"
    elif numbers.is_plain[place]:
        kind, reason = "measurement", "a measurement"
    else:
        hint = name if sample.named else None
        kind, reason = meaning(numbers.levels(index), hint, n_rows, numbers.n_levels.max())
    if column.remark:
        reason = f"{column.remark}, and the rest count as missing"
    schema = numbers.schema(index, name, column)
    if is_feature and schema.type != "measurement":
        schema = replace(schema, type="measurement", levels=())
    role = ColumnRole(
        name,
        kind in USED_KINDS,
        reason,
        "category" if kind == "calendar" else kind,
        n_levels,
        is_obvious=kind != "sparse" and not column.remark,
        schema=schema,
    )
    return as_category(role, sample, index) if kind == "category" else role


def _text_role(sample: Table, index: int, is_asked: bool) -> ColumnRole:
    name, column = sample.names[index], sample.columns[index]
    if column.holds == "nothing":
        return ColumnRole(name, False, "empty", "empty")
    if column.holds == "dates":
        return ColumnRole(name, False, "dates or times", "date")
    cells = sample.text(name).tolist()
    counts: dict[str, int] = Counter(filter(None, cells))
    if len(counts) <= 2 * MOST_LEVELS or is_asked:  # merging the spellings of names is wasted work
        counts = count_levels(cells)
    n_levels, filled = len(counts), sum(counts.values())
    repeats = 1 < n_levels <= filled / 1.5
    if is_category(counts, sample.n_rows) or (is_asked and repeats and not column.remark):
        role = ColumnRole(name, False, f"text: {n_levels} categories", "category", n_levels)
        return as_category(role, sample, index, counts)
    if column.remark:
        kind, reason = "text", f"text: {column.remark}"
    elif n_levels == 1 and filled == sample.n_rows:
        kind, reason = "constant", f"constant: always {quoted(next(iter(counts)), 30)}"
    elif n_levels == sample.n_rows:
        kind, reason = "identifier", "text, different in every row"
    else:
        kind, reason = "text", "text"
    return ColumnRole(name, False, reason, kind, n_levels, not column.remark)


def as_category(
    role: ColumnRole, sample: Table, index: int, counts: dict[str, int] | None = None
) -> ColumnRole:
    """`role` as a category. Labels and names of the rows stay out of the fit, as cross-tabs."""
    counts = counts or sample.levels(role.name)
    codes = role.schema.missing if role.schema else ()
    schema = category_schema(
        role.name, counts, sample.columns[index].order, (*codes, *sample.missing)
    )
    hint = hint_of(role.name)
    is_label = hint == "label"
    is_name = hint in ("person", "identifier", "postcode", "phone") and role.levels > 5
    is_date = hint in ("date", "calendar")
    is_modelled = schema.n_levels > 1 and (
        len(counts) <= PLAIN_LEVELS or is_category(counts, sample.n_rows)
    )
    return replace(
        role,
        used=False,
        kind="category",
        reason="labels of the rows, by its name" if is_label else role.reason,
        is_eligible=is_modelled and not (is_label or is_name or is_date),
        schema=replace(schema, missing=codes),
    )
