"""The one decorator that compiles kernels, and their cache on disk.

Numba stamps machine code with the kernel's own file alone, though the code includes kernels,
intrinsics and constants from other files. So each entry is also sealed with all of those files.
"""

# Numba's cache is not annotated.
# mypy: allow-untyped-calls

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

Function = TypeVar("Function", bound=Callable[..., Any])
# Kernels are only called from Python or from each other, so they need no C wrapper.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_COMPILED_CODE = re.compile(rb"\n *(?:@kernel|import numba|from numba)\b")


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, as serial code that releases the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so the kernel compiles in each process
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def _compiled_sources() -> dict[Path, bytes]:
    """The modules that hold kernels or intrinsics, whether they have been imported or not."""
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    return {path: source for path, source in sources.items() if _COMPILED_CODE.search(source)}


@cache
def _source_digest() -> bytes:
    return hashlib.sha256(b"\0".join(_compiled_sources().values())).digest()


class _KernelCache(FunctionCache):
    """A cache that can only save time: whatever goes wrong with it, the kernel compiles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _SealedEntries(self._cache_file)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # or a damaged index would also stop the next save
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


class _SealedEntries:
    """Numba's cache files, with a checksum of each entry and of all that it was compiled from.

    The seal is in the entry, not the index: Numba writes the index first, so after a failed write
    a fresh index points to an old entry.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self._origin = _source_digest() + numba.__version__.encode()

    def _seal(self, key: Any, code: bytes) -> bytes:
        return hashlib.sha256(self._origin + repr(key).encode() + code).digest()

    def save(self, key: Any, data: Any) -> None:
        code = dumps(data)
        self._files.save(key, (self._seal(key, code), code))

    def load(self, key: Any) -> Any:
        seal, code = self._files.load(key) or (None, b"")
        return pickle.loads(code) if seal == self._seal(key, code) else None

    def flush(self) -> None:
        self._files.flush()
