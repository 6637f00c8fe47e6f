"""Islands and dips: they show where a gap was planted, and nowhere else."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from clustervet.graph.dips import dip_between
from clustervet.graph.islands import find_islands

R = np.random.default_rng


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_exponential"])
@pytest.mark.parametrize("d", [1, 2, 5])
def test_one_group_is_one_island(draw, d):
    assert not any(find_islands(getattr(R(seed), draw)((600, d))).any() for seed in range(4))


def test_islands_show_at_each_scale():
    labels = np.arange(600) % 3
    centres, widths = np.array([[0, 0], [0.1, 0], [30, 0]]), np.array([[0.01], [0.01], [3]])
    X = centres[labels] + widths[labels] * R(0).normal(size=(600, 2))
    assert adjusted_rand_score(labels, find_islands(X)) == 1


@pytest.mark.parametrize("apart", [3.5, 5])
def test_a_dip_is_about_as_deep_as_the_densitys(apart):
    first, second = R(0).normal(size=(2, 20_000, 3))
    exact = 2 * stats.norm.pdf(apart / 2) / stats.norm.pdf(0)
    dip = dip_between(first, second + np.array([apart, 0, 0]))
    assert exact < dip.depth < exact + 0.15  # a window smooths it
    assert dip.z > 10


def test_halves_of_one_group_have_no_dip():
    X = R(0).random((5000, 2))
    assert dip_between(X[X[:, 0] < 0.5], X[X[:, 0] >= 0.5]).z == 0
