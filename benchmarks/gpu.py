#!/usr/bin/env python3
"""Time and accuracy of whole fits on a GPU, beside the default path on the same machine.

    python benchmarks/gpu.py DATA_FOLDER
    python benchmarks/gpu.py DATA_FOLDER --device torch:cpu --workloads embeddings:2e4

Each fit starts from a NumPy array in host memory and ends with the labels there. Seconds are
the median over seeds after one warm-up, and scores the mean. `agreement` is the ARI between
the labels of the two paths. Eigencut need not be installed.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import torch
from measure import scores
from sklearn.metrics import adjusted_rand_score
from workloads import DATA_VARIABLE, make

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
from eigencut import SpectralClustering

WORKLOADS = ["real/mnist.npz", "embeddings:1e6", "embeddings:1e7"]
# Enough rows to reach every kernel, so that no timed fit compiles or loads one.
WARM_UP_ROWS = 250_000


def timed_fit(X, y, is_graph, device, seed):
    affinity = "precomputed" if is_graph else "auto"
    model = SpectralClustering(
        int(y.max()) + 1, affinity=affinity, device=device, random_state=seed
    )
    start = time.perf_counter()
    model.fit(X)  # its labels are on the host, so the device has finished
    return time.perf_counter() - start, model


def measure(spec, device, n_seeds):
    X, y, is_graph = make(spec)
    sample = X if is_graph else X[:: len(y) // WARM_UP_ROWS + 1]
    default_labels = None
    for name in ("cpu", device):
        timed_fit(sample, y, is_graph, name, 0)
        runs = [timed_fit(X, y, is_graph, name, seed) for seed in range(n_seeds)]
        seconds, models = zip(*runs, strict=True)
        labels = [model.labels_ for model in models]
        default_labels = default_labels or labels
        scored = [scores(y, one) for one in labels]
        row = {key: np.mean([one[key] for one in scored]) for key in ("acc", "nmi", "ari")}
        row["agreement"] = np.mean(list(map(adjusted_rand_score, default_labels, labels)))
        row["seconds"] = np.median(seconds)
        stages = {
            stage: np.median([model.diagnostics_["seconds"][stage] for model in models])
            for stage in models[0].diagnostics_["seconds"]
        }
        print(
            f"{Path(spec).stem:16} {name:10} {figures(row)}\n{'':28}{figures(stages)}", flush=True
        )


def figures(row):
    return "  ".join(f"{name} {value:.3f}" for name, value in row.items())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds real/mnist.npz")
    parser.add_argument("--device", default="cuda", help="cuda, cuda:N or torch:cpu")
    parser.add_argument(
        "--workloads", nargs="+", default=WORKLOADS, help="files in that folder, or GENERATOR:ROWS"
    )
    parser.add_argument("--seeds", type=int, default=3, help="runs for each workload")
    options = parser.parse_args()
    os.environ[DATA_VARIABLE] = str(options.data)
    try:
        SpectralClustering(2, device=options.device).fit(np.eye(2))
    except ValueError as error:
        parser.error(str(error))
    on_card = options.device.startswith("cuda")
    card = torch.cuda.get_device_name(options.device) if on_card else "no GPU"
    print(f"{card}, {os.cpu_count()} cores, PyTorch {torch.__version__}")
    for spec in options.workloads:
        measure(spec if ":" in spec else str(options.data / spec), options.device, options.seeds)


if __name__ == "__main__":
    main()
