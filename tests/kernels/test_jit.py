import gc
import subprocess
import sys

import numpy as np

from clustervet.kernels.jit import kernel


def test_a_kernel_runs_where_its_code_cannot_be_cached():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # no file, so numba finds no folder for it
    assert kernel(namespace["double"])(21) == 42


def test_compiling_leaves_the_garbage_collector_on():
    namespace = {"__name__": "clustervet.kernels.example"}
    exec("def first(values): return values[0]", namespace)
    assert kernel(namespace["first"])(np.ones(1)) == 1
    assert gc.isenabled()


def test_a_second_process_compiles_nothing():
    script = """
import numpy as np
from numba.core import event
from clustervet.mixture.fit import search_mixtures
with event.install_recorder("numba:run_pass") as recorder:
    X = np.random.default_rng(0).normal(size=(99, 2))
    search_mixtures(X, [2])[0].assign(X)
print(len(recorder.buffer))
"""
    exec(script, {})
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0"
