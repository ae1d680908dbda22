"""Generated files of each kind that the command line takes, and the commands to time on them."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from sweep_inputs import make

K = 5
KNOWN_ROWS = 15
WORDS_A_TEXT = 30


def known(y):
    return np.where(np.arange(len(y)) < KNOWN_ROWS, y, -1)


def customers(n_rows):
    """Six measures, a category that follows the groups, one that does not, and an outcome."""
    (X, y), rng = make("float64", n_rows, 6, K), np.random.default_rng(1)
    plans = np.where(rng.random(n_rows) < 0.8, y, rng.integers(K, size=n_rows))
    names = ["spend", "visits", "tenure", "balance", "returns", "rating"]
    return pl.DataFrame(X.round(2), schema=names).with_columns(
        plan=pl.Series(["basic", "plus", "family", "student", "business"])[plans],
        region=pl.Series(["north", "south", "east", "west"])[rng.integers(4, size=n_rows)],
        churned=rng.random(n_rows) < 0.1 * (1 + y),
        team=known(y),
    )


def tickets(n_rows):
    (X, y), rng = make("text", n_rows, 20_000, K), np.random.default_rng(1)
    vocabulary = pl.Series(["".join(word) for word in rng.choice([*"aeioubdkmrst"], (20_000, 7))])
    drawn = rng.integers(X.indptr[:-1, None], X.indptr[1:, None], (n_rows, WORDS_A_TEXT))
    words = vocabulary[X.indices[drawn.ravel()]].reshape(drawn.shape)
    return pl.DataFrame({"body": words.arr.join(" "), "team": known(y)})


def edges(n_rows):
    links = sp.triu(make("graph", n_rows, 0, K)[0]).tocoo()
    return pl.DataFrame({"source": links.row, "target": links.col})


def cells_with_components(n_rows):
    X, y = make("float32", n_rows, 50, K)
    obs = pd.DataFrame({"team": known(y)}, [f"cell{row}" for row in range(n_rows)])
    return anndata.AnnData(obs=obs, obsm={"X_pca": X})


# For each file: how it is written, the options that read it, and the commands that do not apply.
FILES = {
    "customers.csv": (lambda n, path: customers(n).write_csv(path), [], []),
    "customers.parquet": (lambda n, path: customers(n).write_parquet(path), [], []),
    "tickets.csv": (lambda n, path: tickets(n).write_csv(path), ["--text", "body"], ["Describe"]),
    "points.npy": (
        lambda n, path: np.save(path, make("float32", n, 20, K)[0]),
        [],
        ["Known", "Describe"],
    ),
    "cells.h5ad": (lambda n, path: cells_with_components(n).write_h5ad(path), [], ["Describe"]),
    "edges.csv": (
        lambda n, path: edges(n).write_csv(path),
        ["--graph"],
        ["Known", "Describe", "Predict"],
    ),
}


def commands_on(path, options):
    """The arguments of each command, by name. The first saves the model that the last two use."""
    model, report = path.with_name("model.eigencut"), path.with_name("report.html")
    written = ["-o", path.with_stem("out").with_suffix(path.suffix.replace("npy", "parquet"))]
    written += ["--force", "--json"]
    has_team = path.stem in ("customers", "tickets")
    cluster = ["cluster", path, *options, *written]
    automatic = cluster + ["--exclude", "team"] * has_team
    given = [*automatic, "-k", K]
    commands = {
        "Cluster": [*given, "--save-model", model],
        "Levels": [*automatic, "--levels", 3],
        "Outliers": [*given, "--outliers"],
        "Least size": [*given, "--min-cluster-size", 20],
        "Known": [*cluster, "-k", K, "--known", "team"],
        "Describe": [*given, "--describe", "churned", "--weight", "spend=2"],
        "Probability": [*given, "--score", "probability"],
        "Outlier score": [*given, "--score", "outlier_score"],
        "Report": [*given, "--report", report],
        "Predict": ["predict", model, path, *written],
        "Update": ["update", model, path, *written, "--save-model", model.with_stem("updated")],
    }
    return {name: list(map(str, arguments)) for name, arguments in commands.items()}
