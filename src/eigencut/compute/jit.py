"""The one decorator that compiles kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # Numba raises this where no folder is writable; the kernel then compiles in each process.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)
