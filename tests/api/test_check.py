"""The verdicts of `check`, on labels that are right, wrong and meaningless."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import clustervet as cv
from clustervet.api import check
from clustervet.decision import analysis
from clustervet.prepare import sample

R = np.random.default_rng
y = np.repeat([0, 1, 2], 100)
B = R(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[y]
ONE = R(15).normal(size=(500, 2))
MOONS, MOON = make_moons(400, noise=0.06, random_state=0)


def k_means(X, k):
    return KMeans(k, random_state=0).fit_predict(X)


def index(found, name):
    return next(each for each in found.evidence.indices if each.name == name)


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (ONE, k_means(ONE, 2)),
        (ONE, k_means(ONE, 6)),
        (ONE, HDBSCAN(copy=True).fit_predict(ONE)),  # its noise carves gaps
        (B, R(0).integers(3, size=300)),
        (B, np.zeros(300)),
    ],
)
def test_slices_and_random_labels_get_none(X, labels):
    assert cv.check(X, labels).structure == "none"


def test_true_moons_outrank_k_means():
    true, cut = cv.check(MOONS, MOON), cv.check(MOONS, k_means(MOONS, 2))
    assert (true.structure, cut.structure) == ("separated", "none")
    assert index(true, "DBCV").value > 0 > index(cut, "DBCV").value
    assert not true.alternatives
    assert cut.alternatives[0].take().structure == "separated"
    assert (true.predict(MOONS) == MOON).all()


def test_real_but_touching_groups_overlap():
    tumours = load_breast_cancer()
    found = cv.check(tumours.data[:, [20, 27]], tumours.target)
    assert (found.structure, found.evidence.merges) == ("overlapping", [])


def test_indices_stand_beside_one_groups():
    real, sliced = (index(cv.check(X, k_means(X, 3)), "Silhouette") for X in (B, ONE))
    assert real.value == pytest.approx(silhouette_score(scale(B), y), abs=0.005)
    assert real.value > real.baseline + 0.2
    assert sliced.value == pytest.approx(sliced.baseline, abs=0.03)


def test_merges_and_splits_are_named():
    labels = np.where(y == 0, np.where(B[:, 0] < 0, "left", "right"), "rest")
    found = cv.check(B, labels)
    assert found.group_names == ["left", "rest", "right"]
    assert (found.evidence.merges, found.evidence.splits) == ([(0, 2)], [(1, 2)])
    assert found.group_check(0).nearest == 2


def test_a_column_of_labels_is_not_data():
    frame = pd.DataFrame({"a": B[:, 0], "b": B[:, 1], "segment": np.array([2.0, 10.0, 7.0])[y]})
    frame.loc[:4, "segment"] = np.nan
    found = cv.check(frame, "segment")
    assert (found.columns, found.group_names) == (["a", "b"], ["2", "7", "10"])
    assert (found.structure, found.noise_rows) == ("separated", 5)


def test_an_estimator_adds_stability_with_baselines():
    real, sliced = cv.check(B, KMeans(3)), cv.check(ONE, KMeans(3))
    for group in real.evidence.groups:
        assert group.stability > 0.98 > group.stability_baseline
    assert index(real, "Prediction strength").value > 0.95
    strength = index(sliced, "Prediction strength")
    assert max(strength.value, strength.baseline) < 0.8


def test_an_estimator_needs_no_predict():
    found = cv.check(MOONS, DBSCAN(0.2))
    assert found.structure == "separated"
    assert min(group.stability for group in found.evidence.groups) > 0.8


def test_a_sample_keeps_a_tiny_group(monkeypatch):
    for module in (sample, check, analysis):
        monkeypatch.setattr(module, "SEARCH_ROWS", 300)
    X = np.r_[np.tile(B, (20, 1)) + R(1).normal(0, 0.1, (6000, 2)), R(2).normal(40, 1, (5, 2))]
    found = cv.check(X, np.r_[np.tile(y, 20), [3] * 5])
    assert found.group_check(3).silhouette > 0.8


def test_prototypes_are_not_rows_of_the_table():
    model = cv.check(MOONS, MOON).model
    apart = np.linalg.norm(model.embed(MOONS)[:, None] - model.grouping.prototypes, axis=2)
    assert apart.min() > 1e-4


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(y[:5], "5 labels for 300"), (np.arange(300), "identifier"), (y * 0 - 1, "no group")],
)
def test_bad_labels_name_their_cause(labels, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.check(B, labels)


def test_each_cluster_gets_its_own_verdict():
    centres = np.array([[0, 0], [12, 0], [0, 12], [12, 12], [24, 0], [27.6, 0]])
    truth = np.repeat(np.arange(6), 300)
    X = R(0).normal(size=(1800, 2)) + centres[truth]
    labels = np.array(["alone", "left", "two", "two", "this", "that"], object)[truth]
    labels[(truth == 1) & (X[:, 0] > 12)] = "right"
    found = cv.check(X, labels)
    verdicts = {name: found.group_check(i).verdict for i, name in enumerate(found.group_names)}
    assert verdicts == {
        "alone": "distinct",
        "left": "piece",
        "right": "piece",
        "that": "touching",
        "this": "touching",
        "two": "split",
    }


def test_several_labellings_are_ranked_and_the_best_is_the_result():
    frame = pd.DataFrame(B, columns=["a", "b"])
    frame = frame.assign(fine=k_means(B, 9), right=y, random=R(0).integers(3, size=300))
    found = cv.check(frame, ["fine", "random", "right"])
    assert [each.name for each in found.evidence.rankings] == ["right", "fine", "random"]
    assert (found.k, found.columns) == (3, ["a", "b"])


def test_labels_in_a_series_follow_its_index_and_sort_naturally():
    labels = pd.Series(np.array(["c10", "c2", "c1"])[y]).sample(frac=1, random_state=0)
    found = cv.check(pd.DataFrame(B), labels)
    assert (found.structure, found.group_names) == ("separated", ["c1", "c2", "c10"])
    assert (found.labels == 2 - y).all()


def test_slices_of_wide_noise_are_not_real_but_weak_groups_there_are():
    truth = np.arange(900) % 6
    noise = R(0).normal(size=(900, 50))
    assert cv.check(noise, k_means(noise, 6)).structure == "none"
    assert cv.check(noise + 0.7 * R(1).normal(size=(6, 50))[truth], truth).structure != "none"
