"""The commands and their exit codes. Each imports its work when run, to keep --help quick."""

import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from eigencut.cli import options as opt
from eigencut.cli.start_up import collect_garbage_rarely
from eigencut.compute.atomic import interrupt_on_stop_signals

app = typer.Typer(
    help="Spectral clustering that needs no tuning.",
    add_completion=False,
    # Plain help is drawn in a third of the time.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"eigencut {version('eigencut')}")
        raise typer.Exit


@app.callback()
def _before_commands(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Holds the options that belong to no command."""


@app.command()
def cluster(
    data: opt.Data,
    output: opt.Output = None,
    clusters: opt.Clusters = "auto",
    report: opt.Report = None,
    save_model: opt.SaveModel = None,
    force: opt.Force = False,
    json: opt.Json = False,
    columns: opt.Columns = None,
    exclude: opt.Exclude = None,
    text: opt.Text = None,
    describe: opt.Describe = None,
    known: opt.Known = None,
    weight: opt.Weight = None,
    scale: opt.Scale = None,
    graph: opt.Graph = False,
    use_rep: opt.UseRep = None,
    min_clusters: opt.MinClusters = None,
    max_clusters: opt.MaxClusters = None,
    min_cluster_size: opt.MinClusterSize = None,
    outliers: opt.Outliers = False,
    levels: opt.Levels = None,
    score: opt.ScoreOption = opt.Score.confidence,
    method: opt.MethodOption = opt.Method.default,
    metric: opt.MetricOption = opt.Metric.auto,
    device: opt.Device = "cpu",
    jobs: opt.Jobs = None,
    seed: opt.Seed = 0,
    scheduler: opt.Scheduler = None,
    array: opt.ArrayName = None,
    sheet: opt.SheetName = None,
    header_row: opt.HeaderRow = None,
    separator: opt.Separator = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
) -> None:
    """Find the clusters in a file."""
    from eigencut.cli.commands import run_cluster
    from eigencut.cli.destinations import Destinations
    from eigencut.cli.job import Job
    from eigencut.cli.methods import MethodChoice
    from eigencut.tables.dataset import ColumnOptions, ReadOptions

    if jobs:
        # Read once, when Polars is first imported.
        os.environ["POLARS_MAX_THREADS"] = str(jobs)
    chosen, mark = tuple(columns or ()), opt.DECIMAL_MARKS[decimal]
    parameters = {
        "n_clusters": clusters if clusters == "auto" else int(clusters),
        "min_clusters": min_clusters,
        "max_clusters": max_clusters,
        "min_cluster_size": min_cluster_size,
        "outliers": outliers,
        "metric": metric.value,
        "device": device,
        "n_jobs": jobs,
        "random_state": seed,
    }
    reading = ReadOptions(header_row, separator, mark, encoding, sheet, array, graph, chosen)
    destinations = Destinations(output, report, save_model, force, json, levels, score.value)
    run_cluster(
        Job(data, reading, destinations, scheduler),
        ColumnOptions(
            chosen,
            tuple(exclude or ()),
            tuple(text or ()),
            scale,
            use_rep,
            tuple(describe or ()),
            opt.weights(weight),
            known,
        ),
        MethodChoice(
            method, {name: value for name, value in parameters.items() if value is not None}
        ),
    )


@app.command()
def predict(
    model: opt.Model,
    data: opt.Data,
    output: opt.Output = None,
    levels: opt.Levels = None,
    score: opt.ScoreOption = opt.Score.confidence,
    force: opt.Force = False,
    json: opt.Json = False,
    scheduler: opt.Scheduler = None,
    array: opt.ArrayName = None,
    sheet: opt.SheetName = None,
    header_row: opt.HeaderRow = None,
    separator: opt.Separator = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
) -> None:
    """Put new rows in the clusters of a saved model."""
    from eigencut.cli.commands import run_predict
    from eigencut.cli.destinations import Destinations
    from eigencut.cli.job import Job
    from eigencut.tables.dataset import ReadOptions

    reading = ReadOptions(header_row, separator, opt.DECIMAL_MARKS[decimal], encoding, sheet, array)
    destinations = Destinations(output, force=force, json=json, levels=levels, score=score.value)
    run_predict(Job(data, reading, destinations, scheduler), model)


@app.command()
def update(
    model: opt.Model,
    data: opt.Data,
    output: opt.Output = None,
    save_model: opt.UpdatedModel = None,
    score: opt.ScoreOption = opt.Score.confidence,
    force: opt.Force = False,
    json: opt.Json = False,
    scheduler: opt.Scheduler = None,
    array: opt.ArrayName = None,
    sheet: opt.SheetName = None,
    header_row: opt.HeaderRow = None,
    separator: opt.Separator = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
) -> None:
    """Add rows to a saved model, and rewrite it. Clusters keep their numbers."""
    from eigencut.cli.destinations import Destinations
    from eigencut.cli.job import Job
    from eigencut.cli.update import run_update
    from eigencut.tables.dataset import ReadOptions

    reading = ReadOptions(header_row, separator, opt.DECIMAL_MARKS[decimal], encoding, sheet, array)
    destinations = Destinations(output, None, save_model, force, json, score=score.value)
    run_update(Job(data, reading, destinations, scheduler), model)


@app.command()
def demo() -> None:
    """Cluster sample data offline, and print the score and time."""
    from eigencut.cli.demo import run_demo

    run_demo()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
        collect_garbage_rarely()
        interrupt_on_stop_signals()
    try:
        return app(list(arguments) or ["--help"], prog_name="eigencut", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), status=2)
    except MemoryError:
        return _fail("There is not enough memory. Save the numbers as .npy, which is streamed.")
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # PyTorch's, known without importing it
            raise
        return _fail("The GPU ran out of memory. Free some of it, or use --device cpu.")
    except OSError as error:
        return _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except (ValueError, TypeError, ImportError) as error:
        if os.environ.get("EIGENCUT_DEBUG"):
            raise
        from eigencut.cli.wording import for_command_line

        return _fail(for_command_line(error))


def _fail(message: str, status: int = 1) -> int:
    from eigencut.cli.terminal import printable

    print(f"eigencut: {printable(message)}", file=sys.stderr)
    return status
