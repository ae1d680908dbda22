"""Writing a table as delimited text, Parquet or a workbook."""

import gzip
import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from eigencut.files.dataset import Annotated, Dataset, Dialect, Table
from eigencut.files.formats import extension, is_gzipped, output_format
from eigencut.files.names import unique_names
from eigencut.files.numbers import is_number, read_numbers, sample

# More decimals would claim a precision that a confidence does not have.
_CONFIDENCE_DECIMALS = 4
# Text that a spreadsheet would run: anything after =, or a call or a link after + - @.
_FORMULA = r"(?s)^\s*(=|[-+@].*(\w\(|\|))"
# Digits that would not survive as a number: 007, +49..., 40%, $5 and more than 15 in a row.
_NOT_A_QUANTITY = r"^\s*(\+|-?0\d|\d{16,}\s*$|\d+[eE]\d+\s*$)|[%\p{Sc} ]\s*\d|\d\s*[%\p{Sc}]"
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


def check_fits(table: Table, file_format: str) -> None:
    if file_format == "workbook":
        from eigencut.files.workbook_writing import check_fits_sheet

        check_fits_sheet(_flattened(table.cells))


def write_table(file: IO[bytes], path: Path, table: Table, added: dict[str, Any]) -> list[str]:
    cluster, confidence = (pl.Series(name, values) for name, values in added.items())
    results = [cluster, confidence.cast(pl.Float64).round(_CONFIDENCE_DECIMALS)]
    headings = [*(table.headings or table.cells.columns), *added]
    file_format = output_format(path)
    if file_format == "delimited":
        return _write_delimited(file, path, table, results, headings)
    cells = _with_numbers(table).hstack(results)
    if file_format == "parquet":
        if all(headings) and len(set(headings)) == len(headings):
            cells.columns = headings
        cells.write_parquet(file)
    else:
        from eigencut.files.workbook_writing import write_workbook

        write_workbook(file, _flattened(cells), headings, table.sheet)
    return []


def _write_delimited(
    file: IO[bytes], path: Path, table: Table, results: list[pl.Series], headings: list[str]
) -> list[str]:
    dialect = table.dialect or Dialect()
    if extension(path) == ".tsv":
        dialect = replace(dialect, separator="\t")
    elif extension(path) == ".csv" and dialect.separator == "\t":
        dialect = replace(dialect, separator=",")
    header = pl.DataFrame([[heading or None] for heading in headings], orient="col")
    parts, n_formulas = [header, _flattened(table.cells).hstack(results)], 0
    # Delimited input goes back byte for byte. Text from elsewhere must not turn into formulas.
    if table.dialect is None:
        text = pl.col(pl.String)
        is_formula = text.str.contains(_FORMULA)
        n_formulas = sum(int(part.select(is_formula.sum()).to_numpy().sum()) for part in parts)
        if n_formulas:
            guarded = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
            parts = [part.with_columns(guarded.name.keep()) for part in parts]

    options: dict[str, Any] = {
        "include_header": False,
        "separator": dialect.separator,
        "decimal_comma": table.dialect is not None and table.decimal == ",",
    }
    packing = gzip.GzipFile("", "wb", _GZIP_LEVEL, file) if is_gzipped(path) else nullcontext(file)
    with packing as stream:
        if dialect.encoding == "utf-8" and stream is file:
            for part in parts:
                part.write_csv(file, **options)
        else:
            stream.write(
                "".join(part.write_csv(**options) for part in parts).encode(dialect.encoding)
            )
    if not n_formulas:
        return []
    return [f"Put ' before {n_formulas:,} text cell(s) that a spreadsheet would run as formulas."]


def _with_numbers(table: Table) -> pl.DataFrame:
    """Delimited text has no types, so columns that are plainly numbers are given them here."""
    if table.dialect is None:
        return table.cells
    return pl.DataFrame([_as_numbers(table, text) for text in table.cells])


def _as_numbers(table: Table, text: pl.Series) -> pl.Series:
    some = sample(text)
    if not is_number(some).any() or text.str.strip_chars().str.contains(_NOT_A_QUANTITY).any():
        return text
    try:
        numbers = read_numbers(table, text.name)
    except ValueError:
        return text
    whole = text.str.strip_chars().cast(pl.Int64, strict=False)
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
