"""What a reader is told, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from eigencut.compute.errors import Parameter

if TYPE_CHECKING:
    import polars as pl

    from eigencut.compute.types import Array
    from eigencut.sources.streams import Part

STANDARD_STREAM = "-"
NOT_DELIMITED = ""
# For messages.
COLUMNS, DESCRIBE, EXCLUDE, TEXT = (
    Parameter(name, spelt=f"{name}=") for name in ("columns", "describe", "exclude", "text")
)


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file can leave open. `None` lets the data decide."""

    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    array: str | None = None
    graph: bool = False
    # Those of an edge list.
    columns: tuple[str, ...] = ()
    # The decimal mark of a model's own file, by `Table.separator`, for rows that show none.
    usual_decimals: dict[str, str | None] = field(default_factory=dict)
    # Leave the rows on disk however few they are, for workers to read.
    streamed: bool = False


@dataclass(frozen=True)
class ColumnOptions:
    """What to cluster on, where the defaults will not do."""

    columns: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    scale: bool | None = None
    use_rep: str | None = None
    describe: tuple[str, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    # The column of known labels.
    known: str | None = None


@dataclass(frozen=True)
class Dialect:
    """How a delimited file was saved, so that its rows can go back the same way."""

    separator: str = ","
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Sheet:
    """What a worksheet holds beyond a typed table, by column name."""

    name: str = "Sheet1"
    number_formats: dict[str, str] = field(default_factory=dict)
    mixed_columns: dict[str, list[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class TableStream:
    """All rows of a table that stays on disk, and which of them its sample holds."""

    parts: list[Part]
    sample_rows: Array
    values_a_row: int


@dataclass(frozen=True)
class Table:
    """Cells exactly as they were read: all of them, or a sample of `stream`."""

    cells: pl.DataFrame
    # The header as typed. Names in `cells` differ where these are blank or repeated.
    headings: list[str] | None = None
    # For messages: the row of the file that each row came from.
    file_rows: pl.Series | None = None
    # The decimal mark for cells such as 1,234 that do not show their own.
    decimal: str | None = None
    dialect: Dialect | None = None
    sheet: Sheet | None = None
    notes: tuple[str, ...] = ()
    stream: TableStream | None = None
    # The rows of the file that are records but not data: empty cells, units or totals.
    skipped_records: tuple[int, ...] = ()

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.stream.parts) if self.stream else len(self.cells)

    @property
    def separator(self) -> str:
        return self.dialect.separator if self.dialect else NOT_DELIMITED

    def file_row(self, row: int) -> int:
        return row + 1 if self.file_rows is None else int(self.file_rows[row])

    def place(self, row: int, column: str) -> str:
        return f"Row {self.file_row(row)}, column {column!r}"


@dataclass(frozen=True)
class Matrix:
    """Dense or sparse numbers that need no preparation: features, or a graph."""

    values: Any
    is_graph: bool = False
    # Columns that identify the rows in the output, such as node names.
    identity: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # Those of a graph's nodes, as text.
    attributes: dict[str, list[str | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class Annotated:
    """An AnnData object."""

    adata: Any
    notes: tuple[str, ...] = ()


Dataset = Table | Matrix | Annotated
