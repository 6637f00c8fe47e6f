"""Time reading a file into numbers, and writing assignments, beside pandas.

Usage: python benchmarks/reading.py [ROWS ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from clustervet.tables.opening import open_table
from clustervet.tables.writing import write_assignments

NAMES = [f"m{index}" for index in range(8)]


def best_seconds(job, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def jobs(folder, n_rows):
    """Yield (name, ours, pandas') for files of `n_rows` rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 20, (n_rows, len(NAMES))).round(4), columns=NAMES)
    plain, european, gaps = (folder / f"{name}.csv" for name in ("plain", "european", "gaps"))
    pyarrow.csv.write_csv(pa.table(frame), plain)
    european.write_bytes(plain.read_bytes().replace(b",", b";").replace(b".", b","))
    mixed = frame.mask(rng.random(frame.shape) < 0.02).assign(town=rng.choice(["A", "B"], n_rows))
    options = pyarrow.csv.WriteOptions(null_string="NA")
    pyarrow.csv.write_csv(pa.table(mixed), gaps, options)
    for name, path, hints in [
        ("read numbers", plain, {}),
        ("read with NA and text", gaps, {}),
        ("read decimal commas", european, {"sep": ";", "decimal": ","}),
    ]:
        yield (
            name,
            lambda path=path: open_table(path).values(NAMES),
            lambda path=path, hints=hints: pd.read_csv(path, **hints)[NAMES].to_numpy(),
        )
    table, out = open_table(plain), folder / "out.csv"
    added = {"cluster": rng.integers(0, 5, n_rows), "probability": rng.random(n_rows).round(4)}

    def added_to(block):
        return {name: cells[block.start :][: len(block.values)] for name, cells in added.items()}

    yield (
        "write assignments",
        lambda: write_assignments(table, out, added_to),
        lambda: frame.assign(**added).to_csv(out, index=False),
    )


def main(sizes):
    print("| Job | Rows | clustervet (ms) | pandas (ms) | Speed-up |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in sizes:
            repeats = 2 if n_rows > 100_000 else 9
            for name, *pair in jobs(Path(folder), n_rows):
                ours, theirs = (1000 * best_seconds(job, repeats) for job in pair)
                print(f"| {name} | {n_rows:,} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500, 20_000, 1_000_000])
