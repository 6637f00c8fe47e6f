import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from clustervet.tables import limits, parts
from clustervet.tables.text import delimited


@pytest.fixture
def small_limits(monkeypatch):
    """Makes a table of a few thousand rows count as too large for memory."""
    monkeypatch.setattr(limits, "HELD_TEXT_BYTES", 0)
    monkeypatch.setattr(limits, "HELD_NUMBER_BYTES", 0)
    monkeypatch.setattr(delimited, "PART_BYTES", 2**15)
    monkeypatch.setattr(parts, "BLOCK_CELLS", 1500)


@pytest.fixture(scope="session")
def values():
    """Three separated groups, with a few missing cells."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 3)) + 8 * np.eye(3)[rng.integers(0, 3, 3000)]
    values[5::97, 1] = np.nan
    return values


@pytest.fixture(scope="session")
def stored(values, tmp_path_factory):
    """`values` in each of the ways that a large table is stored."""
    folder = tmp_path_factory.mktemp("stored")
    frame = pd.DataFrame(values, columns=list("abc"))
    frame.to_csv(folder / "whole.csv", index=False)
    frame.to_csv(folder / "whole.csv.gz", index=False)
    frame.to_parquet(folder / "whole.parquet")
    np.save(folder / "whole.npy", values)
    (folder / "parquet").mkdir()
    for index in range(12):
        piece = frame[250 * index : 250 * (index + 1)][list("cab" if index % 2 else "abc")]
        piece.to_parquet(folder / "parquet" / f"part.{index}.parquet", row_group_size=100)
        piece.to_csv(folder / f"part.{index}.csv", index=False)
    (folder / "parquet" / "_SUCCESS").touch()
    return {
        "csv": folder / "whole.csv",
        "gzip": folder / "whole.csv.gz",
        "parquet": folder / "whole.parquet",
        "npy": folder / "whole.npy",
        "folder": folder / "parquet",
        "glob": str(folder / "part.*.csv"),
        "memmap": np.load(folder / "whole.npy", mmap_mode="r"),
    }


@pytest.fixture
def sources(values, stored, small_limits):
    """`stored`, and Dask collections too, all of them counting as large."""
    frame = pd.DataFrame(values, columns=list("abc"))
    return stored | {
        "array": da.from_array(values, chunks=(700, 2)),
        "frame": dd.from_pandas(frame, npartitions=4),
    }
