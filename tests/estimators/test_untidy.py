import numpy as np
import pandas as pd
import pytest
from mixture.oracles import BLOBS, LABELS, tilted_groups
from numpy.testing import assert_allclose
from sklearn import mixture as peer
from sklearn.metrics import adjusted_rand_score

from clustervet import BayesianGaussianMixture, GaussianMixture, StudentMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("reg_covar", [None, 1e-6])
@pytest.mark.parametrize("covariance_type", ["full", "diag", "tied"])
@pytest.mark.parametrize(
    "far", [[[60, 60]], [[3, 1e4]], [[-1e6, 1e6]], [[400, 0], [402, 1]], [[50, 50]] * 9]
)
def test_outliers_spoil_no_other_component(far, covariance_type, reg_covar):
    X, options = np.r_[BLOBS, far], {"covariance_type": covariance_type, "reg_covar": reg_covar}
    models = [GaussianMixture(k, random_state=0, **options).fit(X) for k in range(1, 7)]
    best = min(models, key=lambda model: model.bic(X))
    assert adjusted_rand_score(LABELS, best.predict(BLOBS)) == 1
    own = best.mixture_.covariances[best.weights_ > 0.1]
    assert_allclose(own, np.broadcast_to(np.eye(2), own.shape), atol=0.3)


@pytest.mark.parametrize("estimator", [GaussianMixture, StudentMixture, BayesianGaussianMixture])
@pytest.mark.parametrize("copies", [1, 200])
def test_a_wild_cell_sets_no_scale_even_if_the_sample_misses_it(estimator, copies):
    rows = np.tile(BLOBS, (copies, 1)) + np.random.default_rng(0).normal(0, 0.1, (300 * copies, 2))
    k = 3 if estimator is StudentMixture else 4  # whose tails need no spare component
    model = estimator(k, random_state=0).fit(np.r_[rows, [[1e11, 2]]])
    assert adjusted_rand_score(LABELS, model.predict(BLOBS)) > 0.98


@pytest.mark.parametrize("estimator", [GaussianMixture, StudentMixture, BayesianGaussianMixture])
@pytest.mark.parametrize("far", [1e9, 1e12, 1e37])
def test_a_component_that_must_hold_a_wild_row_is_still_a_density(estimator, far):
    X = np.r_[BLOBS, [[far, far]]]
    for model in estimator(), estimator(2, covariance_type="tied", reg_covar=1e-6, random_state=0):
        assert np.isfinite(model.fit(X).score_samples(X)).all()


def test_an_explicit_reg_covar_is_obeyed_as_in_scikit_learn():
    X = np.r_[BLOBS, [[900, 900]]]
    ours, theirs = (
        each(4, reg_covar=1e-6, n_init=3, random_state=0).fit(X)
        for each in (GaussianMixture, peer.GaussianMixture)
    )
    assert_allclose(ours.covariances_[ours.weights_.argmin()], 1e-6 * np.eye(2), atol=1e-12)
    assert ours.bic(X) == pytest.approx(theirs.bic(X), abs=0.01)
    wide = np.random.default_rng(0).normal(size=(20, 30))
    assert np.isfinite(GaussianMixture(2, reg_covar=1e-6).fit(wide).bic(wide))


@pytest.mark.parametrize("estimator", [GaussianMixture, BayesianGaussianMixture])
@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("matrices", ["covariances_", "precisions_cholesky_"])
def test_attributes_set_by_hand_are_the_model(estimator, covariance_type, matrices):
    theirs = peer.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(2 * BLOBS)
    for ours in (
        estimator(covariance_type=covariance_type).fit(BLOBS),
        estimator(covariance_type=covariance_type),
    ):
        for name in ("weights_", "means_", matrices):
            setattr(ours, name, getattr(theirs, name))
        assert_allclose(ours.score_samples(BLOBS), theirs.score_samples(BLOBS))
        assert set(ours.sample(200)[1]) == {0, 1, 2}
        assert estimator is not GaussianMixture or np.isclose(ours.bic(BLOBS), theirs.bic(BLOBS))


def test_the_scale_of_sampling_weights_changes_no_criterion():
    X, _ = tilted_groups(300, 2, 3, seed=0)
    whole = np.random.default_rng(0).integers(500, 1500, 300)

    def bic(weights, **options):
        model = GaussianMixture(3, random_state=0, **options).fit(X, sample_weight=weights)
        return model.bic(X, sample_weight=weights)

    expected = bic(whole, weight_type="sampling")
    assert [bic(whole * 1.37), bic(whole / 1e7)] == pytest.approx([expected] * 2)
    assert bic(whole) > 500 * expected
    assert bic(np.full(300, 0.3)) == pytest.approx(bic(None))
    assert bic(whole * 1.37, weight_type="frequency") > bic(whole)


def test_a_missing_code_in_named_columns_is_no_group(tmp_path):
    frame = pd.DataFrame(
        np.c_[BLOBS, BLOBS[::-1] @ [1, 2] + np.sin(np.arange(300))], columns=[*"abc"]
    )
    frame.loc[::20, "c"] = -999
    frame.to_parquet(tmp_path / "rows.parquet")
    for data in frame, tmp_path / "rows.parquet":
        with pytest.warns(UserWarning, match="codes for a missing cell"):
            model = GaussianMixture(3, random_state=0).fit(data)
        assert model.missing_codes_ == {"c": (-999,)}
        assert adjusted_rand_score(LABELS, model.predict(data)) == 1
    assert GaussianMixture().fit(frame.to_numpy()).means_[0, 2] == pytest.approx(frame.c.mean())
