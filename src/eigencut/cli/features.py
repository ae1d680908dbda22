"""From what was read to what an estimator takes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from eigencut.tables.dataset import Annotated, ColumnOptions, Dataset, Matrix, ReadOptions, Table
from eigencut.tables.names import counted

if TYPE_CHECKING:
    from eigencut.tables.columns import Column
    from eigencut.tables.preparation import Preparation

# The key, within a saved model's metadata, of how its input was prepared.
_RECIPE = "command_line"


@dataclass(frozen=True)
class Features:
    values: Any
    is_graph: bool = False
    notes: tuple[str, ...] = ()
    # The rest is for tables, or for AnnData.
    columns: list[Column] = field(default_factory=list)
    preparation: Preparation | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    n_incomplete_rows: int = 0
    decimals: dict[str, str | None] = field(default_factory=dict)
    representation: str | None = None
    genes: Any = None

    def metadata(self) -> dict[str, Any]:
        """What `repeat_features` needs to treat new rows like these."""
        recipe = {
            "preparation": self.preparation and self.preparation.to_metadata(),
            "decimals": self.decimals,
            "representation": self.representation,
            "genes": self.genes,
        }
        return {_RECIPE: recipe}


def learn_features(dataset: Dataset, options: ColumnOptions) -> Features:
    if options.use_rep and not isinstance(dataset, Annotated):
        raise ValueError("--use-rep is for .h5ad files.")
    if isinstance(dataset, Table):
        from eigencut.tables.preparation import Preparation
        from eigencut.tables.roles import select_columns

        selection = select_columns(dataset, options)
        preparation = Preparation.learn(selection.used, options.scale)
        features = _encoded(dataset, preparation, selection.used)
        decimals = {dataset.separator: dataset.decimal}
        return replace(features, left_out=selection.left_out, decimals=decimals)
    is_edge_list = isinstance(dataset, Matrix) and "node" in dataset.identity
    if options.exclude or options.text or options.scale or (options.columns and not is_edge_list):
        raise ValueError("--columns, --exclude, --text and --scale are for tables of rows.")
    if isinstance(dataset, Annotated):
        return _from_cells(dataset.adata, options.use_rep)
    return Features(dataset.values, dataset.is_graph)


def reading_like(model: Any, options: ReadOptions) -> ReadOptions:
    """Options under which a few new rows are read as the model's own file was."""
    return replace(options, usual_decimals=_recipe(model).get("decimals", {}))


def repeat_features(dataset: Dataset, model: Any) -> Features:
    if getattr(model, "affinity", None) == "precomputed":
        raise ValueError(
            "This model was fitted on a graph, so it has no columns to match new rows by. "
            "Cluster the enlarged graph instead or, for .h5ad, fit with --use-rep."
        )
    recipe = _recipe(model)
    if recipe.get("preparation"):
        if not isinstance(dataset, Table):
            raise ValueError("This model was fitted on a table, and needs one with its columns.")
        from eigencut.tables.preparation import Preparation

        preparation = Preparation.from_metadata(recipe["preparation"])
        return _encoded(dataset, preparation, preparation.read_columns(dataset))
    if isinstance(dataset, Annotated):
        features = _from_cells(dataset.adata, recipe.get("representation") or "X")
        if recipe.get("genes") is not None and list(recipe["genes"]) != list(features.genes):
            raise ValueError("The file must have the model's genes, in the same order.")
        return features
    if isinstance(dataset, Table):
        from eigencut.tables.table_features import unprepared_features

        return Features(unprepared_features(dataset, model))
    if "label" in dataset.identity:
        # A LIBSVM file does not state its width, and features that the model never saw are void.
        dataset.values.resize(dataset.values.shape[0], model.n_features_in_)
    return Features(dataset.values)


def _recipe(model: Any) -> dict[str, Any]:
    """Empty for a model that was saved from Python."""
    return model.metadata_.get(_RECIPE, {}) if isinstance(model.metadata_, dict) else {}


def _encoded(table: Table, preparation: Preparation, columns: list[Column]) -> Features:
    from eigencut.tables.preparation import count_incomplete_rows
    from eigencut.tables.table_features import all_features

    notes, n_incomplete = preparation.describe(), count_incomplete_rows(columns)
    if n_incomplete:
        notes.append(
            f"Kept {counted(n_incomplete, 'row')} with empty cells. "
            "A missing number counts as its column's median, and a missing category as none."
        )
    return Features(
        all_features(table, preparation.prepare, preparation.encode(columns)),
        notes=tuple(notes),
        columns=columns,
        preparation=preparation,
        n_incomplete_rows=n_incomplete,
    )


def _from_cells(adata: Any, use_rep: str | None) -> Features:
    from eigencut.tl import find_source

    source = find_source(adata, use_rep=use_rep)
    genes = adata.var_names.to_numpy(dtype=str) if source.key == "X" else None
    notes = (f"Used {source.name}.",)
    return Features(source.values, source.is_graph, notes, representation=source.key, genes=genes)
