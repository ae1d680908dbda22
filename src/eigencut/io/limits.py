"""Sizes past which a file is refused before it can exhaust memory."""

import gzip
import io
import zipfile
from pathlib import Path

# Ten times a long novel.
MAX_CELL_BYTES = 10 * 2**20
# What is not streamed is held in memory, where it takes two or three times its unpacked size.
MAX_UNPACKED_BYTES = 16 * 2**30
# Tables of mostly zeros shrink about 300 times; one byte repeated shrinks 1,000 times.
MAX_EXPANSION = 500
# Anything smaller unpacks in about a second, whatever its expansion.
HARMLESS_BYTES = 256 * 2**20

LONG_CELL = (
    f"A cell is longer than the limit of {MAX_CELL_BYTES // 2**20} MiB. "
    "Look for a quotation mark that is not closed."
)

_CHUNK_BYTES = 16 * 2**20


def check_unpacked(unpacked: int, packed: int | None = None) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB. "
            "Save the numbers as .npy, which is streamed."
        )
    if packed is not None and unpacked > max(HARMLESS_BYTES, MAX_EXPANSION * packed):
        raise ValueError(
            f"The file unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If that is expected, save it without compression."
        )


def check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)


def unpack(content: bytes) -> bytes:
    """Undo gzip compression, if there is any."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    packed, unpacked = io.BytesIO(content), io.BytesIO()
    with gzip.open(packed) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            unpacked.write(chunk)
            check_unpacked(unpacked.tell(), packed.tell())
    return unpacked.getvalue()
