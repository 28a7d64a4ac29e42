"""What is promised comes true, and what could mislead is said."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import balanced_accuracy_score, precision_score, recall_score

from knn_study import (
    accuracy_tensor,
    baseline,
    compare,
    estimate,
    load_dataset,
    recommend,
    run_experiment,
    standardize,
)
from knn_study.model.dataset import Dataset
from knn_study.study.advice import about_rivals


def drifting(rows=1300):
    """Three wandering columns, and a label that wanders by itself."""
    walks = np.random.default_rng(1).normal(size=(rows, 4)).cumsum(axis=0)
    X = pd.DataFrame(walks[:, :3]).assign(day=pd.date_range("2020-01-01", periods=rows))
    return X, pd.Series(np.sin(walks[:, 3] / 2.5) > 0)


def rare(rows, share, seed=0):
    random = np.random.default_rng(seed)
    y = np.where(random.random(rows) < share, "Yes", "No")
    return random.normal(size=(rows, 3)) + np.outer(y == "Yes", [2, 0.5, 0]), y


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_on_a_drifting_table_later_rows_keep_the_promise(order):
    X, y = drifting()
    rows = {"oldest first": np.arange(900), "newest first": np.arange(900)[::-1]}
    rows = rows.get(order, np.random.default_rng(0).permutation(900))
    best = recommend(X.iloc[rows], y.iloc[rows])
    delivered = np.mean(best.predict(X[900:]) == y[900:])
    assert best.interval[0] <= delivered <= best.interval[1]
    assert max(best.accuracy, delivered) < 0.7 < 0.8 < best.shuffled.expected.mean
    assert f"Shuffled rows would report {best.shuffled.expected.mean:.1%}" in str(best)


def test_time_can_be_named_or_turned_off():
    X, y = drifting(600)
    X = X.drop(columns="day").assign(batch=np.arange(600) // 3 + 0.5)
    assert recommend(X, y).later is None
    assert recommend(X, y, time="BATCH").evidence.in_time
    assert recommend(X.rename(columns={"batch": "day"}), y).evidence.in_time
    assert recommend(X.rename(columns={"batch": "day"}), y, time=False).later is None
    with pytest.raises(ValueError, match="no column 'when'"):
        recommend(X, y, time="when")


def test_a_season_that_the_table_has_not_reached():
    random = np.random.default_rng(0)
    day, hour = np.divmod(np.arange(200 * 12), 12)
    X = pd.DataFrame({"day": day, "hr": hour, "temp": random.normal(size=len(day)) + day / 20})
    y = 50 + (10 + day**1.5 / 20) * np.sin(hour / 2) + 3 * random.normal(size=len(day))
    best = recommend(X[day < 180], y[day < 180], ks=[3, 7], algorithms="weighted")
    delivered = np.abs(best.predict(X[day >= 180]) - y[day >= 180]).mean()
    assert (
        best.shuffled.expected.high < delivered and best.interval[0] < delivered < best.interval[1]
    )


@pytest.mark.parametrize("seed", [0, 1])
def test_later_rows_give_the_estimate_even_without_drift(seed):
    X, y = load_dataset("wine")
    dated = X.assign(seen=np.random.default_rng(0).permutation(pd.date_range("2020", periods=178)))
    best = recommend(dated, y, seed=seed, repeats=2)
    seen = dated["seen"].to_numpy()
    assert all(seen[train].max() < seen[test].min() for train, test in best.held_out.splits)
    assert best.accuracy > 0.9 and "The time is 'seen'" in str(best)
    assert "varies by period" not in str(best)


def test_the_tensor_and_an_experiment_test_later_rows():
    X, y = drifting(600)
    tensor = accuracy_tensor(X, y, [0.5], [1, 5], "standardize", "classical", 5, time="day")
    alone = run_experiment(X, y, 1, 0.5, "standardize", repeats=5, time="day")
    assert np.array_equal(tensor.sel(k=1).squeeze(), alone.scores())
    assert [(a[0], a[-1], b[0], b[-1]) for a, b in alone.splits[::4]] == [
        (0, 299, 300, 359),
        (240, 539, 540, 599),
    ]
    gaps = (tensor.sel(k=5) - tensor.sel(k=1)).values.ravel()
    reach = 2.776445 * gaps.std(ddof=1) * np.sqrt(2 / 5)
    assert compare(tensor, {"k": 5}, {"k": 1}).high == pytest.approx(gaps.mean() + reach)


@pytest.mark.parametrize("kind", ["restated", "sign", "logarithm"])
def test_a_leak_is_named_first_with_the_score_without_it(kind):
    random = np.random.default_rng(0)
    X, hidden = pd.DataFrame(random.normal(size=(400, 3))), random.normal(size=400)
    leak = np.where(hidden > 0, "paid", "open") if kind == "restated" else hidden
    y = np.exp(hidden / 2) if kind == "logarithm" else hidden > 0
    best = recommend(X.assign(state=leak), y)
    first = str(best).splitlines()[0]
    assert first.startswith("Column 'state' alone") and "--column state=ignore" in first
    assert best.without_leaks.accuracy == recommend(X, y).accuracy
    assert best.beats_baseline and not best.without_leaks.beats_baseline


def test_columns_that_add_up_to_the_target():
    X = pd.DataFrame(np.random.default_rng(0).poisson(40, (300, 3)), columns=["a", "b", "c"])
    assert "A linear model is exact: the target follows from 'a', 'c'." in str(
        recommend(X, X["a"] + X["c"])
    )


@pytest.mark.parametrize("name", ["iris", "wine", "winequality"])
def test_no_false_alarm_on_the_bundled_sets(name):
    best = recommend(*load_dataset(name))
    assert str(best).startswith("Use ") and best.later is None
    assert not best.leaks and not best.exact_terms


def test_the_baseline_for_absolute_error_is_the_median():
    random = np.random.default_rng(0)
    claims = np.where(random.random(1500) < 0.81, 0, random.lognormal(7, 0.5, 1500))
    assert baseline(claims) == claims.mean()
    assert baseline(claims, "rmse") == pytest.approx(claims.std())
    best = recommend(random.normal(size=(1500, 3)), claims)
    assert not best.beats_baseline and best.baseline == pytest.approx(claims.mean(), rel=0.1)
    assert best.accuracy < 1.02 * best.baseline


def test_a_rare_class_is_reported_and_can_be_favoured():
    (X, y), (later, truth) = rare(3000, 0.03), rare(6000, 0.03, seed=1)
    best = recommend(X, y)
    found = best.held_out.predictions
    pair = found["truth"] == "Yes", found["predicted"] == "Yes"
    line = str(best).splitlines()[2]
    assert f"finds {recall_score(*pair):.0%}" in line and "balanced_accuracy" in line
    assert f"right {precision_score(*pair):.0%}" in line

    fair = recommend(X, y, measure="balanced_accuracy")
    delivered = balanced_accuracy_score(truth, fair.predict(later))
    assert delivered > 0.8 > 0.7 > balanced_accuracy_score(truth, best.predict(later))
    assert fair.interval[0] < delivered < fair.interval[1]


def test_a_model_that_predicts_one_class_is_not_recommended():
    random = np.random.default_rng(0)
    text = str(recommend(random.normal(size=(1500, 5)), rare(1500, 0.06)[1]))
    assert "Use " not in text and "not recommended" in text and "predicts one class, 'No'" in text


def test_wilsons_rows_count_classes_and_groups():
    X, y = np.arange(308.0)[:, None], np.arange(308) >= 300
    balanced = Dataset.of(X, y, "balanced_accuracy")
    assert balanced.effective_rows == pytest.approx(4 / (1 / 300 + 1 / 8))
    paired = Dataset.of(X, y, "balanced_accuracy", np.arange(308) // 2)
    assert paired.effective_rows == pytest.approx(4 / (1 / 150 + 1 / 4))


def test_perfect_splits_do_not_prove_perfection():
    y = np.arange(100) % 2
    perfect = estimate(accuracy_tensor(y[:, None], y, [0.7], [1], "none", "classical"))
    assert perfect == pytest.approx((1, 100 / (100 + 1.959964**2), 1))


def test_rivals_are_scored_on_the_same_splits_and_named_when_better():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (200, 8))
    y = X.sum(axis=1) + 0.1 * random.normal(size=200)
    best = recommend(X, y, algorithms="classical", attribute_weights=False, repeats=3)
    errors = []
    for train, test in best.held_out.splits:
        points, queries = standardize(X[train], X[test])
        forest = RandomForestRegressor(random_state=0).fit(points, y[train])
        errors.append(np.abs(forest.predict(queries) - y[test]).mean())
    assert best.rivals.loc["random forest", "score"] == pytest.approx(np.mean(errors))
    assert about_rivals(best).startswith("A linear model is measurably better")
