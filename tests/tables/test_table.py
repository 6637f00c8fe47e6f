import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from clustervet import InputError
from clustervet.rows.memory import ArrayRows
from clustervet.tables.opening import open_rows, open_table
from clustervet.tables.roles import choose_columns

X = np.random.default_rng(0).integers(0, 100, (50, 3)).astype(float)
FRAME = pd.DataFrame(X, columns=["Body Mass (g)", "b", "c"])
NAMES = list(FRAME)
CONTAINERS = {
    "float32": X.astype("f4"),
    "float16": X.astype("f2"),
    "long double": X.astype(np.longdouble),
    "big-endian": X.astype(">i4"),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=0)[::2],
    "objects": X.astype(object),
    "strings": X.astype(str),
    "lists": X.tolist(),
    "sparse": scipy.sparse.coo_matrix(X),
    "pandas sparse": FRAME.astype(pd.SparseDtype(float, 0)),
    "records": FRAME.to_records(index=False),
    "dict": FRAME.to_dict("list"),
    "dicts": FRAME.to_dict("records"),
    "pandas": FRAME,
    "pandas nullable": FRAME.astype("Int64"),
    "pandas text": FRAME.astype(str),
    "polars": pl.from_pandas(FRAME),
    "polars lazy": pl.from_pandas(FRAME).lazy(),
    "polars text": pl.from_pandas(FRAME.astype(str)),
    "arrow": pa.concat_tables([pa.table(FRAME[:20]), pa.table(FRAME[20:].reset_index(drop=True))]),
    "arrow batch": pa.record_batch(FRAME),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_numbers(container):
    table = open_table(CONTAINERS[container])
    values = table.values(table.names)
    assert values.dtype == np.float64
    np.testing.assert_array_equal(values, X)
    np.testing.assert_array_equal(table.take([3, 7]).text(1).astype(float), X[[3, 7], 1])


@pytest.mark.parametrize("column", [X[:, 1], list(X[:, 1]), FRAME["b"], pl.Series("b", X[:, 1])])
def test_one_dimension_is_one_column(column):
    table = open_table(column)
    np.testing.assert_array_equal(table.values(table.names), X[:, [1]])


def test_masked_and_null_cells_are_missing():
    gaps = X % 7 == 0
    holes = FRAME.mask(gaps)
    masked = np.ma.masked_array(X.astype(int), gaps)
    for data in (masked, holes.astype("Int64"), np.where(gaps, None, X), pl.from_pandas(holes)):
        table = open_table(data)
        np.testing.assert_array_equal(table.values(table.names), holes)
        np.testing.assert_array_equal(table.text(0) == "", gaps[:, 0])


def test_one_word_in_a_frame_does_not_lose_the_column():
    frame = FRAME.astype(object)
    frame.iloc[4, 1] = "n/a"
    table = open_table(frame)
    assert table.notes == ["1 cell marked 'n/a' counts as missing: row 5 of 'b'."]
    np.testing.assert_array_equal(np.delete(table.values(NAMES), 4, 0), np.delete(X, 4, 0))


def test_unusual_types():
    frame = pd.DataFrame(
        {
            "money": [decimal.Decimal(int(x)) / 4 for x in X[:, 0]],
            "huge": [int(x) * 10**30 for x in X[:, 1]],
            "when": [datetime.datetime(2024, 1, 1 + i % 28) for i in range(50)],
            "lists": [[i] for i in range(50)],
            "flag": X[:, 0] > 50,
            "coded": pd.Categorical(X[:, 2] % 5),
            "town": pd.Categorical(["Faro", "Porto"] * 25),
            "void": None,
        }
    )
    kinds = [role.kind for role in choose_columns(open_table(frame))]
    assert kinds == [*["measurement"] * 2, "date", "identifier", *["category"] * 3, "empty"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "no rows"),
        (np.empty((0, 3)), "no rows"),
        (np.empty((3, 0)), "no columns"),
        (pd.DataFrame(), "no columns"),
        (np.ones((2, 2, 2)), "shape"),
        ([[1, 2], [3]], "same length"),
        (X + 1j, "Complex"),
        (None, "not NoneType"),
        (scipy.sparse.csr_array(X + 1j), "real numbers"),
    ],
)
def test_what_is_no_table_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        open_table(data)


def test_new_tables_are_matched_by_name():
    swapped = open_table(FRAME[NAMES[::-1]].rename(columns=str.upper))
    np.testing.assert_array_equal(swapped.values(NAMES, among=NAMES), X)
    with pytest.raises(InputError, match=r"Did you mean 'BODY MASS \(G\)'"):
        swapped.numbers(["body mas"])
    with pytest.raises(InputError, match="no column 'b'"):
        open_table(FRAME.rename(columns={"b": "z"})).numbers(NAMES, among=NAMES)


def test_bare_tables_are_matched_by_position():
    for data, names, among in [
        (X, NAMES[1:], NAMES),
        (X[:, 1:], NAMES[1:], NAMES),
        (X[:, 1:], ["x1", "x2"], ["x0", "x1", "x2"]),
        (FRAME, ["x1", "x2"], ["x0", "x1", "x2"]),
    ]:
        np.testing.assert_array_equal(open_table(data).values(names, among), X[:, 1:])
    with pytest.raises(InputError, match="by position"):
        open_table(np.c_[X, X]).numbers(["x1", "x2"], among=["x0", "x1", "x2"])


def test_a_sample_is_the_one_that_rows_take():
    sample = open_table(FRAME).sample(10, seed=3)
    np.testing.assert_array_equal(sample.values(NAMES), ArrayRows(X).sample(10, seed=3).values)
    inner = sample.sample(4)
    np.testing.assert_array_equal(inner.values(NAMES), X[inner.positions])


def test_open_rows_refuses_text(tmp_path):
    FRAME.assign(town="Faro").to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"'town' of t\.csv holds text"):
        open_rows(tmp_path / "t.csv")
