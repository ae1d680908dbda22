#!/usr/bin/env python3
"""The default method beside its peers: the tables of docs/benchmarks.md.

    run.py DATA                 every table
    run.py DATA --only peers    one of them

DATA holds a folder for each suite. The peers come from PyPI: umap-learn, igraph, faiss-cpu,
networkit, genieclust and scikit-network.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import scores
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from tables import median_seconds, print_table, print_tables
from workloads import load

from eigencut import SpectralClustering


def measure(options, workload, methods, seeds, *flags):
    """Each method's row from measure.py: the mean, if the workload is a folder."""
    path = options.data / workload
    specs = sorted(path.iterdir()) if path.is_dir() else [path if path.exists() else workload]
    script = Path(__file__).with_name("measure.py")
    command = [sys.executable, script, *specs, "--json", "--data", options.data, *flags]
    command += ["--seeds", str(seeds), "--methods", *methods]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {row["method"]: row for row in map(json.loads, lines.splitlines())}


def speed(options):
    def row(workload, peer, seeds, *flags):
        ours, theirs = measure(options, workload, ["eigencut", peer], seeds, *flags).values()
        cells = [
            f"{run['acc']:.4f}, {run['seconds']:.2f} s, {run['mb']:.0f} MB"
            for run in (ours, theirs)
        ]
        return [
            Path(workload).stem,
            cells[0],
            peer,
            cells[1],
            f"{theirs['seconds'] / ours['seconds']:.1f}x",
        ]

    work = [
        ("real/mnist.npz", "uspec", 7),
        ("rings:1e7", "faiss_kmeans", 3),
        ("embeddings:1e6", "faiss_kmeans", 3),
        ("digits:1e6", "faiss_kmeans", 3),
        ("sparse/news20.npz", "sklearn_lobpcg", 1),
        ("communities:1e6", "networkit", 3, "--auto-k"),
    ]
    header = ["Work", "Eigencut: accuracy, time, memory", "Peer", "Its figures", "Speed-up"]
    print_table("Large inputs", header, (row(*item) for item in work))


def peers(options):
    """Eigencut's own figures on the suites are held-out ones, from held_out.py."""

    def row(folder, names, *flags):
        runs = measure(options, folder, names, 1, *flags)
        figures = ", ".join(f"{name} {run['ari']:.3f}" for name, run in runs.items())
        return [folder, "automatic" if flags else "given", figures]

    strongest = ["umap_kmeans", "mixture", "best_kmeans"]
    dense = ["real", "tables", "signals", "cells", "embeddings"]
    work = [
        *((folder, strongest) for folder in [*dense, "mixed"]),
        ("sparse", ["umap_kmeans"]),
        ("graphs", ["sknetwork"]),
        ("shapes", ["genie"]),
        *((folder, ["leiden"], "--auto-k") for folder in [*dense, "mixed", "sparse", "graphs"]),
        ("shapes", ["hdbscan"], "--auto-k"),
    ]
    print_table("Peers' mean ARI", ["Suite", "k", "Peers"], (row(*item) for item in work))


def model(options):
    X, y = load(options.data / "real" / "mnist.npz")
    fit = SpectralClustering(10, random_state=0).fit(X)
    fit_seconds = median_seconds(lambda: SpectralClustering(10).fit(X))
    start = time.perf_counter()
    counts = [SpectralClustering(random_state=seed).fit(X).n_clusters_ for seed in range(5)]
    auto_seconds = (time.perf_counter() - start) / len(counts)
    recuts = [median_seconds(lambda k=k: fit.recut(k)) / fit_seconds for k in (5, 12, 25)]

    part, new = SpectralClustering(10, random_state=0).fit(X[:60_000]), X[60_000:]
    accuracies = (
        scores(y[:60_000], part.labels_)["acc"],
        scores(y[60_000:], part.predict(new))["acc"],
    )
    rate = len(X) / median_seconds(lambda: part.predict(X))
    single = median_seconds(lambda: part.predict(new[:1]), 200)

    wrong = linear_sum_assignment(-contingency_matrix(fit.labels_, y))[1][fit.labels_] != y
    doubted = np.argsort(fit.confidence(X), kind="stable")[: len(y) // 10]
    rows = [
        ["Automatic k, five seeds", ", ".join(map(str, counts))],
        ["Its time over a fit with k given", f"{auto_seconds / fit_seconds:.2f}"],
        ["`recut` to 5, 12 and 25, over a fit", ", ".join(f"{share:.2f}" for share in recuts)],
        [
            "Accuracy on 60,000 rows, and predicting the other 10,000",
            "{:.3f}, {:.3f}".format(*accuracies),
        ],
        ["`predict`, rows a second", f"{rate:,.0f}"],
        ["`predict`, one row", f"{single * 1000:.2f} ms"],
        ["Errors among the least confident tenth", f"{wrong[doubted].sum() / wrong.sum():.0%}"],
    ]
    print_table("The fitted model, on MNIST", ["Measure", "Result"], rows)


if __name__ == "__main__":
    print_tables(__doc__, [speed, peers, model])
