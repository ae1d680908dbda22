"""Which row of a grid of text names the columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigencut.files.numbers import SAMPLE_COLUMNS, is_missing, is_number

# Titles and export details take a few rows, and instrument logs a few dozen.
_PREAMBLE_ROWS = 60
# This many values in rising order happen by chance once in 5,040 rows.
_RISING_RUN = 7
_YEARS = (1800, 2100)


@dataclass(frozen=True)
class Start:
    """Where a table begins, counted in rows that are not blank."""

    row: int
    is_header: bool


HeaderFinder = Callable[[pl.DataFrame], Start]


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
    numeric, used = top.numeric, top.filled[top.body].any(axis=0)
    fill = top.filled[:_PREAMBLE_ROWS, used].sum(axis=1)
    # Data frames write their index under a blank name.
    fill += ~top.filled[:_PREAMBLE_ROWS, used][:, 0] & (fill == used.sum() - 1)
    wide = 2 * fill > used.sum()
    words = top.word[:_PREAMBLE_ROWS, numeric].sum(axis=1)
    numbers = top.number[:_PREAMBLE_ROWS, numeric].sum(axis=1)

    named = wide & (words > numbers)
    if named.any():
        row = int(np.argmax(fill * named))
        if (fill[:row] < fill[row]).all():
            return Start(row, True)
    row = int(np.argmax(wide | (numbers > 0)))
    if not numeric.any():
        # Among words, a name is a cell that its column does not repeat.
        repeats = (top.text[row + 1 :] == top.text[row]).any(axis=0) & top.filled[row]
        return Start(row, not repeats.any())
    return Start(row, bool(words[row]) or _numbers_are_names(top, row))


def _numbers_are_names(top: Top, row: int) -> bool:
    """Whether the row is years, wavelengths or 0, 1, 2..., unlike the rows under it."""
    cells = top.text[row:, top.numeric]
    text = pl.Series(cells.ravel().tolist(), dtype=pl.String).str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).to_numpy().reshape(cells.shape)
    first, rest = values[0], values[1:]
    if len(first) < 2 or not len(rest) or not (np.diff(first) > 0).all():
        return False
    if ((first >= _YEARS[0]) & (first <= _YEARS[1]) & (first % 1 == 0)).all():
        return not ((rest >= _YEARS[0]) & (rest <= _YEARS[1])).all(axis=1).any()
    if len(first) >= _RISING_RUN:
        return not (np.diff(rest) > 0).all(axis=1).any()
    if cells[0].tolist() != [str(position) for position in range(len(first))]:
        return False
    if (rest % 1 > 0).any(axis=0).all():
        return True
    raise unclear_header(top, row)


def unclear_header(top: Top, row: int) -> ValueError:
    shown = ", ".join(top.text[row, top.filled[row]][:6])
    return ValueError(
        f"The row that starts {shown[:80]!r} could be names or data. "
        "Give its number with --header-row, or --header-row 0 if there are no names."
    )
