import numba
import numpy as np
from numpy.testing import assert_allclose

from clustervet.kernels.lanes import WIDTH, empty_strips, exp, load, log, store


@numba.njit
def exp_and_log(strips):
    store(strips, 0, exp(load(strips, 0)))
    store(strips, 1, log(load(strips, 1)))


def test_exp_and_log_agree_with_numpy():
    rng, strips = np.random.default_rng(0), empty_strips(2)
    assert strips.ctypes.data % 64 == 0
    for scale in np.geomspace(1e-6, 290, 50):
        strips[:] = given = -scale * rng.random(WIDTH), np.exp(scale * rng.uniform(-2, 2, WIDTH))
        exp_and_log(strips)
        assert_allclose(strips, [np.exp(given[0]), np.log(given[1])], rtol=5e-14)


def test_exp_vanishes_and_the_identities_are_exact():
    strips = np.array([np.resize([0.0, -400.0, -1e300, -np.inf], WIDTH), np.ones(WIDTH)])
    exp_and_log(strips)
    assert strips[0, :4].tolist() == [1, 0, 0, 0]
    assert not strips[1].any()
