"""Sixteen float32 values as one SIMD value, for use inside kernels.

Numba's loop vectoriser does not keep a tile of sums in registers, which a distance or sparse
product needs to run at the processor's speed. These are generic LLVM vector operations, so they
compile for any processor.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 16

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _INTS(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _FLOATS.as_pointer())


def _is_flat_float32(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@_intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The values of a C-ordered float32 array from a flat offset on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_lanes(array, types.intp), generate) if _is_flat_float32(array) else None


@_intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, _lanes), generate) if _is_flat_float32(array) else None


@_intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask the processor to bring a flat offset of an array into its cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), generate


@_intrinsic
def fill(_: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda _c, builder, _s, values: _repeat(builder, values[0])


@_intrinsic
def subtract(_: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _c, builder, _s, values: builder.fsub(*values)


@_intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, *values)

    return _lanes(_lanes, _lanes, _lanes), generate


@_intrinsic
def any_below(_: Any, lanes: Any, bound: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.fcmp_ordered("<", values[0], _repeat(builder, values[1]))
        mask = builder.bitcast(below, ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(_lanes, types.float32), generate


@_intrinsic
def pop_least(_: Any, lanes: Any) -> Any:
    """(value, position, rest): the first least of values >= 0, and the lanes with it infinite."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Floats that are not negative order as their bits do, and integer minima are cheaper.
        bits = builder.bitcast(values[0], _INTS)
        least = _call(builder, f"llvm.vector.reduce.umin.v{WIDTH}i32", _INT, bits)
        ties = builder.icmp_unsigned("==", bits, _repeat(builder, least))
        mask = builder.zext(builder.bitcast(ties, ir.IntType(WIDTH)), _INT)
        position = builder.cttz(mask, cgutils.true_bit)
        taken = builder.icmp_unsigned("==", _INTS(list(range(WIDTH))), _repeat(builder, position))
        rest = builder.select(taken, _FLOATS([float("inf")] * WIDTH), values[0])
        parts = [builder.bitcast(least, ir.FloatType()), position, rest]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.Tuple((types.float32, types.int32, _lanes))(_lanes), generate
