"""Adding rows to a fitted clusterer."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

from eigencut.compute.diagnostics import Diagnostics
from eigencut.compute.errors import DATA, InputError
from eigencut.compute.progress import stage
from eigencut.compute.types import Indices
from eigencut.estimators import checks
from eigencut.estimators.clusterer import Clusterer
from eigencut.graph.building import Source
from eigencut.graph.knowledge import Knowledge
from eigencut.graph.network import Network
from eigencut.model.fitted import Model
from eigencut.model.growth import Growth, LaterRows
from eigencut.model.known_rows import lasting_knowledge
from eigencut.model.succession import Succession, change
from eigencut.sources.graph_objects import is_graph_object
from eigencut.sources.results import kept, tally


class UpdatingClusterer(Clusterer):
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows of X. Clusters keep their numbers, and `changes_` says what happened.

        `labels_` is then of these rows. For a graph, X is the whole enlarged graph.
        """
        if not self.__sklearn_is_fitted__():
            sizes = self.fit(X, sample_weight=sample_weight)._model.cluster_sizes
            self.changes_ = [change(at, "appeared", [], size) for at, size in enumerate(sizes)]
            return self
        # An update that fails must leave the model as it was.
        other, before = copy.copy(self), self._model
        add = other._add_nodes if before.network.space.kind == "graph" else other._add_rows
        succession = add(X, sample_weight)
        other.changes_ = succession.changes(other._model.cluster_sizes, before.cluster_sizes)
        other.__dict__.pop("summary_", None)
        self.__dict__ = other.__dict__
        return self

    def _add_rows(self, X: Any, sample_weight: Any) -> Succession:
        before, rows = self._model, self._new_rows(X)
        checks.check_count("min_cluster_size", self.min_cluster_size, also=[None])
        weights = checks.as_weights(sample_weight, rows.shape[0])
        all_rows, growth = LaterRows(rows, self.diagnostics_["n_rows"]), Growth(before)
        rng = np.random.default_rng(checks.draw_seed(self.random_state))
        diagnostics = Diagnostics({"n_rows": all_rows.shape[0]})
        cosine = self.diagnostics_["metric"] == "cosine"
        with self._working(rows.backend):
            known = _carried(before, lambda network: growth.homes(network.space, rows.backend))
            source = Source(all_rows, weights, cosine, rng, diagnostics, growth, known)
            clustering = self._screened_cluster(source, all_rows.first_row)
            with stage("labels", diagnostics.seconds):
                network = clustering.network
                fresh = self._with_least_size(clustering.model(np.append(network.weights, 0)))
                succession = self._succession(
                    before, growth.homes(network.space, rows.backend), fresh
                )
                model = succession.model.with_voters(rows).with_shortcuts(rows)
                anchors = kept(rows, model.anchor_rows(rows))
                sizes = succession.earlier + tally(anchors, len(model.labels), weights)
                self._keep_fit(replace(model, sizes=sizes), clustering, anchors, rows)
        self._end_clustering(diagnostics)
        return succession

    def _add_nodes(self, X: Any, sample_weight: Any) -> Succession:
        before, n_before = self._model, self.diagnostics_["n_rows"]
        names = getattr(self, "nodes_", None) if is_graph_object(X) else None
        if not is_graph_object(X):
            shape = checks.as_rows(X).shape
            if shape[0] != shape[1] or shape[0] < n_before:
                raise InputError(
                    DATA,
                    f" is {shape[0]:,} by {shape[1]:,}, but must be the whole enlarged graph: "
                    f"square, with the model's {n_before:,} nodes first.",
                )
        elif names is None:
            raise InputError(DATA, " is a graph, but the model has no nodes_ to match it by.")
        carried = {k: v for k, v in vars(self).items() if k in ("_preparation", "metadata_")}
        was_affinities = self.diagnostics_["affinity"] == "precomputed"
        source, rows = self._begin_fit(X, sample_weight), before.network.rows
        if names is not None:
            place = {node: at for at, node in enumerate(self.nodes_)}
            rows = np.array([place.get(names[row], -1) for row in rows])
        if (known := lasting_knowledge(before)) and before.constraints:
            known = replace(known, rows=rows[before.constraints.nodes])
            if known.rows.min() < 0:
                raise InputError(DATA, " lacks a node whose label or links were given to the fit.")
        self._is_given_graph = was_affinities
        self._fit_source(replace(source, known=known))
        self.__dict__.update(carried)
        homes = np.append(self._training_anchors("partial_fit"), -1)[rows]
        with self._working():
            succession = self._succession(before, homes, self._model)
        self._keep(succession.model)
        self._relabel()
        self._keep_candidates(self.candidates_)
        return succession

    def _succession(self, before: Model, homes: Indices, fresh: Model) -> Succession:
        counts = self._counts(len(fresh.labels))
        return Succession.of(before, homes, fresh, counts, self.min_cluster_size or 0)


def _carried(model: Model, homes: Callable[[Network], Indices]) -> Knowledge | None:
    """What steered the model, for a network in which its nodes have those `homes`."""
    if (constraints := model.constraints) is None or (known := lasting_knowledge(model)) is None:
        return None
    return replace(known, locate=lambda network: homes(network)[constraints.nodes])
