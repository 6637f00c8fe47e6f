"""Corrected outcomes, against StepMix, textbook intervals and a simulation."""

import numpy as np
import pytest
from scipy import stats

import clustervet as cv
from clustervet.explain.three_step import corrected_outcome

R = np.random.default_rng


def study(seed, n=500, distance=1.4):
    rng = R(seed)
    classes = (rng.random(n) < 0.4).astype(int)
    X = rng.normal(size=(n, 3)) + distance * classes[:, None]
    return X, classes, rng.normal(classes), 1.0 * (rng.random(n) < 0.1 + 0.4 * classes)


@pytest.mark.filterwarnings("ignore")
def test_it_matches_stepmix():
    stepmix = pytest.importorskip("stepmix")
    X, _, y, _ = study(0)
    options = {"measurement": "gaussian_unit", "random_state": 0, "progress_bar": 0}
    peer = stepmix.StepMix(2, n_steps=3, correction="BCH", structural="gaussian_unit", **options)
    peer.fit(X, y[:, None])
    found = corrected_outcome(peer.predict_proba_class(X), y)
    assert found.estimates == pytest.approx(peer.get_parameters()["structural"]["means"], abs=1e-6)


def test_intervals_cover_the_truth_when_the_classes_are_estimated():
    covered, rejected = [], []
    for seed in range(200):
        X, _, y, event = study(seed)
        model = cv.GaussianMixture(2, covariance_type="EII", random_state=0).fit(X)
        posteriors = model.predict_proba(X)[:, np.argsort(model.means_[:, 0])]
        mean, rate = corrected_outcome(posteriors, y), corrected_outcome(posteriors, event, 2)
        low, high = np.r_[mean.low[:, 0], rate.low[:, 1]], np.r_[mean.high[:, 0], rate.high[:, 1]]
        covered.append((low <= [0, 1, 0.1, 0.5]) & (high >= [0, 1, 0.1, 0.5]))
        rejected.append(
            corrected_outcome(posteriors, R(seed + 999).normal(size=500)).p_value < 0.05
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.94] * 4, abs=0.04)
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.035)


def test_certain_classes_give_the_textbook_intervals():
    _, classes, y, event = study(0, 60)
    mean, rate = (corrected_outcome(np.eye(2)[classes], *given) for given in [(y,), (event, 2)])
    own = classes == 1
    exact = stats.ttest_1samp(y[own], 0).confidence_interval()
    assert (mean.low[1, 0], mean.high[1, 0]) == pytest.approx(exact)
    assert mean.statistic == pytest.approx(
        stats.ttest_ind(y[own], y[~own], equal_var=False)[0] ** 2
    )
    exact = stats.binomtest(int(event[own].sum()), own.sum()).proportion_ci(method="wilson")
    assert (rate.low[1, 1], rate.high[1, 1], rate.df) == pytest.approx((*exact, 1))


def test_frequencies_are_repeated_rows_and_sampling_weights_have_no_scale():
    posteriors, y, w = R(0).dirichlet([0.3] * 3, 90), R(1).normal(size=90), R(2).integers(1, 4, 90)
    repeated = corrected_outcome(np.repeat(posteriors, w, axis=0), np.repeat(y, w))
    assert corrected_outcome(posteriors, y, weights=w, frequencies=True).low == pytest.approx(
        repeated.low
    )
    small, large = (corrected_outcome(posteriors, y, weights=w * scale) for scale in (0.01, 100))
    assert small.errors == pytest.approx(large.errors)


def test_empty_classes_and_outcomes_that_never_vary():
    posteriors = np.eye(3)[[0, 0, 0, 2, 2, 1]]
    found = corrected_outcome(posteriors, np.array([1, 1, 1, 0, 0, np.nan]), 2)
    assert np.isnan(found.estimates[1]).all() and (found.rows, found.p_value) == (5, 0)
    assert np.isnan(corrected_outcome(posteriors, np.full(6, 0.1)).p_value)
    assert corrected_outcome(posteriors, np.full(6, np.nan)).rows == 0
