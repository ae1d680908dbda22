"""The back end that runs the primitives on a PyTorch device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from eigencut.compute.backend import Arguments, Backend, Result
from eigencut.compute.torch_device import TorchDevice
from eigencut.compute.types import Matrix
from eigencut.eigen.laplacian import HostVectors
from eigencut.neighbors.cell_index import CellIndex
from eigencut.neighbors.dense_search import Panels, scan_points
from eigencut.neighbors.projection import Projection, covariance_product
from eigencut.pytorch import projection, search, vectors

# Each block costs a device some hundred calls from Python, so its blocks are far larger than a
# CPU's. The bound on rows keeps each thread's results small on the host.
BLOCK_VALUES = 2**26
MOST_BLOCK_ROWS = 2**17
# Two blocks let one be copied while the other is worked on.
BLOCKS_AT_ONCE = 2

# Each takes the device, and then the arguments of the host's primitive.
VERSIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    Projection.on_host: projection.project,
    covariance_product: projection.covariance_product,
    scan_points: search.scan_points,
    Panels.scan: search.scan_panels,
    CellIndex.probe: search.probe,
    HostVectors: vectors.DeviceVectors,
}


class TorchBackend(Backend):
    """`name` is "cuda", "cuda:N" or "torch:cpu"."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        # "cuda" is the caller's current card, which a worker's thread does not share.
        is_chosen = self.name == "cuda" and "device" in vars(self)
        return type(self), (str(self.device.target) if is_chosen else self.name,)

    @cached_property
    def device(self) -> TorchDevice:
        """Opened on first use: Dask's scheduler unpickles a back end, and may have no card."""
        return TorchDevice(self.name)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self.device.selected():
            try:
                yield
            finally:
                self.device.release()

    def version_of(self, primitive: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        return self.device.selected()(partial(VERSIONS[primitive], self.device))

    def keep(self, array: Matrix) -> Matrix:
        with self.device.selected():
            return self.device.keep(array)

    def reads_tensors_on(self, device_type: str) -> bool:
        return self.device.target.type == device_type

    def block_rows(self, width: int) -> int:
        return min(BLOCK_VALUES // width + 1, MOST_BLOCK_ROWS)

    def blocks_at_once(self) -> int:
        return BLOCKS_AT_ONCE
