"""Time `clustervet select` on Parquet files of growing size, and record its peak memory.

Usage: python benchmarks/large_data.py [ROWS ...]      (the full size is 5000000 50000000)

Each file has 8 columns and takes 64 bytes a row in the temporary folder, twice over with its
assignments. Each run is a fresh process, so that its peak is its own. Linux and macOS only.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

N_COLUMNS = 8
N_GROUPS = 4
GROUP_ROWS = 1_000_000
WARM_UP_ROWS = 200_000


def write_table(path, n_rows):
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 3, (N_COLUMNS, N_GROUPS))
    schema = pa.schema((f"m{index}", pa.float64()) for index in range(N_COLUMNS))
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, n_rows, GROUP_ROWS):
            groups = rng.integers(0, N_GROUPS, min(GROUP_ROWS, n_rows - start))
            columns = [row[groups] + rng.normal(size=len(groups)) for row in centres]
            writer.write_table(pa.table(columns, schema))


def run_select(n_rows):
    """The answer, the seconds and the peak bytes of one run on a new file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        write_table(path, n_rows)
        command = [sys.executable, "-c", "from clustervet.cli import main; main()"]
        command += ["select", path, "--json", "--out", Path(folder, "out")]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"clustervet select failed on {n_rows:,} rows")
    return json.loads(output), seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(sizes):
    run_select(WARM_UP_ROWS)  # so that no run pays for compiling
    print(f"| Rows | Numbers (GB) | K (true: {N_GROUPS}) | Seconds | µs a row | Peak (GB) |")
    print("|--:|--:|--:|--:|--:|--:|")
    for n_rows in sizes:
        result, seconds, peak = run_select(n_rows)
        print(
            f"| {n_rows:,} | {8e-9 * N_COLUMNS * n_rows:.2f} | {result['k']} | {seconds:.1f} "
            f"| {1e6 * seconds / n_rows:.2f} | {peak / 1e9:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500_000, 5_000_000])
