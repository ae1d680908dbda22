"""What the two landmark methods share: points, their landmarks, and the network between them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import randomized_svd

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.progress import stage
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.graph.building import MOST_ASKED_EDGES, Built, Source, network_of, represent
from eigencut.graph.graph import Graph
from eigencut.methods.landmarks.bipartite import adaptive_weights, link_matrix
from eigencut.methods.landmarks.choices import CHOICES
from eigencut.model.revision import SVD_STEPS
from eigencut.neighbors.dense_search import Neighbours, exact_neighbours
from eigencut.neighbors.projection import MOST_WIDTH, unit_rows
from eigencut.neighbors.representatives import MOST_NODES, Representatives
from eigencut.sources.rows import to_dense

# Without a count: the papers' usual thousand, or fewer so that each has points to link it to
# the next, but always a few for each cluster.
USUAL_LANDMARKS = 1000
POINTS_PER_LANDMARK = 4
LANDMARKS_PER_CLUSTER = 4
# Landmarks are dense, so sparse rows are reduced. Text spreads over more directions than images.
SPARSE_WIDTH = 100
# The bound on the values of sparse rows that are made dense without reducing them: 512 MB.
MOST_DENSE_VALUES = 2**27


@dataclass(frozen=True)
class LandmarkOptions:
    """`choice` is a name in `CHOICES` or rows like the input's. None leaves `count` to the data."""

    choice: str | Matrix
    count: int | None
    pca: bool


@dataclass(frozen=True)
class Landmarked:
    """The representatives as dense points, the landmarks, and each point's nearest of them.

    `stand_ins` is each landmark's nearest point.
    """

    chosen: Representatives
    points: Floats
    landmarks: Floats
    nearest: Neighbours
    stand_ins: Indices

    def network(self, n_neighbors: int) -> Built:
        """Link each point to the stand-ins of its landmarks: the graph that `recut` cuts."""
        weights = self.chosen.weights / self.chosen.weights.mean()
        shares = adaptive_weights(self.nearest.squared, n_neighbors) * weights[:, None]
        targets = self.stand_ins[self.nearest.index]
        shares[targets == np.arange(len(targets))[:, None]] = 0
        one_way = link_matrix(targets, shares, len(targets))
        one_way.sum_duplicates()
        return network_of(self.chosen, Graph.of(one_way + one_way.T), self.nearest)


def place_landmarks(
    source: Source, options: LandmarkOptions, n_clusters: int, n_nearest: int
) -> Landmarked:
    """Choose the landmarks, and find each point's `n_nearest`."""
    chosen = represent(
        source,
        n_clusters=n_clusters,
        most_nodes=min(MOST_NODES, MOST_ASKED_EDGES // n_nearest),
        width=MOST_WIDTH if options.pca else source.rows.shape[1],
    )
    with stage("landmarks", source.diagnostics.seconds):
        points, project = _dense_points(chosen, options.pca, source.rng)
        if isinstance(options.choice, str):
            usual = min(USUAL_LANDMARKS, len(points) // POINTS_PER_LANDMARK)
            count = options.count or max(usual, LANDMARKS_PER_CLUSTER * n_clusters)
            choose = CHOICES[options.choice]
            count = min(count, len(points))
            landmarks = choose(points, chosen.weights, count, source.rng, source.backend)
        elif np.isnan(landmarks := project(options.choice)).any():
            raise InputError(
                "A row of ", Parameter("landmarks"), " is all zeros, which has no cosine. Drop it."
            )
    with stage("neighbours", source.diagnostics.seconds):
        n_nearest = min(n_nearest, len(landmarks))
        nearest = exact_neighbours(points, landmarks, n_nearest, backend=source.backend)
        stand_ins = exact_neighbours(landmarks, points, 1, backend=source.backend).index[:, 0]
    source.diagnostics.facts.update(n_landmarks=len(landmarks), n_features_used=points.shape[1])
    return Landmarked(chosen, points, landmarks, nearest, stand_ins)


def _dense_points(
    chosen: Representatives, pca: bool, rng: np.random.Generator
) -> tuple[Floats, Callable[[Matrix], Floats]]:
    """The representatives as a dense array, and the function that puts other rows beside them."""
    space = chosen.space
    if not sp.issparse(chosen.points):
        return chosen.points, space.features
    used = np.unique(chosen.points.indices)
    if pca and len(used):
        width, seed = min(SPARSE_WIDTH, len(chosen), len(used)), int(rng.integers(2**31))
        axes = randomized_svd(chosen.points[:, used], width, n_iter=SVD_STEPS, random_state=seed)[2]
    elif len(chosen) * len(used) <= MOST_DENSE_VALUES:
        axes = sp.eye_array(len(used), dtype=np.float32, format="csr")
    else:
        raise InputError(
            Parameter("pca", False),
            f" would make {len(chosen):,} sparse rows of {len(used):,} columns dense, "
            f"which is over the limit of {MOST_DENSE_VALUES:,} values. Use ",
            Parameter("pca", True),
            ".",
        )

    def reduce(rows: Matrix) -> Floats:
        points = to_dense(rows[:, used] @ axes.T)
        return unit_rows(points) if space.cosine else points

    return reduce(chosen.points), lambda X: reduce(space.features(X))
