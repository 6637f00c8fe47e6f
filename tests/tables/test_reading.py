import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from clustervet.errors import InputError
from clustervet.tables.opening import open_table
from clustervet.tables.schema import UNSEEN, ColumnSchema, Schema
from clustervet.tables.writing import write_assignments

nan = np.nan


def coded(name, *levels, **more):
    return ColumnSchema(name, "nominal", levels, is_coded=True, **more)


def read(data, *columns, **options):
    schema = Schema(columns)
    table, seen = open_table(data, schema=schema, **options), []
    values = table.read(schema).sample(table.n_rows).values
    write_assignments(table, io.BytesIO(), lambda b: seen.append(b) or {}, schema=schema)
    assert_array_equal(np.concatenate([b.values for b in sorted(seen, key=lambda b: b[2])]), values)
    return values.T


@pytest.mark.parametrize("form", ["frame", "categories", "csv", "dask"])
def test_levels_are_read_as_their_positions(form):
    frame = pd.DataFrame(
        {
            "word": [" yes", "NO", None, "maybe", "n/a", "None"],
            "number": [1.0, 2.0, nan, 3.0, 99.0, 0.0],
            "truth": [True, False, True, True, False, False],
            "x": [0.5, -9, 1, 2, 3, 4],
        }
    )
    data = {
        "frame": frame,
        "categories": frame.astype("category"),
        "csv": io.StringIO(frame.to_csv(index=False)),
        "dask": dd.from_pandas(frame, npartitions=2),
    }[form]
    word, number, truth, x = read(
        data,
        coded("word", "No", "Yes", "None"),
        coded("number", "2", "1", "0", missing=(99,)),
        coded("truth", "true", "false"),
        ColumnSchema("x", missing=(-9,)),
        missing=[0.5],
    )
    assert_array_equal(word, [1, 0, nan, UNSEEN, nan, 2])
    assert_array_equal(number, [1, 0, nan, UNSEEN, nan, 2])
    assert_array_equal(truth, [0, 1, 0, 0, 1, 1])
    assert_array_equal(x, [nan, nan, 1, 2, 3, 4])


def test_spellings_of_one_level_are_counted_together():
    table = open_table(pd.DataFrame({"a": ["Yes", "yes ", "Yes", "no", "", "1", "1.0"]}))
    assert table.levels("a") == {"Yes": 3, "1": 2, "no": 1}


def test_a_remembered_mark_settles_doubt_but_yields_to_proof():
    german = ColumnSchema("a", decimal=",")
    doubtful = "a;b\n2.500;1\n600;2\n"
    with pytest.raises(InputError, match="--decimal"):
        open_table(io.StringIO(doubtful))
    assert read(io.StringIO(doubtful), german).tolist() == [[2500, 600]]
    assert read(io.StringIO(doubtful), german, decimal=".").tolist() == [[2.5, 600]]
    assert read(io.StringIO("a;b\n2.500;1.5\n"), german).tolist() == [[2.5]]
    opened = open_table(io.StringIO("a,b\n2.500,1\n"))
    assert opened.values(Schema((german,))).tolist() == [[2500]]


def test_columns_tell_their_mark_and_the_order_of_their_levels(tmp_path):
    table = open_table(io.StringIO("a;b;c\n1,5;7;x\n2;8;y\n"))
    assert [column.decimal for column in table.columns] == [",", ",", None]
    levels = ["low", "mid", "high"]
    frame = pd.DataFrame({"a": pd.Categorical(["high", "low"], levels, ordered=True)})
    frame.to_parquet(tmp_path / "t.parquet")
    enum = pl.DataFrame({"a": pl.Series(["high", "low"], dtype=pl.Enum(levels))})
    for data in (frame, enum, tmp_path / "t.parquet", dd.from_pandas(frame, npartitions=1)):
        assert list(open_table(data).columns[0].order) == levels
    assert open_table(frame.astype(str).astype("category")).columns[0].order == ()
