import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.mixture
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.cluster import DBSCAN, HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clustervet as cv
from clustervet.checks.scoring import log_densities
from clustervet.checks.validation.assigning import labels_of
from clustervet.graph.dbscan import DensityTree
from clustervet.rows.memory import ArrayRows

R = np.random.default_rng
B = R(0).normal(size=(300, 2)) + np.array([[0, 0], [8, 0], [0, 8]])[np.repeat([0, 1, 2], 100)]
COMPONENTS = {"n_components": range(1, 6)}


@pytest.fixture(scope="module")
def example():
    columns = load_breast_cancer(as_frame=True).data[["worst radius", "worst concave points"]]
    return train_test_split(StandardScaler().fit_transform(columns), test_size=0.3, random_state=42)


def test_the_worked_example_by_likelihood(example):
    train, test = example
    found = cv.validate(cv.GaussianMixture(), train, {"n_components": range(1, 11)}, test=test)
    training, held_out = 398 * found.table.log_likelihood_train, 171 * found.table.log_likelihood
    assert found.best_params == {"n_components": 2}
    assert (training[0], held_out[0]) == pytest.approx((-938.05, -402.61), abs=0.01)
    assert held_out[1] == pytest.approx(-362.36, abs=0.5)
    assert training[9] >= -808.51


def test_the_worked_example_by_geometry(example):
    train, test = example
    model = KMeans(n_init=10, random_state=42)
    table = cv.validate(model, train, {"n_clusters": range(2, 9)}, test=test).table
    assert table.silhouette.idxmax() == table.davies_bouldin.idxmin() == 0
    assert (table.silhouette[0], table.davies_bouldin[0]) == pytest.approx((0.593, 0.590), abs=1e-3)
    assert (table.silhouette[6], table.davies_bouldin[6]) == pytest.approx((0.315, 0.97), abs=0.03)
    assert 0.01 < table.davies_bouldin_se[0] < 0.1


def test_errors_are_paired_by_row_and_copies_count_once():
    train, test = B[::2], B[1::2]
    grid = {"covariance_type": ["full", "spherical"]}
    table = cv.validate(cv.GaussianMixture(), train, grid, test=test).table
    full, round_ = (
        multivariate_normal(train.mean(0), covariance).logpdf(test)
        for covariance in (np.cov(train.T, bias=True), train.var(0).mean())
    )
    assert table.log_likelihood_se[0] == pytest.approx(full.std(ddof=1) / 150**0.5, rel=1e-4)
    assert table.log_likelihood_gap[1] == pytest.approx((round_ - full).mean(), rel=1e-4)
    paired = (round_ - full).std(ddof=1) / 150**0.5
    assert table.log_likelihood_gap_se[1] == pytest.approx(paired, rel=1e-4)
    repeated = cv.validate(cv.GaussianMixture(), train, grid, test=np.tile(test, (4, 1))).table
    assert repeated.log_likelihood_gap_se[1] == pytest.approx(paired, rel=1e-4)


def test_repeated_rows_buy_no_components():
    X = np.tile(R(1).normal(size=(80, 2)), (5, 1))
    assert cv.validate(cv.GaussianMixture(), X, COMPONENTS).best_params == {"n_components": 1}


def test_the_simplest_setting_is_not_the_first_or_the_best():
    X = R(3).normal(size=(200, 2)) @ [[1, 0.2], [0, 1]]
    grid = {"covariance_type": ["full", "diag", "spherical"]}
    found = cv.validate(cv.GaussianMixture(), X, grid)
    close = found.table[found.table.log_likelihood_gap.abs() <= found.table.log_likelihood_gap_se]
    assert found.simplest == close.index.max() != found.best


def test_row_order_and_threads_change_nothing(monkeypatch):
    tables = []
    for threads, X in [("1", B), ("3", B[::-1])]:
        monkeypatch.setenv("CLUSTERVET_THREADS", threads)
        tables.append(cv.validate(KMeans(), X, {"n_clusters": [2, 3, 6]}).table)
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("X", [B + 1.7e9, B * 1e-9])
def test_offset_and_units_change_nothing(X):
    found, plain = (cv.validate(KMeans(), rows, {"n_clusters": [3]}).table for rows in (X, B))
    assert found.silhouette[0] == pytest.approx(plain.silhouette[0], abs=1e-6)


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (AgglomerativeClustering(), {"n_clusters": [2, 3, 4]}),
        (HDBSCAN(copy=True), {"min_cluster_size": [2, 20]}),
        (DBSCAN(metric="manhattan"), {"eps": [0.4, 2.0]}),
        (DBSCAN(p=1, metric="minkowski"), {"eps": [0.4, 2.0]}),
        (make_pipeline(StandardScaler(), KMeans()), {"n_clusters": [2, 3, 4]}),
        (sklearn.mixture.GaussianMixture(), COMPONENTS),
        (
            sklearn.mixture.BayesianGaussianMixture(n_components=5),
            {"weight_concentration_prior": [0.01, 100]},
        ),
    ],
)
def test_any_clusterer_finds_three_blobs(model, grid):
    found = cv.validate(model, B, grid, folds=3)
    assert found.table.clusters[found.simplest] == 3


@pytest.mark.parametrize(("eps", "fewest"), [(0.15, 1), (0.3, 4), (0.5, 10), (3.0, 5), (1.0, 999)])
@pytest.mark.parametrize("rounded", [False, True])
def test_the_tree_is_dbscan(eps, fewest, rounded):
    train, test = np.split(np.rint(B * 4) / 4 if rounded else B, [220])
    reference = DBSCAN(eps, min_samples=fewest).fit(train)
    core = reference.core_sample_indices_
    labels, new = DensityTree(train, fewest).labels(eps, test)
    assert adjusted_rand_score(labels[core], reference.labels_[core]) == 1
    assert ((labels < 0) == (reference.labels_ < 0)).all()
    assert ((new >= 0) == (cdist(test, train[core]) <= eps).any(axis=1)).all()
    if not rounded:
        assert adjusted_rand_score(new, labels_of(reference, train, test)[1]) == 1


def test_noise_is_charged_for():
    test = np.r_[B[1::2], R(9).uniform(30, 38, (30, 2))]
    table = cv.validate(DBSCAN(), B[::2], {"eps": [2.5]}, test=test).table
    clean = silhouette_score(B[1::2], np.repeat([0, 1, 2], 50))
    assert (table.noise[0], table.silhouette[0]) == pytest.approx((1 / 6, clean * 5 / 6))


def test_dbscan_on_moons_and_a_setting_that_cannot_be_scored():
    X = make_moons(400, noise=0.06, random_state=0)[0]
    found = cv.validate(DBSCAN(), X, {"eps": [0.05, 0.2, 2.0], "min_samples": [3, 5]})
    assert found.best_params["eps"] == 0.2
    assert "undefined" in found.table.note[5]
    assert np.isnan(found.table.silhouette[5])


def test_dbscan_memory_is_linear_and_a_sample_is_stated():
    X = R(16).normal(size=(9000, 2)) + 12 * (np.arange(9000) % 2)[:, None]
    cv.validate(DBSCAN(), B, {"eps": [2]})
    tracemalloc.start()
    found = cv.validate(DBSCAN(), X, {"eps": [2]}, test=0.2, sample_size=8000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert "Fitted on a sample of 8,000 of the 9,000 rows." in found.notes


@pytest.mark.parametrize("options", [{"folds": 3}, {"test": 0.3}])
def test_a_memory_map_is_streamed_whole_at_any_block_size(tmp_path, options):
    X = np.tile(B, (10, 1)) + R(1).normal(size=(3000, 2))
    np.save(tmp_path / "rows.npy", X)
    mapped, grid = np.load(tmp_path / "rows.npy", mmap_mode="r"), {"n_components": [1, 3]}
    streamed, small_blocks, in_memory = (
        cv.validate(cv.GaussianMixture(), rows, grid, sample_size=100, **options)
        for rows in (mapped, ArrayRows(np.asarray(mapped), block_rows=130), X)
    )
    assert streamed.notes == []
    pd.testing.assert_frame_equal(streamed.table, small_blocks.table, rtol=1e-5)
    for column, slack in [("log_likelihood", 0.1), ("log_likelihood_gap_se", 0.005)]:
        assert list(streamed.table[column]) == pytest.approx(in_memory.table[column], abs=slack)


def test_held_out_columns_are_matched_by_name():
    frame = pd.DataFrame(B * [1, 50], columns=["a", "b"])
    tables = [
        cv.validate(cv.GaussianMixture(), frame[::2], COMPONENTS, test=frame[1::2][order]).table
        for order in (["a", "b"], ["b", "a"])
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("model", "grid", "options", "cause"),
    [
        (KMeans(), {"k": [2]}, {}, "no parameter 'k'"),
        (KMeans(), {"n_clusters": []}, {}, "no values"),
        (KMeans(), [2, 3], {}, "must name parameters"),
        (KMeans(), {"n_clusters": [1]}, {}, "undefined"),
        (KMeans(), {"n_clusters": [999]}, {}, "could not be fitted"),
        (KMeans(), {"n_clusters": [2]}, {"folds": 1}, "test=0.3"),
        (KMeans(), {"n_clusters": [2]}, {"test": 30}, "between 0 and 1"),
        (KMeans(), {"n_clusters": [2]}, {"test": np.ones((9, 3))}, "2 columns"),
        (KMeans(), {"n_clusters": [2]}, {"scores": "log_likelihood"}, "no likelihood"),
        (StandardScaler(), {"copy": [True]}, {}, "not a clusterer"),
        (DBSCAN(), {"eps": [-1]}, {}, "above 0"),
        (DBSCAN(metric="precomputed"), {"eps": [1]}, {}, "coordinates"),
        (
            make_pipeline(StandardScaler(), cv.GaussianMixture()),
            {"standardscaler__with_std": [True, False]},
            {},
            "units of the likelihood",
        ),
    ],
)
def test_bad_input_is_named(model, grid, options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.validate(model, B, grid, **options)


def test_a_dask_array_is_streamed_like_a_memory_map(monkeypatch):
    import dask.array

    monkeypatch.setattr("clustervet.tables.limits.HELD_NUMBER_BYTES", 0)
    X, grid = np.tile(B, (4, 1)) + R(1).normal(size=(1200, 2)), {"n_components": [1, 3]}
    tables = [
        cv.validate(cv.GaussianMixture(), rows, grid, test=0.3, sample_size=100).table
        for rows in (dask.array.from_array(X, (500, 2)), ArrayRows(X).transformed(np.asarray))
    ]
    pd.testing.assert_frame_equal(*tables, rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("table", ["outlier", "zero-inflated", "log-normal"])
def test_a_degenerate_fit_is_reported_and_the_rest_are_scored(table):
    rng = np.random.default_rng(0)
    X = {
        "outlier": np.r_[rng.normal(size=(100, 2)), [[50, 50]]],
        "zero-inflated": rng.exponential(size=(200, 2)) * (rng.random((200, 2)) < 0.5),
        "log-normal": rng.lognormal(0, 2.5, (120, 2)),
    }[table]
    found = cv.validate(cv.GaussianMixture(), X, {"n_components": range(1, 7)})
    failed = found.table["note"] != ""
    assert found.table["log_likelihood"].isna().equals(failed)
    assert not failed[found.best] and not failed[found.simplest]
    assert ("not scored" in repr(found)) == failed.any()


@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_a_variational_fit_of_scikit_learn_is_scored_by_a_true_density(shape):
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = sklearn.mixture.BayesianGaussianMixture(covariance_type=shape).fit(X)
    grid = np.stack(np.meshgrid(*[np.arange(-10, 10, 0.1)] * 2), axis=-1).reshape(-1, 2)
    assert np.exp(log_densities(model, grid)).sum() * 0.01 == pytest.approx(1, abs=1e-4)
    if shape == "full":
        ours = cv.BayesianGaussianMixture().fit(X).score_samples(X)
        assert log_densities(model, X) == pytest.approx(ours, abs=1e-3)
