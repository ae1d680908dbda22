"""From what was read to what an estimator takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eigencut.compute.errors import InputError
from eigencut.tables.dataset import Annotated, ColumnOptions, Dataset, Matrix, ReadOptions, Table

if TYPE_CHECKING:
    from eigencut.tables.prepared import PreparedTable


@dataclass(frozen=True)
class Features:
    values: Any
    is_graph: bool = False
    notes: tuple[str, ...] = ()
    table: PreparedTable | None = None
    # What finds the same features of new cells, or the same nodes in an enlarged graph.
    recipe: dict[str, Any] | None = None

    @property
    def input(self) -> Any:
        """What the model's methods take."""
        return replace(self.table, values=self.values) if self.table else self.values


def learn_features(dataset: Dataset, options: ColumnOptions) -> Features:
    if options.use_rep and not isinstance(dataset, Annotated):
        raise ValueError("--use-rep is for .h5ad files.")
    if isinstance(dataset, Table):
        from eigencut.tables.prepared import PreparedTable
        from eigencut.tables.roles import NoUsableColumn

        try:
            table = PreparedTable.learn(dataset, options)
        except NoUsableColumn as error:
            from eigencut.io.edges import could_be_edges

            if not could_be_edges(dataset.cells):
                raise
            raise InputError("If the rows are edges, add --graph. ", *error.parts) from None
        return Features(table.values, table=table)
    is_edge_list = isinstance(dataset, Matrix) and "node" in dataset.identity
    named = options.exclude or options.text or options.describe or options.weights
    if named or options.scale or (options.columns and not is_edge_list):
        raise ValueError(
            "--columns, --exclude, --text, --describe, --weight and --scale are for tables of rows."
        )
    if isinstance(dataset, Annotated):
        return _from_cells(dataset, options.use_rep)
    if not is_edge_list:
        return Features(dataset.values, dataset.is_graph)
    recipe = {"nodes": node_names(dataset), "edge_columns": list(options.columns)}
    return Features(dataset.values, dataset.is_graph, recipe=recipe)


def node_names(dataset: Matrix | Annotated) -> np.ndarray:
    names = dataset.adata.obs_names if isinstance(dataset, Annotated) else dataset.identity["node"]
    return np.asarray(names).astype(str)


def is_of_a_graph(model: Any) -> bool:
    return model.diagnostics_.get("affinity") == "precomputed"


def reading_like(model: Any, options: ReadOptions) -> ReadOptions:
    """Options under which a few new rows are read as the model's own file was."""
    recipe = recipe_of(model)
    return replace(
        options,
        usual_decimals=recipe.get("decimals", {}),
        columns=tuple(recipe.get("edge_columns", ())),
    )


def repeat_features(dataset: Dataset, model: Any) -> Features:
    if is_of_a_graph(model):
        raise ValueError(
            "This model was fitted on a graph, so it has no columns to match new rows by. "
            "Give the enlarged graph to `update` or, for .h5ad, fit with --use-rep."
        )
    recipe = recipe_of(model)
    if recipe.get("preparation"):
        if not isinstance(dataset, Table):
            raise ValueError("This model was fitted on a table, and needs one with its columns.")
        from eigencut.tables.prepared import PreparedTable

        table = PreparedTable.repeat(dataset, model._preparation)
        return Features(table.values, table=table)
    if isinstance(dataset, Annotated):
        features = _from_cells(dataset, recipe.get("representation") or "X")
        if recipe.get("genes") is not None and list(recipe["genes"]) != [*dataset.adata.var_names]:
            raise ValueError("The file must have the model's genes, in the same order.")
        return features
    if isinstance(dataset, Table):
        from eigencut.tables.table_features import unprepared_features

        return Features(unprepared_features(dataset, model))
    if "label" in dataset.identity:
        # A LIBSVM file does not state its width, and features that the model never saw are void.
        dataset.values.resize(dataset.values.shape[0], model.n_features_in_)
    return Features(dataset.values)


def recipe_of(model: Any) -> dict[str, Any]:
    """Empty for a model of an array."""
    return getattr(model, "_recipe", None) or model._preparation or {}


def _from_cells(dataset: Annotated, use_rep: str | None) -> Features:
    from eigencut.tl import find_source

    source = find_source(dataset.adata, use_rep=use_rep)
    genes = dataset.adata.var_names.to_numpy(dtype=str) if source.key == "X" else None
    recipe: dict[str, Any] = {"representation": source.key, "genes": genes}
    if source.is_graph:
        recipe["nodes"] = node_names(dataset)
    return Features(source.values, source.is_graph, (f"Used {source.name}.",), recipe=recipe)
