"""Each table here has a known answer, which only one kind of column can give."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from knn_study import load_model, read_new_rows, read_table, recommend
from knn_study.model.model import TableRegressor
from knn_study.study.new_rows_answer import answer
from knn_study.tables.new_rows import read_rows, schema_of
from knn_study.tables.schema import Schema, TableNote

FILLER = ["the", "parcel", "came", "today", "and", "we", "think", "it", "was", "a", "box", "for"]
SIZES = pd.CategoricalDtype(["tiny", "small", "large", "huge"], ordered=True)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def error_on_last_quarter(X, y, **options):
    cut, y = len(X) * 3 // 4, np.asarray(y)
    best = recommend(X[:cut], y[:cut], measure="mae", repeats=2, **options)
    return np.abs(best.predict(X[cut:]) - y[cut:]).mean()


def sentences(random, middles):
    return [
        " ".join([*random.choice(FILLER, 4), own, *random.choice(FILLER, 3)]) for own in middles
    ]


def test_future_days_get_their_weekday_and_season(random):
    days = pd.date_range("2019-01-01", periods=1460)
    y = 10 * (days.day_of_week == 2) + 5 * np.cos(2 * np.pi * days.day_of_year / 365)
    assert error_on_last_quarter(pd.DataFrame({"day": days}), random.normal(y, 0.3)) < 0.6


def test_the_time_of_day_is_that_of_the_local_clock(random):
    hours = pd.date_range("2021-02-10", periods=1400, freq="h", tz="America/New_York")
    y = random.normal(10 * (hours.hour == 8), 0.1)  # the clocks change before the last quarter
    assert error_on_last_quarter(pd.DataFrame({"when": hours}), y) < 0.15


@pytest.mark.parametrize(
    ("frequency", "spelling"),
    [("M", "%Y-%m"), ("M", "%b %Y"), ("M", None), ("Q", "%YQ%q"), ("Q", "Q%q %Y"), ("Q", None)],
)
def test_months_and_quarters_are_dates(frequency, spelling, tmp_path):
    periods = pd.period_range("2019-01", periods=12, freq=frequency).repeat(3)
    cells = periods if spelling is None else periods.strftime(spelling)
    data = recommend(pd.DataFrame({"when": cells}), np.arange(36) / 7, repeats=2).data
    assert data.schema.kinds == {"when": "date"}
    assert data.values[:, 0].tolist() == (periods.start_time - pd.Timestamp(0)).days.tolist()


@pytest.mark.parametrize(
    "cells", [["2009-10", "2010-11", "2011-12"], ["2021-05", "2021-40", "2021-52"]]
)
def test_seasons_and_weeks_are_no_months(cells):
    data = recommend(pd.DataFrame({"code": cells * 12}), np.arange(12 * len(cells)) / 7).data
    assert data.schema.kinds == {"code": "category"}


def test_a_rare_level_keeps_its_own_target(random):
    level = random.integers(150, size=1600)
    X = pd.DataFrame({"route": [f"r{own}" for own in level], "noise": random.normal(size=1600)})
    assert error_on_last_quarter(X, random.normal(random.uniform(0, 100, 150)[level])) < 1.5


def test_levels_with_like_targets_lie_near_each_other(random):
    level = np.repeat(np.arange(100), 4)
    X = pd.DataFrame({"shop": [f"s{own}" for own in level]})
    model = TableRegressor(k=30).fit(X, random.normal(10 * (level % 2)))
    assert np.abs(model.predict(X) - 10 * (level % 2)).max() < 1


def test_a_declared_order_places_a_level_that_no_row_has():
    X = pd.DataFrame({"size": pd.Series(["tiny", "small", "huge"] * 9, dtype=SIZES)})
    model = TableRegressor(k=18).fit(X, [0.5, 10, 30] * 9)
    assert model.predict(pd.DataFrame({"size": ["large"]})) == [20]


@pytest.fixture
def graded(random):
    x = random.uniform(0, 4, 300)
    codes = random.normal(x, 0.3).clip(0, 3.9).astype(int)
    return pd.DataFrame({"x": x, "size": pd.Categorical.from_codes(codes, dtype=SIZES)})


def test_an_ordered_target_is_scored_in_levels_and_predicted_by_name(graded, tmp_path):
    graded.loc[5, "size"] = np.nan
    with pytest.warns(TableNote, match="no label"):
        best = recommend(graded[["x"]], graded["size"], measure="mae", repeats=2)
    found = best.held_out.predictions[["truth", "predicted"]].map(SIZES.categories.get_loc)
    assert best.accuracy == pytest.approx((found["truth"] - found["predicted"]).abs().mean())
    assert "4 ordered levels ('tiny', 'small', 'large', 'huge')" in repr(best)
    best.save(tmp_path / "model")
    refitted = clone(best.model).fit(graded[["x"]][6:], graded["size"][6:])
    for model in (best.model, load_model(tmp_path / "model"), refitted):
        assert model.predict([[0.3], [2.5], [3.8]]).tolist() == ["tiny", "large", "huge"]


@pytest.mark.parametrize(
    ("last", "said"), [("small", "error is 1"), ("vast", "'vast' has no place in the order")]
)
def test_new_rows_of_an_ordered_target_are_scored_in_levels(graded, last, said, tmp_path):
    graded.to_parquet(tmp_path / "table.parquet")
    (tmp_path / "new.csv").write_text(f"x,size\n0.3,tiny\n3.8,{last}\n")
    X, y = read_table(tmp_path / "table.parquet", "size")
    model = recommend(X, y, measure="mae", repeats=2).model
    assert said in answer(model, read_rows(tmp_path / "new.csv", schema_of(X))).sentences[1]


@pytest.mark.parametrize("values", [[1.5, 2.5, 3.5], ["clerk", "cook", "pilot"]])
def test_a_missing_value_informs_the_prediction(values, random):
    is_missing = random.random(400) < 0.3
    X = pd.DataFrame({"job": pd.Series(random.choice(values, 400)).mask(is_missing)})
    X["noise"] = random.normal(size=400)
    assert error_on_last_quarter(X, random.normal(10 * is_missing, 0.1)) < 0.15


def test_text_is_found_and_its_pairs_of_words_count(random, tmp_path):
    phrases = ["not good but bad", "not bad but good"]  # the same words
    liked = random.integers(2, size=400)
    table = pd.DataFrame({"review": sentences(random, np.take(phrases, liked)), "liked": liked})
    table.insert(0, "order", [f"A-{number:05}" for number in random.permutation(400)])
    table[:300].to_csv(tmp_path / "table.csv", index=False)
    table[300:].to_csv(tmp_path / "new.csv", index=False)
    X, y = read_table(tmp_path / "table.csv", "liked")
    assert Schema.on(X).kinds == {"review": "text"}
    best, new = recommend(X, y, repeats=2), read_new_rows(tmp_path / "new.csv", X)
    best.save(tmp_path / "model")
    refitted = clone(best.model).fit(X, y)
    for model in (best.model, load_model(tmp_path / "model"), refitted):
        assert np.mean(model.predict(new) == liked[300:]) > 0.97
    assert (best.predict_details(new)["unusual"] == "").mean() > 0.9


def test_short_text_is_used_on_request(random):
    liked = random.integers(2, size=400)
    X = pd.DataFrame({"tag": [f"{['bad', 'good'][own]} n{row}" for row, own in enumerate(liked)]})
    assert error_on_last_quarter(X, liked, columns={"tag": "text"}) < 0.05


def test_an_accent_is_the_same_however_it_is_saved(random):
    liked = random.integers(2, size=100)
    X = pd.DataFrame({"review": sentences(random, np.take(["déçu", "ravi"], liked))})
    model = TableRegressor().fit(X, liked + 0.5)
    apart = X.assign(review=X["review"].str.normalize("NFD"))
    assert np.array_equal(model.predict(apart), model.predict(X))


def test_text_that_follows_the_order_of_the_classes_is_no_leak(random):
    X = pd.DataFrame({"note": [f"n{row:03} of this order" for row in range(200)]})
    assert not recommend(X.assign(x=random.normal(size=200)), np.arange(200) // 100).leaks


@pytest.mark.parametrize("wild", [1e6, -1e30])
def test_one_wild_cell_does_not_silence_its_column(wild, random):
    X = pd.DataFrame(random.normal(size=(800, 3)), columns=list("abc"))
    y = random.normal(2 * np.abs(X["a"]), 0.1)
    clean = error_on_last_quarter(X, y)
    X.loc[7, "a"] = wild
    assert error_on_last_quarter(X, y) < 1.3 * clean < 0.2


@pytest.mark.parametrize("numeric", [True, False])
def test_pure_noise_stays_at_the_baseline_despite_many_levels_and_text(numeric, random):
    X = pd.DataFrame({"shop": [f"s{own}" for own in random.integers(500, size=2000)]})
    X["note"] = sentences(random, [f"word{own}" for own in random.integers(900, size=2000)])
    y = random.normal(size=2000) if numeric else random.integers(2, size=2000)
    best = recommend(X, y, repeats=4)
    assert best.data.schema.kinds == {"shop": "category", "note": "text"}
    assert best.accuracy == pytest.approx(best.baseline, abs=0.025)
    assert not best.beats_baseline and not best.leaks
