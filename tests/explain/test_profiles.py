"""Profiles, the map and cross-tabs, against brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.stats import kruskal
from scipy.stats.contingency import association

from clustervet.explain.crosstabs import cross_tabulate
from clustervet.explain.plane import flatten
from clustervet.explain.profiles import profile_groups, typical_rows
from clustervet.phrasing import figure, listed, natural_key, percent
from clustervet.tables.opening import open_table
from clustervet.tables.roles import choose_columns
from clustervet.tables.schema import UNSEEN, ColumnSchema, Schema


def numbers(*names):
    return Schema(tuple(map(ColumnSchema, names)))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 1000), k=st.integers(2, 5), decimals=st.integers(1, 3))
def test_profiles_match_brute_force_with_ties_gaps_and_noise(seed, k, decimals):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(120) % (k + 1)) - 1
    values = (rng.normal(size=(120, 3)) + labels[:, None]).round(decimals)
    values[rng.random(values.shape) < 0.1] = np.nan
    profiles = profile_groups(values, labels, k, numbers("a", "b", "c"))
    for group, column in np.ndindex(k, 3):
        known = ~np.isnan(values[:, column]) & (labels >= 0)
        own, rest = (
            values[known & (labels == group), column],
            values[known & (labels != group), column],
        )
        summary = [
            part[group, column] for part in (profiles.lower, profiles.typical, profiles.upper)
        ]
        assert summary == pytest.approx(np.quantile(own, [0.25, 0.5, 0.75]))
        assert profiles.contrast[group, column] == pytest.approx(
            np.sign(own[:, None] - rest).mean()
        )


def test_traits_name_the_column_that_differs_in_its_own_units():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 200)
    values = np.c_[rng.normal(size=400), rng.normal(1000 + 900 * labels, 100)]
    (low,), (high,) = profile_groups(values, labels, 2, numbers("noise", "mass")).traits
    light, heavy = np.median(values[:200, 1]), np.median(values[200:, 1])
    assert str(low) == f"low mass: {light:,.0f} against {heavy:,.0f}"
    assert (high.kind, high.column) == ("high", "mass")


def test_a_core_within_a_ring_differs_by_spread():
    angles, labels = np.linspace(0, 2 * np.pi, 400), np.arange(400) % 2
    values = np.c_[np.cos(angles), np.sin(angles)] * (1 + 9 * labels[:, None])
    core, ring = profile_groups(values, labels, 2, numbers("x", "y")).traits
    assert {trait.kind for trait in core} == {"middling"}
    assert {trait.kind for trait in ring} == {"extreme"}


def test_ratings_are_told_by_their_mean():
    values, labels = np.array([[3.0], [3], [5], [1], [3], [3]]), np.repeat([0, 1], 3)
    assert profile_groups(values, labels, 2, numbers("q")).typical[:, 0] == pytest.approx(
        [11 / 3, 7 / 3]
    )


def test_typical_rows_are_central_and_complete():
    points, missing = np.array([[0.0], [4], [5], [7], [20]]), np.array([0, 0, 1, 0, 0])
    first, empty = typical_rows(points, np.zeros(5, int), missing, 2, 2)
    assert first.tolist() == [1, 3]
    assert not len(empty)


def test_the_map_finds_groups_that_the_largest_spread_hides():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 200)
    values = rng.normal(size=(400, 5)) * [3, 3, 3, 3, 0.2] + np.outer(labels, [0, 0, 0, 0, 3])
    plane = flatten(values, values, labels, numbers(*"abcde"))
    assert plane.points.shape == (400, 2)
    assert plane.points[labels == 0, 0].max() < plane.points[labels == 1, 0].min()
    assert plane.axes[0] == ["higher e →"]


def test_crosstabs_count_every_grouped_row_and_rank_by_link():
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 3, 4000)
    kind = np.where(rng.random(4000) < 0.8, np.array(list("abcd"))[labels], "d")
    town = rng.choice([*"ABCDEFGHIJKL", None], 4000)
    table = open_table(pd.DataFrame({"town": town, "kind": kind, "x": rng.normal(size=4000)}))
    linked, unlinked = cross_tabulate(table, labels, 3, choose_columns(table))
    expected = pd.crosstab(labels[labels >= 0], kind[labels >= 0])
    assert (linked.levels, linked.counts.tolist()) == (list("abcd"), expected.to_numpy().tolist())
    assert linked.association == pytest.approx(association(expected), abs=0.005)
    assert unlinked.levels[-2:] == ["(other)", "(missing)"]
    assert unlinked.counts.sum() == np.count_nonzero(labels >= 0)
    assert unlinked.association < 0.06


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (figure(15, 3.1), "15.0"),
        (figure(-0.001, 3.1), "0.0"),
        (figure(1.7e9 + 8.04, 7), "1,700,000,008.0"),
        (figure(8.123e-9, 7e-9), "8.12e−09"),
        (figure(None), "–"),
        (percent(0.0004), "<0.1%"),
        (percent(0.996), "99.6%"),
        (listed(list("abcdefgh"), 3), "a, b and 6 more"),
    ],
)
def test_numbers_keep_the_digits_that_matter(text, expected):
    assert text == expected


def test_labels_sort_as_people_count():
    assert sorted(["c10", "C3", "c2", "10", "9", "b"], key=natural_key) == [
        *("9", "10", "b", "c2", "C3", "c10")
    ]


def test_categories_are_told_by_their_levels_and_shares():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 100)
    plan = np.r_[[2] * 90, [0] * 10, [0] * 45, [1] * 45, [2] * 8, np.nan, UNSEEN]
    rating = np.r_[rng.integers(0, 3, 100), rng.integers(2, 5, 100)]
    words = ("never", "seldom", "sometimes", "often", "always")
    schema = Schema(
        (
            ColumnSchema("plan", "nominal", ("free", "pro", "team"), is_coded=True),
            ColumnSchema("uses", "ordinal", words, is_coded=True),
            ColumnSchema("copy", "nominal", ("free", "pro", "team"), is_coded=True),
        )
    )
    profiles = profile_groups(np.c_[plan, rating, plan], labels, 2, schema)
    assert profiles.shares[0] == pytest.approx(np.array([[0.1, 0, 0.9], np.r_[45, 45, 8] / 98]))
    assert profiles.commonest(0, 0) == ("team", 0.9)
    assert profiles.contrast[1, 1] == pytest.approx(
        np.sign(rating[100:, None] - rating[:100]).mean()
    )
    assert len(profiles.traits[0]) == 2
    assert "plan = team: 90% against 8%" in map(str, profiles.traits[0])
    assert str(profiles.traits[1][0]).startswith("high uses: ")
    assert " or above, against " in profiles.traits[1][0].detail


def test_a_columns_importance_is_the_kruskal_wallis_share():
    labels = np.arange(300) % 3
    values = (np.random.default_rng(0).normal(size=(300, 2)) + np.outer(labels, [0, 1])).round(1)
    profiles = profile_groups(values, labels, 3, numbers("noise", "signal"))
    statistic = kruskal(*(values[labels == group, 1] for group in range(3))).statistic
    assert profiles.importance[1] == pytest.approx(statistic / 299)
    assert profiles.importance[0] < 0.03 and profiles.telling_columns(1) == [1]


def test_the_map_of_a_wide_table_keeps_neighbours_together_without_seeing_the_labels():
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 20
    values = rng.normal(size=(600, 40)) + 2 * rng.normal(size=(20, 40))[labels]
    schema = numbers(*map(str, range(40)))
    plane = flatten(values, values, labels, schema)
    nearest = KDTree(plane.points).query(plane.points, 2)[1][:, 1]
    assert plane.kind == "neighbours" and (labels[nearest] == labels).mean() > 0.99
    assert np.array_equal(flatten(values, values, 0 * labels, schema).points, plane.points)


def test_an_angle_is_told_on_its_own_dial_and_a_wild_cell_is_left_out():
    labels = np.arange(200) % 2
    heading = (np.linspace(-15, 25, 200) + 180 * labels) % 360
    speed = np.r_[1e11, np.arange(199) % 5]
    columns = ColumnSchema("heading", period=360, cut=90), ColumnSchema("speed", highest=100)
    profiles = profile_groups(np.c_[heading, speed], labels, 2, Schema(columns))
    assert profiles.typical == pytest.approx(np.array([[5, 2], [185, 2]]), abs=0.2)
