"""Spectral clustering by kd-tree landmarks and an autoencoder (Qiu and Wang)."""

from dataclasses import dataclass

import numpy as np

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.extras import needs_extra
from eigencut.compute.progress import stage
from eigencut.compute.types import Floats, Indices
from eigencut.graph.building import Source
from eigencut.graph.graph import components
from eigencut.methods import default
from eigencut.methods.autoencoder.similarity import (
    MOST_STEPS,
    Gaussian,
    Similarity,
    centred,
    diffused,
)
from eigencut.methods.autoencoder.training import Training
from eigencut.methods.embedding_labels import joined_components
from eigencut.methods.landmarks.bipartite import adaptive_weights, link_matrix
from eigencut.methods.landmarks.placing import LandmarkOptions, place_landmarks
from eigencut.model.fitted import Clustering
from eigencut.neighbors.projection import unit_rows
from eigencut.partition.rounding import kmeans_labels

# With a dense W, `recut` and `confidence` still need a sparse graph: this many links a row.
NETWORK_LINKS = 5


@dataclass(frozen=True)
class Options:
    """`n_neighbors` is None for the dense W, and `training` is None for the exact SVD."""

    n_neighbors: int | None
    diffuse: bool
    training: Training | None


@dataclass(frozen=True)
class Result:
    clustering: Clustering
    losses: Floats
    landmark_rows: Indices


def cluster(source: Source, count: int, landmarks: LandmarkOptions, options: Options) -> Result:
    rng, diagnostics = source.rng, source.diagnostics
    if options.training is not None:
        with needs_extra("torch", "The autoencoder"):
            from eigencut.methods.autoencoder.network import encode
    # 1. The landmarks are the means of the kd-tree's blocks, unless others are asked for.
    n_links = options.n_neighbors or NETWORK_LINKS
    placed = place_landmarks(source, landmarks, count, n_links + 1)
    built = placed.network(n_links)
    network, copies = built.network, built.network.weights
    default.require_enough_nodes(network, count)
    with stage("graph", diagnostics.seconds):
        # 2. W is the similarity of the landmarks to the rows.
        if options.n_neighbors is None:
            w = Gaussian.at_median(placed.points, placed.landmarks)
        else:
            shares = adaptive_weights(placed.nearest.squared, n_links)
            w = link_matrix(placed.nearest.index, shares, len(placed.landmarks))
        # 3 and 4. The degrees of W^T W, and S = W D^(-1/2).
        s = Similarity.normalised(w, copies)
    losses: Floats = np.empty(0)
    exponent = 0
    # 5. Train the autoencoder on the columns of S, or take the SVD that it approximates.
    with stage("eigenvectors" if options.training is None else "training", diagnostics.seconds):
        if options.training is None:
            spectrum = s.singular(count)
        else:
            inputs, exponent = diffused(s, count) if options.diffuse else (centred(s), 0)
            diagnostics.facts["diffusion_steps"] = exponent
            encoded = encode(inputs, copies, options.training, rng)
            if not np.isfinite(encoded.code).all():
                raise InputError(
                    "The autoencoder's training diverged. Lower ", Parameter("learning_rate"), "."
                )
            spectrum, losses = s.ritz(encoded.code), encoded.losses
    diagnostics.facts["residual"] = spectrum.residual
    # 6. k-means on the code.
    with stage("partition", diagnostics.seconds):
        points = unit_rows(spectrum.vectors) if options.training is None else spectrum.vectors
        # Spare components, or links too slow for the longest walk, tie with the wanted directions.
        is_tied, labels = exponent == MOST_STEPS or components(network.graph).max() >= count, None
        if is_tied and options.n_neighbors is not None:
            labels = joined_components(built, count, source)
        if labels is None:
            labels = kmeans_labels(points, copies, count, rng, backend=source.backend)
    clustering = Clustering(network, spectrum, labels, built.anchors)
    return Result(clustering, losses, network.rows[placed.stand_ins])
