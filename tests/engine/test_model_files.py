"""Saving, loading and pickling."""

import io
import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from engine_inputs import blobs, communities, documents, fit
from sklearn.metrics import pairwise_distances

from eigencut import SpectralClustering, SpectralEmbedding, load
from eigencut.model import archive
from eigencut.model.schema import read_model, write_model
from eigencut.sources.rows import to_dense

X, Y = blobs([30, 20, 10])
SPACES = {
    "dense": (X, {}),
    "one row": (X[:1], {}),
    "cells": (blobs([400, 300], width=60)[0], {"metric": "cosine"}),
    "frame": (pd.DataFrame(X, columns=["a", "b"]), {"random_state": np.random.RandomState(0)}),
    "kernel": (X, {"gamma": np.float32(0.1)}),
    "sparse": (documents()[0], {}),
    "graph": (np.pad(communities()[0], (0, 1)), {"affinity": "precomputed"}),
    "sparse graph": (sp.coo_matrix(communities()[0] > 0), {"affinity": "precomputed"}),
    "distances": (pairwise_distances(X), {"affinity": "precomputed_nearest_neighbors"}),
}


@pytest.fixture
def path(tmp_path):
    fit(X, 3).save(tmp_path / "model.eigencut")
    return tmp_path / "model.eigencut"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    header = json.loads(members.pop(archive.HEADER))
    change(header, members)
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, content in (members | {archive.HEADER: json.dumps(header)}).items():
            new.writestr(name, content)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("kind", [SpectralClustering, SpectralEmbedding])
def test_a_saved_or_pickled_model_is_the_same(space, kind, path):
    data, options = SPACES[space]
    model = kind(**{"random_state": 0} | options).fit(data)
    model.save(path, metadata={"note": ["a", 1]})
    assert load(path).metadata_ == {"note": ["a", 1]}
    for other in (load(path), pickle.loads(pickle.dumps(model))):
        assert other.diagnostics_ == model.diagnostics_
        assert np.array_equal(other.transform(data), model.transform(data))
        assert np.array_equal(to_dense(other.affinity_matrix_), to_dense(model.affinity_matrix_))
        if kind is SpectralClustering:
            assert np.array_equal(other.predict(data), model.labels_)
            assert np.array_equal(other.confidence(data), model.confidence(data))
            assert (other.summary_, other.candidates_) == (model.summary_, model.candidates_)
            count = min(4, data.shape[0])
            assert len(set(other.recut(count).labels_)) == count


def test_a_callable_is_not_saved_and_not_needed(path):
    fit(X, 3, affinity=lambda a, b: np.exp(-np.abs(a - b).sum())).save(path)
    assert np.array_equal(load(path).predict(X), Y)


def test_metadata_may_use_the_files_own_tags(path):
    metadata = [{"array": 0}, {"dict": {"csr": "a"}}, {"record": 1, "array": 2}, {}]
    fit(X, 3).save(path, metadata=metadata)
    assert load(path).metadata_ == metadata


def test_a_preparation_is_kept_until_the_next_fit(path):
    write_model(path, replace(read_model(path), preparation={"medians": np.arange(3.0)}))
    load(path).recut(2).save(path)
    assert read_model(path).preparation["medians"].tolist() == [0, 1, 2]
    load(path).fit(X).save(path)
    assert read_model(path).preparation is None


@pytest.mark.parametrize("space", ["dense", "sparse", "graph"])
def test_the_manual_names_every_field(space, path):
    data, options = SPACES[space]
    fit(data, 2, **options).save(path)
    content = archive.read_archive(path)[1]
    parts = [part for name, part in content.items() if name not in ("parameters", "attributes")]
    names = set(content).union(*(part for part in parts if isinstance(part, dict)))
    manual = (Path(__file__).parents[2] / "docs/model-file.md").read_text()
    assert not [name for name in names if f"`{name}`" not in manual]


def test_a_failed_save_keeps_the_old_file(path):
    before = path.read_bytes()
    for metadata in (object(), np.array([object()])):
        with pytest.raises((TypeError, ValueError)):
            fit(X, 2).save(path, metadata=metadata)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        load(path)


def test_a_damaged_byte_is_reported_or_harmless(path):
    content, refused = path.read_bytes(), 0
    for place in [*range(0, len(content), 211), *range(len(content) - 80, len(content))]:
        path.write_bytes(content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :])
        try:
            model = load(path)
        except ValueError as error:
            assert "not a valid Eigencut model" in str(error)
            refused += 1
        else:
            assert np.array_equal(model.predict(X), Y)
    assert refused


def test_foreign_files(path):
    np.savez(other := io.BytesIO(), X=X)
    for content in (pickle.dumps(fit(X, 3)), npy(X), other.getvalue(), b"a,b\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a valid Eigencut model"):
            load(path)
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent"))


HUGE = npy(np.zeros(3)).replace(b"(3,), }" + b" " * 12, b"(3000000000000,), }")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=3), "version 3.*Upgrade"),
        (lambda header, _: header.update(format="other"), "another program"),
        (lambda header, _: header["content"].update(estimator="load"), "no estimator"),
        (lambda header, _: header["content"]["attributes"].update(fit=1), "attributes"),
        (lambda _, members: members.update({"0.npy": HUGE}), "larger than the file"),
        (lambda _, members: members.update({"0.npy": npy(np.array([{}]))}), "pickle"),
        (lambda _, members: members.pop("3.npy"), "not those of a model"),
    ],
)
def test_a_file_that_is_no_model_of_this_version(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_files_that_could_unpack_to_any_size(path, monkeypatch):
    monkeypatch.setattr(archive, "MOST_HEADER_BYTES", 100)
    with pytest.raises(ValueError, match="over the limit"):
        load(path)
    rewrite(path, lambda *_: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        load(path)


@pytest.mark.parametrize("space", ["dense", "sparse", "graph"])
def test_indices_out_of_range_are_refused(space, path):
    data, options = SPACES[space]
    fit(data, 2, **options).save(path)
    content, accepted = path.read_bytes(), []
    with zipfile.ZipFile(path) as file:
        arrays = {name: np.load(file.open(name)) for name in file.namelist() if "npy" in name}
    for name, array in arrays.items():
        if array.dtype.kind == "i" and array.size:
            path.write_bytes(content)
            array.flat[-1] = 10**9
            new = {name: npy(array)}
            rewrite(path, lambda _, members, new=new: members.update(new))
            try:
                load(path)
                accepted.append(name)
            except ValueError:
                pass
    assert not accepted
