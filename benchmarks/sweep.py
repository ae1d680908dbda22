#!/usr/bin/env python3
"""Time each feature on generated inputs of many shapes, beside scikit-learn's fastest solver."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from methods import METHODS
from sklearn.metrics import adjusted_rand_score
from tables import median_seconds, print_table

import eigencut

# scikit-learn takes minutes beyond these.
MOST_PEER_ROWS = 10_000
MOST_PEER_CLUSTERS = 100
SHAPES = [
    *((10**power, 10, 5, "float64") for power in range(2, 8)),
    (20, 2, 2, "float64"),
    (300, 2, 3, "float64"),
    (3000, 2, 10, "float64"),
    (3000, 100, 10, "int16"),
    (1000, 50_000, 5, "float32"),
    (100_000, 20, 100, "float32"),
    (100_000, 20, 1000, "float32"),
    (1_000_000, 10, 5, "copies"),
]


def blobs(n_rows, n_columns, k, kind):
    """Gaussian clusters that just touch. "copies" repeats a thousand rows."""
    rng = np.random.default_rng(0)
    y = rng.integers(k, size=1000 if kind == "copies" else n_rows)
    X = rng.standard_normal((len(y), n_columns), np.float32)
    X += rng.standard_normal((k, n_columns), np.float32)[y] * np.float32(6 / n_columns**0.4)
    if kind == "copies":
        drawn = rng.integers(len(y), size=n_rows)
        return X[drawn], y[drawn]
    return (100 * X).astype(kind), y


def row(n_rows, n_columns, k, kind):
    X, y = blobs(n_rows, n_columns, k, kind)
    timed = partial(median_seconds, repeats=9 if X.size <= 30_000 else 1)
    model = eigencut.SpectralClustering(k, random_state=0)
    seconds = [timed(lambda: model.fit(X))]
    seconds.append(timed(lambda: eigencut.SpectralClustering(random_state=0).fit(X)))
    seconds.append(timed(lambda: model.recut(k + 1)))
    seconds += [timed(partial(call, X[:100_000])) for call in (model.predict, model.transform)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.eigencut"
        seconds += [timed(lambda: model.save(path)), timed(lambda: eigencut.load(path))]
    peer = ["", ""]
    if n_rows <= MOST_PEER_ROWS and k <= MOST_PEER_CLUSTERS:
        solvers = (METHODS[f"sklearn_{name}"] for name in ("arpack", "lobpcg", "amg"))
        best = min(timed(partial(solver, X, k, False, 0)) for solver in solvers)
        peer = [f"{1000 * best:,.1f}", f"{best / seconds[0]:.1f}x"]
    score = adjusted_rand_score(y[:100_000], model.labels_[:100_000])
    name = f"{n_rows:,} x {n_columns:,} {kind}, k = {k:,}"
    return [name, f"{score:.2f}", *(f"{1000 * value:,.1f}" for value in seconds), *peer]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    row(5000, 60, 3, "float32")  # loads every kernel
    features = ["Fit", "Fit, k automatic", "Recut", "Predict", "Transform", "Save", "Load"]
    print_table(
        "Milliseconds. Predict and transform take the first 100,000 rows at most.",
        ["Input", "ARI", *features, "scikit-learn", "Speed-up"],
        (row(*shape) for shape in SHAPES),
    )
