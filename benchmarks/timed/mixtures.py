"""Fitting and using one mixture, beside scikit-learn and gmmx."""

from functools import partial

import gmmx
import jax.numpy as jnp
import numpy as np
import sklearn.mixture

import clustervet as cv
from timed.harness import Job, best_time, figure, groups, header, row

SIZES = [  # rows, columns, groups
    *[(500, 2, 3), (500, 8, 4), (500, 16, 3)],
    *[(20_000, 2, 8), (20_000, 8, 8), (20_000, 16, 8), (20_000, 384, 4)],
    *[(1_000_000, 2, 8), (1_000_000, 8, 8)],
]
CORNERS = [(500, 2, 3), (20_000, 8, 8), (20_000, 384, 4), (1_000_000, 8, 8)]
NEW_ROWS = 20_000
GMMX_COLUMNS = 64  # at 384 it was slower than scikit-learn, or never returned


def iteration():
    """One EM iteration, from one start: the time of a longer fit less that of a shorter one."""
    header("Table", "K", "ms", "scikit-learn ms", "Ratio", "gmmx ms", "Ratio")
    for n, d, k in [(100_000, 2, 8), (100_000, 8, 8), (50_000, 16, 16), (10_000, 64, 10)]:
        # Overlapping groups, so that no row's share in any component can be skipped.
        X = groups(n, d, k)[0] + np.random.default_rng(0).normal(0, 10, (n, d))
        start = X[:k], np.array([np.cov(X.T)] * k), np.full(k, 1 / k)
        ours = _from_start(cv.GaussianMixture, X, *start)
        theirs = _from_start(sklearn.mixture.GaussianMixture, X, *start)
        np.testing.assert_allclose(ours(3).means_, theirs(3).means_, atol=1e-4)
        own = _each_step(ours, 40)
        cells = [figure(own)]
        for other in (_each_step(theirs, 6), _each_step(_gmmx_from_start(X, *start), 10)):
            cells += [figure(other), f"{figure(other / own)}×"]
        row(f"{n:,} × {d}", str(k), *cells)


def _from_start(kind, X, means, covariances, weights):
    start = {
        "means_init": means,
        "precisions_init": np.linalg.inv(covariances),
        "weights_init": weights,
    }
    options = {"tol": 0, "reg_covar": 1e-6, "init_params": "random_from_data", **start}
    return lambda steps: kind(len(means), max_iter=steps, **options).fit(X)


def _gmmx_from_start(*arrays):
    X, *start = (jnp.asarray(part, "float32") for part in arrays)
    model = gmmx.GaussianMixtureModelJax.from_squeezed(*start)

    def fit(steps):
        result = gmmx.EMFitter(max_iter=steps, tol=0.0).fit(X, model)
        assert result.n_iter == steps

    return fit


def _each_step(fit, steps):
    fit(1), fit(1 + steps)  # compile
    longer, shorter = (best_time(partial(fit, count)).seconds for count in (1 + steps, 1))
    return 1e3 * (longer - shorter) / steps


def fits():
    """Whole fits by EM. A small job is the mean over five tables, as each takes its own course."""
    for n, d, k in SIZES:
        tables = _tables(n, d, k)
        kinds = {"full": {}, "diagonal": {"covariance_type": "diag"}}
        for name, options in list(kinds.items())[: 1 + ((n, d, k) in CORNERS)]:
            peers = {"scikit-learn": partial(sklearn.mixture.GaussianMixture, k, **options)}
            if not options and d <= GMMX_COLUMNS:
                peers["gmmx"] = partial(gmmx.GaussianMixtureSKLearn, k)
            yield _fit_job(name, partial(cv.GaussianMixture, k, **options), peers, tables, tables)
        if d <= 16:
            ours = partial(cv.GaussianMixture, k, tol=1e-3)
            peers = {"scikit-learn": partial(sklearn.mixture.GaussianMixture, k)}
            yield _fit_job("full, both at tol=1e-3", ours, peers, tables, tables)
        if (n, d, k) in CORNERS[:2]:
            converged = partial(sklearn.mixture.GaussianMixture, k, tol=1e-6, max_iter=1000)
            ours, peers = partial(cv.GaussianMixture, k), {"scikit-learn": converged}
            yield _fit_job("full, both at tol=1e-6", ours, peers, tables, tables)


def variational():
    """Whole variational fits, with three spare components. The gain is on new rows."""
    for n, d, k in [*SIZES[:-2], (200_000, 8, 8), SIZES[-1]]:
        both = _tables(n, d, k, NEW_ROWS)[: 5 if n == 500 else 1]
        name, kind = ("diagonal", "diag") if d > 100 else ("full", "full")
        ours, theirs = (
            partial(library.BayesianGaussianMixture, n_components=k + 3, covariance_type=kind)
            for library in (cv, sklearn.mixture)
        )
        tables, new = [X[:n] for X in both], [X[n:] for X in both]
        peers = {"scikit-learn": theirs} if n < 10**6 else {}  # it would take minutes
        yield _fit_job(name, ours, peers, tables, new)


def _tables(n, d, k, more_rows=0):
    return [groups(n + more_rows, d, k, seed)[0] for seed in range(5 if n * d < 10**6 else 1)]


def _fit_job(name, ours, peers, tables, scored):
    def fit_all(make):
        return lambda: [make(random_state=0).fit(X) for X in tables]

    def gain(own, others):
        triples = zip(own, others, scored, strict=True)
        return f"{np.mean([_score(a, X) - _score(b, X) for a, b, X in triples]):+.4f}"

    peers = {peer: fit_all(make) for peer, make in peers.items()}
    return Job(name, tables[0].shape, fit_all(ours), peers, gain, len(tables))


def _score(model, X):
    """The mean log-density at a fit's point estimates: one yardstick for every library."""
    point = cv.GaussianMixture(covariance_type=model.covariance_type)
    for name in ("weights_", "means_", "covariances_"):
        setattr(point, name, np.asarray(getattr(model, name), np.float64))
    point.weights_ = point.weights_ / point.weights_.sum()
    return point.score(X)


def extensions():
    """Fits that no peer makes, beside scikit-learn's plain fit to the complete table."""
    for n, d, k in CORNERS:
        X = groups(n, d, k)[0]
        incomplete = np.where(np.random.default_rng(0).random(X.shape) < 0.4 / d, np.nan, X)
        plain = partial(sklearn.mixture.GaussianMixture(k, random_state=0).fit, X)
        model = cv.GaussianMixture(k, random_state=0)
        for name, ours in {
            "row weights": partial(model.fit, X, sample_weight=1.0 + np.arange(n) % 3),
            "missing cells in a third of the rows": partial(model.fit, incomplete),
            "Student-t": partial(cv.StudentMixture(k, random_state=0).fit, X),
            "noise component": partial(cv.GaussianMixture(k, noise=True, random_state=0).fit, X),
        }.items():
            yield Job(name, X.shape, ours, {"scikit-learn": plain})


def using():
    """A fitted model's methods."""
    for n, d, k in CORNERS:
        X = groups(n, d, k)[0]
        makers = {"scikit-learn": sklearn.mixture.GaussianMixture}
        if d <= GMMX_COLUMNS:
            makers["gmmx"] = gmmx.GaussianMixtureSKLearn
        for kind in ["full", "diag"] if d > 100 else ["full"]:
            ours, *others = (
                make(k, covariance_type=kind, random_state=0).fit(X[:20_000])
                for make in (cv.GaussianMixture, *makers.values())
            )
            for method, given in {
                "predict": X,
                "predict_proba": X,
                "score": X,
                "sample": n,
            }.items():
                calls = [partial(_finished, getattr(model, method), given) for model in others]
                peers = dict(zip(makers, calls, strict=True))
                yield Job(
                    f"{method}, {kind}", X.shape, partial(getattr(ours, method), given), peers
                )


def _finished(method, given):
    """JAX returns before it has the result."""
    result = method(given)
    return result.block_until_ready() if hasattr(result, "block_until_ready") else result
