"""Adaptive spectral clustering in a space of random Fourier features."""

from typing import Any

from eigencut.compute.errors import InputError, Parameter
from eigencut.estimators import checks
from eigencut.estimators.updating import UpdatingClusterer
from eigencut.graph.building import Source
from eigencut.methods.embedding_labels import MOST_CLUSTERS
from eigencut.methods.nhasc import recipe
from eigencut.model.fitted import Clustering

# Past these, the bound on memory would leave too few representatives.
MOST_NEIGHBOURS = 1000
MOST_FOURIER = 2**15


class NHASC(UpdatingClusterer):
    """Non-linear high-dimensional adaptive spectral clustering, and its two simpler relatives.

    Parameters
    ----------
    n_clusters : int or "auto"
        At most 500. "auto" reads it from the jump in the eigenvalues, from 2 to `max_clusters`.
    variant : {"fourier", "raw", "njw"}
        "fourier" scales each pair's Gaussian by its cosine in a space of random Fourier features.
        "raw" scales it by sigma times the cosine of the rows themselves. "njw" is Ng, Jordan and
        Weiss's method, whose scale is sigma alone.
    n_neighbors : int, "auto" or "all"
        The weights that each row keeps. Raise it for smoother boundaries. With "all", data of
        over 3,000 rows is solved on that many weighted representatives.
    sigma : float or None
        The Gaussian's scale, in the units of X. None takes it from the neighbours' distances,
        and keeps the weights of outlying rows from vanishing.
    n_fourier : int
        The number of Fourier features. More give less noisy weights.
    max_clusters : int
        The most clusters that "auto" considers.
    pca : bool
        Work on the leading principal components of wide, dense data. "raw" never does.
    min_cluster_size, outliers, metric, device, n_jobs, random_state
        As in `SpectralClustering`.

    Attributes
    ----------
    eigenvalues_ : ndarray
        The smallest eigenvalues of the normalised Laplacian; `eigencut.plot.spectrum` draws them.
    candidates_ : list of dict
        Each cluster count with its share of the jumps, best first.
    labels_, n_clusters_, summary_, diagnostics_, affinity_matrix_
        As in `SpectralClustering`.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> NHASC(random_state=0).fit(X).n_clusters_
    2
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        variant: str = "fourier",
        n_neighbors: int | str = "auto",
        sigma: float | None = None,
        n_fourier: int = 256,
        max_clusters: int = 25,
        pca: bool = True,
        min_cluster_size: int | None = None,
        outliers: bool = False,
        metric: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.variant = variant
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.n_fourier = n_fourier
        self.max_clusters = max_clusters
        self.pca = pca
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _cluster(self, source: Source) -> Clustering:
        checks.check_count("max_clusters", self.max_clusters, least=2)
        counts = self._counts(source.rows.shape[0])
        checks.check_choice("variant", self.variant, ["fourier", "raw", "njw"])
        checks.check_count("n_neighbors", self.n_neighbors, also=["auto", "all"])
        checks.check_number("sigma", self.sigma, least=1e-300, also=[None])
        checks.check_count("n_fourier", self.n_fourier)
        checks.check_choice("pca", self.pca, [True, False])
        n_neighbors = None if isinstance(self.n_neighbors, str) else int(self.n_neighbors)
        for name, value, limit in [
            ("n_clusters" if len(counts) == 1 else "max_clusters", counts[-1], MOST_CLUSTERS),
            ("n_neighbors", n_neighbors or 0, MOST_NEIGHBOURS),
            ("n_fourier", self.n_fourier, MOST_FOURIER),
        ]:
            if value > limit:
                raise InputError(Parameter(name, value), f" is over NHASC's limit of {limit}.")
        every_pair = self.n_neighbors == "all"
        options = recipe.Options(
            self.variant, n_neighbors, every_pair, self.sigma, int(self.n_fourier), self.pca
        )
        return recipe.cluster(source, counts, options)
