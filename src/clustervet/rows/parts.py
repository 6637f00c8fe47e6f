"""Rows that are loaded part by part, by local threads or by the workers of a Dask cluster."""

import ctypes
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np

from clustervet.errors import InputError
from clustervet.rows.base import Block, Result, Rows
from clustervet.rows.pool import one_blas_thread, thread_count, thread_map

CONNECT_SECONDS = 5
WORKER_SECONDS = 10
# Parts are visited in waves, which bounds the results that wait to be consumed.
_PARTS_A_THREAD = 8
_PARTS_A_CLUSTER = 1024
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

_clients: list[Any] = []  # one for each open `use_scheduler`; shared by all threads
_tasks: list[None] = []  # one for each of our tasks that this worker is running


class PartRows(Rows):
    """`load(part, start)` yields a part's blocks of values, wherever that part is visited."""

    def __init__(
        self,
        parts: Sequence[Any],
        starts: Sequence[int],
        shape: tuple[int, int],
        load: Callable[[Any, int], Iterable[np.ndarray]],
    ) -> None:
        self._parts, self._starts, self._load = parts, starts, load
        self.n_rows, self.n_columns = shape

    def map(self, function: Callable[[Block], Result]) -> Iterable[Result]:
        for results in visit(partial(_map_part, self._load, function), self._parts, self._starts):
            yield from results

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """A part's blocks merge where it is visited, so that one result a part travels."""
        task = partial(_reduce_part, self._load, function, merge)
        return reduce(merge, chain.from_iterable(visit(task, self._parts, self._starts)))


def _reduce_part(
    load: Callable[[Any, int], Iterable[np.ndarray]],
    function: Callable[[Block], Result],
    merge: Callable[[Result, Result], Result],
    part: Any,
    start: int,
) -> list[Result]:
    results = _map_part(load, function, part, start)
    return [reduce(merge, results)] if results else []


def _map_part(
    load: Callable[[Any, int], Iterable[np.ndarray]],
    function: Callable[[Block], Result],
    part: Any,
    start: int,
) -> list[Result]:
    results = []
    for values in load(part, start):
        results.append(function(Block(values, None, start)))
        start += len(values)
    return results


def visit(
    function: Callable[..., Result], parts: Sequence[Any], *arguments: Sequence[Any]
) -> Iterator[Result]:
    """`function(part, *its arguments)` for each part, in order, by Dask or by local threads."""
    calls = list(zip(parts, *arguments, strict=True))
    on_dask = bool(parts) and goes_to_dask(parts[0])
    size = _PARTS_A_CLUSTER if on_dask else _PARTS_A_THREAD * thread_count()
    for first in range(0, len(calls), size):
        wave = calls[first : first + size]
        if on_dask:
            yield from _compute(function, wave)
        else:
            yield from thread_map(lambda call: function(*call), wave)


def goes_to_dask(part: Any) -> bool:
    """True of a Dask task and, inside `use_scheduler`, of a part of a file: one with a `path`."""
    return is_dask(part) or (on_cluster() and hasattr(part, "path"))


def is_dask(data: Any) -> bool:
    """Whether `data` is a Dask collection or task, without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def on_cluster() -> bool:
    """Whether the caller is inside `use_scheduler`."""
    return bool(_clients)


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Have the workers of the Dask scheduler at `address` load files. None changes nothing."""
    if address is None:
        yield
        return
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from error
        _clients.append(client)
        try:
            yield
        finally:
            _clients.remove(client)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask: install clustervet[dask].") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Check the address, or leave out --scheduler to work on this machine."
        ) from error


def _compute(function: Callable[..., Result], calls: list[tuple[Any, ...]]) -> tuple[Result, ...]:
    import dask

    # One node holds the function, so that the model inside it is sent once and not once a part.
    shared = dask.delayed(_Task(function), traverse=False)
    run = dask.delayed(_Task.run)
    tasks = [run(shared, *call) for call in calls]
    with one_blas_thread():
        return dask.compute(*tasks, scheduler=_clients[-1] if _clients else None)


class _Task:
    """Hides a function's contents from Dask, which would search them for tasks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def run(self, *arguments: Any) -> Any:
        with _reusing_memory():
            return self.function(*arguments)


@contextmanager
def _reusing_memory() -> Iterator[None]:
    """Have glibc keep freed blocks for the next, as it does by default, while our tasks run.

    Dask starts its workers with a setting under which every array is mapped afresh, and the page
    faults then take longer than the arithmetic.
    """
    setting = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    mallopt = (
        setting.isdecimal()
        and sys.platform == "linux"
        and getattr(ctypes.CDLL(None), "mallopt", None)
    )
    if not mallopt:
        yield
        return
    _tasks.append(None)
    mallopt(_M_MMAP_THRESHOLD, 2**25)
    mallopt(_M_TRIM_THRESHOLD, 2**26)
    try:
        yield
    finally:
        _tasks.pop()
        if not _tasks:
            mallopt(_M_MMAP_THRESHOLD, 2**17)
            mallopt(_M_TRIM_THRESHOLD, int(setting))
