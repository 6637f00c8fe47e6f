"""The compiler settings that every kernel shares."""

import gc
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

# Full fastmath would assume that NaN never occurs, and NaN marks a missing cell.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_ROUTINE_SETTINGS: dict[str, Any] = _SETTINGS | {"_nrt": False, "no_cpython_wrapper": True}


class _CollectorPause(event.Listener):
    """The garbage collector would take an eighth of the compiling time, searching numba's trees."""

    _first: Any = None  # the kernel whose compiling paused it; numba compiles one at a time

    def on_start(self, started: Any) -> None:
        compiled = started.data["dispatcher"]
        if gc.isenabled() and str(compiled.py_func.__module__).startswith("clustervet."):
            self._first = compiled
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self._first:
            self._first = None
            gc.enable()


event.register("numba:compile", _CollectorPause())


def kernel(function: Callable[..., Any], **settings: Any) -> Any:
    """Compile `function` on first use: serial, free of the GIL, and cached where that can be."""
    try:
        return numba.njit(cache=True, **(_SETTINGS | settings))(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**(_SETTINGS | settings))(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False)


def routine(function: Callable[..., Any]) -> Any:
    """A part of a lean kernel, cached within it. Python must not call it: it has no wrapper."""
    return numba.njit(**_ROUTINE_SETTINGS)(function)


def shared(function: Callable[..., Any]) -> Any:
    """A routine that Python runs too, uncompiled."""
    return register_jitable(_nrt=False, error_model="numpy")(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine pasted into its one caller. Each level of calls compiles all below it once more."""
    return numba.njit(inline="always", **_SETTINGS)(function)
