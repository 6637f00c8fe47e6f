import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet.tables.text.cells import Style, as_numbers
from clustervet.tables.text.spelling import form_of

quick = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,23,456.5", 123456.5),
        ("1.234.567", 1234567),
        ("0,125", 0.125),
        ("1,125", 1125),
        ("１２．５", 12.5),
        ("(1,200.50)", -1200.5),
        ("+.5", 0.5),
        ("5.", 5),
        ("1,5e-3", 0.0015),
        ("-Infinity", -np.inf),
        *((cell, np.nan) for cell in ["1.2.3", "2024-01-02", "12:30", "1-2", "(3", "N1A1", "1 2"]),
    ],
)
def test_spellings(cell, value):
    np.testing.assert_array_equal(as_numbers(pa.array([cell]), Style()), [value])


@quick
@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"), st.booleans())
def test_every_float_survives_exactly(values, mark, padded):
    cells = [" " * padded + repr(value).replace(".", mark) for value in values]
    assert as_numbers(pa.array(cells), Style(mark)).tolist() == values


@quick
@given(st.lists(st.none() | st.text("0019.,,-+e ($k٣−'", max_size=7), min_size=1))
def test_a_cell_reads_the_same_in_any_company(cells):
    together = as_numbers(pa.array(["7", *cells], pa.string())[1:], Style())
    alone = [as_numbers(pa.array([cell], pa.string()), Style())[0] for cell in cells]
    np.testing.assert_array_equal(together, alone)
    forms = [form_of(cell or "") for cell in cells]
    assert (~np.isnan(together)).tolist() == [f.kind == "number" and not f.label for f in forms]
