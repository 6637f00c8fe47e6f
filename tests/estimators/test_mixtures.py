import pickle

import numpy as np
import pandas as pd
import pytest
from mixture.oracles import BLOBS, LABELS, RATINGS, tilted_groups
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture as peer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from clustervet import (
    BayesianGaussianMixture,
    GaussianMixture,
    InputError,
    LatentClassAnalysis,
    StudentMixture,
)

R = np.random.default_rng
TYPES = ["full", "tied", "diag", "spherical"]
ESTIMATORS = [GaussianMixture, StudentMixture, BayesianGaussianMixture]
unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@unconverged
@parametrize_with_checks(
    [
        GaussianMixture(),
        GaussianMixture(2, covariance_type="VEV"),
        StudentMixture(2, noise=True),
        BayesianGaussianMixture(2),
        BayesianGaussianMixture(2, variational="weights"),
        LatentClassAnalysis(),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["GaussianMixture", "BayesianGaussianMixture"])
@pytest.mark.parametrize("covariance_type", TYPES)
def test_every_parameter_and_attribute_of_scikit_learn_is_here(name, covariance_type):
    ours = globals()[name](3, covariance_type=covariance_type).fit(BLOBS)
    theirs = getattr(peer, name)(n_components=3, covariance_type=covariance_type).fit(BLOBS)
    for attribute in dir(theirs):
        if not attribute.startswith("_"):
            own, other = getattr(ours, attribute), getattr(theirs, attribute)
            assert attribute.startswith("lower_bound") or np.shape(own) == np.shape(other), (
                attribute
            )
            if attribute.endswith("prior_"):
                assert_allclose(own, other, rtol=0.01)


@unconverged
@pytest.mark.parametrize("covariance_type", TYPES)
def test_plain_em_equals_scikit_learns_from_the_same_start(covariance_type):
    X, _ = tilted_groups(500, 3, 3, seed=0, separation=1.5)
    start = peer.GaussianMixture(
        3, covariance_type=covariance_type, max_iter=1, random_state=0
    ).fit(X)
    options = {"covariance_type": covariance_type, "tol": 0, "max_iter": 12, "reg_covar": 0}
    options |= {
        f"{name}_init": getattr(start, f"{name}_") for name in ("weights", "means", "precisions")
    }
    ours, theirs = GaussianMixture(3, **options).fit(X), peer.GaussianMixture(3, **options).fit(X)
    for name in [
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "n_iter_",
    ]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    for name in ["predict", "predict_proba", "score_samples", "score", "bic", "aic"]:
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-8)


def test_the_variational_fit_equals_scikit_learns_at_convergence():
    options = {"weight_concentration_prior_type": "dirichlet_distribution", "tol": 1e-12}
    options |= {"n_components": 3, "reg_covar": 0, "random_state": 0, "max_iter": 1000}
    ours = BayesianGaussianMixture(**options).fit(BLOBS)
    theirs = peer.BayesianGaussianMixture(**options).fit(BLOBS)
    own, other = np.argsort(ours.means_[:, 0]), np.argsort(theirs.means_[:, 0])
    for name in ["weights_", "means_", "covariances_", "mean_precision_", "degrees_of_freedom_"]:
        assert_allclose(getattr(ours, name)[own], getattr(theirs, name)[other], atol=1e-5)
    assert_allclose(
        ours.predict_proba(BLOBS)[:, own], theirs.predict_proba(BLOBS)[:, other], atol=1e-6
    )


@unconverged
@pytest.mark.parametrize("estimator", [GaussianMixture, BayesianGaussianMixture])
def test_warm_starts_continue_the_fit(estimator):
    X, _ = tilted_groups(300, 2, 3, seed=1, separation=1.0)
    options = {"tol": 0, "random_state": 0} | (
        {"means_init": X[:3]} if estimator is GaussianMixture else {}
    )
    stepped = estimator(3, max_iter=3, warm_start=True, **options).fit(X).fit(X)
    assert_allclose(stepped.means_, estimator(3, max_iter=6, **options).fit(X).means_, atol=1e-8)


@pytest.mark.parametrize("init_params", ["k-means++", "random", "random_from_data"])
def test_every_start_can_find_the_groups(init_params):
    model = GaussianMixture(3, init_params=init_params, n_init=8, random_state=0)
    assert adjusted_rand_score(LABELS, model.fit_predict(BLOBS)) == 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_pipelines_frames_pickles_and_files(estimator, tmp_path):
    frame = pd.DataFrame(BLOBS, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler(), estimator(random_state=0))
    grid = {f"{estimator.__name__.lower()}__n_components": [1, 2, 3]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3, shuffle=True, random_state=0)).fit(frame)
    assert adjusted_rand_score(LABELS, pickle.loads(pickle.dumps(search)).predict(frame)) == 1
    model = estimator(3, random_state=0).fit(frame)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])
    frame.to_parquet(tmp_path / "rows.parquet")
    frame[["b", "a"]].to_parquet(tmp_path / "swapped.parquet")
    stored = estimator(3, random_state=0).fit(tmp_path / "rows.parquet")
    assert_allclose(stored.means_, model.means_)
    assert_array_equal(stored.predict(tmp_path / "swapped.parquet"), model.predict(frame))


def test_parameters_set_by_hand_are_used():
    model = GaussianMixture(2, covariance_type="spherical")
    model.weights_, model.means_, model.covariances_ = [0.5, 0.5], np.array([[0.0], [9.0]]), [1, 4]
    assert model.predict(np.array([[1.0], [8.0]])).tolist() == [0, 1]
    assert model.sample(4000)[0].mean() == pytest.approx(4.5, abs=0.4)


@pytest.mark.parametrize("noise", [False, True])
def test_the_likelihood_splits_into_bound_and_divergence(noise):
    model = GaussianMixture(3, noise=noise, random_state=0).fit(BLOBS)
    split = model.split_likelihood(BLOBS, R(0).dirichlet(np.ones(3 + noise), 300))
    assert split.divergence > 100
    assert split.bound + split.divergence == pytest.approx(300 * model.score(BLOBS))
    closed = model.split_likelihood(BLOBS, model.predict_proba(BLOBS))
    assert closed.divergence == pytest.approx(0, abs=1e-8)
    with pytest.raises(InputError, match="sum to 1"):
        model.split_likelihood(BLOBS, np.ones((300, 3 + noise)))


@pytest.mark.parametrize("covariance_type", ["diag", "tied"])
def test_float32_far_from_the_origin(covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    variances = model.fit((BLOBS + 1e4).astype("f4")).mixture_.covariances.diagonal(0, 1, 2)
    assert 0.885 < variances.min() < variances.max() < 1.135


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("X", [BLOBS + 1.7e9, BLOBS * 1e-4, BLOBS * 1e-9])
def test_offsets_and_small_units(estimator, X):
    assert adjusted_rand_score(LABELS, estimator(3, random_state=0).fit_predict(X)) == 1
    if estimator is GaussianMixture:
        assert np.argmin([estimator(k, random_state=0).fit(X).bic(X) for k in range(1, 6)]) == 2


def test_em_does_not_stop_early():
    X = np.r_[R(11).normal(0, 1, 4000), R(12).normal(2.5, 1, 1000)][:, None]
    model = GaussianMixture(2, random_state=0).fit(X)
    assert model.score(X) * 5000 == pytest.approx(-8641.45, abs=0.1)
    assert model.weights_.min() == pytest.approx(0.174, abs=0.015)


@pytest.mark.parametrize("covariance_type", TYPES)
def test_the_variational_density_integrates_to_one(covariance_type):
    model = BayesianGaussianMixture(covariance_type=covariance_type).fit(R(7).normal(size=(20, 1)))
    grid = np.linspace(-30, 30, 6001)
    assert np.trapezoid(np.exp(model.score_samples(grid[:, None])), grid) == pytest.approx(1)


def test_the_elbo_is_complete():
    priors = {"mean_prior": [0, 0], "mean_precision_prior": 1, "degrees_of_freedom_prior": 2}
    model = BayesianGaussianMixture(**priors, covariance_prior=np.eye(2), reg_covar=0)
    assert model.fit(R(8).normal(size=(50, 2))).elbo_ == pytest.approx(-158.236, abs=1e-3)
    fit, *penalties = model.elbo_terms_.values()
    assert fit - sum(penalties) == pytest.approx(model.elbo_)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_draws_are_fresh_shuffled_and_repeatable(estimator):
    model = estimator(3, random_state=0).fit(BLOBS)
    (first, sources), (second, _) = model.sample(300), model.sample(300)
    assert not np.allclose(first, second)
    assert np.count_nonzero(np.diff(sources)) > 150
    assert np.mean(model.predict(first) == sources) > 0.97
    assert_array_equal(model.fit(BLOBS).sample(300)[0], first)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_integer_weights_equal_repeated_rows(estimator):
    heavy = estimator(3, random_state=0).fit(BLOBS, sample_weight=np.where(LABELS == 0, 8, 1))
    assert_allclose(np.sort(heavy.weights_), [0.1, 0.1, 0.8], atol=0.003)
    X, _ = tilted_groups(300, 2, 3, seed=2, separation=1.5)
    weights = R(0).integers(0, 4, 300)
    weighted = estimator(3, random_state=0).fit(X, sample_weight=weights)
    repeated = estimator(3, random_state=0).fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.means_, repeated.means_, atol=1e-6)
    assert weighted.score(X, sample_weight=weights) == pytest.approx(
        repeated.score(X.repeat(weights, axis=0))
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_missing_and_masked_cells(estimator):
    X = BLOBS.copy()
    X[::10, 0] = np.nan
    model = estimator(3, random_state=0).fit(X)
    seen = ~np.isnan(X[:, 0])
    assert adjusted_rand_score(LABELS[seen], model.predict(X)[seen]) == 1
    assert np.isfinite(model.score_samples(X)).all()
    assert_array_equal(model.impute(X)[seen], X[seen])
    assert np.abs(model.impute(X)[200::10, 0]).max() < 1
    masked = np.ma.array(np.nan_to_num(X, nan=1e6), mask=np.isnan(X))
    assert_array_equal(estimator(3, random_state=0).fit(masked).means_, model.means_)


def test_ratings_are_one_group():
    models = [GaussianMixture(k, random_state=0).fit(RATINGS) for k in range(1, 8)]
    assert np.argmin([model.bic(RATINGS) for model in models]) == 0
    assert_array_equal(models[0].resolution_, [1, 1, 1])
    assert not GaussianMixture().fit(BLOBS.round(1)).resolution_.any()


def test_heavy_tails_do_not_become_groups():
    X = R(0).standard_normal((1500, 2)) / np.sqrt(R(1).chisquare(3, (1500, 1)) / 3)
    for estimator, one_group in [(StudentMixture, True), (GaussianMixture, False)]:
        bics = [estimator(k, random_state=0).fit(X).bic(X) for k in (1, 2, 3)]
        assert (np.argmin(bics) == 0) == one_group


def test_a_model_that_the_rows_cannot_support_is_widened_and_says_so():
    X = R(5).normal(size=(30, 50))
    with pytest.warns(ConvergenceWarning, match="cannot support"):
        model = GaussianMixture(2, random_state=0).fit(X)
    assert np.linalg.eigvalsh(model.covariances_).min() > 0.9e-3 * X.var(0).min()
    assert model.bic(X) == np.inf


@pytest.mark.filterwarnings("error")
def test_a_wide_reg_covar_is_a_regulariser_and_no_collapse():
    X = R(5).normal(size=(30, 50))
    model = GaussianMixture(reg_covar=0.5).fit(X)
    assert_allclose(model.covariances_[0], np.cov(X.T, ddof=0) + 0.5 * np.eye(50), atol=1e-12)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("extra", [BLOBS.sum(1), np.full(300, 0.1)])
def test_a_redundant_column_does_not_stop_a_fit(estimator, extra):
    labels = estimator(3, random_state=0).fit_predict(np.c_[BLOBS, extra])
    assert adjusted_rand_score(LABELS, labels) == 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_input_is_named(estimator):
    with pytest.raises(InputError, match="Every row is the same"):
        estimator().fit(np.full((50, 1), 2.5))
    with pytest.raises(InputError, match="infinity"):
        estimator().fit(BLOBS).predict([[np.inf, 0]])
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        estimator(5, max_iter=2, random_state=0).fit(BLOBS)
