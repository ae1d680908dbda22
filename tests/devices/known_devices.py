"""The devices that tests run on. Those that this machine lacks are skipped."""

from contextlib import contextmanager

import pytest

try:
    import torch
except ModuleNotFoundError:
    torch = None

HAS_CARD = torch is not None and torch.cuda.is_available()
TORCH_DEVICES = [
    pytest.param("torch:cpu", marks=pytest.mark.skipif(torch is None, reason="needs PyTorch")),
    pytest.param("cuda", marks=pytest.mark.skipif(not HAS_CARD, reason="needs a CUDA GPU")),
]
DEVICES = ["cpu", *TORCH_DEVICES]


@contextmanager
def one_pytorch_thread():
    """Its idle threads spin, which slows small tests on a busy machine many times over."""
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
