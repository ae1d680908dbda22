"""Spectral clustering of AnnData objects, in the manner of `scanpy.tl`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from eigencut.compute.errors import InputError, Parameter
from eigencut.compute.extras import needs_extra
from eigencut.sources.rows import is_lazy

__all__ = ["spectral"]

# Layouts made for the eye, whose distances mislead a clustering.
_PICTURES = ("X_umap", "X_tsne", "X_draw_graph", "X_spatial")


def spectral(
    adata: Any,
    n_clusters: int | Literal["auto"] = "auto",
    *,
    levels: int | None = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    random_state: int | None = 0,
    key_added: str = "spectral",
    adjacency: Any = None,
    use_weights: bool = True,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    use_rep: str | None = None,
    copy: bool = False,
    **clustering_args: Any,
) -> Any:
    """Cluster cells, and store the clusters as a categorical column of `adata.obs`.

    The neighbour graph in `adata.obsp` is used if there is one. Otherwise the input is
    `obsm["X_pca"]`, the only other representation in `obsm`, or `adata.X`, in that order.

    Parameters
    ----------
    adata : AnnData
        The annotated data matrix.
    n_clusters : int or "auto"
        The number of clusters, which takes the place of Leiden's `resolution`.
    levels : int, optional
        Also store up to this many of the best levels of the tree, from broad to fine, as
        "spectral_level_1" and so on. They nest in each other. `n_clusters` must be "auto".
    restrict_to : (str, list of str), optional
        Split only the cells that have these categories in this column of `obs`. Their labels
        look like "3,0", the others keep theirs, and the default key becomes "spectral_R".
    random_state : int or None
        The seed.
    key_added : str
        The column of `obs` to write. The parameters go in `uns[key_added]`.
    adjacency : sparse matrix, optional
        A graph to use instead of the one in `obsp`.
    use_weights : bool
        If false, every edge counts as one.
    neighbors_key : str, optional
        Use the graph that `scanpy.pp.neighbors` stored under this key.
    obsp : str, optional
        Use `adata.obsp[obsp]` as the graph.
    use_rep : str, optional
        Ignore any graph, and cluster `adata.obsm[use_rep]`, or `adata.X` if this is "X".
    copy : bool
        Return a changed copy, and leave `adata` as it is.
    **clustering_args
        Passed to `SpectralClustering`, such as `max_clusters` or `n_jobs`.

    Returns
    -------
    AnnData or None
        The copy, if `copy` is true.
    """
    if "resolution" in clustering_args:
        raise TypeError(
            "spectral() has no resolution. Give n_clusters, or let it choose between "
            "min_clusters and max_clusters. For several resolutions at once, give levels=3. "
            "To split some clusters further, use restrict_to."
        )
    from eigencut.estimators.checks import check_levels
    from eigencut.estimators.clustering import SpectralClustering

    check_levels(levels, n_clusters)
    source = find_source(
        adata, adjacency=adjacency, neighbors_key=neighbors_key, obsp=obsp, use_rep=use_rep
    )
    values = source.values
    if source.is_graph and not use_weights:
        values = values != 0
    if restrict_to is not None:
        rows = _restricted_rows(adata, *restrict_to)
        values = values[rows][:, rows] if source.is_graph else values[rows]
        key_added += "_R" if key_added == "spectral" else ""

    affinity: dict[str, Any] = {"affinity": "precomputed"} if source.is_graph else {}
    model = SpectralClustering(n_clusters, random_state=random_state, **affinity, **clustering_args)
    labels = {key_added: model.fit(values).labels_}
    parameters: dict[str, Any] = {"n_clusters": model.n_clusters_, "random_state": random_state}
    if levels:
        best = model._best_levels(levels)
        labels |= {f"{key_added}_level_{n}": level for n, level in enumerate(best.values(), 1)}
        parameters["levels"] = list(best)
    columns = {key: _column(adata, each, restrict_to) for key, each in labels.items()}

    adata = adata.copy() if copy else adata
    # Levels that an earlier call left under this key would not nest with the new clusters.
    stale = len(adata.uns.get(key_added, {}).get("params", {}).get("levels", ()))
    for number in range(1, stale + 1):
        if (key := f"{key_added}_level_{number}") in adata.obs:
            del adata.obs[key]
    for key, column in columns.items():
        adata.obs[key] = column
    adata.uns[key_added] = {"params": parameters | {"source": source.name}}
    return adata if copy else None


def _column(adata: Any, labels: np.ndarray, restrict_to: tuple[str, Sequence[str]] | None) -> Any:
    with needs_extra("cli", "eigencut.tl.spectral"):
        import pandas as pd

    names = [str(cluster) for cluster in range(labels.max() + 1)]
    if restrict_to is None:
        return pd.Categorical.from_codes(labels, names)
    earlier = adata.obs[restrict_to[0]].astype("category").cat.rename_categories(str)
    names = [f"{'-'.join(map(str, restrict_to[1]))},{name}" for name in names]
    column = earlier.cat.add_categories(names).array.copy()
    rows = _restricted_rows(adata, *restrict_to)
    column[rows] = pd.Categorical.from_codes(labels, names).tolist()
    return column.remove_unused_categories()


@dataclass(frozen=True)
class Source:
    """The part of an AnnData object that is clustered."""

    slot: str
    key: str
    values: Any

    @property
    def is_graph(self) -> bool:
        return self.slot in ("adjacency", "obsp")

    @property
    def name(self) -> str:
        return self.key if self.slot == self.key else f"{self.slot}[{self.key!r}]"


def find_source(
    adata: Any,
    *,
    adjacency: Any = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    use_rep: str | None = None,
) -> Source:
    if sum(given is not None for given in (adjacency, neighbors_key, obsp, use_rep)) > 1:
        raise ValueError("Give only one of adjacency, neighbors_key, obsp and use_rep.")
    if adjacency is not None:
        graph = _indexable(adjacency)
        if graph.shape != (adata.n_obs, adata.n_obs):
            raise ValueError(f"adjacency is {graph.shape}, but there are {adata.n_obs:,} cells.")
        return Source("adjacency", "adjacency", graph)
    if neighbors_key is not None:
        stored = _entry(adata, "uns", neighbors_key)
        obsp = stored.get("connectivities_key", f"{neighbors_key}_connectivities")
    elif obsp is None and use_rep is None:
        usual = adata.uns.get("neighbors", {}).get("connectivities_key", "connectivities")
        obsp = usual if usual in adata.obsp else None
    if obsp is not None:
        return Source("obsp", obsp, _indexable(_entry(adata, "obsp", obsp)))
    use_rep = use_rep or _default_representation(adata)
    if use_rep != "X":
        return Source("obsm", use_rep, _indexable(_entry(adata, "obsm", use_rep)))
    if adata.X is None:
        raise ValueError("The AnnData object has no graph, no representation and no X.")
    return Source("X", "X", _indexable(adata.X[:] if adata.isbacked else adata.X))


def _default_representation(adata: Any) -> str:
    if "X_pca" in adata.obsm:
        return "X_pca"
    others = [key for key in adata.obsm if key.startswith("X_") and not key.startswith(_PICTURES)]
    if len(others) > 1:
        raise InputError(
            "Choose a representation with ", Parameter("use_rep"), f": {', '.join(others)}."
        )
    return others[0] if others else "X"


def _entry(adata: Any, slot: str, key: str) -> Any:
    entries = getattr(adata, slot)
    if key not in entries:
        raise ValueError(f"{slot} has no {key!r}. It has: {', '.join(entries) or 'nothing'}.")
    return entries[key]


def _indexable(values: Any) -> Any:
    if is_lazy(values):
        values = values.compute()  # NumPy cannot gather Dask's sparse chunks
    return sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values)


def _restricted_rows(adata: Any, key: str, categories: Sequence[str]) -> np.ndarray:
    if isinstance(categories, str):
        raise TypeError(f"restrict_to takes a list of categories: ({key!r}, [{categories!r}]).")
    earlier = _entry(adata, "obs", key).astype(str)
    wanted = [str(category) for category in categories]
    if absent := sorted(set(wanted) - set(earlier)):
        raise ValueError(f"obs[{key!r}] has no category {', '.join(absent)}.")
    return np.flatnonzero(earlier.isin(wanted))
