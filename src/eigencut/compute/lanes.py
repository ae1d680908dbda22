"""Sixteen float32 values as one SIMD value, for use inside kernels.

Numba's loop vectoriser does not keep a tile of sums in registers, which a distance or sparse
product needs to run at the processor's speed. These are generic LLVM vector operations, so they
compile for any processor.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from eigencut.compute.types import Floats

WIDTH = 16

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTS = ir.VectorType(INT, WIDTH)
typed_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def aligned_zeros(*shape: int) -> Floats:
    """float32 zeros that start on a cache line. Lanes that straddle two cost an extra fetch."""
    flat = np.zeros(math.prod(shape) + WIDTH, np.float32)
    start = -flat.__array_interface__["data"][0] // flat.itemsize % WIDTH
    return flat[start : start + len(flat) - WIDTH].reshape(shape)


def emit_call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def emit_repeat(builder: Any, value: Any, times: int = WIDTH) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, times), ir.Undefined)
    zeros = ir.VectorType(INT, times)(None)
    return builder.shuffle_vector(builder.insert_element(empty, value, INT(0)), empty, zeros)


def _address(
    context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: Any = FLOATS
) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer())


def emit_prefetch(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))


def emit_multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return emit_call(builder, f"llvm.fmuladd.v{WIDTH}f32", FLOATS, left, right, total)


def is_flat_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@typed_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The values of a C-ordered float32 array from a flat offset on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values[:2]), align=4)

    return (_lanes(array, types.intp), generate) if is_flat_float32(array) else None


@typed_intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _lanes), generate) if is_flat_float32(array) else None


@typed_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask the processor to bring a flat offset of an array into its cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, _address(context, builder, array, *values[:2]))

    return types.void(array, types.intp), generate


@typed_intrinsic
def fill(_: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda _c, builder, _s, values: emit_repeat(builder, values[0])


@typed_intrinsic
def subtract(_: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _c, builder, _s, values: builder.fsub(*values)


@typed_intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_multiply_add(builder, *values)

    return _lanes(_lanes, _lanes, _lanes), generate


@typed_intrinsic
def pop_least(_: Any, lanes: Any) -> Any:
    """(value, position, rest): the first least of values >= 0, and the lanes with it infinite."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Floats that are not negative order as their bits do, and integer minima are cheaper.
        bits = builder.bitcast(values[0], INTS)
        least = emit_call(builder, f"llvm.vector.reduce.umin.v{WIDTH}i32", INT, bits)
        ties = builder.icmp_unsigned("==", bits, emit_repeat(builder, least))
        mask = builder.zext(builder.bitcast(ties, ir.IntType(WIDTH)), INT)
        position = builder.cttz(mask, cgutils.true_bit)
        taken = builder.icmp_unsigned(
            "==", INTS(list(range(WIDTH))), emit_repeat(builder, position)
        )
        rest = builder.select(taken, FLOATS([float("inf")] * WIDTH), values[0])
        parts = [builder.bitcast(least, ir.FloatType()), position, rest]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.Tuple((types.float32, types.int32, _lanes))(_lanes), generate


@typed_intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """NaN on the left is passed over."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _lanes(_lanes, _lanes), generate


@typed_intrinsic
def bits_below(_: Any, lanes: Any, bound: Any) -> Any:
    """A bit for each lane that is below the bound."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.fcmp_ordered("<", values[0], emit_repeat(builder, values[1]))
        return builder.zext(builder.bitcast(below, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_lanes, types.float32), generate


@typed_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@typed_intrinsic
def copy_eight(_: Any, source: Any, start: Any, plus: Any, out: Any, place: Any) -> Any:
    """out[place : place + 8] = source[start : start + 8] + plus, for flat arrays of int32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        eight = ir.VectorType(INT, 8)
        origin, target = (
            _address(context, builder, kind, values[at], values[at + 1], eight)
            for kind, at in ((source, 0), (out, 3))
        )
        total = builder.add(builder.load(origin, align=4), emit_repeat(builder, values[2], 8))
        builder.store(total, target, align=4)

    return types.void(source, types.intp, types.int32, out, types.intp), generate


@typed_intrinsic
def insert_sorted(_: Any, keys: Any, ids: Any, offset: Any, key: Any, new_id: Any) -> Any:
    """Without a branch, do sixteen places' part of putting a key in an ascending list.

    The part starts at a flat offset, and reads the place before it. So a longer list is done from
    its end, and starts with a key that is below any other.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def at(array: int, shift: int, kind: Any) -> Any:
            place = builder.add(values[2], values[2].type(shift))
            return _address(context, builder, signature.args[array], values[array], place, kind)

        def here_and_before(array: int, kind: Any) -> tuple[Any, Any]:
            # A load across two recent stores would wait for both, so the shift is a shuffle.
            here, earlier = (builder.load(at(array, by, kind), align=4) for by in (0, -WIDTH))
            shifted = INTS(list(range(WIDTH - 1, 2 * WIDTH - 1)))
            return here, builder.shuffle_vector(earlier, here, shifted)

        new = emit_repeat(builder, values[3]), emit_repeat(builder, values[4])
        old = here_and_before(0, FLOATS), here_and_before(1, INTS)
        changes, moves = (builder.fcmp_ordered("<", new[0], one) for one in old[0])
        for array, (here, before) in enumerate(old):
            result = builder.select(changes, builder.select(moves, before, new[array]), here)
            builder.store(result, at(array, 0, here.type), align=4)

    return types.void(keys, ids, types.intp, types.float32, types.int32), generate
