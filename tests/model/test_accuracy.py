"""Local linear fits, medians and learned weights, and the choice among them."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from knn_helpers import nearest
from knn_study import KNNClassifier, KNNRegressor, accuracy_tensor, recommend, run_experiment
from knn_study.model.local_linear import RIDGE
from knn_study.model.method import median

RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.normal(size=(300, 3)), RANDOM.normal(size=(40, 3))
VALUES = X[:, 0] * X[:, 1] + X[:, 2]


def test_a_local_fit_is_a_weighted_ridge_regression():
    labels = np.digitize(VALUES, [-0.5, 0.5])
    targets = np.c_[VALUES, labels[:, None] == [0, 1, 2]]
    expected = []
    for query, squared, rows in zip(QUERIES, *nearest(X, QUERIES, 25)):
        weights = 1.01 - np.sqrt(squared / squared[-1])
        weights /= weights.sum()
        variance = np.cov(X[rows].T, aweights=weights, ddof=0).trace() / 3
        plane = Ridge(RIDGE * variance).fit(X[rows], targets[rows], weights)
        expected.append(plane.predict([query])[0])
    expected = np.array(expected)
    found = KNNRegressor(25, "local_linear").fit(X, VALUES).predict(QUERIES)
    np.testing.assert_allclose(found, expected[:, 0], atol=1e-6)
    classifier = KNNClassifier(25, "local_linear").fit(X, labels)
    assert np.array_equal(classifier.predict(QUERIES), expected[:, 1:].argmax(axis=1))
    shares = expected[:, 1:].clip(0)
    np.testing.assert_allclose(
        classifier.predict_proba(QUERIES), shares / shares.sum(axis=1)[:, None], atol=1e-6
    )


@given(
    st.integers(1, 12),
    st.sampled_from([1, 3, 40]),
    st.sampled_from(["plain", "constant", "collinear", "copies"]),
    st.sampled_from([1e-100, 1, 1e100]),
    st.sampled_from([0, 1, 1e12]),
)
def test_a_local_fit_stays_finite_and_in_range(k, columns, kind, scale, away):
    random = np.random.default_rng(k)
    train, values = random.normal(size=(12, columns)), random.normal(size=12)
    shapes = {"constant": train * 0 + 0.1, "collinear": train[:, :1] * np.ones(columns)}
    train = shapes.get(kind, train[np.arange(12) % 2] if kind == "copies" else train)
    found = (
        KNNRegressor(k, "local_linear")
        .fit(train * scale, values)
        .predict((train[:3] + away) * scale)
    )
    assert (values.min() <= found).all() and (found <= values.max()).all()


def test_local_fits_in_the_tensor():
    tensor = accuracy_tensor(X, VALUES, [0.7], [20], "none", ["classical", "local_linear"], 3)
    alone = run_experiment(X, VALUES, 20, algorithm="local_linear", repeats=3)
    assert np.array_equal(tensor.sel(algorithm="local_linear").squeeze(), alone.scores())
    assert alone.accuracy < 0.7 * tensor.sel(algorithm="classical").mean()


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=1))
def test_the_weighted_median_is_the_median_of_repeated_values(pairs):
    values, counts = np.transpose(pairs)
    assert median(values[None], counts[None]) == np.median(np.repeat(values, counts))


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_weights_find_the_category_date_and_gappy_number_that_matter(distance):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(700, 8))).add_prefix("noise ")
    days, size = random.integers(1000, size=700), random.normal(size=700)
    table = table.assign(
        colour=random.choice(["red", "tan", "blue"], 700),
        site=random.choice(list("pqrs"), 700),
        born=pd.Timestamp("2000") + pd.to_timedelta(days, "D"),
        size=np.where(random.random(700) < 0.05, np.nan, size),
    )
    y = np.sin(days / 150) + size * np.where(table["colour"] == "red", 1, -1)
    best = recommend(table, y, distances=distance, time=False, repeats=3)
    assert best.importance.index.equals(table.columns) and best.importance.sum() == pytest.approx(1)
    assert set(best.importance.nlargest(3).index) == {"colour", "born", "size"}
    assert best.accuracy < 0.5 * best.steps["plain kNN"]


def test_the_plain_setting_stays_when_nothing_clearly_wins():
    y = np.arange(300) % 2
    recipe = recommend(X + 9 * y[:, None], y, repeats=2).recipe
    assert recipe.geometry == ("standardize", "euclidean", False, False)
    assert recipe.algorithm != "local_linear"


def test_arguments_limit_the_choice():
    assert recommend(X, VALUES, repeats=2).algorithm == "local_linear"
    limits = {"ks": [4], "scalers": "none", "algorithms": "inverse", "distances": "cosine"}
    recipe = recommend(X, VALUES, attribute_weights=False, repeats=2, **limits).recipe
    assert recipe[:5] == (4, "none", "inverse", "cosine", False)
    with pytest.raises(ValueError, match="no algorithm 'linear'"):
        recommend(X, VALUES, algorithms="linear")


def test_the_same_result_on_one_thread_and_a_generic_processor(python, tmp_path):
    program = """
        from sklearn.datasets import make_friedman1
        from knn_study import recommend
        best = recommend(*make_friedman1(300, random_state=0))
        print(best, best.model.encoder_.weights.tolist(), round(best.accuracy, 9))
    """
    bare = {"OMP_NUM_THREADS": "1", "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    usual = python(program)
    assert "learned attribute weights" in usual and python(program, env=os.environ | bare) == usual
