"""Label-free measures of partitions. Each is an array with one value for each in a field."""

import numpy as np
from scipy.special import xlogy

from eigencut.compute.types import Floats, Indices, Labels
from eigencut.graph.graph import Graph
from eigencut.neighbors.kmeans import group_totals
from eigencut.partition.field import Field, cluster_cuts, cluster_sums
from eigencut.partition.nodes import Nodes
from eigencut.partition.sample import Sample
from eigencut.partition.views import View

Measures = dict[str, Floats]

# A conductance below this is as good as none.
CLEAN = 1e-5
# Covariances are compared in this many principal components, as if blurred by this share of
# their mean variance.
COVARIANCE_WIDTH = 8
BLUR = 1e-4


def _entropy(shares: Floats) -> Floats:
    return -xlogy(shares, shares).sum(axis=1)


def _least(values: Floats, exists: Floats) -> Floats:
    return values.min(axis=1, where=exists > 0, initial=np.inf)


def of_sizes(field: Field, nodes: Nodes) -> Measures:
    sizes, counts = field.sizes, field.counts
    smallest = _least(sizes, sizes)
    return {
        "count": np.log(counts),
        "nodes": np.full(len(field), np.log(len(nodes.graph))),
        "unequal rows": np.full(
            len(field), np.log(np.mean(nodes.rows**2) / nodes.rows.mean() ** 2)
        ),
        "entropy": _entropy(sizes) / np.log(counts),
        "evenness": -np.log(counts * np.square(sizes).sum(axis=1)),
        "smallest share": np.log(counts * smallest),
        "smallest rows": np.log1p(np.minimum(smallest * nodes.rows.sum(), 50)),
    }


def of_cuts(cuts: Floats, volumes: Floats, sizes: Floats) -> Measures:
    """From each cluster's weight of edges out, and of all its edges."""
    total = volumes[0].sum() + 1e-300
    shares, counts = volumes / total, np.count_nonzero(sizes, axis=1)
    # A cluster with no edges at all is no cleaner than any other.
    conductance = np.where(sizes > 0, (cuts + 1e-300) / (volumes + 1e-300), 0)
    parted, by_chance = cuts.sum(axis=1) / total, (1 - np.square(shares).sum(axis=1)).clip(1e-12)
    inside = ((volumes - cuts) / total).clip(0)
    # A degree-corrected block model, with a rate inside each cluster and one between them.
    block = xlogy(inside, inside / (shares**2 + 1e-300)).sum(axis=1)
    block += xlogy(parted, parted / by_chance)
    return {
        "conductance": np.log(conductance.sum(axis=1) / (counts - 1).clip(1) + CLEAN),
        "worst conductance": np.log(conductance.max(axis=1) + CLEAN),
        "parted": np.log(parted / by_chance + CLEAN),
        "modularity": by_chance - parted,
        "block gain": block,
        "block share": block / (_entropy(shares) + 1e-9),
    }


def of_graph(field: Field, graph: Graph, of_atoms: Graph) -> Measures:
    volumes = cluster_sums(field.labels, group_totals(field.atoms, graph.degree)[:, None])[..., 0]
    found = of_cuts(cluster_cuts(of_atoms, field.labels), volumes, field.sizes)
    n_edges, n_links = max(len(graph.targets) / 2, 1), np.diff(graph.starts)
    # The nats a node by which the block model shortens the graph's description.
    gain = (n_edges * found["block gain"] - field.counts * np.log(n_edges)) / len(graph)
    alike = {
        "links": np.log1p(n_links.mean()),
        "unequal links": np.log1p(n_links.std() / (n_links.mean() + 1e-9)),
        "regularised": graph.regulariser.any(),
    }
    # Dangling trees are cheap to cut off only as they have few edges at all.
    density = volumes / (volumes[0].sum() * field.sizes + 1e-300)
    found["thinnest"] = np.log(_least(density, field.sizes).clip(0.05))
    found["saving"] = np.arcsinh(gain - _entropy(field.sizes))
    return found | {name: np.full(len(field), float(value)) for name, value in alike.items()}


def of_view_graph(field: Field, labels: Labels, graph: Graph) -> Measures:
    """`labels` are the field's on the graph's nodes."""
    sums = cluster_sums(labels, np.column_stack([graph.degree, graph.mass]))
    found = of_cuts(cluster_cuts(graph, labels), sums[..., 0], sums[..., 1])
    return {name: found[name] for name in ("conductance", "parted", "block share")}


def _moments(field: Field, sample: Sample, values: Floats) -> tuple[Floats, Floats]:
    """Each cluster's share of the sample, and its mean of each column."""
    weights = sample.weights[:, None] / sample.weights.sum()
    atoms, of_atoms = field.atoms[sample.nodes], np.zeros((len(field.shares), values.shape[1] + 1))
    of_atoms[: atoms.max() + 1] = cluster_sums(atoms[None], np.hstack([weights, values * weights]))
    sums = cluster_sums(field.labels, of_atoms)
    return sums[..., 0], sums[..., 1:] / (sums[..., :1] + 1e-300)


def of_spheres(field: Field, view: View) -> Measures:
    """How tight the clusters are about their means."""
    points = view.points.astype(np.float64)
    squares = np.einsum("ij,ij->i", points, points)
    shares, means = _moments(field, view.sample, np.column_stack([points, squares]))
    spreads = means[..., -1] - np.einsum("ijk,ijk->ij", means[..., :-1], means[..., :-1])
    overall = shares[0] @ means[0]
    spreads = spreads.clip(0) / (overall[-1] - overall[:-1] @ overall[:-1] + 1e-300)
    pooled = (shares * spreads).sum(axis=1) + BLUR
    return {
        "scatter": np.log(pooled),
        "unequal scatter": (shares * np.log(spreads / pooled[:, None] + 0.05)).sum(axis=1),
    }


def of_ellipsoids(field: Field, principal: View) -> Measures:
    """The log density that Gaussians with one covariance, or one each, gain over a single one."""
    points = principal.points[:, :COVARIANCE_WIDTH].astype(np.float64)
    n_points, width = points.shape
    products = (points[:, :, None] * points[:, None]).reshape(n_points, -1)
    shares, means = _moments(field, principal.sample, np.hstack([points, products]))
    second = means[..., width:].reshape(*shares.shape, width, width)
    whole = np.tensordot(shares[0], second[0], 1)
    blur = np.eye(width) * (BLUR * whole.trace() / width + 1e-30)
    exists = shares > 0
    own = second[exists] - means[exists, :width, None] * means[exists, None, :width] + blur
    starts = np.append(0, exists.sum(axis=1).cumsum()[:-1])
    pooled = np.add.reduceat(own * shares[exists, None, None], starts)
    # A cluster of few points leans on the pooled covariance.
    trust = (n_points * shares / (n_points * shares + 2 * width))[exists, None, None]
    own = trust * own + (1 - trust) * pooled[np.nonzero(exists)[0]]
    volume, costs = np.linalg.slogdet(whole + blur)[1], _entropy(shares)
    tied = (volume - np.linalg.slogdet(pooled)[1]) / 2
    free = (volume - np.add.reduceat(np.linalg.slogdet(own)[1] * shares[exists], starts)) / 2
    return {
        "tied gain": np.arcsinh(2 * (tied - costs)),
        "free gain": np.arcsinh(2 * (free - costs)),
    }


def of_gaps(labels: Labels, sample: Sample) -> Measures:
    """How the clusters lie on the spanning tree. `labels` are the sample's."""
    tree = sample.tree
    parted = labels[:, tree.ends[:, 0]] != labels[:, tree.ends[:, 1]]
    logs = np.log(tree.lengths / tree.usual).clip(-2, 4)
    n_parted, counts = parted.sum(axis=1).clip(1), labels.max(axis=1).clip(1)
    deviation = float(logs[3 * len(logs) // 4] - logs[len(logs) // 4]) + 0.01
    shortest = logs[parted.argmax(axis=1)]
    found = {
        "broken": np.log(n_parted / counts),
        "crossing": np.log(n_parted / len(logs) + 0.003),
        "shortest gap": shortest,
        "mean gap": parted @ logs / n_parted,
    }
    for name, least in (("fine margin", 2), ("margin", sample.least_rows)):
        inside = ~parted & (tree.sides >= least)
        margin = shortest - (inside * logs.clip(0)).max(axis=1)
        found[name] = np.arcsinh(3 * margin)
        # In many dimensions all lengths are alike, and a narrow margin means more.
        found[f"{name} in deviations"] = np.arcsinh((margin / deviation).clip(-1))
    return found


def of_points(field: Field, views: dict[str, View], cut_in: list[str]) -> Measures:
    """`cut_in` names the views whose graphs are built anyway."""
    principal = views["principal"]
    sample = principal.sample
    labels, variances = field.of_nodes(sample.nodes), principal.points.var(axis=0, dtype=float)
    found = of_ellipsoids(field, principal) | of_gaps(labels, sample)
    for name in ("principal", "locally whitened"):
        found |= {f"{name}: {key}": value for key, value in of_spheres(field, views[name]).items()}
    for name in cut_in:
        cuts = of_view_graph(field, labels, views[name].graph)
        found |= {f"{name}: {key}": value for key, value in cuts.items()}
    alike = {
        "sampled": np.log(len(sample.owner) / len(sample.nodes)),
        "width": np.log(len(variances)),
        "effective width": np.log((variances.sum() ** 2 + 1e-60) / (variances @ variances + 1e-60)),
        "unequal spacing": np.log1p(np.log(sample.tree.lengths / sample.tree.usual).clip(-4).std()),
    }
    return found | {name: np.full(len(field), value) for name, value in alike.items()}


def of_spectrum(counts: Indices, nodes: Nodes, worst_conductance: Floats) -> Measures:
    graph = nodes.graph
    values = nodes.spectrum.values * graph.mass.sum() / (graph.degree.sum() or 1) + CLEAN
    seen = counts + 2 < len(values)
    last, following, later = (values[np.minimum(counts + by, len(values) - 1)] for by in (-1, 0, 8))
    spacing = (later - following) / (np.minimum(counts + 8, len(values) - 1) - counts).clip(1)
    # Weyl's law: in d dimensions, the j-th eigenvalue grows as j to the power 2 / d.
    growth = np.log(values[-1] / values[len(values) // 2])
    return {
        "seen": seen * 1.0,
        "eigenvalue": np.log(following),
        "eigengap": np.arcsinh(4 * np.log(following / last)) * seen,
        "gap in spacings": np.log1p((following - last).clip(0) / (spacing + CLEAN)) * seen,
        "growth": np.full(len(counts), np.log(growth + 0.01)),
        "below the next eigenvalue": (np.log(following) - worst_conductance).clip(0),
    }


def of_agreement(field: Field) -> Measures:
    agreement = field.agreement
    # Partitions that are nearly the same speak with one voice.
    voices = 1 / (agreement.clip(0) ** 8).sum(axis=1)
    return {
        "agreement": agreement.mean(axis=1),
        "independent agreement": agreement @ voices / voices.sum(),
        "copies": np.log(voices),
    }


def of_partitions(
    field: Field, nodes: Nodes, of_atoms: Graph, views: dict[str, View] | None, cut_in: list[str]
) -> Measures:
    """`of_atoms` is the nodes' graph, contracted to the field's atoms."""
    found = of_sizes(field, nodes) | of_graph(field, nodes.graph, of_atoms) | of_agreement(field)
    found |= of_spectrum(field.counts, nodes, found["worst conductance"])
    if views is not None:
        found |= of_points(field, views, cut_in)
    return found | {"has words": np.full(len(field), float(nodes.words is not None))}
