"""Spectral clustering that needs no tuning, from twenty rows to billions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from eigencut.estimators import HOMES, public_name

if TYPE_CHECKING:
    from eigencut import plot, tl
    from eigencut.estimators.autoencoder import AutoencoderClustering
    from eigencut.estimators.clustering import SpectralClustering, spectral_clustering
    from eigencut.estimators.embedding import SpectralEmbedding
    from eigencut.estimators.graph_learning import GraphLearningClustering
    from eigencut.estimators.loading import load
    from eigencut.estimators.nhasc import NHASC
    from eigencut.estimators.table_clustering import TableClustering

__all__ = [
    "NHASC",
    "AutoencoderClustering",
    "GraphLearningClustering",
    "SpectralClustering",
    "SpectralEmbedding",
    "TableClustering",
    "load",
    "plot",
    "spectral_clustering",
    "tl",
]


def __getattr__(name: str) -> Any:
    if name in HOMES:
        return public_name(name)
    if name in __all__:
        return import_module(f"eigencut.{name}")
    raise AttributeError(f"module 'eigencut' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
