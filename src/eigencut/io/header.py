"""Which row of a grid of text names the columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigencut.tables.numbers import SAMPLE_COLUMNS, is_missing, is_number

# Titles and export details take a few rows, and instrument logs a few dozen.
_PREAMBLE_ROWS = 60
# This many values in rising order happen by chance once in 5,040 rows.
_RISING_RUN = 7
_YEARS = (1800, 2100)
# A lone column's first cell with this many words could be its first text.
_SENTENCE_WORDS = 5
# Enough of a row for its owner to know it.
_CELLS_SHOWN, _CHARACTERS_SHOWN = 6, 80


@dataclass(frozen=True)
class Start:
    """Where a table begins, counted in rows that are not blank."""

    row: int
    is_header: bool


@dataclass(frozen=True)
class Top:
    """The first rows and columns of a grid, and what kind of cell is where."""

    text: NDArray[np.object_]
    filled: NDArray[np.bool_]
    number: NDArray[np.bool_]
    word: NDArray[np.bool_]

    @classmethod
    def of(cls, grid: pl.DataFrame) -> "Top":
        rows = pl.DataFrame(grid.get_columns()[:SAMPLE_COLUMNS]).head(2 * _PREAMBLE_ROWS)
        text = pl.concat([cells.cast(pl.String) for cells in rows]).str.strip_chars().fill_null("")
        missing, number = is_missing(text), is_number(text)
        kinds = (text, text != "", number & ~missing, ~number & ~missing)
        return cls(*(kind.to_numpy().reshape(-1, rows.height).T for kind in kinds))

    @property
    def body(self) -> slice:
        """The rows that surely hold data."""
        return slice(len(self.text) // 2, None)

    @property
    def numeric(self) -> NDArray[np.bool_]:
        return self.number[self.body].sum(axis=0) > self.word[self.body].sum(axis=0)


def find_header(grid: pl.DataFrame) -> Start:
    top = Top.of(grid)
    used = top.filled[top.body].any(axis=0)
    filled, width = top.filled[:_PREAMBLE_ROWS, used], used.sum()
    n_filled = filled.sum(axis=1)
    # Data frames write their index under a blank name.
    n_filled += ~filled[:, :1].any(axis=1) & (n_filled == width - 1)
    spans_the_table = 2 * n_filled > width
    n_words = top.word[:_PREAMBLE_ROWS, top.numeric].sum(axis=1)
    n_numbers = top.number[:_PREAMBLE_ROWS, top.numeric].sum(axis=1)

    # The header is the fullest row of words above numbers, unless a row before it is as full.
    could_be_names = spans_the_table & (n_words > n_numbers)
    row = int(np.argmax(n_filled * could_be_names))
    if could_be_names[row] and (n_filled[:row] < n_filled[row]).all():
        return Start(row, True)
    row = int(np.argmax(spans_the_table | (n_numbers > 0)))
    if not top.numeric.any():
        return Start(row, _words_are_names(top, row))
    return Start(row, bool(n_words[row]) or _numbers_are_names(top, row))


def _words_are_names(top: Top, row: int) -> bool:
    """Among words, a name is a cell that its column does not repeat."""
    cells = top.text[row]
    if ((top.text[row + 1 :] == cells).any(axis=0) & top.filled[row]).any():
        return False
    if len(cells) == 1 and len(cells[0].split()) >= _SENTENCE_WORDS:
        raise unclear_header(top, row)
    return True


def _numbers_are_names(top: Top, row: int) -> bool:
    """Whether the row is years, wavelengths or 0, 1, 2..., unlike the rows under it."""
    cells = top.text[row:, top.numeric & top.filled[row]]
    text = pl.Series(cells.ravel().tolist(), dtype=pl.String).str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).to_numpy().reshape(cells.shape)
    first, rest = values[0], values[1:]
    if not rest.size or not (np.diff(first) > 0).all():
        return False
    is_year = (values >= _YEARS[0]) & (values <= _YEARS[1])
    if (is_year[0] & (first % 1 == 0)).all():
        if is_year[1:].all(axis=1).any():
            return False
        if len(first) == 1:
            raise unclear_header(top, row)
        return True
    if len(first) >= _RISING_RUN:
        return not (np.diff(rest) > 0).all(axis=1).any()
    counts_up = cells[0].tolist() in (
        [str(start + step) for step in range(len(first))] for start in (0, 1)
    )
    if len(first) < 2 or not counts_up:
        return False
    if not top.filled[row, 0] or (rest % 1 > 0).any(axis=0).all():
        return True
    raise unclear_header(top, row)


def unclear_header(top: Top, row: int) -> ValueError:
    shown = ", ".join(top.text[row, top.filled[row]][:_CELLS_SHOWN])
    return ValueError(
        f"The row that starts {shown[:_CHARACTERS_SHOWN]!r} could be names or data. "
        "Give its number with --header-row, or --header-row 0 if there are no names."
    )
