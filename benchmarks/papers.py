#!/usr/bin/env python3
"""Redo the experiments of the papers behind the three published methods.

    papers.py DATA                      every table, as means of ten seeds
    papers.py DATA --only tuned         one of them
    papers.py DATA --sklearn-seeds 1    fewer of scikit-learn's runs, which take minutes each

DATA holds the folders real/, extra/ and sparse/. Every method is given the number of classes.
"""

import itertools
import time

import numpy as np
from methods import METHODS
from sklearn.metrics import rand_score
from tables import mean_of_seeds, print_table, print_tables
from workloads import load

from eigencut import NHASC

SMALL = {
    "Iris": "real/iris",
    "Wine": "real/wine",
    "cmc": "extra/cmc",
    "seeds": "real/seeds",
    "CNAE-9": "sparse/cnae9",
}
LARGE = {
    "USPS": "real/usps",
    "Protein (2,871 of 24,387 rows)": "extra/protein_subset2871",
    "Connect-4": "extra/connect4",
    "MNIST": "real/mnist",
}
PUBLISHED_ON_IRIS = {"kmeans": 0.8797, "njw": 0.9341, "nhasc": 0.9739}
NEIGHBOURS = (3, 4, 5, 7, 10, 15, 25, 40)
SIGMAS = (0.1, 0.25, 0.35, 0.5, 1.0, 2.0)
# Under the cosine metric rows have unit length, and Iris's lie this much closer together.
COSINE_UNIT = 0.1


def read(files, folder):
    return [load(folder / f"{file}.npz") for file in files.values()]


def rand_indices(method, X, y, seeds):
    return [rand_score(y, method(X, int(y.max()) + 1, False, seed)) for seed in range(seeds)]


def small(options):
    def cell(name, X, y):
        rand_indices(METHODS[name], X, y, 1)
        start = time.perf_counter()
        score = np.mean(rand_indices(METHODS[name], X, y, options.seeds))
        return f"{score:.4f}, {1000 * (time.perf_counter() - start) / options.seeds:.0f} ms"

    data = read(SMALL, options.data)
    print_table(
        f"Rand index and time with defaults, means of {options.seeds} seeds",
        ["Method", "Iris, published", *SMALL],
        (
            [name, PUBLISHED_ON_IRIS.get(name, ""), *(cell(name, X, y) for X, y in data)]
            for name in ("kmeans", "njw", "nhasc_raw", "nhasc")
        ),
    )


def tuned(options):
    X, y = load(options.data / "real" / "iris.npz")

    def scores(setting, seeds):
        fits = (NHASC(3, random_state=seed, **setting).fit(X) for seed in range(seeds))
        return [rand_score(y, fit.labels_) for fit in fits]

    def best(variant, metric, neighbours):
        unit = COSINE_UNIT if metric == "cosine" else 1
        grid = [
            {"variant": variant, "metric": metric, "n_neighbors": K, "sigma": sigma * unit}
            for K, sigma in itertools.product(neighbours, SIGMAS)
        ]
        setting = max(grid, key=lambda setting: np.mean(scores(setting, 3)))
        found = scores(setting, options.seeds)
        chosen = setting["n_neighbors"], f"{setting['sigma']:g}"
        return [variant, metric, *chosen, f"{np.mean(found):.4f}", f"{max(found):.4f}"]

    print_table(
        "Rand index on Iris, with K and sigma tuned against the true labels",
        ["Variant", "Metric", "K", "Sigma", f"Mean of {options.seeds} seeds", "Best seed"],
        (
            best(variant, metric, ["all"] if variant == "njw" else NEIGHBOURS)
            for metric in ("euclidean", "cosine")
            for variant in ("njw", "raw", "fourier")
        ),
    )


def large(options):
    def row(name):
        seeds = options.sklearn_seeds if name == "sklearn_amg" else options.seeds
        means = (mean_of_seeds(name, X, y, seeds) for X, y in data)
        return [name, seeds, *(f"{mean['acc']:.3f}, {mean['seconds']:.2f} s" for mean in means)]

    data = read(LARGE, options.data)
    names = ["nhasc", "graph_learning", "autoencoder", "eigencut"]
    names += ["sklearn_amg"] * bool(options.sklearn_seeds)
    print_table(
        "Mean accuracy and time with defaults", ["Method", "Seeds", *LARGE], map(row, names)
    )


if __name__ == "__main__":
    print_tables(__doc__, [small, tuned, large], seeds=10, sklearn_seeds=10)
