"""How the files beside this one were made: a model, and new rows as it assigned them then.

They stand for files that users hold. Never make them again to mend a failing test: a change that
they cannot survive needs a new format version, with a folder of its own.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import clustervet as cv
from clustervet.tables.opening import open_table

NEW_ROWS = 24


def plain(rng, n):
    centres = np.array([[0, 0, 0], [7, 0, 3], [0, 7, 6]])[rng.integers(0, 3, n)]
    values = centres + rng.normal(size=(n, 3))
    values[:, 2] = np.exp(values[:, 2])
    return values


def landmarks(rng, n):
    return rng.uniform(0, 3, (n, 2))


def joined(rng, n):
    angle, radius = rng.uniform(0, 2 * np.pi, n), rng.choice([1, 3], n) + rng.normal(0, 0.1, n)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])


def projection(rng, n):
    return rng.normal(size=(n, 24)) + 3 * rng.integers(0, 2, (n, 1))


def one_group(rng, n):
    return rng.normal(size=(n, 2))


def noise(rng, n):
    values = rng.normal(size=(n, 2)) + 12 * rng.integers(0, 2, (n, 1))
    values[::8] = rng.uniform(-30, 42, values[::8].shape)
    return values


def main():
    for draw in (plain, joined, landmarks, projection, one_group, noise):
        rng, path = np.random.default_rng(0), Path(__file__).with_name(draw.__name__)
        old, new = (pd.DataFrame(draw(rng, n).round(3)).add_prefix("m") for n in (400, NEW_ROWS))
        table = open_table(old, missing=[-999])
        squares = (old.m0 // 1 + old.m1 // 1) % 2  # a chessboard, which no two components trace
        found = cv.check(table, squares) if draw is landmarks else cv.select(table)
        # A gap, the code for one, a wild cell, and a row with no number.
        new.iloc[1, 0], new.iloc[2, 1], new.iloc[3, 0], new.iloc[4] = np.nan, -999, 500, np.nan
        found.stream_assignments(new, path.with_suffix(".csv"))
        chosen = [record for record in found.evidence.candidates if record["chosen"]]
        evidence = replace(found.evidence, candidates=chosen)  # to keep the file small
        replace(found, evidence=evidence).save(path.with_suffix(".json"))


if __name__ == "__main__":
    main()
