"""Clustering by learning a graph that has one connected component for each cluster."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.types import Sparse
from eigencut.estimators import checks
from eigencut.estimators.landmark_options import landmark_options
from eigencut.estimators.updating import UpdatingClusterer
from eigencut.graph.building import Source
from eigencut.methods.graph_learning import recipe
from eigencut.model.fitted import Clustering
from eigencut.model.schema import Saved


class GraphLearningClustering(UpdatingClusterer):
    """Learn a graph from rows to anchors whose connected components are the clusters.

    Parameters
    ----------
    n_clusters : int
    landmarks : {"auto", "kmeans", "kdtree", "refined", "random"} or array
        How the anchors are chosen, or the anchors themselves, with the columns of X. "auto" is
        "kdtree" for sparse rows, and otherwise "kmeans".
    n_landmarks : int or None
        At most 5,000. None takes 1,000, or fewer for small data. Raise it for finer boundaries.
    n_neighbors : int
        The anchors that each row starts with. Raise it if the graph starts in too many pieces.
    n_candidates : int or None
        The nearest anchors that a row may link to in the learned graph; None is one more than
        `n_neighbors`. The published form allows all of them.
    feedback : float
        Beta: how much of the learned graph is added to the starting one in each round.
    rank_penalty : float or "gamma"
        The first lambda, which is then doubled or halved. "gamma" starts at the mean gamma.
    min_share : float or "auto"
        A component below this share of an average cluster is taken for outliers, and joins the
        rest; one that is apart from the start needs a fifth of it. "auto" is 0.15, and also
        keeps a group of any size that is far enough off for k-means to give it a cluster.
    equal_lengths : bool
        Give the embedding's rows one length before measuring their distances, as NJW does. The
        published form does not.
    max_iter : int
        The most rounds.
    pca : bool
        Measure the distances of wide data between its leading principal components.
    min_cluster_size, outliers, metric, device, n_jobs, random_state
        As in `SpectralClustering`.

    Attributes
    ----------
    graph_ : sparse array of shape (n_rows, n_anchors)
        The learned graph P. Each row sums to one.
    objective_ : ndarray
        The objective at each round, under that round's lambda and gamma.
    n_iter_ : int
    landmark_rows_ : ndarray
        For each anchor, the index of a row of X that lies nearest to it.
    diagnostics_ : dict
        "fallback" is true if P's "n_components" could not serve as the clusters.
    labels_, n_clusters_, eigenvalues_, summary_
        As in `SpectralClustering`.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> model = GraphLearningClustering(2, random_state=0).fit(X)
    >>> model.graph_.shape, model.diagnostics_["fallback"]
    ((400, 100), False)
    """

    n_clusters: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        landmarks: Any = "auto",
        n_landmarks: int | None = None,
        n_neighbors: int = 4,
        n_candidates: int | None = None,
        feedback: float = 1.0,
        rank_penalty: float | str = 1.0,
        min_share: float | str = "auto",
        equal_lengths: bool = True,
        max_iter: int = 50,
        pca: bool = True,
        min_cluster_size: int | None = None,
        outliers: bool = False,
        metric: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.landmarks = landmarks
        self.n_landmarks = n_landmarks
        self.n_neighbors = n_neighbors
        self.n_candidates = n_candidates
        self.feedback = feedback
        self.rank_penalty = rank_penalty
        self.min_share = min_share
        self.equal_lengths = equal_lengths
        self.max_iter = max_iter
        self.pca = pca
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _cluster(self, source: Source) -> Clustering:
        landmarks = landmark_options(self, source.rows, for_dense_rows="kmeans")
        checks.check_count("n_neighbors", self.n_neighbors)
        least = int(self.n_neighbors) + 1
        checks.check_count("n_candidates", self.n_candidates, least=least, also=[None])
        checks.check_number("feedback", self.feedback)
        checks.check_number("rank_penalty", self.rank_penalty, also=["gamma"])
        checks.check_number("min_share", self.min_share, also=["auto"])
        checks.check_choice("equal_lengths", self.equal_lengths, [True, False])
        checks.check_count("max_iter", self.max_iter)
        options = recipe.Options(
            int(self.n_neighbors),
            int(self.n_candidates or least),
            self.feedback,
            None if isinstance(self.rank_penalty, str) else self.rank_penalty,
            None if isinstance(self.min_share, str) else self.min_share,
            self.equal_lengths,
            int(self.max_iter),
        )
        result = recipe.cluster(source, int(self.n_clusters), landmarks, options)
        self._learned, self.landmark_rows_ = result.graph, result.landmark_rows
        self.objective_, self.n_iter_ = result.objective, len(result.objective)
        return result.clustering

    def _to_saved(self, metadata: Any = None) -> Saved:
        return replace(super()._to_saved(metadata), learned_graph=self._learned)

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        self._learned = saved.learned_graph

    @property
    def graph_(self) -> Sparse:
        """Each training row's links, which are its representative's. An unplaced row has none."""
        check_is_fitted(self)
        anchors = np.asarray(self._training_anchors("graph_"))
        blank = sp.csr_array((1, self._learned.shape[1]))
        return sp.vstack([self._learned, blank], format="csr")[anchors]
