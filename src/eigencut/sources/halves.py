"""float16 to float32. NumPy converts one value at a time, which would take longer than the fit."""

from functools import cache

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.types import Array, Matrix


@cache
def _every_half() -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@kernel
def _translate(bits: Array, table: Array, out: Array) -> None:
    for place in range(len(bits)):
        out[place] = table[bits[place]]


def widened(block: Matrix) -> Matrix:
    """The block itself, unless it is float16."""
    if block.dtype != np.float16:
        return block
    out = np.empty(block.shape, np.float32)
    _translate(np.ravel(block).view(np.uint16), _every_half(), out.ravel())
    return out
