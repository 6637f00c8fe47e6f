"""The one thread pool. Results come back in order, so no answer depends on the thread count."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()
_blas_lock = threading.Lock()


def thread_count() -> int:
    """`CLUSTERVET_THREADS` if set, else the cores that this process may use.

    Those are at most `OMP_NUM_THREADS`, by which joblib and Dask share cores among their workers.
    """
    if wanted := os.environ.get("CLUSTERVET_THREADS"):
        return max(1, int(wanted))
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threaded: bool = True
) -> list[Result]:
    """`function` of each item, in order. A call from inside the pool runs serially.

    So does one that is not `threaded`, for work too small to repay waking a thread.
    """
    items = list(items)
    if not threaded or len(items) < 2 or thread_count() == 1 or getattr(_worker, "active", False):
        return [function(item) for item in items]
    with one_blas_thread():
        return list(_pool(thread_count()).map(function, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from starting threads of its own, which would fight with ours.

    Its thread count belongs to the process. So one caller at a time sets and restores it: a second
    would take the first one's limit for the original.
    """
    lock = _blas_lock
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        lock.release()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (numba calls SciPy's BLAS, which must be loaded to be found)

    return ThreadpoolController()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "clustervet", lambda: setattr(_worker, "active", True))


def _after_fork() -> None:
    """Threads do not survive a fork, and nor must a lock that one of them held."""
    global _blas_lock
    _blas_lock = threading.Lock()
    _pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
