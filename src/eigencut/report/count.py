"""How the number of clusters was come by."""

from typing import Any

_ALTERNATIVES_SHOWN = 3


def choice_of_k(model: Any) -> str:
    k = model.n_clusters_
    if model.n_clusters != "auto":
        return f"k = {k}, as asked."
    ranked = [str(each["n_clusters"]) for each in model.candidates_]
    others = [other for other in ranked if other != str(k)][:_ALTERNATIVES_SHOWN]
    return f"Chose k = {k}" + (f"; next best: {', '.join(others)}." if others else ".")
