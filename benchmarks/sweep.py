#!/usr/bin/env python3
"""Time each feature on generated inputs of many kinds, beside scikit-learn's fastest solver.

sweep.py                   every table
sweep.py --only scaling    one of them
"""

import io
import tempfile
import time
import tracemalloc
from contextlib import redirect_stderr, redirect_stdout
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
from methods import METHODS
from sklearn.base import clone
from sklearn.manifold import SpectralEmbedding
from sklearn.metrics import adjusted_rand_score
from sweep_files import FILES, cells_with_components, commands_on, known
from sweep_inputs import make
from tables import median_seconds, print_table, print_tables

import eigencut
from eigencut.cli.app import main

# scikit-learn takes minutes beyond these, and ARPACK, which factorises the graph, sooner.
MOST_PEER_ROWS = 15_000
MOST_PEER_CLUSTERS = 100
MOST_ARPACK_ROWS = 3200
NEW_ROWS = 100_000
SIZES_A_DECADE = 6
LONG_SECONDS = 10
STEP_SIZES = 1000, 100_000, 1_000_000
INPUTS = [
    ("float64", 20, 2, 2),
    *(("float64", 10**power, 10, 5) for power in range(2, 8)),
    ("float64", 300, 2, 3),
    ("float64", 3000, 2, 10),
    ("int16", 3000, 100, 10),
    ("float32", 1000, 50_000, 5),
    ("float32", 10_000, 20, 100),
    ("float32", 100_000, 20, 1000),
    ("copies", 1_000_000, 10, 5),
    ("pandas", 1000, 10, 5),
    ("pandas", 1_000_000, 10, 5),
    ("polars", 1_000_000, 10, 5),
    ("dask", 1_000_000, 10, 5),
    *(("text", n_rows, 50_000, 5) for n_rows in (100, 1000, 10_000, 1_000_000)),
    *(("graph", n_rows, n_rows, 5) for n_rows in (100, 1000, 10_000, 1_000_000)),
]


def seconds_of(call):
    """The median of at least three calls after the first, unless that one is very long."""
    start = time.perf_counter()
    call()
    first = time.perf_counter() - start
    return first if first > LONG_SECONDS else median_seconds(call, int(np.clip(0.5 / first, 3, 15)))


def solvers_for(X):
    return ["lobpcg", "amg", *["arpack"] * (X.shape[0] <= MOST_ARPACK_ROWS)]


def peer_seconds(kind, X, k):
    if X.shape[0] > MOST_PEER_ROWS or k > MOST_PEER_CLUSTERS:
        return np.nan
    solvers = (METHODS[f"sklearn_{name}"] for name in solvers_for(X))
    return min(seconds_of(partial(solver, X, k, kind == "graph", 0)) for solver in solvers)


def embedding_peer_seconds(X):
    if len(X) > MOST_PEER_ROWS:
        return np.nan
    peer = partial(SpectralEmbedding, 5, n_neighbors=10, n_jobs=-1, random_state=0)
    return min(seconds_of(partial(peer(eigen_solver=name).fit, X)) for name in solvers_for(X))


def default_model(kind, k):
    affinity = "precomputed" if kind == "graph" else "auto"
    return eigencut.SpectralClustering(k, affinity=affinity, random_state=0)


def after_fit(model, X):
    """The seconds of predict, transform, save and load."""
    new = X[:NEW_ROWS]
    calls = [getattr(model, name, None) for name in ("predict", "transform")]
    seconds = [seconds_of(lambda c=call: np.asarray(c(new))) if call else np.nan for call in calls]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.eigencut"
        calls = partial(model.save, path), partial(eigencut.load, path)
        return seconds + [seconds_of(call) for call in calls]


def cells(seconds, peer):
    """Milliseconds, and the speed-up of the first over the peer."""
    shown = [f"{1000 * value:,.{int(value < 0.1)}f}" for value in (*seconds, peer)]
    return ["" if "nan" in cell else cell for cell in (*shown, f"{peer / seconds[0]:.1f}x")]


def features(options):
    def row(kind, n_rows, n_columns, k):
        X, y = make(kind, n_rows, n_columns, k)
        model, automatic = default_model(kind, k), default_model(kind, "auto")
        fits = [lambda: np.asarray(model.fit(X).labels_), lambda: automatic.fit(X)]
        seconds = [seconds_of(call) for call in (*fits, lambda: model.recut(k + 1))]
        score = adjusted_rand_score(y[:NEW_ROWS], np.asarray(model.labels_[:NEW_ROWS]))
        name = f"{n_rows:,} x {n_columns:,} {kind}, k = {k:,}"
        timings = cells(seconds + after_fit(model, X), peer_seconds(kind, X, k))
        return [name, f"{score:.2f}", *timings]

    for kind in ("float32", "text", "graph", "dask"):
        default_model(kind, "auto").fit(make(kind, 5000, 500, 3)[0])  # loads the kernels
    names = ["Fit", "Fit, k automatic", "Recut", "Predict", "Transform", "Save", "Load"]
    header = ["Input", "ARI", *names, "scikit-learn", "Speed-up"]
    print_table("The default method, in milliseconds", header, (row(*each) for each in INPUTS))


def estimators(options):
    def rows(n_rows):
        X, _ = make("float32", n_rows, 20, 5)
        peer = peer_seconds("float32", X, 5)
        for name in names:
            model = getattr(eigencut, name)(5, random_state=0)
            seconds = [seconds_of(partial(model.fit, X)), *after_fit(model, X)]
            rival = embedding_peer_seconds(X) if name == "SpectralEmbedding" else peer
            yield [name, f"{n_rows:,}", *cells(seconds, rival)]

    names = ["SpectralEmbedding", "NHASC", "GraphLearningClustering", "AutoencoderClustering"]
    for name in names:
        getattr(eigencut, name)(5).fit(make("float32", 5000, 20, 5)[0])
    header = ["Estimator", "Rows", "Fit", "Predict", "Transform", "Save", "Load"]
    print_table(
        "The other estimators on 20 columns and 5 clusters, in milliseconds",
        [*header, "scikit-learn", "Speed-up"],
        (row for power in range(2, 7) for row in rows(10**power)),
    )


def later_steps(model, X, y):
    """The calls that follow a fit, or replace it, by name."""
    labels = known(y)
    return {
        "Fit": lambda: clone(model).fit(X),
        "Outliers": lambda: clone(model).set_params(outliers=True).fit(X),
        "Least size": lambda: clone(model).set_params(min_cluster_size=20).fit(X),
        "Known labels": lambda: clone(model).fit(X, known_labels=labels),
        "Suggest": lambda: model.suggest(10),
        "Update": lambda: copy(model).partial_fit(X),
        "Recut": lambda: model.recut(25),
        "Split": lambda: model.split(0),
        "Merge": lambda: model.merge([0, 1]),
        "Probabilities": lambda: np.asarray(model.predict_proba(X)),
        "Outlier score": lambda: np.asarray(model.outlier_score(X)),
    }


def print_growth(title, inputs):
    """`inputs` has, by name, what gives the calls to time for a number of rows. None is skipped."""

    def rows(name, calls_for):
        seconds = None
        for n_rows in STEP_SIZES:
            calls = calls_for(n_rows).values()
            before, seconds = seconds, np.array([seconds_of(c) if c else np.nan for c in calls])
            growth = f"{np.nanmax(seconds / before):.1f}x" if n_rows == STEP_SIZES[-1] else ""
            yield [f"{n_rows:,} {name}", *cells(seconds, np.nan)[:-2], growth]

    names = next(iter(inputs.values()))(STEP_SIZES[0])
    print_table(
        f"{title}, in milliseconds",
        ["Input", *names, "Worst growth, 10x rows"],
        (row for each in inputs.items() for row in rows(*each)),
    )


def steps(options):
    def calls(kind, n_columns, n_rows):
        is_table = kind == "table"
        X, y = make("pandas" if is_table else kind, n_rows, n_columns, 5)
        model = eigencut.TableClustering(5, random_state=0) if is_table else default_model(kind, 5)
        return later_steps(model.fit(X), X, y)

    inputs = {"float32": 20, "dask": 20, "tensor": 20, "table": 10, "text": 50_000, "graph": 0}
    print_growth(
        "The tree, steering, outliers and updates on 5 clusters",
        {kind: partial(calls, kind, n_columns) for kind, n_columns in inputs.items()},
    )


def commands(options):
    def run(arguments):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            if main(arguments):
                raise RuntimeError(errors.getvalue())

    def calls(path, n_rows):
        write, reading, skipped = FILES[path.name]
        write(n_rows, path)
        lines = commands_on(path, reading).items()
        return {name: None if name in skipped else partial(run, line) for name, line in lines}

    with tempfile.TemporaryDirectory() as folder:
        print_growth(
            "Commands from file to file, without the start-up that command_line.py times",
            {name: partial(calls, Path(folder) / name) for name in FILES},
        )


def single_cells(options):
    def calls(n_rows):
        adata = cells_with_components(n_rows)
        spectral = partial(eigencut.tl.spectral, adata)
        spectral(5, key_added="broad")
        return {
            "Fit": partial(spectral, 5),
            "Levels": partial(spectral, levels=3),
            "Outliers": partial(spectral, 5, outliers=True),
            "One cluster again": partial(spectral, 2, restrict_to=("broad", ["0"])),
        }

    print_growth("tl.spectral on 50 components", {"cells": calls})


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling(options):
    def costs(kind, n_rows, n_columns):
        X, _ = make(kind, n_rows, n_columns, 5)
        fit = partial(default_model(kind, 5).fit, X)
        return seconds_of(fit), peak_bytes(fit), peer_seconds(kind, X, 5)

    def row(kind, n_columns, decades):
        sizes = np.logspace(2, 2 + decades, decades * SIZES_A_DECADE + 1).round().astype(int)
        costs(kind, 5000, n_columns)
        seconds, peaks, peers = np.array([costs(kind, size, n_columns) for size in sizes]).T

        def worst(values, steps):
            growth = values[steps:] / values[:-steps]
            return f"{growth.max():.1f}x from {sizes[growth.argmax()]:,}"

        leads = peers / seconds
        return [
            f"{kind}, {n_columns:,} columns" if n_columns else kind,
            f"{sizes[-1]:,}",
            worst(seconds, 1),
            worst(seconds, SIZES_A_DECADE),
            worst(peaks, SIZES_A_DECADE),
            f"{np.nanmedian(leads):.1f}x",
            f"{np.nanmin(leads):.1f}x at {sizes[np.nanargmin(leads)]:,}",
        ]

    work = [("float64", 2, 5), ("float64", 10, 5), ("float32", 200, 4)]
    work += [("text", 20_000, 4), ("graph", 0, 4)]
    growths = ["Time, 1.47x rows", "Time, 10x rows", "Memory, 10x rows"]
    print_table(
        "The worst growth in a fit's cost, from 100 rows up",
        ["Input", "Up to", *growths, "Median speed-up", "Least"],
        (row(*each) for each in work),
    )


if __name__ == "__main__":
    print_tables(
        __doc__, [features, estimators, steps, commands, single_cells, scaling], needs_data=False
    )
