"""Columns with a vector in each cell, as lists or as text such as "[0.1, 0.2]"."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustervet.errors import InputError
from clustervet.tables.text.cells import as_text

_TRIAL_CELLS = 64
VECTOR = re.compile(r"\[[-+.,\s\deEna]*(?:\]|\Z)")  # the end of the text may cut one short


def is_list(kind: pa.DataType) -> bool:
    """Whether cells of this type are lists of numbers."""
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in tests) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def vector_length(cells: pa.Array) -> int:
    """The length that the first cells share if they are vectors, and otherwise 0."""
    cells = cells[: _TRIAL_CELLS**2].drop_null()[:_TRIAL_CELLS]
    if not len(cells):
        return 0
    if not is_list(cells.type):
        if not VECTOR.fullmatch(str(cells[0].as_py()).strip()):
            return 0
        cells = _split(cells)
    lengths = Counter(filter(None, pc.list_value_length(cells).to_pylist()))
    length, count = max(lengths.items(), key=lambda pair: pair[1], default=(0, 0))
    return length if length > 1 and 10 * count >= 9 * lengths.total() else 0


def as_matrix(cells: pa.Array, length: int) -> np.ndarray:
    """The vectors as rows, in their own precision. An empty cell gives a row of NaN."""
    lists = cells if is_list(cells.type) else _split(cells)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    filled = lengths > 0
    if len(odd := np.flatnonzero(filled & (lengths != length))):
        raise InputError(
            f"A vector has {lengths[odd[0]]:,} entries where the others in its column have "
            f"{length:,}. Correct the cell, empty it, or leave the column out with --exclude."
        )
    entries = lists.flatten()
    if entries.type != pa.float32():
        try:
            entries = entries.cast(pa.float64(), safe=False)
        except pa.ArrowInvalid as error:
            if pc.any(pc.equal(entries, "...")).as_py():
                raise InputError(
                    "The vectors were cut short with '...' when they were saved as text. "
                    "Save them as lists, or as Parquet."
                ) from error
            raise InputError(f"An entry of a vector is not a number: {error}") from error
    values = entries.to_numpy(zero_copy_only=False).reshape(-1, length)
    if filled.all():
        return values
    matrix = np.full((len(cells), length), np.nan, values.dtype)
    matrix[filled] = values
    return matrix


def as_vectors(matrix: np.ndarray) -> pa.Array:
    """The rows of a matrix as a column of vectors, without a copy if it is in C order."""
    return pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])


def _split(cells: pa.Array) -> pa.Array:
    """Lists of strings. Python and JSON put commas between entries, and NumPy only spaces."""
    cells = pc.ascii_trim_whitespace(as_text(cells))
    inner = pc.ascii_trim(pc.replace_substring(cells, ",", " "), "[] \r\n")
    filled = pc.and_(pc.starts_with(cells, "["), pc.not_equal(inner, ""))
    return pc.ascii_split_whitespace(pc.if_else(filled, inner, None))
