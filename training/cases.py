"""The tables that the scores are fitted to: generated ones, and labelled ones cut up anew."""

import zlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from training import items, measurements, shapes
from training.measurements import log_uniform

# Each generator, how many of its tables to draw in a round, and the share that hold one group.
GENERATORS = {
    "mixtures": (measurements.mixtures, 110, 0.33),
    "batches": (measurements.batches, 36, 0.0),
    "derived": (measurements.derived, 12, 0.5),
    "tails": (measurements.tails, 12, 0.65),
    "embeddings": (measurements.wide, 30, 0.25),
    "scenes": (shapes.scene, 80, 0.1),
    "questionnaires": (items.questionnaire, 44, 0.4),
    "customers": (items.customers, 22, 0.35),
}
GENERATED = ("planted", "one-group")  # folders whose tables were generated, and are not recut
_MOST_RECUT_ROWS, _FEWEST_ROWS = 1500, 25


class Case(NamedTuple):
    """Enough to make one table again. Draw 0 of a labelled table is the table as it stands."""

    kind: str  # a generator, or the folder of a labelled table
    name: str
    source: str  # tables with one source stay in one fold
    draw: int
    path: Path | None = None

    def make(self, seed):
        """The table, and its reference labellings (n, references), with 0 for no label."""
        rng = np.random.default_rng(
            [seed, self.draw, zlib.crc32(f"{self.kind}/{self.name}".encode())]
        )
        if self.path is None:
            generator, _, one_group_share = GENERATORS[self.kind]
            X, labels = generator(rng, rng.random() < one_group_share)
            return X, labels[:, None]
        return recut(rng, *_read(self.path)) if self.draw else _read(self.path)


def cases(folder, rounds):
    """Each labelled table, and then in each round a few recuts of it and some generated tables."""
    paths = sorted(folder.rglob("*.csv*")) if folder else []
    parents = {}
    if folder and (folder / "sources.csv").exists():
        parents = pd.read_csv(folder / "sources.csv").set_index("name")["parent"].dropna().to_dict()
    names = {path: path.name.partition(".csv")[0] for path in paths}
    labelled = [
        Case(path.parent.name, name, parents.get(name, name), 0, path)
        for path, name in names.items()
        if "label0" in pd.read_csv(path, nrows=0)
    ]
    yield from labelled
    for turn in range(rounds):
        for case in (case for case in labelled if case.kind not in GENERATED):
            yield from (case._replace(draw=2 * turn + draw) for draw in (1, 2))
        for kind, (_, count, _) in GENERATORS.items():
            yield from (Case(kind, str(j), f"{kind} {turn} {j}", turn + 1) for j in range(count))


@lru_cache(2)
def _read(path):
    frame = pd.read_csv(path)
    references = frame.filter(regex=r"^label\d$")
    return frame.drop(columns=references.columns), references.to_numpy()


def recut(rng, frame, references):
    """Some classes, some rows and some columns. One class alone is a table with one group."""
    labels = references[:, rng.integers(references.shape[1])]
    classes, sizes = np.unique(labels[labels > 0], return_counts=True)
    kept, chance = np.ones(len(labels), bool), rng.random()
    if len(classes) > 1 and chance < 0.27:
        finest = max(references.T, key=lambda each: len(set(each)))
        classes, sizes = np.unique(finest[finest > 0], return_counts=True)
        if (is_large := sizes >= _FEWEST_ROWS + 10).any():
            kept = finest == rng.choice(classes[is_large], p=_shares(np.sqrt(sizes[is_large])))
            references = np.ones((len(labels), 1), int)
    elif len(classes) > 2 and chance < 0.8:
        count = round(log_uniform(rng, 1.7, len(classes) - 0.51))
        chosen = rng.choice(classes, count, replace=False, p=_shares(np.sqrt(sizes)))
        kept = np.isin(labels, chosen) | (labels == 0)
    if kept.sum() < _FEWEST_ROWS:
        kept[:] = True
    weights = np.exp(rng.normal(0, rng.choice([0, 0, 0.7]), labels.max() + 1))[labels] * kept
    most = min(
        kept.sum(),
        _MOST_RECUT_ROWS
        if frame.shape[1] > 3
        else 5 * _MOST_RECUT_ROWS
        if frame.shape[1] < 3
        else 3000,
    )
    # A shape that is thinned too far is another shape.
    fewest = min(most, max(60, most / 6) if frame.shape[1] > 3 else max(100, most / 2))
    n = min(most, round(log_uniform(rng, 0.8 * fewest, 1.3 * most)))
    rows = rng.choice(len(labels), n, replace=False, p=_shares(weights))
    d = frame.shape[1]
    width = d if d < 4 or rng.random() < 0.4 else round(log_uniform(rng, max(2.6, d / 5), d))
    return frame.iloc[rows, np.sort(rng.choice(d, width, replace=False))], references[rows]


def _shares(weights):
    return weights / weights.sum()
