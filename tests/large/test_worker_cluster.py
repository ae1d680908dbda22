"""Fits on a real cluster of worker processes, on loopback."""

import os
import signal
from collections import Counter
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import polars as pl
import pytest
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_info, threadpool_limits

import eigencut
from eigencut import SpectralClustering
from eigencut.cli import main
from eigencut.compute.backend import HOST
from eigencut.compute.threads import thread_count
from eigencut.estimators.checks import as_backend
from eigencut.neighbors import representatives
from eigencut.sources.dask_rows import DaskRows

X = make_blobs(6000, 60, centers=4, cluster_std=12, random_state=0)[0].astype(np.float32)
APART, TRUTH = make_blobs([1200, 700, 500], 6, random_state=0)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_scale(monkeypatch, tmp_path):
    monkeypatch.setattr(representatives, "POOL_ROWS", 1500)
    monkeypatch.chdir(tmp_path)


def fit(values):
    return SpectralClustering(4, random_state=0).fit(values)


def test_rows_stay_on_the_workers(client):
    lazy = da.from_array(X, ((0, 1, 2499, 0, 3500), -1)).persist()
    model = fit(lazy)
    assert model.labels_.chunks == lazy.chunks[:1]
    assert_array_equal(model.labels_.compute(), fit(X).labels_)
    assert_array_equal(model.predict(lazy).compute(), fit(X).labels_)


def test_a_bad_row_is_named_across_processes(client):
    values = X.copy()
    values[777, 3] = values[5000:] = np.nan
    with pytest.raises(ValueError, match="row 777, column 3"):
        fit(da.from_array(values, (500, -1)))


def test_a_block_function_arrives_once_and_keeps_to_one_core(client):
    class Probe:
        def __call__(self, block):
            blas = max(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
            return np.tile([os.getpid(), self.arrival, blas, thread_count()], (len(block), 1))

        def __setstate__(self, state):
            self.arrival = int.from_bytes(os.urandom(6))

    probe = Probe()
    probe.arrival = 0
    client.run(lambda: bool(threadpool_limits(2)))
    rows = DaskRows.of(da.ones((40, 2), chunks=1), HOST)
    seen = {tuple(row) for row in rows.map(probe).compute()}
    assert set(Counter(pid for pid, *_ in seen).values()) == {1}
    assert {row[2:] for row in seen} == {(1, 1)}


def test_the_device_goes_with_the_function(client):
    pytest.importorskip("torch")
    model = eigencut.SpectralClustering(3, device="torch:cpu", random_state=0)
    lazy = da.from_array(APART, (500, -1))
    assert adjusted_rand_score(TRUTH, model.fit(lazy).predict(lazy).compute()) > 0.99
    backend = as_backend("torch:cpu")
    rows = DaskRows.of(lazy, backend)
    assert rows.map(lambda block: np.full(len(block), backend.reads_tensors_on("cpu"))).all()


@pytest.mark.parametrize("name", ["NHASC", "GraphLearningClustering", "AutoencoderClustering"])
def test_the_published_methods(name, client):
    if name == "AutoencoderClustering":
        pytest.importorskip("torch")
    ours, expected = (
        getattr(eigencut, name)(3, random_state=0).fit(values).labels_
        for values in (da.from_array(APART, (500, -1)), APART)
    )
    assert_array_equal(ours.compute(), expected)
    assert adjusted_rand_score(TRUTH, expected) > 0.99


@pytest.mark.parametrize("source", ["x.npy", "x.zarr", "x.h5", "table"])
def test_the_scheduler_option_changes_no_result(source, client):
    np.save("x.npy", APART)
    zarr.create_array("x.zarr", data=APART)
    with h5py.File("x.h5", "w") as file:
        file["x"] = APART
    Path("table").mkdir()
    for number, part in enumerate(pl.DataFrame(APART).iter_slices(1000)):
        part.write_parquet(f"table/{number}.parquet")
    remote = f"--scheduler {client.scheduler.address}"
    for command in (
        f"cluster {source} -k 3 -o local.csv",
        f"cluster {source} -k 3 -o remote.csv --save-model m {remote}",
        f"predict m {source} -o predicted.csv {remote}",
    ):
        assert main(command.split()) == 0
    for name in ("remote.csv", "predicted.csv"):
        assert_frame_equal(pl.read_csv(name), pl.read_csv("local.csv"), abs_tol=2e-4)


def test_the_scheduler_option_refuses_what_workers_cannot_read(client, capsys):
    pl.DataFrame(APART).write_csv("x.csv")
    assert main(["cluster", "x.csv", "--scheduler", client.scheduler.address]) == 1
    assert "Zarr, HDF5 or Parquet" in capsys.readouterr().err


def test_losing_workers_changes_nothing(client, tmp_path):
    def read(chunk, block_id=None):
        if block_id[0] == 9:
            with (tmp_path / "reads").open("a") as log:
                print(os.getpid(), file=log)
            # The third pass labels the rows: the worker dies holding the model and results.
            if len((tmp_path / "reads").read_text().split()) == 3:
                os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    lazy, expected = da.from_array(X, (500, -1)), fit(X).labels_
    model = fit(lazy.map_blocks(read, meta=X[:0]))
    assert_array_equal(model.labels_.compute(), expected)
    readers = (tmp_path / "reads").read_text().split()
    assert readers[3] != readers[2]

    client.wait_for_workers(2)
    client.retire_workers(sorted(client.nthreads())[:1], close_workers=True)
    assert len(client.nthreads()) == 1
    assert_array_equal(fit(lazy).labels_.compute(), expected)
