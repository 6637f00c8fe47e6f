"""Untidy tables, through the public entry points."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import clustervet as cv

pytestmark = pytest.mark.filterwarnings("ignore::clustervet.DriftWarning")

N = 300


def tidy_table(k):
    rng = np.random.default_rng(k)
    X = rng.normal(50, 1, (N, 3)) + 7 * np.eye(3)[np.arange(N) % k]
    return pd.DataFrame(X.round(2), columns=list("abc"))


SPOILERS = {
    "wild cell": lambda X, r: X.assign(
        b=X.b.mask(X.index == r.integers(N), 10 ** r.uniform(4, 14))
    ),
    "missing code": lambda X, r: X.assign(c=X.c.mask(r.random(N) < 0.03, r.choice([-1, 999]))),
    "identifier": lambda X, r: X.assign(
        klant=r.choice([31, 49], N) * 10**8 + r.integers(10**6, size=N)
    ),
    "date": lambda X, r: X.assign(
        dag=20240001 + 100 * r.integers(1, 13, N) + r.integers(28, size=N)
    ),
}


@pytest.mark.parametrize("k", [1, 3])
def test_untidiness_changes_neither_k_nor_the_labels(k):
    tidy, rng = tidy_table(k), np.random.default_rng(k)
    before = cv.select(tidy)
    assert before.k == k
    for name, spoil in SPOILERS.items():
        after = cv.select(spoil(tidy, rng))
        shared = pd.crosstab(before.labels, after.labels).to_numpy()
        assert (after.k, after.columns) == (k, list("abc")), name
        assert shared.max(axis=1).sum() >= 0.99 * N, name


def test_a_saved_model_treats_new_rows_as_it_did_its_own(tmp_path):
    table = tidy_table(3)
    table.loc[7, "a"], table.loc[20:29, "b"] = 4e11, -999
    found = cv.select(table)
    notes = " ".join(found.notes)
    assert "400000000000 in row 8 of 'a'" in notes
    assert "-999 was read as a code for a missing cell in 'b'" in notes
    assert "row 8 of 'a'" in " ".join(str(found).split())
    assigned = cv.load(found.save(tmp_path / "model.json")).assign(table)
    assert (assigned.cluster == found.labels).all()
    assert adjusted_rand_score(np.arange(N) % 3, found.labels) > 0.98
    assert np.flatnonzero(assigned.unfamiliar).tolist() == [7]
    assert "row 8 of 'a'" in " ".join(cv.check(table, found.labels).notes)


def test_a_wholly_wild_row_is_unusable_and_not_noise():
    table = tidy_table(3)
    table.loc[7] = 123456789
    found = cv.select(table)
    assert (found.k, found.labels[7], found.labelling.unusable_rows) == (3, -1, 1)


def test_an_unseen_level_is_missing_and_unfamiliar_and_a_commoner_one_is_drift():
    rng = np.random.default_rng(0)
    agrees = rng.random((600, 8)) < np.where(np.arange(600) % 2, 0.9, 0.1)[:, None]
    items = pd.DataFrame(np.where(agrees, "yes", "no")).add_prefix("q")
    found = cv.select(items)
    unseen, blank = (found.assign(items[:20].assign(q0=cell)) for cell in ("maybe", None))
    assert unseen.unfamiliar.all()
    assert not blank.unfamiliar.any()
    assert unseen.probability.tolist() == blank.probability.tolist()
    assert not found.drift(items)
    assert "1 column moved: q3" in str(found.drift(items.assign(q3="yes")))


def odd_table(rng):
    """Tiny, tied, full of holes, or with cells near the largest single-precision number."""
    n, d = rng.choice([5, 6, 9, 21, 60]), rng.integers(1, 5)
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.integers(0, 3, n),
        lambda: rng.lognormal(size=n) * (rng.random(n) < 0.3),
        lambda: 1e4 * rng.integers(0, 3, n) + rng.normal(size=n),
        lambda: np.full(n, 2.5),
    ]
    X = np.array([makers[rng.integers(len(makers))]() for _ in range(d)], float).T
    X = X[rng.integers(rng.choice([3, n, n]), size=n)] if rng.random() < 0.3 else X
    X[rng.random(X.shape) < rng.choice([0, 0, 0.1, 0.6])] = np.nan
    X[rng.random(X.shape) < rng.choice([0, 0, 0.03, 0.3])] = rng.choice([1e37, -1e37])
    return X


def probabilities_of(found, X):
    assert str(found)
    assigned = found.assign(X)
    has_value = assigned.cluster.to_numpy() != -1
    return np.r_[
        found.probability[has_value & (found.labels >= 0)], assigned.probability[has_value]
    ]


ENTRY_POINTS = {
    "select": lambda X: probabilities_of(cv.select(X), X),
    "segment": lambda X: probabilities_of(cv.segment(X, k=(2, 3)), X),
    "AutoCluster": lambda X: cv.AutoCluster().fit(X).labels_,
    "check": lambda X: probabilities_of(cv.check(X, np.arange(len(X)) % 2), X),
    "LatentClassAnalysis": lambda X: (
        cv.LatentClassAnalysis(2, random_state=0).fit(X).predict_proba(X)
    ),
    "GaussianMixture": lambda X: cv.GaussianMixture(2, random_state=0).fit(X).predict_proba(X),
    "StudentMixture": lambda X: cv.StudentMixture(2, random_state=0).fit(X).predict_proba(X),
    "BayesianGaussianMixture": lambda X: (
        cv.BayesianGaussianMixture(n_components=2, random_state=0).fit(X).predict_proba(X)
    ),
    "compare_mixtures": lambda X: cv.compare_mixtures(X, range(1, 3)).best.k,
    "validate": lambda X: len(str(cv.validate(cv.GaussianMixture(), X, {"n_components": [1, 2]}))),
    "predictive_check": lambda X: cv.predictive_check(cv.GaussianMixture(), X).p_value,
}


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_odd_tables_get_an_answer_or_an_input_error(entry):
    answered = 0
    for seed in range(12):
        X = odd_table(np.random.default_rng(seed))
        try:
            result = ENTRY_POINTS[entry](X)
        except cv.InputError as error:
            assert "infinite" not in str(error), seed
            continue
        answered += 1
        assert np.isfinite(result).all(), seed
    assert answered
