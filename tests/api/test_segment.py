"""`segment` gives cuts to act on, and says whether they are natural groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as agreement

import clustervet as cv

R = np.random.default_rng
y = np.repeat([0, 1, 2, 3], 150)
BLOBS = R(0).normal(size=(600, 2)) + np.array([[0, 0], [8, 0], [0, 8], [8, 8]])[y]


def spend(n=1500):
    """One skewed population, with many zeros."""
    rng = R(1)
    amounts = np.exp(4 + rng.normal(size=(n, 1)) * 0.7 + rng.normal(size=(n, 4)))
    return pd.DataFrame((amounts * (rng.random((n, 4)) > 0.35)).round(2)).add_prefix("aisle ")


def test_natural_groups_are_taken_and_called_so():
    found = cv.segment(BLOBS)
    assert (found.k, found.structure) == (4, "separated")
    assert agreement(y, found.labels) > 0.98


def test_cuts_of_one_population_are_called_convenient():
    found = cv.segment(R(0).normal(size=(800, 2)) * [1, 3], k=3)
    assert (found.k, found.structure) == (3, "none")
    assert "convenient" in str(found)


def test_skewed_spend_gives_segments_that_are_large_stable_and_simple():
    found = cv.segment(spend())
    assert found.sizes.min() >= 0.05 * 1500
    assert min(group.stability for group in found.evidence.groups) >= 0.7
    assert found.rules.accuracy >= 0.8


def test_a_tiny_natural_group_is_no_segment():
    X = np.r_[BLOBS, R(2).normal(30, 1, (12, 2))]
    assert cv.select(X).sizes.min() == 12
    assert cv.segment(X, min_share=0.1).sizes.min() >= 0.1 * len(X)


def test_outcomes_play_no_part_in_the_cut():
    frame = pd.DataFrame(BLOBS, columns=["a", "b"]).assign(paid=50 * (np.arange(600) % 2))
    found = cv.segment(frame, outcomes=["paid"])
    assert found.columns == ["a", "b"]
    assert (found.labels == cv.segment(frame[["a", "b"]]).labels).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"k": 1}, "2 or more"), ({"min_share": 5}, "min_share"), ({"k": 400}, "min_share")],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.segment(BLOBS, **options)
