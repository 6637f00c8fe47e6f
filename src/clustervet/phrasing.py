"""Numbers and lists as a person would write them."""

import math
import re
from collections.abc import Sequence

_MOST_DIGITS = 15
_MOST_PLACES = 6


def figure(value: float | None, spread: float = 0.0) -> str:
    """`value` to the decimals that suit a column of that `spread`, or else to three digits."""
    if value is None or not math.isfinite(value) or not 0 < spread < math.inf:
        return plain_number(math.nan if value is None else value)
    places = max(0, 1 - _magnitude(spread / 2))
    if places > _MOST_PLACES or abs(value) >= 1e15:
        needed = _magnitude(abs(value) or spread) - _magnitude(spread) + 2
        return plain_number(value, min(max(needed, 3), _MOST_DIGITS))
    return f"{value:z,.{places}f}".replace("-", "−")


def fixed(value: float | None, places: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return figure(value)
    return f"{value:z,.{places}f}".replace("-", "−")


def percent(share: float) -> str:
    """A share that is neither nothing nor everything never reads as 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 6, joint: str = "and") -> str:
    """`a, b and c`, or the first few and how many more."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f" {joint} ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def natural_key(text: str) -> list[str | tuple[int, str]]:
    """A sort key that puts c2 before c10, whatever the case."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)]


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value))


def with_error(value: float, error: float | None) -> str:
    """`0.71 ± 0.05`: the error to one digit (two if the first is 1), and the value to match."""
    if error is None or not (math.isfinite(value) and 0 < error < math.inf):
        return plain_number(value)
    leading, exponent = f"{error:.1e}".split("e")
    places = -int(exponent) + (float(leading) < 2)
    if not -7 < places < 7:
        return f"{value:.3g} ± {error:.1g}".replace("-", "−")
    rounded = (f"{round(part, places) + 0.0:,.{max(places, 0)}f}" for part in (value, error))
    return " ± ".join(rounded).replace("-", "−")


def plain_number(value: float, digits: int = 3) -> str:
    """`value` to at least `digits` significant digits, with an exponent only at the extremes."""
    if math.isnan(value):
        return "–"
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return (f"{value:,.0f}" if whole else f"{value + 0.0:.{digits}g}").replace("-", "−")
