"""Projecting rows, and the products that find their principal axes."""

from collections.abc import Callable

import numpy as np
import torch

from eigencut.compute.torch_device import DeviceArray, TorchDevice, to_host
from eigencut.compute.types import Floats, Matrix
from eigencut.neighbors.projection import FARTHEST, Projection
from eigencut.sources.rows import require_finite


def project(device: TorchDevice, projection: Projection, block: Matrix) -> DeviceArray:
    arrays = projection.origin, projection.axes
    origin, axes = device.held(
        projection, lambda: [None if one is None else device.upload(one).double() for one in arrays]
    )
    assert origin is not None
    width = block.shape[1] if axes is None else axes.shape[1]
    features = origin.new_empty((len(block), width), dtype=torch.float32)
    finite = origin.new_ones((), dtype=torch.bool)
    for piece, narrow in device.stream(block):
        rows = narrow.to(torch.float64, copy=True)
        # Dividing by the largest value first keeps the squares within range.
        largest = torch.linalg.vector_norm(rows, torch.inf, dim=1, keepdim=True)
        finite &= largest.isfinite().all()
        if projection.cosine:
            rows /= largest
            rows /= torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        rows.sub_(origin).mul_(projection.scale)
        rows = (rows if axes is None else rows @ axes).nan_to_num_().clamp_(-FARTHEST, FARTHEST)
        features[piece] = rows.masked_fill_(largest == 0, torch.nan) if projection.cosine else rows
    if not finite:  # asked once a block, because asking waits for the device
        require_finite(np.asarray(block))
    return DeviceArray(features)


def covariance_product(device: TorchDevice, points: Floats) -> Callable[[Floats], Floats]:
    held = device.upload(points).double()
    return lambda basis: to_host((held.T @ (held @ device.upload(basis).double())).float())
