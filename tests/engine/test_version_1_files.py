"""Files that Eigencut 0.1.0 wrote answer as they did then."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engine_inputs import same
from numpy.testing import assert_allclose, assert_array_equal

from eigencut import load
from eigencut.cli import main
from eigencut.model.schema import read_model

FOLDER = Path(__file__).with_name("version_1")
NAMES = sorted(path.stem for path in FOLDER.glob("*.npz"))


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_answers_are_the_releases(name, saved_again, tmp_path):
    model, then = load(FOLDER / f"{name}.eigencut"), np.load(FOLDER / f"{name}.npz")
    if saved_again:
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")
    rows = pd.DataFrame(then["rows"], columns=["a", "b"]) if name == "frame" else then["rows"]
    assert model.metadata_ == {"a": [1]}
    # Processors round float32 sums differently.
    assert_allclose(model.transform(rows), then["transform"], atol=1e-5)
    assert_allclose(model.affinity_matrix_.sum(axis=1), then["affinity"], rtol=1e-6)
    if "predict" in then:
        assert_array_equal(model.labels_, then["labels"])
        assert_array_equal(model.predict(rows), then["predict"])
        assert_allclose(model.confidence(rows), then["confidence"], atol=1e-5)
    if "learned" in then:
        assert_array_equal(model.graph_.toarray(), then["learned"])


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"embedding", "autoencoder"}))
def test_recut(name):
    """A finer level nests in the saved clusters, which the release did not promise."""
    model = load(FOLDER / f"{name}.eigencut")
    assert same(model.recut(3).labels_, np.load(FOLDER / f"{name}.npz")["recut_3"])
    finer = model.recut(4)
    assert len(set(zip(finer.labels_, model.labels_, strict=True))) == finer.n_clusters_ == 4


def test_a_code_that_is_wider_than_its_rank_can_be_recut():
    model = load(FOLDER / "autoencoder.eigencut")
    assert same(model.recut(3).labels_, model.labels_)


def test_a_file_from_before_the_release():
    model = load(FOLDER / "first.eigencut")
    assert model.predict([[0, 1], [29, 0], [61, -1], [200, 0]]).tolist() == [0, 1, 2, 2]
    assert model.labels_.tolist() == [0] * 30 + [1] * 20 + [2] * 10
    assert model.recut(2).n_clusters_ == 2


def test_the_command_lines_model_prepares_a_table_as_it_did(tmp_path):
    model, output = FOLDER / "table.eigencut", tmp_path / "out.csv"
    assert main(["predict", str(model), str(FOLDER / "table_new.csv"), "-o", str(output)]) == 0
    then = pd.read_csv(FOLDER / "table_predicted.csv")
    pd.testing.assert_frame_equal(pd.read_csv(output), then, atol=1e-3)
    encodings = read_model(model).preparation["preparation"]["encodings"]
    assert [encoding["name"] for encoding in encodings] == ["plan", "spend", "visits"]
