"""Writing a table as delimited text, Parquet or a workbook."""

import codecs
import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from eigencut.compute.streams import batch_rows, regrouped
from eigencut.compute.types import Array
from eigencut.files.dataset import Annotated, Dataset, Dialect, Matrix, Table
from eigencut.files.formats import extension, is_gzipped, output_format
from eigencut.files.names import counted, unique_names
from eigencut.files.numbers import is_number, read_numbers, sample
from eigencut.files.plain_numbers import with_plain_numbers

# More decimals would claim a precision that a confidence does not have.
_CONFIDENCE_DECIMALS = 4
# Text that a spreadsheet would run: anything after =, or a call or a link after + - @.
_FORMULA = r"(?s)^\s*(=|[-+@].*(\w\(|\|))"
# Digits that would not survive as a number: 007, +49..., 12E3 and more than 15 in a row.
_CODE = r"^\s*(\+|-?0\d|\d{16,}\s*$|\d+[eE]\d+\s*$)"
# Nor would 40%, $5 and 079 123.
_MORE_THAN_A_NUMBER = r"[%\p{Sc} ]\s*\d|\d\s*[%\p{Sc}]"
# gzip's own default, several times faster than Python's.
_GZIP_LEVEL = 6


def as_table(dataset: Dataset) -> Table:
    """The columns that go back out. The rows of a matrix are given by name or number."""
    if isinstance(dataset, Table):
        return dataset
    if isinstance(dataset, Annotated):
        obs = dataset.adata.obs
        columns = [obs.index.to_series(), *(obs[name] for name in obs)]
        names = unique_names([obs.index.name or "cell", *map(str, obs)])
        values = (column.astype(object).where(column.notna(), None).tolist() for column in columns)
        return Table(pl.DataFrame(dict(zip(names, values, strict=True)), strict=False))
    numbers = {} if "node" in dataset.identity else {"row": np.arange(dataset.values.shape[0])}
    return Table(pl.DataFrame(numbers | dataset.identity))


def check_fits(dataset: Dataset, file_format: str) -> None:
    if file_format == "workbook":
        from eigencut.files.workbook_writing import check_fits_sheet

        if isinstance(dataset, Table) and dataset.stream:
            raise ValueError("A streamed table cannot go to a workbook: write .parquet or .csv.")
        check_fits_sheet(_flattened(as_table(dataset).cells))


@dataclass(frozen=True)
class Batch:
    """Rows that are written together, and their new columns."""

    table: Table
    results: list[pl.Series]
    is_whole: bool

    @property
    def headings(self) -> list[str]:
        return [*(self.table.headings or self.table.cells.columns), *(r.name for r in self.results)]

    def typed_cells(self) -> pl.DataFrame:
        return _with_numbers(self.table).hstack(self.results)


def with_results(
    dataset: Dataset, labels: Array, confidence: Iterable[Array], names: list[str], file_format: str
) -> Iterator[Batch]:
    """What is in memory as one batch, and streamed or numbered rows in many."""
    size, tables = _tables(dataset, len(labels), at_once=file_format == "workbook")
    for number, (table, values) in enumerate(zip(tables, regrouped(confidence, size), strict=True)):
        cluster = pl.Series(names[0], labels[number * size : (number + 1) * size])
        rounded = pl.Series(names[1], values).cast(pl.Float64).round(_CONFIDENCE_DECIMALS)
        yield Batch(table, [cluster, rounded], size >= len(labels))


def _tables(dataset: Dataset, n_rows: int, at_once: bool) -> tuple[int, Iterable[Table]]:
    if isinstance(dataset, Table) and (stream := dataset.stream):
        size = batch_rows(stream.values_a_row)
        frames = regrouped(
            (cells for part in stream.parts for cells in part.read()), size, pl.concat
        )
        return size, (replace(dataset, cells=cells) for cells in frames)
    if isinstance(dataset, Matrix) and not dataset.identity and not at_once:
        size = batch_rows(1)
        runs = (np.arange(start, min(start + size, n_rows)) for start in range(0, n_rows, size))
        return size, (Table(pl.DataFrame({"row": run})) for run in runs)
    return n_rows, [as_table(dataset)]


def write_tables(file: IO[bytes], path: Path, batches: Iterator[Batch]) -> list[str]:
    file_format = output_format(path)
    if file_format == "delimited":
        return _write_delimited(file, path, batches)
    if file_format == "parquet":
        try:
            _write_parquet(file, batches)
        except pl.exceptions.ComputeError as error:  # how Polars reports a failed write
            raise OSError(str(error)) from None
    else:
        from eigencut.files.workbook_writing import write_workbook

        (batch,) = batches
        write_workbook(file, _flattened(batch.typed_cells()), batch.headings, batch.table.sheet)
    return []


def _write_parquet(file: IO[bytes], batches: Iterator[Batch]) -> None:
    with ExitStack() as stack:
        writer = None
        for batch in batches:
            cells, headings = batch.typed_cells(), batch.headings
            if all(headings) and len(set(headings)) == len(headings):
                cells.columns = headings
            if batch.is_whole:
                cells.write_parquet(file)  # faster than PyArrow, but it cannot append
                return
            from pyarrow.parquet import ParquetWriter

            rows = cells.to_arrow()
            writer = writer or stack.enter_context(ParquetWriter(file, rows.schema))
            writer.write_table(rows)


def _write_delimited(file: IO[bytes], path: Path, batches: Iterator[Batch]) -> list[str]:
    first = next(batches)
    table, dialect = first.table, first.table.dialect or Dialect()
    if extension(path) == ".tsv":
        dialect = replace(dialect, separator="\t")
    elif extension(path) == ".csv" and dialect.separator == "\t":
        dialect = replace(dialect, separator=",")
    header = pl.DataFrame([[heading or None] for heading in first.headings], orient="col")
    rows = (_flattened(b.table.cells).hstack(b.results) for b in chain([first], batches))
    options: dict[str, Any] = {
        "include_header": False,
        "separator": dialect.separator,
        "decimal_comma": table.dialect is not None and table.decimal == ",",
    }
    encoder, n_formulas = codecs.getincrementalencoder(dialect.encoding)(), 0
    packing = gzip.GzipFile("", "wb", _GZIP_LEVEL, file) if is_gzipped(path) else nullcontext(file)
    with packing as stream:
        for part in chain([header], rows):
            # Delimited input goes back byte for byte. Other text must not turn into formulas.
            if table.dialect is None:
                part, n_guarded = _without_formulas(part)
                n_formulas += n_guarded
            if dialect.encoding == "utf-8" and stream is file:
                part.write_csv(file, **options)
            else:
                stream.write(encoder.encode(part.write_csv(**options)))
    if not n_formulas:
        return []
    return [f"Put ' before {counted(n_formulas, 'text cell')} that a spreadsheet would run."]


def _without_formulas(cells: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA)
    count = int(cells.select(is_formula.sum()).to_numpy().sum())
    guarded = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    return cells.with_columns(guarded.name.keep()) if count else cells, count


def _with_numbers(table: Table) -> pl.DataFrame:
    """Delimited text has no types, so columns that are plainly numbers are given them here."""
    if table.dialect is None:
        return table.cells
    parsed = with_plain_numbers(table, table.cells.columns)
    return pl.DataFrame([_as_numbers(parsed, text) for text in table.cells])


def _as_numbers(parsed: Table, text: pl.Series) -> pl.Series:
    digits = text
    if parsed.cells[text.name].dtype == pl.String:
        digits = text.str.strip_chars()
        if not is_number(sample(digits)).any() or digits.str.contains(_MORE_THAN_A_NUMBER).any():
            return text
    if digits.str.contains(_CODE).any():
        return text
    try:
        numbers = read_numbers(parsed, text.name)
    except ValueError:
        return text
    whole = digits.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == numbers.null_count() else numbers


def _flattened(cells: pl.DataFrame) -> pl.DataFrame:
    """Cells as scalars: lists and records become JSON, and bytes hexadecimal."""
    return pl.DataFrame([_scalars(column) for column in cells])


def _scalars(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        text = [
            None if cell is None else json.dumps(cell, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, text, pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
