import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet.tables.opening import open_table
from clustervet.tables.writing import write_assignments


def numbered(block):
    return {"cluster": block.start + np.arange(len(block.values))}


def written(data):
    table, stream = open_table(data), io.BytesIO()
    write_assignments(table, stream, numbered)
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
    write_assignments(open_table(frame), tmp_path / "out.parquet", lambda block: added)
    expected = frame.assign(cluster_2=added["cluster"], probability=added["probability"])
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_blocks_written_by_several_threads_keep_their_order(monkeypatch):
    monkeypatch.setenv("CLUSTERVET_THREADS", "3")
    monkeypatch.setattr("clustervet.tables.parts.BLOCK_CELLS", 7)
    rows = written(pd.DataFrame({"n": range(100)}))[1:]
    assert rows == [[str(n), str(n)] for n in range(100)]
