"""Reading the number of clusters from where the Laplacian's eigenvalues jump."""

from typing import Any

import numpy as np

from eigencut.compute.types import Array

# An eye on the scatter plot cannot tell eigenvalues from zero below this share of the largest.
UNSEEN = 1e-3


def jumps(values: Array, counts: range) -> list[dict[str, Any]]:
    """Score each of `counts` by the ratio of the next eigenvalue to its last one, best first.

    The first eigenvalue is always zero, so one cluster is the answer only when no other can be.
    """
    tried = np.arange(max(counts[0], 2), min(counts[-1], len(values) - 1) + 1)
    if len(tried) == 0:
        return [{"n_clusters": int(counts[0]), "score": 1.0}]
    seen = np.log(values + UNSEEN * values[tried[-1]] + np.finfo(np.float32).eps)
    scores = seen[tried] - seen[tried - 1]
    scores = scores / scores.sum() if scores.any() else np.full(len(tried), 1 / len(tried))
    order = np.argsort(-scores, kind="stable")
    return [{"n_clusters": int(tried[i]), "score": float(scores[i])} for i in order]
