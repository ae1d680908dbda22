"""The rows that were read, with their clusters, in the format of the output's extension."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from eigencut.compute.atomic import atomic_path
from eigencut.compute.extras import needs_extra
from eigencut.sources.formats import FORMATS, extension, format_of
from eigencut.tables.dataset import STANDARD_STREAM, Annotated, Dataset, Table


def output_format(path: Path) -> str:
    file_format = format_of(path)
    if file_format is None or not (
        extension(path) in FORMATS[file_format].writable or str(path) == STANDARD_STREAM
    ):
        endings = ", ".join(ending for each in FORMATS.values() for ending in each.writable)
        raise ValueError(f"Cannot write {path.name}: end its name with {endings}.")
    return file_format


def check_writable(path: Path, dataset: Dataset, n_levels: int = 0) -> None:
    """Fail now, rather than after the clustering, if `dataset` cannot be written to `path`."""
    file_format = output_format(path)
    if file_format == "h5ad" and not isinstance(dataset, Annotated):
        raise ValueError(f"Cannot write {path.name}: only an .h5ad input can be saved as .h5ad.")
    if file_format in ("npy", "h5ad"):
        return
    with needs_extra("cli", f"Writing {path.name}"):
        from eigencut.io.batches import as_table, flattened

        if file_format == "workbook":
            from eigencut.io.workbook_writing import check_fits_sheet

            if isinstance(dataset, Table) and dataset.stream:
                raise ValueError(
                    "A streamed table cannot go to a workbook: write .parquet or .csv."
                )
            table = as_table(dataset)
            check_fits_sheet(flattened(table.cells), table.headings, n_levels)


def write(
    path: Path,
    dataset: Dataset,
    labels: np.ndarray,
    confidence: Any,
    levels: Sequence[np.ndarray] = (),
    score: str = "confidence",
) -> list[str]:
    """Write the result whole or not at all, and return notes on anything that had to change.

    `confidence` is an array, or an iterable of its batches. Its column is called `score`. `levels`
    are further labels, a column each. A .npy file holds only the labels and the levels.
    """
    try:
        return _write(path, dataset, [labels, *levels], confidence, score)
    except BrokenPipeError:
        raise  # the reader of standard output has seen enough
    except OSError as error:
        if error.filename:
            raise
        raise OSError(f"Cannot write {path}, and the disk may be full: {error}") from None


def _write(
    path: Path, dataset: Dataset, labels: list[np.ndarray], confidence: Any, score: str
) -> list[str]:
    file_format = output_format(path)
    if file_format == "npy":
        return _write_labels(path, dataset, np.column_stack(labels) if labels[1:] else labels[0])
    names = _result_names(_column_names(dataset), len(labels) - 1, score)
    batches = [confidence] if isinstance(confidence, np.ndarray) else confidence
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    notes = [] if names[0] == "cluster" else [f"The new columns are {listed}."]
    if file_format == "h5ad":
        from eigencut.io.h5ad import write_h5ad

        assert isinstance(dataset, Annotated)
        with atomic_path(path) as scratch:
            write_h5ad(scratch, dataset.adata, names, labels, np.concatenate(list(batches)))
        return notes

    from eigencut.io.batches import flattened, with_results

    tables = with_results(dataset, labels, batches, names, at_once=file_format == "workbook")
    with _opened(path) as file:
        if file_format == "parquet":
            from eigencut.io.parquet_writing import write_parquet

            write_parquet(file, tables)
        elif file_format == "workbook":
            from eigencut.io.workbook_writing import write_workbook

            (whole,) = tables
            write_workbook(file, flattened(whole.typed_cells()), whole.headings, whole.table.sheet)
        else:
            from eigencut.io.delimited_writing import write_delimited

            notes += write_delimited(file, path, tables)
    return notes


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if str(path) == STANDARD_STREAM:
        yield sys.stdout.buffer
    else:
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            yield file


def _write_labels(path: Path, dataset: Dataset, labels: np.ndarray) -> list[str]:
    """Labels alone are matched to the input by position, so each of its records needs one."""
    notes = []
    if isinstance(dataset, Table) and (skipped := dataset.skipped_records):
        assert dataset.file_rows is not None
        places = np.searchsorted(dataset.file_rows.to_numpy(), skipped)
        labels = np.insert(labels, places, -1, axis=0)
        notes = [f"Skipped rows have the label -1 in {path.name}; the first is row {skipped[0]}."]
    with _opened(path) as file:
        np.save(file, labels)
    return notes


def _column_names(dataset: Dataset) -> Collection[str]:
    if isinstance(dataset, Annotated):
        return dataset.adata.obs.columns
    return dataset.cells.columns if isinstance(dataset, Table) else ()


def _result_names(taken: Collection[str], n_levels: int, score: str) -> list[str]:
    """cluster, the score and the levels, all with the first number that overwrites nothing."""
    lower = {str(name).lower() for name in taken}
    plain = ["cluster", score, *(f"level_{number + 1}" for number in range(n_levels))]
    names, copy = plain, 1
    while lower.intersection(names):
        copy += 1
        names = [f"{name}_{copy}" for name in plain]
    return names
