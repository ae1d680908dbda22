"""A mini-batch autoencoder on the columns of S. Importing this needs PyTorch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eigencut.compute.progress import report
from eigencut.compute.types import Array
from eigencut.stages.similarity import BLOCK_POINTS, Gaussian, Similarity
from eigencut.stages.training import Training

# The loss is recorded, and progress reported, once for this many steps.
STEPS_PER_ROUND = 50

# The inputs for a batch of points, given their numbers.
Inputs = Callable[[Tensor], Tensor]
Layers = list[tuple[Tensor, Tensor]]

_thread_setting = threading.Lock()


@dataclass(frozen=True)
class Encoded:
    """Each point's code, and the mean squared error of each round of steps."""

    code: Array
    losses: Array


@contextmanager
def _own_settings() -> Iterator[None]:
    """Gradients on, and one thread, since PyTorch's sums depend on the thread count."""
    with _thread_setting, torch.inference_mode(False), torch.enable_grad():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _floats(values: Array, device: str) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


def _inputs(s: Similarity, diffused: Array | None, device: str) -> Inputs:
    """Columns of S, either centred and of total variance one, or diffused and of length one."""
    w = s.w
    if isinstance(w, Gaussian):
        dense = Gaussian(_floats(w.points, device), _floats(w.landmarks, device))
        n_landmarks = len(w.landmarks)
    else:
        n_landmarks, filled = w.shape[1], np.diff(w.indptr)
        places = np.arange(filled.max()) < filled[:, None]
        columns, values = np.zeros(places.shape, np.int64), np.zeros(places.shape)
        columns[places], values[places] = w.indices, w.data
        index, weights = torch.tensor(columns, device=device), _floats(values, device)
    mixing = _floats(np.eye(n_landmarks) if diffused is None else diffused, device)
    if diffused is None:
        energy = s.sum_blocks(lambda block, rows: s.copies[rows] @ (block * block).sum(axis=1))
        mean = s.sum_blocks(lambda block, rows: s.copies[rows] @ block) / s.copies.sum()
        # A wide Gaussian's columns differ little from their mean, and only that is worth learning.
        variance = energy / s.copies.sum() - mean @ mean
        spread = np.sqrt(max(variance, np.finfo(np.float32).eps * (mean @ mean)))
        scale, centre = _floats(s.scale[:, None] / spread, device), _floats(mean / spread, device)

    def of_points(rows: Tensor) -> Tensor:
        if not isinstance(w, Gaussian):
            batch = functional.embedding_bag(
                index[rows], mixing, per_sample_weights=weights[rows], mode="sum"
            )
        else:
            batch = dense.block(rows, torch)
            batch = batch if diffused is None else batch @ mixing
        if diffused is None:
            return batch * scale[rows] - centre
        return functional.normalize(batch, eps=1e-30)

    return of_points


def _layers(sizes: list[int], rng: np.random.Generator, device: str) -> Layers:
    """Glorot's starting weights, drawn by NumPy so that PyTorch's generator is left alone."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        weight = _floats(rng.normal(0, np.sqrt(2 / (n_in + n_out)), (n_out, n_in)), device)
        layers.append((weight.requires_grad_(), _floats(np.zeros(n_out), device).requires_grad_()))
    return layers


def _forward(layers: Layers, batch: Tensor) -> Tensor:
    for weight, bias in layers[:-1]:
        batch = torch.tanh(functional.linear(batch, weight, bias))
    return functional.linear(batch, *layers[-1])


def encode(
    s: Similarity, diffused: Array | None, training: Training, rng: np.random.Generator
) -> Encoded:
    """Train with Adam on batches drawn by weight, and return every point's code."""
    with _own_settings():
        device, n_points = training.device, len(s.copies)
        inputs = _inputs(s, diffused, device)
        everyone = torch.arange(n_points, device=device)
        sizes = [inputs(everyone[:1]).shape[1], *training.sizes]
        encoder, decoder = _layers(sizes, rng, device), _layers([sizes[-1], sizes[0]], rng, device)
        parameters = [tensor for layer in encoder + decoder for tensor in layer]
        optimiser = torch.optim.Adam(parameters, training.learning_rate, fused=True)
        shares, losses = s.copies / s.copies.sum(), []
        for first in range(0, training.n_steps, STEPS_PER_ROUND):
            report(first / training.n_steps)
            shape = min(STEPS_PER_ROUND, training.n_steps - first), training.batch_size
            # A falling rate lets the noise of the batches die away.
            optimiser.param_groups[0]["lr"] = training.learning_rate * (
                1 - first / training.n_steps
            )
            total = torch.zeros((), device=device)
            for rows in torch.tensor(rng.choice(n_points, shape, p=shares), device=device):
                batch = inputs(rows)
                rebuilt = _forward(decoder, _forward(encoder, batch))
                loss = functional.mse_loss(rebuilt, batch, reduction="sum") / len(batch)
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()
                total += loss.detach()
            losses.append(total / shape[0])
        with torch.no_grad():
            code = [_forward(encoder, inputs(rows)) for rows in torch.split(everyone, BLOCK_POINTS)]
        # Any basis of the code reconstructs alike. In this one, distances are the output's.
        basis = np.linalg.qr(decoder[0][0].detach().cpu().numpy()).R
        return Encoded(torch.cat(code).cpu().numpy() @ basis.T, torch.stack(losses).cpu().numpy())
