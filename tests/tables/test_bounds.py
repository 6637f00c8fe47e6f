import io

import numpy as np
import pandas as pd
import pytest

from clustervet.tables.opening import open_table
from clustervet.tables.schema import ColumnSchema, Schema


def opened(*cells):
    return open_table(pd.DataFrame({"lead": cells}))


@pytest.mark.parametrize(
    ("cell", "value", "floor", "ceiling"),
    [
        ("<0.5", 0.5, 0.5, None),
        ("≤ 3", 3, 3, None),
        (">2,400.0", 2400, None, 2400),
        (">= 9 mg", 9, None, 9),
        ("< -2", -2, -2, None),
        ("<LOD (0.25)", 0.25, 0.25, None),
        ("< LOD", 4.5, 4.5, None),
        (">ULOQ", 7, None, 7),
    ],
)
def test_a_bound_is_read_as_its_limit(cell, value, floor, ceiling):
    table = opened(cell, cell, cell, "4.5 mg", "7 mg")
    assert table.values(["lead"]).ravel().tolist() == [value] * 3 + [4.5, 7]
    column = table.columns[0]
    assert (column.holds, column.floor, column.ceiling) == ("numbers", floor, ceiling)
    assert "3 cells of 'lead'" in table.notes[0]


def test_limits_follow_the_decimal_mark_in_a_file_that_starts_and_ends_with_them():
    table = open_table(io.StringIO("a;b\n<0,5;>2.400\n1,5;900\n2;<10\n3;1.250\n<0,1;<10\n"))
    expected = [[0.5, 2400], [1.5, 900], [2, 10], [3, 1250], [0.1, 10]]
    np.testing.assert_array_equal(table.values(["a", "b"]), expected)
    assert table.columns[0].bounds == (("<", 0.1, 1), ("<", 0.5, 1))


@pytest.mark.parametrize("cells", [("<=50K", ">50K"), ("<18", "18-64", ">64"), ("<b>", "<i>")])
def test_ranges_are_categories(cells):
    column = opened(*cells * 5).columns[0]
    assert (column.holds, column.remark) == ("text", "")


def test_new_rows_take_a_limit_without_a_number_from_the_model():
    schema = Schema((ColumnSchema("lead", floor=0.5),))
    assert opened("<LOD", "7").values(schema).tolist() == [[0.5], [7]]
    assert opened("<LOD").values(schema).tolist() == [[0.5]]


def test_ranges_may_be_the_names_of_columns():
    assert open_table(io.StringIO("<5,>5\n1,2\n3,7\n4,4\n")).names == ["<5", ">5"]
