"""Data beyond memory and beyond one process. Prints the table of docs/large-data.md.

    python benchmarks/large.py --mnist PATH/mnist.npz
    python benchmarks/large.py rings workers --scale 0.1
    python benchmarks/large.py billion --folder /large/disk

Each job runs in a process of its own, on files written just before, which are therefore in the
page cache. Allocated memory is anonymous resident memory, sampled every 10 ms: it leaves out the
mapped file, which the system can drop at any time. Needs Linux and 8 GB of free disk. `peer` needs
dask-ml, and generating `embeddings` 16 GB of memory. `billion` runs only when named. It needs 9 GB
of disk and 4 GB of memory for the labels, and 13 GB for its file to stay in the page cache as well.
"""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import workloads
from measure import resident_mb
from scipy.optimize import linear_sum_assignment

import eigencut

MB = 2**20
CAP_BYTES = 2 * 10**9
BATCH_ROWS = 1_000_000
# Enough for a fit to sample, and so to load the kernels of the labelling pass too.
WARM_UP_ROWS = 300_000
WORKER_CHUNK_ROWS = 500_000


def accuracy(truth, labels):
    k = int(max(truth.max(), labels.max())) + 1
    table = np.zeros(k * k, np.int64)
    for start in range(0, len(truth), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        table += np.bincount(truth[rows].astype(int) * k + labels[rows], minlength=k * k)
    table = table.reshape(k, k)
    return table[linear_sum_assignment(-table)].sum() / len(truth)


@contextmanager
def measured():
    """Yield a dictionary that receives the block's seconds and peak allocated memory."""
    cost, done = {"before": resident_mb("RssAnon"), "peak": 0}, threading.Event()

    def watch():
        while not done.wait(0.01):
            cost["peak"] = max(cost["peak"], resident_mb("RssAnon"))

    watcher, start = threading.Thread(target=watch, daemon=True), time.perf_counter()
    watcher.start()
    yield cost
    cost["seconds"] = time.perf_counter() - start
    done.set()
    watcher.join()


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def fit(X, k):
    return eigencut.SpectralClustering(k, random_state=0).fit(X)


def write_rings(folder, n):
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float32, (n, 2))
    y = np.lib.format.open_memmap(folder / "y.npy", "w+", np.int8, (n,))
    rng = np.random.default_rng(0)
    for start in range(0, n, BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        X[rows], y[rows] = workloads.rings(len(y[rows]), rng)
    X.flush()
    y.flush()


def write_embeddings(folder, n):
    values, y = workloads.embeddings(n, np.random.default_rng(0))
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.float16, values.shape)
    X[:] = values
    X.flush()
    np.save(folder / "y.npy", y)


def fit_file(folder, n_rows=None, cap=None):
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    X, y = (np.load(folder / name, mmap_mode="r")[:n_rows] for name in ("X.npy", "y.npy"))
    k = int(y.max()) + 1
    fit(X[:WARM_UP_ROWS], k).predict(X[:100])
    with measured() as cost:
        labels = fit(X, k).labels_
    beyond_labels = cost["peak"] - cost["before"] - labels.nbytes / MB
    return cost | {"accuracy": accuracy(y, labels), "beyond_labels": beyond_labels}


def rings_of_sizes(folder, *sizes):
    """The smaller inputs are the first rows of the largest."""
    apart(write_rings, folder, max(sizes))
    for n in sizes:
        run = apart(fit_file, folder, n)
        memory = f"{run['beyond_labels']:.0f} MB beyond the labels"
        yield f"{n:,} rows of `rings` from a .npy file", run, memory


def rings(folder, options):
    return rings_of_sizes(folder, int(1e7 * options.scale), int(1e8 * options.scale))


def billion(folder, options):
    return rings_of_sizes(folder, int(1e7 * options.scale), int(1e9 * options.scale))


def embeddings(folder, options):
    n = int(1e7 * options.scale)
    apart(write_embeddings, folder, n)
    run = apart(fit_file, folder, None, CAP_BYTES)
    work = f"{n:,} x 384 `embeddings` in float16 from a file, allocation capped at 2 GB"
    yield work, run, f"{run['peak']:.0f} MB in all"


def against_dask_ml(spec):
    import dask.array as da
    from dask_ml.cluster import KMeans
    from methods import dask_ml

    def ours(X, k, *_):
        return fit(da.from_array(X, chunks=(len(X) // 4 + 1, -1)), k).labels_.compute()

    warnings.simplefilter("ignore")
    X, y, _ = workloads.make(spec)
    k, runs = int(y.max()) + 1, []
    expected = fit(X, k).labels_
    # Both load their kernels first. A whole fit by dask-ml is slow however few the rows.
    few = X[:: len(X) // 2000]
    ours(few, k)
    for dtype in (np.float32, np.float64):
        KMeans(2, init="random", max_iter=1).fit(few.astype(dtype))
    for method in (ours, dask_ml):
        start = time.perf_counter()
        labels = method(X, k, False, 0)
        runs.append({"seconds": time.perf_counter() - start, "accuracy": accuracy(y, labels)})
    return *runs, accuracy(y, expected)


def peer(folder, options):
    specs = {f"{int(1e6 * options.scale):,} rows of `rings`": f"rings:{1e6 * options.scale}"}
    for name, spec in (specs | ({"MNIST": options.mnist} if options.mnist else {})).items():
        ours, theirs, in_memory = apart(against_dask_ml, spec)
        yield (
            f"{name} as a Dask array of four chunks, on Dask's threads",
            ours,
            f"In memory, accuracy {in_memory:.4f}. "
            f"dask-ml: {theirs['accuracy']:.2f} in {theirs['seconds']:.1f} s",
        )


def write_blobs(folder, n):
    """Ten Gaussian groups in 16 columns, as an uncompressed Zarr array."""
    import zarr

    rng, y = np.random.default_rng(0), np.empty(n, np.int8)
    centres = 3 * rng.standard_normal((10, 16), np.float32)
    X = zarr.create_array(
        folder / "X.zarr",
        shape=(n, 16),
        dtype="f4",
        chunks=(WORKER_CHUNK_ROWS, 16),
        compressors=None,
    )
    for start in range(0, n, BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        y[rows] = groups = rng.integers(10, size=len(y[rows]))
        X[rows] = centres[groups] + rng.standard_normal((len(groups), 16), np.float32)
    np.save(folder / "y.npy", y)


def fit_on_workers(folder, n_workers):
    import dask.array as da
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
        X = da.from_zarr(str(folder / "X.zarr"))
        few = X[:20_000].rechunk((500, -1))
        fit(few, 10).predict(few).compute()  # loads the kernels in every process
        with measured() as cost:
            model = fit(X, 10)
        score = accuracy(np.load(folder / "y.npy"), model.labels_.compute())
    return cost | {"accuracy": score}


def workers(folder, options):
    n = int(4e7 * options.scale)
    apart(write_blobs, folder, n)
    one, two = (apart(fit_on_workers, folder, count) for count in (1, 2))
    yield (
        f"{n:,} x 16 from Zarr on two workers of one thread",
        two,
        f"{two['peak']:.0f} MB in the client and scheduler. One worker: {one['seconds']:.1f} s",
    )


JOBS = {job.__name__: job for job in (rings, embeddings, peer, workers, billion)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--scale", type=float, default=1, help="the share of the rows to use")
    parser.add_argument("--mnist", help="an .npz file of X and y; without it, MNIST is left out")
    parser.add_argument("--folder", help="where to write the data, which is then deleted")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"unknown job: {', '.join(unknown)}")
    print("| Work | Accuracy | Seconds | Notes |\n| --- | --- | --- | --- |", flush=True)
    for name in options.jobs or [name for name in JOBS if name != "billion"]:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            for work, run, notes in JOBS[name](Path(folder), options):
                figures = f"{run['accuracy']:.4f} | {run['seconds']:.2f}"
                print(f"| {work} | {figures} | {notes} |", flush=True)


if __name__ == "__main__":
    main()
