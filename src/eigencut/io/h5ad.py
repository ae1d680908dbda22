"""AnnData files."""

from pathlib import Path
from typing import Any

import anndata
import h5py

from eigencut.compute.types import Array
from eigencut.io.limits import check_unpacked
from eigencut.tables.dataset import Annotated


def read_h5ad(path: Path) -> Annotated:
    sizes: list[int] = []

    def measure(_name: str, node: Any) -> None:
        sizes.append(node.nbytes if isinstance(node, h5py.Dataset) else 0)

    try:
        with h5py.File(path) as file:
            file.visititems(measure)
        # A file that is stored unpacked is as large as it looks, and has no limit.
        if sum(sizes) > path.stat().st_size:
            check_unpacked(sum(sizes), path.stat().st_size)
        return Annotated(anndata.read_h5ad(path))
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged or not an AnnData file: {error}") from None


def write_h5ad(
    path: Path, adata: Any, names: list[str], labels: list[Array], confidence: Array
) -> None:
    """The confidence goes after the first of `labels`."""
    obs = adata.obs.assign(**dict(zip(names, (labels[0], confidence, *labels[1:]), strict=True)))
    # Scanpy's plots expect clusters as categories of strings.
    for name in (names[0], *names[2:]):
        obs[name] = obs[name].astype("category").cat.rename_categories(str)
    adata.obs = obs
    # Newer files, and pandas 3, hold names as nullable strings.
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(path, convert_strings_to_categoricals=False)
