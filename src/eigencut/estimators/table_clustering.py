"""A clusterer behind the preparation of a table's columns.

Whatever needs Polars is imported on use, so that a model file opens without the extras.
"""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import ClusterMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from eigencut.compute.extras import needs_extra
from eigencut.estimators import checks
from eigencut.estimators.clusterer import Clusterer
from eigencut.estimators.clustering import SpectralClustering
from eigencut.estimators.table_description import DescribedTable
from eigencut.model.schema import write_model
from eigencut.tables.dataset import ColumnOptions

if TYPE_CHECKING:
    from eigencut.tables.prepared import PreparedTable

_LISTS = ("columns", "exclude", "text", "describe")
# Every other parameter but `clusterer` is handed to the clusterer under its own name.
_COLUMN_OPTIONS = (*_LISTS, "weights", "scale")


class TableClustering(ClusterMixin, TransformerMixin, DescribedTable):
    """Clusters of a pandas or Polars frame of numbers, categories, flags, text and embeddings.

    It has the methods and fitted attributes of `SpectralClustering`, and they take frames. Later
    frames need the columns that were clustered on, in any order.

    Parameters
    ----------
    n_clusters : int or "auto"
    columns, exclude : str or list of str
        The only columns to cluster on, or some to leave out. Ids and dates are left out anyway.
    text : str or list of str
        Columns to cluster by their words. Add others with `columns`.
    describe : str or list of str
        Columns that are profiled, but not clustered on.
    weights : dict
        How much a column counts, where one number counts 1. It overrules what the data says.
    scale : bool or None
        Whether to scale numbers. None does unless they share a unit, as pixels do.
    min_clusters, max_clusters, min_cluster_size, outliers, metric, device, n_jobs, random_state,
    verbose
        As for `SpectralClustering`. Any that is not at its default overrules `clusterer`'s.
    clusterer : an Eigencut clusterer or None
        What clusters the prepared rows. None is `SpectralClustering()`.

    Attributes
    ----------
    profile_ : DataFrame
        The clusters side by side, in the table's own units.
    summary_ : list of dict
        Each cluster's size, name, traits, keywords and typical rows.
    columns_ : dict
        What was done to each column.
    clusterer_ : the fitted clusterer

    Examples
    --------
    >>> import polars as pl
    >>> frame = pl.DataFrame({"spend": [9.5, 11, 10, 480, 510, 495], "plan": list("aaabbb")})
    >>> model = TableClustering(2, describe="plan", random_state=0).fit(frame)
    >>> sorted(cluster["name"] for cluster in model.summary_)
    ['high spend', 'low spend']
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        text: str | Sequence[str] | None = None,
        describe: str | Sequence[str] | None = None,
        weights: Mapping[str, float] | None = None,
        scale: bool | None = None,
        min_clusters: int = 1,
        max_clusters: int | None = None,
        min_cluster_size: int | None = None,
        outliers: bool = False,
        metric: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        clusterer: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.exclude = exclude
        self.text = text
        self.describe = describe
        self.weights = weights
        self.scale = scale
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.clusterer = clusterer

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any) -> Self:
        """Prepare and cluster the rows of X. The rest is as for the clusterer's `fit`.

        `known_labels` may also name a column, which is then not clustered on.
        """
        return self._start("fit", X, sample_weight, **options)

    def _start(self, method: str, X: Any, sample_weight: Any, **options: Any) -> Self:
        with needs_extra("cli", "TableClustering"):
            from eigencut.tables.frames import is_pandas, table_of
            from eigencut.tables.known import labelled_rows
            from eigencut.tables.prepared import PreparedTable

        clusterer, prepared = self._new_clusterer(), X
        known = given if isinstance(given := options.get("known_labels"), str) else None
        if not isinstance(X, PreparedTable):
            prepared = PreparedTable.learn(
                table_of(X), replace(self._column_options(), known=known)
            )
        table = prepared.table
        if known is not None:
            options["known_labels"] = labelled_rows(table, known)
        weights = checks.as_weights(sample_weight, table.n_rows)
        getattr(clusterer, method)(prepared.values, sample_weight=weights, **options)
        self._recipe = {
            "preparation": prepared.preparation.to_saved(),
            "decimals": {table.separator: table.decimal},
            "options": {name: _plain(getattr(self, name)) for name in _COLUMN_OPTIONS},
            "columns": prepared.fates(),
            "notes": prepared.notes(),
            "pandas": is_pandas(X),
        }
        self._sample = prepared.sample(clusterer.labels_, weights)
        self._keep(clusterer)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows of X, prepared as the first were. `labels_` and the profile are of these."""
        if not self.__sklearn_is_fitted__():
            return self._start("partial_fit", X, sample_weight)
        prepared = self._prepared(X)
        weights = checks.as_weights(sample_weight, prepared.table.n_rows)
        # A copy of this estimator may share the clusterer.
        clusterer = copy.copy(self.clusterer_)
        self._keep(clusterer.partial_fit(self._features(prepared), sample_weight=weights))
        self._sample = prepared.sample(clusterer.labels_, weights)
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's cluster. It warns of a column that has moved far since the fit."""
        return self._on_rows("predict", X)

    def confidence(self, X: Any) -> Any:
        """Return a score from 0 to 1 for each row's label: low on boundaries and far from data."""
        return self._on_rows("confidence", X)

    def predict_proba(self, X: Any, *, sparse: bool = False) -> Any:
        """Return rows by clusters: the probability of each."""
        return self._on_rows("predict_proba", X, sparse=sparse)

    def outlier_score(self, X: Any) -> Any:
        """Return how far each row is from the training rows. An ordinary one scores about 1."""
        return self._on_rows("outlier_score", X)

    def transform(self, X: Any) -> Any:
        """Return each row's place in the spectral embedding."""
        return self._on_rows("transform", X)

    def recut(self, n_clusters: int) -> Self:
        """Return a new fitted estimator with `n_clusters` clusters, which nest in these."""
        return self._derived("recut", n_clusters)

    def suggest(self, n: int) -> Any:
        """Return the `n` training rows whose labels would help most, best first."""
        check_is_fitted(self)
        return self.clusterer_.suggest(n)

    def split(self, cluster: int) -> Self:
        """Return a new fitted estimator in which `cluster` is two, and the others are whole."""
        return self._derived("split", cluster)

    def merge(self, clusters: Iterable[int]) -> Self:
        """Return a new fitted estimator in which two or more `clusters` are one."""
        return self._derived("merge", clusters)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of `transform`'s columns."""
        check_is_fitted(self)
        return self.clusterer_.get_feature_names_out()

    def save(self, path: str | os.PathLike[str], *, metadata: Any = None) -> None:
        """Write the model to one file, for `eigencut.load` and for `eigencut predict`."""
        check_is_fitted(self)
        recipe = self._recipe | {"profile": self._profile and self._profile.to_saved()}
        write_model(path, replace(self.clusterer_._to_saved(metadata), preparation=recipe))

    @property
    def feature_names_in_(self) -> Any:
        return np.array(list(self.columns_), object)

    @property
    def n_features_in_(self) -> int:
        return len(self.columns_)

    def __getattr__(self, name: str) -> Any:
        """The clusterer's fitted attributes are this estimator's too."""
        if isinstance(getattr(type(self), name, None), property):
            return object.__getattribute__(self, name)  # for the property's own error
        if name.endswith("_") and not name.startswith("_") and "clusterer_" in vars(self):
            return getattr(self.clusterer_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        fitted = dir(self.clusterer_) if "clusterer_" in vars(self) else []
        return sorted({*super().__dir__(), *(name for name in fitted if name.endswith("_"))})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    @classmethod
    def _around(cls, clusterer: Any) -> Self:
        """A loaded clusterer, with the preparation that its file held."""
        recipe, clusterer._preparation = clusterer._preparation, None
        own, inner = cls().get_params(), clusterer.get_params()
        shared = {name: value for name, value in inner.items() if name in own}
        model = cls(**shared, **recipe.get("options", {}), clusterer=clone(clusterer))
        model._recipe, model.clusterer_ = recipe, clusterer
        return model

    def _new_clusterer(self) -> Any:
        template = SpectralClustering() if self.clusterer is None else self.clusterer
        if not isinstance(template, Clusterer):
            raise ValueError(f"clusterer must be one of Eigencut's, or None. Got {template!r}.")
        defaults, own = TableClustering().get_params(), self.get_params(deep=False)
        given = {
            name: value
            for name, value in own.items()
            if name not in (*_COLUMN_OPTIONS, "clusterer") and value != defaults[name]
        }
        return clone(template).set_params(**given)

    def _column_options(self) -> ColumnOptions:
        checks.check_choice("scale", self.scale, [True, False, None])
        if not isinstance(self.weights, Mapping | None):
            raise ValueError(f"weights must be a dict by column, or None. Got {self.weights!r}.")
        lists: dict[str, Any] = {name: _names(getattr(self, name)) for name in _LISTS}
        return ColumnOptions(**lists, scale=self.scale, weights=_plain(self.weights) or {})

    def _keep(self, clusterer: Any) -> None:
        """Take on new clusters of the same rows."""
        self.clusterer_ = clusterer
        self._recipe = self._recipe | {"profile": None}
        self.__dict__.pop("_profile", None)

    def _on_rows(self, method: str, X: Any, **options: Any) -> Any:
        """Call a method of the clusterer that takes rows."""
        features = self._features(X)
        with config_context(transform_output="default"):
            return getattr(self.clusterer_, method)(features, **options)

    def _derived(self, method: str, *arguments: Any, **options: Any) -> Self:
        """Call a method of the clusterer that returns a new fitted one."""
        check_is_fitted(self)
        other = copy.copy(self)
        other._keep(getattr(self.clusterer_, method)(*arguments, **options))
        other.n_clusters = other.clusterer_.n_clusters
        return other

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        if "columns" not in self._recipe and not (hasattr(X, "columns") or hasattr(X, "table")):
            return X  # a file of version 1 does not list its table's columns, and took features
        prepared = self._prepared(X)
        for sentence in prepared.drift:
            warnings.warn(sentence, UserWarning, stacklevel=4)
        return prepared.values

    def _prepared(self, X: Any) -> PreparedTable:
        with needs_extra("cli", "TableClustering"):
            from eigencut.tables.frames import table_of
            from eigencut.tables.prepared import PreparedTable

        if isinstance(X, PreparedTable):
            return X
        return PreparedTable.repeat(table_of(X, list(self.columns_)), self._preparation)


def _names(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return (
        tuple(map(str, given))
        if np.iterable(given) and not isinstance(given, str)
        else (f"{given}",)
    )


def _plain(option: Any) -> Any:
    """As JSON values, with names as text."""
    if isinstance(option, Mapping):
        return {str(name): value for name, value in option.items()}
    return list(_names(option)) if np.iterable(option) and not isinstance(option, str) else option
