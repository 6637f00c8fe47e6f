import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixture.oracles import expect_row
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import betaln, gammaln, log_softmax, logsumexp, softmax
from sklearn.metrics import adjusted_rand_score

from clustervet.errors import InputError
from clustervet.mixture.em import EMRun
from clustervet.mixture.fit import fit_mixture, refit_mixtures, search_mixtures
from clustervet.mixture.model import Mixture
from clustervet.mixture.posterior import Priors
from clustervet.mixture.spec import MixtureSpec
from clustervet.mixture.starts import first_starts, k_means_labels
from clustervet.mixture.table import FitTable
from clustervet.mixture.variational import fit_variational
from clustervet.rows.memory import ArrayRows

MIXED = ["nominal", "measurement", "count", "ordinal", "nominal", "measurement", "count", "ordinal"]
TYPES = [["nominal"] * 6, ["ordinal"] * 5, ["count"] * 4, MIXED]


def classes(types, n_rows, k, seed, missing=0.0, strength=1.5):
    """Rows from `k` latent classes, their labels, and the options that describe the columns."""
    rng = np.random.default_rng(seed)
    labels, columns, n_levels = np.arange(n_rows) % k, [], []
    for j, kind in enumerate(types):
        levels = {"nominal": 2 + j % 3, "ordinal": 3 + j % 3}.get(kind, 0)
        effects = strength * rng.normal(size=(k, max(levels, 1)))[labels]
        if kind == "ordinal":
            effects = effects[:, :1] * np.linspace(-1, 1, levels)
        if levels:
            columns.append((effects + rng.gumbel(size=effects.shape)).argmax(1))
        elif kind == "count":
            columns.append(rng.poisson(3 * np.exp(effects[:, 0] / 2)))
        else:
            columns.append(effects[:, 0] + rng.normal(size=n_rows))
        n_levels.append(levels)
    X = np.column_stack(columns).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    return X, labels, {"types": types, "n_levels": n_levels}


def log_joint(X, fit, types):
    """ln p(row, class), (n, K), cell by cell."""
    logs = np.tile(np.log(fit.weights), (len(X), 1))
    for j, kind in enumerate(types):
        seen, own = ~np.isnan(X[:, j]), fit.column_parameters(j)
        if kind == "count":
            logs[seen] += stats.poisson.logpmf(X[seen, j, None], own[:, 0])
        elif kind != "measurement":
            logs[seen] += np.log(own.T[X[seen, j].astype(int)])
    measured = X[:, np.array(types) == "measurement"]
    for k in range(fit.k if measured.size else 0):
        parameters = fit.means[k], fit.covariances[k], fit.dof, np.zeros(measured.shape[1])
        logs[:, k] += [expect_row(row, *parameters)[0] for row in measured]
    return logs


def adjacent_category_fit(counts):
    """The probabilities (K, levels) that a general optimiser finds for a table of counts."""
    k, levels = counts.shape

    def logs(x):
        return log_softmax(x[:levels] + np.outer(x[levels:], np.arange(levels)), axis=1)

    best = optimize.minimize(lambda x: -(counts * logs(x)).sum(), np.zeros(levels + k), tol=1e-9)
    return np.exp(logs(best.x))


@pytest.mark.parametrize("types", TYPES)
@pytest.mark.parametrize(("k", "missing", "student"), [(3, 0.0, False), (9, 0.2, True)])
def test_a_step_equals_plain_numpy(types, k, missing, student):
    X, labels, options = classes(types, 270, k, 0, missing, strength=0.7)
    weights = np.random.default_rng(1).integers(1, 4, len(X))
    table, spec = FitTable(X, weights, floor=0, **options), MixtureSpec(k, student=student)
    before, after = (fit_mixture(table, spec, start=labels, max_iter=n) for n in (0, 1))
    logs = log_joint(X, before, types)
    posteriors = softmax(logs, axis=1)
    assert_allclose(before.log_joint(X), logs, atol=1e-9)
    assert_allclose(before.log_density(X), logsumexp(logs, axis=1), atol=1e-10)
    assert_allclose(before.responsibilities(X), posteriors, atol=1e-11)
    assert before.log_likelihood == pytest.approx(weights @ logsumexp(logs, axis=1))
    assert_allclose(after.weights, weights @ posteriors / weights.sum())

    imputed = before.impute(X)
    for j, kind in enumerate(types):
        seen, levels = ~np.isnan(X[:, j]), np.arange(options["n_levels"][j])
        own, predicted = (
            posteriors[seen].T * weights[seen],
            posteriors @ before.column_parameters(j),
        )
        counts, fitted = own @ (X[seen, j, None] == levels), after.column_parameters(j)
        if kind == "count":
            assert_allclose(fitted[:, 0], own @ X[seen, j] / own.sum(1))
            assert_allclose(imputed[~seen, j], predicted[~seen, 0])
        elif kind == "nominal":
            assert_allclose(fitted, counts / counts.sum(1, keepdims=True), atol=1e-12)
        elif kind == "ordinal":  # its M-step only approaches the maximum
            assert_allclose(fitted, adjacent_category_fit(counts), atol=0.01)
        if len(levels):
            assert_array_equal(imputed[~seen, j], predicted[~seen].argmax(1))


def test_an_ordinal_fit_converges_to_the_adjacent_category_model():
    X, labels, options = classes(["ordinal"] * 5, 600, 3, 2)
    fit = fit_mixture(FitTable(X, **options), MixtureSpec(3), start=labels, tol=1e-12)
    for j, levels in enumerate(options["n_levels"]):
        counts = fit.responsibilities(X).T @ (X[:, j, None] == np.arange(levels))
        assert_allclose(fit.column_parameters(j), adjacent_category_fit(counts), atol=1e-4)
    assert fit.n_parameters == 2 + sum(levels - 1 + 2 for levels in options["n_levels"])


@pytest.mark.parametrize("types", TYPES)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    seed=st.integers(0, 10_000),
    k=st.integers(2, 5),
    missing=st.sampled_from([0.0, 0.25]),
    pseudo_count=st.sampled_from([0.0, 1.0]),
    tolerance=st.sampled_from([0.0, 1e-9]),
)
def test_the_objective_never_falls(types, seed, k, missing, pseudo_count, tolerance):
    X, _, options = classes(types, 200, 3, seed, missing)
    table, spec = FitTable(X, pseudo_count=pseudo_count, **options), MixtureSpec(k, "EEE")
    objectives = (
        EMRun(table, spec, first_starts(table, spec, 1, seed), tolerance).run(40).objectives
    )
    assert len(objectives) > 3
    assert np.diff(objectives).min() > -1e-8


def test_the_probabilities_of_all_patterns_sum_to_one():
    X, _, options = classes(["nominal", "ordinal", "count", "nominal"], 300, 3, 1, missing=0.1)
    table = FitTable(X, **options)
    patterns = np.array(list(itertools.product(*(range(n or 80) for n in options["n_levels"]))))
    for density in fit_mixture(table, MixtureSpec(3)).density, fit_variational(table, 3).predictive:
        assert np.exp(density.evaluate(patterns, "log_density")).sum() == pytest.approx(1)


def test_simulated_rows_follow_the_model():
    X, labels, options = classes(MIXED, 600, 2, 3)
    fit = fit_mixture(FitTable(X, **options), MixtureSpec(2), start=labels)
    rows, sources = fit.simulate_labelled(40_000, np.random.default_rng(0))
    for k, j in itertools.product(range(2), range(len(MIXED))):
        cells, levels = rows[sources == k, j, None], np.arange(options["n_levels"][j])
        means = (cells == levels if len(levels) else cells).mean(0)
        assert_allclose(means, fit.column_parameters(j)[k], atol=0.02, rtol=0.02)


def test_equal_rows_are_fitted_once_and_streamed_rows_agree():
    X, labels, options = classes(["nominal", "ordinal", "nominal"], 3000, 2, 4, missing=0.1)
    table = FitTable(X, **options)
    assert table.distinct.n_rows == len(np.unique(np.nan_to_num(X, nan=-1), axis=0)) < 100
    start = fit_mixture(table, MixtureSpec(2), start=labels, max_iter=0)
    streamed = FitTable(ArrayRows(X, block_rows=700).transformed(np.copy), **options)
    merged, unmerged = (refit_mixtures(each, [start], 0, 5)[0] for each in (table, streamed))
    assert merged.log_likelihood == pytest.approx(unmerged.log_likelihood, abs=1e-7)
    assert merged.n_rows == 3000


@pytest.mark.parametrize("types", [["nominal"] * 20, ["count"] * 10, MIXED * 2])
def test_the_search_and_the_variational_fit_find_the_classes(types):
    X, labels, options = classes(types, 900, 4, 5, missing=0.05)
    table = FitTable(X, **options)
    best = min(search_mixtures(table, range(1, 7), ["EEI", "VVI"]), key=lambda fit: fit.bic)
    assert best.k == 4
    assert adjusted_rand_score(labels, best.assign(X)) > 0.8
    assert adjusted_rand_score(labels, k_means_labels(table, 4)) > 0.4
    posterior = fit_variational(table, 8, "VVI")
    assert posterior.as_mixture().k == 4
    assert np.diff(posterior.elbos).min() > -1e-7
    assert posterior.simulate(5, np.random.default_rng(0)).shape == (5, len(types))


def test_the_elbo_of_certain_classes_is_their_exact_evidence():
    rng, labels = np.random.default_rng(0), np.arange(100) >= 70
    X = np.c_[rng.integers(0, 3, 100), rng.integers(0, 4, 100), rng.poisson(3 + 400 * labels)] * 1.0
    X[:9, 0] = np.nan
    table = FitTable(X, types=["nominal", "ordinal", "count"])
    fit = fit_variational(
        table, 2, priors=Priors(False, 0.7, level_concentration=0.5, rate_shape=2)
    )
    expected, rate = betaln(70.7, 30.7) - betaln(0.7, 0.7), 2 / table.margins["count"].means[0]
    for rows in X[labels], X[~labels]:
        for j, levels in enumerate([3, 4]):
            counts = (rows[:, j, None] == np.arange(levels)).sum(0)
            expected += (gammaln(counts + 0.5) - gammaln(0.5)).sum()
            expected += gammaln(levels / 2) - gammaln(counts.sum() + levels / 2)
        shape = 2 + rows[:, 2].sum()
        expected += (
            2 * np.log(rate) - gammaln(2) + gammaln(shape) - shape * np.log(rate + len(rows))
        )
        expected -= gammaln(rows[:, 2] + 1).sum()
    assert fit.elbo == pytest.approx(expected, abs=1e-6)


def test_a_pseudo_count_leaves_no_row_impossible():
    X, options = np.repeat([[0.0, 0, 0], [1, 1, 5]], 50, 0), {"types": ["nominal"] * 2 + ["count"]}
    plain, smoothed = (
        fit_mixture(FitTable(X, n_levels=[3, 2, 0], pseudo_count=n, **options), MixtureSpec(2))
        for n in (0, 1)
    )
    odd = [[0, 1, 1], [2, 0, 0]]
    assert plain.log_density(odd).max() < -20 < smoothed.log_density(odd).min()
    assert smoothed.log_likelihood == pytest.approx(smoothed.log_density(X).sum())
    assert_array_equal(plain.log_density([[-1, 7, 0]]), plain.log_density([[np.nan, np.nan, 0]]))


@pytest.mark.parametrize("types", TYPES)
def test_a_model_survives_json_and_pickling(types):
    X, _, options = classes(types, 200, 2, 6, missing=0.1)
    fit = fit_mixture(FitTable(X, **options), MixtureSpec(2))
    expected = fit.log_density(X)
    saved = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    for loaded in Mixture.from_dict(saved), pickle.loads(pickle.dumps(fit)):
        assert_array_equal(loaded.log_density(X), expected)
        assert loaded.icl == fit.icl


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        (0.5, {"types": ["nominal"] * 2}, "Column 1 is categorical"),
        (2, {"types": ["ordinal"] * 2, "n_levels": [2, 2]}, "Column 1 holds the code 2"),
        (-1, {"types": ["count"] * 2}, "Column 1 is a count"),
        (1, {"types": ["nominal"]}, "2 entries"),
        (1, {"types": ["nominal", "text"]}, "Unknown column type"),
        (70_000, {"types": ["nominal"] * 2}, "levels in all"),
    ],
)
def test_bad_input_is_named(cell, options, message):
    with pytest.raises(InputError, match=message):
        fit_mixture(FitTable([[0, 0], [1, 1], [1, cell]], **options), MixtureSpec(1))
