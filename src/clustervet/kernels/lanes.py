"""`Lanes`: one float64 for each row of a batch, held in vector registers.

Kernels write `load(batch, j) - mean` as if for one row, and it runs on `WIDTH` rows at once. The
width is eight of the processor's vectors, which is what it takes to keep its multipliers busy.
LLVM splits each operation into whatever instructions the processor has.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_model, type_callable

# numba keys its cache by the features that it compiles for, so the width must follow from those.
_ASKED = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _ASKED is None else _ASKED
WIDTH = 64 if "+avx512f" in _FEATURES.split(",") else 32
LINE = 8  # numbers in a cache line

intrinsic: Any = extending.intrinsic  # its own type counts the typing context as an argument

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_LOWEST_EXPONENT = -300.0  # exp gives 0 below this, so that no product becomes a slow subnormal


def empty_vectors(*shape: int) -> np.ndarray:
    """An aligned array of shape (*shape, WIDTH)."""
    return aligned(np.empty, *shape, WIDTH)


def aligned(allocate: Callable[[int], np.ndarray], *shape: int) -> np.ndarray:
    """An array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    buffer = allocate(size + LINE)
    first = -buffer.ctypes.data // 8 % LINE
    return buffer[first : first + size].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _FLOATS:
        return value
    index = ir.IntType(32)
    single = builder.insert_element(_FLOATS(ir.Undefined), value, index(0))
    return builder.shuffle_vector(single, single, ir.VectorType(index, WIDTH)(None))


def _floats(value: float) -> Any:
    return _FLOATS([float(value)] * WIDTH)


def _integers(value: int) -> Any:
    return _INTEGERS([value] * WIDTH)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, values, fastmath=("reassoc", "nsz"))


def _elementwise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `emit(builder, *vectors)`, where a number stands for equal lanes."""
    return lambda _context, builder, _signature, values: emit(
        builder, *(_widen(builder, value) for value in values)
    )


def _define_operator(functions: list[Any], emit: Callable[..., Any]) -> None:
    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: _LANES if (a, b) in pairs else None)
        for pair in pairs:
            lower_builtin(function, *pair)(_elementwise(emit))


_define_operator([operator.add, operator.iadd], ir.IRBuilder.fadd)
_define_operator([operator.sub, operator.isub], ir.IRBuilder.fsub)
_define_operator([operator.mul, operator.imul], ir.IRBuilder.fmul)
_define_operator([operator.truediv], ir.IRBuilder.fdiv)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


@intrinsic
def load(_typing: Any, vectors: Any, index: Any) -> Any:
    """`vectors[index]`, of a C-ordered float64 array of shape (any, WIDTH)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8, typ=_FLOATS)

    return _LANES(vectors, types.intp), generate


@intrinsic
def store(_typing: Any, vectors: Any, index: Any, value: Any) -> Any:
    """`vectors[index] = value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(_widen(builder, values[2]), address, align=8)

    return types.void(vectors, types.intp, value), generate


@intrinsic
def add_lines(_typing: Any, source: Any, firsts: Any, target: Any, place: Any) -> Any:
    """`target.flat[place:][:LINE] += source.flat[first:][:LINE]`, for a tuple of `firsts`."""
    line = ir.VectorType(ir.DoubleType(), LINE)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(array: int, index: Any) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [index]), line.as_pointer())

        addresses = [address(0, first) for first in cgutils.unpack_tuple(builder, values[1])]
        addresses.append(address(2, values[3]))
        terms = [builder.load(each, align=8, typ=line) for each in addresses]
        builder.store(functools.reduce(builder.fadd, terms), addresses[-1], align=8)

    return types.void(source, firsts, target, types.intp), generate


@intrinsic
def load_code(_typing: Any, array: Any, index: Any) -> Any:
    """`array.view(uint16).flat[index]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        codes = builder.bitcast(data, ir.IntType(16).as_pointer())
        return builder.zext(builder.load(builder.gep(codes, [values[1]])), ir.IntType(64))

    return types.int64(array, types.intp), generate


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _LANES(types.float64), _elementwise(lambda _, lanes: lanes)


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    """The sum over the lanes."""

    def emit(builder: Any, lanes: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", ir.DoubleType(), ir.DoubleType()(-0.0), lanes)

    return types.float64(lanes), _elementwise(emit)


@intrinsic
def if_less(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, lane by lane."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _LANES(left, right, then, otherwise), _elementwise(emit)


@intrinsic
def if_missing(_typing: Any, lanes: Any, then: Any, otherwise: Any) -> Any:
    """`then if isnan(lanes) else otherwise`, lane by lane."""

    def emit(builder: Any, lanes: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_unordered("uno", lanes, lanes), then, otherwise)

    return _LANES(lanes, then, otherwise), _elementwise(emit)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _floats(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _call(builder, "fmuladd", _FLOATS, result, x, _floats(coefficient))
    return result


@intrinsic
def exp(_typing: Any, lanes: Any) -> Any:
    """exp of lanes that are at most 0, as 2^n exp(r) with |r| <= ln(2)/2; good to 1e-14."""

    def emit(builder: Any, x: Any) -> Any:
        n = _call(builder, "rint", _FLOATS, builder.fmul(x, _floats(1 / math.log(2))))
        r = _call(builder, "fmuladd", _FLOATS, n, _floats(-math.log(2)), x)
        series = _polynomial(builder, r, [1 / math.factorial(i) for i in range(12)])
        # Adding 2^52 leaves an integer in the low bits, from where it shifts into the exponent.
        biased = builder.fadd(n, _floats(2**_MANTISSA_BITS + _EXPONENT_BIAS))
        power = builder.shl(builder.bitcast(biased, _INTEGERS), _integers(_MANTISSA_BITS))
        result = builder.fmul(series, builder.bitcast(power, _FLOATS))
        vanishes = builder.fcmp_ordered("<", x, _floats(_LOWEST_EXPONENT))
        return builder.select(vanishes, _floats(0), result)

    return _LANES(lanes), _elementwise(emit)


@intrinsic
def log(_typing: Any, lanes: Any) -> Any:
    """log of positive lanes, as n ln(2) + 2 atanh((m-1)/(m+1)) with m within √2 of 1."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, _INTEGERS)
        lowest = int(np.float64(math.sqrt(0.5)).view(np.int64))
        n = builder.ashr(builder.sub(bits, _integers(lowest)), _integers(_MANTISSA_BITS))
        m = builder.bitcast(builder.sub(bits, builder.shl(n, _integers(_MANTISSA_BITS))), _FLOATS)
        s = builder.fdiv(builder.fsub(m, _floats(1)), builder.fadd(m, _floats(1)))
        series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * i + 1) for i in range(9)])
        exponent = builder.sitofp(builder.trunc(n, ir.VectorType(ir.IntType(32), WIDTH)), _FLOATS)
        return builder.fadd(builder.fmul(exponent, _floats(math.log(2))), builder.fmul(s, series))

    return _LANES(lanes), _elementwise(emit)
