"""How the number of clusters was come by."""

from typing import Any

_ALTERNATIVES_SHOWN = 3


def other_counts(model: Any) -> list[int]:
    """The best counts after the model's own."""
    ranked = [each["n_clusters"] for each in model.candidates_]
    return [count for count in ranked if count != model.n_clusters_][:_ALTERNATIVES_SHOWN]


def finds_no_structure(model: Any) -> bool:
    """Whether one cluster beat every split. A split that won and was too small has a proposal."""
    is_chosen = model.n_clusters == "auto" and "proposal" not in model.diagnostics_
    return is_chosen and model.n_clusters_ == 1 and bool(other_counts(model))


def choice_of_k(model: Any) -> str:
    k, others = model.n_clusters_, ", ".join(map(str, other_counts(model)))
    if model.n_clusters != "auto":
        return f"k = {k}, as asked."
    if finds_no_structure(model):
        return (
            f"The data is no more clustered than chance, so k = 1. Its best splits: k = {others}."
        )
    return f"Chose k = {k}" + (f"; next best: {others}." if others else ".")
