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
# Two multiply-adds start in each cycle and take four, so this many sums keep the processor busy.
MOST_TILE_ROWS = 8

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)
_MULTIPLY_ADD = f"llvm.fmuladd.v{WIDTH}f32"
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned_zeros(*shape: int) -> Floats:
    """float32 zeros that start on a cache line. Lanes that straddle two cost an extra fetch."""
    flat = np.zeros(math.prod(shape) + WIDTH, np.float32)
    start = -flat.__array_interface__["data"][0] // flat.itemsize % WIDTH
    return flat[start : start + len(flat) - WIDTH].reshape(shape)


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INT(0)), empty, _INTS(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _FLOATS.as_pointer())


def _prefetch(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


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
        _prefetch(builder, _address(context, builder, signature, values))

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
        return _call(builder, _MULTIPLY_ADD, _FLOATS, *values)

    return _lanes(_lanes, _lanes, _lanes), generate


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


@_intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    """NaN on the left is passed over."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _lanes(_lanes, _lanes), generate


@_intrinsic
def bits_below(_: Any, lanes: Any, bound: Any) -> Any:
    """A bit for each lane that is below the bound."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.fcmp_ordered("<", values[0], _repeat(builder, values[1]))
        return builder.zext(builder.bitcast(below, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_lanes, types.float32), generate


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@_intrinsic
def insert_sorted(_: Any, keys: Any, ids: Any, offset: Any, key: Any, new_id: Any) -> Any:
    """Without a branch, do sixteen places' part of putting a key in an ascending list.

    The part starts at a flat offset, and reads the place before it. So a longer list is done from
    its end, and starts with a key that is below any other.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def at(array: int, shift: int, kind: Any) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            place = builder.add(values[2], values[2].type(shift))
            return builder.bitcast(builder.gep(data, [place]), kind.as_pointer())

        def here_and_before(array: int, kind: Any) -> tuple[Any, Any]:
            # A load across two recent stores would wait for both, so the shift is a shuffle.
            here, earlier = (builder.load(at(array, by, kind), align=4) for by in (0, -WIDTH))
            shifted = _INTS(list(range(WIDTH - 1, 2 * WIDTH - 1)))
            return here, builder.shuffle_vector(earlier, here, shifted)

        new = _repeat(builder, values[3]), _repeat(builder, values[4])
        old = here_and_before(0, _FLOATS), here_and_before(1, _INTS)
        changes, moves = (builder.fcmp_ordered("<", new[0], one) for one in old[0])
        for array, (here, before) in enumerate(old):
            result = builder.select(changes, builder.select(moves, before, new[array]), here)
            builder.store(result, at(array, 0, here.type), align=4)

    return types.void(keys, ids, types.intp, types.float32, types.int32), generate


def _tile_rows(context: Any) -> int:
    """As many rows of sums as the registers hold: a row takes one of 32, or else two of 16."""
    return MOST_TILE_ROWS if "+avx512f" in context.codegen().magic_tuple()[2] else 4


@_intrinsic
def tile_rows(_: Any) -> Any:
    return types.intp(), lambda context, *_: ir.IntType(64)(_tile_rows(context))


def _tile(term: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic (rows, starts, panels, panel, out, ahead) that compares rows with one panel.

    For each of `tile_rows()` flat offsets into `rows`, it sums the products of `term`'s pair over
    the axes, into the panel's sixteen columns of that row of `out`. Each sum is taken in one
    order, so neither the tile's height nor its other rows change it. Meanwhile it fetches
    `ahead`, an array or None, into the cache.
    """

    def typed(_: Any, rows: Any, starts: Any, panels: Any, panel: Any, out: Any, ahead: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            rows, starts, panels, out = (
                context.make_array(signature.args[at])(context, builder, values[at])
                for at in (0, 1, 2, 4)
            )
            panel, vectors = values[3], _FLOATS.as_pointer()
            width, stride = (builder.extract_value(one.shape, 1) for one in (panels, out))
            numbers = [panel.type(number) for number in range(_tile_rows(context))]
            offsets = [builder.load(builder.gep(starts.data, [number])) for number in numbers]
            firsts = [builder.gep(rows.data, [offset]) for offset in offsets]
            sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in numbers]
            base = builder.gep(builder.bitcast(panels.data, vectors), [builder.mul(panel, width)])
            if ahead != types.none:
                later = context.make_array(ahead)(context, builder, values[5])
                step = builder.udiv(later.nitems, width)
            with cgutils.for_range(builder, width) as axis:
                if ahead != types.none:
                    _prefetch(builder, builder.gep(later.data, [builder.mul(axis.index, step)]))
                lanes = builder.load(builder.gep(base, [axis.index]), align=4)
                for first, total in zip(firsts, sums, strict=True):
                    value = _repeat(builder, builder.load(builder.gep(first, [axis.index])))
                    parts = *term(builder, lanes, value), builder.load(total)
                    builder.store(_call(builder, _MULTIPLY_ADD, _FLOATS, *parts), total)
            for number, total in zip(numbers, sums, strict=True):
                row = builder.bitcast(builder.gep(out.data, [builder.mul(number, stride)]), vectors)
                builder.store(builder.load(total), builder.gep(row, [panel]), align=4)

        if not all(map(_is_flat_float32, (rows, panels, out))):
            return None
        return types.void(rows, starts, panels, types.intp, out, ahead), generate

    return _intrinsic(typed)


tile_of_squared_gaps = _tile(lambda builder, lanes, value: [builder.fsub(lanes, value)] * 2)
tile_of_products = _tile(lambda builder, lanes, value: [lanes, value])
