"""How an autoencoder is trained. It stands apart so that naming it does not import PyTorch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Training:
    """`sizes` are the encoder's layers, the code last. The decoder is one linear layer."""

    sizes: tuple[int, ...]
    n_steps: int
    batch_size: int
    learning_rate: float
    device: str
