"""The scikit-learn estimators: they validate, call one recipe and keep its model."""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that `eigencut --help` does not wait for scikit-learn.
HOMES = {
    "SpectralClustering": "clustering",
    "spectral_clustering": "clustering",
    "SpectralEmbedding": "embedding",
    "TableClustering": "table_clustering",
    "NHASC": "nhasc",
    "GraphLearningClustering": "graph_learning",
    "AutoencoderClustering": "autoencoder",
    "load": "loading",
}


def public_name(name: str) -> Any:
    return getattr(import_module(f"eigencut.estimators.{HOMES[name]}"), name)
