"""Centring rows and taking them along some axes, in one reading of them.

Unlike BLAS, this rounds a row alike wherever it stands in its block.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import (
    WIDTH,
    aligned_zeros,
    bits_below,
    copy_eight,
    fill,
    load,
    multiply_add,
)
from eigencut.compute.tiles import TILE_ROWS, tile_of_products
from eigencut.compute.types import Array, Floats, Indices

LEAST_FLOAT = np.finfo(np.float32).smallest_subnormal
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
# For each byte: the places of its clear bits first, and their number.
_CLEAR_BITS = np.argsort(_BITS, kind="stable").astype(np.int32)
_N_CLEAR = 8 - _BITS.sum(axis=1)


@kernel
def _centre(rows: Floats, origin: Floats, scale: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            out[row, column] = (rows[row, column] - origin[column]) * scale[0]


@kernel
def _list_used(centred: Floats, used: Indices) -> int:
    """List the columns in which a tile is not all zeros. Of handwriting's, that is under half."""
    count = 0
    for first in range(0, centred.shape[1], WIDTH):
        squares = fill(0.0)
        for row in range(TILE_ROWS):
            values = load(centred, row * centred.shape[1] + first)
            squares = multiply_add(values, values, squares)
        unused = bits_below(squares, LEAST_FLOAT)
        for half in (0, 8):
            byte = unused >> half & 255
            copy_eight(_CLEAR_BITS, 8 * byte, first + half, used, count)
            count += _N_CLEAR[byte]
    return count


@kernel
def _along_axes(
    rows: Floats, origin: Floats, scale: Floats, panels: Floats, centred: Floats, out: Floats
) -> None:
    sums = np.empty((TILE_ROWS, len(panels) * WIDTH), np.float32)
    tile, used = np.empty(TILE_ROWS, np.int64), np.empty(centred.shape[1], np.int32)
    for row in range(TILE_ROWS):
        tile[row] = row
    for first in range(0, len(rows), TILE_ROWS):
        _centre(rows[first : first + TILE_ROWS], origin, scale, centred)
        ahead = rows[first + TILE_ROWS : first + 2 * TILE_ROWS]
        tile_of_products(centred, tile, panels, sums, used[: _list_used(centred, used)], ahead)
        for row in range(min(TILE_ROWS, len(rows) - first)):
            for axis in range(out.shape[1]):
                out[np.uint64(first + row), axis] = sums[row, axis]


def project(rows: Array, origin: Floats, scale: float, axes: Floats | None, out: Floats) -> None:
    """Set out = (rows - origin) * scale @ axes, centring in the origin's type.

    `axes` are packed as the values of `Panels` are.
    """
    rows = np.ascontiguousarray(rows, origin.dtype).view()
    rows.flags.writeable = False  # or a memory map would compile the kernels again
    if axes is None:
        _centre(rows, origin, np.array([scale], origin.dtype), out)
    else:
        centred = aligned_zeros(TILE_ROWS, -(-rows.shape[1] // WIDTH) * WIDTH)
        _along_axes(rows, origin, np.array([scale], origin.dtype), axes, centred, out)
