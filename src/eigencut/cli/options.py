"""The arguments and options of the commands."""

import codecs
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


class Metric(StrEnum):
    auto = "auto"
    euclidean = "euclidean"
    cosine = "cosine"


class Method(StrEnum):
    default = "default"
    nhasc = "nhasc"
    graph_learning = "graph-learning"
    autoencoder = "autoencoder"


class Score(StrEnum):
    confidence = "confidence"
    probability = "probability"
    outlier_score = "outlier_score"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


DECIMAL_MARKS = {DecimalMark.point: ".", DecimalMark.comma: ",", None: None}


def _separator(value: str | None) -> str | None:
    value = {"tab": "\t", r"\t": "\t", "space": " "}.get(value or "", value)
    if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
        raise BadParameter("give one character, 'tab' or 'space'.")
    return value


def _encoding(value: str | None) -> str | None:
    if value is None:
        return None
    try:
        "a".encode(value)  # refuses codecs that are not for text, such as zip
    except (LookupError, UnicodeError):
        raise BadParameter("give a text encoding, such as utf-8 or cp1252.") from None
    return codecs.lookup(value).name


def _n_clusters(value: str) -> str:
    if value != "auto" and not (value.isdecimal() and int(value) > 0):
        raise BadParameter("give a whole number of at least 1, or 'auto'.")
    return value


def weights(values: list[str] | None) -> dict[str, float]:
    pairs = [value.rpartition("=") for value in values or ()]
    try:
        if all(name for name, _, _ in pairs):
            return {name: float(weight) for name, _, weight in pairs}
    except ValueError:
        pass
    raise BadParameter("give a column and a number, as in income=2.", param_hint="'--weight'")


Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet (or a folder of it), xlsx, .npy, .npz, Zarr, HDF5, LIBSVM, "
        "Matrix Market, an edge list, GML, GraphML or .h5ad; - for stdin.",
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file written by --save-model.")]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the rows with their clusters: .csv, .tsv, .parquet, .xlsx, .h5ad, "
        ".npy (labels only), or - for stdout.",
    ),
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")]
SaveModel = Annotated[Path | None, Option(metavar="FILE", help="Save the model for `predict`.")]
UpdatedModel = Annotated[
    Path | None,
    Option("--save-model", metavar="FILE", help="Save the model here, and leave MODEL as it is."),
]
Force = Annotated[bool, Option("--force", help="Replace files that exist, but never the input.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON.")]

Clusters = Annotated[
    str, Option("--clusters", "-k", metavar="K", callback=_n_clusters, help="How many clusters.")
]
MinClusters = Annotated[
    int | None, Option(min=1, metavar="K", help="The fewest that auto may choose.")
]
MaxClusters = Annotated[
    int | None, Option(min=1, metavar="K", help="The most that auto may choose.")
]
MinClusterSize = Annotated[
    int | None, Option(min=1, metavar="N", help="Smaller groups join their neighbours.")
]
Outliers = Annotated[
    bool, Option("--outliers", help="Label rows that lie apart from all clusters -1.")
]
ScoreOption = Annotated[Score, Option(help="The column that -o writes after the cluster.")]
Levels = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Add a column for each of the N best levels, broad to fine."),
]
MethodOption = Annotated[Method, Option(help="The default, or one of three published methods.")]
MetricOption = Annotated[Metric, Option(help="Auto is cosine for text and sparse data.")]
Device = Annotated[str, Option(metavar="NAME", help="Where to compute.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Threads.  [default: all cores]")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same clusters.")]

Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these columns out.")]
Text = Annotated[list[str] | None, Option(metavar="COLUMN", help="Cluster by this column's words.")]
Describe = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Profile these columns, but do not cluster on them."),
]
Known = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Steer by the labels in this column. Empty is unknown."),
]
Weight = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=W", help="Make a column count W times as much as one number."),
]
Scale = Annotated[
    bool | None,
    Option(help="Scale numbers to unit variance.  [default: unless they share a unit]"),
]
Graph = Annotated[bool, Option("--graph", help="DATA is an edge list or an adjacency matrix.")]
UseRep = Annotated[
    str | None, Option(metavar="KEY", help="For .h5ad: cluster this entry of obsm, or X.")
]

ArrayName = Annotated[
    str | None, Option(metavar="NAME", help="The .npz, Zarr or HDF5 array to read.")
]
SheetName = Annotated[str | None, Option(metavar="NAME", help="The worksheet to read.")]
HeaderRow = Annotated[
    int | None, Option(min=0, metavar="N", help="The row with the column names; 0 for none.")
]
Separator = Annotated[
    str | None, Option(metavar="CHAR", callback=_separator, help="What separates the columns.")
]
Decimal = Annotated[DecimalMark | None, Option(help="The decimal mark in numbers like 1,234.")]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", callback=_encoding, help="The text encoding, such as cp1252."),
]
