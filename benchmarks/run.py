#!/usr/bin/env python3
"""The default method beside its peers: the tables of docs/benchmarks.md.

    run.py DATA                 every table
    run.py DATA --only suites   one of them

DATA holds the folders real/, shapes/, sparse/ and graphs/. The peers come from PyPI: pyamg, evoc,
genieclust and scikit-network.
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
    specs = sorted(path.glob("*.npz")) if path.is_dir() else [path if path.exists() else workload]
    script = Path(__file__).with_name("measure.py")
    command = [sys.executable, script, *specs, "--json", "--data", options.data, *flags]
    command += ["--seeds", str(seeds), "--methods", *methods]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {row["method"]: row for row in map(json.loads, lines.splitlines())}


def speed(options):
    def row(workload, peer, seeds):
        ours, theirs = measure(options, workload, ["eigencut", peer], seeds).values()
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
        ("real/mnist.npz", "uspec", 5),
        ("rings:1e7", "uspec", 1),
        ("embeddings:1e6", "uspec", 1),
        ("digits:1e6", "uspec", 3),
        ("sparse/news20.npz", "sklearn_lobpcg", 1),
        ("communities:1e6", "sklearn_lobpcg", 1),
    ]
    header = ["Work", "Eigencut: accuracy, time, memory", "Peer", "Its figures", "Speed-up"]
    print_table("Large inputs, k given", header, (row(*item) for item in work))


def suites(options):
    def rows(folder, peer, *flags):
        for name, run in measure(
            options, folder, ["eigencut", peer], options.seeds, *flags
        ).items():
            k = f"automatic, right on {run['k_right']:.0%}" if flags else "given"
            yield [
                folder,
                name,
                k,
                f"{run['acc']:.3f}",
                f"{run['ari']:.3f}",
                f"{run['seconds']:.3f}",
            ]

    work = [
        ("real", "kmeans"),
        ("shapes", "genie"),
        ("sparse", "kmeans"),
        ("graphs", "sknetwork"),
        ("shapes", "hdbscan", "--auto-k"),
        ("real", "evoc", "--auto-k"),
    ]
    header = ["Suite", "Method", "k", "Accuracy", "ARI", "Seconds"]
    print_table("Means over each suite", header, (row for item in work for row in rows(*item)))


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
    print_tables(__doc__, [speed, suites, model], seeds=3)
