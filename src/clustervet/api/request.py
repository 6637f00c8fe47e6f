"""The options that `select`, `check` and `segment` share, checked before any work is done."""

from typing import Any, NamedTuple, get_args

import numpy as np

from clustervet.errors import InputError
from clustervet.explain.outcomes import read_outcome
from clustervet.prepare.views import Scale
from clustervet.tables.opening import open_table
from clustervet.tables.parts import ArrayPart, HeldPart
from clustervet.tables.roles import find_all
from clustervet.tables.table import Table

_MOST_COPIED_CELLS = 2**25  # 256 MB of float64
_TRIED_ROWS = 5000


class Request(NamedTuple):
    table: Table  # which later changes to the user's array or frame do not reach, unless it is huge
    exclude: set[str]  # the user's, and the outcomes
    outcomes: list[str]
    show: list[str]
    scale: Scale


def open_request(
    data: Any, exclude: Any = None, outcomes: Any = None, show: Any = None, scale: Any = "auto"
) -> Request:
    if scale not in get_args(Scale):
        raise InputError(f'The scale is "auto", "columns" or "common", not {scale!r}.')
    table = open_table(data)
    left_out, kept_apart, shown = (find_all(table, names) for names in (exclude, outcomes, show))
    for name in kept_apart:
        read_outcome(table.sample(_TRIED_ROWS), name)  # refuse free text now, not after the work
    if _may_share_memory(table) and not is_borrowed(table):
        table = table.take(np.arange(table.n_rows))
    return Request(
        table,
        left_out | kept_apart,
        [name for name in table.names if name in kept_apart],
        [name for name in table.names if name in shown],
        scale,
    )


def is_borrowed(table: Table) -> bool:
    """Whether the table lies in the user's own memory, being too large to copy."""
    return _may_share_memory(table) and table.n_rows * len(table.names) > _MOST_COPIED_CELLS


def _may_share_memory(table: Table) -> bool:
    return table.n_rows > 0 and not table.paths and isinstance(table.parts[0], ArrayPart | HeldPart)
