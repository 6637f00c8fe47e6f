"""Whole columns of cells as numbers or as text.

A million cells have only a few *shapes*, once their digits are all written as 9: "$9,999.99".
Each shape is interpreted once, and the cells that share it are converted together.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.tables.text.spelling import OTHER_MINUS, Spelling, spelling

_TRIAL_CELLS = 32


# Cells of which some are numbers and some text, as in a sheet. `number` is null for the text.
MIXED = pa.struct([("as_text", pa.string()), ("as_number", pa.float64())])


class Entry(NamedTuple):
    """One place in the vectors of a column."""

    place: int
    length: int


class Style(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."  # settles only cells such as 1.234; the others speak for themselves
    unit: str = ""  # a cell in any other unit counts as missing
    lowest: float = np.nan  # what a cell such as <LOD is read as
    highest: float = np.nan
    entry: Entry | None = None  # if the cells are vectors


class Plain(NamedTuple):
    """The bare numbers among a column's strings."""

    values: np.ndarray  # NaN for each other cell
    mark: str  # what was taken for the decimal mark; "" if there was no mark
    rest: np.ndarray  # the positions of the other cells that are not empty


def is_text(kind: pa.DataType) -> bool:
    """Whether cells of this type must be read to learn what they hold."""
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), MIXED)


def is_number(kind: pa.DataType) -> bool:
    """Whether cells of this type are numbers already."""
    if pa.types.is_dictionary(kind):
        return is_number(kind.value_type)
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as strings. Nulls stay null."""
    if pa.types.is_dictionary(cells.type):
        return as_text(cells.dictionary).take(cells.indices)
    if cells.type == MIXED:
        return cells.field(0)
    if pa.types.is_duration(cells.type) or str(cells.type).startswith("extension<pandas."):
        # Arrow would write the integers in which these are stored.
        return pc.if_else(cells.is_null(), None, text_array(list(cells.to_pandas())))
    if isinstance(cells.type, pa.BaseExtensionType):
        return text_array(cells.to_pylist())
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, records, raw bytes
        return text_array(cells.to_pylist())
    if pa.types.is_float64(cells.type) and holds_any(text, b"+"):
        # An identifier that became a float is written as it was, and not as 1.2345678901e+10.
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 1e18))
        whole = pc.if_else(is_whole, cells, None).cast(pa.int64(), safe=False)
        text = pc.coalesce(whole.cast(pa.string()), text)
    return text


def mixed_cells(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """Cells that are written as `text`, and read as `numbers` where those are not null."""
    return pa.StructArray.from_arrays([text, numbers], fields=list(MIXED))


def as_mixed(cells: pa.Array) -> pa.Array:
    """Cells of any type as `MIXED` ones."""
    if cells.type == MIXED:
        return cells
    numbers = _floats(cells) if is_number(cells.type) else np.full(len(cells), np.nan)
    return mixed_cells(as_text(cells), pa.array(numbers, from_pandas=True))


def split_mixed(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The typed numbers with NaN for the other cells, and the text with null for those numbers."""
    numbers = cells.field(1)
    # Not if_else with None, which garbles a slice of strings in older versions of pyarrow.
    untyped = pa.array(np.arange(len(cells)), mask=np.asarray(numbers.is_valid()))
    return _floats(numbers), cells.field(0).take(untyped)


def text_array(cells: list[object]) -> pa.Array:
    """Python objects as strings, with None as null."""
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def as_numbers(cells: pa.Array, style: Style) -> np.ndarray:
    """Cells as float64, with NaN for each that is missing or is no number."""
    if is_number(cells.type):
        return _floats(cells)
    if cells.type == MIXED:
        typed, text = split_mixed(cells)
        return np.where(np.isnan(typed), as_numbers(text, style), typed)
    cells = as_text(cells)
    plain = plain_numbers(cells)
    if plain is None or plain.mark not in ("", style.decimal):
        return _spelt_numbers(cells, style)
    if not len(plain.rest):
        return plain.values
    values = np.array(plain.values)
    values[plain.rest] = _spelt_numbers(cells.take(plain.rest), style)
    return values


def _spelt_numbers(cells: pa.Array, style: Style) -> np.ndarray:
    cells = tidy(cells)
    spellings, shape_of_cell = spell(cells)
    recipes = defaultdict(list)
    values = np.full(len(cells), np.nan)
    for shape, (form, before, after, group, negative, has_digits) in enumerate(spellings):
        if not has_digits:
            values[shape_of_cell == shape] = style.lowest if form.side == "<" else style.highest
        elif form.kind in ("number", "bound") and form.label in ("", style.unit):
            thousands = form.mark if form.doubtful and form.mark != style.decimal else group
            recipes[before, after, thousands, form.mark == ",", negative].append(shape)
    for (before, after, thousands, comma, negative), shapes in recipes.items():
        rows = np.flatnonzero(np.isin(shape_of_cell, shapes, kind="table"))
        digits = cells.take(rows)
        if before or after:
            digits = pc.utf8_slice_codeunits(digits, before, -after or None)
        if thousands:
            digits = pc.replace_substring(digits, thousands, "")
        if comma:
            digits = pc.replace_substring(digits, ",", ".")
        values[rows] = -_floats(digits) if negative else _floats(digits)
    return values


def plain_numbers(cells: pa.Array) -> Plain | None:
    """The quick way: it works if every string that ends in a digit is a bare number."""
    offsets, data = _bytes(cells)
    filled = offsets[1:] > offsets[:-1]
    if cells.null_count:
        filled &= np.asarray(cells.is_valid())
    if not filled.any():
        return Plain(np.full(len(cells), np.nan), "", np.zeros(0, int))
    bare = filled & (data.take(offsets[1:] - 1) - np.uint8(ord("0")) < 10)
    raw = data.tobytes()
    mark = "." if b"." in raw else "," if b"," in raw else ""
    if mark == ",":
        data = data + (data == ord(",")) * np.uint8(ord(".") - ord(","))
    buffers = [np.packbits(bare, bitorder="little"), offsets, data]
    numbers = pa.Array.from_buffers(pa.string(), len(cells), list(map(pa.py_buffer, buffers)))
    try:
        if len(cells) > _TRIAL_CELLS**2:  # failing on every cell of a long column is slow
            _floats(numbers[:_TRIAL_CELLS])
        return Plain(_floats(numbers), mark, np.flatnonzero(filled & ~bare))
    except pa.ArrowInvalid:
        return None


def proves_mark(cells: pa.Array, plain: Plain) -> bool:
    """Whether some bare number has a mark that cannot group thousands, as that of 2.500 can."""
    offsets, data = _bytes(cells)
    for size in (_TRIAL_CELLS, len(cells)):
        values, bounds = np.abs(plain.values[:size]), offsets[: size + 1]
        marks = np.flatnonzero(data[: bounds[-1]] == ord(plain.mark))
        rows = np.searchsorted(bounds, marks, "right") - 1
        values = values[rows]
        doubtful = (bounds[rows + 1] - marks == 4) & (values >= 1) & (values < 1000)
        if (~doubtful & ~np.isnan(values)).any():
            return True
    return False


def tidy(cells: pa.Array) -> pa.Array:
    """Strings without nulls or outer spaces, and with ordinary digits, spaces and minus signs."""
    if cells.null_count:
        cells = cells.fill_null("")
    if _bytes(cells)[1].max(initial=0) < 128:
        return pc.ascii_trim_whitespace(cells)
    cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), OTHER_MINUS, "-")
    return pc.utf8_trim_whitespace(cells)


def spell(cells: pa.Array) -> tuple[list[Spelling], np.ndarray]:
    """The spelling of each shape among tidy `cells`, and each cell's index into that list."""
    offsets, data = _bytes(cells)
    digit = data - np.uint8(ord("0")) < 10
    # A leading zero stays: 0.123 cannot be a thousand and more, as 9.999 can.
    inner = np.zeros(len(data) + 1, bool)
    inner[1:] = digit | (data == ord(".")) | (data == ord(","))
    inner[offsets] = False
    masked = digit & (inner[:-1] | (data != ord("0")))
    data = data + masked * (np.uint8(ord("9")) - data)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    shapes = pa.Array.from_buffers(pa.string(), len(cells), buffers).dictionary_encode()
    return [spelling(shape) for shape in shapes.dictionary.to_pylist()], shapes.indices.to_numpy()


def holds_any(cells: pa.Array, characters: bytes) -> bool:
    """Whether any string holds one of these ASCII characters: far quicker than a pattern."""
    data = _bytes(cells)[1].tobytes()
    return any(character in data for character in characters)


def joined_bytes(cells: pa.Array) -> memoryview:
    """The UTF-8 of all the strings, end to end."""
    return _bytes(cells)[1].data


def _bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts, shape (cells + 1,), and the bytes of all of them."""
    _, offset_buffer, data = cells.buffers()
    if not len(cells) or data is None:
        return np.zeros(len(cells) + 1, np.int32), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int32, len(cells) + 1, 4 * cells.offset)
    return offsets - offsets[0], np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]


def _floats(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
