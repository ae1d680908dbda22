"""Any supported file as a table, a matrix or an AnnData object."""

import sys
import zipfile
import zlib
from dataclasses import replace
from gzip import BadGzipFile
from pathlib import Path

from eigencut.compute.extras import needs_extra
from eigencut.io import matrices
from eigencut.io.limits import unpack
from eigencut.sources.formats import FORMATS, extension, format_of
from eigencut.sources.stores import STREAMS
from eigencut.tables.dataset import (
    NOT_DELIMITED,
    STANDARD_STREAM,
    Dataset,
    Matrix,
    ReadOptions,
)

_DAMAGE = (BadGzipFile, EOFError, zipfile.BadZipFile, zlib.error)


def read(path: Path, options: ReadOptions) -> Dataset:
    if str(path) != STANDARD_STREAM:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        if path.is_file() and path.stat().st_size == 0:
            raise ValueError(f"{path} is empty.")
    try:
        with needs_extra("cli", f"Reading {path.name}"):
            dataset = _read(path, options)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path} is not {error.encoding} text. Give its --encoding, such as cp1252."
        ) from None
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is damaged, locked with a password or not a {path.suffix} file: {error}"
        ) from None
    if isinstance(dataset, Matrix) and dataset.is_graph and len(set(dataset.values.shape)) > 1:
        raise ValueError(f"--graph needs a square matrix, but {path} is {dataset.values.shape}.")
    return dataset


def _read(path: Path, options: ReadOptions) -> Dataset:
    file_format = format_of(path)
    if file_format is None:
        known = ", ".join(each.extensions[0] for each in FORMATS.values())
        raise ValueError(f"Cannot tell the format of {path.name}. Eigencut reads .tsv, {known}.")
    if options.array and file_format not in ("zarr", "hdf5", "npz"):
        raise ValueError("--array is for .npz, Zarr and HDF5 files.")
    options = replace(options, graph=options.graph or file_format == "edges")
    match file_format:
        case "npy" if not options.streamed:
            return matrices.read_npy(path, options.graph)
        case stored if stored in STREAMS:
            return Matrix(STREAMS[stored](path, options.array), options.graph)
        case "npz":
            return matrices.read_npz(path, options.array, options.graph)
        case "libsvm":
            return matrices.read_libsvm(_content(path), options.encoding, options.graph)
        case "market":
            return matrices.read_market(_content(path), options.encoding, options.graph)
        case "gml":
            from eigencut.io.graph_files import read_gml

            return read_gml(_content(path), options.encoding)
        case "graphml":
            from eigencut.io.graph_files import read_graphml

            return read_graphml(_content(path))
        case "h5ad":
            from eigencut.io.h5ad import read_h5ad

            return read_h5ad(path)
        case "parquet":
            from eigencut.io.parquet import read_parquet

            decimal = options.decimal or options.usual_decimals.get(NOT_DELIMITED)
            table = read_parquet(path, replace(options, decimal=decimal))
        case "workbook":
            from eigencut.io.workbook import read_workbook

            table = read_workbook(path, options)
        case _:
            from eigencut.io.delimited import read_delimited

            table = read_delimited(_content(path), extension(path), options)
    if options.graph:
        from eigencut.io.edges import graph_from_table

        return graph_from_table(table, options.columns)
    return table


def _content(path: Path) -> bytes:
    return unpack(sys.stdin.buffer.read() if str(path) == STANDARD_STREAM else path.read_bytes())
