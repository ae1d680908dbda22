"""The smoothest eigenvectors of a graph's normalised Laplacian.

The graph is contracted until it is small enough to solve densely. On the way back, each level's
vectors start the next, where Chebyshev filters and Rayleigh-Ritz steps improve them.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.lanes import WIDTH, aligned_zeros
from eigencut.compute.types import Floats, Labels
from eigencut.eigen.laplacian import Preconditioner, VectorBlock, laplacian_step, vector_block
from eigencut.eigen.loose_nodes import add_loose_nodes
from eigencut.graph.adjacency import regularised
from eigencut.graph.graph import Graph, contract, tight_groups

# Up to this many nodes one LAPACK call is cheaper than another level.
DENSE_NODES = 200
# A level costs less where residuals may be this large.
ROUGH = 1e-3
ROUGH_DENSE_NODES = 100
# Larger groups make fewer levels but rougher starting vectors.
GROUP_SIZE = 8
# A level that shrinks less than this is mostly lone nodes, and not worth solving.
LEAST_SHRINK = 0.75
# With this many edges, check first that a level would have fewer.
LARGE_EDGES = 4_000_000
# If not, start from a rough solution on this share of the nodes.
CORE_SHARE = 0.2
CORE_TOLERANCE = 0.05
# A filter may favour one vector over another by this much before float32 loses the weaker.
MOST_GAIN = 3000.0
# Bounds on the work: products in a level's first filter (later ones may be longer), and filters.
FIRST_DEGREE = 16
MOST_ROUNDS = 25
# A filter is slowed by the nodes whose degree is greatest for their mass. So on a graph this
# large, or for fine vectors, steps divide by degree instead, and need fewer products.
PRECONDITIONED_NODES = 25_000
PRECONDITIONED_DEGREE = 12
# The divisor still holds this many times the last eigenvalue's share of the mass. With less,
# vectors that sit on a few loosely tied nodes outgrow all the others.
MASS_IN_DIVISOR = 10
# The first filters of a large, fine solve mostly meet rough errors. They damp those far more if
# they spare eigenvalues up to this many times the last that is wanted.
EARLY_ROUNDS = 2
EARLY_SPARED = 3.0
# The least residual that float32 products reach.
LEAST_TOLERANCE = 2e-6
# Far above rounding, which is all that otherwise orders the null vectors.
CONSTANT_SHIFT = 1e-3
# Eigenvalues below this are zero to the solver. A thin spiral's own are only a little larger.
NULL = 1e-7


@dataclass(frozen=True)
class Spectrum:
    """Ascending eigenvalues, and vectors that are orthonormal under the graph's masses.

    `residual` is the largest norm of L v - value v among the vectors that were asked for.
    """

    values: Floats
    vectors: Floats
    residual: float


def solve(
    graph: Graph,
    wanted: int,
    width: int,
    tolerance: float,
    rng: np.random.Generator,
    angle: float = 0,
    *,
    backend: Backend = HOST,
) -> Spectrum:
    """Return at least `width` eigenpairs, the first `wanted` with residuals within `tolerance`.

    Residuals may also be `angle` times the gap to the last eigenvalue, which bounds the angle
    between those vectors and the true leading ones.
    """
    width = -(-width // WIDTH) * WIDTH
    if len(graph) <= max(ROUGH_DENSE_NODES if tolerance > ROUGH else DENSE_NODES, 3 * width):
        return solve_densely(graph, width)
    start, values = _starting_vectors(graph, wanted, width, rng, backend)
    is_large, is_fine = len(graph) > PRECONDITIONED_NODES, tolerance < ROUGH
    if is_large and is_fine and values is not None:
        values = None if add_loose_nodes(graph, start, values, width - wanted) else values
    block = vector_block(graph, start, backend=backend)
    del start  # a device has its own copy
    if values is None:
        values = _rayleigh_ritz(graph, block)[0]
    degree = PRECONDITIONED_DEGREE if is_large and tolerance > ROUGH else FIRST_DEGREE
    for number in range(1, MOST_ROUNDS + 1):
        by = _preconditioner(graph, values) if is_large or is_fine else None
        is_early = is_large and is_fine and number <= EARLY_ROUNDS
        spared = max(values[-1], is_early * EARLY_SPARED * values[wanted - 1])
        _filter(graph, block, values[0], spared, by, number * degree)
        values, residuals = _rayleigh_ritz(graph, block)
        allowed = max(tolerance, angle * (values[-1] - values[wanted - 1]), LEAST_TOLERANCE)
        if residuals[:wanted].max() <= allowed:
            break
    return Spectrum(values, block.result(), float(residuals[:wanted].max()))


def solve_densely(graph: Graph, width: int) -> Spectrum:
    scale = graph.mass**-0.5
    laplacian = -graph.dense()
    np.fill_diagonal(laplacian, graph.regulariser - laplacian.sum(1))
    laplacian *= np.outer(scale, scale)
    # Asking LAPACK for a subset can fail where eigenvalues repeat.
    values, vectors = np.linalg.eigh(laplacian - _constant_first(graph, 1 / scale))
    n_null = np.count_nonzero(values < NULL)
    if n_null > width:  # LAPACK's basis may leave most parts of the graph at zero; a mix does not
        mix = np.linalg.qr(np.random.default_rng(0).standard_normal((n_null - 1, width - 1)))[0]
        vectors[:, 1:width] = vectors[:, 1:n_null] @ mix
    values, vectors = values[:width].clip(0), vectors[:, :width]
    residual = np.linalg.norm(laplacian @ vectors - vectors * values, axis=0).max()
    return Spectrum(values, vectors * scale[:, None], float(residual))


def _constant_first(graph: Graph, overlaps: Floats) -> Floats:
    """A shift that sorts the constant vector before the other null vectors of a split graph."""
    return np.outer(overlaps, overlaps) * (
        CONSTANT_SHIFT * (not graph.regulariser.any()) / graph.mass.sum()
    )


def _starting_vectors(
    graph: Graph, wanted: int, width: int, rng: np.random.Generator, backend: Backend
) -> tuple[Floats, Floats | None]:
    """Vectors, and their values if they are already the best in their span."""
    groups = tight_groups(graph, min(GROUP_SIZE, len(graph) // (2 * width) + 1))
    if not width <= groups.max() + 1 <= LEAST_SHRINK * len(graph):
        return _random_vectors(graph, width, rng), None
    if _keeps_edges(graph, groups) and CORE_SHARE * len(graph) > 3 * width:
        return _from_core(graph, wanted, width, rng, backend), None
    coarse = solve(contract(graph, groups), wanted, width, np.inf, rng, backend=backend)
    start = aligned_zeros(len(graph), width)
    return coarse.vectors.astype(np.float32, copy=False).take(
        groups, 0, start, "clip"
    ), coarse.values


def _keeps_edges(graph: Graph, groups: Labels) -> bool:
    """Whether a large graph, contracted, would have nearly as many edges, as a social one does."""
    if len(graph.targets) < LARGE_EDGES:
        return False
    some = np.flatnonzero(groups % 256 == 0)
    edges = graph.adjacency()[some].tocoo()
    pairs = groups[some[edges.row]].astype(np.int64) * len(graph) + groups[edges.col]
    return len(np.unique(pairs)) > LEAST_SHRINK * len(pairs)


def _from_core(
    graph: Graph, wanted: int, width: int, rng: np.random.Generator, backend: Backend
) -> Floats:
    """Solve among the best-linked nodes, and give each node the mean of its neighbours there."""
    size = int(CORE_SHARE * len(graph))
    least = np.partition(graph.degree, -size)[-size]
    above, level = np.flatnonzero(graph.degree > least), np.flatnonzero(graph.degree == least)
    core = np.sort(np.append(above, level[len(above) - size :]))
    inner = regularised(Graph.of(graph.links_among(core)))
    vectors = solve(inner, wanted, width, CORE_TOLERANCE, rng, backend=backend).vectors
    padded, start = aligned_zeros(len(graph), width), aligned_zeros(len(graph), width)
    padded[core] = vectors
    laplacian_step(graph, padded, start, (-1.0, 1.0, 0.0))
    return start


def _random_vectors(graph: Graph, width: int, rng: np.random.Generator) -> Floats:
    vectors = rng.random(dtype=np.float32, out=aligned_zeros(len(graph), width))
    vectors -= 0.5
    vectors /= np.sqrt(len(graph) * graph.mass[:, None], dtype=np.float32)
    return vectors


def _preconditioner(graph: Graph, values: Floats) -> Preconditioner:
    divisor = (
        graph.degree + graph.regulariser + MASS_IN_DIVISOR * max(values[-1], NULL) * graph.mass
    )
    return Preconditioner(
        divisor, values.astype(np.float32), float(graph.mass.sum() / divisor.sum())
    )


def _filter(
    graph: Graph,
    block: VectorBlock,
    first: float,
    last: float,
    by: Preconditioner | None,
    most_degree: int,
) -> None:
    """Damp the eigenvalues above `last`. `first` is the smallest found."""
    divisor, usual = (graph.mass, 1.0) if by is None else (by.divisor, by.usual)
    # The smallest value found so far may be well above the true one.
    lowest = usual * min(first, graph.regulariser.sum() / graph.mass.sum())
    highest = usual * last
    tops = 2 * graph.degree + graph.regulariser
    if by is not None:
        tops = tops + last * (usual * divisor - graph.mass).clip(0)
    ceiling = float((tops / divisor).max()) or 1.0
    floor = min(float(highest), 0.9 * ceiling)
    centre, radius = (ceiling + floor) / 2, (ceiling - floor) / 2
    growth = np.arccosh(max((centre - lowest) / radius, 1 + 1e-9))
    degree = int(np.clip(np.arccosh(MOST_GAIN) / growth, 2, most_degree))
    for step in range(degree):
        twice, keep = (2.0, -1.0) if step else (1.0, 0.0)
        block.advance((-twice / radius, twice * centre / radius, keep), by)


def _rayleigh_ritz(graph: Graph, block: VectorBlock) -> tuple[Floats, Floats]:
    """Rotate the vectors to the best in their span. Return their values and residuals."""
    sums = block.products()
    width = sums.shape[1]
    gram, energy = sums[:width], sums[width:-1] - _constant_first(graph, sums[-1])
    # A ridge at the level of rounding keeps a collapsed block solvable.
    gram[np.diag_indices(width)] *= 1 + 1e-12
    values, rotation = scipy.linalg.eigh((energy + energy.T) / 2, gram, check_finite=False)
    values = values.clip(0)
    return values, block.rotate(rotation, values)
