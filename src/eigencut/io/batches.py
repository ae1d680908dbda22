"""The rows that go back out, in batches, with their new columns."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eigencut.compute.types import Array
from eigencut.sources.streams import batch_rows, regrouped
from eigencut.tables.dataset import Annotated, Dataset, Matrix, Table
from eigencut.tables.names import unique_names
from eigencut.tables.numbers import is_number, read_numbers, sample
from eigencut.tables.plain_numbers import with_plain_numbers

# More decimals would claim a precision that a confidence does not have.
_CONFIDENCE_DECIMALS = 4
# Digits that would not survive as a number: 007, +49..., 12E3 and more than 15 in a row.
_CODE = r"^\s*(\+|-?0\d|\d{16,}\s*$|\d+[eE]\d+\s*$)"
# Nor would 40%, $5 and 079 123.
_MORE_THAN_A_NUMBER = r"[%\p{Sc} ]\s*\d|\d\s*[%\p{Sc}]"
# A float holds any number of this many digits.
_FLOAT_DIGITS = 15


def as_table(dataset: Dataset) -> Table:
    """The columns that go back out. The rows of a matrix are given by name or number."""
    if isinstance(dataset, Table):
        return dataset
    if isinstance(dataset, Annotated):
        obs = dataset.adata.obs
        columns = [obs.index.to_series(), *(obs[name] for name in obs)]
        names = unique_names([obs.index.name or "cell", *map(str, obs)])
        return Table(pl.DataFrame(list(map(pl.Series, names, columns))))
    numbers = {} if "node" in dataset.identity else {"row": np.arange(dataset.values.shape[0])}
    return Table(pl.DataFrame(numbers | dataset.identity))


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
    dataset: Dataset,
    labels: list[Array],
    confidence: Iterable[Array],
    names: list[str],
    at_once: bool,
) -> Iterator[Batch]:
    """What is in memory as one batch, and streamed or numbered rows in many.

    The confidence goes after the first of `labels`.
    """
    n_rows = len(labels[0])
    size, tables = _tables(dataset, n_rows, at_once)
    for number, (table, values) in enumerate(zip(tables, regrouped(confidence, size), strict=True)):
        cluster, *levels = (pl.Series(each[number * size : (number + 1) * size]) for each in labels)
        rounded = pl.Series(values).cast(pl.Float64).round(_CONFIDENCE_DECIMALS)
        results = list(map(pl.Series.alias, [cluster, rounded, *levels], names))
        yield Batch(table, results, size >= n_rows)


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


def _with_numbers(table: Table) -> pl.DataFrame:
    """Delimited text has no types, so columns that are plainly numbers are given them here."""
    if table.dialect is None:
        return table.cells
    table = replace(table, cells=flattened(table.cells))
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
    if whole.null_count() == numbers.null_count():
        return whole
    return text if _loses_digits(digits, numbers) else numbers


def _loses_digits(text: pl.Series, numbers: pl.Series) -> bool:
    """Whether a cell has digits that its float does not, as a long amount or a fine decimal may."""
    is_long = (text.str.len_bytes() > _FLOAT_DIGITS) & numbers.is_finite()
    text, numbers = text.filter(is_long), numbers.filter(is_long)
    # Most long cells were printed from floats, in the shortest form or with an exponent.
    in_doubt = (text != numbers.cast(pl.String)) & ~text.str.contains(r"\d[eE]")
    figures = text.filter(in_doubt).str.replace_all(r"\D", "").str.strip_chars("0")
    return any(
        len(digits) > _FLOAT_DIGITS
        and not f"{abs(number):.{len(digits) - 1}e}".replace(".", "").startswith(digits)
        and digits != repr(abs(number)).partition("e")[0].replace(".", "").strip("0")
        for digits, number in zip(figures, numbers.filter(in_doubt), strict=True)
    )


def flattened(cells: pl.DataFrame) -> pl.DataFrame:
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
