"""The estimate for later rows, its wording, and leaks through time or missing values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import accuracy_tensor, recommend
from knn_study.model.dataset import Dataset
from knn_study.study.leaks import _nearest, find_leaks

QUICK = {"repeats": 2, "scalers": "standardize", "algorithms": "weighted", "distances": "euclidean"}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def leaks_of(X, y):
    data = Dataset.of(X, y, time="auto")
    return [data.names[place] for place in find_leaks(data)]


def test_a_monthly_panel_is_told_what_its_next_months_deliver(random):
    firm, month = np.divmod(np.arange(20 * 44), 44)
    y = random.normal(size=(20, 44)).cumsum(axis=1).ravel()
    months = pd.period_range("2021-01", periods=44, freq="M").astype(str)
    X = pd.DataFrame({"firm": [f"f{own}" for own in firm], "month": months[month]})
    best = recommend(X[month < 40], y[month < 40], **QUICK)
    delivered = np.abs(best.predict(X[month >= 40]) - y[month >= 40]).mean()
    assert best.shuffled.expected.mean < best.interval[0] < delivered < best.interval[1]
    assert "until 'month' is about 4 months past the table's end" in str(best)


def test_a_lead_that_varies_is_clear_all_the_same(random):
    x, loudness = random.normal(size=1000), np.repeat([1, 1, 2, 1, 40, 1, 3, 1, 2, 1], 100)
    X = pd.DataFrame({"x": x * loudness}, pd.date_range("2020", periods=1000))
    best = recommend(X, random.normal(X["x"], 0.2), **QUICK)
    assert best.evidence.lead(best.held_out, best.evidence.guesses).could_be_zero
    assert best.beats_baseline and str(best).startswith("Use ")
    assert "clear, but varies by period. kNN was ahead in all 8 periods" in str(best)


def test_an_interval_that_says_nothing_is_no_forecast_and_the_setting_is_still_named(random):
    walks = random.normal(size=(1000, 4)).cumsum(axis=0)
    X = pd.DataFrame(walks[:, :3]).assign(week=np.arange(1000))
    best = recommend(X, walks[:, 3] > np.median(walks[:, 3]), **QUICK)
    assert "Later rows cannot be predicted reliably" in str(best) and "Expect" not in str(best)
    assert not best.beats_baseline and f"weighted kNN with k = {best.k} " in str(best)


def test_the_tensor_tests_a_last_year_that_holds_most_of_the_rows(random):
    X = pd.DataFrame({"year": np.repeat([2018, 2019, 2020, 2021], [50, 50, 50, 200])})
    X["x"] = random.normal(size=350)
    assert accuracy_tensor(X, X["x"] > 0, [0.7], [1], "none", time="year").mean() > 0.9


def test_a_time_with_too_few_periods_is_said_to_go_unused(random):
    X = pd.DataFrame({"x": random.normal(size=80), "wave": [1.5, 2.5] * 40})
    best = recommend(X, X["x"] > 0, time="wave", **QUICK)
    assert best.later is None and "'wave' has too few periods" in str(best)


@pytest.mark.parametrize("kind", ["date", "level", "text"])
def test_a_column_that_is_filled_for_one_class_alone_leaks(kind, random):
    left = random.random(400) < 0.3
    cells = {
        "date": pd.Timestamp("2021") + pd.to_timedelta(random.integers(700, size=400), "D"),
        "level": random.choice(["price", "service"], 400),
        "text": [f"gone after exactly {days} days" for days in range(400)],
    }
    X = pd.DataFrame({"x": random.normal(size=400), "why": pd.Series(cells[kind]).where(left)})
    best = recommend(X, left, **QUICK)
    assert best.leaks == ("why",) and best.later is None
    assert best.accuracy > 0.97 and best.beats_baseline and not best.without_leaks.beats_baseline


def test_a_pattern_of_missing_values_leaks_where_no_column_does(random):
    y = random.integers(4, size=600)
    X = pd.DataFrame(random.normal(size=(600, 4)), columns=list("abcd"))
    X = X.assign(a=X["a"].mask(y % 2 == 0), c=X["c"].mask(y > 1), d=X["d"].mask(X["b"] > 1))
    assert leaks_of(X, y) == ["a", "c"]


def test_the_time_leaks_if_each_class_has_its_own_era_but_not_for_a_smooth_series(random):
    X = pd.DataFrame({"x": random.normal(size=9000), "day": pd.date_range("2000", periods=9000)})
    assert leaks_of(X, np.arange(9000) > 4000) == ["day"]
    assert leaks_of(X, random.normal(size=9000).cumsum()) == []


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1))
def test_the_nearest_row_of_another_group_is_what_brute_force_finds(rows):
    values, groups = np.transpose([*rows, (5, 4)])
    nearest = _nearest(values * 1.0, groups)
    gaps = np.where(groups[:, None] == groups, np.inf, np.abs(values[:, None] - values))
    assert np.array_equal(gaps[np.arange(len(values)), nearest], gaps.min(axis=1))
