"""Time the mixtures beside scikit-learn, gmmx and mclust.

python benchmarks/mixtures.py [iteration] [fits] [methods] [memory] [mclust [--table FILE.csv]]

With no part named, it runs `iteration`. gmmx comes with the `bench` extra; mclust needs Rscript.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import mixture as peer

import clustervet as cv


def groups(n, d, k, separation=3.0):
    """Tilted groups, about as far apart in any number of columns. Made in place, to save memory."""
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((n, d)), rng.integers(k, size=n, dtype=np.uint8)
    for label in range(k):
        root = np.eye(d) + rng.normal(size=(d, d)) * 0.3 / d**0.5
        X[labels == label] = (
            X[labels == label] @ root + rng.normal(size=d) * separation * (2 / d) ** 0.25
        )
    return X


def best_time(function, budget=1.0):
    """The value, and the least time of as many runs as fit in `budget` seconds."""
    times = []
    while sum(times) < budget and len(times) < 30:
        start = time.perf_counter()
        value = function()
        times.append(time.perf_counter() - start)
    return value, min(times)


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def iteration():
    """One EM iteration, from one start: the time of a longer fit less that of a shorter one."""
    header("Rows", "Columns", "K", "Ours (ms)", "scikit-learn (ms)", "Ratio", "gmmx (ms)", "Ratio")
    for n, d, k in [(100_000, 2, 8), (100_000, 8, 8), (50_000, 16, 16), (10_000, 64, 10)]:
        X = groups(n, d, k)
        weights, means, matrices = np.full(k, 1 / k), X[:k], np.array([np.eye(d) * d] * k)
        start = {
            "weights_init": weights,
            "means_init": means,
            "precisions_init": np.linalg.inv(matrices),
        }

        def estimator(kind, X=X, k=k, start=start):
            options = {"tol": 0, "reg_covar": 1e-6, "init_params": "random_from_data", **start}
            return lambda steps: kind(k, max_iter=steps, **options).fit(X)

        def each(fit, steps):
            fit(1), fit(1 + steps)  # compile
            return (
                1e3
                * (best_time(lambda: fit(1 + steps))[1] - best_time(lambda: fit(1), 0.3)[1])
                / steps
            )

        ours, theirs = estimator(cv.GaussianMixture), estimator(peer.GaussianMixture)
        np.testing.assert_allclose(ours(3).means_, theirs(3).means_, atol=1e-4)
        own, other, jax = each(ours, 40), each(theirs, 6), np.nan
        if find_spec("gmmx"):
            jax = each(gmmx_fit(X, weights, means, matrices), 10)
        cells = (
            f"{own:.2f}",
            f"{other:.1f}",
            f"{other / own:.0f}×",
            f"{jax:.1f}",
            f"{jax / own:.1f}×",
        )
        row(f"{n:,}", str(d), str(k), *cells)


def gmmx_fit(X, weights, means, covariances):
    import gmmx
    import jax.numpy as jnp

    X, *start = (jnp.asarray(part, "float32") for part in (X, means, covariances, weights))
    model = gmmx.GaussianMixtureModelJax.from_squeezed(*start)
    return lambda steps: gmmx.EMFitter(max_iter=steps, tol=0.0).fit(X, model).log_likelihood.item()


def fits():
    """Whole fits, beside scikit-learn's with its defaults, which stop early, and run to the end.

    The gain is in log-likelihood a row: on the rows fitted for EM, and on new rows for variational
    fits, which give up training likelihood on purpose.
    """
    header(
        "Model",
        "Rows",
        "Columns",
        "K",
        "Ours (ms)",
        "Ratio, defaults",
        "Gain",
        "Ratio, tol=1e-6",
        "Gain",
    )
    sizes = [
        (500, 2, 3),
        (500, 8, 4),
        (500, 16, 3),
        (20_000, 2, 8),
        (20_000, 16, 8),
        (200_000, 8, 8),
    ]
    for name, spare in [("GaussianMixture", 0), ("BayesianGaussianMixture", 3)]:
        for n, d, k in sizes[: -1 if spare else None]:
            X, new = np.split(groups(n + 20_000, d, k), [n])
            scored, options = new if spare else X, {"n_components": k + spare, "random_state": 0}
            model = getattr(cv, name)(**options).fit(X)
            own, cells = best_time(partial(model.fit, X))[1], []
            for tight in [{}, {"tol": 1e-6, "max_iter": 1000}][: 1 if spare and n > 500 else 2]:
                other, seconds = best_time(partial(getattr(peer, name)(**options, **tight).fit, X))
                gain = plug_in_score(model, scored) - plug_in_score(other, scored)
                cells += [f"{seconds / own:.1f}×", f"{gain:+.4f}"]
            row(name, f"{n:,}", str(d), str(k + spare), f"{1e3 * own:.2f}", *[*cells, "–", "–"][:4])


def plug_in_score(model, X):
    """The mean log-density at a fit's point estimates: one yardstick for both libraries."""
    point = cv.GaussianMixture()
    point.weights_, point.means_, point.covariances_ = (
        model.weights_,
        model.means_,
        model.covariances_,
    )
    return point.score(X)


def methods():
    """Using a fitted model, and the fits that scikit-learn cannot do, beside its plain one."""

    def compare(job, X, ours, theirs):
        own, other = (1e3 * best_time(function, 0.2)[1] for function in (ours, theirs))
        row(
            job, f"{len(X):,}", str(X.shape[1]), f"{own:.2f}", f"{other:.2f}", f"{other / own:.1f}×"
        )

    header("Job", "Rows", "Columns", "Ours (ms)", "scikit-learn (ms)", "Ratio")
    for n, d, k in [(500, 2, 3), (20_000, 8, 8), (1_000_000, 8, 8), (5_000, 384, 4)]:
        X = groups(n, d, k)
        for kind in ["diag", "full"]:
            options = {"covariance_type": kind, "random_state": 0}
            pair = [library.GaussianMixture(k, **options).fit(X[:20_000]) for library in (cv, peer)]
            for name, given in [("predict", X), ("predict_proba", X), ("score", X), ("sample", n)]:
                compare(
                    f"{name}, {kind}", X, *(partial(getattr(model, name), given) for model in pair)
                )
            if n <= 20_000:
                compare(f"fit, {kind}", X, *(partial(model.fit, X) for model in pair))
        if n <= 20_000:
            ours, theirs = pair[0].fit, partial(pair[1].fit, X)
            gapped = np.where(np.random.default_rng(0).random(X.shape) < 0.4 / d, np.nan, X)
            compare("fit, weights", X, partial(ours, X, None, 1.0 + np.arange(n) % 3), theirs)
            compare("fit, gaps in a third of the rows", X, partial(ours, gapped), theirs)
            compare(
                "fit, Student-t", X, partial(cv.StudentMixture(k, random_state=0).fit, X), theirs
            )


def memory():
    """The peak resident size of a fresh process, libraries and data included."""
    header("Rows", "Columns", "K", "Fit (s)", "Data (MB)", "Peak (MB)", "Ratio")
    subprocess.run([sys.executable, __file__, "--peak"], check=True)


def peak():
    X = groups(5_000_000, 8, 16)
    _, seconds = best_time(lambda: cv.GaussianMixture(16, random_state=0).fit(X), 1e-9)
    most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    row(
        "5,000,000",
        "8",
        "16",
        f"{seconds:.1f}",
        f"{X.nbytes / 1e6:.0f}",
        f"{most / 1e6:.0f}",
        f"{most / X.nbytes:.2f}×",
    )


def run_r(X, call, result):
    """The seconds that `call` takes on the table X, and `result`, as text."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "X.csv"), X, delimiter=",")
        script = f"""
            suppressMessages(library(mclust))
            set.seed(0)
            X <- read.csv("X.csv", header = FALSE)
            cat(system.time(fit <- {call})[[3]], {result})"""
        output = subprocess.check_output(["Rscript", "-"], input=script, cwd=folder, text=True)
    seconds, _, text = output.partition(" ")
    return float(seconds), text


def mclust(path):
    """The grid of 14 shapes by K = 1 to 9, and the bootstrap test with 999 replicates."""
    header("Job", "Ours (s)", "mclust (s)", "Ratio", "Our result", "mclust's")
    X = pd.read_csv(path).to_numpy(float) if path else groups(9000, 4, 5)
    table, own = best_time(lambda: cv.compare_mixtures(X), 3)
    other, bic = run_r(X, "Mclust(X, verbose = FALSE)", 'sprintf("%.1f", -fit$bic)')
    row(
        f"Grid, {len(X):,} × {X.shape[1]}",
        f"{own:.2f}",
        f"{other:.1f}",
        f"{other / own:.1f}×",
        f"BIC {table.best.bic:.1f}",
        f"BIC {bic}",
    )
    export = "write.table(faithful, row.names = FALSE, col.names = FALSE)"
    X = np.loadtxt(subprocess.check_output(["Rscript", "-e", export], text=True).splitlines())
    table, own = best_time(lambda: cv.compare_mixtures(X, range(1, 4), "VVV", bootstrap=999), 3)
    call = 'mclustBootstrapLRT(X, "VVV", nboot = 999, maxG = 2, verbose = FALSE)'
    other, p_values = run_r(X, call, "fit$p.value")
    ours = " ".join(f"{value:g}" for value in table["lrt_p_value"].dropna())
    row(
        "Bootstrap test, Old Faithful",
        f"{own:.2f}",
        f"{other:.1f}",
        f"{other / own:.1f}×",
        f"p {ours}",
        f"p {p_values}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["iteration"])
    parser.add_argument("--table", help="a CSV of numbers for the grid; by default, generated rows")
    parser.add_argument("--peak", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # fits that are cut short on purpose warn of it
    parts = {"iteration": iteration, "fits": fits, "methods": methods, "memory": memory}
    parts["mclust"] = lambda: mclust(arguments.table)
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(unknown)}")
    names = sorted(arguments.parts, key="memory".__ne__)  # a child inherits its parent's peak
    for part in [peak] if arguments.peak else [parts[name] for name in names]:
        part()
