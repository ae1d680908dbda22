"""A mini-batch autoencoder. Importing this needs PyTorch."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from eigencut.compute.progress import report
from eigencut.compute.torch_device import to_host
from eigencut.compute.types import Floats, Indices
from eigencut.methods.autoencoder.similarity import BLOCK_POINTS, Inputs
from eigencut.methods.autoencoder.training import Training

# The loss is recorded as the mean of this many steps.
STEPS_PER_ROUND = 50
# Kingma and Ba's values, with one kernel for all the layers.
ADAM_SETTINGS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}

# Each layer's weights and biases.
Layers = list[tuple[Tensor, Tensor]]

_thread_setting = threading.Lock()


@dataclass(frozen=True)
class Encoded:
    """Each point's code, and the mean squared error of each round of steps."""

    code: Floats
    losses: Floats


def encode(inputs: Inputs, copies: Floats, training: Training, rng: np.random.Generator) -> Encoded:
    """Train with Adam on batches drawn by weight, and return every point's code."""
    device, n_steps, batch_size = (
        torch.device(training.device),
        training.n_steps,
        training.batch_size,
    )

    def shown(rows: Indices) -> Tensor:
        return torch.from_numpy(inputs(rows)).to(device)

    # Inputs are made for whole batches, but for several at a time, which is cheaper.
    draws = rng.choice(len(copies), n_steps * batch_size, p=copies / copies.sum())
    runs = _runs(draws, batch_size * (BLOCK_POINTS // batch_size + 1))
    batches = (batch for rows in runs for batch in torch.split(shown(rows), batch_size))
    sizes = [inputs(draws[:1]).shape[1], *training.sizes]
    with _own_settings(device):
        # These weights keep the inputs' distances, so training has only to learn to decode them.
        encoder = [_layer(rng.normal(0, n**-0.5, (n, m)), device) for m, n in pairwise(sizes)]
        decoder = [_layer(np.zeros((sizes[0], sizes[-1])), device)]
        descend, losses = _adam([tensor for layer in encoder + decoder for tensor in layer]), []
        for step, batch in enumerate(batches):
            report(step / n_steps)
            rebuilt = _forward(decoder, _forward(encoder, batch))
            loss = functional.mse_loss(rebuilt, batch, reduction="sum") / len(batch)
            # A falling rate lets the noise of the batches die away.
            descend(loss, training.learning_rate * (1 - step / n_steps))
            losses.append(loss.detach())
        with torch.no_grad():
            # Any basis of the code reconstructs alike. In this one, distances are the output's.
            basis = torch.linalg.qr(decoder[0][0], mode="r").R
            blocks = _runs(np.arange(len(copies)), BLOCK_POINTS)
            code = [to_host(_forward(encoder, shown(rows)) @ basis.T) for rows in blocks]
    rounds = _runs(to_host(torch.stack(losses)), STEPS_PER_ROUND)
    return Encoded(np.concatenate(code), np.array([steps.mean() for steps in rounds]))


def _runs(values: Indices, length: int) -> list[Indices]:
    return np.split(values, range(length, len(values), length))


@contextmanager
def _own_settings(device: torch.device) -> Iterator[None]:
    """Gradients on, float32, and one thread, since PyTorch's sums depend on the thread count."""
    with (
        _thread_setting,
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _layer(weights: Floats, device: torch.device) -> tuple[Tensor, Tensor]:
    learned = partial(torch.tensor, dtype=torch.float32, device=device, requires_grad=True)
    return learned(weights), learned(np.zeros(len(weights)))


def _adam(parameters: list[Tensor]) -> Callable[[Tensor, float], None]:
    """A step down a loss, at a rate. The `Adam` class would spend a second importing a compiler."""
    means, squares = ([torch.zeros_like(one) for one in parameters] for _ in range(2))
    counts = [one.new_zeros(()) for one in parameters]

    def step(loss: Tensor, rate: float) -> None:
        gradients = [one.contiguous() for one in torch.autograd.grad(loss, parameters)]
        with torch.no_grad():
            adam(parameters, gradients, means, squares, [], counts, lr=rate, **ADAM_SETTINGS)

    return step


def _forward(layers: Layers, batch: Tensor) -> Tensor:
    for weight, bias in layers[:-1]:
        batch = torch.tanh(functional.linear(batch, weight, bias))
    return functional.linear(batch, *layers[-1])
