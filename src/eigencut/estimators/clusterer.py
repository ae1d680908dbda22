"""What all clustering estimators do with their fitted model."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.progress import stage
from eigencut.compute.types import Floats, Hashes, Indices
from eigencut.eigen.multilevel import Spectrum
from eigencut.estimators import checks
from eigencut.estimators.base import SpectralEstimator
from eigencut.estimators.knowledge import as_knowledge
from eigencut.graph.building import Source
from eigencut.graph.knowledge import with_classes
from eigencut.graph.network import Network
from eigencut.methods import default
from eigencut.model import known_rows, levels, remoteness
from eigencut.model.fitted import Clustering, Model, attach
from eigencut.model.missed_groups import missed_rows
from eigencut.model.remoteness import Fence, row_keys
from eigencut.model.schema import Saved
from eigencut.model.screening import Screen
from eigencut.model.small_groups import with_clusters_of, with_small_groups
from eigencut.partition.steering import worth_labelling
from eigencut.sources.opening import is_on_disk
from eigencut.sources.results import kept, look_up
from eigencut.sources.rows import Rows

# Diagnostics that say nothing of a model derived from the one fitted.
_OF_ONE_FIT = ("seconds", "warnings", "proposal", "proposals")


class Clusterer(ClusterMixin, SpectralEstimator):
    """A subclass supplies `_cluster`, which checks its parameters and calls its recipe."""

    n_clusters: int | str
    min_cluster_size: int | None
    outliers: bool

    def _cluster(self, source: Source) -> Clustering:
        raise NotImplementedError

    def _choices(self) -> default.Choices:
        return default.Choices()

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        known_labels: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
    ) -> Self:
        """Cluster the rows of X. A row of weight w counts as w copies; `y` is ignored.

        `known_labels` has a class for some rows and -1 for the rest. `must_link` and `cannot_link`
        are pairs of row numbers. All of them hold in `labels_`.
        """
        source = self._begin_fit(X, sample_weight)
        known = as_knowledge(known_labels, must_link, cannot_link, source)
        return self._fit_source(replace(source, known=known))

    def _fit_source(self, source: Source) -> Self:
        source = known_rows.with_known_nodes(source)
        checks.least_cluster_size(self.min_cluster_size, self.n_clusters, source)
        with self._working(source.backend):
            clustering, model, anchors = self._cluster_all_rows(source)
            with stage("labels", source.diagnostics.seconds):
                self._keep_fit(self._with_least_size(model), clustering, anchors, source.rows)
        self._end_clustering(source.diagnostics)
        return self

    def _cluster_all_rows(self, source: Source) -> tuple[Clustering, Model, Any]:
        """Cluster and anchor the rows, and once more if that meets groups that have no nodes."""
        clustering, seconds = self._screened_cluster(source), source.diagnostics.seconds
        with stage("labels", seconds):
            model, anchors, remote = attach(clustering, source.rows, source.sample_weight)
            if clustering.anchors is not None:
                return clustering, model, anchors
            missed = missed_rows(source, model.network, remote)
        if len(missed):
            del anchors  # there may be no room for two sets
            clustering = self._cluster_again(clustering, known_rows.with_nodes_for(missed, source))
            with stage("labels", seconds):
                model, anchors, _ = attach(clustering, source.rows, source.sample_weight)
        with stage("labels", seconds):
            finer = with_small_groups(model, missed, self._most_clusters)
        return clustering, finer if finer.honours_known_rows else model, anchors

    def _cluster_again(self, first: Clustering, source: Source) -> Clustering:
        """A free count keeps the first clusters: a speck would skew every measure of the others."""
        facts = source.diagnostics.facts
        source.diagnostics.warnings.clear()
        if self.n_clusters != "auto" or source.known is not None:
            return self._screened_cluster(source)
        of_search = {name: fact for name, fact in facts.items() if name.startswith("proposal")}
        clustering = with_clusters_of(first, self._screened_cluster(source), source.rows)
        facts.update(of_search)
        return clustering

    def _counts(self, n_rows: int) -> range:
        """The numbers of clusters that the parameters allow."""
        bounds = getattr(self, "min_clusters", 1), getattr(self, "max_clusters", None)
        return checks.cluster_counts(self.n_clusters, n_rows, *bounds)

    @property
    def _most_clusters(self) -> int | None:
        is_free = self.n_clusters == "auto"
        return getattr(self, "max_clusters", None) if is_free else int(self.n_clusters)

    def _steered_cluster(self, source: Source) -> Clustering:
        return known_rows.steered(self._cluster(source), source, self._counts(source.rows.shape[0]))

    def _screened_cluster(self, source: Source, first_row: int = 0) -> Clustering:
        checks.check_choice("outliers", self.outliers, [True, False])
        if not self.outliers:
            return self._steered_cluster(source)
        known = np.empty(0, np.int64) if source.known is None else source.known.rows
        screen = Screen(
            source.choose, first_row, known, Fence(known=self._known_keys(source, first_row))
        )
        clustering = self._steered_cluster(replace(source, choose=screen))
        # The fence alone says which rows are outliers, so that `predict` agrees.
        anchors = clustering.anchors if screen.fence.limits is None else None
        return replace(clustering, anchors=anchors, fence=screen.fence)

    def _known_keys(self, source: Source, first_row: int) -> Hashes | None:
        if first_row:
            return self._model.fence.known if self._model.fence else None
        return None if source.known is None else source.rows.take(source.known.rows, row_keys)

    def _with_least_size(self, model: Model) -> Model:
        if self.min_cluster_size is None:
            return model
        fewest = getattr(self, "min_clusters", 1) if self.n_clusters == "auto" else model.n_clusters
        return known_rows.with_least_size(model, int(self.min_cluster_size), fewest)

    def _keep_fit(self, model: Model, clustering: Clustering, anchors: Any, rows: Rows) -> None:
        # Rows on disk get one array: their labels overwrite their anchors.
        streamed = clustering.anchors is None and is_on_disk(rows)
        self.labels_ = look_up(model.label_of_anchor, anchors, anchors if streamed else None)
        self._anchors, self._stream = (None, rows) if streamed else (anchors, None)
        self._keep(model)
        candidates = clustering.candidates
        if self.min_cluster_size is not None:
            candidates = levels.attainable(model, candidates, int(self.min_cluster_size))
        self._keep_candidates(candidates)

    def _keep_candidates(self, candidates: list[dict[str, Any]]) -> None:
        """The best count may have lost its small clusters since it was chosen."""
        best, *others = candidates or [{"score": 1.0}]
        others = [other for other in others if other["n_clusters"] != self.n_clusters_]
        self.candidates_ = [best | {"n_clusters": self.n_clusters_}, *others]

    def _end_clustering(self, diagnostics: Diagnostics) -> None:
        diagnostics.facts["n_unplaced"] = float(self._model.sizes[-1])
        self._end_fit(diagnostics, stacklevel=4)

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

    def _anchor_rows(self, rows: Rows) -> Any:
        return kept(rows, self._model.anchor_rows(rows))

    def _anchors_of(self, X: Any) -> Any:
        rows = self._new_rows(X)
        with self._working(rows.backend):
            return self._anchor_rows(rows)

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
        """For each cluster: its number, size, conductance, stability and typical rows' indices."""
        check_is_fitted(self)
        with self._working():
            return with_classes(self._model.summary(), self.known_classes_)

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

    def predict_proba(self, X: Any, *, sparse: bool = False) -> Any:
        """Return rows by clusters: the probability of each. At most eight a row are not zero."""
        rows = self._new_rows(X)
        with self._working(rows.backend):
            model = self._model
            return model.probabilities.of_rows(
                self._network.space, rows, model.voting_labels, sparse
            )

    @property
    def probabilities_(self) -> Any:
        """The probability of each training row's own cluster, or 0 for an outlier."""
        check_is_fitted(self)
        return self._probabilities_at(self._training_anchors("probabilities_"))

    def _own_probability(self, X: Any) -> Any:
        """What `probabilities_` is for the training rows."""
        return self._probabilities_at(self._anchors_of(X))

    def _probabilities_at(self, anchors: Any) -> Any:
        with self._working():
            return look_up(self._model.probability_of_anchor, anchors)

    def outlier_score(self, X: Any) -> Any:
        """Return how far each row is from the training rows. An ordinary one scores about 1."""
        rows = self._new_rows(X)
        with self._working(rows.backend):
            return remoteness.scores(self._network, rows)

    @property
    def known_classes_(self) -> dict[int, Any]:
        """The class of each cluster that holds rows of `known_labels`."""
        check_is_fitted(self)
        return known_rows.classes_by_cluster(self._model)

    def suggest(self, n: int) -> Indices:
        """Return the `n` training rows whose labels would help most, best first."""
        check_is_fitted(self)
        checks.check_count("n", n)
        model = self._model
        known = model.network.rows[:0] if model.constraints is None else model.constraints.nodes
        with self._working():
            return model.network.rows[worth_labelling(model.nodes, model.n_clusters, known, int(n))]

    @property
    def linkage_(self) -> Floats:
        """The tree above the clusters, in SciPy's format. Its leaves are the clusters."""
        check_is_fitted(self)
        with self._working():
            return self._model.tree.linkage()

    def recut(self, n_clusters: int) -> Self:
        """Return a new fitted estimator at another level of the tree, which nests with this."""
        check_is_fitted(self)
        checks.check_n_clusters("n_clusters", n_clusters, self.diagnostics_["n_rows"])
        default.require_enough_nodes(self._network, count := int(n_clusters))
        return self._derived(lambda model: levels.recut(model, count, self.min_cluster_size))

    def split(self, cluster: int) -> Self:
        """Return a new fitted estimator in which `cluster` is two, and the others are whole."""
        check_is_fitted(self)
        (number,) = checks.cluster_numbers("cluster", [cluster], self.n_clusters_)
        return self._derived(lambda model: levels.split(model, number, self.min_cluster_size))

    def merge(self, clusters: Iterable[int]) -> Self:
        """Return a new fitted estimator in which two or more `clusters` are one."""
        check_is_fitted(self)
        numbers = checks.cluster_numbers("clusters", clusters, self.n_clusters_, least=2)
        return self._derived(lambda model: levels.merge(model, numbers))

    def _best_levels(self, how_many: int, X: Any = None) -> dict[int, Any]:
        """The labels of X, or of the training rows, at the best candidates, broad to fine."""
        model, counts = self._model, [one["n_clusters"] for one in self.candidates_]
        with self._working():
            best = islice(levels.reachable(model, counts, self.min_cluster_size), how_many)
            tables = {level.n_clusters: level.label_of_anchor for level in best}
            if not tables:
                return {}
            anchors = self._training_anchors("levels") if X is None else self._anchors_of(X)
            return {count: look_up(tables[count], anchors) for count in sorted(tables)}

    def _derived(self, change: Callable[[Model], Model]) -> Self:
        facts = {k: v for k, v in self.diagnostics_.items() if k not in _OF_ONE_FIT}
        diagnostics, other = Diagnostics(facts), copy.copy(self)
        for name in ("summary_", "changes_"):
            other.__dict__.pop(name, None)
        with self._working(), stage("tree", diagnostics.seconds):
            other._keep(change(self._model))
        other.set_params(n_clusters=other.n_clusters_)._relabel()
        if len(self.candidates_) == 1:
            other._keep_candidates([])
        other._end_fit(diagnostics)
        return other
