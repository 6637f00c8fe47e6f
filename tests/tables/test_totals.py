import io

import numpy as np
import pandas as pd
import pytest

from clustervet.tables.opening import open_table
from clustervet.tables.sources import totals
from clustervet.tables.text.subtotals import find_totals

COLUMNS = {
    "money": lambda rng, n: rng.lognormal(5, 1, n).round(2),
    "profit": lambda rng, n: rng.normal(0, 900, n).round(2),
    "count": lambda rng, n: rng.poisson(6, n).astype(float),
    "rating": lambda rng, n: rng.integers(1, 6, n).astype(float),
    "rare": lambda rng, n: rng.poisson(0.2, n).astype(float),
}


def report(rng, kinds, n_blocks=8, nested=False):
    """Rows with a subtotal below each block, and whether each row is a total."""
    rows, is_total, section, whole = [], [], 0, 0
    for index in range(n_blocks):
        size = rng.integers(1, 25)
        block = np.array([COLUMNS[kind](rng, size) for kind in kinds]).T
        section, whole = section + block.sum(0), whole + block.sum(0)
        sums = [block.sum(0)]
        if nested and index % 4 == 3:
            sums, section = [*sums, section, *[whole] * (index == n_blocks - 1)], 0
        rows += [*block, *sums]
        is_total += [False] * size + [True] * len(sums)
    return np.array(rows).round(2), np.array(is_total)


@pytest.mark.parametrize("kinds", [["money"], ["profit"], ["count", "rating", "rare"]])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_subtotals_are_found_below_and_above_their_rows(kinds, nested, order):
    for seed in range(10):
        values, is_total = report(np.random.default_rng(seed), kinds, nested=nested)
        assert find_totals(values[::order]).tolist() == np.flatnonzero(is_total[::order]).tolist()


def test_rounded_cells_an_average_a_slip_and_a_grand_total_on_top():
    rng = np.random.default_rng(0)
    blocks = rng.normal(500, 60, (9, 20, 3))
    sums = blocks.sum(1, keepdims=True) / [1, 1, 20]
    sums[4] *= 1.05
    values = np.r_[blocks.sum((0, 1))[None], np.concatenate([blocks, sums], 1).reshape(-1, 3)]
    assert find_totals(values.round()).tolist() == list(range(0, 190, 21))


def test_plain_rows_are_never_taken_for_totals():
    rng = np.random.default_rng(0)
    for _ in range(400):
        n_rows = rng.choice([5, 8, 12, 30, 200])
        kinds = rng.choice(list(COLUMNS), rng.integers(1, 5))
        values = np.array([COLUMNS[kind](rng, n_rows) for kind in kinds]).T
        for rows in (values, np.sort(values, 0), values.repeat(2, 0), values.cumsum(0)):
            assert not len(find_totals(rows)), rows
    visits = np.tile([1.0, 2, 3], 50)[:, None]
    assert not len(find_totals(visits * [1, 30, 2.54, 0.125]))
    assert not len(find_totals(np.arange(1.0, 8)[:, None] * [1, 30, 2.54, 0.125]))


@pytest.fixture
def shops():
    values, is_total = report(np.random.default_rng(1), ["money", "count"], n_blocks=12)
    frame = pd.DataFrame(values, columns=["sales", "staff"])
    frame.insert(0, "shop", np.where(is_total, "Nord Ergebnis", np.arange(len(frame)).astype(str)))
    return frame, is_total


@pytest.mark.parametrize("form", ["csv", "xlsx", "long csv"])
def test_a_file_is_read_without_its_subtotals(form, shops, tmp_path, monkeypatch):
    frame, is_total = shops
    if form == "long csv":
        monkeypatch.setattr(totals, "TRIAL_ROWS", 90)
        monkeypatch.setattr("clustervet.tables.text.delimited.PART_BYTES", 2000)
    if form == "xlsx":
        frame.to_excel(data := tmp_path / "t.xlsx", index=False)
    else:
        data = io.StringIO(frame.to_csv(index=False))
    table = open_table(data)
    np.testing.assert_array_equal(table.values(table.names), frame[~is_total].astype(float))
    (note,) = table.notes
    assert "12 rows of subtotals, starting with 'Nord Ergebnis" in note


def test_a_frame_keeps_its_subtotals_as_rows_without_numbers(shops):
    frame, is_total = shops
    table = open_table(frame)
    assert np.isnan(table.values(["sales"])[:, 0]).tolist() == is_total.tolist()
    sample = table.sample(60)
    assert np.isnan(sample.raw_values([1])[:, 0]).tolist() == is_total[sample.positions].tolist()
