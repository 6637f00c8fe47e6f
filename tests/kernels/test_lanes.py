import os
import subprocess
import sys

import numba
import numpy as np
from numpy.testing import assert_allclose

from clustervet.kernels.lanes import WIDTH, empty_vectors, exp, load, log, store


@numba.njit
def exp_and_log(vectors):
    store(vectors, 0, exp(load(vectors, 0)))
    store(vectors, 1, log(load(vectors, 1)))


def test_exp_and_log_agree_with_numpy():
    rng, vectors = np.random.default_rng(0), empty_vectors(2)
    assert vectors.ctypes.data % 64 == 0
    for scale in np.geomspace(1e-6, 290, 50):
        vectors[:] = given = -scale * rng.random(WIDTH), np.exp(scale * rng.uniform(-2, 2, WIDTH))
        exp_and_log(vectors)
        assert_allclose(vectors, [np.exp(given[0]), np.log(given[1])], rtol=5e-14)


def test_exp_vanishes_and_the_identities_are_exact():
    vectors = np.array([np.resize([0.0, -400.0, -1e300, -np.inf], WIDTH), np.ones(WIDTH)])
    exp_and_log(vectors)
    assert vectors[0, :4].tolist() == [1, 0, 0, 0]
    assert not vectors[1].any()


def test_the_width_follows_the_target_and_not_the_host():
    script = "from clustervet.kernels.lanes import WIDTH; print(WIDTH)"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"32"
