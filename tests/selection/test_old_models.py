"""Model files of every format version open, and assign rows as they did when they were written."""

import json
from pathlib import Path

import pandas as pd
import pytest

import clustervet as cv

FOLDER = Path(__file__).with_name("version_1")
# What each file is there to exercise.
KINDS = {
    "plain": lambda model: model.grouping.is_plain and model.preparation.transform.curvature.any(),
    "joined": lambda model: model.grouping.prototypes is None and not model.grouping.is_plain,
    "landmarks": lambda model: model.grouping.prototypes is not None,
    "projection": lambda model: model.preparation.projection is not None,
    "one_group": lambda model: model.k == 1,
    "noise": lambda model: model.grouping.has_noise,
}


@pytest.mark.filterwarnings("ignore::clustervet.selection.familiarity.DriftWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_version_1(kind):
    loaded, then = cv.load(FOLDER / f"{kind}.json"), pd.read_csv(FOLDER / f"{kind}.csv")
    assert KINDS[kind](loaded.model)
    now = loaded.assign(then)
    pd.testing.assert_frame_equal(now, then[list(now)], atol=1e-4, check_dtype=False)


def is_within(then, now):
    """Whether every key and value of `then` is in `now`, at any depth."""
    if isinstance(then, dict):
        return all(key in now and is_within(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(is_within, then, now))
    return then == now


@pytest.mark.filterwarnings("ignore::clustervet.selection.familiarity.DriftWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_version_1_is_migrated_whole_and_no_confidence_is_made_up(kind, tmp_path):
    path, rows = FOLDER / f"{kind}.json", FOLDER / f"{kind}.csv"
    loaded = cv.load(path)
    assert (loaded.confidence, loaded.plausible_k) == (None, [loaded.k])
    then, now = (json.loads(each.read_text()) for each in (path, loaded.save(tmp_path)))
    assert now["format_version"] == 2
    for key in then.keys() - {"format_version", "clustervet_version", "checksum"}:
        assert is_within(then[key], now[key]), key
    pd.testing.assert_frame_equal(cv.load(tmp_path).assign(rows), loaded.assign(rows))


# What each file of version 2 is there to exercise.
ADDED = {
    "classes": lambda model: set(model.grouping.mixture.discrete) == {"nominal", "ordinal"},
    "mixed": lambda model: model.grouping.mixture.discrete and model.grouping.mixture.means.size,
    "indicators": lambda model: model.preparation.indicators is not None,
    "cleaning": lambda model: model.schema.columns[0].period and model.schema.columns[1].missing,
    "projection": lambda model: (model.preparation.projection.scales != 1).any(),
}


@pytest.mark.filterwarnings("ignore::clustervet.selection.familiarity.DriftWarning")
@pytest.mark.parametrize("kind", ADDED)
def test_version_2(kind):
    path = FOLDER.with_name("version_2") / f"{kind}.json"
    loaded, then = cv.load(path), pd.read_csv(path.with_suffix(".csv"))
    assert ADDED[kind](loaded.model) and loaded.confidence in ("high", "medium", "low")
    now = loaded.assign(then)
    assert "The first" in set(now.cluster)
    pd.testing.assert_frame_equal(now, then[list(now)], atol=1e-4, check_dtype=False)
    saved, again = json.loads(path.read_text()), json.loads(loaded.model_text())
    assert all(is_within(saved[key], again[key]) for key in ("schema", "model", "evidence"))
