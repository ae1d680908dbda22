"""Every source of rows gives what the array in memory gives."""

import pickle
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import eigencut
from eigencut import SpectralClustering, SpectralEmbedding
from eigencut.neighbors import representatives
from eigencut.sources import rows, streams
from eigencut.sources.halves import widened
from eigencut.sources.stores import stream_hdf5

# Wide enough to be projected, and overlapping, so that any change to the sample moves labels.
X = make_blobs(6000, 60, centers=4, cluster_std=12, random_state=0)[0].astype(np.float32)
NAMES = [f"x{column}" for column in range(X.shape[1])]
UNEVEN = ((0, 1, 2499, 0, 0, 3000, 500, 0), (25, 35))


@pytest.fixture(autouse=True, params=[1500], ids=["sampled"])
def small_scale(request, monkeypatch):
    """A few thousand rows then take the paths of many millions."""
    monkeypatch.setattr(representatives, "POOL_ROWS", request.param)
    monkeypatch.setattr("eigencut.compute.backend.MOST_BLOCK_ROWS", 512)
    monkeypatch.setattr(streams, "MOST_BATCH_ROWS", 1100)


def npy_path(values, folder):
    np.save(folder / "x.npy", values)
    return folder / "x.npy"


def memory_map(values, folder):
    return np.load(npy_path(values, folder), mmap_mode="r")


def zarr_array(values, folder):
    return zarr.create_array(folder / "x.zarr", data=values, chunks=(700, 32))


def zarr_path(values, folder):
    zarr.open_group(folder / "x.zarr").create_array("inner/x", data=values)
    return str(folder / "x.zarr")


def hdf5_path(values, folder):
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("x", data=values, chunks=(333, values.shape[1]))
        file["ids"] = np.arange(len(values))
    return folder / "x.h5"


def hdf5_array(values, folder):
    return h5py.File(hdf5_path(values, folder))["x"]


def parquet_columns(values, folder):
    frame = pd.DataFrame(values, np.arange(len(values))[::-1] ** 2, NAMES)
    for number, (start, stop) in {1: (0, 7), 2: (7, 2000), 3: (0, 0), 10: (2000, None)}.items():
        frame.iloc[start:stop].to_parquet(folder / f"part.{number}.parquet", row_group_size=900)
    (folder / "_SUCCESS").touch()
    return folder


def parquet_lists(values, folder):
    table = pl.DataFrame({"id": "a", "vector": values}).cast({"vector": pl.List(pl.Float32)})
    table.write_parquet(folder / "x.parquet")
    return folder / "x.parquet"


def dask_uneven(values, folder):
    return da.from_array(values, UNEVEN)


def dask_unknown_sizes(values, folder):
    padded = da.from_array(np.vstack([np.full_like(values[:1500], 1e9), values]), (1000, -1))
    return padded[padded[:, 0] != 1e9]


def dask_frame(values, folder):
    return dd.from_pandas(pd.DataFrame(values, columns=NAMES), npartitions=7)


ON_DISK = [memory_map, npy_path, zarr_array, zarr_path, hdf5_array, hdf5_path]
ON_DISK += [parquet_columns, parquet_lists]
LAZY = [dask_uneven, dask_unknown_sizes, dask_frame]


def fit(values, **options):
    return SpectralClustering(4, random_state=0).fit(values, **options)


@pytest.mark.parametrize("store", ON_DISK + LAZY)
def test_a_source_gives_the_results_of_the_array(store, tmp_path):
    source, expected = store(X, tmp_path), fit(X)
    model = fit(source)
    assert isinstance(model.labels_, da.Array if store in LAZY else np.ndarray)
    assert_array_equal(model.eigenvalues_, expected.eigenvalues_)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(source), expected.labels_)
    assert_allclose(model.transform(source), expected.transform(X), atol=1e-5)
    assert_allclose(model.confidence(source), expected.confidence(X), atol=1e-4)
    assert_array_equal(model.recut(6).recut(3).labels_, expected.recut(6).recut(3).labels_)
    assert model.summary_ == expected.summary_
    assert (model.affinity_matrix_ != expected.affinity_matrix_).nnz == 0
    assert list(getattr(model, "feature_names_in_", [])) == NAMES * (
        store in (parquet_columns, dask_frame)
    )


@pytest.mark.parametrize("small_scale", [1500, 6000], indirect=True)
@pytest.mark.parametrize("store", [zarr_array, dask_uneven])
def test_embeddings_and_weights_on_both_sides_of_the_sample_size(store, tmp_path):
    source, weights = store(X, tmp_path), np.arange(len(X)) % 3 + 1.0
    ours, expected = (SpectralEmbedding(random_state=0).fit(each) for each in (source, X))
    assert isinstance(ours.embedding_, da.Array) == (store in LAZY)
    assert_allclose(ours.embedding_, expected.embedding_, atol=1e-5)
    assert (ours.affinity_matrix_ != expected.affinity_matrix_).nnz == 0
    ours, expected = (fit(each, sample_weight=weights) for each in (source, X))
    assert isinstance(ours.labels_, da.Array) == (store in LAZY)
    assert_array_equal(ours.labels_, expected.labels_)
    assert ours.summary_ == expected.summary_


@pytest.mark.parametrize("width", [60, 600])
def test_sparse_dask_chunks(width):
    values = sp.random_array((2000, width), density=6 / width, format="csr", rng=0)
    lazy = da.from_array(values.toarray(), (700, -1)).map_blocks(sp.csr_array)
    assert_array_equal(fit(lazy).labels_, fit(values).labels_)


@pytest.mark.parametrize("store", ON_DISK + LAZY)
@pytest.mark.parametrize("later", [slice(5990, 5991), slice(3000, None)], ids=["one", "many"])
def test_the_first_bad_row_is_named(store, later, tmp_path):
    values = X.copy()
    values[2345, 41], values[later, 2] = np.nan, np.inf
    with pytest.raises(ValueError, match="NaN at row 2345, column 41"):
        fit(store(values, tmp_path))


@pytest.mark.parametrize("store", [hdf5_array, dask_uneven])
def test_a_saved_model_needs_no_source(store, tmp_path):
    model, expected = fit(store(X, tmp_path)), fit(X)
    model.save(tmp_path / "model.eigencut")
    for copy in (eigencut.load(tmp_path / "model.eigencut"), pickle.loads(pickle.dumps(model))):
        assert hasattr(copy, "labels_") == (store not in LAZY)
        assert_array_equal(copy.predict(X), expected.labels_)
        assert copy.summary_ == expected.summary_
        assert not hasattr(copy.recut(6), "labels_")
        assert_array_equal(copy.recut(6).predict(X), expected.recut(6).labels_)
        with pytest.raises(AttributeError, match="streamed"):
            _ = copy.affinity_matrix_
    assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("store", [memory_map, hdf5_array])
def test_memory_beyond_the_labels_does_not_grow(store, tmp_path, monkeypatch):
    monkeypatch.setattr("eigencut.compute.backend.MOST_BLOCK_ROWS", 4096)
    monkeypatch.setattr(rows, "BLOCK_VALUES", 2**16)
    monkeypatch.setattr("eigencut.compute.backend.BLOCK_VALUES", 2**16)
    monkeypatch.setattr(streams, "MOST_BATCH_ROWS", 2**15)

    def beyond_labels(n_rows):
        (folder := tmp_path / str(n_rows)).mkdir()
        source = store(np.random.default_rng(0).random((n_rows, 2), np.float32), folder)
        tracemalloc.start()
        labels = fit(source).labels_
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - labels.nbytes

    fit(X[:, :2])  # loads the kernels
    # One more byte a row would add 1.8 MB.
    assert beyond_labels(2_000_000) < beyond_labels(200_000) + 1e6


def test_float16_is_widened_exactly(tmp_path):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256).T
    assert_array_equal(widened(halves), halves.astype(np.float32))
    values = X.astype(np.float16)
    assert_array_equal(fit(memory_map(values, tmp_path)).labels_, fit(widened(values)).labels_)


def test_unusable_sources_are_refused_by_their_cause(tmp_path):
    def refused(source, cause):
        with pytest.raises((ValueError, FileNotFoundError), match=cause):
            fit(source)

    refused(tmp_path / "absent.zarr", "does not exist")
    refused(tmp_path, "no Parquet file")
    pl.DataFrame({"x": [1.0], "town": ["Ayr"]}).write_parquet(tmp_path / "a.parquet")
    refused(tmp_path, "'town'.*must hold numbers")
    refused(dd.read_parquet(tmp_path / "a.parquet"), "'town'.*must hold numbers")
    pl.DataFrame({"x": [1.0]}).write_parquet(tmp_path / "b.parquet")
    refused(tmp_path, "b.parquet differs.*'town'")
    (tmp_path / "b.parquet").write_text("not Parquet")
    refused(tmp_path, "b.parquet is damaged")
    pl.DataFrame({"v": [[1.0, 2.0], [1.0]] * 4}).write_parquet(tmp_path / "b.parquet")
    refused(tmp_path / "b.parquet", "one length")
    pl.DataFrame({"v": [[1.0, 2.0], None] * 4}).write_parquet(tmp_path / "b.parquet")
    refused(tmp_path / "b.parquet", "NaN at row 1")
    with h5py.File(hdf5_path(X, tmp_path), "a") as file:
        file["y"] = X
    refused(tmp_path / "x.h5", "arrays x, y")
    refused(da.ones(9), "2D array")
    refused(da.ones((9, 2))[da.zeros(9, dtype=bool)], "no rows")


@pytest.mark.parametrize("first_row", [0, 170])
def test_labels_can_be_assigned_after_choosing_columns_of_parquet(tmp_path, first_row):
    table = pd.DataFrame(np.random.default_rng(0).random((400, 12))).add_prefix("x")
    table["x0"] += 10 * (table.index % 3 == 0)
    table["row"] = table.index
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    if first_row:
        frame = frame[frame["row"] >= first_row]
    frame["cluster"] = SpectralClustering(2, random_state=0).fit(frame[["x0", "x1"]]).labels_
    result = frame.compute()
    assert result["cluster"].tolist() == [int(row % 3 == 0) for row in range(first_row, 400)]


def test_an_hdf5_array_behind_links(tmp_path):
    values = np.arange(6.0).reshape(3, 2)
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file["group/x"] = values
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file["outside"] = h5py.ExternalLink("rows.h5", "/group")
        file["alias"] = h5py.SoftLink("/outside/x")
        file["loop"] = h5py.SoftLink("/")
        file["broken"] = h5py.ExternalLink("gone.h5", "/x")
    for name in (None, "alias", "/outside/x"):
        rows = stream_hdf5(tmp_path / "links.h5", name)
        assert np.vstack(list(rows.batches())).tolist() == values.tolist()
