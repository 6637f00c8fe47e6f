import numpy as np
import pytest
from scipy import stats

from clustervet.checks.cross_validation import cross_validate, fold_masks

X = np.random.default_rng(0).normal(size=(60, 1))


def test_each_row_is_scored_once_and_errors_are_paired():
    first, second = X[:, 0], X[:, 0] + 1 + 0.1 * np.sin(np.arange(60))
    found = cross_validate(lambda held: [None, first[held], second[held]], fold_masks(X, 4))
    assert np.array_equal(found.scores[1], first) and np.isnan(found.means[0].value)
    assert (found.best(), found.best(-1)) == (2, 1)
    assert found.means[1] == pytest.approx((first.mean(), stats.sem(first)))
    assert found.differences(2)[1].error == pytest.approx(stats.sem(first - second))


def test_frequency_weights_are_repeated_rows():
    counts = 1 + np.arange(60) % 3
    found = cross_validate(lambda held: [X[held, 0]], fold_masks(X), counts, counts)
    repeated = np.repeat(X[:, 0], counts)
    assert found.means[0] == pytest.approx((repeated.mean(), stats.sem(repeated)))


def test_copies_share_a_fold_unless_the_table_is_discrete():
    twice = np.tile(X, (2, 1))
    assert all(np.array_equal(mask[:60], mask[60:]) for mask in fold_masks(twice))
    assert [mask.sum() for mask in fold_masks(np.zeros((60, 2)), 3, discrete=True)] == [20] * 3
    assert [mask.sum() for mask in fold_masks(X, 0.3)] == [18]
