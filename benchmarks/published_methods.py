#!/usr/bin/env python3
"""Measure the three published methods against U-SPEC, and each one's own claim.

    published_methods.py DATA                  every table
    published_methods.py DATA --only mnist     one of them

DATA holds the folder real/.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from shapes import SHAPES
from sklearn.metrics import adjusted_rand_score
from tables import mean_of_seeds, print_table, print_tables
from workloads import load, make

from eigencut import NHASC, AutoencoderClustering, GraphLearningClustering

NAMES = ("nhasc", "graph_learning", "autoencoder")
SHAPE_DRAWS = 20
GROWING = ("rings:1e6", "embeddings:1e5", "embeddings:1e6")


def mnist(options):
    X, y = load(options.data / "real" / "mnist.npz")
    means = {name: mean_of_seeds(name, X, y, options.seeds) for name in ("uspec", *NAMES)}
    base = means["uspec"]["seconds"]
    print_table(
        f"MNIST with defaults, means of {options.seeds} seeds",
        ["Method", "Accuracy", "Seconds", "Times U-SPEC's"],
        (
            [name, f"{mean['acc']:.3f}", f"{mean['seconds']:.2f}", f"{mean['seconds'] / base:.2f}"]
            for name, mean in means.items()
        ),
    )


def shapes(options):
    def row(name):
        draws = [SHAPES[name](np.random.default_rng(seed)) for seed in range(SHAPE_DRAWS)]
        fits = [(NHASC(random_state=seed).fit(X), y) for seed, (X, y) in enumerate(draws)]
        right = sum(fit.n_clusters_ == y.max() + 1 for fit, y in fits)
        score = np.mean([adjusted_rand_score(y, fit.labels_) for fit, y in fits])
        return [name.replace("_", " "), f"{score:.3f}", f"{right} of {SHAPE_DRAWS}"]

    print_table("NHASC with k automatic", ["Shape", "Mean ARI", "Right k"], map(row, SHAPES))


def components(options):
    fell_back = {}
    for path in sorted((options.data / "real").glob("*.npz")):
        X, y = load(path)
        fits = (
            GraphLearningClustering(int(y.max()) + 1, random_state=seed).fit(X)
            for seed in range(options.seeds)
        )
        fell_back[path.stem] = sum(fit.diagnostics_["fallback"] for fit in fits)
    runs = options.seeds * len(fell_back)
    failures = ", ".join(f"{name} ({count})" for name, count in fell_back.items() if count)
    print_table(
        "Graph learning on the real data sets",
        ["Data sets", "Runs", "Exactly c components", "Fell back on"],
        [[len(fell_back), runs, runs - sum(fell_back.values()), failures or "none"]],
    )


def landmarks(options):
    X, y = load(options.data / "real" / "mnist.npz")

    def row(choice):
        model = AutoencoderClustering(int(y.max()) + 1, landmarks=choice, solver="svd")
        fits = (model.set_params(random_state=seed).fit(X) for seed in range(3))
        return [choice, f"{1000 * min(f.diagnostics_['seconds']['landmarks'] for f in fits):.1f}"]

    title = "Choosing 1,000 landmarks on MNIST, best of three"
    print_table(title, ["Landmarks", "Milliseconds"], map(row, ("kdtree", "kmeans")))


def measure_alone(name, spec):
    mean = mean_of_seeds(name, *make(spec)[:2], 1)
    return f"{mean['acc']:.3f}, {mean['seconds']:.1f} s, {mean['mb']:.0f} MB"


def growth(options):
    def cell(name, spec):  # a process reuses what it has freed, which would hide the peak
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(measure_alone, name, spec).result()

    print_table(
        "Accuracy, time and peak memory beyond the input",
        ["Method", *GROWING],
        ([name, *(cell(name, spec) for spec in GROWING)] for name in NAMES),
    )


if __name__ == "__main__":
    print_tables(__doc__, [mnist, shapes, components, landmarks, growth], seeds=5)
