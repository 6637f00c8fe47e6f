"""`compare_mixtures` and the bootstraps, beside mclust and a loop over scikit-learn."""

import subprocess
from functools import partial

import numpy as np
import pandas as pd
import sklearn.mixture

import clustervet as cv
from timed.harness import Job, groups, run_r

FOUR_TYPES = ["spherical", "diag", "tied", "full"]


def comparing(table=None):
    """`table` is a CSV of numbers, for the grid of 14 shapes, besides the generated ones."""
    grids = [groups(500, 2, 3)[0], groups(500, 16, 3)[0]]
    grids.append(pd.read_csv(table).to_numpy(float) if table else groups(9000, 4, 5)[0])
    for X in grids:
        mclust = partial(run_r, X, "Mclust(X, verbose = FALSE)", "-fit$bic")
        ours = partial(cv.compare_mixtures, X)
        yield Job("14 shapes, K = 1…9", X.shape, ours, {"mclust": mclust}, _best_bics)
    for X in (groups(500, 2, 3)[0], groups(20_000, 8, 5)[0]):
        ours = partial(cv.compare_mixtures, X, covariance_types=FOUR_TYPES)
        yield Job(
            "4 shapes, K = 1…9",
            X.shape,
            ours,
            {"scikit-learn": lambda X=X: bic_loop(X)[0]},
            _best_bics,
        )

    export = "write.table(faithful, row.names = FALSE, col.names = FALSE)"
    X = np.loadtxt(subprocess.check_output(["Rscript", "-e", export], text=True).splitlines())
    call = 'mclustBootstrapLRT(X, "VVV", nboot = 999, maxG = 2, verbose = FALSE)'
    yield Job(
        "ratio tests, 999 replicates",
        X.shape,
        partial(cv.compare_mixtures, X, range(1, 4), "VVV", bootstrap=999),
        {"mclust": partial(run_r, X, call, "round(fit$obs, 1)")},
        lambda ours, theirs: "statistics {:.1f} {:.1f} against ".format(*ours["lrt"][1:]) + theirs,
    )
    fit = 'model <- Mclust(X, 2, "VVV", verbose = FALSE)'
    mclust = partial(run_r, X, "MclustBootstrap(model, nboot = 999, verbose = FALSE)", "0", fit)
    ours = partial(cv.GaussianMixture(2, random_state=0).fit(X).bootstrap_intervals, X)
    yield Job("intervals, 999 resamples", X.shape, ours, {"mclust": mclust})


def bic_loop(X):
    """The best BIC of the usual loop over four covariance types and K from 1 to 9, and its K."""
    model = partial(sklearn.mixture.GaussianMixture, random_state=0)
    return min(
        (model(k, covariance_type=kind).fit(X).bic(X), k)
        for kind in FOUR_TYPES
        for k in range(1, 10)
    )


def _best_bics(ours, theirs):
    return f"BIC {ours.best.bic:,.1f} against {float(theirs):,.1f}"
