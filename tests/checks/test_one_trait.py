"""The one-trait model, against direct maximisation and the laws of probability."""

import itertools

import numpy as np
import pytest
from scipy import optimize, special, stats

from clustervet.checks.one_trait import fit_one_trait

R = np.random.default_rng


def ratings(n, d, levels, slope, rng):
    trait = rng.normal(size=(n, 1, 1))
    logits = 0.5 * rng.normal(size=(d, levels)) + slope * trait * (np.arange(levels) - levels / 2)
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=2).astype(float), trait.ravel()


def test_it_reaches_the_maximum_that_a_general_optimiser_finds():
    X, _ = ratings(400, 5, 2, 1.3, R(0))
    X[R(1).random(X.shape) < 0.1] = np.nan
    grid = np.linspace(-6, 6, 81)

    def loss(theta):
        logits = theta[:5, None] + theta[5:, None] * grid
        joint = (X == 1) @ special.log_expit(logits) + (X == 0) @ special.log_expit(-logits)
        return -special.logsumexp(joint + stats.norm.logpdf(grid) + np.log(0.15), axis=1).sum()

    fit = fit_one_trait(X, ["nominal"] * 5, [2] * 5)
    assert fit.log_density.sum() == pytest.approx(
        -optimize.minimize(loss, np.ones(10)).fun, abs=0.1
    )
    assert fit.n_parameters == 10
    assert fit.bic == pytest.approx(10 * np.log(400) - 2 * fit.log_density.sum())


def test_the_patterns_sum_to_one_and_are_drawn_at_their_rates():
    X, _ = ratings(600, 3, 3, 1.2, R(0))
    X[:, 2] = X[:, 2] > 0
    fit = fit_one_trait(X, ["nominal", "ordinal", "nominal"], [3, 3, 2])
    patterns = np.array(list(itertools.product(range(3), range(3), range(2))), dtype=float)
    chances = np.exp(fit.score(patterns))
    assert fit.has_trait and fit.n_parameters == 4 + 3 + 2
    assert chances.sum() == pytest.approx(1)
    rates = (fit.simulate(20_000, R(1))[:, None] == patterns).all(axis=2).mean(axis=0)
    assert rates == pytest.approx(chances, abs=0.01)


def test_measurements_alone_are_one_factor():
    X = 50 + R(0).normal(size=(500, 1)) * [1, 2, -3] + R(1).normal(size=(500, 3))
    exact = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True)).logpdf(X).sum()
    fit = fit_one_trait(X, ["measurement"] * 3, [0] * 3)  # with three columns, it is saturated
    assert fit.log_density.sum() == pytest.approx(exact, abs=0.5)


def test_counts_follow_the_trait():
    X, trait = ratings(1500, 3, 3, 1.0, R(0))
    X = np.c_[X, R(1).poisson(np.exp(1 + 0.5 * trait))]
    drawn = fit_one_trait(X, ["ordinal"] * 3 + ["count"], [3, 3, 3, 0]).simulate(5000, R(2))
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(X.T), abs=0.07)
    assert drawn[:, 3].var() == pytest.approx(X[:, 3].var(), rel=0.15)


def test_independent_columns_get_no_trait():
    rng = R(0)
    X = np.c_[rng.integers(3, size=300), rng.poisson(4, 300), rng.normal(7, 2, 300)]
    fit = fit_one_trait(X, ["nominal", "count", "measurement"], [3, 0, 0])
    codes = X[:, 0].astype(int)
    exact = np.log(np.bincount(codes) / 300)[codes] + stats.poisson.logpmf(X[:, 1], X[:, 1].mean())
    exact += stats.norm.logpdf(X[:, 2], X[:, 2].mean(), X[:, 2].std())
    assert not fit.has_trait and fit.n_parameters == 5
    assert fit.log_density == pytest.approx(exact)


def test_constant_empty_and_repeated_columns_leave_it_finite():
    X, _ = ratings(60, 2, 3, 1.0, R(0))
    X = np.c_[X, X[:, 0], np.zeros(60), np.full(60, np.nan), np.zeros(60)]
    fit = fit_one_trait(X, ["nominal"] * 5 + ["count"], [3, 3, 3, 1, 2, 0])
    assert np.isfinite(fit.bic) and np.isfinite(fit.simulate(10, R(0))).all()
