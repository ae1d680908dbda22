"""What the published methods share in their last step, from an embedding to labels."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.types import Labels
from eigencut.graph.building import Built, Source
from eigencut.graph.graph import components
from eigencut.methods import default

# The embedding is as wide as the clusters are many, so past this even one run takes minutes.
MOST_CLUSTERS = 500


def joined_components(built: Built, count: int, source: Source) -> Labels | None:
    """The graph's components in `count` groups, or None if they do not make that many.

    Every grouping is a free cut, so no eigenvector can choose one. The default method sees the
    rows, and each component joins the cluster that it gives to most of them.
    """
    network, parts = built.network, components(built.network.graph)
    if parts.max() + 1 < count:
        return None
    seen, quiet = replace(built, network=replace(network, adaptive=True)), Diagnostics({})
    counts, source = range(count, count + 1), replace(source, diagnostics=quiet)
    votes = default.cluster(seen, counts, default.Choices(), source).labels
    homes = sp.csr_array((network.weights, (parts, votes))).argmax(axis=1).astype(np.int32)
    return homes[parts] if len(np.unique(homes)) == count else None
