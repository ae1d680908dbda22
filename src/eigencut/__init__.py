"""Spectral clustering that needs no tuning, from twenty rows to billions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eigencut import plot, tl
    from eigencut.estimators.clustering import SpectralClustering, spectral_clustering
    from eigencut.estimators.embedding import SpectralEmbedding
    from eigencut.estimators.loading import load

__all__ = ["SpectralClustering", "SpectralEmbedding", "load", "plot", "spectral_clustering", "tl"]

# Names are imported on first use, so that `eigencut --help` does not wait for scikit-learn.
_HOMES = {
    "SpectralClustering": "clustering",
    "spectral_clustering": "clustering",
    "SpectralEmbedding": "embedding",
    "load": "loading",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"eigencut.estimators.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"eigencut.{name}")
    raise AttributeError(f"module 'eigencut' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
