import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from clustervet.errors import InputError
from clustervet.rows.base import Rows
from clustervet.rows.memory import ArrayRows, as_rows

X = np.arange(600.0).reshape(200, 3)


def test_blocks_are_views_in_order():
    blocks = list(ArrayRows(X, X[:, 0], block_rows=3).map(lambda block: block))
    assert all(np.shares_memory(block.values, X) for block in blocks)
    assert [block.start for block in blocks] == list(range(0, 200, 3))
    assert_array_equal(np.concatenate([block.weights for block in blocks]), X[:, 0])


def test_a_sample_depends_on_the_seed_and_not_on_blocks():
    rows = ArrayRows(X, X[:, 0], block_rows=7)
    sample = rows.sample(50, seed=1)
    assert len(np.unique(sample.weights)) == 50
    assert_array_equal(sample.weights, sample.values[:, 0])
    assert_array_equal(sample.values, Rows.sample(rows, 50, seed=1).values)
    assert not np.array_equal(sample.values, rows.sample(50, seed=2).values)


def test_a_transform_applies_to_every_view_of_the_rows():
    rows = ArrayRows(X, block_rows=64).transformed(lambda values: -values[:, :1])
    assert rows.n_columns == 1
    assert rows.reduce(lambda block: block.values.sum()) == -X[:, 0].sum()
    assert_array_equal(rows.sample(500).values, -X[:, :1])


@pytest.mark.parametrize(
    "data",
    [
        np.ma.masked_equal([[1, 2], [0, 4]], 0),
        pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [2.0, 4.0]}),
        [[1, 2], [None, 4]],
    ],
)
def test_every_kind_of_gap_becomes_nan(data):
    assert_array_equal(as_rows(data).sample(2).values, [[1, 2], [np.nan, 4]])


@pytest.mark.parametrize("data", [[1, 2, 3], [["a"]], [[1j]]])
def test_other_things_are_refused(data):
    with pytest.raises(InputError):
        as_rows(data)
