"""What all clustering estimators do with their fitted model."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.progress import stage
from eigencut.compute.types import Floats
from eigencut.eigen.multilevel import Spectrum
from eigencut.estimators import checks
from eigencut.estimators.base import SpectralEstimator
from eigencut.graph.building import Source
from eigencut.graph.network import Network
from eigencut.methods import default
from eigencut.model.fitted import Clustering, Model, attach
from eigencut.model.schema import Saved
from eigencut.sources.opening import is_on_disk
from eigencut.sources.results import look_up


class Clusterer(ClusterMixin, SpectralEstimator):
    """A subclass supplies `_cluster`, which checks its parameters and calls its recipe."""

    n_clusters: int | str

    def _cluster(self, source: Source) -> Clustering:
        raise NotImplementedError

    def _choices(self) -> default.Choices:
        return default.Choices()

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. A row of weight w counts as w copies; `y` is ignored."""
        source = self._begin_fit(X, sample_weight)
        with self._working(source.backend):
            clustering = self._cluster(source)
            with stage("labels", source.diagnostics.seconds):
                model, anchors = attach(clustering, source.rows, source.sample_weight)
                # Rows on disk get one array: their labels overwrite their anchors.
                streamed = clustering.anchors is None and is_on_disk(source.rows)
                self.labels_ = look_up(
                    model.label_of_anchor, anchors, anchors if streamed else None
                )
        self._anchors, self._stream = (None, source.rows) if streamed else (anchors, None)
        self._keep(model)
        self.candidates_ = clustering.candidates or _only(self.n_clusters_)
        source.diagnostics.facts["n_unplaced"] = float(self._model.sizes[-1])
        self._end_fit(source.diagnostics)
        return self

    def _keep(self, model: Model) -> None:
        self._model = model
        self.n_clusters_, self.eigenvalues_ = model.n_clusters, model.spectrum.values

    def _relabel(self) -> None:
        """Label the training rows again, if they can still be reached."""
        if self._anchors is not None:
            self.labels_ = look_up(self._model.label_of_anchor, self._anchors)
        elif self._stream is not None:
            with self._working(self._stream.backend):
                self.labels_ = self._model.predict(self._stream)
        else:
            self.__dict__.pop("labels_", None)

    @property
    def _network(self) -> Network:
        return self._model.network

    @property
    def _spectrum(self) -> Spectrum:
        return self._model.spectrum

    def _to_saved(self, metadata: Any = None) -> Saved:
        return replace(super()._to_saved(metadata), model=self._model)

    def _restore(self, saved: Saved) -> None:
        super()._restore(saved)
        if saved.model is None:
            raise ValueError("it holds no clusters")
        self._keep(saved.model)

    @property
    def _vectors(self) -> Floats:
        return self._model.spectrum.vectors[:, : self._choices().n_components or self.n_clusters_]

    @cached_property
    def summary_(self) -> list[dict[str, Any]]:
        """For each cluster: its number, size, conductance and the indices of typical rows."""
        check_is_fitted(self)
        with self._working():
            return self._model.summary()

    def predict(self, X: Any) -> Any:
        """Return each row's cluster. Training rows get `labels_`."""
        rows = self._new_rows(X)
        with self._working(rows.backend):
            return self._model.predict(rows)

    def confidence(self, X: Any) -> Any:
        """Return a score from 0 to 1 for each row's label: low on boundaries and far from data."""
        rows = self._new_rows(X)
        with self._working(rows.backend):
            return self._model.confidence(rows)

    def recut(self, n_clusters: int) -> Self:
        """Return a new fitted estimator with `n_clusters` clusters, cut from the same graph."""
        check_is_fitted(self)
        checks.check_n_clusters("n_clusters", n_clusters, self.diagnostics_["n_rows"])
        n_clusters = int(n_clusters)
        network, spectrum, choices = self._network, self._model.spectrum, self._choices()
        default.require_enough_nodes(network, n_clusters)
        facts = {k: v for k, v in self.diagnostics_.items() if k not in ("seconds", "warnings")}
        diagnostics = Diagnostics(facts)
        rng = np.random.default_rng(checks.draw_seed(self.random_state))
        other = copy.copy(self).set_params(n_clusters=n_clusters)
        vars(other).pop("summary_", None)
        backend = checks.as_backend(self.device)
        with self._working(backend):
            if default.too_few_vectors(spectrum, n_clusters, choices):
                spectrum = default.eigenvectors(
                    network.graph, n_clusters, choices, rng, diagnostics, backend
                )
            labels = default.cut(network, spectrum, n_clusters, choices, rng, diagnostics)
            other._keep(Model.numbered(network, spectrum, labels, self._model.sizes))
            other._relabel()
        if len(self.candidates_) == 1:
            other.candidates_ = _only(n_clusters)
        other._end_fit(diagnostics)
        return other


def _only(n_clusters: int) -> list[dict[str, Any]]:
    return [{"n_clusters": int(n_clusters), "score": 1.0}]
