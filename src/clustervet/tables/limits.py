"""How much a table may hold, and how much of it is kept in memory."""

from clustervet.errors import InputError

MOST_COLUMNS = 5_000
MOST_CELL_BYTES = 100_000
# Above these, a file's cells and a table's numbers are loaded afresh for each pass.
HELD_TEXT_BYTES = 2**28
HELD_NUMBER_BYTES = 2**28


def check_width(n_columns: int) -> None:
    """Refuse a table with too many columns."""
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep fewer, or transpose it if the things to group are its columns."
        )


def cell_too_long(where: str) -> InputError:
    """The error for a cell past the limit."""
    return InputError(f"A cell {where} is longer than the limit of {MOST_CELL_BYTES:,} bytes.")
