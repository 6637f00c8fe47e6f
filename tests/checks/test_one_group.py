"""The one-group model, against the true densities that SciPy knows."""

import numpy as np
import pytest
from scipy import stats

from clustervet.checks.one_group import fit_one_group

R = np.random.default_rng
TRUTHS = [
    stats.norm(),
    stats.uniform(),
    stats.expon(),
    stats.lognorm(0.8),
    stats.t(3),
    stats.beta(2, 5),
    stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]),
    stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 1]], df=5),
]


@pytest.mark.parametrize("truth", TRUTHS)
def test_it_comes_close_to_the_true_density(truth):
    X = truth.rvs(3000, random_state=0)
    fit = fit_one_group(X.reshape(3000, -1))
    assert fit.log_density.mean() == pytest.approx(truth.logpdf(X).mean(), abs=0.012)


def test_it_follows_a_bend():
    x, noise = R(0).normal(size=(2, 3000))
    fit = fit_one_group(np.c_[noise + 0.6 * x**2, x])
    exact = stats.norm.logpdf([x, noise]).sum(axis=0)
    assert fit.log_density.mean() == pytest.approx(exact.mean(), abs=0.01)
    drawn = fit.simulate(3000, R(1))
    assert np.polyfit(drawn[:, 1], drawn[:, 0], 2)[0] == pytest.approx(0.6, abs=0.05)


def test_its_tables_keep_margins_and_dependence():
    X = np.exp(TRUTHS[6].rvs(3000, random_state=0))
    drawn = fit_one_group(X).simulate(3000, R(0))
    assert stats.ks_2samp(X[:, 0], drawn[:, 0]).statistic < 0.04
    assert stats.spearmanr(drawn)[0] == pytest.approx(stats.spearmanr(X)[0], abs=0.03)


def test_its_tables_fill_a_gap():
    X = R(0).uniform(0.1, 1, (3000, 1)) * R(1).choice([-1, 1], (3000, 1))
    assert np.mean(np.abs(fit_one_group(X).simulate(3000, R(0))) < 0.1) > 0.07
