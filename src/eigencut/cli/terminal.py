"""Progress on standard error, and the summary on standard output."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from eigencut.compute.progress import listen
from eigencut.report.count import finds_no_structure, other_counts

if TYPE_CHECKING:
    from eigencut.cli.destinations import Destinations
    from eigencut.cli.outcome import Outcome

# A log gets no progress from quick work, and then at most one line in this many seconds.
_LOG_INTERVAL = 3.0
# About one screen.
_CLUSTERS_SHOWN = 40
# Wide enough that a log or a pipe gets one line a cluster.
_PIPE_WIDTH = 160
_COLUMNS = {
    "cluster": "{}",
    "size": "{:,}",
    "share": "{:.1%}",
    "confidence": "{:.2f}",
    "conductance": "{:.3f}",
    "stability": "{:.2f}",
}
_WORDED = {"known_class": "known class", "description": "what sets it apart"}


def printable(text: str) -> str:
    """One line with no control characters, which a file could use to command the terminal."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))


@contextmanager
def showing_progress() -> Iterator[None]:
    with _progress_bar() if sys.stderr.isatty() else _progress_log():
        yield


@contextmanager
def _progress_bar() -> Iterator[None]:
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as progress:
        task = progress.add_task("starting", total=1.0)

        def show(stage: str, share_done: float) -> None:
            # A full bar would stop the clock for the stages to come.
            progress.update(task, description=stage, completed=min(share_done, 0.999))

        with listen(show):
            yield


@contextmanager
def _progress_log() -> Iterator[None]:
    last = time.monotonic()

    def log(stage: str, share_done: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _LOG_INTERVAL:
            last = time.monotonic()
            print(f"{stage}: {share_done:.0%}", file=sys.stderr)

    with listen(log):
        yield


def print_outcome(outcome: Outcome, destinations: Destinations) -> None:
    if destinations.json:
        print(json.dumps(outcome.as_json(destinations.files), indent=2))
        return
    clusters = outcome.clusters()
    opening = [f"{outcome.name}: {outcome.size}", *outcome.input_notes()]
    closing = [*outcome.writing_notes, *(f"Wrote {path}." for path in destinations.files)]
    if outcome.suggested:
        rows = ", ".join(map(str, outcome.suggested))
        closing.insert(0, f"Most worth labelling next, best first: {outcome.unit}s {rows}.")
    if len(clusters) > _CLUSTERS_SHOWN:
        closing.insert(0, f"And {len(clusters) - _CLUSTERS_SHOWN:,} more: --json lists them all.")
    if n_outliers := outcome.n_outliers:
        closing.insert(0, f"Outliers, with the label -1: {n_outliers:,}.")
    if (modularity := outcome.modularity) is not None:
        closing.insert(0, f"Modularity: {modularity:.3f}.")
    if outcome.is_fit and finds_no_structure(outcome.model) and not destinations.levels:
        best = other_counts(outcome.model)[0]
        closing.insert(0, f"To split it anyway, add -k {best}, or --levels 3 for several splits.")
    if not destinations.output:
        closing.append(f"Add -o FILE to save the {outcome.unit}s with their clusters.")
    show(
        [*opening, outcome.choice_of_k(), _cluster_table(clusters[:_CLUSTERS_SHOWN]), *closing],
        on_stderr=destinations.rows_to_stdout,
    )


def show(parts: list[str | Table], on_stderr: bool = False) -> None:
    stream = sys.stderr if on_stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_WIDTH
    console = Console(file=stream, width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for part in parts:
            is_text = isinstance(part, str)
            console.print(printable(part) if isinstance(part, str) else part, soft_wrap=is_text)
    text = "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
    stream.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))


def new_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, safe_box=True)


def _cluster_table(clusters: list[dict[str, Any]]) -> Table:
    table = new_table()
    shown = {key: form for key, form in _COLUMNS.items() if key in clusters[0]}
    worded = [key for key in _WORDED if any(key in cluster for cluster in clusters)]
    for key in shown:
        table.add_column(key, justify="right", no_wrap=True)
    for key in worded:
        table.add_column(_WORDED[key], overflow="fold")
    for cluster in clusters:
        figures = [form.format(cluster[key]) for key, form in shown.items()]
        words = ["" if cluster.get(key) is None else str(cluster[key]) for key in worded]
        table.add_row(*figures, *map(printable, words))
    return table
