"""Labelled data: the files under data/, and generators for the large workloads."""

import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer

# The folder of labelled data; measure.py sets it for the processes that it starts.
DATA_VARIABLE = "EIGENCUT_DATA"


def load(path):
    """Return (X, y). X is tf-idf for folder sparse/, and a frame for mixed/. y is -1 for noise."""
    path = Path(path)
    if path.parent.name == "mixed":
        import pandas as pd

        table = pd.read_csv(path)
        return table.drop(columns="label"), pd.factorize(table["label"])[0]
    with np.load(path) as file:
        y = file["y"].astype(int)
        if "X" in file:
            return file["X"].astype(np.float32), y
        parts = file["data"].astype(np.float32), file["indices"], file["indptr"]
        X = sp.csr_matrix(parts, shape=tuple(file["shape"]))
    if path.parent.name == "sparse":
        X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
    return X, y


def rings(n, rng):
    """Three nested noisy rings in the plane, holding 20%, 30% and 50% of the rows."""
    y = rng.choice(3, n, p=[0.2, 0.3, 0.5]).astype(np.int8)
    angle = rng.random(n, dtype=np.float32) * np.float32(2 * np.pi)
    radius = 1 + y + np.float32(0.13) * rng.standard_normal(n, dtype=np.float32)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y


def embeddings(n, rng, k=50, width=384):
    """Unit vectors on k curved sheets of unequal size that share one 48-d subspace."""
    share = 1 / np.arange(3, k + 3)
    y = rng.choice(k, n, p=share / share.sum())
    basis = np.linalg.qr(rng.standard_normal((width, 48)))[0].T.astype(np.float32)
    X = np.empty((n, width), np.float32)
    for cluster in range(k):
        centre, bend = rng.standard_normal(48), rng.standard_normal((6, 24))
        phase, lift = rng.uniform(0, 2 * np.pi, 24), rng.standard_normal((24, 48))
        members = np.flatnonzero(y == cluster)
        for rows in np.array_split(members, len(members) // 20_000 + 1):
            sheet = np.cos(rng.uniform(-1, 1, (len(rows), 6)) @ bend + phase) @ lift
            block = (0.5 * centre + 0.3 * sheet).astype(np.float32) @ basis
            block += np.float32(0.35) * rng.standard_normal(block.shape, dtype=np.float32)
            X[rows] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return X, y


def digits(n, rng):
    """MNIST images drawn with replacement, each moved by up to one pixel and dimmed."""
    images, labels = load(Path(os.environ.get(DATA_VARIABLE, "data")) / "real" / "mnist.npz")
    images = images.reshape(-1, 28, 28)
    source = rng.integers(len(images), size=n)
    X = np.empty((n, 784), np.float32)
    for start in range(0, n, 1000):
        block = np.roll(images[source[start : start + 1000]], rng.integers(-1, 2, 2), (1, 2))
        gain = rng.uniform(0.85, 1, (len(block), 1)).astype(np.float32)
        X[start : start + 1000] = block.reshape(-1, 784) * gain
    return X, labels[source]


def communities(n, rng, k=20):
    """A graph with k planted groups, heavy-tailed degrees (mean 20), 30% of edges random."""
    y = np.sort(rng.integers(k, size=n))
    weight = np.cumsum(np.minimum(1 + rng.pareto(2.5, n), 100))
    top = weight[np.searchsorted(y, np.arange(k), side="right") - 1]
    bottom = np.concatenate([[0], top[:-1]])
    source = np.searchsorted(weight, np.sort(rng.uniform(0, weight[-1], 10 * n)))
    group = np.where(rng.random(10 * n) < 0.7, y[source], rng.integers(k, size=10 * n))
    target = np.searchsorted(weight, rng.uniform(bottom[group], top[group]))
    name = rng.permutation(n).astype(np.int32)
    keep = source != target
    ends = name[source[keep]], name[target[keep]]
    A = sp.csr_matrix((np.ones(keep.sum(), np.float32), ends), shape=(n, n))
    return (A + A.T).tocsr(), y[np.argsort(name)]


GENERATORS = {f.__name__: f for f in (rings, embeddings, digits, communities)}


def make(spec, seed=0):
    """Return (X, y, is_graph) for 'GENERATOR:ROWS' or for the path of a data file."""
    name, _, rows = spec.partition(":")
    if name in GENERATORS:
        X, y = GENERATORS[name](int(float(rows)), np.random.default_rng(seed))
        return X, y, name == "communities"
    return *load(spec), Path(spec).parent.name == "graphs"
