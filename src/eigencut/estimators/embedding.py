"""Laplacian eigenmaps that can also place new rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from eigencut.compute.types import Floats, Matrix
from eigencut.eigen.multilevel import Spectrum
from eigencut.estimators import checks
from eigencut.estimators.affinities import AffinityOptions
from eigencut.estimators.base import SpectralEstimator, float_type
from eigencut.graph.network import Network
from eigencut.methods import default
from eigencut.model.labelling import embed_rows
from eigencut.model.schema import Saved
from eigencut.sources.opening import is_on_disk
from eigencut.sources.results import kept, look_up


class SpectralEmbedding(AffinityOptions, SpectralEstimator):
    """The smoothest eigenvectors of the data's graph, without the constant one.

    Parameters
    ----------
    n_components : int
        The width of the embedding.
    affinity : str or callable
        As in `SpectralClustering`, except that a callable takes X and returns the whole matrix.
    metric, gamma, n_neighbors, eigen_solver, eigen_tol, device, n_jobs, random_state
        As in `SpectralClustering`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    eigenvalues_ : ndarray of shape (n_components,)
    affinity_matrix_ : ndarray or sparse array
    gamma_, n_neighbors_
        The values used, where the affinity has them.
    diagnostics_ : dict

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data
    >>> SpectralEmbedding(2, random_state=0).fit(X[:1500]).transform(X[1500:]).shape
    (297, 2)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: str | Callable[[Any], Any] = "auto",
        metric: str = "auto",
        gamma: float | None = None,
        n_neighbors: int | None = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.affinity = affinity
        self.metric = metric
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Embed the rows of X. A row of weight w counts as w copies; `y` is ignored."""
        source = self._begin_fit(X, sample_weight)
        self._check_affinity_options()
        checks.check_count("n_components", self.n_components)
        choices = self._solver_choices(n_components=self.n_components + 1)
        with self._working(source.backend):
            built = self._build(source, 1, for_cutting=False)
            network, anchors = built.network, built.anchors
            spectrum = default.embed(network, choices, source)
            self._fitted_network, self._fitted_spectrum = network, spectrum
            self.eigenvalues_ = spectrum.values
            vectors: Floats = spectrum.vectors.astype(float_type(X))
            if anchors is not None:
                embedding = look_up(np.vstack([vectors, np.zeros_like(vectors[:1])]), anchors)
            else:
                embedding = embed_rows(network.space, source.rows, vectors)
                if is_on_disk(source.rows):
                    self._stream = source.rows
                else:
                    anchors = self._anchor_rows(source.rows)
            self.embedding_ = kept(source.rows, embedding)
        self._anchors = anchors
        for name in ("gamma", "n_neighbors"):
            if name in source.diagnostics.facts:
                setattr(self, f"{name}_", source.diagnostics.facts[name])
        self._end_fit(source.diagnostics)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `embedding_`."""
        return self.fit(X, y, sample_weight).embedding_

    @property
    def _network(self) -> Network:
        return self._fitted_network

    @property
    def _spectrum(self) -> Spectrum:
        return self._fitted_spectrum

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        self._fitted_network, self._fitted_spectrum = saved.network, saved.spectrum

    def _call_affinity(self, rows: Matrix) -> Matrix:
        assert callable(self.affinity)
        return self.affinity(rows)
