"""A PyTorch device, and how arrays reach it and come back."""

import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Array, Matrix

Held = TypeVar("Held")

# Values in one copy to the card: 16 MB of float32 dwarfs the cost of starting a copy.
COPY_VALUES = 2**22
# One copy is in flight while the one before it is worked on. More would only take memory.
COPIES_AHEAD = 2
# Values in a primitive's largest temporary: enough to fill a card, or to stay in a CPU's cache.
CARD_TILE_VALUES = 2**25
CPU_TILE_VALUES = 2**20
# These travel as they are. PyTorch has few operations for the rest, which go as float64.
NATIVE_TYPES = {"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32"}


def to_host(tensor: torch.Tensor) -> Array:
    # NumPy has neither bfloat16 nor the 8-bit floats.
    if tensor.is_floating_point() and tensor.dtype != torch.float64:
        tensor = tensor.float()
    return tensor.numpy(force=True)


class DeviceArray(NDArrayOperatorsMixin):
    """Rows on a device. The primitives read them there; any other code sees a NumPy array."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self.shape = tuple(tensor.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(to_host(self.tensor), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(one) if isinstance(one, DeviceArray) else one for one in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getitem__(self, key: Any) -> Array:
        return to_host(self.tensor[key])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


class TorchDevice:
    """One estimator call's use of a device, which all its threads share."""

    def __init__(self, name: str) -> None:
        self.target = torch.device("cpu") if name == "torch:cpu" else _present_card(name)
        self.is_card = self.target.type == "cuda"
        self.tile_values = CARD_TILE_VALUES if self.is_card else CPU_TILE_VALUES
        # Threads take turns at work that needs whole tiles, so memory does not grow with them.
        self.turn = threading.Lock()
        self._holding = threading.Lock()
        self._held: dict[int, tuple[weakref.ref[Any], Any]] = {}

    @contextmanager
    def selected(self) -> Iterator[None]:
        """Put the calling thread on the card and its default stream. Each starts on GPU 0.

        The card comes first: leaving a stream selects the card before, and makes a context there.
        """
        if not self.is_card:
            yield
            return
        with (
            torch.cuda.device(self.target),
            torch.cuda.stream(torch.cuda.default_stream(self.target)),
        ):
            yield

    def held(self, owner: object, make: Callable[[], Held]) -> Held:
        """Call `make` once for `owner`, and keep the result until the owner or the call ends."""
        with self._holding:
            key = id(owner)
            if key not in self._held:
                self._held[key] = weakref.ref(owner, lambda _: self._held.pop(key, None)), make()
            return self._held[key][1]

    def release(self) -> None:
        self._held.clear()

    def upload(self, array: Matrix) -> torch.Tensor:
        """Return the array on the device. A NumPy array is copied, so it is never changed."""
        if isinstance(array, DeviceArray):
            return array.tensor.to(self.target)
        return _staged(array, pinned=self.is_card).to(self.target, non_blocking=True)

    def keep(self, array: Matrix) -> DeviceArray:
        return DeviceArray(self.upload(array))

    def stream(self, rows: Matrix) -> Iterator[tuple[slice, torch.Tensor]]:
        """Yield the rows on the device piece by piece, each copied while the last is worked on."""
        step = COPY_VALUES // rows.shape[1] + 1
        pieces = [slice(start, start + step) for start in range(0, len(rows), step)]
        if isinstance(rows, DeviceArray):
            return ((piece, rows.tensor[piece].to(self.target)) for piece in pieces)
        if self.is_card:
            return self._overlapped(rows, pieces)
        return ((piece, self.upload(rows[piece])) for piece in pieces)

    def _overlapped(self, rows: Array, pieces: list[slice]) -> Iterator[tuple[slice, torch.Tensor]]:
        work, copies = torch.cuda.current_stream(self.target), _copy_stream(self.target)
        used: deque[Any] = deque()
        for piece in pieces:
            if len(used) == COPIES_AHEAD:
                used.popleft().synchronize()
            with torch.cuda.stream(copies):
                tensor = self.upload(rows[piece])
            work.wait_stream(copies)
            tensor.record_stream(work)  # or the next copy could be given its memory too soon
            yield piece, tensor
            used.append(work.record_event())


@cache
def _copy_stream(card: torch.device) -> Any:
    """One for each card, because PyTorch pools memory separately for each stream."""
    return torch.cuda.Stream(card)  # type: ignore[no-untyped-call]


def _staged(array: Array, pinned: bool) -> torch.Tensor:
    """A copy that PyTorch owns: it cannot wrap read-only, reversed or byte-swapped arrays.

    Only pinned memory is copied to a card in the background. PyTorch pools it, and does not hand
    it out again until that copy is done.
    """
    dtype = getattr(torch, array.dtype.name if array.dtype.name in NATIVE_TYPES else "float64")
    staged = torch.empty(array.shape, dtype=dtype, device="cpu", pin_memory=pinned)
    np.copyto(staged.numpy(), array)
    return staged


def _present_card(name: str) -> torch.device:
    n_cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not n_cards:
        built = torch.backends.cuda.is_built()  # type: ignore[no-untyped-call]
        cause = "finds none" if built else "was built without CUDA"
        raise InputError(
            Parameter("device", name),
            f" needs a CUDA GPU, but PyTorch {torch.__version__} {cause}. Use ",
            Parameter("device", "cpu"),
            " to run without one.",
        )
    number = int(name.partition(":")[2] or torch.cuda.current_device())
    if number >= n_cards:
        raise InputError(
            Parameter("device", name), f" is absent: the last GPU here is 'cuda:{n_cards - 1}'."
        )
    return torch.device("cuda", number)
