"""What --known reads, and rows as the file's user counts them."""

from eigencut.graph.knowledge import LabelledRows
from eigencut.tables.dataset import Annotated, Dataset, Table
from eigencut.tables.names import find_column


def known_rows(dataset: Dataset, column: str) -> LabelledRows:
    if not isinstance(dataset, Table | Annotated) and not dataset.attributes:
        raise ValueError(
            "--known needs a table's column, a column of obs in .h5ad, "
            "or a node attribute in GML or GraphML."
        )
    import polars as pl

    from eigencut.tables.frames import table_of
    from eigencut.tables.known import labelled_rows

    if isinstance(dataset, Table):
        return labelled_rows(dataset, column)
    if isinstance(dataset, Annotated):
        obs = dataset.adata.obs
        return labelled_rows(table_of(obs[[find_column(column, list(obs))]]), column)
    return labelled_rows(Table(pl.DataFrame(dataset.attributes)), column)


def row_name(dataset: Dataset, row: int) -> int | str:
    if isinstance(dataset, Table):
        return row + 1 if dataset.stream else dataset.file_row(row)
    if isinstance(dataset, Annotated):
        return str(dataset.adata.obs_names[row])
    return str(dataset.identity["node"][row]) if "node" in dataset.identity else row
