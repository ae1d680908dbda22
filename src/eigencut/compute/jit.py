"""The one decorator that compiles kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels are only called from Python or from each other; Numba's stubs omit this option.
_NO_C_WRAPPER: dict[str, Any] = {"no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **_NO_C_WRAPPER)(function)
    # Numba raises this where no folder is writable; the kernel then compiles in each process.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)
