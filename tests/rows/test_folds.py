import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet import InputError
from clustervet.rows.folds import fold_numbers, held_out_mask, shuffled_order


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 999), st.integers(2, 6), st.booleans())
def test_folds_ignore_order_and_units_and_keep_copies_together(seed, n_folds, rounded):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    X = np.rint(X) if rounded else X
    X[::17, 1] = np.nan
    X[100:130] = X[:30]
    folds, order = fold_numbers(X, n_folds, seed), rng.permutation(200)
    assert (folds[100:130] == folds[:30]).all()
    assert np.ptp(np.bincount(folds, minlength=n_folds)) <= 1
    moved = X[order, ::-1] * [1000, 1, 0.01] + 5
    assert (fold_numbers(moved, n_folds, seed) == folds[order]).all()
    assert (held_out_mask(moved, 0.3, seed) == held_out_mask(X, 0.3, seed)[order]).all()


def test_the_shuffle_is_seeded_and_blind_to_size():
    X = np.arange(4000.0)[:, None]
    first, second = held_out_mask(X, 0.25, 0), held_out_mask(X, 0.25, 1)
    assert first.sum() == 1000
    assert (first & second).mean() == pytest.approx(1 / 16, abs=0.02)
    assert X[first].mean() == pytest.approx(2000, abs=120)


def test_rows_with_swapped_ranks_still_have_one_order():
    X = np.random.default_rng(0).normal(size=(60, 2))
    X = np.r_[X, X[:, ::-1]] * [1, 3]
    assert (X[shuffled_order(X)] == X[::-1][shuffled_order(X[::-1])]).all()
    X = np.r_[X, [[50, 60], [51, 62], [52, 61], [53, 64], [54, 65], [55, 63]]]
    assert (shuffled_order(X) == shuffled_order(X[:, ::-1] + 7)).all()


def test_too_few_distinct_rows():
    with pytest.raises(InputError, match="2 distinct rows"):
        fold_numbers(np.repeat([[0.0], [1.0]], 50, axis=0), 5)
