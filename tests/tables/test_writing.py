import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet import InputError
from clustervet.tables.opening import open_table
from clustervet.tables.writing import write_assignments


def written(data):
    table, stream = open_table(data), io.BytesIO()
    write_assignments(table, stream, {"cluster": np.arange(table.n_rows)})
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


def test_cells_and_headers_are_written_as_typed():
    rows = [
        ["<script>", 'a";--', "", "$x$", "$x$"],
        ["007", "1.50", "NA", "two\nlines", " -1,234.5 "],
        ["008", "1e3", "", 'say "é"', "-$5"],
        ["009", "+2", "-", "[red]", "-3"],
    ]
    source = io.StringIO()
    csv.writer(source).writerows(rows)
    source.seek(0)
    assert written(source) == [[*r, c] for r, c in zip(rows, ["cluster", *"012"], strict=True)]


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-A1", "-1-A"])
def test_formulas_are_inert(cell):
    header, row = written(pd.DataFrame({cell: [cell], "x": [-1.5]}))
    assert header[0] == row[0] == "'" + cell
    assert row[1] == "-1.5"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.text('ab ,;"\n\ré'), st.floats(allow_nan=False)), min_size=1))
def test_any_frame_survives(rows):
    rows = [("x" + text, number) for text, number in rows]
    found = written(pd.DataFrame(rows, columns=["text", "number"]))[1:]
    assert [(text, float(number)) for text, number, _ in found] == rows


def test_added_names_give_way_and_parquet_keeps_types(tmp_path):
    frame = pd.DataFrame({"cluster": ["=a", "b"], "n": [1, 2]})
    added = {"cluster": [1, -1], "probability": [0.5, np.nan]}
    names = write_assignments(open_table(frame), tmp_path / "out.parquet", added)
    assert names == ["cluster_2", "probability"]
    expected = frame.assign(cluster_2=added["cluster"], probability=added["probability"])
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_an_input_is_not_overwritten(tmp_path):
    (path := tmp_path / "t.csv").write_text("a\n1\n")
    with pytest.raises(InputError, match="is an input"):
        write_assignments(open_table(path), path, {"cluster": [0]})
    assert path.read_text() == "a\n1\n"
