"""Details, suspects, and the estimator behind a recommendation."""

import pickle
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from houses import NEW, NEW_PRICE, NEW_SOLD, PRICE, SOLD, X
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from knn_study import load_model, recommend
from knn_study.model import recipe
from knn_study.model.model import TableClassifier, TableRegressor


def test_intervals_cover_and_widen_where_neighbours_disagree(for_price):
    details = for_price.predict_details(NEW)
    assert list(details) == ["prediction", "low", "high", "unusual", "neighbours"]
    assert 0.87 < np.mean((details["low"] <= NEW_PRICE) & (details["high"] >= NEW_PRICE)) < 0.94
    width = details["high"] - details["low"]
    assert width[NEW["area"] > 150].mean() > 1.5 * width[NEW["area"] < 60].mean()


def test_probabilities_come_true(for_class):
    details = for_class.predict_details(NEW)
    right = details["prediction"] == NEW_SOLD
    bands = pd.qcut(details["probability"].rank(method="first"), 3)
    assert (details["probability"] - right).groupby(bands).mean().abs().max() < 0.06
    assert np.allclose(for_class.model.predict_proba(NEW).max(axis=1), details["probability"])


def test_unusual_rows_say_why_and_ordinary_ones_are_quiet(best):
    assert (best.predict_details(NEW)["unusual"] != "").mean() < 0.03
    odd = NEW[1:4].assign(area=[12_000, 90, 90], town=["Ayr", "Oban", "Ayr"])
    assert best.predict_details(odd)["unusual"].tolist() == [
        "out of range: area",
        "unseen: town",
        "",
    ]


def test_a_row_far_from_all_others_but_within_every_range():
    line = np.linspace(0, 1, 200)
    best = recommend(np.c_[line, line], line > 0.5, attribute_weights=False, repeats=2)
    found = best.predict_details([[0.1, 0.9], [0.3, 0.3]])["unusual"]
    assert found.tolist() == ["far from every training row", ""]


def test_neighbours_go_by_the_tables_index(best):
    details = best.predict_details(X[1:9])
    assert details.index.equals(X.index[1:9])
    assert all(row in near and len(near) == 5 for row, near in details["neighbours"].items())
    assert details["prediction"].equals(best.predict(X[1:9]))


@pytest.mark.parametrize("numeric", [False, True])
def test_flipped_labels_lead_the_suspects(numeric):
    random = np.random.default_rng(0)
    y = random.integers(3, size=1000)
    table = pd.DataFrame(random.normal(size=(1000, 4)) + 5 * np.eye(4)[y], index=range(5000, 6000))
    flipped = random.choice(1000, 30, replace=False)
    y[flipped] = (y[flipped] + 1) % 3
    suspects = recommend(table, y + numeric * random.random(1000) / 9, repeats=2).suspects
    assert suspects["doubt"].is_monotonic_decreasing
    assert suspects.index[:30].isin(table.index[flipped]).mean() >= 0.9


def test_the_model_is_the_recommendation_and_suits_scikit_learn(best, spy):
    y = SOLD if best.measure == "accuracy" else PRICE
    fits = spy(recipe, "learned_weights")
    assert np.array_equal(best.model.predict(NEW), best.predict(NEW))
    assert not fits
    assert np.array_equal(clone(best.model).fit(X, y).predict(NEW), best.predict(NEW))
    assert np.array_equal(pickle.loads(pickle.dumps(best.model)).predict(NEW), best.predict(NEW))
    assert cross_val_score(best.model, X, y, cv=3).min() > 0.75
    drops = permutation_importance(best.model, X, y, n_repeats=1, random_state=0)
    assert drops.importances_mean.argmax() == 0


EXCUSED = {"check_dtype_object": "a dict in X gets our usual ValueError, and it wants a TypeError"}


@parametrize_with_checks(
    [
        TableClassifier(),
        TableRegressor(),
        TableClassifier(7, algorithm="local_linear", learns_weights=True),
        TableRegressor(7, "normalize", "weighted", "manhattan", takes_median=True),
    ],
    expected_failed_checks=lambda model: EXCUSED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_model_names_and_counts_every_column_and_answers_every_row():
    table = X[:200].assign(note="x", row=np.arange(200))
    model = recommend(table, PRICE[:200], columns={"row": "ignore"}, repeats=2).model
    assert model.feature_names_in_.tolist() == list(table) and model.n_features_in_ == 5
    blank = table.assign(area=np.nan, town=None, age=np.nan)
    assert np.isfinite(model.score(blank, PRICE[:200]))


def test_missing_values_in_an_array_count_as_they_do_in_a_frame():
    numbers = X[["area", "age"]]
    from_array = recommend(numbers.to_numpy(), PRICE, repeats=2)
    from_frame = recommend(numbers, PRICE, repeats=2)
    new = NEW[["area", "age"]]
    assert np.array_equal(from_array.model.predict(new.to_numpy()), from_frame.predict(new))


@pytest.mark.parametrize("left_out", [{"columns": {"leak": "ignore"}}, {"groups": "leak"}])
def test_a_column_that_was_left_out_never_comes_back(left_out, tmp_path):
    random = np.random.default_rng(0)
    leak = random.permutation(240) % 12
    table, y = pd.DataFrame({"leak": leak * 1.0, "noise": random.normal(size=240)}), leak > 5
    best = recommend(table, y, repeats=2, **left_out)
    best.save(tmp_path / "model")
    for model in (best.model, load_model(tmp_path / "model")):
        for rows in (table, table.to_numpy()):
            assert cross_val_score(model, rows, y, cv=3, error_score="raise").mean() < 0.7
        assert np.array_equal(model.predict(table.assign(leak=0.0)), model.predict(table))


@pytest.mark.parametrize("as_table", [np.asarray, partial(pd.DataFrame, copy=False)])
def test_the_model_owns_its_data(as_table, tmp_path):
    random = np.random.default_rng(0)
    points, values, new = random.normal(size=(80, 2)), random.normal(size=80), [[0.1, 0.2]]
    models = [
        recommend(as_table(points), values, scalers="none", repeats=2).model,
        TableRegressor(scaler="none").fit(as_table(points), values),
    ]
    before = [model.predict(new) for model in models]
    points *= 10
    values *= 10
    for model, expected in zip(models, before):
        model.save(tmp_path / "model")
        assert model.predict(new) == load_model(tmp_path / "model").predict(new) == expected


def test_a_preference_for_processes_changes_nothing(for_price):
    with joblib.parallel_config(prefer="processes"):
        best = recommend(X, PRICE, repeats=2)
        assert best.accuracy == for_price.accuracy and best.rivals.equals(for_price.rivals)
