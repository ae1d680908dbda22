"""Where the heavy stages run. PyTorch is imported only once a caller has asked for it."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from eigencut.compute.extras import needs_extra

if TYPE_CHECKING:
    from eigencut.compute.torch_device import TorchDevice
    from eigencut.sources.rows import Rows

# Each block costs a device some hundred calls from Python, so its blocks are far larger than a
# CPU's. The bound on rows keeps each thread's results small on the host.
DEVICE_BLOCK_VALUES = 2**26
MOST_DEVICE_BLOCK_ROWS = 2**17

_active: ContextVar["TorchDevice | None"] = ContextVar("device", default=None)


@contextmanager
def use_device(name: str) -> Iterator[None]:
    """Run the primitives inside the block on "cpu", "cuda", "cuda:N" or "torch:cpu"."""
    if not isinstance(name, str) or not re.fullmatch(r"cpu|torch:cpu|cuda(:[0-9]+)?", name):
        raise ValueError(
            "The 'device' parameter must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu'. "
            f"Got {name!r} instead."
        )
    with ExitStack() as stack:
        device = None
        if name != "cpu":
            with needs_extra("torch", f"device={name!r}"):
                from eigencut.compute.torch_device import TorchDevice
            device = TorchDevice(name)
            stack.enter_context(device.on_default_stream())
            stack.callback(device.release)
        stack.callback(_active.reset, _active.set(device))
        yield


def active_device() -> "TorchDevice | None":
    """The PyTorch device in use, or None on the default path."""
    return _active.get()


def device_block_rows(width: int) -> int | None:
    """How many dense rows to give the device in use at a time, or None on the default path."""
    if active_device() is None:
        return None
    return min(DEVICE_BLOCK_VALUES // width + 1, MOST_DEVICE_BLOCK_ROWS)


def tensor_rows(X: Any) -> "Rows | None":
    """The rows of a PyTorch tensor, or None for any other input."""
    # Whoever holds a tensor has imported PyTorch already.
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(X, torch.Tensor):
        return None
    from eigencut.sources.tensor_rows import rows_of

    return rows_of(X)
