"""Latent class fits, beside StepMix and poLCA."""

import shutil
import subprocess
from functools import cache, partial

import numpy as np
import pandas as pd
from stepmix import StepMix

import clustervet as cv
from timed.harness import Job, run_r

CLASSES, ITEMS, LEVELS = 5, 20, 4
MOST_POLCA_ROWS = 20_000


def latent_classes():
    """Whole fits with each program's defaults. The result is our gain in log-likelihood."""
    ours = cv.LatentClassAnalysis(CLASSES, random_state=0)
    for n in (200, 20_000, 1_000_000):
        X = _answers(n)[0]
        frame = pd.DataFrame(X).add_prefix("q")
        peers = {"StepMix": partial(_stepmix, X, "categorical")}
        fit = partial(_log_likelihood, ours, frame)
        yield Job("items", X.shape, fit, peers, _gain)
        if n <= MOST_POLCA_ROWS and _has_polca():
            yield Job("items", X.shape, fit, {"poLCA": partial(_polca, X)}, _gain)
    for n in (200, 20_000):
        X, labels = _answers(n)
        rng = np.random.default_rng(1)
        X = np.c_[X[:, :10], rng.normal(size=(CLASSES, 10))[labels] + rng.normal(size=(n, 10))]
        measurement = {
            "items": {"model": "categorical", "n_columns": 10},
            "measurements": {"model": "gaussian_diag", "n_columns": 10},
        }
        fit = partial(_log_likelihood, ours, pd.DataFrame(X).add_prefix("q"))
        peers = {"StepMix": partial(_stepmix, X, measurement)}
        yield Job("10 items, 10 measurements", X.shape, fit, peers, _gain)


def _answers(n):
    """Codes from 0, and each row's class."""
    rng = np.random.default_rng(0)
    bounds = rng.dirichlet(np.full(LEVELS, 2.0), (ITEMS, CLASSES)).cumsum(axis=2)[..., :-1]
    labels = rng.integers(CLASSES, size=n)
    return np.column_stack([(rng.random((n, 1)) > item[labels]).sum(1) for item in bounds]), labels


def _log_likelihood(model, frame):
    return model.fit(frame).log_likelihood_


def _stepmix(X, measurement):
    model = StepMix(CLASSES, measurement=measurement, random_state=0, verbose=0, progress_bar=0)
    return model.fit(X).lower_bound_ * len(X)


def _polca(X):
    items = ", ".join(f"V{j + 1}" for j in range(X.shape[1]))
    call = f"poLCA(cbind({items}) ~ 1, X, nclass = {CLASSES}, verbose = FALSE, calc.se = FALSE)"
    return run_r(X + 1, call, 'sprintf("%.4f", fit$llik)', library="poLCA")


@cache
def _has_polca():
    script = ["Rscript", "-e", "library(poLCA)"]
    return shutil.which("Rscript") and not subprocess.run(script, capture_output=True).returncode


def _gain(ours, theirs):
    return f"{ours - float(theirs):+.4f}"
