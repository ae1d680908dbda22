"""Start-up time of the command line, and what it adds to reading and writing large tables.

python benchmarks/command_line.py [--rows 1000000] [--repeats 3]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris, make_blobs

EIGENCUT = [sys.executable, "-m", "eigencut.cli"]
N_COLUMNS = 50
WIDE_SHAPE = (200, 10_000)


def best_seconds(work, repeats):
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return min(timings)


def run(*arguments):
    return subprocess.run([*EIGENCUT, *map(str, arguments)], check=True, capture_output=True).stdout


def start_up(folder, repeats):
    iris = load_iris()
    pl.DataFrame(iris.data, schema=iris.feature_names).write_csv(folder / "iris.csv")
    small = ("cluster", folder / "iris.csv", "-o", folder / "iris-out.csv", "--force")
    run(*small)  # Compiles the kernels, if nothing has yet.
    print(f"--help       {best_seconds(lambda: run('--help'), repeats):5.2f} s   target 0.3 s")
    print(f"150-row CSV  {best_seconds(lambda: run(*small), repeats):5.2f} s   target 2 s")


def large_table(table, folder, ending, repeats):
    source, target = folder / f"in.{ending}", folder / f"out.{ending}"
    read, write = getattr(pl, f"read_{ending}"), getattr(pl.DataFrame, f"write_{ending}")
    write(table, source)
    alone = best_seconds(lambda: write(read(source), target), repeats)
    command = ("cluster", source, "-k", 10, "-o", target, "--force", "--json")
    runs = [json.loads(run(*command))["seconds"] for _ in range(repeats)]
    steps = ("reading", "preparing columns", "writing")
    best = min(runs, key=lambda seconds: sum(seconds[step] for step in steps))
    ours, engine = sum(best[step] for step in steps), best["clustering"] + best["confidence"]
    parts = ", ".join(f"{step} {best[step]:.2f}" for step in steps)
    print(f"{ending:<12} {ours:5.2f} s   ({parts})")
    print(f"{'':<12} {ours / alone:5.2f} x Polars' own read and write ({alone:.2f} s)   target 2 x")
    print(f"{'':<12} {ours / engine:5.2f} x clustering and confidence ({engine:.2f} s)")


def wide_table(folder, repeats):
    source = folder / "wide.csv"
    X, _ = make_blobs(*WIDE_SHAPE, centers=4, random_state=0)
    pl.DataFrame(X.round(4)).write_csv(source)
    alone = best_seconds(lambda: pl.read_csv(source), repeats)
    runs = [json.loads(run("cluster", source, "-k", 4, "--json")) for _ in range(repeats)]
    for step in ("reading", "preparing columns"):
        best = min(each["seconds"][step] for each in runs)
        print(f"wide CSV     {best:5.2f} s   {step}; Polars reads it in {alone:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    X, _ = make_blobs(options.rows, N_COLUMNS, centers=10, random_state=0)
    # Names that differ, as in a real table, so that the columns are scaled.
    names = [f"{'abcdefgh'[i // 8]}{'abcdefgh'[i % 8]}_value" for i in range(N_COLUMNS)]
    table = pl.DataFrame(X.round(5), schema=names)
    with tempfile.TemporaryDirectory() as folder:
        start_up(Path(folder), options.repeats)
        wide_table(Path(folder), options.repeats)
        for ending in ("parquet", "csv"):
            large_table(table, Path(folder), ending, options.repeats)


if __name__ == "__main__":
    main()
