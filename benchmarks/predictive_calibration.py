"""How often the predictive check fails right models, and wrong ones.

python benchmarks/predictive_calibration.py [--tables 100] [--peer] [--only WORD]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import sklearn.mixture
from sklearn.datasets import make_moons

import clustervet as cv


def mixture(rng, n, d, k, apart=3.0, degrees=None):
    """Rows from a mixture whose weights, means and covariances are drawn afresh."""
    labels = rng.choice(k, n, p=rng.dirichlet(np.full(k, 5.0)))
    factors = np.eye(d) + rng.normal(size=(k, d, d)) * 0.5 / np.sqrt(d)
    rows = np.einsum("nij,nj->ni", factors[labels], rng.normal(size=(n, d)))
    if degrees:
        rows /= np.sqrt(rng.chisquare(degrees, (n, 1)) / degrees)
    return rows + apart * rng.normal(size=(k, d))[labels]


def with_holes(rng, n, d, k):
    rows = mixture(rng, n, d, k)
    return np.where(rng.random(rows.shape) < 0.1, np.nan, rows)


def with_tight_group(rng, n):
    rows = rng.normal(size=(n, 3))
    rows[: n // 25] = rng.normal([1.5, -1.5, 1.5], 0.15, (n // 25, 3))
    return rows


def items(rng, n, d, k, levels=3, copied=0.0):
    """Answers from latent classes. In a share of the rows, the last item repeats the first."""
    chances = rng.dirichlet(np.ones(levels), (k, d))[rng.integers(k, size=n)]
    codes = (rng.random((n, d, 1)) > chances.cumsum(axis=2)).sum(axis=2)
    codes[:, -1] = np.where(rng.random(n) < copied, codes[:, 0], codes[:, -1])
    return codes


def cases(home):
    """(right family?, table, model, a function of a generator that draws the table, estimator)."""
    gaussian = home.GaussianMixture
    sizes = [(400, 1, 1), (400, 2, 1), (400, 2, 2), (400, 2, 3), (100, 2, 3), (40, 2, 1)]
    sizes += [(400, 5, 3), (400, 20, 2), (200, 50, 1), (1000, 2, 8), (5000, 4, 3)]
    for n, d, k in sizes:
        yield True, f"{n:,} × {d}, K={k}", "same", partial(mixture, n=n, d=d, k=k), gaussian(k)
    plain = partial(mixture, n=400, d=2, k=3)
    yield True, "400 × 2, K=3, overlapping", "same", partial(plain, apart=1), gaussian(3)
    yield True, "400 × 2, K=3, rounded", "same", lambda rng: plain(rng).round(1), gaussian(3)
    yield True, "400 × 2, K=3", "K=6", plain, gaussian(6)
    yield True, "400 × 2, K=3", "variational", plain, home.BayesianGaussianMixture(n_components=3)
    weak = home.BayesianGaussianMixture(
        n_components=3, mean_precision_prior=0.01, covariance_prior=np.eye(2)
    )
    yield True, "400 × 2, K=3", "variational, weak prior", plain, weak
    if home is cv:
        holes = partial(with_holes, n=400, d=4, k=2)
        yield True, "400 × 4, K=2, 10% missing", "same", holes, gaussian(2)
        student = partial(plain, k=2, degrees=4)
        yield True, "400 × 2, K=2, Student-t", "same", student, cv.StudentMixture(2)
        for n, d, k in [(200, 6, 2), (1000, 20, 3)]:
            classes, draw = (
                cv.LatentClassAnalysis(k, types="nominal"),
                partial(items, n=n, d=d, k=k),
            )
            yield True, f"{n:,} × {d} items, K={k}", "same", draw, classes
        yield (
            False,
            "1,000 × 20 items, one copied in 25%",
            "K=3",
            partial(draw, copied=0.25),
            classes,
        )

    def moons(rng):
        return make_moons(400, noise=0.06, random_state=rng.integers(2**31))[0]

    yield False, "400 × 2, two moons", "K=2", moons, gaussian(2)
    for d in (1, 2, 5):
        heavy = partial(mixture, n=400, d=d, k=1, degrees=3)
        yield False, f"400 × {d}, Student-t (3)", "K=1", heavy, gaussian(1)
    for d, sigma in [(1, 1), (2, 1), (2, 0.5)]:
        skewed = partial(np.random.Generator.lognormal, sigma=sigma, size=(400, d))
        yield False, f"400 × {d}, log-normal (σ={sigma})", "K=1", skewed, gaussian(1)
    diagonal = gaussian(1, covariance_type="diag")
    yield False, "400 × 4, correlated", "K=1, diagonal", partial(plain, d=4, k=1), diagonal
    tight = partial(with_tight_group, n=1000)
    yield False, "1,000 × 3, 4% in a tight group", "K=1", tight, gaussian(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--peer", action="store_true", help="check scikit-learn's mixtures")
    parser.add_argument("--only", default="", help="only the tables whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # fits that stop short of convergence count like any other
    print("| Family | Table | Model | Fail at 5% | Serious |\n|---|---|---|---|---|")
    for right, table, model, draw, estimator in cases(sklearn.mixture if options.peer else cv):
        if options.only in table:
            checks = [
                cv.predictive_check(estimator, draw(np.random.default_rng([1, s])), s)
                for s in range(options.tables)
            ]
            failed, serious = np.mean([(not c.passed, c.severity == "serious") for c in checks], 0)
            family = "right" if right else "wrong"
            print(f"| {family} | {table} | {model} | {failed:.1%} | {serious:.1%} |")


if __name__ == "__main__":
    main()
