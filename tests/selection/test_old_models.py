"""Model files of every format version open, and assign rows as they did when they were written."""

from pathlib import Path

import pandas as pd
import pytest

import clustervet as cv

FOLDER = Path(__file__).with_name("version_1")
# What each file is there to exercise.
KINDS = {
    "plain": lambda model: model.grouping.is_plain and model.preparation.transform.curvature.any(),
    "joined": lambda model: model.grouping.landmarks is None and not model.grouping.is_plain,
    "landmarks": lambda model: model.grouping.landmarks is not None,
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
