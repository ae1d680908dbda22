"""Random Fourier features, whose inner products approximate a Gaussian kernel."""

import numpy as np
import scipy.sparse as sp

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Floats, Matrix


def fourier_features(points: Matrix, sigma: float, count: int, rng: np.random.Generator) -> Floats:
    """z = sqrt(2 / count) cos(P x + b), with P from N(0, 1 / sigma^2) and b uniform on a turn."""
    if sp.issparse(points):  # a hashed vocabulary leaves most columns empty
        points = points[:, np.unique(points.indices)]
    frequencies = rng.standard_normal((points.shape[1], count), np.float32) / np.float32(sigma)
    phases = rng.uniform(-np.pi, np.pi, count).astype(np.float32)
    amplitude = np.float32(np.sqrt(2 / count))
    return fill_blocks(
        lambda rows: amplitude * np.cos(points[rows] @ frequencies + phases),
        points.shape[0],
        rows_per_block(16 * count),
    )
