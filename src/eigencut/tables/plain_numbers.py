"""The quick path for text columns of bare numbers, which is most of any large table."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import polars as pl

from eigencut.tables.dataset import Table
from eigencut.tables.numbers import has_leading_zeros, is_missing, parse_plain

# A call to Polars costs as much as parsing a thousand cells, so short columns are joined.
_JOINED_CELLS = 2**18


def with_plain_numbers(table: Table, names: Iterable[str]) -> Table:
    """The table with floats in those of `names` that hold only bare numbers and empty cells."""
    columns = [cells for name in names if (cells := table.cells[name]).dtype == pl.String]
    if not columns:
        return table
    size = _JOINED_CELLS // table.cells.height + 1
    groups = [columns[start : start + size] for start in range(0, len(columns), size)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        parsed = pool.map(partial(_parse_together, mark=table.decimal), groups)
        plain = {numbers.name: numbers for group in parsed for numbers in group}
    return replace(table, cells=pl.DataFrame([plain.get(each.name, each) for each in table.cells]))


def _parse_together(columns: list[pl.Series], mark: str | None) -> list[pl.Series]:
    text, height = pl.concat(columns), len(columns[0])
    numbers = parse_plain(text, mark).rechunk()
    if not numbers.count():
        return []
    irregular = set()
    if numbers.count() < text.count() or not math.isfinite(numbers.sum()):
        unread = (text.is_not_null() & ~numbers.is_finite().fill_null(False)).arg_true()
        irregular = set((unread.filter(~is_missing(text.gather(unread))) // height).unique())
        numbers = numbers.fill_nan(None)
    parsed = (
        numbers.slice(position * height, height).alias(column.name)
        for position, column in enumerate(columns)
        if position not in irregular and not has_leading_zeros(column)
    )
    return [column for column in parsed if column.count()]
