"""The compiler settings that every kernel shares."""

import gc
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from clustervet.kernels.pipeline import KernelCompiler, RoutineCompiler

# Full fastmath would assume that NaN never occurs, and NaN marks a missing cell.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "pipeline_class": KernelCompiler,
}
_ROUTINE_SETTINGS: dict[str, Any] = _SETTINGS | {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "pipeline_class": RoutineCompiler,
}


class _CollectorPause(event.Listener):
    """The garbage collector would take an eighth of the compiling time, searching numba's trees."""

    _first: Any = None  # what paused it; numba compiles one function at a time

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        self.pause(compiled, compiled.py_func)

    def on_end(self, ended: Any) -> None:
        self.resume(ended.data["dispatcher"])

    def pause(self, owner: Any, function: Callable[..., Any]) -> None:
        if gc.isenabled() and str(function.__module__).startswith("clustervet."):
            self._first = owner
            gc.disable()

    def resume(self, owner: Any) -> None:
        if owner is self._first:
            self._first = None
            gc.enable()


_collector = _CollectorPause()
event.register("numba:compile", _collector)


def kernel(function: Callable[..., Any], **settings: Any) -> Any:
    """Compile `function` on first use: serial, free of the GIL, and cached where that can be."""
    try:
        return numba.njit(cache=True, **(_SETTINGS | settings))(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**(_SETTINGS | settings))(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False)


def c_function(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a lean kernel now, for other kernels to call by its address."""
    settings: dict[str, Any] = _SETTINGS | {
        "_nrt": False,
        "no_cfunc_wrapper": False,
        "nogil": False,
    }
    _collector.pause(function, function)
    try:
        return numba.cfunc(signature, cache=True, **settings)(function)
    except RuntimeError:
        return numba.cfunc(signature, **settings)(function)
    finally:
        _collector.resume(function)


def routine(function: Callable[..., Any]) -> Any:
    """A part of a lean kernel, cached within it. Python must not call it: it has no wrapper."""
    return numba.njit(**_ROUTINE_SETTINGS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine pasted into its one caller. Each level of calls compiles all below it once more."""
    return numba.njit(inline="always", **_SETTINGS)(function)
