import numpy as np
import pytest
from mixture.oracles import BLOBS, tilted_groups
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import betaln, gammaln, multigammaln

from clustervet.errors import InputError
from clustervet.mixture.posterior import Priors
from clustervet.mixture.table import FitTable
from clustervet.mixture.variational import CONJUGATE_SHAPES, fit_variational


def evidence(groups, shape, mean, precision, dof, scale):
    """The exact log marginal likelihood of rows whose groups are known."""
    d = len(mean)

    def wishart(scatter, n_rows, dof, scale):
        size = len(scale)
        gammas = multigammaln((dof + n_rows) / 2, size) - multigammaln(dof / 2, size)
        before, after = np.linalg.slogdet([scale, scale + scatter])[1]
        return gammas + (dof * before - (dof + n_rows) * after - n_rows * size * np.log(np.pi)) / 2

    total, parts = 0.0, []
    for rows in groups:
        n, shift = len(rows), rows.mean(0) - mean
        scatter = n * np.cov(rows.T, ddof=0) + precision * n / (precision + n) * np.outer(
            shift, shift
        )
        parts.append((scatter, n))
        total += d / 2 * np.log(precision / (precision + n))
    if shape == "EEE":
        parts = [tuple(map(sum, zip(*parts, strict=True)))]
    for scatter, n in parts:
        if shape == "VVI":
            total += sum(wishart(scatter[j, j], n, dof, scale[j, j][None, None]) for j in range(d))
        elif shape == "VII":
            total += wishart(scatter.trace(), n * d, dof * d, scale.trace()[None, None])
        else:
            total += wishart(scatter, n, dof, scale)
    return total


@pytest.mark.parametrize("shape", CONJUGATE_SHAPES)
@pytest.mark.parametrize("process", [False, True])
def test_the_elbo_of_certain_groups_is_their_exact_evidence(shape, process):
    rng = np.random.default_rng(0)
    groups = [rng.normal(size=(70, 3)), rng.normal(size=(30, 3)) + 40]
    wishart = (np.array([10.0, 20, 30]), 1e-3, 4.5, np.eye(3) + 0.3)
    priors = Priors(process, 0.7, True, wishart[1], wishart[0], *wishart[2:])
    fit = fit_variational(FitTable(np.vstack(groups), floor=0), 2, shape, priors)
    partition = (
        betaln(71, 30.7) - betaln(1, 0.7) if process else betaln(70.7, 30.7) - betaln(0.7, 0.7)
    )
    expected = evidence(groups, shape, *wishart)
    assert fit.elbo == pytest.approx(expected + partition, abs=1e-7)
    penalties = fit.terms["assignments_penalty"] + fit.terms["weights_penalty"]
    assert penalties == pytest.approx(-partition)

    # The predictive density of a row is the evidence that it adds.
    row = np.array([[0.5, -1.0, 2.0]])
    added = evidence([np.r_[groups[0], row], groups[1]], shape, *wishart) - expected
    predicted = fit.predictive.evaluate(row, "log_density")[0]
    assert predicted == pytest.approx(added + np.log(fit.weights.max()), abs=1e-6)


def test_the_weights_only_elbo_matches_its_definition():
    X, _ = tilted_groups(200, 2, 3, seed=1, separation=1.5)
    fit = fit_variational(X, 3, priors=Priors(False, 2.0, full=False), tol=1e-12)
    posteriors, point = fit.assignment.evaluate(X, "responsibilities"), fit.point
    logs = [
        stats.multivariate_normal(*part).logpdf(X)
        for part in zip(point.means, point.covariances, strict=True)
    ]
    counts = posteriors.sum(0)
    log_prior = gammaln(6) - gammaln(206) + (gammaln(2 + counts) - gammaln(2)).sum()
    assert fit.terms["fit"] == pytest.approx((posteriors * np.transpose(logs)).sum())
    assert fit.elbo == pytest.approx(
        fit.terms["fit"] + log_prior + stats.entropy(posteriors.T).sum()
    )
    assert fit.terms["gaussians_penalty"] == 0


@pytest.mark.parametrize("shape", CONJUGATE_SHAPES)
@pytest.mark.parametrize("process", [False, True])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("tol", [0.0, 1e-7])
def test_the_elbo_never_falls(shape, process, full, tol):
    X, _ = tilted_groups(300, 3, 3, seed=2, missing=0.1)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    priors = Priors(process, full=full)
    fit = fit_variational(X, 6, shape, priors, weights=weights, tol=tol, max_iter=150)
    assert len(fit.elbos) > 5
    assert np.diff(fit.elbos).min() > -1e-8
    assert fit.elbos[-1] == fit.elbo


@pytest.mark.parametrize("process", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_pruning_leaves_the_true_components(process, seed):
    X, _ = tilted_groups(2000, 3, 4, seed, separation=6)
    fit = fit_variational(X, 15, priors=Priors(process), seed=seed)
    assert fit.as_mixture().k == 4
    assert fit.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("shape", CONJUGATE_SHAPES)
def test_draws_follow_the_posterior(shape):
    fit, rng = fit_variational(BLOBS[::10], 2, shape), np.random.default_rng(0)
    draws = [fit.draw(rng) for _ in range(1500)]
    live = fit.weights.argmax()
    precisions = np.linalg.inv([draw.covariances[live] for draw in draws])
    expected = np.linalg.inv(fit.point.covariances[live])
    assert_allclose(precisions.mean(0), expected, atol=0.03 * expected.max())
    assert_allclose(np.mean([draw.weights for draw in draws], axis=0), fit.weights, atol=0.01)
    row = fit.point.means[[live]] + 1
    averaged = np.mean([np.exp(draw.log_density(row)) for draw in draws])
    assert averaged == pytest.approx(
        np.exp(fit.predictive.evaluate(row, "log_density")[0]), rel=0.04
    )


def test_shapes_without_a_conjugate_prior_need_the_weights_variant():
    with pytest.raises(InputError, match="conjugate"):
        fit_variational(BLOBS, 3, "VEV")
    assert fit_variational(BLOBS, 3, "VEV", Priors(full=False)).as_mixture().k == 3
