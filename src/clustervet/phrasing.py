"""Numbers and lists as a person would write them."""

import math
from collections.abc import Sequence

from clustervet.checks.uncertainty import plain_number

_MOST_DIGITS = 15


def figure(value: float | None, spread: float = 0.0) -> str:
    """`value` to three digits, or to as many or as few as show a tenth of `spread`."""
    if value is None or not math.isfinite(value) or not 0 < spread < math.inf:
        return plain_number(math.nan if value is None else value)
    value = round(float(value), 2 - _magnitude(spread))
    needed = _magnitude(abs(value) or spread) - _magnitude(spread) + 2
    return plain_number(value, min(max(needed, 3), _MOST_DIGITS))


def percent(share: float) -> str:
    """A share that is neither nothing nor everything never reads as 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, or the first few and how many more."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value))
