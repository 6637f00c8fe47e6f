"""A category's schema: its levels, their order, and which of them are pooled."""

from collections.abc import Sequence
from decimal import Decimal

from clustervet.tables.inference.scales import scale_order
from clustervet.tables.levels import level_key
from clustervet.tables.schema import ColumnSchema, ColumnType

PLAIN_LEVELS = 30
MOST_LEVELS = 1000  # before pooling
_MOST_KEPT = 60  # after it
_RARE_SHARE = 0.001
_LONGEST_LEVEL = 25  # letters, on average, where the levels are many or most cells are empty


def is_category(counts: dict[str, int], n_rows: int) -> bool:
    """Whether text with these levels, commonest first, is a category and not names or prose."""
    sizes, filled = list(counts.values()), sum(counts.values())
    if not 1 < len(sizes) <= min(MOST_LEVELS, filled / 2) or 10 * filled < n_rows:
        return False
    if len(sizes) <= PLAIN_LEVELS and 2 * filled > n_rows:
        return True
    if sum(map(len, counts)) > _LONGEST_LEVEL * len(sizes):
        return False
    # Names of people recur about equally often. Many categories have a few common levels.
    is_uneven = sizes[0] >= max(2.5 * filled / len(sizes), 0.03 * filled)
    return len(sizes) <= PLAIN_LEVELS or is_uneven


def category_schema(
    name: str,
    counts: dict[str, int],
    order: Sequence[str],
    missing: tuple[float, ...],
    kind: ColumnType | None = None,
) -> ColumnSchema:
    """`order` holds the levels of an ordered dtype; `missing`, the numbers that are no levels.

    `kind` is the type, if the user gave one.
    """
    keys = {level: level_key(level) for level in counts}
    levels = [level for level, key in keys.items() if not _is_among(key, missing)]
    levels.sort(key=lambda level: (isinstance(keys[level], str), keys[level]))
    are_numbers = not any(isinstance(keys[level], str) for level in levels)
    if order:
        places = {level_key(level): place for place, level in enumerate(order)}
        scale = sorted(levels, key=lambda level: places.get(keys[level], len(places)))
    else:  # numbers that are known to be a category are names, whose order means nothing
        scale = [] if are_numbers or len(levels) > PLAIN_LEVELS else scale_order(levels) or []
    if kind == "ordinal":
        scale = scale or levels
    if kind == "ordinal" or (kind is None and len(scale) > 2):
        unplaced = [level for level in levels if level not in scale]
        codes = (*range(len(scale)), *[-1] * len(unplaced)) if unplaced else ()
        return ColumnSchema(name, "ordinal", (*scale, *unplaced), True, None, missing, codes)
    rare = _rare_levels({level: counts[level] for level in levels})
    common = [level for level in levels if level not in rare]
    pooled = [level for level in levels if level in rare]
    codes = (*range(len(common)), *[len(common)] * len(pooled)) if pooled else ()
    return ColumnSchema(name, "nominal", (*common, *pooled), True, None, missing, codes)


def _is_among(key: str | Decimal, numbers: tuple[float, ...]) -> bool:
    return isinstance(key, Decimal) and float(key) in numbers


def _rare_levels(counts: dict[str, int]) -> set[str]:
    """Levels too rare to estimate a probability for. One alone has nothing to be pooled with."""
    filled = sum(counts.values())
    fewest = max(3, min(5, filled // 100), _RARE_SHARE * filled)
    if len(counts) > _MOST_KEPT:
        fewest = max(fewest, sorted(counts.values())[-_MOST_KEPT] + 1)
    rare = {level for level, count in counts.items() if count < fewest}
    return rare if len(rare) > 1 else set()
