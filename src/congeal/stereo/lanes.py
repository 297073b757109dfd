"""A vector of 32 int16 values, for use inside kernels.

Stereo's inner loops run over a few dozen disparities: too short for the loop vectoriser, and
Numba widens narrow integers to 64 bits. These operations are plain LLVM vector code, so they
become AVX-512, AVX2, SSE or NEON as the processor allows. `+ - ^ & | * >>` work lane by lane and
wrap around, and an integer stands for a vector wherever one is expected.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from congeal.arrays import Array
from congeal.jit import Function, kernel

LANES = 32
LARGEST = 32767
_SHORT, _INT = ir.IntType(16), ir.IntType(32)
_VECTOR, _WIDE = ir.VectorType(_SHORT, LANES), ir.VectorType(_INT, LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType("int16x32")


def lanes_kernel(function: Function) -> Function:
    """A `kernel` that uses these operations.

    Numba files its cache by a function's name and watches only that function's file. So the name
    gets this file's checksum, and an edit here can leave no stale code.
    """
    function.__qualname__ += f"_{zlib.crc32(Path(__file__).read_bytes()):08x}"
    return kernel(function)


def whole_vectors(count: int) -> int:
    """`count` rounded up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def aligned_empty(*shape: int) -> Array:
    """An int16 array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    buffer = np.empty(size + LANES, np.int16)
    start = -buffer.ctypes.data % (2 * LANES) // 2
    return buffer[start : start + size].reshape(shape)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_WIDE, list(order)))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    short = context.cast(builder, value, kind, types.int16)
    first = builder.insert_element(ir.Constant(_VECTOR, None), short, _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _lower(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return build(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return generate


def _operation(build: Callable[..., Any], result: Any = _lanes) -> Any:
    """A function for kernels, from `build(builder, *vectors)`."""

    def function() -> None:
        raise TypeError("Vector operations exist only inside compiled kernels.")

    type_callable(function)(lambda _: lambda a=None, b=None, c=None, d=None: result)
    lower_builtin(function, types.VarArg(types.Any))(_lower(build))
    return function


def _llvm(builder: Any, name: str, *vectors: Any, result: Any = _VECTOR) -> Any:
    kind = ir.FunctionType(result, [vector.type for vector in vectors])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}i16")
    return builder.call(function, vectors)


def _high_product(builder: Any, a: Any, b: Any) -> Any:
    product = builder.mul(builder.sext(a, _WIDE), builder.sext(b, _WIDE))
    return builder.trunc(builder.ashr(product, ir.Constant(_WIDE, [16] * LANES)), _VECTOR)


def _type_operator(_: Any) -> Any:
    return lambda a, b: _lanes if a == _lanes else None


for _operator, _instruction in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.xor: ir.IRBuilder.xor,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.rshift: ir.IRBuilder.ashr,
}.items():
    type_callable(_operator)(_type_operator)
    for _operand in (_lanes, types.Integer):
        lower_builtin(_operator, _lanes, _operand)(_lower(_instruction))

splat = _operation(lambda _, a: a)
lane_numbers = _operation(lambda _: ir.Constant(_VECTOR, list(range(LANES))))
minimum = _operation(lambda ll, a, b: _llvm(ll, "smin", a, b))
maximum = _operation(lambda ll, a, b: _llvm(ll, "smax", a, b))
distance = _operation(lambda ll, a, b: _llvm(ll, "abs", ll.sub(a, b), cgutils.false_bit))
count_bits = _operation(lambda ll, a: _llvm(ll, "ctpop", a))
high_product = _operation(_high_product)  # a * b // 65536
where_less = _operation(lambda ll, a, b, yes, no: ll.select(ll.icmp_signed("<", a, b), yes, no))
# Each lane's lower and upper neighbour, in two vectors laid end to end.
lane_before = _operation(lambda ll, a, b: _shuffle(ll, a, b, range(LANES - 1, 2 * LANES - 1)))
lane_after = _operation(lambda ll, a, b: _shuffle(ll, a, b, range(1, LANES + 1)))
total = _operation(lambda ll, a: _llvm(ll, "vector.reduce.add", a, result=_SHORT), types.int16)
# Lanes must not be negative: x86 has one instruction for this, and it is unsigned.
smallest = _operation(lambda ll, a: _llvm(ll, "vector.reduce.umin", a, result=_SHORT), types.int16)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.int16 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector at a flat index of a C-ordered int16 array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=2, typ=_VECTOR)

    return (_lanes(array, types.intp), generate) if _is_plain(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index of a C-ordered int16 array. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=2)
        # LLVM leaves a loop with this empty instruction rolled up. Ours run two or three times,
        # so unrolling them only adds branches.
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return (types.none(array, types.intp, _lanes), generate) if _is_plain(array) else None
