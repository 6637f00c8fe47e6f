"""Time `clustervet select` and `assign` on Parquet files of growing size, with their peak memory.

Usage: python benchmarks/large_data.py [ROWS ...]      (the full size is 5000000 50000000)

Each run is a fresh process with default options, timed from start to exit: imports, reading, the
search, the report and the assignments. `select` writes those as CSV, and `assign` as Parquet. A
file has 8 columns; with its outputs it takes 300 bytes a row in the temporary folder. Linux and
macOS only.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

N_COLUMNS = 8
N_GROUPS = 4
GROUP_ROWS = 1_000_000
WARM_UP_ROWS = 20_000


def write_table(path, n_rows, n_columns=N_COLUMNS):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 3, (n_columns, N_GROUPS))
    schema = pa.schema((f"m{index}", pa.float64()) for index in range(n_columns))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, n_rows, GROUP_ROWS):
            groups = rng.integers(0, N_GROUPS, min(GROUP_ROWS, n_rows - start))
            columns = [row[groups] + rng.normal(size=len(groups)) for row in centres]
            writer.write_table(pa.table(columns, schema))


def run(*arguments):
    """The output of one command, and the cells for its wall time, processor time and peak."""
    command = [sys.executable, "-m", "clustervet", *arguments]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"clustervet {arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return output, f"{seconds:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {peak / 1e9:.2f}"


def measure(n_rows):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path, out = folder / "table.parquet", folder / "out"
        with ProcessPoolExecutor(1) as pool:  # a child's peak starts from its parent's
            pool.submit(write_table, path, n_rows).result()
        result, selecting = run("select", path, "--json", "--out", out)
        _, assigning = run("assign", out, path, "--out", folder / "assigned.parquet")
    return f"| {n_rows:,} | {json.loads(result)['k']} | {selecting} | {assigning} |"


def main(sizes):
    measure(WARM_UP_ROWS)  # so that no run pays for compiling
    figures = [f"{command} s | CPU s | Peak GB" for command in ("select", "assign")]
    print(f"| Rows | K (true: {N_GROUPS}) | {' | '.join(figures)} |")
    print("|--:" * 8 + "|")
    for n_rows in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # free of earlier parts' peaks
            print(pool.submit(measure, n_rows).result(), flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500, 20_000, 500_000, 5_000_000])
