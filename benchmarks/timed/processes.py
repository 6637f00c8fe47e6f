"""What only a fresh process shows: compiling, starting up, and the peak resident size."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timed.harness import figure, header, row

PRELUDE = "import clustervet as cv, numpy as np; from timed.harness import groups, peak_resident\n"


def startup():
    """Seconds from start to exit, first with no compiled code and then with it."""
    header("Process", "First run (s)", "Later (s)", "Compiling (s)")
    for name, code in {
        "`GaussianMixture`: fit and predict": "cv.GaussianMixture(3).fit_predict(X)",
        "`silhouette_score`": "cv.metrics.silhouette_score(X, labels)",
        "`LatentClassAnalysis`": "cv.LatentClassAnalysis(3).fit_predict(X > 0)",
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            script = f"X, labels = groups(500, 4, 3); {code}"
            first, later = (_run(script, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        row(name, figure(first), figure(later), figure(first - later))


def memory():
    """The peak resident size, libraries and data included. Linux only."""
    header("Job", "Table", "Process (s)", "Data (MB)", "Peak (MB)", "Peak over data")
    fit = "cv.GaussianMixture(16, random_state=0).fit"
    with tempfile.TemporaryDirectory() as folder:
        path = repr(str(Path(folder, "table.npy")))
        _run(f"np.save({path}, groups(5_000_000, 8, 16)[0]); {fit}(groups(500, 8, 16)[0])")
        for name, data in [("in memory", f"np.load({path})"), ("streamed from .npy", path)]:
            seconds, peak = _run(f"{fit}({data}); print(peak_resident())")
            size, peak = Path(folder, "table.npy").stat().st_size / 1e6, int(peak) / 1e6
            cells = map(figure, (seconds, size, peak))
            row(f"fit of K=16, {name}", "5,000,000 × 8", *cells, f"{peak / size:.2f}")


def _run(code, **environment):
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", PRELUDE + code],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        text=True,
    )
    return time.perf_counter() - start, output
