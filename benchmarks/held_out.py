#!/usr/bin/env python3
"""Accuracy on each data set, under a judge that was fitted without it.

    scripts/fit_judge.py DATA --folds FOLDER
    benchmarks/held_out.py DATA FOLDER [--suites real tables ...]

Figures are mean adjusted Rand indices. `agree` compares the first and last seeds' labels, `recut`
is the automatic model's level at the true count, and `best of 3` that of its first candidates.
"""

import argparse
import json
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score
from workloads import load

import eigencut

DENSE = ["real", "tables", "signals", "cells", "embeddings"]
COLUMNS = ["given", "agree", "auto", "auto agree", "recut", "best of 3"]


def measure(folder, seeds, path):
    (X, y), name = load(path), path.name.partition(".")[0]
    weights = dict(np.load(folder / f"{json.loads((folder / 'folds.json').read_text())[name]}.npz"))
    kind = eigencut.TableClustering if path.parent.name == "mixed" else eigencut.SpectralClustering
    options = {"affinity": "precomputed"} if path.parent.name == "graphs" else {}

    def score(model):
        return adjusted_rand_score(y[y >= 0], model.labels_[y >= 0])

    def fits(count):
        models = [kind(count, random_state=s, n_jobs=1, **options).fit(X) for s in range(seeds)]
        agree = adjusted_rand_score(models[0].labels_, models[-1].labels_)
        return models, [np.mean([score(model) for model in models]), agree]

    def best_of_three(model):
        return max(score(model.recut(one["n_clusters"])) for one in model.candidates_[:3])

    with (
        patch("eigencut.partition.judge.shipped_weights", lambda: weights),
        warnings.catch_warnings(action="ignore"),
    ):
        (_, given), (models, auto) = fits(int(y.max()) + 1), fits("auto")
        levels = [[score(one.recut(int(y.max()) + 1)), best_of_three(one)] for one in models]
    note = f"k {y.max() + 1} / {' '.join(str(model.n_clusters_) for model in models)}"
    return [*given, *auto, *np.mean(levels, axis=0)], note


def show(name, figures, note=""):
    shown = "  ".join(f"{c} {figure:.3f}" for c, figure in zip(COLUMNS, figures, strict=True))
    print(f"{name:28} {shown}  {note}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("folds", type=Path)
    parser.add_argument(
        "--suites", nargs="+", default=[*DENSE, "sparse", "graphs", "shapes", "mixed"]
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = {}
    with ProcessPoolExecutor() as pool:
        for suite in options.suites:
            paths = sorted((options.data / suite).iterdir())
            results = pool.map(partial(measure, options.folds, options.seeds), paths)
            for path, (figures, note) in zip(paths, results, strict=True):
                show(path.name.partition(".")[0], figures, note)
                rows.setdefault(suite, []).append(figures)
    rows["dense"] = [row for suite in DENSE for row in rows.get(suite, [])]
    for suite, figures in rows.items():
        if figures:
            show(f"MEAN {suite}", np.mean(figures, axis=0))
