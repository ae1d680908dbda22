"""The default method, as a replacement for scikit-learn's class and function."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Labels, Matrix
from eigencut.estimators import checks
from eigencut.estimators.affinities import AffinityOptions
from eigencut.estimators.updating import UpdatingClusterer
from eigencut.graph.building import Source
from eigencut.graph.cuts import modularity
from eigencut.methods import default
from eigencut.model.fitted import Clustering
from eigencut.model.known_rows import constraints_of, counts_with_room


class SpectralClustering(AffinityOptions, UpdatingClusterer):
    """Spectral clustering that takes the graph, its scale and the cluster count from the data.

    Parameters
    ----------
    n_clusters : int or "auto"
        The number of clusters, at most 5,000. "auto" chooses it.
    affinity : str or callable
        "auto" builds an adaptive neighbour graph. "precomputed" takes X as a graph, as "auto"
        does one from NetworkX or igraph. The others are scikit-learn's: "nearest_neighbors",
        "precomputed_nearest_neighbors", a kernel's name, or a function of two rows.
    metric : {"auto", "euclidean", "cosine"}
        How rows are compared. "auto" is cosine for X that is sparse, or wide and nearly all zeros,
        and otherwise Euclidean. A named affinity keeps scikit-learn's meaning.
    min_clusters, max_clusters : int
        Bounds for "auto". With no `max_clusters`, it looks as far as the evidence leads.
    min_cluster_size : int or None
        No cluster has fewer rows. Smaller groups join their neighbours.
    outliers : bool
        Label rows that lie apart from all clusters -1, and find the clusters without them.
    device : str
        Where the heavy stages run.
    n_jobs : int or None
        Cores to use; None uses all. The result does not depend on it.
    random_state : int, Generator, RandomState or None
        The same integer gives the same labels.
    verbose : bool
        Print each stage as it ends.
    n_neighbors : int or None
        Raise it for smoother boundaries, lower it to follow thinner shapes.
    gamma, degree, coef0, kernel_params
        A kernel's parameters. Setting `gamma` alone selects "rbf".
    n_components : int or None
        The number of eigenvectors that are used, and that `transform` returns.
    assign_labels : {"auto", "kmeans", "discretize", "cluster_qr"}
        "auto" judges many proposals; the others read labels off the embedding.
    n_init : int or None
        Runs of each proposal, or of k-means, of which the best is kept.
    eigen_solver : {None, "amg", "arpack", "lobpcg"}
        None and "amg" are the built-in multilevel solver. The others finish its result.
    eigen_tol : float or "auto"
        The residual at which the solver stops.

    Attributes
    ----------
    labels_ : ndarray
        Each row's cluster. Clusters are numbered by size, largest first.
    probabilities_ : ndarray
        The probability of each row's own cluster.
    changes_ : list of dict
        What the last `partial_fit` did to the clusters.
    known_classes_ : dict
        The class of each cluster that holds rows of `known_labels`.
    n_clusters_ : int
    candidates_ : list of dict
        Cluster counts that really differ, each with its score and stability, best first.
    linkage_ : ndarray
        The tree above the clusters, in SciPy's format.
    eigenvalues_ : ndarray
        The smallest eigenvalues of the Laplacian normalised by the nodes' masses, ascending.
    summary_ : list of dict
        Each cluster's size, conductance, stability and typical rows.
    diagnostics_ : dict
        The winning proposal and its rivals, the seconds of each stage, and any warnings.
    affinity_matrix_ : ndarray or sparse array

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> model = SpectralClustering(random_state=0).fit(X)
    >>> model.n_clusters_, [cluster["size"] for cluster in model.summary_]
    (2, [200, 200])
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        affinity: str | Callable[..., float] = "auto",
        min_cluster_size: int | None = None,
        outliers: bool = False,
        metric: str = "auto",
        min_clusters: int = 1,
        max_clusters: int | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_neighbors: int | None = None,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_components: int | None = None,
        assign_labels: str = "auto",
        n_init: int | None = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.metric = metric
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.assign_labels = assign_labels
        self.n_init = n_init
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol

    def _cluster(self, source: Source) -> Clustering:
        self._check_affinity_options()
        checks.check_count("n_components", self.n_components, also=[None])
        checks.check_count("n_init", self.n_init, also=[None])
        if not isinstance(self.kernel_params, dict | None):
            raise InputError(
                Parameter("kernel_params"), f" must be a dict or None, not {self.kernel_params!r}."
            )
        checks.check_number("degree", self.degree)
        checks.check_number("coef0", self.coef0, least=-float("inf"))
        checks.check_choice(
            "assign_labels", self.assign_labels, ["auto", "kmeans", "discretize", "cluster_qr"]
        )
        counts = self._counts(source.rows.shape[0])
        built = self._build(source, counts[0], for_cutting=True)
        constraints = constraints_of(built.network, built.anchors, source)
        counts = counts_with_room(counts, built.network, constraints)
        return default.cluster(built, counts, self._choices(), source, constraints)

    @property
    def labels_by_node_(self) -> dict[Hashable, int]:
        """Each node's cluster, after a fit on a NetworkX or igraph graph."""
        check_is_fitted(self)
        if not hasattr(self, "nodes_"):
            raise AttributeError("labels_by_node_ needs a model of a NetworkX or igraph graph.")
        return dict(zip(self.nodes_, self.labels_.tolist(), strict=True))

    @property
    def modularity_(self) -> float:
        """Newman's modularity of the clusters, after a fit on a graph."""
        check_is_fitted(self)
        if self.diagnostics_["affinity"] != "precomputed":
            raise AttributeError("modularity_ needs a model that was fitted on a graph.")
        network = self._network
        return modularity(network.graph, np.asarray(self.labels_)[network.rows])

    def _choices(self) -> default.Choices:
        rounding = None if self.assign_labels == "auto" else self.assign_labels
        return self._solver_choices(
            n_components=self.n_components,
            assign_labels=rounding,
            n_init=self.n_init,
            least_rows=self.min_cluster_size,
        )

    def _kernel_options(self) -> dict[str, Any]:
        named = {"degree": self.degree, "coef0": self.coef0} | super()._kernel_options()
        return (self.kernel_params or {}) | named

    def _call_affinity(self, rows: Matrix) -> Matrix:
        return pairwise_kernels(rows, metric=self.affinity, **(self.kernel_params or {}))


def spectral_clustering(
    affinity: Any,
    *,
    n_clusters: int | str = "auto",
    n_components: int | None = None,
    eigen_solver: str | None = None,
    random_state: Any = None,
    n_init: int | None = None,
    eigen_tol: float | str = "auto",
    assign_labels: str = "auto",
    verbose: bool | int = False,
) -> Labels:
    """Return the cluster of each node of a graph. The parameters are `SpectralClustering`'s."""
    model = SpectralClustering(
        n_clusters,
        affinity="precomputed",
        n_components=n_components,
        eigen_solver=eigen_solver,
        random_state=random_state,
        n_init=n_init,
        eigen_tol=eigen_tol,
        assign_labels=assign_labels,
        verbose=verbose,
    )
    return model.fit(affinity).labels_
