"""The compiler settings that every kernel shares."""

from collections.abc import Callable
from typing import Any

import numba

# Full fastmath would assume that NaN never occurs, and NaN marks a missing cell.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use: serial, free of the GIL, and cached where that can be."""
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)
    except RuntimeError:  # numba found no writable folder
        return numba.njit(**_SETTINGS)(function)
