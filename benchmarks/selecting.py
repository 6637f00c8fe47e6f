"""All of `select` and `check`, beside the model search alone of mclust and scikit-learn."""

import shutil
from functools import partial

import pandas as pd
from timed.comparing import bic_loop
from timed.harness import Job, groups, run_r

import clustervet as cv

SIZES = [(500, 2), (500, 8), (5000, 4), (5000, 384), (20_000, 8)]
MOST_MCLUST_CELLS = 100_000


def looped_k(X):
    return bic_loop(X)[1]


def mclust(X):
    return run_r(X, "Mclust(X, verbose = FALSE)", "fit$G")


def beside(name, X, ours, **peers):
    return Job(name, X.shape, ours, peers, lambda found, k: f"K = {found.k}; the peer's is {k}")


def main(table=None):
    has_r = shutil.which("Rscript")
    if table and has_r:
        X = pd.read_csv(table).to_numpy(float)
        yield beside("select, your table", X, partial(cv.select, X), mclust=partial(mclust, X))
    for n, d in SIZES:
        X, labels = groups(n, d, 5)
        peers = {"scikit-learn": partial(looped_k, X)}
        if has_r and X.size <= MOST_MCLUST_CELLS:
            peers["mclust"] = partial(mclust, X)
        yield beside("select", X, partial(cv.select, X), **peers)
        if n == 20_000:
            yield beside("AutoCluster", X, partial(cv.AutoCluster().fit, X))
            yield beside("check", X, partial(cv.check, X, labels))
    X = groups(1_000_000, 8, 5)[0]
    yield beside("select", X[:100_000], partial(cv.select, X[:100_000]))
    fifth = {"scikit-learn, on a fifth": partial(looped_k, X[:200_000])}
    yield beside("select", X, partial(cv.select, X), **fifth)
