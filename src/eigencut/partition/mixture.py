"""A second opinion on the cut of dense rows, from a mixture of Gaussians.

Where clusters overlap, or hold a few dozen rows, the cheapest cut follows chance gaps. A mixture
draws on all of a cluster's rows, so its boundary is better wherever it describes them well.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward
from scipy.special import gammaln

from eigencut.compute.threads import fill_blocks, rows_per_block
from eigencut.compute.types import Array
from eigencut.graph.affinity import scale_neighbours
from eigencut.graph.graph import Graph
from eigencut.neighbors.kmeans import Centres, group_means, kmeans, lloyd
from eigencut.neighbors.projection import MOST_WIDTH
from eigencut.neighbors.sampling import spread_sample
from eigencut.partition.balanced_cut import cut_cost
from eigencut.partition.gaussians import Fit, fits
from eigencut.partition.moves import cuts_and_masses

# A cut that parts a smaller share of the edges has no boundary to speak of.
CLEAN_SHARE = 0.005
# Directions are flat if together they hold this share of the squared distance to a neighbour.
FLAT_SHARE = 0.01
# The misfit is the log density, a feature, that a mixture loses to the neighbours' own estimate.
# It is about 0 for Gaussians, 0.1 for blobs with heavy tails, and 0.18 for uniform boxes.
GAUSSIAN_MISFIT = 0.02
BLOB_MISFIT = 0.14
# From a first round this bad, no mixture gets there.
HOPELESS_MISFIT = 0.2
# Gaussians win unless they part this many times the edges that the cut does. Mere blobs must part
# about as many: with far fewer, they have missed a change of density that the weights saw.
GAUSSIAN_EDGES = 1.6
BLOB_EDGES = 1.2
# In more features the neighbours' estimate errs low for flat clusters, so ellipsoids always pass.
# Only spheres are tried there, and they must part hardly more edges than the cut.
MOST_ELLIPSOID_WIDTH = 10
SPHERE_EDGES = 1.05
# Mixtures are fitted to a sample that places each mean to about a fifteenth of its spread, unless
# that takes more nodes x clusters than a few milliseconds a round allow.
SAMPLE_PER_CLUSTER = 250
LEAST_SAMPLE = 1500
MOST_PAIRS = 400_000
# A sample with fewer nodes a cluster places boundaries worse than the cut of all nodes does.
LEAST_PER_CLUSTER = 75
# k-means often puts two centres in one cluster. Merging this many a cluster rarely does.
CENTRES_PER_CLUSTER = 3
# Rounds of that finer k-means, and of the one that starts from its merged centres.
FINE_ROUNDS = 5
FINAL_ROUNDS = 15
# Each cluster is another chance of a bad start, so there is a further start for this many.
CLUSTERS_A_START = 6

# Smoothing may cost 1 + LENIENCE / sqrt(nodes a cluster) times the cheapest cut.
LENIENCE = 30.0
# With more nodes a cluster, the graph's own boundary is as good.
MOST_NODES_PER_CLUSTER = 400
# The bound on nodes x clusters x features^2: a few milliseconds a round.
MOST_WORK = 30_000_000


@dataclass(frozen=True)
class Cloud:
    """The nodes of a graph as weighted points, each with its `node_spacing`."""

    points: Array
    weights: Array
    spacing: Array


def reconsider(
    graph: Graph, cloud: Cloud, labels: Array, toll: float, rng: np.random.Generator
) -> Array:
    """Return a mixture's labels if it describes the cloud, or else the cut's, smoothed."""
    parted = _edges_parted(graph, labels)
    if parted <= CLEAN_SHARE * len(graph.targets):
        return labels
    spread = _without_flat_directions(cloud)
    if (best := _best_mixture(spread, labels, rng)) is not None:
        rival, misfit = best
        ratio = _edges_parted(graph, rival) / parted
        if spread.points.shape[1] > MOST_ELLIPSOID_WIDTH:
            wins = ratio < SPHERE_EDGES
        elif misfit < GAUSSIAN_MISFIT:
            wins = ratio < GAUSSIAN_EDGES
        else:
            wins = 1 / BLOB_EDGES < ratio < BLOB_EDGES
        if wins and _keeps_clusters(rival, labels):
            return rival
    return _smoothed(graph, cloud, labels, toll)


def _without_flat_directions(cloud: Cloud) -> Cloud:
    """Constant or dependent columns would make any Gaussian seem far denser than the points."""
    if cloud.points.shape[1] > MOST_WIDTH:
        return cloud
    some = cloud.points[:: len(cloud.points) // LEAST_SAMPLE + 1]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(some.T)))
    flat = variances[:-1].cumsum() < FLAT_SHARE * np.median(cloud.spacing) ** 2
    return replace(cloud, points=cloud.points @ axes[:, flat.sum() :]) if flat.any() else cloud


def _edges_parted(graph: Graph, labels: Array) -> int:
    unweighted = replace(graph, weights=np.ones_like(graph.weights))
    return round(cuts_and_masses(unweighted, labels)[0].sum())


def _keeps_clusters(new: Array, old: Array) -> bool:
    return bool(np.bincount(new, minlength=old.max() + 1).all())


def _best_mixture(
    cloud: Cloud, labels: Array, rng: np.random.Generator
) -> tuple[Array, float] | None:
    """The labels and the misfit of the likeliest mixture, if the clusters are blobs at all."""
    count, width = int(labels.max()) + 1, cloud.points.shape[1]
    size = min(max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * count), MOST_PAIRS // count)
    if size < LEAST_PER_CLUSTER * count:
        return None
    some = spread_sample(len(labels), size, rng)
    points, weights = cloud.points[some], cloud.weights[some]
    ideal = np.average(_log_densities(cloud)[some], weights=weights)
    spheres = width > MOST_ELLIPSOID_WIDTH
    from_cut = fits(points, weights, labels[some], spheres)
    first = next(from_cut)
    if (ideal - first.log_density) / width > HOPELESS_MISFIT:
        return None
    rivals = [_last(from_cut, first)]
    compact = _last(fits(points, weights, _compact_labels(points, weights, count, rng), True))
    rivals.append(compact)
    if not spheres:
        rivals.append(_last(fits(points, weights, compact.labels, False)))
    best = max(rivals, key=lambda fit: fit.log_density)
    misfit = (ideal - best.log_density) / width
    if misfit > BLOB_MISFIT:
        return None
    if len(some) == len(labels):
        return best.labels, misfit
    block = rows_per_block(20 * count * width)
    label = best.gaussians.label
    return fill_blocks(lambda rows: label(cloud.points[rows]), len(labels), block), misfit


def _last(rounds: Iterator[Fit], *earlier: Fit) -> Fit:
    return deque([*earlier, *rounds], 1)[0]


def _log_densities(cloud: Cloud) -> Array:
    """Estimate the density at each point: the ball out to its j-th neighbour holds j points."""
    n_points, width = cloud.points.shape
    held = np.arange(scale_neighbours(n_points)) + 0.5
    radius = cloud.spacing.astype(np.float64) / np.sqrt(np.mean(held ** (2 / width)))
    ball = width * np.log(np.sqrt(np.pi) * radius) - gammaln(width / 2 + 1)
    return -np.log(n_points) - ball


def _compact_labels(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """The best of a few k-means, each started from Ward's merging of a finer one."""
    runs = (_ward_kmeans(points, weights, count, rng) for _ in range(1 + count // CLUSTERS_A_START))
    return min(runs, key=lambda run: weights @ run.squared).labels


def _ward_kmeans(points: Array, weights: Array, count: int, rng: np.random.Generator) -> Centres:
    fine = kmeans(points, weights, CENTRES_PER_CLUSTER * count, rng, rounds=FINE_ROUNDS)
    groups = fcluster(ward(fine.points), count, "maxclust") - 1
    seeds = group_means(points, weights, groups[fine.labels])
    return lloyd(points, weights, seeds, FINAL_ROUNDS)


def _smoothed(graph: Graph, cloud: Cloud, labels: Array, toll: float) -> Array:
    """The labels of ellipsoids started from the cut, unless theirs is much dearer."""
    count, width = int(labels.max()) + 1, cloud.points.shape[1]
    per_cluster = len(labels) / count
    if per_cluster > MOST_NODES_PER_CLUSTER or len(labels) * count * width**2 > MOST_WORK:
        return labels
    limit = cut_cost(graph, labels, toll) * (1 + LENIENCE / np.sqrt(per_cluster))
    for fit in fits(cloud.points, cloud.weights, labels, spheres=False):
        if not _keeps_clusters(fit.labels, labels) or cut_cost(graph, fit.labels, toll) > limit:
            return labels
    return fit.labels
