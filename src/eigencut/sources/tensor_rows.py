"""A PyTorch tensor as a source of rows."""

import threading
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from eigencut.compute.backend import Backend
from eigencut.compute.threads import fill_blocks
from eigencut.compute.torch_device import DeviceArray, to_host
from eigencut.compute.types import Array, Indices, Matrix
from eigencut.sources.rows import (
    ArrayRows,
    BlockFunction,
    Rows,
    apply_at,
    check_block,
    naming_first_bad_row,
    require_finite,
    sample_block_rows,
)

# Two threads at once on an Apple GPU can kill the process, so copies from a device take turns.
_COPYING = threading.Lock()


def rows_of(tensor: torch.Tensor, backend: Backend) -> Rows:
    if tensor.ndim != 2 or not tensor.numel() or tensor.is_complex():
        raise ValueError(
            "X must be a tensor of real numbers with at least one row and one column. "
            f"Got shape {tuple(tensor.shape)} and {tensor.dtype} instead."
        )
    tensor = tensor.detach()
    if tensor.is_cuda:  # it may still be being written, on a stream that the fit does not use
        torch.cuda.synchronize(tensor.device)
    if tensor.layout == torch.strided:
        return TensorRows(tensor, backend)
    entries = tensor.to_sparse(layout=torch.sparse_coo).coalesce()
    values, places = to_host(entries.values()), tuple(to_host(entries.indices()))
    return ArrayRows(sp.csr_array((values, places), tuple(tensor.shape)), backend)


@dataclass(frozen=True)
class TensorRows:
    """A dense tensor. Its blocks stay where they are if the work runs on that kind of device."""

    tensor: torch.Tensor
    backend: Backend

    @property
    def shape(self) -> tuple[int, int]:
        return self.tensor.shape[0], self.tensor.shape[1]

    @property
    def is_sparse(self) -> bool:
        return False

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        places = torch.tensor(indices, dtype=torch.int64, device="cpu")
        with naming_first_bad_row(lambda: self.map(check_block)):
            if function is None:
                require_finite(taken := np.asarray(self._block(places)))
                return taken
            return fill_blocks(
                lambda rows: function(self._block(places[rows])),
                len(indices),
                sample_block_rows(self.shape[1], self.backend),
            )

    def map(self, function: BlockFunction) -> Array:
        return fill_blocks(
            lambda rows: apply_at(function, self._block(rows), rows.start),
            self.shape[0],
            self.backend.block_rows(self.shape[1]),
        )

    def _block(self, rows: slice | torch.Tensor) -> Matrix:
        if self.backend.reads_tensors_on(self.tensor.device.type):
            return DeviceArray(self.tensor[rows])
        with nullcontext() if self.tensor.is_cpu else _COPYING:
            return np.ascontiguousarray(to_host(self.tensor[rows]))
