"""A first run on data that needs no download."""

from collections.abc import Iterator
from typing import Any

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import eigencut
from eigencut.cli.terminal import new_table, show, showing_progress
from eigencut.compute.progress import stage


def run_demo() -> None:
    table = new_table()
    table.add_column("data")
    for heading in ("rows", "columns", "k", "Eigencut ARI", "seconds", "k-means ARI"):
        table.add_column(heading, justify="right")
    with showing_progress():
        for name, (X, truth) in _samples():
            k, seconds = int(truth.max()) + 1, dict[str, float]()
            with stage(name, seconds):
                labels = eigencut.SpectralClustering(k, random_state=0).fit(X).labels_
            baseline = KMeans(k, random_state=0).fit_predict(X)
            ours, theirs = (adjusted_rand_score(truth, each) for each in (labels, baseline))
            sizes = (f"{size:,}" for size in (*X.shape, k))
            table.add_row(name, *sizes, f"{ours:.3f}", f"{seconds[name]:.2f}", f"{theirs:.3f}")
    show(
        [
            table,
            "ARI compares the clusters with the true classes: 1 is perfect and 0 is chance.",
            "The very first run also compiles the kernels, which later runs reuse.",
            "Next: eigencut cluster YOUR_FILE.csv -o clustered.csv",
        ]
    )


def _samples() -> Iterator[tuple[str, tuple[Any, Any]]]:
    yield "two moons", make_moons(2_000, noise=0.06, random_state=0)
    yield "handwritten digits", load_digits(return_X_y=True)
    yield "two rings", make_circles(1_000_000, noise=0.05, factor=0.4, random_state=0)
