"""Cells that come with a type keep it, on the way in and on the way out."""

import io
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clustervet import InputError
from clustervet.tables.opening import open_table
from clustervet.tables.writing import write_assignments


def written(data, path=None):
    """The output as a frame of text or, given a path, as an Arrow table."""
    destination = path or io.BytesIO()
    write_assignments(open_table(data), destination, lambda block: {})
    if path:
        return pq.read_table(path)
    return pd.read_csv(io.BytesIO(destination.getvalue()), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("form", ["xlsx", "objects", "dask"])
@pytest.mark.parametrize("decimal", [None, ","])
def test_typed_numbers_are_not_parsed_again(form, decimal, tmp_path):
    cells = [1.333, 2, 2.667, 3] * 20 + ["n/a", "2.500"]
    data = pd.DataFrame({"v": cells, "german": "1,5"})
    if form == "xlsx":
        data.to_excel(data := tmp_path / "t.xlsx", index=False)
    elif form == "dask":
        import dask

        with dask.config.set({"dataframe.convert-string": False}):
            data = dd.from_pandas(data, npartitions=3)
    found = open_table(data, decimal=decimal).values(["v"]).ravel()
    np.testing.assert_array_equal(found, [*cells[:-2], np.nan, 2500])
    assert written(data)["v"].tolist() == list(map(str, cells))
    assert written(data, tmp_path / "out.parquet")["v"].to_pylist() == list(map(str, cells))


def test_typed_numbers_stay_so_beside_a_text_file(tmp_path):
    pd.DataFrame({"v": [1.333, 2.0], "w": [1, 2]}).to_parquet(tmp_path / "1.parquet")
    (tmp_path / "2.csv").write_text("v;w\n2,5;1\n1.200;2\n")
    assert open_table(tmp_path).values(["v"]).ravel().tolist() == [1.333, 2, 2.5, 1200]


def test_a_stored_index_is_written_back_but_is_no_column(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2.5]}, index=pd.Index([7, 3], name="customer"))
    frame.to_parquet(tmp_path / "t.parquet")
    for data in (tmp_path / "t.parquet", pa.table(frame)):
        assert open_table(data).names == ["a"]
        assert written(data).to_dict("list") == {"a": ["1.5", "2.5"], "customer": ["7", "3"]}
    (tmp_path / "parts").mkdir()
    frame.reset_index(drop=True).to_parquet(tmp_path / "parts" / "1.parquet")
    frame.rename_axis(None).iloc[[0, 0, 1]].to_parquet(tmp_path / "parts" / "2.parquet")
    assert written(tmp_path / "parts").shape == (5, 1)


@pytest.mark.parametrize(
    "columns",
    [
        [([2**62 + 1], pa.int64()), ([7], pa.int32())],
        [([2**64 - 1], pa.uint64()), ([-7], pa.int8())],
        [([2**62 + 1], pa.int64()), ([12345678901], pa.float64())],
    ],
)
def test_identifiers_survive_files_of_differing_types(columns, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for index, (cells, kind) in enumerate(columns):
        pq.write_table(pa.table({"id": pa.array(cells, kind)}), folder / f"{index}.parquet")
    expected = [str(cells[0]) for cells, _ in columns]
    assert written(folder)["id"].tolist() == expected
    assert list(map(str, written(folder, tmp_path / "out.parquet")["id"].to_pylist())) == expected


def test_periods_durations_and_bins_are_written_as_they_read(tmp_path):
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
            "wait": pd.to_timedelta(["90s", "2D", None]),
            "band": pd.cut([1, 25, 70], [0, 18, 65]),
        }
    )
    assert written(frame).to_dict("list") == {
        "month": ["2024-01", "", "2024-03"],
        "wait": ["0 days 00:01:30", "2 days 00:00:00", ""],
        "band": ["(0, 18]", "(18, 65]", ""],
    }
    assert open_table(frame).columns[2].order == ("(0, 18]", "(18, 65]")
    back = written(frame, path := tmp_path / "out.parquet").to_pandas()
    pd.testing.assert_frame_equal(back[["month", "wait"]], frame[["month", "wait"]])
    assert back["band"].tolist()[:2] == ["(0, 18]", "(18, 65]"]
    script = "import sys, clustervet; print(clustervet.open_table(sys.argv[1]).columns[0].holds)"
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"dates"


def test_views_and_wide_integers(tmp_path):
    words = pa.array(["a", "b", "a"], pa.string_view())
    table = pa.table(
        {
            "text": words,
            "bytes": pa.array([b"a", b"b", None], pa.binary_view()),
            "list": pa.array([[1], None, [2, 3]], pa.list_view(pa.int64())),
            "nested": pa.array([["a"], [], None], pa.list_(pa.string_view())),
            "coded": pa.DictionaryArray.from_arrays([0, 1, 1], words[:2]),
        }
    )
    wide = pl.DataFrame(
        {"small": [1, -2], "huge": [2**100, None]}, dict.fromkeys(["small", "huge"], pl.Int128)
    )
    assert written(table, tmp_path / "out.parquet").to_pydict() == table.to_pydict()
    assert written(table)["list"].tolist() == ["[1]", "", "[2, 3]"]
    assert open_table(table).take([0, 2]).text("text").tolist() == ["a", "a"]
    assert written(wide).to_dict("list") == {"small": ["1", "-2"], "huge": [str(2**100), ""]}
    assert open_table(wide).values(["small", "huge"])[0].tolist() == [1, 2.0**100]


@pytest.fixture
def folder(tmp_path):
    for name in ("data/1", "data/_temporary/1", "elsewhere/2"):
        (path := tmp_path / f"{name}.parquet").parent.mkdir(exist_ok=True)
        pd.DataFrame({"a": [int(name[-1])]}).to_parquet(path)
    (tmp_path / "data" / "_SUCCESS").touch()
    (tmp_path / "data" / "_metadata").write_bytes(path.read_bytes())
    return tmp_path / "data"


def test_bookkeeping_files_are_no_data(folder):
    for data in (folder / "*", folder / "**", folder / "**/*.parquet", list(folder.iterdir())):
        assert open_table(data).n_rows == 1


def test_linked_folders_are_read_once(folder):
    for name, target in [("a", "elsewhere"), ("b", "elsewhere"), ("loop", "data")]:
        (folder / name).symlink_to(folder.parent / target)
    assert open_table(folder).values(["a"]).ravel().tolist() == [1, 2]


def test_a_delta_table_is_refused_by_name(folder):
    (folder / "_delta_log").mkdir()
    for data in (folder, folder / "*.parquet", folder.parent, folder / "1.parquet"):
        with pytest.raises(InputError, match=r"data is a table in Delta format"):
            open_table(data)
