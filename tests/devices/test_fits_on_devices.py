"""Whole fits through PyTorch, against the default path."""

import pickle
import subprocess
import sys
import textwrap
import threading
from collections import Counter
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from known_devices import HAS_CARD, TORCH_DEVICES, one_pytorch_thread, torch
from sklearn.datasets import load_digits, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from eigencut import SpectralClustering, SpectralEmbedding

pytestmark = pytest.mark.skipif(torch is None, reason="needs PyTorch")

DIGITS, DIGIT = load_digits(return_X_y=True)
# All ten have several cuts of nearly one cost, and rounding picks among them on either path.
CLEAR_DIGITS = DIGITS[np.isin(DIGIT, [0, 2, 3, 4, 5, 6, 7])]
BLOBS = make_blobs(700, 60, centers=3, center_box=(40, 80), random_state=0)[0].round()
FITS = {
    "digits": (CLEAR_DIGITS, 7, {}),
    "cosine": (CLEAR_DIGITS, 7, {"metric": "cosine"}),
    "k-means labels": (BLOBS, 3, {"assign_labels": "kmeans"}),
    "narrow sparse": (sp.csr_array(BLOBS), 3, {}),
    "graph": (kneighbors_graph(CLEAR_DIGITS, 10), 7, {"affinity": "precomputed"}),
    "far rings": (make_circles(20_000, noise=0.04, factor=0.5, random_state=0)[0] + 1e6, 2, {}),
    "two rows": (np.eye(2), 2, {}),
}


@pytest.fixture(params=TORCH_DEVICES)
def device(request):
    with one_pytorch_thread():
        yield request.param


def fit(X, n_clusters=3, device="cpu", **options):
    return SpectralClustering(n_clusters, device=device, random_state=0, **options).fit(X)


def tensor_on(device, array, dtype=None):
    return torch.tensor(array, dtype=dtype, device=device.removeprefix("torch:"))


@cache
def default_blobs():
    return fit(BLOBS)


@pytest.mark.parametrize("name", FITS)
def test_labels_agree_with_the_default_path(device, name):
    X, n_clusters, options = FITS[name]
    model = fit(X, n_clusters, device, **options)
    assert adjusted_rand_score(model.labels_, fit(X, n_clusters, **options).labels_) >= 0.97
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_one_model_answers_alike_on_both_paths(device):
    model, new = fit(DIGITS[:1000], 10, device), DIGITS[1000:]
    there = model.predict(new), model.transform(new), model.confidence(new)
    model.set_params(device="cpu")
    np.testing.assert_array_equal(there[0], model.predict(new))
    np.testing.assert_allclose(there[1], model.transform(new), atol=1e-4 * there[1].max())
    np.testing.assert_allclose(there[2], model.confidence(new), atol=1e-4)


def test_a_fit_runs_every_primitive_on_the_device(device, monkeypatch):
    from eigencut.pytorch.backend import VERSIONS, TorchBackend

    asked, version_of = set(), TorchBackend.version_of
    monkeypatch.setattr(TorchBackend, "version_of", lambda b, f: asked.add(f) or version_of(b, f))
    fit(DIGITS, 10, device)
    fit(BLOBS[:100], 3, device)  # so few nodes share one cell
    assert asked == set(VERSIONS)


def test_an_embedding_spans_the_same_space(device):
    there, here = (
        SpectralEmbedding(3, device=name, random_state=0).fit_transform(DIGITS[:600])
        for name in (device, "cpu")
    )
    overlap = np.linalg.qr(there)[0].T @ np.linalg.qr(here)[0]
    assert np.linalg.svd(overlap)[1].min() > 0.999


def test_threads_and_pytorch_settings_change_nothing_and_are_left_alone(device):
    expected = fit(DIGITS, 10, device, n_jobs=1)
    precision, state = torch.get_float32_matmul_precision(), torch.get_rng_state()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device.removeprefix("torch:"), torch.bfloat16):
            model = fit(DIGITS, 10, device, n_jobs=2)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision(precision)
    assert torch.is_grad_enabled()
    assert torch.equal(state, torch.get_rng_state())
    np.testing.assert_array_equal(model.eigenvalues_, expected.eigenvalues_)
    np.testing.assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "uint8"])
def test_tensors_of_any_type_on_either_path(device, dtype):
    X = tensor_on(device, BLOBS.T, getattr(torch, dtype)).T
    X.requires_grad_(X.is_floating_point())
    for name in (device, "cpu"):
        assert adjusted_rand_score(fit(X, device=name).labels_, default_blobs().labels_) == 1
    assert torch.equal(X, tensor_on(device, BLOBS, X.dtype))


@pytest.mark.parametrize("sparse", [False, True])
def test_a_tensor_as_a_precomputed_graph(device, sparse):
    graph = kneighbors_graph(BLOBS, 10).toarray()
    X = tensor_on(device, graph).to_sparse() if sparse else tensor_on(device, graph)
    model = fit(X, device=device, affinity="precomputed")
    assert adjusted_rand_score(model.labels_, default_blobs().labels_) == 1
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_a_tensor_of_many_blocks(device, monkeypatch):
    monkeypatch.setattr("eigencut.pytorch.backend.MOST_BLOCK_ROWS", 100)
    X = tensor_on(device, BLOBS)
    model = fit(X, device=device)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    X[[350, 650], [7, 2]] = torch.nan
    for call in (model.predict, model.fit):
        with pytest.raises(ValueError, match="NaN at row 350, column 7"):
            call(X)


def test_predicting_a_tensor_moves_neither_its_rows_nor_the_index_twice(device, monkeypatch):
    from eigencut.compute import torch_device

    X = tensor_on(device, BLOBS)
    model, up, down = fit(X, device=device), [], []
    staged, numpy = torch_device._staged, torch.Tensor.numpy
    monkeypatch.setattr("eigencut.pytorch.backend.MOST_BLOCK_ROWS", 100)
    monkeypatch.setattr(torch_device, "_staged", lambda a, **k: up.append(a.size) or staged(a, **k))
    monkeypatch.setattr(
        torch.Tensor,
        "numpy",
        lambda t, force=False: down.append(force * t.numel()) or numpy(t.cpu()),
    )
    model.predict(X)
    assert sum(down) < 4 * len(X)
    assert sum(up) < 1.5 * len(X) * model.diagnostics_["n_features_used"]


@pytest.mark.parametrize("array", [np.ones(5), np.ones((0, 3)), np.ones((4, 2), complex)])
def test_tensors_that_are_not_rows_of_real_numbers(array):
    with pytest.raises(ValueError, match="tensor of real numbers"):
        fit(torch.tensor(array))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "mps", None, 0])
def test_an_unknown_device(name):
    with pytest.raises(ValueError, match="'device' parameter must be 'cpu', 'cuda'"):
        fit(BLOBS, device=name)


def test_workers_use_the_card_that_the_caller_had_current(monkeypatch):
    from eigencut.pytorch.backend import TorchBackend

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    backend = TorchBackend("cuda")
    assert backend.device.target.index == 1
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    assert pickle.loads(pickle.dumps(backend)).device.target.index == 1


def test_every_thread_selects_the_card_for_its_primitives(device, monkeypatch):
    from eigencut.compute.torch_device import TorchDevice

    selected, upload, depths = TorchDevice.selected, TorchDevice.upload, Counter()

    @contextmanager
    def counted(self):
        depths[threading.get_ident()] += 1
        with selected(self):
            yield
        depths[threading.get_ident()] -= 1

    def checked(self, array):
        assert depths[threading.get_ident()] > 0
        return upload(self, array)

    monkeypatch.setattr(TorchDevice, "selected", counted)
    monkeypatch.setattr(TorchDevice, "upload", checked)
    monkeypatch.setattr("eigencut.pytorch.backend.MOST_BLOCK_ROWS", 50)
    fit(BLOBS, device=device, n_jobs=2).predict(BLOBS)
    assert len(depths) > 1


def test_the_command_reports_a_full_card(monkeypatch, capsys, tmp_path):
    from eigencut.cli.app import main

    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("eigencut.compute.torch_device._staged", full)
    np.save(tmp_path / "X.npy", BLOBS)
    arguments = ["cluster", str(tmp_path / "X.npy"), "-o", str(tmp_path / "labels.npy")]
    assert main([*arguments, "--device", "torch:cpu"]) == 1
    assert "The GPU ran out of memory" in capsys.readouterr().err


def test_an_absent_card():
    name = f"cuda:{torch.cuda.device_count()}" if HAS_CARD else "cuda"
    with pytest.raises(ValueError, match="is absent" if HAS_CARD else "needs a CUDA GPU"):
        fit(BLOBS, device=name)


WITHOUT_PYTORCH = """
    import sys

    attempts = []

    class NoPyTorch:
        def find_spec(self, name, path=None, target=None):
            if name == "torch":
                attempts.append(name)
                raise ModuleNotFoundError("No module named 'torch'", name=name)

    sys.meta_path.insert(0, NoPyTorch())
    import numpy as np
    import eigencut

    X, model = np.load("X.npy"), eigencut.load("model.eigencut")
    np.save("labels.npy", model.predict(X))
    model.fit(X)
    assert not attempts, "the default path tried to import PyTorch"
    try:
        model.set_params(device="cuda").predict(X)
    except ImportError as error:
        print(error)
"""


def test_a_saved_model_works_without_pytorch(device, tmp_path):
    model = fit(tensor_on(device, DIGITS), 10, device)
    model.save(tmp_path / "model.eigencut")
    np.save(tmp_path / "X.npy", DIGITS)
    command = [sys.executable, "-c", textwrap.dedent(WITHOUT_PYTORCH)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), model.labels_)
    assert "device='cuda' needs torch: install Eigencut with its [torch] extra" in run.stdout
