"""Reference figures for two columns of the breast cancer data, and for two moons."""

import numpy as np
import pytest
from sklearn import mixture as peer
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from clustervet import BayesianGaussianMixture, GaussianMixture, compare_mixtures

X = scale(load_breast_cancer(as_frame=True).data[["worst radius", "worst concave points"]])
TRAINING, HELD_OUT = train_test_split(X, test_size=0.3, random_state=42)


def curve(fitted, scored):
    models = [GaussianMixture(k, random_state=0).fit(fitted) for k in range(1, 11)]
    return np.array([model.score(scored) * len(scored) for model in models])


def test_training_likelihood_never_falls():
    for values in (curve(X, X), compare_mixtures(X, range(1, 11), "full")["log_likelihood"].values):
        assert values[0] == pytest.approx(-1339.45, abs=0.01)
        assert np.all(np.diff(values) >= 0)
        assert values[-1] >= -1169.66
    values = curve(TRAINING, TRAINING)
    assert values[0] == pytest.approx(-938.05, abs=0.01)
    assert values[-1] >= -808.51


def test_held_out_likelihood_peaks_at_two():
    values = curve(TRAINING, HELD_OUT)
    assert values[0] == pytest.approx(-402.61, abs=0.01)
    assert values.argmax() == 1
    assert values[1] == pytest.approx(-362.36, abs=0.5)


@pytest.mark.parametrize("seed", range(10))
def test_the_variational_fit_keeps_two_components(seed):
    model = BayesianGaussianMixture(8, weight_concentration_prior=0.001, random_state=seed).fit(X)
    assert model.weights_ == pytest.approx([0.6045, 0.3955, 0, 0, 0, 0, 0, 0], abs=0.01)


def test_draws_match_the_means_and_deviations():
    drawn, _ = GaussianMixture(2, random_state=0).fit(X).sample(569)
    assert drawn.mean(0) == pytest.approx([0, 0], abs=3 / 569**0.5)
    assert drawn.std(0) == pytest.approx([1, 1], abs=0.1)


def test_two_gaussians_spill_beyond_two_moons():
    moons, _ = make_moons(400, noise=0.06, random_state=0)
    model = GaussianMixture(2, random_state=0).fit(moons)
    # Stopped early, EM rests on a plateau near -685. Run on, scikit-learn's leaves it too.
    converged = peer.GaussianMixture(2, tol=1e-10, max_iter=1000, random_state=0).fit(moons)
    assert model.score(moons) * 400 == pytest.approx(converged.score(moons) * 400, abs=0.05)
    assert model.score(moons) * 400 > -684.75
    assert np.ptp(model.sample(400)[0][:, 0]) > np.ptp(moons[:, 0]) + 0.5
