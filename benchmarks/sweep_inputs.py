"""Generated inputs of each kind that an estimator takes."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from workloads import communities

CONTAINERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "tensor": torch.from_numpy,
    "dask": lambda X: da.from_array(X, chunks=(len(X) // 8 + 1, -1)),
}


def blobs(n_rows, n_columns, k, rng):
    """Gaussian clusters that just touch."""
    y = rng.integers(k, size=n_rows)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    X += rng.standard_normal((k, n_columns), np.float32)[y] * np.float32(6 / n_columns**0.4)
    return 100 * X, y


def text(n_rows, n_words, k, rng):
    """Tf-idf of 60 words a row, by Zipf's law. Half of them are ranked in their topic's order."""
    y = rng.integers(k, size=n_rows)
    ranks = (5 * (n_words / 5) ** rng.random((n_rows, 60), np.float32)).astype(np.int32) - 5
    orders = np.array([rng.permutation(n_words) for _ in range(k)], np.int32)
    ranks[:, :30] = orders[y[:, None], ranks[:, :30]]
    parts = np.ones(ranks.size, np.float32), ranks.ravel(), np.arange(n_rows + 1, dtype="i4") * 60
    counts = sp.csr_matrix(parts, (n_rows, n_words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), y


def make(kind, n_rows, n_columns, k):
    """Return (X, y). `kind` is a dtype, a container, "text", "graph" or "copies" of 1,000 rows."""
    rng = np.random.default_rng(0)
    if kind == "text":
        return text(n_rows, n_columns, k, rng)
    if kind == "graph":
        return communities(n_rows, rng, k)
    X, y = blobs(1000 if kind == "copies" else n_rows, n_columns, k, rng)
    if kind == "copies":
        drawn = rng.integers(len(y), size=n_rows)
        return X[drawn], y[drawn]
    return CONTAINERS[kind](X.astype(float)) if kind in CONTAINERS else X.astype(kind), y
