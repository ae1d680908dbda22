"""Intrinsics that compare a tile of rows with panels of points, keeping the sums in registers.

A panel holds sixteen points, one coordinate after another. Each intrinsic starts with the arguments
(rows, tile, panels), where `tile` has the numbers of `TILE_ROWS` rows. A sum is taken in one
order, so neither the tile's shape nor its other rows change it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from eigencut.compute.lanes import (
    FLOATS,
    INT,
    INTS,
    WIDTH,
    emit_call,
    emit_multiply_add,
    emit_prefetch,
    emit_repeat,
    is_flat_float32,
    typed_intrinsic,
)

# One panel's sums for this many rows take half the registers of AVX2 and of ARM.
TILE_ROWS = 4
# Those of AVX-512 hold this many panels' sums, so each row's value is read once for them all.
WIDE_TILE_PANELS = 4

_SHORT, _LONG = ir.IntType(16), ir.IntType(64)
# x86 multiplies and adds pairs of int16 in one instruction, which older LLVMs do not find unaided.
_PAIR_INSTRUCTIONS = [
    ("avx512bw", 16, "llvm.x86.avx512.pmaddw.d.512"),
    ("avx2", 8, "llvm.x86.avx2.pmadd.wd"),
]


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


class _Tile:
    """Writes the code of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        is_wide = _has(context, "avx512f")
        self.builder, self.most_panels = builder, WIDE_TILE_PANELS if is_wide else 1
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        rows, tile, self.panels = self.arguments[:3]
        self.numbers = [self.item(tile.data, _LONG(row)) for row in range(TILE_ROWS)]
        self.rows = [self.row(rows, number) for number in self.numbers]
        self.n_panels, self.width = cgutils.unpack_tuple(builder, self.panels.shape)[:2]

    def item(self, start: Any, place: Any) -> Any:
        return self.builder.load(self.builder.gep(start, [place]))

    def row(self, array: Any, number: Any) -> Any:
        stride = self.builder.extract_value(array.strides, 0)
        return cgutils.pointer_add(self.builder, array.data, self.builder.mul(number, stride))

    def lanes_at(self, start: Any, place: Any) -> Any:
        """The address of the `place`-th sixteen values."""
        lanes = ir.VectorType(start.type.pointee, WIDTH)
        return self.builder.gep(self.builder.bitcast(start, lanes.as_pointer()), [place])

    def lanes(self, panel: Any, axis: Any) -> Any:
        return self.builder.load(self.lanes_at(self.row(self.panels, panel), axis), align=4)

    def value(self, row: Any, axis: Any) -> Any:
        return emit_repeat(self.builder, self.item(row, axis))

    def groups(self) -> Iterator[list[Any]]:
        """Open a loop over the panels for each size of group, and yield that group's numbers."""
        builder, start = self.builder, _LONG(0)
        for size in range(self.most_panels, 0, -1):
            count = builder.udiv(builder.sub(self.n_panels, start), _LONG(size))
            with cgutils.for_range(builder, count) as loop:
                first = builder.add(start, builder.mul(loop.index, _LONG(size)))
                yield [builder.add(first, _LONG(number)) for number in range(size)]
            start = builder.add(start, builder.mul(count, _LONG(size)))

    @contextmanager
    def axes(self, count: Any) -> Iterator[Any]:
        """A loop that LLVM may not unroll, as the sums would then spill from the registers."""
        with cgutils.for_range(self.builder, count) as loop:
            yield loop.index
            last_block, module = self.builder.block, self.builder.module
        option = module.add_metadata(["llvm.loop.unroll.disable"])
        options = ir.MDValue(module, [], str(len(module.metadata)))
        options.operands = options, option
        last_block.terminator.set_metadata("llvm.loop", options)

    def sums(
        self,
        group: list[Any],
        axes: AbstractContextManager[Any],
        add: Callable[[Any, Any, Any], Any],
        start: Callable[[Any, Any], Any] = lambda row, panel: FLOATS(None),
    ) -> list[list[Any]]:
        """For each row and panel: from `start`, `add(lanes, value, total)` along the axes."""
        builder = self.builder
        totals = [
            [cgutils.alloca_once_value(builder, start(row, panel)) for panel in group]
            for row in self.rows
        ]
        with axes as axis:
            points = [self.lanes(panel, axis) for panel in group]
            for row, of_row in zip(self.rows, totals, strict=True):
                value = self.value(row, axis)
                for lanes, total in zip(points, of_row, strict=True):
                    builder.store(add(lanes, value, builder.load(total)), total)
        return [[builder.load(total) for total in of_row] for of_row in totals]

    def store(self, sums: list[list[Any]], group: list[Any], out: Any) -> None:
        for number, of_row in enumerate(sums):
            for panel, total in zip(group, of_row, strict=True):
                place = self.lanes_at(self.row(out, _LONG(number)), panel)
                self.builder.store(total, place, align=4)


@typed_intrinsic
def tile_of_squared_gaps(_: Any, rows: Any, tile: Any, panels: Any, out: Any) -> Any:
    """Fill the first rows of `out` with the squared distances to the panels' points."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def add(lanes: Any, value: Any, total: Any) -> Any:
            gap = builder.fsub(lanes, value)
            return emit_multiply_add(builder, gap, gap, total)

        code = _Tile(context, builder, signature, values)
        for group in code.groups():
            code.store(code.sums(group, code.axes(code.width), add), group, code.arguments[3])

    is_usable = all(map(is_flat_float32, (rows, panels, out)))
    return (types.void(rows, tile, panels, out), generate) if is_usable else None


@typed_intrinsic
def tile_of_products(
    _: Any, rows: Any, tile: Any, panels: Any, out: Any, used: Any, ahead: Any
) -> Any:
    """Fill the first rows of `out` with the inner products over the `used` axes.

    Meanwhile, the array `ahead` is fetched into the cache.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = _Tile(context, builder, signature, values)
        out, used, ahead = code.arguments[3:]
        n_terms = builder.add(builder.mul(used.nitems, code.n_panels), _LONG(1))
        step = builder.add(builder.udiv(ahead.nitems, n_terms), _LONG(1))

        @contextmanager
        def axes(group: list[Any]) -> Iterator[Any]:
            done = builder.mul(group[0], used.nitems)
            with code.axes(used.nitems) as place:
                place_ahead = builder.add(done, builder.mul(place, _LONG(len(group))))
                emit_prefetch(builder, builder.gep(ahead.data, [builder.mul(place_ahead, step)]))
                yield builder.zext(code.item(used.data, place), _LONG)

        for group in code.groups():
            sums = code.sums(group, axes(group), lambda *terms: emit_multiply_add(builder, *terms))
            code.store(sums, group, out)

    is_usable = all(map(is_flat_float32, (rows, panels, out)))
    return (types.void(rows, tile, panels, out, used, ahead), generate) if is_usable else None


def _add_pair_products(context: Any, builder: Any, left: Any, right: Any, total: Any) -> Any:
    """Each lane is two int16, and all lanes of `right` are alike."""
    left, right = (builder.bitcast(one, ir.VectorType(_SHORT, 2 * WIDTH)) for one in (left, right))

    def picked(places: range, values: Any, more: Any = None) -> Any:
        chosen = ir.VectorType(INT, len(places))(list(places))
        return builder.shuffle_vector(values, more or values, chosen)

    for feature, lanes, name in _PAIR_INSTRUCTIONS:
        if _has(context, feature):
            runs = (range(first, first + 2 * lanes) for first in range(0, 2 * WIDTH, 2 * lanes))
            kind = ir.VectorType(INT, lanes)
            parts = [
                emit_call(builder, name, kind, picked(at, left), picked(at, right)) for at in runs
            ]
            return builder.add(total, picked(range(WIDTH), *parts))
    # Of this form, LLVM makes ARM's widening multiply-adds.
    for first in (0, 1):
        value = emit_repeat(builder, builder.extract_element(right, INT(first)))
        factors = picked(range(first, 2 * WIDTH, 2), left), value
        total = builder.add(total, builder.mul(*(builder.sext(one, INTS) for one in factors)))
    return total


@typed_intrinsic
def merge_tile_of_keys(
    _: Any, rows: Any, tile: Any, panels: Any, lists: Any, first_panel: Any, panel_bits: Any
) -> Any:
    """Keep the least keys in `lists`, which is rows by depth by lanes, ascending in each lane.

    Rows and points are int32: pairs of int16, and then a term of their own. A sum is of the pairs'
    products and both terms. Its key is that as a float32, with the panel's number in `panel_bits`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        code = _Tile(context, builder, signature, values)
        lists, first_panel, panel_bits = code.arguments[3:]
        last, kept = (
            builder.sub(code.width, _LONG(1)),
            emit_repeat(builder, builder.not_(panel_bits)),
        )

        def start(row: Any, panel: Any) -> Any:
            return builder.add(code.lanes(panel, last), code.value(row, last))

        def key(total: Any, panel: Any) -> Any:
            number = emit_repeat(builder, builder.trunc(builder.add(first_panel, panel), INT))
            bits = builder.and_(builder.bitcast(builder.sitofp(total, FLOATS), INTS), kept)
            return cgutils.alloca_once_value(builder, builder.or_(bits, number))

        for group in code.groups():
            sums = code.sums(
                group, code.axes(last), partial(_add_pair_products, context, builder), start
            )
            keys = [list(map(key, of_row, group)) for of_row in sums]
            with code.axes(builder.extract_value(lists.shape, 1)) as level:
                for number, of_row in zip(code.numbers, keys, strict=True):
                    place = code.lanes_at(code.row(lists, number), level)
                    held = builder.load(place, align=4)
                    for slot in of_row:
                        is_less = builder.icmp_signed("<", new := builder.load(slot), held)
                        builder.store(builder.select(is_less, held, new), slot)
                        held = builder.select(is_less, new, held)
                    builder.store(held, place, align=4)

    arrays = rows, tile, panels, lists
    return types.void(*arrays, types.intp, types.int32), generate
