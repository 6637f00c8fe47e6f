"""Transforms, projections and ties."""

import numpy as np
import pytest
from scipy import stats

from clustervet.prepare.projection import fit_projection
from clustervet.prepare.rounding import find_resolution
from clustervet.prepare.ties import fill_from_neighbours, spread_ties
from clustervet.prepare.transforms import unskewing

R = np.random.default_rng


def test_only_skewed_columns_are_bent_and_all_come_back():
    Z = R(0).normal(size=(2000, 3))
    X = np.c_[Z[:, 0], 7 + np.exp(Z[:, 1]), -np.exp(Z[:, 2])]
    transform = unskewing(X, np.ones(3, bool))
    assert (transform.curvature > 0).tolist() == [False, True, True]
    assert np.abs(stats.skew(transform.apply(X))).max() < 0.3
    slopes = np.log(np.abs(transform.apply(X + 1e-7) - transform.apply(X)) / 1e-7).sum(axis=1)
    assert transform.log_slopes(X) == pytest.approx(slopes, abs=1e-3)
    assert transform.invert(transform.apply(X)) == pytest.approx(X)


def test_a_projection_finds_the_planted_rank_and_fills_from_it():
    signal = R(0).normal(size=(600, 4)) @ R(1).normal(size=(4, 60))
    X = signal + R(2).normal(size=signal.shape)
    projection = fit_projection(X - X.mean(axis=0))
    assert len(projection.variances) == 6  # and two to spare
    assert projection.residual_variance == pytest.approx(1, abs=0.05)
    holed = np.where(np.arange(60) < 10, np.nan, X - X.mean(axis=0))
    assert np.corrcoef(projection.fill(holed)[:, 0], signal[:, 0])[0, 1] > 0.95


def test_ties_are_spread_within_their_intervals():
    exact = R(0).normal(size=(3000, 1))
    X = np.round(exact * 2) / 2
    steps = find_resolution(X).steps
    spread = spread_ties(X, steps, [], R(1))
    assert steps == [0.5]
    assert np.abs(spread - X).max() <= 0.25
    assert stats.ks_2samp(spread[:, 0], exact[:, 0]).statistic < 0.02


def test_filled_cells_stay_in_their_group_and_make_no_ties():
    labels = np.arange(400) % 2
    X = R(0).normal(size=(400, 2)) + 20 * labels[:, None]
    X[:200, 1] = np.nan
    filled = fill_from_neighbours(X, R(1))[:, 1]
    assert ((filled > 10) == labels).all()
    assert len(set(filled)) == 400
