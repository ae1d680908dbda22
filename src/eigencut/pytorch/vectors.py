"""The eigensolver's block of vectors, which stays on the device with its graph."""

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from eigencut.compute.torch_device import TorchDevice, to_host
from eigencut.compute.types import Floats
from eigencut.eigen.laplacian import Preconditioner
from eigencut.graph.graph import Graph


class DeviceVectors:
    """A `laplacian.VectorBlock`. Its steps never wait for the device."""

    def __init__(self, device: TorchDevice, graph: Graph, vectors: Floats) -> None:
        self.device = device
        self.starts = device.upload(graph.starts[:-1]).long()
        self.targets = device.upload(graph.targets).long()
        self.weights = device.upload(graph.weights).double()
        self.mass = device.upload(graph.mass).double()[:, None]
        # The graph's own degrees are rounded to float32, which would move the null eigenvalue.
        degree = self._adjacency_times(torch.ones_like(self.mass))
        self.diagonal = degree + device.upload(graph.regulariser)[:, None]
        self.vectors = device.upload(vectors).double()
        self.spare = torch.zeros_like(self.vectors)

    def _adjacency_times(self, vectors: torch.Tensor) -> torch.Tensor:
        # A bag is summed in order, which a card's sparse products do not promise.
        return embedding_bag(
            self.targets, vectors, self.starts, mode="sum", per_sample_weights=self.weights
        )

    def _step_into_spare(
        self, a: float, b: float, c: float, by: Preconditioner | None = None
    ) -> None:
        self.spare.mul_(c)
        divisor = self.mass
        if by is not None:
            divisor, values = self.device.held(
                by, lambda: (self.device.upload(by.divisor)[:, None], self.device.upload(by.values))
            )
            self.spare.addcmul_(self.vectors * values, by.usual - self.mass / divisor, value=a)
        self.spare.addcmul_(self.vectors, self.diagonal / divisor * a + b)
        self.spare.addcdiv_(self._adjacency_times(self.vectors), divisor, value=-a)

    def advance(
        self, factors: tuple[float, float, float], by: Preconditioner | None = None
    ) -> None:
        self._step_into_spare(*factors, by)
        self.vectors, self.spare = self.spare, self.vectors

    def products(self) -> Floats:
        self._step_into_spare(1.0, 0.0, 0.0)
        weighted = (self.vectors * self.mass).T
        parts = weighted @ self.vectors, weighted @ self.spare, weighted.sum(1)
        return to_host(torch.vstack(parts))

    def rotate(self, rotation: Floats, values: Floats) -> Floats:
        turn = self.device.upload(rotation)
        self.vectors = self.vectors @ turn
        errors = (self.spare @ turn).addcmul_(self.vectors, self.device.upload(values), value=-1)
        return np.sqrt(to_host(errors.square_().mul_(self.mass).sum(0)))

    def result(self) -> Floats:
        return to_host(self.vectors.float())
