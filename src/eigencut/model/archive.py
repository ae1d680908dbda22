"""The model file: an uncompressed ZIP of one JSON document and plain .npy arrays."""

import json
import math
import os
import zipfile
from typing import Any

import numpy as np
import scipy.sparse as sp

from eigencut.compute.atomic import atomic_path
from eigencut.compute.types import Array

FORMAT = "eigencut"
VERSION = 2
HEADER = "model.json"
# An object whose only key is one of these stands for another value. Only version 1 has records.
TAGS = ("array", "csr", "dict", "record")
# Far above any real model's, and small enough to parse in seconds.
MOST_HEADER_BYTES = 256 * 2**20


def write_archive(path: str | os.PathLike[str], content: Any) -> None:
    """Save a nesting of JSON values, arrays and sparse arrays, atomically."""
    arrays: list[Array] = []
    header = {"format": FORMAT, "version": VERSION, "content": _encode(content, arrays)}
    text = json.dumps(header).encode()
    if len(text) > MOST_HEADER_BYTES:
        raise ValueError("The metadata is too large to save as JSON: pass long lists as arrays.")
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(HEADER, text)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sp.issparse(value):
        rows = sp.csr_array(value)
        return {"csr": _encode([rows.data, rows.indices, rows.indptr, rows.shape], arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        items = {key: _encode(item, arrays) for key, item in value.items()}
        return {"dict": items} if _is_tagged(items) else items
    raise TypeError(f"Cannot save a {type(value).__name__}: use JSON values and NumPy arrays.")


def _is_tagged(value: dict[str, Any]) -> bool:
    return len(value) == 1 and next(iter(value)) in TAGS


class NewerFile(ValueError):
    pass


def read_archive(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """Return the file's format version, and the plain values that it holds."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        # Nothing is compressed, so a file cannot unpack to more than its own size.
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it is compressed, and model files never are")
        if sum(member.file_size for member in members) > os.path.getsize(path):
            raise ValueError("it claims to hold more than its own size")
        if archive.getinfo(HEADER).file_size > MOST_HEADER_BYTES:
            raise ValueError(f"its header is over the limit of {MOST_HEADER_BYTES >> 20} MB")
        header = json.loads(archive.read(HEADER))
        if header["format"] != FORMAT:
            raise ValueError("another program wrote it")
        if header["version"] > VERSION:
            raise NewerFile(
                f"{path} has format version {header['version']}, and this Eigencut reads up to "
                f"version {VERSION}. Upgrade to a newer Eigencut."
            )
        unread = {member.filename: member for member in members}

        def decode(value: Any) -> Any:
            match value:
                case list():
                    return [decode(item) for item in value]
                case dict() if not _is_tagged(value):
                    return {key: decode(item) for key, item in value.items()}
                case {"array": number}:
                    return _read_array(archive, unread.pop(f"{number}.npy"))
                case {"csr": parts}:
                    *arrays, shape = decode(parts)
                    rows = sp.csr_array(tuple(arrays), shape=tuple(shape))
                    rows.check_format()
                    return rows
                case {"dict": items}:
                    return {key: decode(item) for key, item in items.items()}
                case {"record": [name, fields]}:
                    return decode(fields) | {"record": name}
            return value

        return header["version"], decode(header["content"])


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError("an array claims to be larger than the file")
        stream.seek(0)
        return np.asarray(np.lib.format.read_array(stream, allow_pickle=False), order="C")
