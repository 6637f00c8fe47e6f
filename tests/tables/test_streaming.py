import csv
import gc
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from clustervet import InputError
from clustervet.mixture.fit import fit_mixture
from clustervet.mixture.spec import MixtureSpec
from clustervet.rows.memory import ArrayRows
from clustervet.tables import roles
from clustervet.tables.opening import open_rows, open_table
from clustervet.tables.schema import ColumnSchema, Schema
from clustervet.tables.text import delimited
from clustervet.tables.writing import write_assignments

pytestmark = pytest.mark.usefixtures("small_limits")
every_source = pytest.mark.parametrize(
    "source", ["csv", "gzip", "parquet", "npy", "folder", "glob", "memmap"]
)


@every_source
def test_blocks_cover_the_rows_in_order(source, stored, values):
    table = open_table(stored[source])
    rows = table.numbers(table.names)
    blocks = list(rows.map(lambda block: block))
    assert len(blocks) > 3
    for block in blocks:
        np.testing.assert_array_equal(block.values, values[block.start :][: len(block.values)])
    assert sum(len(block.values) for block in blocks) == rows.n_rows == len(values)
    expected = ArrayRows(values).sample(40, seed=1).values
    np.testing.assert_array_equal(rows.sample(40, seed=1).values, expected)
    sample = table.sample(40, seed=1)
    np.testing.assert_array_equal(sample.values(sample.names), expected)


@every_source
def test_a_streamed_fit_equals_the_fit_in_memory(source, stored, values):
    spec = MixtureSpec(4)
    start = fit_mixture(values, spec, max_iter=2)
    expected, found = (
        fit_mixture(data, spec, start=start, max_iter=6)
        for data in (values, open_rows(stored[source]))
    )
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-9)
    np.testing.assert_allclose(found.means, expected.means, atol=1e-9)
    np.testing.assert_allclose(found.covariances, expected.covariances, atol=1e-9)


@every_source
@pytest.mark.parametrize(("name", "read"), [("o.csv", pd.read_csv), ("o.parquet", pd.read_parquet)])
def test_assignments_stream_out(source, name, read, stored, values, tmp_path):
    table = open_table(stored[source])
    added = lambda block: {"cluster": (block.values[:, 0] > 4).astype(int)}  # noqa: E731
    write_assignments(
        table, tmp_path / name, added, schema=Schema(tuple(map(ColumnSchema, table.names[2:])))
    )
    found = read(tmp_path / name).to_numpy(float)
    np.testing.assert_allclose(found, np.c_[values, values[:, 2] > 4], rtol=1e-12)


@pytest.mark.parametrize("row", [3, 2900])
def test_a_late_cell_is_treated_as_an_early_one(row, stored, values, tmp_path):
    lines = stored["csv"].read_text().splitlines()

    def with_cell(cell):
        changed = [*lines[:row], cell + ",1,2", *lines[row + 1 :], "", "Source: the lab"]
        (tmp_path / "t.csv").write_text("\n".join(changed))
        return open_table(tmp_path / "t.csv")

    table = with_cell("café")
    assert table.n_rows == len(values)
    assert f"'café' in row {row:,}" in table.notes[-1]
    assert np.flatnonzero(np.isnan(table.values(["a"]))).tolist() == [row - 1]
    with pytest.raises(InputError, match=f"Row {row:,} of 'a' is infinite"):
        with_cell("inf").numbers(["a"]).sample(5)
    with pytest.raises(InputError, match=f"Line {row + 1:,} has 4 cells"):
        with_cell("1,5")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_parts_are_never_cut_inside_quotes(end, monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 101)
    remarks = np.random.default_rng(0).choice(["a\n1,b", 'a"\n"b', 'x 5" pipe', "plain"], 400)
    source = io.StringIO(newline="")
    writer = csv.writer(source, lineterminator=end)
    writer.writerows([("n", "remark"), *enumerate(remarks)])
    content = source.getvalue().replace('"x 5"" pipe"', 'x 5" pipe')  # as people type it
    table = open_table(io.BytesIO(content.encode()))
    assert len(table.parts) > 30
    assert table.text("remark").tolist() == remarks.tolist()


def test_files_with_other_columns_are_refused(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("a,c\n1,2\n")
    with pytest.raises(InputError, match=r"Only one of 1\.csv and 2\.csv has the column 'b'"):
        open_table(tmp_path)


def test_files_may_differ_in_type(tmp_path):
    for index, cells in enumerate([[1, 2], [0.5, None], ["7", "n/a"]]):
        pd.DataFrame({"a": cells}).to_parquet(tmp_path / f"{index}.parquet")
    found = open_table(tmp_path).values(["a"]).ravel()
    np.testing.assert_array_equal(found, [1, 2, 0.5, np.nan, 7, np.nan])


def test_a_pass_holds_only_a_few_blocks(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUSTERVET_THREADS", "2")
    values = np.random.default_rng(0).normal(size=(100_000, 3))
    pd.DataFrame(values, columns=list("abc")).to_parquet(tmp_path / "t.parquet")
    rows = open_rows(tmp_path / "t.parquet")
    tracemalloc.start()
    total = rows.reduce(lambda block: block.values.sum())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == pytest.approx(values.sum())
    assert peak < values.nbytes / 4


def test_rows_of_a_stream_outlive_their_table(stored, values):
    rows = open_table(io.BytesIO(stored["csv"].read_bytes())).numbers(["c"])
    gc.collect()
    assert rows.reduce(lambda block: block.values.sum()) == pytest.approx(values[:, 2].sum())


def test_a_counter_is_known_from_a_thin_sample(monkeypatch):
    monkeypatch.setattr(roles, "SAMPLE_ROWS", 200)
    data = np.c_[np.arange(50_000), np.random.default_rng(0).normal(0, 1e5, 50_000).round()]
    assert [role.used for role in roles.choose_columns(open_table(data))] == [False, True]
