"""Any supported file as a table, a matrix or an AnnData object."""

from __future__ import annotations

import sys
import zipfile
import zlib
from dataclasses import replace
from gzip import BadGzipFile
from pathlib import Path
from typing import TYPE_CHECKING

from eigencut.compute.extras import needs_extra
from eigencut.io import matrices
from eigencut.io.formats import extension, input_format
from eigencut.io.limits import unpack
from eigencut.sources import stores
from eigencut.tables.dataset import (
    NOT_DELIMITED,
    STANDARD_STREAM,
    Dataset,
    Matrix,
    ReadOptions,
    Table,
)

if TYPE_CHECKING:
    from eigencut.io.header import HeaderFinder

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
    file_format = input_format(path)
    if options.array and file_format not in ("zarr", "hdf5", "npz"):
        raise ValueError("--array is for .npz, Zarr and HDF5 files.")
    match file_format:
        case "zarr":
            return Matrix(stores.stream_zarr(path, options.array), options.graph)
        case "hdf5":
            return Matrix(stores.stream_hdf5(path, options.array), options.graph)
        case "npy" if options.streamed:
            return Matrix(stores.stream_npy(path), options.graph)
        case "npy":
            return matrices.read_npy(path, options.graph)
        case "npz":
            return matrices.read_npz(path, options.array, options.graph)
        case "libsvm":
            return matrices.read_libsvm(_content(path), options.encoding, options.graph)
        case "market":
            return matrices.read_market(_content(path), options.encoding, options.graph)
        case "h5ad":
            from eigencut.io.h5ad import read_h5ad

            return read_h5ad(path)
    if options.graph or file_format == "edges":
        from eigencut.io.edges import find_edge_header, graph_from_table

        table = _read_table(path, replace(options, graph=True), find_edge_header)
        return graph_from_table(table, options.columns)
    from eigencut.io.header import find_header

    return _read_table(path, options, find_header)


def _read_table(path: Path, options: ReadOptions, find_header: HeaderFinder) -> Table:
    match input_format(path):
        case "parquet":
            from eigencut.io.parquet import read_parquet

            decimal = options.decimal or options.usual_decimals.get(NOT_DELIMITED)
            return read_parquet(path, replace(options, decimal=decimal))
        case "workbook":
            from eigencut.io.workbook import read_workbook

            return read_workbook(path, options, find_header)
    from eigencut.io.delimited import read_delimited

    return read_delimited(_content(path), extension(path), options, find_header)


def _content(path: Path) -> bytes:
    return unpack(sys.stdin.buffer.read() if str(path) == STANDARD_STREAM else path.read_bytes())
