"""scikit-learn's `affinity` options, each turned into the recipe that builds its graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import kernel_metrics, pairwise_distances, pairwise_kernels
from sklearn.preprocessing import normalize

from eigencut.compute.errors import DATA, InputError, Parameter, Part
from eigencut.compute.types import Matrix
from eigencut.estimators import checks
from eigencut.graph import building
from eigencut.graph.building import Built, Source
from eigencut.methods.default import Choices
from eigencut.neighbors.spaces import ROUNDING
from eigencut.sources.rows import Rows

PRECOMPUTED = ("precomputed", "precomputed_nearest_neighbors")
GRAPHS = ("auto", "nearest_neighbors", *PRECOMPUTED)
# Kernels that fall with distance, and the distance that `gamma` multiplies in each.
DISTANCE_OF = {"rbf": "euclidean", "laplacian": "manhattan"}
SCALED_BY_GAMMA = ("chi2", "poly", "polynomial", "sigmoid")
# A typical row's seventh neighbour lies this many of a kernel's scales away, as a wider kernel
# bridges narrow gaps. The remotest row's lies within this many, or it would be cut off.
TYPICAL_SCALES = 2.0
MOST_SCALES = 3.5
# A row is an outlier beyond this multiple of this quantile of remoteness.
OUTLIER = 2.0
OUTSKIRTS = 0.98


class AffinityOptions:
    """The parameters that `SpectralClustering` and `SpectralEmbedding` share."""

    affinity: str | Callable[..., Any]
    metric: str
    gamma: float | None
    n_neighbors: int | None
    eigen_solver: str | None
    eigen_tol: float | str
    _is_given_graph: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in PRECOMPUTED
        return tags

    def _prefers_cosine(self, rows: Rows) -> bool:
        """A named affinity compares rows as scikit-learn's does, whether or not they are sparse."""
        if self.affinity == "auto" and self.gamma is None:
            return rows.is_sparse
        return self.affinity == "cosine"

    def _check_takes_graph(self) -> None:
        if self.affinity not in ("auto", "precomputed"):
            raise InputError(
                DATA, " is a graph already, so leave ", Parameter("affinity"), " unset."
            )

    def _check_affinity_options(self) -> None:
        if not callable(self.affinity):
            checks.check_choice("affinity", self.affinity, [*GRAPHS, *kernel_metrics()])
        checks.check_number("gamma", self.gamma, also=[None])
        checks.check_count("n_neighbors", self.n_neighbors, also=[None])
        checks.check_choice("eigen_solver", self.eigen_solver, [None, "arpack", "lobpcg", "amg"])
        checks.check_number("eigen_tol", self.eigen_tol, also=["auto"])

    def _solver_choices(self, n_components: int | None, **others: Any) -> Choices:
        tolerance = None if isinstance(self.eigen_tol, str) else float(self.eigen_tol)
        return Choices(checks.plain_count(n_components), self.eigen_solver, tolerance, **others)

    def _kernel_options(self) -> dict[str, Any]:
        return {} if self.gamma is None else {"gamma": self.gamma}

    def _call_affinity(self, rows: Matrix) -> Matrix:
        raise NotImplementedError

    def _build(self, source: Source, n_clusters: int, *, for_cutting: bool) -> Built:
        affinity, n_neighbors = self.affinity, checks.plain_count(self.n_neighbors)
        if self._is_given_graph:
            affinity = "precomputed"
        if affinity == "auto" and "gamma" in self._kernel_options():
            affinity = "rbf"
        source.diagnostics.facts["affinity"] = affinity if isinstance(affinity, str) else "callable"
        if affinity == "auto":
            return building.adaptive(source, n_clusters, n_neighbors, self.metric != "euclidean")
        if affinity == "nearest_neighbors":
            return building.nearest_neighbours(source, n_clusters, n_neighbors)
        if affinity in PRECOMPUTED:
            matrix = source.rows.take(np.arange(source.rows.shape[0]))
            if affinity == "precomputed_nearest_neighbors":
                return building.precomputed_neighbours(source, matrix, n_neighbors)
            least_nodes = n_clusters if for_cutting else matrix.shape[0]
            return building.precomputed(source, matrix, least_nodes, regularise=for_cutting)
        if n_clusters > building.EXACT_ROWS:
            raise InputError(
                f"A kernel is taken between at most {building.EXACT_ROWS:,} rows, which is too few "
                f"for {n_clusters:,} clusters. Use ",
                Parameter("affinity", "auto"),
                ", and leave ",
                Parameter("gamma"),
                " unset.",
            )
        if callable(affinity):
            return building.kernel(source, self._call_affinity, lambda _: ["Check the callable."])
        similarity = partial(self._named_kernel, affinity, source.diagnostics.facts)
        return building.kernel(source, similarity, partial(_advice, affinity))

    def _named_kernel(self, name: str, facts: dict[str, Any], rows: Matrix) -> Matrix:
        options = self._kernel_options()
        rows = normalize(rows) if self.metric == "cosine" else rows
        if name in DISTANCE_OF:
            # Centring keeps distances exact far from the origin.
            rows = rows - np.median(rows, axis=0) if isinstance(rows, np.ndarray) else rows
            facts["gamma"] = options.setdefault("gamma", None)
            if options["gamma"] is None:
                facts["gamma"] = options["gamma"] = _suitable_gamma(name, rows)
        elif name in SCALED_BY_GAMMA:
            facts["gamma"] = options.setdefault(
                "gamma", 1.0 if name == "chi2" else 1 / rows.shape[1]
            )
        matrix = pairwise_kernels(rows, metric=name, filter_params=True, **options)
        # Clipping would lose how unlike two rows are.
        return (1 + matrix) / 2 if name == "cosine" and matrix.min() < -ROUNDING else matrix


def _suitable_gamma(name: str, rows: Matrix) -> float:
    """The gamma under which a typical row's seventh neighbour is faintly linked, lowered if that
    would leave the outskirts of a cluster unlinked."""
    distances = np.sort(pairwise_distances(rows, metric=DISTANCE_OF[name]))
    apart = distances > 1e-6 * np.quantile(distances[:, -1 - rows.shape[0] // 100], 0.9)
    place = np.minimum((~apart).sum(axis=1) + min(6, rows.shape[0] // 6), rows.shape[0] - 1)
    typical, remote, remotest = np.quantile(
        distances[np.arange(len(place)), place], [0.5, OUTSKIRTS, 1], method="lower"
    )
    reach = min(remotest, OUTLIER * remote)
    scale = float(max(typical / TYPICAL_SCALES, reach / MOST_SCALES)) or 1.0
    return scale ** (-2 if name == "rbf" else -1)


def _advice(name: str, rows: Matrix) -> list[Part]:
    gamma = Parameter("gamma")
    if name not in (*DISTANCE_OF, *SCALED_BY_GAMMA):
        return ["Choose another ", Parameter("affinity"), "."]
    if name not in DISTANCE_OF:
        return ["Change ", gamma, ", or choose another affinity."]
    better = Parameter("gamma", float(f"{_suitable_gamma(name, rows):.3g}"))
    return [
        gamma,
        " is too large for the scale of ",
        DATA,
        ": try ",
        better,
        ", or leave it unset.",
    ]
