import subprocess

import numba
import numpy as np
import pytest

import clustervet as cv
from clustervet.kernels.ahead import compiling_ahead, late_kernels


def test_kernels_are_compiled_ahead_for_the_types_that_they_are_called_with():
    X = np.random.default_rng(0).normal(size=(60, 2))
    labels = cv.select(X, k=2).labels
    cv.metrics.silhouette_score(X, labels), cv.metrics.dbcv_score(X, labels)
    for kernel, arguments in late_kernels():
        assert arguments is None or arguments in kernel.signatures, kernel


@pytest.mark.parametrize(("cores", "compiles", "expected"), [(2, 1, 1), (2, 0, 0), (1, 1, 0)])
def test_the_helper_starts_only_for_compiling_and_ends_with_the_block(
    monkeypatch, cores, compiles, expected
):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    with compiling_ahead(lambda: cores):
        for _ in range(2 * compiles):
            numba.njit(lambda: 1)()
    assert len(started) == expected
    assert all(process.poll() is not None for process in started)
