"""Adding rows to a model's nodes, of which there are never more than a fit would have."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.backend import Backend
from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.types import Floats, Indices, Matrix
from eigencut.model.fitted import Model
from eigencut.model.known_rows import with_nodes
from eigencut.model.revision import principal_axes
from eigencut.neighbors.projection import LEAST_WIDTH, Projection
from eigencut.neighbors.representatives import (
    MOST_NODES,
    MOST_SPARSE_NODES,
    PCA_ROWS,
    PCA_VALUES,
    POOL_ROWS,
    Representatives,
    among_points,
    among_sparse,
)
from eigencut.neighbors.sampling import weighted_sample
from eigencut.neighbors.spaces import GRAPH_PROBES, DenseSpace, SparseSpace
from eigencut.sources.rows import BlockFunction, Rows

# A new row pulls on the axes as if it were at most this many times as far out as the farthest
# node. What the axes lose of earlier rows is lost for good, so a few wild rows must not turn them.
FARTHEST_PULL = 2.0


@dataclass(frozen=True)
class LaterRows:
    """All rows so far, of which only the `latest` are still there."""

    latest: Rows
    first_row: int

    @property
    def backend(self) -> Backend:
        return self.latest.backend

    @property
    def shape(self) -> tuple[int, int]:
        return self.first_row + self.latest.shape[0], self.latest.shape[1]

    @property
    def is_sparse(self) -> bool:
        return self.latest.is_sparse

    def take(self, indices: Indices, function: BlockFunction | None = None) -> Matrix:
        if indices[0] < self.first_row:
            raise InputError(
                "A kernel needs the earlier rows, which a model does not keep. To add rows later, "
                "fit with ",
                Parameter("affinity", "auto"),
                ", and leave ",
                Parameter("gamma"),
                " unset.",
            )
        return self.latest.take(indices - self.first_row, function)

    def map(self, function: BlockFunction) -> Any:
        raise NotImplementedError("A recipe reads rows only through its representatives.")


@dataclass
class Growth:
    """Chooses nodes from the model's own and from new rows, and keeps where its own went."""

    model: Model
    _earlier: Matrix = field(init=False, default=None)

    def __call__(
        self,
        rows: LaterRows,
        sample_weight: Floats | None,
        rng: np.random.Generator,
        *,
        n_clusters: int = 1,
        most_nodes: int = MOST_NODES,
        **_: Any,
    ) -> Representatives:
        network, latest = self.model.network, rows.latest
        space, is_sparse = network.space, network.space.kind == "sparse"
        most_sparse = min(most_nodes, MOST_SPARSE_NODES)
        size = most_sparse if is_sparse else POOL_ROWS
        pool, weights = weighted_sample(latest.shape[0], sample_weight, size, rng)
        numbers = np.append(network.rows, rows.first_row + pool)
        all_weights = np.append(network.weights, weights)
        if isinstance(space, SparseSpace):
            self._earlier = space.index.points(latest.shape[1])
            parts = np.array_split(
                pool, min(len(pool) * rows.shape[1] // PCA_VALUES + 1, len(pool))
            )
            added = [
                space.features(latest.take(part)) for part in ([pool] if rows.is_sparse else parts)
            ]
            kept, all_weights = weighted_sample(len(numbers), all_weights, most_sparse, rng)
            points = sp.vstack([self._earlier, *added], "csr")[kept]
            chosen = among_sparse(points, all_weights, numbers[kept], space.cosine, space.scale)
            return self._finished(chosen, len(kept) == len(numbers), rows.backend)
        assert isinstance(space, DenseSpace)
        projection, self._earlier = space.projection, space.points()
        if projection.axes is not None:
            projection, self._earlier = _turned(
                projection, self._earlier, network.weights, latest, sample_weight, rng
            )
        added = latest.take(pool, partial(projection, backend=rows.backend))
        points, bounds = np.vstack([self._earlier, added]), (n_clusters, most_nodes, 0.0)
        chosen = among_points(projection, points, all_weights, numbers, *bounds, rng, rows.backend)
        return self._finished(chosen, chosen.anchors is not None, rows.backend)

    def _finished(
        self, chosen: Representatives, is_whole: bool, backend: Backend
    ) -> Representatives:
        """The nodes of known rows outlast sampling and condensing."""
        if is_whole or self.model.constraints is None:
            return replace(chosen, anchors=None)
        network, known = self.model.network, np.unique(self.model.constraints.nodes)
        parts = self._earlier[known], network.weights[known], network.rows[known]
        return with_nodes(chosen, *parts, backend)

    def homes(self, space: Any, backend: Backend) -> Indices:
        """The node of the new `space` that stands for each of the model's."""
        if isinstance(space, SparseSpace):
            return space.search(self._earlier / space.scale, 1, backend).index[:, 0]
        return space.index.search(self._earlier, 1, GRAPH_PROBES, backend=backend).index[:, 0]


def _turned(
    old: Projection,
    points: Floats,
    weights: Floats,
    latest: Rows,
    sample_weight: Floats | None,
    rng: np.random.Generator,
) -> tuple[Projection, Floats]:
    """The principal components of earlier and new rows together, and `points` along them.

    A new group may differ from the others only in directions that the old axes leave out.
    """
    assert old.axes is not None
    size = min(PCA_ROWS, max(PCA_VALUES // latest.shape[1], 256)) // 2
    rows, new_weights = weighted_sample(latest.shape[0], sample_weight, size, rng)
    new = latest.take(rows, old.centred)
    placed = ~np.isnan(new[:, 0])
    if not placed.any():
        return old, points
    new, new_weights = new[placed], new_weights[placed]
    nodes, old_weights = weighted_sample(len(points), weights, size, rng)
    # Off the old axes, earlier rows are taken to lie at their mean.
    centre = new.mean(axis=0) if old.centre is None else old.centre
    offset = centre - old.axes @ (centre @ old.axes)
    earlier = points[nodes] @ old.axes.T + offset
    reach = FARTHEST_PULL * (np.linalg.norm(earlier - centre, axis=1).max() + old.thickness)
    lengths = np.linalg.norm((new - centre).astype(np.float64), axis=1, keepdims=True) + 1e-30
    pulling = centre + (new - centre) * np.minimum((reach or np.inf) / lengths, 1).astype(
        np.float32
    )
    width = max(old.axes.shape[1], LEAST_WIDTH)
    axes, centre = principal_axes(
        np.vstack([earlier, pulling]), np.append(old_weights, new_weights), width
    )
    projection = old.with_axes(axes, new, centre)
    share = new_weights.sum() / (new_weights.sum() + old_weights.sum())
    thickness = float(share * projection.thickness + (1 - share) * old.thickness)
    return replace(projection, thickness=thickness), points @ (old.axes.T @ axes) + offset @ axes
