"""Machine operations for kernels, which numba does not offer.

Numba's cache does not notice edits here: touch the modules that import this one.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_jitable, register_model

from semspace.pipeline.execution.buffers import CACHE_LINE, LANES

LN_2 = math.log(2)
_I32, _I64, _BYTE_POINTER = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()


class _Lanes(types.Type):  # type: ignore[misc]
    """A SIMD vector. As a local variable it stays in registers, which an array never does."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    """A pointer to element `args[1]` of the flat array `args[0]`. Bounds are not checked."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    zeros = ir.VectorType(value.type, LANES)(None)
    first = builder.insert_element(zeros, value, _I32(0))
    return builder.shuffle_vector(first, zeros, ir.VectorType(_I32, LANES)(None))


@intrinsic  # type: ignore[untyped-decorator]
def zero_lanes(_: Any, like: Any) -> Any:
    """Zeros of the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Lanes(like.dtype)(like), generate


@intrinsic  # type: ignore[untyped-decorator]
def load_lanes(_: Any, array: Any, start: Any) -> Any:
    """array[start : start + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return _Lanes(array.dtype)(array, start), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_lanes(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array[start : start + LANES] = lanes"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)

    return types.void(array, start, _Lanes(array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor * lanes"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(_in_every_lane(builder, args[1]), args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, total.dtype, total), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right, lane by lane"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[1], args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, total, total), generate


@intrinsic  # type: ignore[untyped-decorator]
def store_sums(_: Any, array: Any, start: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """array[start : start + 4] = the sums of a, b, c and d. Together they share their shuffles."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def add_picked(left: Any, right: Any, lanes: list[int], distance: int) -> Any:
            masks = ([_I32(lane + shift) for lane in lanes] for shift in (0, distance))
            kind = ir.VectorType(_I32, len(lanes))
            return builder.fadd(*(builder.shuffle_vector(left, right, kind(m)) for m in masks))

        def halved(vector: Any, length: int) -> Any:
            while (half := vector.type.count // 2) >= length:
                vector = add_picked(vector, vector, list(range(half)), half)
            return vector

        # Within each group of four lanes, which is where x86 shuffles cheaply.
        def spread(pattern: tuple[int, ...]) -> list[int]:
            return [group + lane for group in range(0, 16, 4) for lane in pattern]

        first, second, third, fourth = (halved(vector, 16) for vector in args[2:])
        front = add_picked(first, second, spread((0, 16, 1, 17)), 2)
        back = add_picked(third, fourth, spread((0, 16, 1, 17)), 2)
        sums = halved(add_picked(front, back, spread((0, 1, 16, 17)), 2), 4)
        builder.store(sums, _address(context, builder, signature, args, sums.type), align=4)

    return types.void(array, start, a, a, a, a), generate


def _prefetcher(n_elements: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def prefetch(_: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            prototype = ir.FunctionType(ir.VoidType(), [_BYTE_POINTER, _I32, _I32, _I32])
            function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
            first = _address(context, builder, signature, args, ir.IntType(8))
            for offset in range(0, n_elements * array.dtype.bitwidth // 8, CACHE_LINE):
                line = builder.gep(first, [_I64(offset)])
                builder.call(function, [line, _I32(0), _I32(3), _I32(1)])  # read, keep, data

        return types.void(array, start), generate

    return prefetch


prefetch = _prefetcher(1)
prefetch_lanes = _prefetcher(LANES)


@intrinsic  # type: ignore[untyped-decorator]
def load_word(_: Any, array: Any, start: Any, end: Any) -> Any:
    """The first eight bytes of array[start:end] as one uint64, padded with zeros."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, start, end = args
        length = builder.sub(end, start)
        for relation, limit in (("<", _I64(8)), (">", _I64(0))):
            length = builder.select(builder.icmp_signed(relation, length, limit), length, limit)
        first, word = (
            _address(context, builder, signature, args, _I64),
            cgutils.alloca_once(builder, _I64),
        )
        size = context.make_array(signature.args[0])(context, builder, args[0]).nitems
        is_inside = builder.icmp_unsigned("<=", builder.add(start, _I64(8)), size)
        with builder.if_else(is_inside, likely=True) as (inside, near_the_end):
            with inside:
                builder.store(builder.load(first, align=1), word)
            with near_the_end:
                cgutils.raw_memcpy(builder, word, first, length, 1)
        half = builder.mul(length, _I64(4))  # a shift by all 64 bits is undefined
        return builder.and_(
            builder.load(word), builder.not_(builder.shl(builder.shl(_I64(-1), half), half))
        )

    return types.uint64(array, types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_is_above(_: Any, total: Any, lanes: Any, limit: Any) -> Any:
    """total + (lanes > limit), for signed integers"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_above = builder.icmp_signed(">", args[1], _in_every_lane(builder, args[2]))
        return builder.add(args[0], builder.zext(is_above, args[0].type))

    return total(total, total, total.dtype), generate


# A loop over these two uses SIMD, whereas `np.log2` and `**` call the C library for each number.
_inlined = register_jitable(error_model="numpy", fastmath={"contract"}, forceinline=True)


@_inlined  # type: ignore[untyped-decorator]
def log2(value: Any) -> Any:
    """In float32, to 1e-5. It is -127 at zero."""
    f32, i32 = np.float32, np.int32
    bits = f32(value).view(i32)
    mantissa = i32(bits & 0x7FFFFF | 0x3F800000).view(f32)
    t = (mantissa - f32(1)) / (mantissa + f32(1))
    u = t * t
    artanh = t + t * u * (f32(1 / 3) + u * (f32(1 / 5) + u * (f32(1 / 7) + u * f32(1 / 8))))
    return f32(i32((bits >> 23) - 127)) + artanh * f32(2 / LN_2)


@_inlined  # type: ignore[untyped-decorator]
def power(base: Any, exponent: Any) -> Any:
    """base ** exponent in float32, to 1e-5, for base ≥ 0 and an exponent from 0 to 1."""
    f32, i32 = np.float32, np.int32
    doublings = exponent * log2(base)
    whole = np.floor(doublings + f32(0.5))
    x = (doublings - whole) * f32(LN_2)
    tail = f32(1 / 6) + x * (f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720)))
    scale = i32(i32(whole) + 127 << 23).view(f32)
    return (f32(1) + x * (f32(1) + x * (f32(0.5) + x * tail))) * scale
