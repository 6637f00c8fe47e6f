import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustervet import InputError
from clustervet.prepare.sample import draw_sample
from clustervet.tables.opening import open_table
from clustervet.tables.roles import choose_columns

R = np.random.default_rng
N = 300
B = R(0).normal(size=(N, 2)) + np.repeat([[0, 0], [8, 0], [0, 8]], 100, axis=0)


def roles(data, **options):
    return choose_columns(open_table(data), **options)


def used(data, **options):
    return [role.name for role in roles(data, **options) if role.used]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("anything", np.arange(N) + 100, "identifier"),
        ("shuffled", R(1).permutation(N), "identifier"),
        ("filtered", R(1).choice(2 * N, N, replace=False), "identifier"),
        ("restarting", np.r_[1:151, 1:101, 1:51], "identifier"),
        ("CustomerID", R(1).integers(0, 10**9, N), "identifier"),
        ("Sample Number", R(1).integers(1, 90, N), "identifier"),
        ("tag", [f"N{i}A" for i in range(N)], "identifier"),
        ("day", pd.date_range("2024-01-01", periods=N).strftime("%d.%m.%Y"), "date"),
        ("order_date", 20240101 + R(1).integers(0, 28, N), "date"),
        ("year", R(1).integers(2007, 2010, N), "category"),
        ("Region", R(1).integers(1, 6, N), "category"),
        ("education_level", R(1).integers(1, 6, N), "category"),
        ("Kanal", R(1).integers(1, 4, N), "category"),
        ("smoker", R(1).integers(0, 2, N), "category"),
        ("island", R(1).choice(["Dream", "Biscoe"], N), "category"),
        ("same", 2.5, "constant"),
        ("void", np.nan, "empty"),
        ("rare", np.where(np.arange(N) < 9, R(1).normal(size=N), np.nan), "sparse"),
        ("total", B.sum(1), "redundant"),
        ("inches", (B[:, 0] / 2.54).round(2), "redundant"),
        ("satisfaction", R(1).integers(1, 4, N), "rating"),
        ("Q1", R(1).choice([1, 2, 4, 7], N), "rating"),
        ("children", R(1).poisson(0.6, N), "count"),
        ("Number of visits", R(1).poisson(30, N), "count"),
        ("pupils per class", R(1).poisson(25, N), "count"),
        ("income", R(1).choice(10**6, N, replace=False), "count"),
        ("body mass index", R(1).normal(25, 3, N), "measurement"),
        ("reaction time", R(1).lognormal(size=N), "measurement"),
        ("sorted", np.sort(R(1).normal(size=N)), "measurement"),
        ("swept", np.linspace(0, 1, N), "measurement"),
        ("alike", B[:, 0] + R(1).normal(0, 0.05, N), "measurement"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_role_of_a_third_column(name, cells, kind):
    found = roles(pd.DataFrame({"a": B[:, 0], "b": B[:, 1], name: cells}))
    assert found[2].kind == kind
    assert [role.used for role in found] == [True, True, kind in ("measurement", "rating", "count")]


@pytest.mark.parametrize(
    "data",
    [
        np.clip(np.rint(R(3).normal(3, 1, (500, 3))), 1, 5),
        np.c_[B, R(1).integers(1, 4, N)],
        R(1).poisson(0.4, (N, 4)),
        np.rint(B * 1e4),
        np.rint(B * 30),
        np.indices((25, 25)).reshape(2, -1).T,
        R(5).normal(size=(30, 50)),
        R(5).normal(size=(30, 30)),
        R(5).integers(1, 6, (12, 11)),
        np.repeat(R(5).normal(size=(10, 12)), 30, axis=0),
        R(5).normal(size=(N, 2)) + 1000 * (np.arange(N) % 2)[:, None],
    ],
    ids=range(11),
)
def test_bare_arrays_that_keep_every_column(data):
    assert len(used(data)) == data.shape[1]


def test_a_redundant_column_is_named_with_its_sources():
    role = roles(np.c_[B, B.sum(1)].astype("f4"))[2]
    assert (role.used, role.reason) == (False, "redundant: it follows from 'x0', 'x1'")


def test_rounded_shares_of_a_whole_lose_one_column():
    assert len(used((100 * R(2).dirichlet([2, 3, 4, 5], N)).round(1))) == 3


def test_a_total_is_found_though_few_rows_are_complete():
    data = np.c_[B, B.sum(1), R(1).normal(size=(N, 3))]
    data[np.arange(N), 3 + np.arange(N) % 3] = np.nan
    assert used(data) == ["x0", "x1", "x3", "x4", "x5"]


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_roles_ignore_order_unit_and_offset(seed):
    rng = R(seed)
    parts = rng.normal(size=(N, 5)) * rng.uniform(0.5, 3, 5)
    sums = np.c_[parts[:, :2].sum(1), parts[:, 2:].sum(1)]
    data = np.c_[parts, sums, np.ones(N), rng.integers(0, 2, N), rng.integers(1, 6, N)]
    data = (data + rng.normal(0, 1e3, 10)) * 10.0 ** rng.integers(-9, 9, 10)
    order = rng.permutation(10)
    found = np.array([role.used for role in roles(rng.permutation(data)[:, order])])
    assert sorted(order[found]) == [0, 1, 2, 3, 4, 9]


def test_columns_and_exclude_override():
    frame = pd.DataFrame({"id": range(N), "length": B[:, 0], "depth": B[:, 1], "town": "Faro"})
    assert used(frame, columns=["depth", "ID"]) == ["id", "depth"]
    assert used(frame, exclude="length") == used(frame, columns=[2]) == ["depth"]
    with pytest.raises(InputError, match="Did you mean 'length'"):
        used(frame, exclude=["lenght"])
    with pytest.raises(InputError, match="'town' holds text"):
        used(frame, columns=["town"])


def test_excluding_a_part_frees_its_total():
    assert used(np.c_[B, B.sum(1)], exclude=[0]) == ["x1", "x2"]


def test_an_infinite_cell_matters_only_in_a_column_that_is_used():
    data = B.copy()
    data[7, 1] = -np.inf
    with pytest.raises(InputError, match="Row 8 of 'x1' is infinite"):
        used(data)
    assert used(data, exclude=[1]) == ["x0"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.full((50, 1), 2.5), "no variation"),
        (np.full((50, 2), np.inf), "infinite"),
        (np.full((50, 2), np.nan), "empty"),
        (B[:3], "Too few rows"),
        (np.r_[B[:3], np.full((4, 2), np.nan)], "Too few rows"),
        (pd.DataFrame({"town": list("abcdefgh")}), "No column.*'town'"),
    ],
)
def test_unusable_tables(data, cause):
    with pytest.raises(InputError, match=cause):
        draw_sample(open_table(data), roles(data), 0)
