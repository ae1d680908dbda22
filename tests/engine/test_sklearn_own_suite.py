"""The installed scikit-learn's spectral tests, run with Eigencut's classes in place of its own."""

import inspect
import warnings
from functools import partial

import pytest

import eigencut

with warnings.catch_warnings(action="ignore", category=pytest.PytestUnknownMarkWarning):
    from sklearn.cluster.tests import test_spectral as clustering
    from sklearn.manifold.tests import test_spectral_embedding as embedding

_HELPER = "tests a private helper of scikit-learn's, and calls no estimator"
_FUNCTION = "tests the function spectral_embedding, which Eigencut does not replace"
NOT_RUN = {
    "test_cluster_qr": _HELPER,
    "test_cluster_qr_permutation_invariance": _HELPER,
    "test_discretize": _HELPER,
    "test_spectral_clustering_not_infinite_loop": _HELPER,
    "test_sparse_graph_connected_component": _HELPER,
    "test_connectivity": _HELPER,
    "test_fallback_amg": _FUNCTION,
    "test_spectral_embedding_amg_solver_failure": _FUNCTION,
    "test_spectral_embedding_deterministic": _FUNCTION,
    "test_spectral_embedding_unnormalized": _FUNCTION,
    "test_spectral_embedding_first_eigen_vector": _FUNCTION,
    "test_verbose": "expects the log of k-means, where Eigencut prints its stages",
    "test_spectral_eigen_tol_auto": "mocks the solver inside a private module",
    "test_error_pyamg_not_available": "expects an error without PyAMG, which Eigencut never needs",
}
# These rely on a default of scikit-learn's that Eigencut takes from the data instead.
ASSUMED_DEFAULTS = {
    "test_n_components": {"n_clusters": 8},
}


@pytest.fixture
def global_random_seed():
    return 42  # scikit-learn's own default


@pytest.fixture(autouse=True)
def use_eigencut(monkeypatch, request):
    defaults = ASSUMED_DEFAULTS.get(request.function.__name__, {})
    clusterer = partial(eigencut.SpectralClustering, **defaults)
    monkeypatch.setattr(clustering, "SpectralClustering", clusterer)
    monkeypatch.setattr(clustering, "spectral_clustering", eigencut.spectral_clustering)
    monkeypatch.setattr(embedding, "SpectralEmbedding", eigencut.SpectralEmbedding)


# Both modules have a test of one name, so each name is given its module's too.
for module in (clustering, embedding):
    for name, test in inspect.getmembers(module, inspect.isfunction):
        if name.startswith("test_") and name not in NOT_RUN:
            globals()[f"{module.__name__.rpartition('.')[2]}__{name}"] = test
del test
