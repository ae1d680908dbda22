"""Known labels and pairs, and the rows worth labelling next."""

import itertools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from engine_inputs import agreement, blobs, communities, documents, same
from sklearn.datasets import load_digits

import eigencut
from eigencut import SpectralClustering, TableClustering

# Four groups, of which the caller pairs the far ones.
SQUARE, CORNER = blobs([100] * 4, [[0, 0], [12, 0], [0, 40], [12, 40]])
KINDS = {
    "points": (SQUARE, CORNER, {}),
    "condensed": (*blobs([4000] * 4, [[0, 0], [12, 0], [0, 40], [12, 40]]), {}),
    "kernel": (SQUARE, CORNER, {"affinity": "rbf"}),
    "sparse": (*documents([80] * 4, 1200), {}),
    "graph": (*communities([60] * 4, 0.3, 0.005), {"affinity": "precomputed"}),
}


def some_of(y, each=3, seed=0):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(np.flatnonzero(y == c))[:each] for c in np.unique(y)])


def known(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y, -1)


def model(count, **options):
    return SpectralClustering(count, random_state=0, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_known_labels_choose_the_grouping(kind, tmp_path):
    X, y, options = KINDS[kind]
    wanted, rows = np.array([5, 9, 9, 5])[y], some_of(y)
    model(2, **options).fit(X, known_labels=known(wanted, rows)).save(tmp_path / "model")
    fitted = eigencut.load(tmp_path / "model")
    assert agreement(wanted, fitted.labels_) > 0.95
    assert np.array_equal(fitted.predict(X), fitted.labels_)
    assert [fitted.known_classes_[one] for one in fitted.labels_[rows]] == wanted[rows].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_pairs_choose_the_grouping(kind):
    X, y, options = KINDS[kind]
    wanted, pairs = y % 3 > 0, np.array(list(itertools.combinations(some_of(y), 2)))
    agree = wanted[pairs[:, 0]] == wanted[pairs[:, 1]]
    fitted = model(2, **options).fit(X, must_link=pairs[agree], cannot_link=pairs[~agree])
    assert agreement(wanted, fitted.labels_) > 0.95 and fitted.known_classes_ == {}


@pytest.mark.parametrize("count", [4, "auto"])
@pytest.mark.parametrize("kind", KINDS)
def test_classes_that_nobody_labelled_are_clusters(kind, count):
    X, y, options = KINDS[kind]
    fitted = model(count, **options).fit(X, known_labels=known(y, some_of(y)[:6]))
    assert agreement(y, fitted.labels_) > 0.95
    assert sorted(fitted.known_classes_.values()) == [0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_every_constraint_holds_however_unnatural(seed):
    rng = np.random.default_rng(seed)
    X, _, options = KINDS[rng.choice(list(KINDS))]
    count = int(rng.integers(2, 7))
    hidden = rng.integers(count, size=X.shape[0])
    pairs = rng.integers(rng.choice([30, X.shape[0]]), size=(rng.integers(1, 60), 2))
    agree = hidden[pairs[:, 0]] == hidden[pairs[:, 1]]
    labels = known(hidden, rng.integers(X.shape[0], size=rng.integers(9)))
    fitted = model(count if seed % 3 else "auto", **options)
    found = fitted.fit_predict(
        X, known_labels=labels, must_link=pairs[agree], cannot_link=pairs[~agree]
    )
    assert np.array_equal(found[pairs[:, 0]] == found[pairs[:, 1]], agree)
    assert same(found[labels >= 0], labels[labels >= 0])
    assert len(set(found)) == (count if seed % 3 else fitted.n_clusters_)
    assert np.array_equal(fitted.predict(X), found)


@pytest.mark.parametrize("form", ["array", "file", "dask"])
def test_known_rows_outlast_sampling(form, tmp_path):
    X, y = blobs([150_000, 150_000])
    labels = known(y, some_of(y, 30))
    labels[[7, 8]] = 1  # deep inside the other group
    np.save(tmp_path / "rows.npy", X)
    given = {"array": X, "file": tmp_path / "rows.npy", "dask": da.from_array(X, (100_000, 2))}[
        form
    ]
    fitted = model(2).fit(given, known_labels=labels)
    found = np.asarray(fitted.labels_)
    assert same(found[labels >= 0], labels[labels >= 0]) and agreement(found, y) > 0.9
    assert np.array_equal(fitted.predict(X[:20]), found[:20])


@pytest.mark.parametrize("kind", ["NHASC", "GraphLearningClustering", "AutoencoderClustering"])
def test_the_published_methods_are_steered(kind):
    fitted = getattr(eigencut, kind)(2, random_state=0)
    fitted.fit(SQUARE, known_labels=known(CORNER % 2, some_of(CORNER)))
    assert agreement(CORNER % 2, fitted.labels_) > 0.95


@pytest.mark.parametrize("unknown", [None, np.nan, pd.NA, ""])
def test_a_table_takes_classes_by_name(unknown):
    names = np.array(["left", "right"], object)[CORNER % 2]
    labels = pd.Series(np.where(known(CORNER, some_of(CORNER)) >= 0, names, unknown))
    fitted = TableClustering(2, random_state=0).fit(pd.DataFrame(SQUARE), known_labels=labels)
    assert [fitted.known_classes_[cluster] for cluster in fitted.labels_] == names.tolist()
    assert len(fitted.suggest(3)) == 3


def test_the_positional_y_is_still_ignored():
    assert same(model(2).fit(SQUARE, CORNER % 2).labels_, CORNER // 2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"must_link": [(1, 2), (2, 3)], "cannot_link": [(1, 3)]}, "Rows 1 and 3.*1, 2, 3"),
        ({"must_link": [(0, 399)], "known_labels": known(CORNER, [0, 399])}, "Rows 0 and 399"),
        ({"cannot_link": [(4, 4)]}, "Rows 4 and 4"),
        ({"cannot_link": [(10, 11)]}, "Rows 10 and 11.*copies"),
        ({"cannot_link": [(1, 2), (2, 3), (1, 3)]}, "rows 1, 2, 3 apart.*n_clusters=2"),
        ({"known_labels": CORNER + (np.arange(400) == 0)}, "n_clusters=2"),
        ({"known_labels": [0, 1]}, "shape.*400 rows"),
        ({"must_link": [(0, 400)]}, "row 400"),
        ({"must_link": [0, 1]}, "pairs of row numbers"),
        ({"cannot_link": [(0.5, 1)]}, "pairs of row numbers"),
    ],
)
def test_contradictions_name_their_rows(given, message):
    X = SQUARE.copy()
    X[11] = X[10]
    with pytest.raises(ValueError, match=message):
        model(2).fit(X, **given)


def test_a_few_labels_improve_real_clusters():
    X, y = load_digits(return_X_y=True)
    draws = (known(y, some_of(y, 5, seed)) for seed in range(5))
    steered = [agreement(y, model(10).fit_predict(X, known_labels=some)) for some in draws]
    assert np.mean(steered) > agreement(y, model(10).fit(X).labels_) + 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_suggestions_cover_what_is_not_known(kind):
    X, y, options = KINDS[kind]
    assert set(y[model(4, **options).fit(X).suggest(4)]) == {0, 1, 2, 3}
    rows = some_of(y)[:6]
    fitted = model(4, **options).fit(X, known_labels=known(y, rows))
    assert set(y[fitted.suggest(2)]) == {2, 3}
    many = fitted.suggest(150)
    assert len(set(many)) == 150 and not set(many) & set(rows)
