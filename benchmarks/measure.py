#!/usr/bin/env python3
"""Accuracy, time and memory of Eigencut and its peers on the same work.

    measure.py DATA/real/*.npz --methods eigencut sklearn_amg --seeds 3
    measure.py rings:1e7 embeddings:1e6 --methods eigencut uspec
    measure.py DATA/shapes/*.npz --auto-k --methods eigencut hdbscan

Each method runs in a process of its own, with the BLAS free to choose its kernels, after
one warm-up. Seconds are the median over seeds and scores the mean. ACC is accuracy under
the best one-to-one matching; rows whose true label is noise are not scored, and a method's
own noise label counts as one cluster. MB is the peak resident memory added by the call.
"""

import argparse
import json
import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from methods import METHODS
from scipy.optimize import linear_sum_assignment
from sklearn import metrics
from workloads import DATA_VARIABLE, make

COLUMNS = ("acc", "nmi", "ari", "k_right", "seconds", "mb")


def scores(truth, labels):
    k_right = len(np.unique(labels[labels >= 0])) == truth.max() + 1
    truth, labels = truth[truth >= 0], labels[truth >= 0]
    table = metrics.cluster.contingency_matrix(truth, labels)
    return {
        "acc": table[linear_sum_assignment(-table)].sum() / len(truth),
        "nmi": metrics.normalized_mutual_info_score(truth, labels),
        "ari": metrics.adjusted_rand_score(truth, labels),
        "k_right": float(k_right),
    }


def resident_mb(field):
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def run_once(method, X, y, k, is_graph, seed):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident_mb("VmRSS"), time.perf_counter()
    labels = np.asarray(method(X, k, is_graph, seed))
    cost = {"seconds": time.perf_counter() - start, "mb": resident_mb("VmHWM") - before}
    return scores(y, labels) | cost


def measure(name, options):
    warnings.simplefilter("ignore")
    method, rows = METHODS[name], []
    for spec in options.workloads:
        X, y, is_graph = make(spec, options.data_seed)
        k = None if options.auto_k else int(y.max()) + 1
        if not rows:
            sample = make("communities:5000")[0] if is_graph else X[:: len(y) // 5000 + 1]
            method(sample, k, is_graph, 0)
        runs = [run_once(method, X, y, k, is_graph, seed) for seed in range(options.seeds)]
        row = {c: float(np.mean([run[c] for run in runs])) for c in COLUMNS}
        row["seconds"] = float(np.median([run["seconds"] for run in runs]))
        row["mb"] = max(run["mb"] for run in runs)
        rows.append({"method": name, "workload": Path(spec).stem} | row)
        show(rows[-1], options.json)
    if len(rows) > 1:
        mean = {c: float(np.mean([row[c] for row in rows])) for c in COLUMNS}
        show({"method": name, "workload": "MEAN"} | mean, options.json)


def show(row, as_json):
    figures = "  ".join(f"{c} {row[c]:.{0 if c == 'mb' else 3}f}" for c in COLUMNS)
    text = f"{row['method']:15} {row['workload']:26} {figures}"
    print(json.dumps(row) if as_json else text, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="+", help="data files, or GENERATOR:ROWS")
    parser.add_argument("--methods", nargs="+", default=["eigencut"], choices=METHODS)
    parser.add_argument("--seeds", type=int, default=1, help="runs for each workload")
    parser.add_argument("--data-seed", type=int, default=0, help="seed of the generators")
    parser.add_argument("--auto-k", action="store_true", help="do not give the cluster count")
    parser.add_argument("--json", action="store_true", help="print one JSON object a row")
    parser.add_argument("--data", default="data", help="the folder that digits:N reads MNIST from")
    options = parser.parse_args()
    os.environ[DATA_VARIABLE] = options.data
    for pin in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(pin, None)
    for name in options.methods:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(measure, name, options).result()


if __name__ == "__main__":
    main()
