"""Reading the number of clusters from where the Laplacian's eigenvalues jump."""

from typing import Any

import numpy as np

from eigencut.compute.types import Floats
from eigencut.eigen.multilevel import NULL


def has_more_parts(values: Floats, count: int) -> bool:
    """Whether the graph falls into more than `count` parts: each has an eigenvalue of zero."""
    return bool(np.count_nonzero(values < NULL) > count)


def jumps(values: Floats, counts: range) -> list[dict[str, Any]]:
    """Score each of `counts` by the ratio of the next eigenvalue to its last one, best first.

    The first eigenvalue is always zero, so one cluster is the answer only when no other can be.
    """
    tried = np.arange(max(counts[0], 2), min(counts[-1], len(values) - 1) + 1)
    if len(tried) == 0:
        return [{"n_clusters": int(counts[0]), "score": 1.0}]
    if has_more_parts(values, counts[-1]):  # the jump lies beyond, and ratios here are rounding
        return [{"n_clusters": int(counts[-1]), "score": 1.0}]
    seen = np.log(values + NULL)
    scores = seen[tried] - seen[tried - 1]
    scores = scores / scores.sum() if scores.any() else np.full(len(tried), 1 / len(tried))
    order = np.argsort(-scores, kind="stable")
    return [{"n_clusters": int(tried[i]), "score": float(scores[i])} for i in order]
