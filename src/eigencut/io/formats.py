"""File formats, known by their extensions."""

from pathlib import Path

from eigencut.tables.dataset import STANDARD_STREAM

_FORMATS = {
    "delimited": (".csv", ".tsv", ".tab", ".txt", ".dat", ".data"),
    "edges": (".edges", ".edgelist"),
    "parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm"),
    "npy": (".npy",),
    "zarr": (".zarr",),
    "hdf5": (".h5", ".hdf5"),
    "npz": (".npz",),
    "libsvm": (".libsvm", ".svm", ".svmlight"),
    "market": (".mtx",),
    "h5ad": (".h5ad",),
}
_PLAIN_TEXT = ("delimited", "edges", "libsvm", "market")
_WRITABLE = (".csv", ".tsv", ".parquet", ".xlsx", ".npy", ".h5ad")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """The lower-case extension, looking through .gz."""
    return (Path(path.stem) if is_gzipped(path) else path).suffix.lower()


def input_format(path: Path) -> str:
    if path.is_dir():
        return "zarr" if extension(path) == ".zarr" else "parquet"
    # Pipes have no extension.
    if not extension(path):
        return "delimited"
    for name, extensions in _FORMATS.items():
        if extension(path) in extensions and (name in _PLAIN_TEXT or not is_gzipped(path)):
            return name
    known = ", ".join(extensions[0] for extensions in _FORMATS.values())
    raise ValueError(f"Cannot tell the format of {path.name}. Eigencut reads .tsv, {known}.")


def output_format(path: Path) -> str:
    plain = extension(path) in (".csv", ".tsv")
    if str(path) == STANDARD_STREAM or plain:
        return "delimited"
    if path.suffix.lower() not in _WRITABLE:
        raise ValueError(f"Cannot write {path.name}: end its name with {', '.join(_WRITABLE)}.")
    return input_format(path)
