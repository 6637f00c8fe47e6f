"""What every timing shares: the tables, the clock, R, and the printed rows."""

import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

BUDGET = 0.4  # seconds of repeats; longer than a peer's idle threads go on spinning
SHORT_RUN = 0.5  # seconds under which a peer may lose more by its threads than it gains
LONG_RUN = 3.0  # seconds after which one run is enough


class Job(NamedTuple):
    """One task, as functions without arguments: ours, and each peer's by name."""

    name: str
    shape: tuple[int, int]
    ours: Callable
    peers: dict[str, Callable]
    remark: Callable = lambda ours, theirs: ""  # on the two results
    repeats: int = 1  # how many times each function does the task


class Timed(NamedTuple):
    """The result of a function that kept its own time."""

    value: object
    seconds: float


def groups(n, d, k, seed=0):
    """Tilted groups and their labels. Some overlap in few columns, and none in many."""
    rng = np.random.default_rng([seed, d, k])
    roots = np.eye(d) + rng.normal(size=(k, d, d)) * 0.3 / d**0.5
    means = rng.normal(size=(k, d)) * 3 * (2 / d) ** 0.25
    X, labels = rng.standard_normal((n, d)), rng.integers(k, size=n, dtype=np.int8)
    for label in range(k):  # in place, to save memory
        X[labels == label] = X[labels == label] @ roots[label] + means[label]
    return X, labels


def best_time(function, budget=BUDGET):
    """The value, and the least time of a first run and of as many more as fit in `budget`."""
    times = []
    while not times or (times[0] < LONG_RUN and sum(times[1:]) < budget):
        start = time.perf_counter()
        value = function()
        if isinstance(value, Timed):
            return value
        times.append(time.perf_counter() - start)
    return Timed(value, min(times))


def peak_megabytes(function):
    """The most that Python and NumPy hold during a call, beyond what they held before it."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def peak_resident():
    """The most bytes that this process has held. Linux only: ru_maxrss starts from the parent's."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def run_r(X, call, result, prepare="", library="mclust"):
    """The text of `result`, and R's own time for `call`. They see the table X, and `fit`."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "X.csv"), X, delimiter=",")
        script = f"""
            suppressMessages(library({library}))
            set.seed(0)
            X <- read.csv("X.csv", header = FALSE)
            {prepare}
            cat(system.time(fit <- {call})[[3]], {result})"""
        output = subprocess.check_output(["Rscript", "-"], input=script, cwd=folder, text=True)
    seconds, _, text = output.partition(" ")
    return Timed(text, float(seconds))


def header(*names):
    print("\n| " + " | ".join(names) + " |\n|---" + "|--:" * (len(names) - 1) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def figure(value):
    """Two or three digits."""
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"


def report(jobs):
    """Time each job, and print it beside its fastest peer."""
    header("Job", "Table", "ms", "MB", "Fastest peer", "Its ms", "Ratio", "Tuned", "Result")
    for job in jobs:
        value, seconds = best_time(job.ours)
        if seconds > LONG_RUN:  # the one run may have compiled
            value, seconds = best_time(job.ours)
        cells = [figure(1e3 * seconds / job.repeats), figure(peak_megabytes(job.ours))]
        if job.peers:
            timings = {name: best_time(function) for name, function in job.peers.items()}
            name, peer = min(timings.items(), key=lambda item: item[1].seconds)
            with threadpool_limits(1):
                short = [n for n in timings if timings[n].seconds < SHORT_RUN * job.repeats]
                tuned = min([peer.seconds, *(best_time(job.peers[n], 0.1).seconds for n in short)])
            cells += [name, figure(1e3 * peer.seconds / job.repeats)]
            cells += [f"{figure(other / seconds)}×" for other in (peer.seconds, tuned)]
            cells.append(job.remark(value, peer.value))
        row(job.name, "{:,} × {}".format(*job.shape), *[*cells, "none", "", "", "", ""][:7])
