"""Running methods over seeds, and printing the results as Markdown tables."""

import argparse
import timeit
import warnings
from pathlib import Path

import numpy as np
from measure import run_once
from methods import METHODS


def mean_of_seeds(name, X, y, seeds):
    """Each of `measure`'s figures as a mean, after a warm-up on a sample of the rows."""
    method, k = METHODS[name], int(y.max()) + 1
    method(X[:: len(y) // 2000 + 1], k, False, 0)
    runs = [run_once(method, X, y, k, False, seed) for seed in range(seeds)]
    return {figure: np.mean([run[figure] for run in runs]) for figure in runs[0]}


def median_seconds(call, repeats=5):
    return float(np.median(timeit.repeat(call, number=1, repeat=repeats)))


def print_table(title, header, rows):
    """Print each row as it arrives."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_tables(description, tables, needs_data=True, **counts):
    """Run the functions in `tables` that the command line asks for. `counts` are its options."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if needs_data:
        parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    for name, default in counts.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.only:
        by_name[name](options)
