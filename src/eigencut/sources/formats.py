"""File formats, known by their extensions."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Format:
    extensions: tuple[str, ...]
    # Text may be gzipped.
    is_text: bool = False
    # The extensions that results can be written to.
    writable: tuple[str, ...] = ()


FORMATS = {
    "delimited": Format((".csv", ".tsv", ".tab", ".txt", ".dat", ".data"), True, (".csv", ".tsv")),
    "edges": Format((".edges", ".edgelist"), True),
    "gml": Format((".gml",), True),
    "graphml": Format((".graphml",), True),
    "parquet": Format((".parquet", ".pq"), writable=(".parquet",)),
    "workbook": Format((".xlsx", ".xlsm"), writable=(".xlsx",)),
    "npy": Format((".npy",), writable=(".npy",)),
    "zarr": Format((".zarr",)),
    "hdf5": Format((".h5", ".hdf5")),
    "npz": Format((".npz",)),
    "libsvm": Format((".libsvm", ".svm", ".svmlight"), True),
    "market": Format((".mtx",), True),
    "h5ad": Format((".h5ad",), writable=(".h5ad",)),
}


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """The lower-case extension, looking through .gz."""
    return (Path(path.stem) if is_gzipped(path) else path).suffix.lower()


def format_of(path: Path) -> str | None:
    """The key in `FORMATS`, or None for an unknown extension."""
    if path.is_dir():
        return "zarr" if extension(path) == ".zarr" else "parquet"
    # Pipes have no extension.
    if not extension(path):
        return "delimited"
    for name, each in FORMATS.items():
        if extension(path) in each.extensions and (each.is_text or not is_gzipped(path)):
            return name
    return None
