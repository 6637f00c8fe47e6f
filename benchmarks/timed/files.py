"""Each way in and out: frames, files and Dask; reading, writing and the report."""

import tempfile
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import sklearn.mixture

import clustervet as cv
from clustervet.tables.opening import open_table
from clustervet.tables.writing import write_assignments
from timed.harness import Job, groups

NAMES = [f"m{index}" for index in range(8)]
N_GROUPS = 4


def interfaces():
    """Fit and label, through each interface. The peer first loads what it cannot take."""
    for folder, frame in _frames():
        npy, parquet, csv = (folder / f"table.{suffix}" for suffix in ("npy", "parquet", "csv"))
        np.save(npy, np.ascontiguousarray(frame))
        frame.to_parquet(parquet, row_group_size=125_000)
        pyarrow.csv.write_csv(pa.table(frame), csv)
        for name, (data, load) in {
            "array": (np.load(npy), _as_it_is),
            "float32 array": (np.load(npy).astype("float32"), _as_it_is),
            "pandas": (frame, _as_it_is),
            "polars": (pl.from_pandas(frame), _as_it_is),
            "memory map": (np.load(npy, mmap_mode="r"), _as_it_is),
            "Parquet path": (parquet, pd.read_parquet),
            "CSV path": (csv, pd.read_csv),
            "Dask dataframe": (dd.from_pandas(frame, npartitions=4), dd.DataFrame.compute),
        }.items():
            ours = partial(_fit_and_label, cv, data, _as_it_is)
            theirs = partial(_fit_and_label, sklearn.mixture, data, load)
            yield Job(name, frame.shape, ours, {"scikit-learn": theirs})


def _as_it_is(data):
    return data


def _fit_and_label(library, data, load):
    return library.GaussianMixture(N_GROUPS, random_state=0).fit_predict(load(data))


def files():
    for folder, frame in _frames():
        yield from _reading(folder, frame)
        yield from _writing(folder, frame)


def _reading(folder, frame):
    rng = np.random.default_rng(0)
    plain, european, gaps = (folder / f"{name}.csv" for name in ("plain", "european", "gaps"))
    pyarrow.csv.write_csv(pa.table(frame), plain)
    european.write_bytes(plain.read_bytes().replace(b",", b";").replace(b".", b","))
    towns = rng.choice(["A", "B"], len(frame))
    mixed = frame.mask(rng.random(frame.shape) < 0.02).assign(town=towns)
    pyarrow.csv.write_csv(pa.table(mixed), gaps, pyarrow.csv.WriteOptions(null_string="NA"))
    for name, path, hints in [
        ("read numbers", plain, {}),
        ("read with NA and text", gaps, {}),
        ("read decimal commas", european, {"sep": ";", "decimal": ","}),
    ]:
        yield Job(
            name,
            frame.shape,
            lambda path=path: open_table(path).values(NAMES),
            {"pandas": lambda path=path, hints=hints: pd.read_csv(path, **hints)[NAMES].to_numpy()},
        )


def _writing(folder, frame):
    table, out = open_table(folder / "plain.csv"), folder / "out.csv"
    found = cv.select(frame)
    added = {"cluster": found.labels, "probability": found.probability.round(4)}

    def added_to(block):
        return {name: cells[block.start :][: len(block.values)] for name, cells in added.items()}

    yield Job(
        "write assignments",
        frame.shape,
        partial(write_assignments, table, out, added_to),
        {"pandas": lambda: frame.assign(**added).to_csv(out, index=False)},
    )
    peer = sklearn.mixture.GaussianMixture(found.k, random_state=0).fit(frame[:20_000])
    peers = {"scikit-learn": lambda: (peer.predict_proba(frame), peer.score_samples(frame))}
    yield Job("Selection.assign", frame.shape, partial(found.assign, frame), peers)
    yield Job("Selection.to_html", frame.shape, found.to_html, {})


def _frames():
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (500, 20_000, 1_000_000):
            values = 50 + 20 * groups(n_rows, len(NAMES), N_GROUPS)[0]
            yield Path(folder), pd.DataFrame(values.round(4), columns=NAMES)
