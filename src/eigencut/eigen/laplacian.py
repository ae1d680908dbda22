"""Products of a graph's random-walk Laplacian with a block of vectors."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.jit import kernel
from eigencut.compute.lanes import (
    WIDTH,
    aligned_zeros,
    fill,
    load,
    multiply_add,
    prefetch,
    store,
    subtract,
)
from eigencut.compute.threads import map_blocks, rows_per_block
from eigencut.compute.types import Floats, Indices
from eigencut.graph.graph import Graph

# Edges to look ahead, so that a neighbour's row arrives before it is needed. An edge takes about a
# nanosecond, and a fetch from beyond the caches over a hundred.
LOOK_AHEAD = 128
# Values in a block of the dense products. With fewer, threads wait for each other between NumPy's
# calls; with more, the copies in float64 leave the cache.
DENSE_VALUES = 2**17


@dataclass(frozen=True)
class Preconditioner:
    """Turns L v into (M L v - value M v) / divisor + value * usual * v, given each vector's value.

    M holds the masses. An eigenvector is still only scaled, by value * usual.
    """

    divisor: Floats
    values: Floats
    usual: float

    @classmethod
    def none(cls, graph: Graph, width: int) -> "Preconditioner":
        return cls(graph.mass, np.zeros(width, np.float32), 1.0)


@kernel
def _step(
    starts: Indices,
    targets: Indices,
    weights: Floats,
    mass: Floats,
    regulariser: Floats,
    divisor: Floats,
    values: Floats,
    usual: float,
    vectors: Floats,
    added: Floats,
    out: Floats,
    factors: tuple[float, float, float],
    first: int,
    stop: int,
) -> None:
    width, last_edge = vectors.shape[1], len(targets) - 1
    for node in range(first, stop):
        scale = factors[0] / divisor[node]
        shift = fill(factors[0] * usual - scale * mass[node])
        plain = fill(factors[1] + scale * regulariser[node])
        # Two sets of lanes share each reading of the edges.
        for column in range(0, width, 2 * WIDTH):
            second = WIDTH if column + WIDTH < width else 0
            own, own_next = (
                load(vectors, node * width + column),
                load(vectors, node * width + column + second),
            )
            total = total_next = fill(0.0)
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                ahead = np.uint64(min(np.int64(edge) + LOOK_AHEAD, last_edge))  # type: ignore[arg-type]
                later, other = targets[ahead] * width + column, targets[edge] * width + column
                weight = fill(weights[edge])
                prefetch(vectors, later)
                # Differences keep the small eigenvalues exact in float32.
                total = multiply_add(weight, subtract(own, load(vectors, other)), total)
                if second:
                    prefetch(vectors, later + WIDTH)
                    gap = subtract(own_next, load(vectors, other + WIDTH))
                    total_next = multiply_add(weight, gap, total_next)
            for at in range(column, column + second + 1, WIDTH):
                result = multiply_add(fill(factors[2]), load(added, node * width + at), fill(0.0))
                result = multiply_add(multiply_add(load(values, at), shift, plain), own, result)
                store(out, node * width + at, multiply_add(fill(scale), total, result))
                own, total = own_next, total_next


def laplacian_step(
    graph: Graph,
    vectors: Floats,
    out: Floats,
    factors: tuple[float, float, float],
    by: Preconditioner | None = None,
    added: Floats | None = None,
) -> None:
    """With factors (a, b, c), set out = a L vectors + b vectors + c `added`, or c out.

    L is (degree + regulariser - adjacency) / mass. The width must be a multiple of sixteen.
    """
    by = by or Preconditioner.none(graph, vectors.shape[1])
    edges = graph.starts, graph.targets, graph.weights, graph.mass, graph.regulariser
    arrays = *edges, by.divisor, by.values, by.usual, vectors, out if added is None else added, out
    block = rows_per_block((len(graph.targets) / len(graph) + 4) * vectors.shape[1])
    map_blocks(lambda rows: _step(*arrays, factors, rows.start, rows.stop), len(graph), block)


class VectorBlock(Protocol):
    """Vectors V over a graph's nodes, and all that the eigensolver does to them."""

    def advance(
        self, factors: tuple[float, float, float], by: Preconditioner | None = None
    ) -> None:
        """With factors (a, b, c), replace V by a L V + b V + c (the V of the step before)."""

    def products(self) -> Floats:
        """Stack V' M V, V' M L V and the column sums of M V, where M holds the masses."""

    def rotate(self, rotation: Floats, values: Floats) -> Floats:
        """After `products`, replace V by V @ rotation. Return the norms of L V - V * values."""

    def result(self) -> Floats:
        """V, as float32."""


class HostVectors:
    """A `VectorBlock` that works in the float32 array it is given."""

    def __init__(self, graph: Graph, vectors: Floats) -> None:
        self.graph, self.vectors, self.spare = graph, vectors, aligned_zeros(*vectors.shape)
        # Each block yields square matrices, which together must stay smaller than the vectors.
        self.block = max(DENSE_VALUES // vectors.shape[1], 8 * vectors.shape[1])

    def advance(
        self, factors: tuple[float, float, float], by: Preconditioner | None = None
    ) -> None:
        laplacian_step(self.graph, self.vectors, self.spare, factors, by)
        self.vectors, self.spare = self.spare, self.vectors

    def products(self) -> Floats:
        laplacian_step(self.graph, self.vectors, self.spare, (1.0, 0.0, 0.0))

        def of_rows(rows: slice) -> Floats:
            plain, images = (block[rows].astype(np.float64) for block in (self.vectors, self.spare))
            mass = self.graph.mass[rows]
            weighted = (plain * mass[:, None]).T
            return np.vstack([weighted @ plain, weighted @ images, mass @ plain])

        return np.sum(map_blocks(of_rows, len(self.graph), self.block), axis=0)

    def rotate(self, rotation: Floats, values: Floats) -> Floats:
        rotation, shifts = rotation.astype(np.float32), values.astype(np.float32)

        def of_rows(rows: slice) -> Floats:
            self.vectors[rows] = self.vectors[rows] @ rotation
            errors = self.spare[rows] @ rotation - self.vectors[rows] * shifts
            return self.graph.mass[rows].astype(np.float32) @ np.square(errors, out=errors)

        return np.sqrt(np.sum(map_blocks(of_rows, len(self.graph), self.block), axis=0))

    def result(self) -> Floats:
        return self.vectors


def vector_block(graph: Graph, vectors: Floats, *, backend: Backend = HOST) -> VectorBlock:
    """Hand float32 vectors, a multiple of sixteen of them, over to the back end."""
    return backend.version_of(HostVectors)(graph, vectors)
