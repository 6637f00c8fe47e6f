"""What a result works out only on demand, what it keeps safe, and the names of its groups."""

import pickle

import numpy as np
import pandas as pd
import pytest

import clustervet as cv
from clustervet.api import request
from clustervet.api.result import build_selection
from clustervet.selection.familiarity import Familiarity

KINDS = np.repeat([0, 1, 2], [120, 80, 40])


def points():
    centres = np.array([[0, 0], [9, 0], [0, 9]])
    return np.random.default_rng(0).normal(size=(240, 2)) + centres[KINDS]


@pytest.fixture(scope="module")
def vetted():
    return cv.select(points())


@pytest.fixture
def found(vetted):
    return pickle.loads(pickle.dumps(vetted))


def test_the_checks_run_once_and_only_when_the_evidence_is_wanted(vetted, monkeypatch):
    calls, evidence, learn = [], vetted.evidence, Familiarity.learn
    monkeypatch.setattr(Familiarity, "learn", lambda *a: calls.append("learn") or learn(*a))

    def vet():
        calls.append("vet")
        return evidence

    offer = vetted.model, "It is the same.", vet
    lazy = build_selection(
        vetted.table,
        vetted.roles,
        vetted.model,
        evidence,
        seed=0,
        vet=vet,
        alternatives=lambda: [offer],
    )
    assert (lazy.k, lazy.structure, lazy.confidence) == (3, "separated", evidence.confidence)
    assert 3 in lazy.plausible_k and "3 groups" in lazy.verdict
    assert np.array_equal(lazy.alternatives[0].labels, lazy.labels)
    assert calls == []
    assert repr(lazy) == repr(lazy) and calls == ["vet"]
    lazy.model_text()
    assert calls == ["vet", "learn"]


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_changing_the_input_afterwards_changes_nothing(vetted, wrap, tmp_path):
    X = points()
    found = cv.select(wrap(X))
    X[:] = 0
    written = pd.read_csv(found.write(tmp_path)["assignments"])
    assert written.iloc[:, :2].to_numpy() == pytest.approx(points())
    assert found.to_dict()["groups"] == vetted.to_dict()["groups"]


def test_a_table_too_large_to_copy_is_not_written_once_it_has_changed(
    vetted, monkeypatch, tmp_path
):
    monkeypatch.setattr(request, "_MOST_COPIED_CELLS", 100)
    X = points()
    found = cv.select(X)
    assert found._unchanged_table() is found.table
    X[:] = 0
    assert found.summarise().typical == vetted.summarise().typical
    with pytest.raises(cv.InputError, match="has changed"):
        found.write(tmp_path)


def test_names_last_through_save_load_and_assign(found, tmp_path):
    assert found.group_names == ["0", "1", "2"]
    assert found.assign(points()).cluster.dtype == np.int64
    assert found.rename({0: "Bargain hunters"}).rename({"2": "=Few"}) is found
    expected = np.array(["Bargain hunters", "1", "=Few"])[found.labels]
    loaded = cv.load(found.save(tmp_path))
    assert loaded.names == found.names and loaded.names[0] == "Bargain hunters"
    assert loaded.assign(points()).cluster.tolist() == expected.tolist()
    assert np.array_equal(loaded.predict(points()), found.labels)
    assert loaded.rename({0: "Many"}).group_names[0] == "Many"
    assert loaded.rename(["a", "b", "c"]).names == ["a", "b", "c"]


@pytest.mark.parametrize(
    "names", [{3: "a"}, {0: "1"}, {0: "-1"}, {0: " "}, {0: 5}, ["a"], "abc", None, {-1: "a"}]
)
def test_bad_names_are_refused_and_change_nothing(found, names):
    with pytest.raises(cv.InputError):
        found.rename(names)
    assert found.group_names == ["0", "1", "2"]


def test_after_check_a_number_means_the_users_own_label():
    assert cv.check(points(), KINDS + 1).rename({1: "first"}).group_names == ["first", "2", "3"]


@pytest.mark.parametrize("option", [{"scale": "z"}, {"outcomes": ["absent"]}, {"show": "absent"}])
def test_bad_options_are_refused(option):
    with pytest.raises(cv.InputError, match=r"scale|absent"):
        cv.select(points(), **option)
