"""Spectral clustering in which an autoencoder takes the place of the eigenvectors."""

from collections.abc import Sequence
from typing import Any

from eigencut.compute.errors import DEFAULT_METHOD, InputError, Parameter
from eigencut.compute.types import Floats
from eigencut.estimators import checks
from eigencut.estimators.landmark_options import landmark_options
from eigencut.estimators.updating import UpdatingClusterer
from eigencut.graph.building import Source
from eigencut.methods.autoencoder import recipe
from eigencut.methods.autoencoder.training import Training
from eigencut.methods.embedding_labels import MOST_CLUSTERS
from eigencut.model.fitted import Clustering

# Clusters blur into the directions after the k-th, so a wider code separates them better.
CODE_PER_CLUSTER = 3
# The first of those directions matter most, and each one slows training and k-means.
MOST_SPARE_CODE = 20
# Hidden units beyond the code's, so that the first layer loses little before it has learned.
SPARE_HIDDEN = 48


class AutoencoderClustering(UpdatingClusterer):
    """Cluster the code that an autoencoder learns from each row's similarity to landmarks.

    The autoencoder needs the `torch` extra. `solver="svd"` and a fitted model do not.

    Parameters
    ----------
    n_clusters : int
        At most 500.
    landmarks : {"auto", "kdtree", "refined", "kmeans", "random"} or array
        How the landmarks are chosen, or the landmarks themselves, with the columns of X. "auto" is
        "kdtree" for sparse rows, and otherwise "refined": the kd-tree's, moved by k-means.
    n_landmarks : int or None
        At most 5,000. None takes 1,000, or fewer for small data. Raise it for finer boundaries.
    n_neighbors : int or "all"
        The landmarks that each row is similar to. "all" is the published dense Gaussian.
    solver : {"autoencoder", "svd"}
        "svd" takes the exact singular vectors that the autoencoder approximates.
    diffuse : bool
        Spread each row's similarities along the landmarks' graph before training. The published
        form does not.
    hidden_layers : sequence of int or None
        The encoder's layers before the code. None is one layer, 48 units wider than the code. The
        decoder is linear.
    n_components : int or None
        The size of the code; None is three times `n_clusters`, but at most 20 more than it.
    n_steps, batch_size, learning_rate
        Adam's steps, the rows in each, and its first rate, which falls to zero.
    pca : bool
        Measure the distances of wide data between its leading principal components.
    device : str
        Where the autoencoder trains: "cpu", or a GPU such as "cuda" or "cuda:1".
    min_cluster_size, outliers, metric, n_jobs, random_state
        As in `SpectralClustering`.

    Attributes
    ----------
    loss_curve_ : ndarray
        The mean squared error of each 50 steps. It is empty for "svd".
    landmark_rows_ : ndarray
        For each landmark, the index of a row of X that lies nearest to it.
    eigenvalues_ : ndarray
        The smallest eigenvalues: exact for "svd", and otherwise estimated from the code.
    labels_, n_clusters_, summary_, diagnostics_
        As in `SpectralClustering`.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, noise=0.05, random_state=0)
    >>> AutoencoderClustering(2, random_state=0).fit_transform(X).shape
    (400, 6)
    """

    n_clusters: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        landmarks: Any = "auto",
        n_landmarks: int | None = None,
        n_neighbors: int | str = 3,
        solver: str = "autoencoder",
        diffuse: bool = True,
        hidden_layers: Sequence[int] | None = None,
        n_components: int | None = None,
        n_steps: int = 100,
        batch_size: int = 128,
        learning_rate: float = 0.005,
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
        self.solver = solver
        self.diffuse = diffuse
        self.hidden_layers = hidden_layers
        self.n_components = n_components
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.pca = pca
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _cluster(self, source: Source) -> Clustering:
        landmarks = landmark_options(self, source.rows, for_dense_rows="refined")
        if self.n_clusters > MOST_CLUSTERS:
            limit = f" is over this method's limit of {MOST_CLUSTERS}. "
            asked = Parameter("n_clusters", self.n_clusters)
            raise InputError(asked, limit, DEFAULT_METHOD, " finds more.")
        checks.check_count("n_neighbors", self.n_neighbors, also=["all"])
        checks.check_choice("solver", self.solver, ["autoencoder", "svd"])
        checks.check_choice("diffuse", self.diffuse, [True, False])
        options = recipe.Options(
            None if isinstance(self.n_neighbors, str) else int(self.n_neighbors),
            self.diffuse,
            None if self.solver == "svd" else self._training(),
        )
        result = recipe.cluster(source, int(self.n_clusters), landmarks, options)
        self.loss_curve_, self.landmark_rows_ = result.losses, result.landmark_rows
        return result.clustering

    def _training(self) -> Training:
        checks.check_count("n_components", self.n_components, also=[None])
        count = int(self.n_clusters)
        code = int(self.n_components or min(CODE_PER_CLUSTER * count, count + MOST_SPARE_CODE))
        usual = (code + SPARE_HIDDEN,)
        hidden = usual if self.hidden_layers is None else self.hidden_layers
        if not isinstance(hidden, list | tuple):
            raise InputError(
                Parameter("hidden_layers", spelt="The 'hidden_layers' parameter"),
                " must be a tuple of layer sizes, such as (64,). "
                f"Got {self.hidden_layers!r} instead.",
            )
        for size in hidden:
            checks.check_count("hidden_layers", size)
        checks.check_count("n_steps", self.n_steps)
        checks.check_count("batch_size", self.batch_size)
        checks.check_number("learning_rate", self.learning_rate, least=1e-12)
        return Training(
            (*map(int, hidden), code),
            int(self.n_steps),
            int(self.batch_size),
            float(self.learning_rate),
            self.device.removeprefix("torch:"),
        )

    @property
    def _vectors(self) -> Floats:
        return self._model.spectrum.vectors
