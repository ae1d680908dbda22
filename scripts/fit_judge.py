#!/usr/bin/env python3
"""Fit the judge's weights on a folder of labelled data and on generated inputs.

    fit_judge.py DATA                  writes src/eigencut/partition/judge.npz
    fit_judge.py DATA --folds FOLDER   also writes weights that each leave out a fifth of the sets

DATA has one folder for each suite, as for the benchmarks. benchmarks/held_out.py reads FOLDER.
"""

import argparse
import json
import os
import pickle
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each process has one core
ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "benchmarks"))

import numpy as np  # noqa: E402
from judge_contests import Record, records_of  # noqa: E402
from judge_inputs import DENSE_SUITES, GENERATORS, parts_of  # noqa: E402
from judge_training import fit_weights  # noqa: E402
from workloads import load  # noqa: E402

SUITES = (*DENSE_SUITES, "mixed", "shapes", "sparse", "graphs")
N_FOLDS = 5
# Subsets of each data set, and generated inputs in each fold for each share of a generator.
SUBSETS = 12
GENERATED = 10
# Sets whose names start alike come from one source, and share a fold.
RELATED = ("clinc150", "cora", "pancreas", "graves_ring", "graves_zigzag", "sipu_a", "sipu_s")


def fold_of(group: str) -> int:
    if group.startswith("generated"):
        return int(group.split()[-1])
    source = next((start for start in RELATED if group.startswith(start)), group)
    return zlib.crc32(source.encode()) % N_FOLDS


def real_records(path: Path) -> list[Record]:
    (X, y), name = load(path), path.name.partition(".")[0]
    tasks = parts_of(path, X, y, np.random.default_rng(zlib.crc32(name.encode())), SUBSETS)
    return [r for n, task in enumerate(tasks) for r in records_of(task, path.parent.name, name, n)]


def generated_records(number: int, fold: int) -> list[Record]:
    make, share = list(GENERATORS.items())[number]
    rng = np.random.default_rng([zlib.crc32(make.__name__.encode()), fold])
    group = f"generated {make.__name__} {fold}"
    return [
        r for n in range(share * GENERATED) for r in records_of(make(rng), "generated", group, n)
    ]


def collect(data: Path) -> list[Record]:
    paths = [path for suite in SUITES for path in sorted((data / suite).iterdir())]
    batches = np.indices((len(GENERATORS), N_FOLDS)).reshape(2, -1).tolist()
    with ProcessPoolExecutor() as pool:
        found = chain(pool.map(real_records, paths), pool.map(generated_records, *batches))
        return [record for records in found for record in records]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path, help="a folder for cross-validation's weights")
    parser.add_argument("--records", type=Path, help="a file that keeps the contests between runs")
    options = parser.parse_args()
    if options.records and options.records.exists():
        records = pickle.loads(options.records.read_bytes())
    else:
        records = collect(options.data)
        if options.records:
            options.records.write_bytes(pickle.dumps(records))
    parts = {ROOT / "src/eigencut/partition/judge.npz": records}
    if options.folds:
        options.folds.mkdir(exist_ok=True)
        folds = {record.group: fold_of(record.group) for record in records}
        names = (path.name.partition(".")[0] for path in options.data.glob("*/*"))
        (options.folds / "folds.json").write_text(json.dumps({n: fold_of(n) for n in names}))
        for fold in range(N_FOLDS):
            parts[options.folds / f"{fold}.npz"] = [r for r in records if folds[r.group] != fold]
    with ProcessPoolExecutor() as pool:
        for path, weights in zip(parts, pool.map(fit_weights, parts.values()), strict=True):
            np.savez_compressed(path, **weights)
    print(f"Fitted on {len(records):,} contests.")


if __name__ == "__main__":
    main()
