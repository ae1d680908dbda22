"""Tables whose groups are plain to see."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from eigencut import TableClustering


def measurements(rng):
    y = rng.integers(3, size=450)
    centres = np.array([[0, 0, 0, 0, 0], [4, 4, 4, 0, 0], [0, 0, 4, 4, 4]])
    names = ["length", "mass", "speed", "heat", "noise"]
    return pd.DataFrame(centres[y] + rng.normal(size=(len(y), 5)), columns=names), y


def unrelated_flags(rng):
    table, y = measurements(rng)
    return table.assign(member=rng.integers(2, size=len(y)), app=rng.random(len(y)) < 0.25), y


def unrelated_small_count(rng):
    table, y = measurements(rng)
    return table.assign(children=rng.integers(4, size=len(y))), y


def groups_in_the_categories(rng, spellings=("a", "b", "c")):
    y = rng.integers(3, size=450)
    table = pd.DataFrame({"age": rng.integers(18, 80, 450), "salary": rng.normal(4e4, 9e3, 450)})
    for name in ("plan", "channel", "device", "region", "tier", "payment"):
        answers = np.where(rng.random(450) < 0.85, y, rng.integers(3, size=450))
        table[name] = rng.permutation(spellings)[answers]
    return table, y


def groups_in_the_codes(rng):
    return groups_in_the_categories(rng, (1, 2, 3))


def survey_answers_as_words(rng):
    y = np.repeat(np.arange(3), [120, 90, 70])
    answers = np.rint(rng.integers(1, 4, (3, 30))[y] + rng.normal(0, 0.7, (len(y), 30))).clip(0, 4)
    words = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])
    return pd.DataFrame(words[answers.astype(int)]).add_prefix("Q"), y


def one_wild_cell(rng):
    y = rng.integers(3, size=750)
    dose = 1 + 3 * y + rng.normal(0, 0.4, 750)
    dose[5] = -999
    return pd.DataFrame({"dose": dose, "weight": rng.normal(50, 10, 750)}), y


def heavy_tailed_money(rng):
    y = rng.permutation(np.repeat(np.arange(3), [300, 150, 50]))
    logs = np.array([[3, 3, 6, 3], [6, 3, 3, 6], [8, 8, 6, 3]])[y] + rng.normal(0, 0.7, (500, 4))
    return pd.DataFrame(np.exp(logs), columns=["food", "home", "travel", "fuel"]), y


def towns_along_a_parallel(rng):
    y = rng.integers(4, size=240)
    east = np.array([12, 13, 16.3, 18.3])[y] + rng.normal(0, 0.03, 240)
    return pd.DataFrame({"latitude": rng.normal(57.7, 0.02, 240), "longitude": east}), y


def sorted_by_price(rng):
    y = np.arange(200) // 100
    price = np.sort(rng.choice(20_000, 200, replace=False) + 100_000 + 300_000 * y)
    return pd.DataFrame({"price": price, "age": rng.normal(30, 5, 200)}), y


def words_with_combining_marks(rng):
    topics = ["बिल्ली कुत्ता पक्षी मछली घोड़ा", "बैंक पैसा शेयर बाज़ार निवेश", "क्रिकेट खेल खिलाड़ी जीत मैदान"]
    y = rng.integers(3, size=300)
    return pd.DataFrame({"body": [" ".join(rng.choice(topics[t].split(), 6)) for t in y]}), y


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "case",
    [
        unrelated_flags,
        unrelated_small_count,
        groups_in_the_categories,
        groups_in_the_codes,
        survey_answers_as_words,
        one_wild_cell,
        heavy_tailed_money,
        towns_along_a_parallel,
        sorted_by_price,
        words_with_combining_marks,
    ],
)
def test_the_groups_are_found(case, seed):
    table, y = case(np.random.default_rng(seed))
    labels = TableClustering(int(y.max()) + 1, random_state=0).fit_predict(table)
    assert adjusted_rand_score(y, labels) > 0.9


@pytest.mark.parametrize("n_numbers", [0, 2])
def test_a_flags_spelling_changes_nothing(n_numbers):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=300)
    flags = pd.DataFrame(rng.random((300, 18)) < rng.uniform(0.1, 0.9, (3, 18))[y]).add_prefix("Q")
    gaps = rng.random(flags.shape) < 0.05
    numbers = pd.DataFrame(rng.normal(y[:, None], 1, (300, n_numbers))).add_prefix("size")
    tables = [
        flags.map(spell).mask(gaps).join(numbers)
        for spell in (int, bool, lambda flag: "Yes" if flag else "no")
    ]
    first, *others = (TableClustering(3, random_state=0).fit(table) for table in tables)
    for model, table in zip(others, tables[1:], strict=True):
        assert_array_equal(model.labels_, first.labels_)
        assert_array_equal(first.predict(table), first.labels_)
        pd.testing.assert_frame_equal(model.profile_, first.profile_)


def test_a_code_that_goes_with_the_numbers_is_not_given_back_as_the_clusters():
    rng = np.random.default_rng(0)
    table, y = measurements(rng)
    table["channel"] = 1 + ((y == 0) ^ (rng.random(len(y)) < 0.15))
    model = TableClustering(3, random_state=0).fit(table)
    assert "bear them out" in model.columns_["channel"]
    assert adjusted_rand_score(y, model.labels_) > 0.95


def test_a_weight_overrules_the_data():
    table, y = unrelated_flags(np.random.default_rng(0))
    model = TableClustering(2, weights={"Member": 10}, random_state=0).fit(table)
    assert adjusted_rand_score(table["member"], model.labels_) == 1
    assert "weight 10" in model.columns_["member"]
    model = TableClustering(2, weights={"heat,noise,speed": 0}, random_state=0).fit(table)
    assert adjusted_rand_score(y == 1, model.labels_) > 0.95
