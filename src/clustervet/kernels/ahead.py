"""On a first run, a second process compiles the kernels that are needed last, into numba's cache.

numba compiles one function at a time in a process, so threads cannot share that work.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba import from_dtype, typeof, types
from numba.core import event

from clustervet.kernels import distances, graphs, short_em
from clustervet.kernels.gaussian import shapes, updates, wishart
from clustervet.kernels.linking import MATRIX, STACK
from clustervet.kernels.records import NO_BATCHES, PROGRESS


@contextmanager
def compiling_ahead(count_cores: Callable[[], int]) -> Iterator[None]:
    """Start that process if anything has to be compiled in this block. It ends with the block."""
    # In a frozen or embedded program, the executable is no interpreter.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not (count_cores() > 1 and is_python and short_em.run_starts.stats.cache_path):
        yield
        return
    starter = _Starter()
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.process:
            starter.process.kill()  # numba renames each cache file into place, so none is left cut
            starter.process.wait()


class _Starter(event.Listener):
    process: Any = None

    def on_start(self, _started: Any) -> None:
        if self.process is None:
            self.process, unseen = False, subprocess.DEVNULL
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
            with suppress(OSError):  # whatever it does not compile, this process will
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    env=environment,
                    stdin=unseen,
                    stdout=unseen,
                    stderr=unseen,
                )

    def on_end(self, _ended: Any) -> None:
        pass


def late_kernels() -> list[tuple[Any, tuple[Any, ...] | None]]:
    """Each with its argument types, or None for a part, in the order in which they are wanted."""
    vector, integers, blocks = types.float64[::1], types.int64[::1], types.int64[:, ::1]
    search, runs = (from_dtype(each)[::1] for each in (short_em.SEARCH, PROGRESS))
    labels = types.int32[:, ::1]
    batches, number = typeof(NO_BATCHES), types.int64
    return [
        (
            short_em.run_starts,
            (search, runs, number, blocks, MATRIX, STACK, MATRIX, batches, vector),
        ),
        (shapes.fit_without_axes, None),
        (updates.factorise, None),
        (wishart.m_step, None),
        (graphs.match_groups, (labels, integers, types.int32[::1], MATRIX, labels, labels)),
        (graphs.grow_basins, (integers, labels, number, number, integers, integers, integers)),
        (distances.reachability_tree, (MATRIX, vector, blocks, vector)),
        (distances.add_inverse_powers, (MATRIX, number, vector, vector)),
        (distances.add_cluster_sums, (MATRIX, types.boolean, number, integers, MATRIX, vector)),
    ]


if __name__ == "__main__":
    for compiled, arguments in late_kernels():
        _ = compiled.address if arguments is None else compiled.compile(arguments)
