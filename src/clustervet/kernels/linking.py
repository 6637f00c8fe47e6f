"""Parts that are called by address, and records that are read from flat buffers.

numba optimises a routine afresh inside every kernel that calls it. A part is compiled once instead,
and only if a fit needs it. Since a part finds its own arrays in plain buffers, the kernels that
call it need not know them, and are compiled once for every family.
"""

import ctypes
import math
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Annotated, Any, get_args, get_type_hints

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock

from clustervet.kernels.jit import c_function
from clustervet.kernels.lanes import LINE, intrinsic

INTEGER, INTEGERS, FLOATS = types.int64, types.CPointer(types.int64), types.CPointer(types.float64)
MATRIX, STACK = types.float64[:, ::1], types.float64[:, :, ::1]

# What a record's fields may be, besides an int, which is fixed, and a float, which is read-only.
Indices = Annotated[np.ndarray, types.int64[::1]]
Vector = Annotated[np.ndarray, types.float64[::1]]
Matrix = Annotated[np.ndarray, MATRIX]
Stack = Annotated[np.ndarray, STACK]

# A block is a vector of integers: addresses of parts, then a slot for each record. A slot gives
# each field an offset into its buffer and up to three lengths.
PARAMETERS, STATISTICS, WORK = range(3)
N_PARTS, _SLOTS, _FIELDS, _ENTRY = 12, 8, 13, 4
BLOCK_SIZE = N_PARTS + _SLOTS * _FIELDS * _ENTRY

Place = tuple[int, int, tuple[int, ...]]  # a field's buffer, offset and shape

_long = ir.IntType(64)
_homes: dict[type, tuple[int, int]] = {}  # each record's buffer, and its slot's position


class Part:
    """A function that returns a float, compiled when its address is first asked for."""

    def __init__(self, arguments: tuple[Any, ...], function: Callable[..., float]) -> None:
        self._function, self._signature = function, types.float64(*arguments)
        self._compiled: Any = None

    @property
    def address(self) -> int:
        if self._compiled is None:
            with global_compiler_lock:
                self._compiled = self._compiled or c_function(self._function, self._signature)
        return self._compiled.address

    def __call__(self, *buffers: np.ndarray) -> float:
        """Call, from Python, a part that takes nothing but buffers."""
        function = _prototype(len(buffers))(self.address)
        return function(*(buffer.ctypes.data for buffer in buffers))


@cache
def _prototype(n_arguments: int) -> Any:
    return ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * n_arguments)


def part(*arguments: Any) -> Callable[[Callable[..., float]], Part]:
    """A decorator for parts whose arguments have these numba types."""
    return partial(Part, arguments)


def _plain(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A vector is passed as the address of its first number."""
    if isinstance(kind, types.Array) and kind.ndim == 1:
        return builder.extract_value(value, _position(context, kind, "data"))
    return value


def _position(context: Any, kind: Any, name: str) -> int:
    return context.data_model_manager[kind].get_field_position(name)


@intrinsic
def call(_typing: Any, _address: Any, arguments: Any) -> Any:
    """Call the part at an address."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        members = cgutils.unpack_tuple(builder, values[1])
        given = [_plain(context, builder, *pair) for pair in zip(arguments, members, strict=True)]
        shape = ir.FunctionType(ir.DoubleType(), [each.type for each in given])
        return builder.call(builder.inttoptr(values[0], shape.as_pointer()), given)

    return types.float64(types.int64, arguments), generate


def reader(record: Any, buffer: int, slot: int) -> Any:
    """`read(block, numbers)`, by which kernels get the named tuple `record` as views of a buffer.

    The records of one family need different slots, from 0 to 4.
    """
    first = N_PARTS + slot * _FIELDS * _ENTRY
    _homes[record] = buffer, first
    kinds = _kinds(record)
    result = types.BaseTuple.from_types(kinds, record)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table, numbers = map(partial(_plain, context, builder), signature.args, values)
        members = []
        for i, kind in enumerate(kinds):
            positions = range(first + i * _ENTRY, first + i * _ENTRY + 1 + getattr(kind, "ndim", 0))
            offset, *shape = (builder.load(builder.gep(table, [_long(p)])) for p in positions)
            if kind == types.int64:
                members.append(offset)
            elif kind == types.float64:
                members.append(builder.load(builder.gep(numbers, [offset])))
            else:
                members.append(
                    _array(context, builder, kind, builder.gep(numbers, [offset]), shape)
                )
        return context.make_tuple(builder, result, members)

    def read(_typing: Any, block: Any, numbers: Any) -> Any:
        return result(block, numbers), generate

    return extending.intrinsic(read)


@intrinsic
def flat(_typing: Any, array: Any) -> Any:
    """A contiguous array as a vector. numba's `ravel` counts references, and compiles slowly."""
    kind = array.copy(ndim=1)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        data, size = (
            builder.extract_value(values[0], _position(context, array, name))
            for name in ("data", "nitems")
        )
        return _array(context, builder, kind, data, [size])

    return kind(array), generate


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    strides = [reduce(builder.mul, shape[axis + 1 :], _long(8)) for axis in range(len(shape))]
    fields = {
        "nitems": reduce(builder.mul, shape),
        "itemsize": _long(8),
        "data": builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    array = context.get_value_type(kind)(None)
    for name, value in fields.items():
        array = builder.insert_value(array, value, _position(context, kind, name))
    return array


@cache
def _kinds(record: Any) -> list[Any]:
    hints = get_type_hints(record, include_extras=True).values()
    assert len(hints) <= _FIELDS
    numbers = {int: types.int64, float: types.float64}
    return [numbers.get(hint) or get_args(hint)[1] for hint in hints]


def allot(
    records: tuple[Any, ...],
    shapes: dict[str, Any],
    places: dict[str, Place],
    sizes: list[int],
    block: np.ndarray,
) -> None:
    """Describe `records` in `block`. A field that is not yet in `places` goes at its buffer's end.

    `shapes` has each array's shape and each int's value. `sizes` are the buffers' lengths so far.
    """
    for record in records:
        buffer, first = _homes[record]
        for name, kind in zip(record._fields, _kinds(record), strict=True):
            if kind == types.int64:
                block[first] = shapes[name]
            else:
                if name not in places:
                    shape = () if kind == types.float64 else shapes[name]
                    places[name] = buffer, sizes[buffer], shape
                    sizes[buffer] += -(-math.prod(shape) // LINE) * LINE
                _, offset, shape = places[name]
                block[first : first + 1 + len(shape)] = offset, *shape
            first += _ENTRY
