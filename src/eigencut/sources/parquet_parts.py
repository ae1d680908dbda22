"""A Parquet file, or a folder of them, as parts that are read in batches."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eigencut.compute.types import Array
from eigencut.sources.formats import format_of
from eigencut.sources.streams import Part, StreamedRows, batch_rows

# Without a buffer, PyArrow reads a whole row group's bytes, however large, before its first batch.
READ_BUFFER_BYTES = 2**16
# Decoding takes several times the memory of the values, so fewer are decoded at a time.
PIECES_A_BATCH = 4
# How Hive, Spark, Arrow and Polars spell a null in a folder's name.
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class ParquetFiles:
    """Files with one schema, each with the row counts of its row groups."""

    folder: Path
    schema: Any
    row_groups: dict[Path, list[int]]
    values_a_row: int

    @classmethod
    def at(cls, path: Path) -> "ParquetFiles":
        row_groups: dict[Path, list[int]] = {}
        schema, values_a_row = None, 1
        for file in _files(path.resolve()):
            with _opened(file) as parquet:
                metadata, own = parquet.metadata, parquet.schema_arrow
            if not metadata.num_rows:
                continue
            schema = own if schema is None else schema
            if (ours := _types(schema)) != (theirs := _types(own)):
                name, _ = min(ours ^ theirs, key=lambda column: column[0])
                raise ValueError(
                    f"{file} differs from {next(iter(row_groups))} in the name or type of the "
                    f"column {name!r}. All files must have the same columns."
                )
            groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
            row_groups[file] = [group.num_rows for group in groups]
            largest = max(groups, key=lambda group: group.num_rows)
            n_values = sum(largest.column(at).num_values for at in range(largest.num_columns))
            values_a_row = max(values_a_row, n_values // largest.num_rows)
        if not row_groups:
            raise ValueError(f"{path} holds no Parquet file with rows.")
        return cls(path.resolve(), schema, row_groups, values_a_row)

    @property
    def n_rows(self) -> int:
        return sum(map(sum, self.row_groups.values()))

    @property
    def partition_keys(self) -> list[str]:
        """Columns that the files hold in their paths, as in year=2024/part.parquet."""
        keys = (key for file in self.row_groups for key in self._partition(file))
        return [key for key in dict.fromkeys(keys) if key not in self.schema.names]

    def _partition(self, file: Path) -> dict[str, str | None]:
        steps = (step.partition("=") for step in file.relative_to(self.folder).parts[:-1])
        return {
            unquote(key): None if value == _NULL_PARTITION else unquote(value)
            for key, mark, value in steps
            if mark
        }

    def parts(self, columns: Sequence[str] | None = None) -> list[Part]:
        """Runs of row groups, which yield record batches of `columns`, or of all and the keys."""
        parts, wanted = [], batch_rows(self.values_a_row)
        read = partial(_batches, columns or self.schema.names, wanted // PIECES_A_BATCH + 1)
        keys = [] if columns else self.partition_keys
        for file, sizes in self.row_groups.items():
            partition = {key: self._partition(file).get(key) for key in keys}
            run, n_rows = [], 0
            for number, size in enumerate(sizes):
                run.append(number)
                n_rows += size
                if n_rows and (n_rows >= wanted or number == len(sizes) - 1):
                    parts.append(Part(n_rows, partial(read, file, run, partition)))
                    run, n_rows = [], 0
        return parts


def _files(path: Path) -> list[Path]:
    """In order of name, with part 2 before part 10. Writers mark other files with _ or a dot."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and format_of(file) == "parquet"
        and not any(step.startswith(("_", ".")) for step in file.relative_to(path).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _types(schema: Any) -> set[tuple[str, Any]]:
    return {(field.name, _logical_type(field.type)) for field in schema}


def _logical_type(kind: Any) -> Any:
    """A type without what is its writer's choice: the widths of indices and a list item's name."""
    if pa.types.is_dictionary(kind):
        return "dictionary", _logical_type(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return "list", getattr(kind, "list_size", None), _logical_type(kind.value_type)
    if pa.types.is_struct(kind):
        return tuple((field.name, _logical_type(field.type)) for field in kind)
    return str(kind).removeprefix("large_").removesuffix("_view")


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    with pa.OSFile(str(file)) as source:
        try:
            yield pq.ParquetFile(source, buffer_size=READ_BUFFER_BYTES, pre_buffer=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"{file} is damaged or not a Parquet file: {error}") from None


def _batches(
    columns: Sequence[str], size: int, file: Path, groups: list[int], partition: dict[str, Any]
) -> Iterator[Any]:
    with _opened(file) as parquet:
        for batch in parquet.iter_batches(size, groups, list(columns), use_threads=False):
            for key, value in partition.items():
                batch = batch.append_column(key, pa.repeat(pa.scalar(value, "string"), len(batch)))
            yield batch


def stream_parquet(path: Path) -> StreamedRows:
    """The only column of lists if there is one, or else every column but a pandas index."""
    files = ParquetFiles.at(path)
    index = (files.schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in files.schema if field.name not in index]
    lists = [field for field in fields if pa.types.is_nested(field.type)]
    if len(lists) == 1 and _is_number(getattr(lists[0].type, "value_type", pa.null())):
        parts = files.parts([lists[0].name])
        width = pc.max(pc.list_value_length(next(iter(parts[0].read()))[0])).as_py() or 1
        dtype = lists[0].type.value_type.to_pandas_dtype()
        convert = partial(_from_lists, width)
        return StreamedRows(
            [part.converted(convert) for part in parts], np.empty((0, width), dtype)
        )
    if others := [field for field in fields if not _is_number(field.type)]:
        raise ValueError(
            f"Column {others[0].name!r} of {path} holds {others[0].type} values, but X must hold "
            "numbers. The command line prepares such tables."
        )
    header = pa.schema(fields).empty_table()
    dtype = np.result_type(*(field.type.to_pandas_dtype() for field in fields))
    parts = [part.converted(_from_columns) for part in files.parts(header.column_names)]
    return StreamedRows(parts, np.empty((0, len(fields)), dtype), header)


def _is_number(kind: Any) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)


def _from_columns(batch: Any) -> Array:
    # A null becomes NaN, which the fit then reports by its row.
    columns = (c.cast(pa.int8()) if pa.types.is_boolean(c.type) else c for c in batch.columns)
    return np.array([column.to_numpy(zero_copy_only=False) for column in columns]).T


def _from_lists(width: int, batch: Any) -> Array:
    lists = batch[0]
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if (odd := (lengths != width) & (lengths > 0)).any():
        raise ValueError(
            f"The lists in column {batch.column_names[0]!r} must have one length, "
            f"but have {width} and {lengths[odd][0]}."
        )
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    if lengths.all():
        return values
    with_gaps = np.full((len(lists), width), np.nan)
    with_gaps[lengths > 0] = values
    return with_gaps
