"""The answers of `select`, on tables whose truth is known by construction."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as agreement

import clustervet as cv
from clustervet.prepare import sample

R = np.random.default_rng
y = np.repeat([0, 1, 2], 100)
B = R(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[y]
MOONS, MOON = make_moons(400, noise=0.06, random_state=0)


def blobs(centres, sizes, seed=0):
    centres = np.array(centres, float)
    labels = np.repeat(np.arange(len(centres)), sizes)
    return R(seed).normal(size=(len(labels), centres.shape[1])) + centres[labels], labels


def correlated(n, d, seed=0):
    return np.sqrt(0.5) * (R(seed).normal(size=(n, d)) + R(seed + 1).normal(size=(n, 1)))


def with_holes(X, share):
    return np.where(R(2).random(X.shape) < share, np.nan, X)


ONE_GROUP = {
    "gaussian": R(15).normal(size=(500, 2)),
    "ratings": np.clip(np.rint(R(3).normal(3, 1, (500, 3))), 1, 5),
    "more columns than rows": R(5).normal(size=(30, 50)),
    "uniform": R(1).random((1500, 2)),
    "log-normal": np.exp(correlated(800, 3)),
    "heavy tails": correlated(800, 3) / np.sqrt(R(2).chisquare(3, (800, 1)) / 3),
    "a banana": (lambda x, noise: np.c_[x, noise + x**2 / 2])(*R(0).normal(size=(2, 1000))),
    "counts": R(1).poisson(3, (600, 4)),
    "many zeros": np.maximum(R(0).normal(size=(600, 3)), 0),
    "repeated rows": np.repeat(R(1).normal(size=(80, 2)), 5, axis=0),
    "missing cells": with_holes(correlated(500, 3), 0.3),
    "one wild cell": np.r_[R(15).normal(size=(300, 2)), [[1e5, 0]]],
    "independent items": pd.DataFrame(R(0).choice(list("abc"), (500, 6))),
    "items of one trait": pd.DataFrame(np.where(correlated(800, 8) > 0, "yes", "no")),
    "a value and its logarithm": np.c_[np.exp(correlated(400, 2)), correlated(400, 2)[:, 0]],
    "five rows": R(0).normal(size=(5, 2)),
}


@pytest.mark.parametrize("X", ONE_GROUP.values(), ids=ONE_GROUP)
def test_one_population_is_one_group(X):
    found = cv.select(X)
    assert (found.k, found.structure) == (1, "none")
    assert (found.labels[~np.asarray(pd.isna(X)).all(axis=1)] == 0).all()


def slabs():
    X = R(0).random((2000, 2))
    return X + (X[:, :1] > 0.5) * [0.08, 0], X[:, 0] > 0.5


GROUPED = {
    "blobs": (B, y),
    "moons": (MOONS, MOON),
    "rings": make_circles(600, noise=0.04, factor=0.5, random_state=0),
    "slabs, which no mixture fits": slabs(),
    "one column": blobs([[0], [7]], 150),
    "30 rows in 3,000": blobs([[0, 0, 0], [7, 0, 0]], [2970, 30]),
    "thirty groups": blobs(9 * np.indices((5, 6)).reshape(2, -1).T, 40),
    "skewed": (np.exp(B / 3), y),
    "heavy tails": (B + R(1).standard_t(3, B.shape) / 3, y),
    "a column that is mostly missing": (np.c_[B, with_holes(R(0).normal(size=300), 0.85)], y),
    "embeddings": blobs(0.5 * R(0).normal(size=(6, 384)), 150),
}


@pytest.mark.parametrize(("X", "truth"), GROUPED.values(), ids=GROUPED)
def test_planted_groups_are_found(X, truth, tmp_path):
    found = cv.select(X)
    assert (found.k, found.structure) == (len(set(truth)), "separated")
    assert agreement(truth, found.labels) > 0.95
    assert (np.diff(found.sizes) <= 2).all()  # the largest comes first
    assert (cv.load(found.save(tmp_path / "model.json")).predict(X) == found.labels).all()


def test_the_worked_example_has_two_overlapping_groups():
    found = cv.select(
        load_breast_cancer(as_frame=True).data, columns=["worst radius", "worst concave points"]
    )
    assert (found.k, found.structure) == (2, "overlapping")
    assert 1 in found.plausible_k  # and it says that the call is close


def test_a_shallow_valley_is_no_gap_however_many_rows_show_it():
    found = cv.select(blobs([[0, 0], [3.4, 0]], 3000)[0])
    assert (found.k, found.structure) == (2, "overlapping")


def test_moons_assign_new_rows():
    found = cv.select(MOONS)
    new, truth = make_moons(400, noise=0.06, random_state=1)
    assert agreement(truth, found.predict(new)) > 0.98


@pytest.mark.parametrize("n", [300, 1500, 6000])
def test_k_does_not_drift_with_rows_when_groups_are_not_gaussian(n):
    labels = np.arange(n) % 3
    assert cv.select(R(0).gamma(4, size=(n, 4)) + 11 * np.eye(4)[labels]).k == 3


def test_nested_groups_are_told_and_can_be_taken(tmp_path):
    X, truth = blobs([[0, 0], [0, 7], [40, 3]], 120)
    found = cv.select(X)
    coarser = next(other for other in found.alternatives if other.k == 2)
    assert found.k == 3
    assert f"joins {' and '.join(map(str, sorted(found.labels[[0, 120]])))}" in coarser.reason
    assert agreement(truth == 2, coarser.labels) == 1
    assert coarser.take().structure == "separated"
    assert (cv.load(coarser.save(tmp_path / "two.json")).predict(X) == coarser.labels).all()


@pytest.mark.parametrize(
    ("X", "k", "expected", "structure"),
    [
        (B, 2, 2, "separated"),
        (B, (2, 8), 3, "separated"),
        (B, range(4, 7), 4, "overlapping"),
        (B, 1, 1, "none"),
        (MOONS, 5, 5, "overlapping"),
        (ONE_GROUP["gaussian"], 3, 3, "none"),
    ],
)
def test_k_fixes_or_bounds_the_answer(X, k, expected, structure):
    found = cv.select(X, k=k)
    assert (found.k, found.structure) == (expected, structure)
    assert found.sizes.min() >= len(X) / expected / 5


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.full((50, 1), 2.5), {}, "no variation"),
        (B[:3], {}, "Too few rows"),
        (np.r_[B, [[np.inf, 0]]], {}, "infinite"),
        (B * 1e200, {}, "rescale"),
        (B, {"k": 0}, "k takes"),
        (B, {"k": [2, 3, 4]}, "k takes"),
        (B, {"k": 200}, "400 distinct rows"),
        (B, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(X, options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.select(X, **options)


@pytest.mark.parametrize("extra", [B.sum(axis=1), np.ones(300), np.exp(B[:, 0])])
def test_a_redundant_column_is_named_and_set_aside(extra):
    found = cv.select(pd.DataFrame({"a": B[:, 0], "b": B[:, 1], "extra": extra}))
    assert (found.k, found.columns) == (3, ["a", "b"])


def classes(n=600, items=9):
    truth = np.arange(n) % 3
    chances = np.where(np.arange(items) % 3 == truth[:, None], 0.9, 0.1)
    return pd.DataFrame(np.where(R(0).random((n, items)) < chances, "yes", "no")), truth


def test_latent_classes_are_found_among_columns_that_say_nothing():
    items, truth = classes()
    table = items.assign(height=R(1).normal(size=600), town=R(2).choice(list("abcd"), 600))
    found = cv.select(table)
    assert found.k == 3
    assert agreement(truth, found.labels) > 0.85


def test_a_category_that_only_echoes_the_measurements_stays_out():
    table = pd.DataFrame(B, columns=["a", "b"]).assign(island=np.array(["x", "y", "y"])[y])
    found = cv.select(table)
    assert (found.k, found.columns) == (3, ["a", "b"])


def test_the_levels_of_one_category_are_no_clustering():
    table = pd.DataFrame(correlated(600, 3)).assign(town=R(2).choice(list("abc"), 600))
    assert cv.select(table).k == 1


def test_dead_columns_do_not_hide_a_telling_one():
    X, truth = blobs([[0] * 60, [9] + [0] * 59], 200)
    assert agreement(truth, cv.select(X).labels) > 0.98


def test_a_small_table_is_never_flatly_one_group():
    found = cv.select(ONE_GROUP["gaussian"][:30])
    assert found.confidence != "high"
    assert len(found.plausible_k) > 1


def test_a_forced_k_is_not_told_with_confidence():
    assert (cv.select(B, k=3).confidence, cv.select(B, k=5).confidence) == ("high", "low")


def test_every_route_is_among_the_candidates():
    found = cv.select(B)
    table = found.candidates
    mixtures = {"one group", "gaussian", "student", "variational", "merged"}
    assert set(table.family) == mixtures | {"k-means", "graph", "density"}
    assert table[table.chosen].k.tolist() == [3]
    for score in ("held_out", "silhouette"):
        assert table.k[table[score].idxmax()] == 3
        assert (table[f"{score}_se"].dropna() > 0).all()
    assert np.round(found.evidence.pruned_weights[:4], 1).tolist() == [0.3, 0.3, 0.3, 0]
    assert all(group.stability > group.stability_baseline for group in found.evidence.groups)


def test_a_large_table_is_searched_on_a_sample_and_refitted(monkeypatch):
    monkeypatch.setattr(sample, "SEARCH_ROWS", 400)
    X, truth = blobs([[0, 0], [6, 0]], [16_000, 4000])
    found = cv.select(X)
    assert (found.k, found.evidence.searched_rows) == (2, 400)
    assert agreement(truth, found.labels) > 0.99
    assert found.model.grouping.mixture.weights.max() == pytest.approx(0.8, abs=0.002)


def test_memory_is_far_from_quadratic():
    cv.select(B)
    X = R(16).normal(size=(8000, 2))
    tracemalloc.start()
    found = cv.select(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.k == 1
    assert peak < 8 * len(X) ** 2 / 5


TABLES = [
    np.exp(blobs([[0, 0, 0], [3, 1, 0], [0, 4, 2]], 70)[0] / 2),
    np.round(with_holes(blobs([[0, 0, 0], [4, 3, 0]], 100)[0], 0.03)),
    MOONS,
]


@settings(max_examples=9, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(TABLES), st.integers(0, 1000))
def test_order_units_offsets_and_layout_change_nothing(X, seed):
    rng, d = R(seed), X.shape[1]
    rows, columns = rng.permutation(len(X)), rng.permutation(d)
    scales = 10 ** rng.uniform(-6, 6, d)
    other = np.asfortranarray(((X + rng.uniform(-1e3, 1e3, d)) * scales)[rows][:, columns])
    first, second = cv.select(X), cv.select(other)
    assert (first.k, first.structure) == (second.k, second.structure)
    assert (first.labels[rows] == second.labels).all()


@pytest.mark.parametrize("X", [(B + 1e4).astype("f4"), B + 1.7e9, B * 1e-9])
def test_precision_does_not_matter(X):
    assert agreement(cv.select(X).labels, y) == 1


def test_threads_change_nothing(monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("CLUSTERVET_THREADS", threads)
        results.append(cv.select(TABLES[0]).to_dict())
    assert results[0] == results[1]
