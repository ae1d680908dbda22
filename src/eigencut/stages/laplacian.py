"""Products of a graph's random-walk Laplacian with a block of vectors."""

import numpy as np

from eigencut.compute.jit import kernel
from eigencut.compute.lanes import WIDTH, fill, load, multiply_add, prefetch, store, subtract
from eigencut.compute.threads import map_blocks, rows_per_block
from eigencut.compute.types import Array
from eigencut.stages.graph import Graph

# Edges to look ahead, so that a neighbour's row arrives from memory before it is needed.
LOOK_AHEAD = 24


@kernel
def _step(
    starts: Array,
    targets: Array,
    weights: Array,
    mass: Array,
    leak: Array,
    vectors: Array,
    out: Array,
    factors: tuple[float, float, float],
    first: int,
    stop: int,
) -> None:
    width, last_edge = vectors.shape[1], len(targets) - 1
    for node in range(first, stop):
        for column in range(0, width, WIDTH):
            own, total = load(vectors, node * width + column), fill(0.0)
            for edge in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
                ahead = np.uint64(min(np.int64(edge) + LOOK_AHEAD, last_edge))
                prefetch(vectors, targets[ahead] * width + column)
                # Differences keep the small eigenvalues exact in float32.
                gap = subtract(own, load(vectors, targets[edge] * width + column))
                total = multiply_add(fill(weights[edge]), gap, total)
            scale = factors[0] / mass[node]
            result = multiply_add(fill(factors[2]), load(out, node * width + column), fill(0.0))
            result = multiply_add(fill(factors[1] + scale * leak[node]), own, result)
            store(out, node * width + column, multiply_add(fill(scale), total, result))


def laplacian_step(
    graph: Graph, vectors: Array, out: Array, factors: tuple[float, float, float]
) -> None:
    """With factors (a, b, c), set out = a L vectors + b vectors + c out.

    L is (degree + leak - adjacency) / mass. The width must be a multiple of sixteen.
    """
    arrays = graph.starts, graph.targets, graph.weights, graph.mass, graph.leak, vectors, out
    block = rows_per_block((len(graph.targets) / len(graph) + 4) * vectors.shape[1])
    map_blocks(lambda rows: _step(*arrays, factors, rows.start, rows.stop), len(graph), block)
