"""What must not change a result: units, order, types, copies, threads and processes."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from engine_inputs import agreement, blobs, communities, documents, fit, fit_graph, same
from threadpoolctl import threadpool_info, threadpool_limits

from eigencut.compute.progress import listen


def random_case(seed):
    rng = np.random.default_rng(seed)
    count, width = int(rng.integers(2, 7)), int(rng.choice([1, 2, 5, 30, 70]))
    centres = np.outer(12 * np.arange(count), np.ones(width)) / np.sqrt(width)
    return *blobs(rng.integers(30, 200, count), centres, seed=seed), count, rng


@pytest.mark.parametrize("seed", range(12))
def test_separate_groups_survive_any_presentation(seed):
    X, y, count, rng = random_case(seed)
    order, copies = rng.permutation(len(X)), np.arange(len(X)).repeat(rng.integers(1, 5, len(X)))
    assert same(fit(X * 10.0 ** rng.integers(-100, 100), count).labels_, y)
    assert same(fit(X + 1e8 * rng.normal(size=X.shape[1]), count).labels_, y)
    assert same(fit(X[order], count).labels_, y[order])
    assert same(fit(X[copies], count).labels_, y[copies])
    assert same(fit(np.column_stack([X, np.full(len(X), 1e9)]), count).labels_, y)
    assert same(fit(sp.csr_array(X), count, metric="euclidean").labels_, y)
    for dtype in ["f2", "f4", "i4"]:
        assert same(fit((X * 20).astype(dtype), count).labels_, y)


@pytest.mark.parametrize("n_rows", [150, 400, 1500])
def test_even_an_arbitrary_cut_is_unmoved(n_rows):
    rng = np.random.default_rng(n_rows)
    X, order = rng.random((n_rows, 3)), rng.permutation(n_rows)
    labels = fit(X, 5).labels_
    assert np.array_equal(fit(X * 2.0**-40, 5).labels_, labels)
    assert same(fit(X[order], 5).labels_, labels[order])
    assert agreement(fit(X * 1000 + 1e6, 5).labels_, labels) > 0.95


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_a_consistent_model(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([2, 4, 9, 30, 250, 600]), rng.choice([1, 2, 7, 60, 300])
    X = rng.poisson(rng.choice([0.05, 1, 50]), shape) * 10.0 ** rng.integers(-8, 8)
    X[0, 0] = X.max() + 1e-8
    count = rng.integers(1, min(len(np.unique(X, axis=0)), 12) + 1)
    data = sp.csr_array(X) if seed % 2 else X
    for asked in (count, "auto"):
        model = fit(data, asked, metric="euclidean")
        assert set(model.labels_) == set(range(count if asked == count else model.n_clusters_))
        assert np.array_equal(model.predict(data), model.labels_)
        assert (
            np.isfinite(model.transform(data)).all() and np.isfinite(model.confidence(data)).all()
        )


@pytest.mark.parametrize("seed", range(30))
def test_any_small_graph_gives_a_consistent_model(seed):
    rng = np.random.default_rng(seed)
    n_nodes = rng.choice([3, 8, 40, 300])
    graph = sp.random_array(
        (n_nodes, n_nodes), density=min(rng.choice([0.5, 2, 9]) / n_nodes, 1), rng=rng
    )
    graph.data **= rng.choice([0, 1, 30])
    graph = graph + graph.T if seed % 2 else graph
    for count in (rng.integers(1, min(n_nodes, 9) + 1), "auto"):
        model = fit_graph(graph, count)
        assert set(model.labels_) == set(range(model.n_clusters_ if count == "auto" else count))
        assert np.isfinite(model.transform(graph)).all()
        assert np.isfinite(model.confidence(graph)).all()


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: np.random.default_rng(0).random((100_000, 2)), {}),
        (lambda: np.random.default_rng(0).random((5000, 70)), {}),
        (lambda: documents((500, 400, 300))[0], {}),
        (lambda: sp.csr_array(communities([1500], 0.1)[0]), {"affinity": "precomputed"}),
    ],
)
def test_the_thread_count_changes_nothing(make, options):
    one, two = (fit(make(), 7, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert np.array_equal(one.labels_, two.labels_)
    assert np.array_equal(one.eigenvalues_, two.eigenvalues_)


def test_fits_at_once_in_threads():
    X = np.random.default_rng(0).random((4000, 5))
    expected, before, during = [fit(X, count).labels_ for count in [3, 6]], blas_threads(), set()

    def labels(count):
        with listen(lambda _, share: share or during.update(blas_threads())):
            return fit(X, count).labels_

    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(list(pool.map(labels, [3, 6])), expected)
    assert during == {1} and blas_threads() == before


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_one_job_is_one_thread_and_limits_are_restored():
    X, blas, callers = np.random.default_rng(0).random((40_000, 2)), set(), set()

    def watch(stage, share):
        if share == 0:
            blas.update(blas_threads())

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with listen(watch):
            model = fit(X, 2, n_jobs=1)
        with model._working():
            model._new_rows(X).map(lambda block: callers.add(threading.get_ident()) or block)
        X[-1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X)
        assert blas == {1} and callers == {threading.get_ident()} and blas_threads() == before


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_predicts():
    code = """
import os, signal, numpy as np, eigencut
X = np.random.default_rng(0).random((70_000, 2))
model = eigencut.SpectralClustering(3, n_jobs=2).fit(X)
if os.fork() == 0:
    signal.alarm(120)
    os._exit(int((model.predict(X) != model.labels_).any()))
print(os.wait()[1])
"""
    assert run_python(code) == "0"


def test_kernels_compile_where_no_cache_can_be_written():
    # Permissions do not bind root, so every cache folder is made to fail its test of writing.
    code = """
import tempfile, numpy as np
def refuse(*args, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse
from eigencut.graph import affinity
print((affinity.overlaps(np.int32([[1], [0]]), slice(0, 2)) == 1).all())
print(affinity._count_shared.stats.cache_path)
"""
    assert run_python(code).split() == ["True", "None"]
