import datetime

import numpy as np
import polars as pl
import pytest

from eigencut.tables.dataset import ColumnOptions, Table
from eigencut.tables.preparation import Preparation
from eigencut.tables.prepared import PreparedTable
from eigencut.tables.roles import select_columns

N = 40
GROUP = np.arange(N) % 2
NOISE = np.random.default_rng(0).normal(size=(N, 20))
SPEND = 1000 * GROUP + 50 * NOISE[:, 0]
REVIEWS = [
    f"{['the parcel arrived late', 'a lovely soft blanket'][group]} order{row}"
    for row, group in enumerate(GROUP)
]


def table(**columns):
    return Table(pl.DataFrame(columns), decimal=".")


def prepare(source, **options):
    prepared = PreparedTable.learn(source, ColumnOptions(**options))
    return prepared.preparation, prepared.columns, prepared.values


def n_incomplete_rows(source, **options):
    return PreparedTable.learn(source, ColumnOptions(**options)).n_incomplete_rows


def profiles(source, labels, **options):
    prepared = PreparedTable.learn(source, ColumnOptions(**options))
    sample = prepared.sample(labels)
    return sample.profile(prepared.preparation, labels[sample.rows], 2).added_to([{}, {}])


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("CustomerID", GROUP * 7, "an id"),
        ("store", [f"00{group}" for group in GROUP], "an id"),
        ("n", np.arange(N)[::-1] + 100, "an id"),
        ("invoice no", np.arange(N) ** 2, "an id"),
        ("mobile", np.arange(N) ** 2 + 4_900_000_000, "an id"),
        ("email", [f"{row}@example.com" for row in range(N)], "an id"),
        ("joined", [f"{1 + group}/31/2024" for group in GROUP], "a date or time"),
        ("joined", [datetime.date(2024, 1, 1 + group) for group in GROUP], "a date or time"),
        ("joined", 45_000 + GROUP, "a date or time"),
        ("revenue", 10**8 * (1 + np.arange(N) ** 2), None),
        ("year", [2024] * N, "the same in every row"),
        ("note", [None] * N, "empty"),
        ("review", REVIEWS, "free text: use it with --text"),
        ("paid", np.arange(N) ** 2, None),
        ("humid", GROUP, None),
        ("sales to date", SPEND + 20_000, None),
        ("up to date", np.array(["yes", "no"])[GROUP], None),
        ("days since start date", np.arange(N) ** 2, None),
        ("start date", 20_240_101 + GROUP, "a date or time"),
        ("timestamp", 1_700_000_000.5 + SPEND, "a date or time"),
        ("rooms", ["1", "2", "2", "1", "2"] * 7 + ["1", "1"] + ["3+"] * 3, None),
    ],
)
def test_what_is_left_out(name, values, reason):
    selection = select_columns(table(spend=SPEND, **{name: values}), ColumnOptions())
    assert selection.left_out.get(name) == reason


def test_a_sorted_first_column_is_an_id_only_if_it_is_dense():
    serial, price = np.arange(N) * 3 // 2, 100_000 + np.arange(N) ** 3
    assert select_columns(table(ref=serial, a=SPEND), ColumnOptions()).left_out == {"ref": "an id"}
    assert select_columns(table(price=price, a=SPEND), ColumnOptions()).left_out == {}


def test_an_earlier_result_is_not_a_feature():
    again = table(spend=SPEND, cluster=GROUP, confidence=NOISE[:, 1])
    assert set(select_columns(again, ColumnOptions()).left_out) == {"cluster", "confidence"}


def test_overrides_and_misspelt_names():
    source = table(id=np.arange(N), Spend=SPEND, age=NOISE[:, 1])
    assert [each.name for each in prepare(source, columns=("id,spend",))[1]] == ["id", "Spend"]
    assert [each.name for each in prepare(source, exclude=("age",))[1]] == ["Spend"]
    with pytest.raises(ValueError, match=r"Did you mean 'Spend'.*id, Spend, age"):
        prepare(source, columns=("spent",))


@pytest.mark.parametrize("cell", ["about 12", "inf"])
def test_a_slip_in_a_column_of_numbers_is_named(cell):
    with pytest.raises(ValueError, match=f"Row 1, column 'spend' holds '{cell}'"):
        prepare(table(spend=[cell, *map(str, SPEND[1:])]))


def test_different_units_are_scaled():
    _, _, features = prepare(table(age=NOISE[:, 1], spend=SPEND))
    np.testing.assert_allclose(features.std(axis=0), 1, rtol=1e-5)
    _, _, features = prepare(table(age=NOISE[:, 1], spend=SPEND), scale=False)
    np.testing.assert_array_equal(features[:, 1], SPEND)


def test_pixels_are_left_alone_but_unlike_columns_are_not():
    pixels = (NOISE * 40 + 128).round()
    np.testing.assert_array_equal(prepare(Table(pl.DataFrame(pixels)))[2], pixels)
    assert prepare(Table(pl.DataFrame(NOISE * np.geomspace(1, 1e4, 20))))[0].scaled


@pytest.mark.parametrize("flag", [GROUP, np.array(["no", "yes"])[GROUP]])
def test_pixels_beside_a_flag_keep_their_proportions(flag):
    pixels = NOISE * np.linspace(20, 60, 20) + 128
    features = prepare(Table(pl.DataFrame(pixels).with_columns(member=flag)))[2]
    np.testing.assert_allclose(features[:, :20], pixels / np.sqrt(pixels.var(0).mean()), rtol=1e-5)


def test_an_embedding_is_used_alone_and_as_it_is():
    vectors = [*NOISE[:-1].tolist(), None]
    source = table(spend=SPEND, embedding=vectors)
    _, _, features = prepare(source)
    np.testing.assert_allclose(features[:-1], NOISE[:-1], rtol=1e-6)
    np.testing.assert_allclose(features[-1], NOISE[:-1].mean(axis=0), atol=1e-6)
    assert n_incomplete_rows(source) == 1
    with pytest.raises(ValueError, match=r"one length, but have \[1, 2\]"):
        prepare(table(embedding=[[1.0], [1.0, 2.0]]))


def test_empty_cells_are_filled_and_counted():
    source = table(a=[1.5, None, 2.5, 9.5], b=["x", "X. ", None, "y"])
    _, _, features = prepare(source, scale=False, weights={"b": 1})
    assert n_incomplete_rows(source) == 2
    assert features[:, 0].tolist() == [1.5, 2.5, 2.5, 9.5]
    assert (features[:, 1:] > 0).tolist() == [[1, 0], [1, 0], [0, 0], [0, 1]]


def test_a_related_category_weighs_as_a_number_and_an_unrelated_one_nothing():
    plan, side = np.array(["a", "b"])[GROUP], np.array(["l", "r"])[np.arange(N) // 2 % 2]
    preparation, _, features = prepare(table(plan=plan, side=side, spend=SPEND))
    assert features.shape == (N, 2)
    assert features[:, 1].std() > 0.9
    flipped = preparation.prepare(table(plan=plan, side=side[::-1], spend=SPEND))
    np.testing.assert_array_equal(flipped, features)


def test_categories_with_nothing_else_to_go_by_count_alike():
    _, _, features = prepare(table(a=GROUP, b=np.arange(N) // 2 % 2))
    corners = np.linalg.norm(features[1:4] - features[0], axis=1)
    np.testing.assert_allclose(corners, [2, 2, np.sqrt(8)], rtol=1e-5)


@pytest.mark.parametrize("related", [0, 0.5])
def test_many_categories_give_few_features(related):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=(1000, 1))
    codes = np.where(rng.random((1000, 12)) < related, group, rng.integers(40, size=(1000, 12)))
    assert prepare(Table(pl.DataFrame(np.char.add("c", codes.astype(str)))))[2].shape[1] <= 48


@pytest.mark.parametrize("n_wild", [1, 20])
def test_wild_cells_do_not_shrink_the_others(n_wild):
    dose = np.r_[[-999] * n_wild, np.random.default_rng(0).normal(5, 1, 500)]
    features = prepare(table(dose=dose))[2][:, 0]
    assert features[n_wild:].std() == pytest.approx(1, abs=0.01)
    assert -25 < features[0] < -8


def test_places_are_measured_on_the_globe():
    north, east = [60, 60, 61, 60], [179, -179, 179, 177]
    features = prepare(table(home_lat=north, home_lon=east))[2]
    # At 60 degrees north, two degrees of longitude are as long as one of latitude.
    distances = np.linalg.norm(features[1:] - features[0], axis=1)
    np.testing.assert_allclose(distances, distances[0], rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("बिल्ली कुत्ता", ["कुत्ता", "बिल्ली"]),
        ("வணக்கம்", ["வணக்கம்"]),
        ("كَتَبَ", ["كَتَبَ"]),
        ("猫狗 café", ["café", "狗", "猫"]),
        ("กินข้าว", ["กิน", "ข้า", "นข้", "าว"]),
    ],
)
def test_words_are_whole_in_every_script(text, terms):
    preparation, _, _ = prepare(table(body=[text] * 2), text=("body",))
    assert preparation.encodings[0].levels.tolist() == terms


def test_new_rows_are_prepared_exactly_like_the_first():
    source = table(spend=SPEND, plan=np.array(["a", "b"])[GROUP], review=REVIEWS)
    preparation, _, features = prepare(source, columns=("spend", "plan"), text=("review",))
    restored = Preparation.from_saved(preparation.to_saved())
    new = table(REVIEW=REVIEWS[3:4], extra=[1], Plan=["B"], spend=[str(SPEND[3])])
    repeated = restored.encode(restored.read_columns(new))
    np.testing.assert_array_equal(repeated.toarray(), features[[3]].toarray())
    with pytest.raises(ValueError, match="lacks: plan, review"):
        restored.read_columns(table(spend=[1]))


def test_profiles_name_columns_and_keywords():
    source = table(spend=SPEND, plan=np.array(["a", "b"])[GROUP], review=REVIEWS)
    first, second = profiles(source, GROUP, columns=("spend", "plan"), text=("review",))
    assert {trait["label"] for trait in first["traits"]} == {"low spend", "plan: a"}
    spend = next(trait for trait in second["traits"] if trait["label"] == "high spend")
    assert spend["inside"] == f"{SPEND[GROUP == 1].mean():,.0f}"
    assert set(first["keywords"]) == {"parcel", "arrived", "late"}


@pytest.mark.parametrize("printed", [lambda row: str(row.tolist()), str], ids=["list", "array"])
def test_an_embedding_saved_as_text_is_an_embedding(printed):
    cells = [*map(printed, NOISE[:-1]), None]
    _, columns, features = prepare(table(review=REVIEWS, embedding=cells))
    assert [(each.name, each.kind) for each in columns] == [("embedding", "vector")]
    np.testing.assert_allclose(features[:-1], NOISE[:-1], atol=1e-6)
    with pytest.raises(ValueError, match="Row 40, column 'embedding' is not a list"):
        prepare(table(embedding=[*cells[:-1], "[0.1 0.2 ... 0.3]"]))


def test_short_lists_and_token_ids_in_text_are_not_embeddings():
    places = [str(row[:2].tolist()) for row in NOISE]
    tokens = [str(list(range(9 + row))) for row in range(N)]
    _, columns, _ = prepare(table(spend=SPEND, place=places, tokens=tokens))
    assert [each.name for each in columns] == ["spend"]


@pytest.mark.parametrize("shape", [(30, 3000), (300_000, 3)], ids=["wide", "long"])
def test_bare_and_decorated_columns_of_text_keep_their_own_values(shape):
    values = np.random.default_rng(0).normal(size=shape).round(3)
    cells = pl.DataFrame(values).cast(pl.String)
    cells = cells.with_columns(
        cells["column_0"].scatter([3, 4], ["NA", "nan"]),
        cells["column_1"].scatter(5, "$1,200.5"),
        store=pl.Series(["007", "12", "13"] * (len(cells) // 3)),
    )
    preparation, _, features = prepare(Table(cells, decimal="."), scale=False)
    values[5, 1], values[3:5, 0] = 1200.5, np.nan
    assert preparation.encodings[0].fill == pytest.approx(np.nanmedian(values[:, 0]), abs=0.03)
    values[3:5, 0] = preparation.encodings[0].fill
    np.testing.assert_allclose(features, values, rtol=1e-6)
    assert n_incomplete_rows(Table(cells, decimal=".")) == 2


def test_profiles_are_not_misled_by_a_repeating_pattern(monkeypatch):
    monkeypatch.setattr("eigencut.tables.prepared._PROFILED_ROWS", 2000)
    labels = np.arange(8000) // 4000
    source = table(shift=np.arange(8000) % 4 * 1.5, level=np.where(labels, np.nan, 0.1) + 0.0)
    assert [each["traits"] for each in profiles(source, labels, columns=("shift,level",))] == [
        [],
        [],
    ]
    (trait,) = profiles(table(shift=np.arange(8000) % 4 + 10.0 * labels), labels)[1]["traits"]
    assert float(trait["inside"]) == pytest.approx(11.5, abs=0.15)


def test_unknown_in_a_column_of_numbers_is_a_gap():
    _, (age,), _ = prepare(table(age=["unknown", "30", "40", "Unknown", "50"] * 8))
    assert age.values[:5].to_list() == [None, 30, 40, None, 50]


def test_dates_in_text_keep_their_time_of_day():
    moments = ["1970-01-02", "1970-01-02 06:00", "1970-01-02T12:00:00Z", "1970-01-02 20:00:00.0+02"]
    _, (column,), _ = prepare(table(seen=[*moments, "n/a"]), columns=("seen",))
    assert column.values.to_list() == [1, 1.25, 1.5, 1.75, None]


@pytest.mark.parametrize("cell", ["2024-02-30", "01/02/2024", "01-02-03", "13:00"])
def test_a_date_that_is_unclear_or_impossible_is_named(cell):
    with pytest.raises(ValueError, match=f"Row 2, column 'seen' holds '{cell}'"):
        prepare(table(seen=["2024-01-31", cell]), columns=("seen",))
