"""Calls from one kernel to another by address.

numba optimises a routine afresh inside every kernel that calls it. A large part that is called by
address is compiled once instead, and only if a fit needs it.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from clustervet.kernels.jit import kernel

_addresses: dict[Any, int] = {}


def part(function: Callable[..., Any]) -> Any:
    """A lean kernel that also has an address."""
    return kernel(function, _nrt=False, no_cfunc_wrapper=False)


def address_of(part: Any, example: Callable[[], tuple[Any, ...]]) -> int:
    """Where `part` lies, compiled for arguments like `example()`. It must be given no others."""
    if part not in _addresses:
        signature = tuple(map(numba.typeof, example()))
        part.compile(signature)
        _addresses[part] = types.CompileResultWAP(part.overloads[signature]).__wrapper_address__()
    return _addresses[part]


def caller(result: Any) -> Any:
    """`call(address, arguments)`, for kernels to call a part whose result has this numba type."""

    def call(_typing: Any, _address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            given = cgutils.unpack_tuple(builder, values[1])
            shape = ir.FunctionType(context.get_value_type(result), [each.type for each in given])
            return builder.call(builder.inttoptr(values[0], shape.as_pointer()), given)

        return result(types.int64, arguments), generate

    return extending.intrinsic(call)
