"""The jobs that users wait for, each beside its peer.

`select`, `segment` and `check` put off their vetting until the result is printed, so each is timed
twice: up to the labels, and up to the printed summary. A job imports its own peer, so that it runs
without the others, and so that a fresh process holds only what it uses.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from large_data import write_table

import clustervet as cv
from timed.harness import best_time, figure, groups, header, peak_resident, row, run_r

BUDGET = 2.0  # seconds of repeats
WARM_UP_ROWS = 20_000  # more than `select` samples, so that the refit is compiled too


class Wait(NamedTuple):
    """A result, and the seconds until it is there and, if that takes more work, is printed."""

    value: object
    seconds: float
    printed: float | None = None


class Outcome(NamedTuple):
    name: str
    ours: Wait
    peer: str
    theirs: Wait
    remark: str = ""


def waits(names=None, rows=None, table=None):
    """`table` is a CSV of numbers, for the job "mclust". A ratio above 1 is in our favour."""
    header("Job", "Table", "s", "Printed (s)", "Peer", "Its s", "Ratio", "Printed ratio", "Result")
    jobs = JOBS.copy()
    if table:
        X = pd.read_csv(table).to_numpy(float)
        jobs["mclust"] = partial(beside_mclust, X=X), X.shape
    for name in names or jobs:
        job, shape = jobs[name]
        if not rows or shape[0] in rows:
            _print(job(*shape), shape)


def _print(outcome, shape):
    name, ours, peer, theirs, remark = outcome
    times, ratios = [_seconds(ours.seconds), ""], [f"{figure(theirs.seconds / ours.seconds)}×", ""]
    if ours.printed:
        times[1] = _seconds(ours.printed)
        ratios[1] = f"{figure((theirs.printed or theirs.seconds) / ours.printed)}×"
    row(name, "{:,} × {}".format(*shape), *times, peer, _seconds(theirs.seconds), *ratios, remark)


def _seconds(seconds):
    return figure(seconds) if seconds >= 0.1 else f"{seconds:.2g}"


def _warm(function):
    function()
    return Wait(*best_time(function, BUDGET))


def _warm_and_printed(function):
    printed = _warm(lambda: str(function())).seconds
    return Wait(*best_time(lambda: function().labels, BUDGET), printed)


def _found(labels):
    return len(np.unique(labels[labels >= 0]))


def _recovery(truth, ours, theirs):
    from sklearn.metrics import adjusted_rand_score

    return "K = {} against {} (true: {}); ARI {:.2f} against {:.2f}".format(
        *map(_found, (ours, theirs, truth)),
        *(adjusted_rand_score(truth, labels) for labels in (ours, theirs)),
    )


def embeddings(n, d, k):
    """Round groups in float32, with centres 0.5 deviations a column from the origin."""
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((n, d), np.float32), rng.integers(k, size=n)
    for label, centre in enumerate(rng.normal(0, 0.5, (k, d))):  # in place, to save memory
        X[labels == label] += centre
    return X, labels


def beside_umap(n, d):
    from hdbscan import HDBSCAN
    from umap import UMAP

    X, truth = embeddings(n, d, 12)
    umap = UMAP(n_neighbors=15, n_components=5, metric="cosine")
    ours = _warm_and_printed(partial(cv.select, X))
    theirs = _warm(lambda: HDBSCAN(min_cluster_size=10).fit_predict(umap.fit_transform(X)))
    remark = _recovery(truth, ours.value, theirs.value)
    return Outcome("`select`, embeddings", ours, "UMAP + HDBSCAN", theirs, remark)


def beside_bic_loop(n, d):
    from timed.comparing import bic_loop

    X = groups(n, d, 4)[0]
    ours, theirs = _warm_and_printed(partial(cv.select, X)), _warm(partial(bic_loop, X))
    remark = f"K = {_found(ours.value)} against {theirs.value[1]} (true: 4)"
    return Outcome("`select`", ours, "scikit-learn's BIC loop", theirs, remark)


def beside_mclust(n, d, X=None):
    X = groups(n, d, 5)[0] if X is None else X
    ours = _warm_and_printed(partial(cv.select, X))
    theirs = Wait(*run_r(X, "Mclust(X, verbose = FALSE)", "fit$G"))
    remark = f"K = {_found(ours.value)} against {theirs.value}"
    return Outcome("`select`", ours, "`Mclust()`", theirs, remark)


def reading(n, d):
    with tempfile.TemporaryDirectory() as folder:
        path, names = _csv(folder, n, d)
        ours = _warm(lambda: cv.open_table(path).values(names))
        theirs = _warm(partial(pd.read_csv, path))
    np.testing.assert_allclose(ours.value, theirs.value)
    return Outcome("Reading a clean CSV", ours, "`pandas.read_csv`", theirs, "the same numbers")


def _csv(folder, n, d):
    path, names = Path(folder, "table.csv"), [f"m{index}" for index in range(d)]
    pd.DataFrame((50 + 20 * groups(n, d, 4)[0]).round(4), columns=names).to_csv(path, index=False)
    return path, names


def beside_evoc(n, d, k=100):
    """Each peak counts the table, the libraries, and any compiling in the warm-up."""
    runs = []
    for cluster in (_select_once, _evoc_once):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # so the peak is this run's
            pool.submit(_run_on_embeddings, cluster, min(n, WARM_UP_ROWS), d, k).result()
            runs.append(pool.submit(_run_on_embeddings, cluster, n, d, k).result())
    (ours, truth, our_peak), (theirs, _, their_peak) = runs
    remark = _recovery(truth, ours.value, theirs.value)
    remark += f"; peak {our_peak / 1e9:.2f} against {their_peak / 1e9:.2f} GB"
    return Outcome("`select`, embeddings", ours, "EVoC", theirs, remark)


def _run_on_embeddings(cluster, n, d, k):
    X, truth = embeddings(n, d, k)
    return cluster(X), truth, peak_resident()


def _select_once(data):
    start = time.perf_counter()
    found = cv.select(data)
    labels, seconds = found.labels, time.perf_counter() - start
    str(found)
    return Wait(labels, seconds, time.perf_counter() - start)


def _evoc_once(X):
    from evoc import EVoC

    start = time.perf_counter()
    return Wait(EVoC().fit_predict(X), time.perf_counter() - start)


def on_dask(n, d):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        write_table(path, n, d)
        local = _warm_and_printed(partial(cv.select, path))
        with (
            patch.dict(os.environ),  # a cluster leaves OMP_NUM_THREADS=1 behind for later jobs
            LocalCluster(threads_per_worker=1, **loopback) as cluster,
            cv.use_scheduler(cluster.scheduler_address),
        ):
            ours = _warm_and_printed(partial(cv.select, path))
    remark = f"K = {_found(ours.value)}; {np.sum(ours.value != local.value):,} labels differ"
    return Outcome("`select`, Parquet on a loopback Dask cluster", ours, "locally", local, remark)


def segmenting(n, d):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    X, truth = groups(n, d, 4)

    def k_means_loop():
        cuts = (KMeans(k, random_state=0).fit_predict(X) for k in range(3, 9))
        return max(cuts, key=partial(silhouette_score, X))

    ours, theirs = _warm_and_printed(partial(cv.segment, X)), _warm(k_means_loop)
    remark = _recovery(truth, ours.value, theirs.value)
    return Outcome("`segment`", ours, "K-Means by silhouette, K = 3…8", theirs, remark)


def checking(n, d):
    from sklearn.metrics import silhouette_score

    X, labels = groups(n, d, 4)
    ours = _warm_and_printed(partial(cv.check, X, labels))
    theirs = _warm(partial(silhouette_score, X, labels))
    return Outcome("`check`", ours, "scikit-learn's silhouette alone", theirs)


def beside_stepmix(n, d):
    from timed.latent_classes import latent_classes

    job = next(job for job in latent_classes() if job.shape == (n, d))
    ours, theirs = _warm(job.ours), _warm(job.peers["StepMix"])
    remark = f"log-likelihood {job.remark(ours.value, theirs.value)}"
    return Outcome("`LatentClassAnalysis`", ours, "StepMix", theirs, remark)


def first_run(n, d):
    """From the start of Python, with no compiled code and then with it."""
    with tempfile.TemporaryDirectory() as folder:
        path = _csv(folder, n, d)[0]
        first, later = (_select_in_new_process(path, folder) for _ in range(2))
    longer = first.seconds / later.seconds, first.printed / later.printed
    remark = "{} times as long; printed, {}".format(*map(figure, longer))
    return Outcome("`select`, the first run after installing", first, "a later run", later, remark)


def _select_in_new_process(path, cache):
    script = f"""
import time, clustervet as cv
found = cv.select({str(path)!r}); found.labels; print(time.time())
str(found); print(time.time())"""
    start, environment = time.time(), os.environ | {"NUMBA_CACHE_DIR": cache}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment)
    return Wait(None, *(float(moment) - start for moment in output.split()))


JOBS = {
    "umap": (beside_umap, (1_200, 384)),
    "small": (beside_bic_loop, (400, 5)),
    "medium": (beside_bic_loop, (6_000, 6)),
    "mclust": (beside_mclust, (9_000, 4)),
    "csv": (reading, (1_000_000, 8)),
    "evoc": (beside_evoc, (200_000, 384)),
    "dask": (on_dask, (5_000_000, 8)),
    "segment": (segmenting, (6_000, 6)),
    "check": (checking, (6_000, 6)),
    "classes": (beside_stepmix, (20_000, 20)),
    "first": (first_run, (400, 5)),
}
