"""Centring rows and taking them along some axes, in one reading of them.

Unlike BLAS, this rounds a row alike wherever it stands in its block.
"""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, tile_of_products, tile_rows
from eigencut.compute.types import Array, Floats


@kernel
def _centre(rows: Floats, origin: Floats, scale: Floats, out: Floats) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            out[row, column] = (rows[row, column] - origin[column]) * scale[0]


@kernel
def _along_axes(rows: Floats, origin: Floats, scale: Floats, panels: Floats, out: Floats) -> None:
    height, n_panels = tile_rows(), len(panels)
    centred = np.zeros((height, rows.shape[1]), np.float32)
    sums, starts = np.empty((height, n_panels * WIDTH), np.float32), np.empty(height, np.int64)
    for row in range(height):
        starts[row] = row * rows.shape[1]
    for first in range(0, len(rows), height):
        tile, ahead = (
            rows[first : first + height],
            rows[first + height : first + 2 * height].ravel(),
        )
        _centre(tile, origin, scale, centred)
        share = len(ahead) // n_panels
        for panel in range(n_panels):
            part = ahead[panel * share : (panel + 1) * share]
            tile_of_products(centred, starts, panels, panel, sums, part)
        for row in range(len(tile)):
            for axis in range(out.shape[1]):
                out[first + row, axis] = sums[row, axis]


def project(rows: Array, origin: Floats, scale: float, axes: Floats | None, out: Floats) -> None:
    """Set out = (rows - origin) * scale @ axes, centring in the origin's type.

    `axes` are packed as the values of `Panels` are.
    """
    rows = np.ascontiguousarray(rows, origin.dtype).view()
    rows.flags.writeable = False  # or a memory map would compile the kernels again
    if axes is None:
        _centre(rows, origin, np.array([scale], origin.dtype), out)
    else:
        _along_axes(rows, origin, np.array([scale], origin.dtype), axes, out)
