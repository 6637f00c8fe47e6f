"""Cells as the levels of a category. Only a column's distinct cells are ever looked at."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pyarrow as pa

from clustervet.tables.schema import UNSEEN
from clustervet.tables.text.cells import as_text, spell, tidy
from clustervet.tables.text.spelling import kind_of

_NUMBER = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?(?:e[-+][0-9]{1,3})?")
_TRUTHS = {"false": Decimal(0), "true": Decimal(1)}


@lru_cache(maxsize=2**14)
def level_key(text: str) -> str | Decimal:
    """What all spellings of one level share: "Yes" and " yes", or "1", "1.0" and "True"."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if _NUMBER.fullmatch(folded):
        return Decimal(folded.replace(",", "."))
    return _TRUTHS.get(folded, folded)


def distinct_texts(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct cells as strings, with "" for null, and each cell's index among them."""
    if not pa.types.is_dictionary(cells.type):
        try:
            cells = cells.dictionary_encode()
        except pa.ArrowNotImplementedError:  # lists and records
            cells = as_text(cells).dictionary_encode()
    texts = pa.concat_arrays([as_text(cells.dictionary).fill_null(""), pa.array([""])])
    return texts, cells.indices.cast(pa.int32()).fill_null(len(texts) - 1).to_numpy()


def as_labels(cells: pa.Array) -> np.ndarray:
    """Cells as trimmed str objects, with "" for each that is missing."""
    texts, indices = distinct_texts(cells)
    spellings, shapes = spell(tidy(texts))
    # "None" is a fair name for a category, though in a column of numbers it is missing.
    missing = [s.form.kind == "marker" and s.form.label.lower() != "none" for s in spellings]
    trimmed = np.array([text.strip() for text in texts.to_pylist()], object)
    return np.where(np.array(missing, bool)[shapes], "", trimmed)[indices]


def is_ordered(kind: pa.DataType) -> bool:
    """Whether a type lists its levels from the lowest to the highest."""
    return pa.types.is_dictionary(kind) and kind.ordered


def level_orders(columns: Iterable[pa.Array]) -> dict[int, tuple[str, ...]]:
    """The levels of each column that has an ordered type, by the column's position."""
    return {
        index: tuple(text.strip() for text in as_text(cells.dictionary).drop_null().to_pylist())
        for index, cells in enumerate(columns)
        if is_ordered(cells.type)
    }


def count_levels(labels: Iterable[str]) -> dict[str, int]:
    """How often each level occurs, commonest first, under its commonest spelling."""
    spelt: dict[str | Decimal, str] = {}
    counts: Counter[str] = Counter()
    for text, count in sorted(Counter(labels).items(), key=lambda pair: (-pair[1], pair[0])):
        if text:
            counts[spelt.setdefault(level_key(text), text)] += count
    return dict(counts.most_common())


def as_codes(cells: pa.Array, levels: tuple[str, ...], missing: tuple[float, ...]) -> np.ndarray:
    """Each cell's position in `levels`: NaN if it is missing, and `UNSEEN` if it is not there."""
    exact = {level: code for code, level in enumerate(levels)}
    alike = {level_key(level): code for level, code in reversed(exact.items())}

    def code_of(text: str) -> float:
        key = level_key(text)
        if isinstance(key, Decimal) and float(key) in missing:
            return np.nan
        if key in alike:
            return exact.get(text.strip(), alike[key])
        return np.nan if kind_of(text) in ("empty", "marker") else UNSEEN

    texts, indices = distinct_texts(cells)
    return np.array([code_of(text) for text in texts.to_pylist()], np.float64)[indices]
