"""The one decorator that compiles kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels are only called from Python or from each other, so they need no C wrapper.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder is writable, so the kernel compiles in each process
        return cast(Function, numba.njit(**_OPTIONS)(function))
