"""SciPy's eigensolvers, for callers who name one. Each starts from the multilevel solution."""

import warnings

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, eigsh, lobpcg

from eigencut.eigen.multilevel import DENSE_NODES, Spectrum
from eigencut.graph.graph import Graph

# Bounds for graphs whose smallest eigenvalues crowd together.
MOST_ITERATIONS = 200
LEAST_TOLERANCE = 1e-10
# Shift-and-invert converges at once, but its factors can fill in to nodes x nodes.
MOST_FACTORED_NODES = 2000


def finish_with(
    solver: str, graph: Graph, start: Spectrum, wanted: int, tolerance: float
) -> Spectrum:
    """Improve the first `wanted` pairs with "arpack" or "lobpcg", or keep them if that fails."""
    if len(graph) <= max(DENSE_NODES, 5 * wanted):
        return start
    roots = np.sqrt(graph.mass)[:, None]
    adjacency, scale = graph.adjacency().astype(np.float64), sp.diags_array(1 / roots.ravel())
    laplacian = (
        scale @ (sp.diags_array(adjacency.sum(axis=1) + graph.regulariser) - adjacency) @ scale
    )
    guess, tolerance = start.vectors[:, :wanted] * roots, max(tolerance, LEAST_TOLERANCE)
    try:
        if solver == "lobpcg":
            with warnings.catch_warnings(action="ignore"):  # the residual is reported instead
                values, vectors = lobpcg(
                    laplacian, guess, tol=tolerance, maxiter=MOST_ITERATIONS, largest=False
                )
        else:
            mode = {"sigma": -1e-5} if len(graph) <= MOST_FACTORED_NODES else {"which": "SA"}
            values, vectors = eigsh(
                laplacian, wanted, v0=guess.sum(1), tol=tolerance, maxiter=MOST_ITERATIONS, **mode
            )
    except (ArpackError, np.linalg.LinAlgError, ValueError):
        return start
    order = np.argsort(values)
    values, vectors = values[order], vectors[:, order]
    residual = float(np.linalg.norm(laplacian @ vectors - vectors * values, axis=0).max())
    # Lanczos can miss a repeated eigenvalue, and neither solver orders null vectors.
    missed = (values > start.values[:wanted] + start.residual + tolerance).any()
    if missed or residual > start.residual or values[:2].max() < LEAST_TOLERANCE:
        return start
    # The later pairs stay, as the refined cut needs them.
    values = np.maximum.accumulate(np.append(values.clip(0), start.values[wanted:]))
    return Spectrum(values, np.hstack([vectors / roots, start.vectors[:, wanted:]]), residual)
