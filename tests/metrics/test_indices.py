import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as peer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons

from clustervet import InputError, metrics

R = np.random.default_rng
y = np.repeat([0, 1, 2], 100)
B = R(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[y]
CLASSIC = ["silhouette_score", "davies_bouldin_score", "calinski_harabasz_score"]
ALL = [*CLASSIC, "dbcv_score"]


def blobs(n, d, k, seed=0):
    rng = R(seed)
    labels = rng.permutation(np.r_[np.arange(k), rng.integers(k, size=n - k)])
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(k, d))[labels], labels


@pytest.mark.parametrize("name", CLASSIC)
@pytest.mark.parametrize(("n", "d", "k"), [(40, 1, 2), (1700, 3, 4), (900, 20, 7), (500, 2, 300)])
def test_agrees_with_scikit_learn(name, n, d, k):
    X, labels = blobs(n, d, k)
    expected = getattr(peer, name)(X, labels)
    if name == "davies_bouldin_score" and k == 300:  # its radius of a lone row is not quite zero
        assert getattr(metrics, name)(X, labels) == pytest.approx(expected, rel=1e-6)
    else:
        assert getattr(metrics, name)(X, labels) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    "metric", ["euclidean", "l1", "cosine", "chebyshev", "seuclidean", "mahalanobis"]
)
@pytest.mark.parametrize("d", [3, 9])
def test_silhouettes_under_each_metric(metric, d):
    X, labels = blobs(900, d, 4)
    expected = peer.silhouette_samples(X, labels, metric=metric)
    assert metrics.silhouette_samples(X, labels, metric=metric) == pytest.approx(expected, abs=1e-9)


def test_precomputed_sparse_and_zero_rows():
    lopsided = cdist(B, B) * R(1).uniform(1, 2, (300, 300))
    with_zeros = np.where(np.arange(300)[:, None] < 3, 0.0, B)
    for X, metric in [
        (lopsided, "precomputed"),
        (sparse.csr_array(B), "l2"),
        (with_zeros, "cosine"),
    ]:
        expected = peer.silhouette_samples(X, y, metric=metric)
        assert metrics.silhouette_samples(X, y, metric=metric) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(
    "X", [B + 1.7e9, B * 1e-4, B * 1e-9, B * 1e200, B * 1e-200, B.astype("f4")]
)
def test_offset_unit_and_dtype_change_nothing(name, X):
    index = getattr(metrics, name)
    assert index(X, y) == pytest.approx(index(B, y), rel=1e-5)


def test_tight_clusters_far_apart_keep_their_digits():
    X = R(0).normal(size=(300, 12)) + 1e9 * (y == 2)[:, None] + 3 * (y == 1)[:, None]
    expected = peer.silhouette_samples(cdist(X, X), y, metric="precomputed")
    assert metrics.silhouette_samples(X, y) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("noise", [-1, None, np.nan, "-1"])
def test_noise_is_not_a_cluster(noise):
    X = np.r_[B, R(9).uniform(-30, 38, (60, 2))]
    X[-1] = np.nan
    labels = [*(y if noise == -1 else np.array(["a", "b", "c"])[y]), *[noise] * 60]
    assert metrics.silhouette_score(X, labels) == pytest.approx(0.77304, abs=1e-5)
    assert metrics.davies_bouldin_score(X, labels) == pytest.approx(0.31159, abs=1e-5)
    assert metrics.dbcv_score(X, labels) == pytest.approx(metrics.dbcv_score(B, y) * 300 / 360)
    assert np.isnan(metrics.silhouette_samples(X, labels)[300:]).all()


def test_frames_and_categories():
    labels = pd.Series(pd.Categorical.from_codes(y, ["x", "y", "z"]))
    assert metrics.silhouette_score(pd.DataFrame(B), labels) == pytest.approx(0.77304, abs=1e-5)


def test_clusters_with_one_centre_get_the_worst_davies_bouldin():
    angles = np.arange(4) * np.pi / 2 + 0.3
    ring = np.c_[np.cos(angles), np.sin(angles)]
    assert metrics.davies_bouldin_score(np.r_[ring, 3 * ring], np.repeat([0, 1], 4)) == np.inf


def test_a_sample_never_loses_a_cluster():
    X = np.r_[R(0).normal(size=(2995, 2)), R(1).normal(50, 1, (5, 2))]
    labels = np.repeat([0, 1], [2995, 5])
    exact = metrics.silhouette_score(X, labels)
    for seed in range(50):
        found = metrics.silhouette_score(X, labels, sample_size=300, random_state=seed)
        assert found == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("rounded", [False, True])
def test_the_standard_error_of_a_sample_is_its_real_error(rounded):
    X, labels = blobs(5000, 2, 4)
    X = np.rint(X) if rounded else X
    exact = metrics.silhouette_score(X, labels)
    found = [
        metrics.silhouette_estimate(X, labels, sample_size=200, random_state=s) for s in range(150)
    ]
    z = np.array([(one.value - exact) / one.error for one in found])
    assert abs(z.mean()) < 0.3
    assert 0.8 < z.std() < 1.25


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 999), st.sampled_from([1, 2, 3, 8]), st.integers(2, 5), st.booleans())
def test_row_order_changes_nothing(seed, d, k, rounded):
    X, labels = blobs(120, d, k, seed)
    X = np.rint(X) if rounded else X
    order = R(seed).permutation(120)
    for name in ALL:
        index = getattr(metrics, name)
        assert index(X[order], labels[order]) == pytest.approx(index(X, labels), rel=1e-10)
    shuffled = metrics.silhouette_estimate(X[order], labels[order], sample_size=10)
    assert shuffled == pytest.approx(metrics.silhouette_estimate(X, labels, sample_size=10))


def dbcv_by_matrices(X, labels):
    """The definition, with full matrices, and Prim's tree grown from the densest row."""
    distances, cores, inner, sparseness = cdist(X, X), np.zeros(len(X)), [], []
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        within = distances[np.ix_(own, own)] + np.diag(np.full(len(own), np.inf))
        cores[own] = ((within ** -X.shape[1]).sum(1) / (len(own) - 1)) ** (-1 / X.shape[1])
        own = own[np.argsort(cores[own])]
        reach = np.maximum(distances[np.ix_(own, own)], np.maximum.outer(cores[own], cores[own]))
        tree, edges = [0], []
        while rest := [j for j in range(len(own)) if j not in tree]:
            j, i = np.unravel_index(reach[np.ix_(rest, tree)].argmin(), (len(rest), len(tree)))
            edges.append((tree[i], rest[j]))
            tree.append(rest[j])
        assert sum(reach[e] for e in edges) == pytest.approx(minimum_spanning_tree(reach).sum())
        degree = np.bincount(np.ravel(edges))
        inner.append(own[degree > 1])
        inner_edges = [e for e in edges if min(degree[list(e)]) > 1] or edges
        sparseness.append(max(reach[e] for e in inner_edges))
    reach, total = np.maximum(distances, np.maximum.outer(cores, cores)), 0
    for c, size in enumerate(np.bincount(labels)):
        apart = reach[np.ix_(inner[c], np.concatenate(inner[:c] + inner[c + 1 :]))].min()
        total += size * (apart - sparseness[c]) / max(apart, sparseness[c])
    return total / len(X)


@pytest.mark.parametrize("d", [1, 2, 5, 12])
def test_dbcv_follows_its_definition(d):
    X, labels = blobs(200, d, 3)
    assert metrics.dbcv_score(X, labels) == pytest.approx(dbcv_by_matrices(X, labels), abs=1e-9)


def test_dbcv_does_not_overflow_in_many_columns():
    X = R(17).normal(size=(300, 200)) + 3 * y[:, None]
    scores = [metrics.dbcv_score(X * unit, y) for unit in (0.001, 1, 100)]
    assert scores == pytest.approx([scores[1]] * 3, abs=1e-9)
    assert scores[1] == pytest.approx(0.56, abs=0.01)


def test_dbcv_counts_a_lone_row_as_noise():
    X = np.r_[B, [[4.0, 4.0]]]
    assert metrics.dbcv_score(X, np.r_[y, 3]) == metrics.dbcv_score(X, np.r_[y, -1])


def test_dbcv_prefers_the_true_moons():
    X, truth = make_moons(400, noise=0.06, random_state=0)
    halves = KMeans(2, random_state=0).fit_predict(X)
    assert metrics.dbcv_score(X, truth) > 0 > metrics.dbcv_score(X, halves)


@pytest.mark.parametrize("name", ALL)
def test_bad_input_is_named(name):
    index = getattr(metrics, name)
    for labels in [np.zeros(300), np.where(y == 0, 0, -1), np.arange(300)]:
        with pytest.raises(metrics.UndefinedIndexError, match="undefined"):
            index(B, labels)
    with pytest.raises(InputError, match="299 labels for 300 rows"):
        index(B, y[1:])
    with pytest.raises(InputError, match="Row 7"):
        index(np.where(np.arange(300)[:, None] == 7, np.nan, B), y)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("k", [2, 1000])
def test_memory_is_far_below_a_matrix_of_pairs(name, k, monkeypatch):
    monkeypatch.setenv("CLUSTERVET_THREADS", "1")
    getattr(metrics, name)(B, y)
    X, labels = blobs(6000, 2, k)
    tracemalloc.start()
    getattr(metrics, name)(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # rows × clusters would take 48 MB, and rows × rows 288 MB


def test_importing_metrics_leaves_scikit_learn_alone():
    code = "import sys, clustervet.metrics; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
