"""The compiler settings that every kernel shares."""

from collections.abc import Callable
from typing import Any

import numba

# Full fastmath would assume that NaN never occurs, and NaN marks a missing cell.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any], **settings: Any) -> Any:
    """Compile `function` on first use: serial, free of the GIL, and cached where that can be."""
    try:
        return numba.njit(cache=True, **_SETTINGS, **settings)(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**_SETTINGS, **settings)(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return kernel(function, _nrt=False)


def routine(function: Callable[..., Any]) -> Any:
    """A part of a lean kernel, cached within it. Python must not call it: it has no wrapper."""
    return numba.njit(_nrt=False, no_cpython_wrapper=True, **_SETTINGS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine pasted into its one caller. Each level of calls compiles all below it once more."""
    return numba.njit(inline="always", **_SETTINGS)(function)
