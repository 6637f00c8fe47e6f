"""Column names: making them unique, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from clustervet.errors import InputError
from clustervet.tables.text.census import quoted

_NAMES_LISTED = 12


def positional_names(n_columns: int) -> list[str]:
    """The names of columns that have none."""
    return [f"x{index}" for index in range(n_columns)]


def unique_names(headers: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """`headers` without outer spaces. A blank gets a name, and a repeat gets _2, _3, ..."""
    wanted = [header.strip() or f"unnamed {index + 1}" for index, header in enumerate(headers)]
    names, used, reserved = [], set(taken), set(wanted)
    copies: dict[str, int] = {}
    for stem in wanted:
        name = stem
        while name in used or (name != stem and name in reserved):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        names.append(name)
        used.add(name)
    return names


def find_name(wanted: object, names: Sequence[str], where: str) -> int:
    """The index of the column that `wanted` names, or numbers from 0."""
    text = str(wanted)
    if text in names:
        return names.index(text)
    if hasattr(wanted, "__index__") and -len(names) <= wanted.__index__() < len(names):
        return wanted.__index__() % len(names)
    folded = [_fold(name) for name in names]
    if folded.count(_fold(text)) == 1:
        return folded.index(_fold(text))
    starting = [name for name in folded if name.startswith(_fold(text))]
    if close := difflib.get_close_matches(_fold(text), folded, n=1) or starting:
        hint = f"Did you mean {quoted(names[folded.index(close[0])])}?"
    else:
        more = ", ..." if len(names) > _NAMES_LISTED else "."
        hint = f"It has {', '.join(map(quoted, names[:_NAMES_LISTED]))}{more}"
    raise InputError(f"There is no column {quoted(text)} in {where}. {hint}")


def words(name: str) -> list[str]:
    """The words of a name in lower case, without digits: "CustomerID_2" has customer and id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def _fold(name: str) -> str:
    """What is left of a name without its letter case, its spacing and its Unicode form."""
    return re.sub(r"[\s_]|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())
