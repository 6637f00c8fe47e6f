"""How the files beside this one were made: a model, and new rows as it assigned them then.

They hold what format version 2 added. Like those of version 1, they stand for files that users
hold: never make them again to mend a failing test.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import clustervet as cv

ROWS, NEW_ROWS = 400, 24


def classes(rng, kind):
    words = np.array(["Strongly disagree", "Disagree", "Agree", "Strongly agree"])
    ratings = np.digitize(rng.normal(2 * kind - 1, 1, (3, len(kind))), [-1, 0, 1])
    flags = np.where(rng.random((5, len(kind))) < 0.1 + 0.8 * kind, "yes", "no")
    return pd.DataFrame(np.r_[words[ratings], flags].T).add_prefix("q")


def mixed(rng, kind):
    return classes(rng, kind).assign(age=rng.normal(40 + 8 * kind, 9).round(1))


def indicators(rng, kind):
    return mixed(rng, kind)


def cleaning(rng, kind):
    frame = pd.DataFrame({"heading_deg": rng.normal(180 * kind, 15) % 360})
    frame["speed"] = np.where(rng.random(len(kind)) < 0.05, -999, rng.normal(50 + 40 * kind, 5))
    frame["score"] = rng.normal(1, 2, len(kind)).clip(0)
    return frame.round(2)


def projection(rng, kind):
    return pd.DataFrame(rng.normal(3 * kind, 1, (24, len(kind))).T.round(2)).add_prefix("m")


def main():
    for draw in (classes, mixed, indicators, cleaning, projection):
        rng, path = np.random.default_rng(0), Path(__file__).with_name(draw.__name__)
        old, new = (draw(rng, rng.integers(2, size=n)) for n in (ROWS, NEW_ROWS))
        if draw is indicators:  # labels that no two latent classes follow
            found = cv.check(old, (old.q3 == old.q4).astype(int), columns=list(old))
        else:
            found = cv.segment(old, 6, columns=list(old)) if draw is mixed else cv.select(old)
        found.rename({0: "The first"})
        # A missing cell, a wild cell or a new level, and a row with no value.
        odd = "never seen" if "q1" in new else 1e9
        new.iloc[1, 0], new.iloc[2, 1], new.iloc[3] = np.nan, odd, np.nan
        found.stream_assignments(new, path.with_suffix(".csv"))
        chosen = [record for record in found.evidence.candidates if record["chosen"]]
        found.evidence = replace(found.evidence, candidates=chosen)  # to keep the file small
        found.save(path.with_suffix(".json"))


if __name__ == "__main__":
    main()
