"""The tree behind the rules, against scikit-learn's and against what a partition must be."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from clustervet.explain.rules import find_rules
from clustervet.explain.tree import _purest_cut, _round_between, classify, grow_tree
from clustervet.tables.schema import ColumnSchema, Schema


@pytest.mark.parametrize("seed", range(5))
def test_the_best_cut_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=200)
    values = (rng.normal(size=(200, 3)) + rng.normal(size=(4, 3))[labels]).round(1)
    column, below, above = _purest_cut(values.T, labels)
    stump = DecisionTreeClassifier(max_depth=1).fit(values, labels).tree_
    assert (column, (below + above) / 2) == pytest.approx((stump.feature[0], stump.threshold[0]))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(seed=st.integers(0, 10_000), k=st.integers(1, 6))
def test_every_row_seen_or_not_meets_exactly_one_leaf(seed, k):
    rng = np.random.default_rng(seed)

    def draw(n, n_levels, missing):
        values = np.c_[rng.normal(size=n), rng.integers(n_levels, size=(n, 2))]
        return np.where(rng.random(values.shape) < missing, np.nan, values)

    values = draw(150, 4, [0.2, 0, 0.1])
    labels = np.nan_to_num(values @ [1, 2, 1], nan=3).astype(int) % k
    leaves = grow_tree(values, labels, np.array([0, 5, 5]), np.array([False, True, False]))
    fresh = draw(500, 5, 0.2)
    assert (sum(leaf.holds(fresh) for leaf in leaves) == 1).all()
    assert np.mean(classify(leaves, values) == labels) >= np.bincount(labels).max() / 150


@pytest.mark.parametrize(
    ("below", "above", "cut"),
    [
        (39, 40, 39),
        (9.9, 19, 14),
        (0, 730, 400),
        (0.31, 0.32, 0.31),
        (-5.2, 4.1, 0),
        (1e37, 3e37, 2e37),
    ],
)
def test_cuts_are_round(below, above, cut):
    assert _round_between(below, above) == cut


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_cut_parts_its_two_values(ends):
    assert ends[0] <= _round_between(*ends) < ends[1]


@pytest.mark.parametrize("n", [60, 6000])
def test_accuracy_is_held_out(n):
    rng = np.random.default_rng(0)
    values, schema = rng.normal(size=(n, 40)), Schema(tuple(map(ColumnSchema, map(str, range(40)))))
    assert find_rules(values, rng.integers(2, size=n), schema, 0).accuracy < 0.65
    found = find_rules(values, (values[:, 37] > 0).astype(int), schema, 0)
    assert found.accuracy > 0.9
    assert [[each.column for each in rule.conditions] for rule in found.rules] == [[37], [37]]
