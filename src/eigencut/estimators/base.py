"""What all estimators share: reading input, running on threads, transforming and saving."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from eigencut.compute.backend import HOST, Backend
from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.errors import DATA, InputError, Parameter
from eigencut.compute.progress import printing
from eigencut.compute.threads import use_threads
from eigencut.compute.types import Floats, Matrix
from eigencut.eigen.multilevel import Spectrum
from eigencut.estimators import checks
from eigencut.graph.building import Source
from eigencut.graph.network import Network
from eigencut.model.labelling import anchor_rows, embed_rows
from eigencut.model.schema import Saved, write_model
from eigencut.sources.graph_objects import adjacency_of, is_graph_object, nodes_of
from eigencut.sources.rows import Rows, is_lazy

# Properties that are worked out from every training row each time that they are read.
_OVER_ALL_ROWS = ("affinity_matrix_", "graph_", "probabilities_")
# Before 1.9, scikit-learn finds names only in pandas and through the interchange protocol.
_READS_ANY_FRAME = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


class SpectralEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass has these four parameters, and keeps a network and vectors over its nodes."""

    metric: str
    device: str
    n_jobs: int | None
    random_state: Any
    # What turns a table into this estimator's input. It is only carried to and from the file.
    _preparation: Any = None
    # Each training row's node. Rows on disk are read again instead, from `_stream`.
    _anchors: Any
    _stream: Rows | None = None
    # Whether the rows are a graph's affinities, though no parameter says so.
    _is_given_graph = False

    @property
    def _network(self) -> Network:
        raise NotImplementedError

    @property
    def _spectrum(self) -> Spectrum:
        raise NotImplementedError

    @property
    def _vectors(self) -> Floats:
        return self._spectrum.vectors

    @property
    def _n_features_out(self) -> int:
        return self._vectors.shape[1]

    def __sklearn_is_fitted__(self) -> bool:
        return "diagnostics_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @contextmanager
    def _working(self, backend: Backend = HOST) -> Iterator[None]:
        verbose = bool(getattr(self, "verbose", False))
        with use_threads(self.n_jobs), backend.in_use(), printing(verbose):
            yield

    def _prefers_cosine(self, rows: Rows) -> bool:
        return rows.is_sparse

    def _check_takes_graph(self) -> None:
        raise InputError(
            f"{type(self).__name__} builds its own graph, so it needs rows of features. "
            "For a graph, use SpectralClustering."
        )

    def _begin_fit(self, X: Any, sample_weight: Any) -> Source:
        """Check the input and the shared parameters, and forget any earlier fit."""
        checks.check_choice("metric", self.metric, ["auto", "euclidean", "cosine"])
        checks.check_n_jobs(self.n_jobs)
        nodes = None
        if is_graph_object(X):
            self._check_takes_graph()
            nodes, X = nodes_of(X), adjacency_of(X)
        rows = checks.as_rows(X, checks.as_backend(self.device))
        weights = checks.as_weights(sample_weight, rows.shape[0])
        for name in (*self._fitted_attributes(), "_stream", "_preparation"):
            self.__dict__.pop(name, None)
        self._is_given_graph = nodes is not None
        if nodes is not None:
            self.nodes_ = nodes
        validate_data(self, _described(X, rows), skip_check_array=True)
        cosine = self.metric == "cosine" or (self.metric == "auto" and self._prefers_cosine(rows))
        rng = np.random.default_rng(checks.draw_seed(self.random_state))
        return Source(rows, weights, cosine, rng, Diagnostics({"n_rows": rows.shape[0]}))

    def _end_fit(self, diagnostics: Diagnostics, stacklevel: int = 3) -> None:
        self.diagnostics_: dict[str, Any] = diagnostics.facts | {
            "seconds": diagnostics.seconds,
            "warnings": list(map(str, diagnostics.warnings)),
        }
        for warning in diagnostics.warnings:
            warnings.warn(warning, stacklevel=stacklevel)

    def _new_rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        if is_graph_object(X):
            if not hasattr(self, "nodes_"):
                raise InputError(DATA, " is a graph, but the model has no nodes_ to match it by.")
            X = adjacency_of(X, self.nodes_)
        rows = checks.as_rows(X, checks.as_backend(self.device))
        # This checks only the columns' names.
        described = _described(X, rows)
        validate_data(self, described, skip_check_array=True, reset=False, ensure_2d=False)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                DATA,
                f" has {rows.shape[1]} features, but ",
                Parameter("self", spelt=type(self).__name__),
                f" is expecting {self.n_features_in_} features as input.",
            )
        return rows

    def transform(self, X: Any) -> Any:
        """Return each row's place in the spectral embedding, interpolated from nearby nodes."""
        rows = self._new_rows(X)
        vectors: Floats = self._vectors.astype(float_type(X), copy=False)
        with self._working(rows.backend):
            return embed_rows(self._network.space, rows, vectors)

    @property
    def affinity_matrix_(self) -> Matrix:
        """The affinities between the training rows."""
        check_is_fitted(self)
        network = self._network
        if network.affinity is not None:
            return network.affinity
        anchors = np.asarray(self._training_anchors("affinity_matrix_"))
        if len(anchors) < self.diagnostics_["n_rows"]:
            raise AttributeError("affinity_matrix_ needs all rows, and partial_fit keeps none.")
        return network.affinity_matrix(anchors)

    def _anchor_rows(self, rows: Rows) -> Any:
        """Each row's node, or -1. With no clusters to vote on, that is its nearest."""
        return anchor_rows(self._network.space, rows, np.zeros(len(self._network.graph), np.int32))

    def _training_anchors(self, wanted_for: str) -> Any:
        """Each training row's node. Streamed rows are read again."""
        if self._stream is not None:
            with self._working(self._stream.backend):
                return self._anchor_rows(self._stream)
        if self._anchors is None:
            raise AttributeError(
                f"{wanted_for} needs the training rows. These were streamed, "
                "and a saved or pickled model does not keep them."
            )
        return self._anchors

    def __dir__(self) -> list[str]:
        """scikit-learn and notebooks evaluate all that is listed, so no pass over the rows is."""
        names = (name for name in object.__dir__(self) if name not in _OVER_ALL_ROWS)
        return [name for name in names if hasattr(self, name)]

    def __getstate__(self) -> dict[str, Any]:
        return _portable(super().__getstate__())

    def __copy__(self) -> Self:
        """Unlike a pickle, a copy keeps its link to streamed rows."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def _fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def save(self, path: str | os.PathLike[str], *, metadata: Any = None) -> None:
        """Write the fitted model to one file, which `eigencut.load` reads.

        `metadata` is any nesting of JSON values and arrays; it comes back as `metadata_`.
        """
        write_model(path, self._to_saved(metadata))

    def _to_saved(self, metadata: Any = None) -> Saved:
        """What the model file holds. A subclass adds its own parts."""
        check_is_fitted(self)
        attributes = _portable(self._fitted_attributes())
        if metadata is not None or "metadata_" not in attributes:
            attributes["metadata_"] = metadata
        if "feature_names_in_" in attributes:
            attributes["feature_names_in_"] = list(attributes["feature_names_in_"])
        if not all(map(_is_plain_name, attributes.get("nodes_", ()))):
            del attributes["nodes_"]  # other objects would not come back as they were
        parameters = {name: _storable(value) for name, value in self.get_params().items()}
        parameters["device"] = "cpu"  # the file may be opened where there is no other
        kind = next(c.__name__ for c in type(self).__mro__ if c.__module__.startswith("eigencut."))
        return Saved(
            estimator=kind,
            parameters=parameters,
            attributes=attributes,
            network=self._network,
            spectrum=self._spectrum,
            anchors=None if is_lazy(self._anchors) else self._anchors,
            preparation=self._preparation,
        )

    def _restore(self, saved: Saved) -> None:
        """Take on the fitted state that `_to_saved` gave."""
        if not all(map(_is_fitted_name, saved.attributes)):
            raise ValueError("it holds attributes that no model has")
        self.__dict__.update(saved.attributes)
        if "feature_names_in_" in saved.attributes:
            self.feature_names_in_ = np.array(saved.attributes["feature_names_in_"], object)
        if "nodes_" in saved.attributes:
            self.nodes_ = list(map(_hashable, saved.attributes["nodes_"]))
        self._anchors, self._preparation = saved.anchors, saved.preparation


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _is_plain_name(node: Any) -> bool:
    if isinstance(node, tuple):
        return all(map(_is_plain_name, node))
    return isinstance(node, str | Integral | float)


def _hashable(node: Any) -> Any:
    """A file holds tuples as lists."""
    return tuple(map(_hashable, node)) if isinstance(node, list) else node


def float_type(X: Any) -> type:
    """float32 for an array of it, or a pandas or Polars frame of nothing else."""
    types = getattr(X, "dtypes", None) if hasattr(X, "columns") else None
    names = {
        str(dtype).lower() for dtype in ([getattr(X, "dtype", None)] if types is None else types)
    }
    return np.float32 if names == {"float32"} else np.float64


def _described(X: Any, rows: Rows) -> Any:
    """What scikit-learn reads column names and the width from."""
    if (header := getattr(rows, "header", None)) is not None:
        return header
    if not hasattr(X, "columns"):
        return np.broadcast_to(False, (1, rows.shape[1]))
    return X if _READS_ANY_FRAME or hasattr(X, "__dataframe__") else _Header(list(X.columns))


class _Header:
    """Column names behind the interchange protocol, which Polars 2 has dropped."""

    def __init__(self, names: list[Any]) -> None:
        self.names, self.shape = names, (1, len(names))

    def __dataframe__(self) -> Self:
        return self

    def column_names(self) -> list[Any]:
        return self.names


def _portable(state: dict[str, Any]) -> dict[str, Any]:
    """The state without what lives in files or on workers."""
    portable = {key: value for key, value in state.items() if not is_lazy(value)}
    portable.pop("_stream", None)
    if "_anchors" in state:
        portable.setdefault("_anchors", None)
    return portable


def _storable(parameter: Any) -> Any:
    """A file holds no code or generator. A fitted model needs neither until it is refitted."""
    if isinstance(parameter, dict):
        return {name: _storable(value) for name, value in parameter.items()}
    if hasattr(parameter, "columns"):
        return np.asarray(parameter, np.float64)
    if isinstance(parameter, np.random.RandomState | np.random.Generator):
        return None
    return "a callable, which is not saved" if callable(parameter) else parameter
