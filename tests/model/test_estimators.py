import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from knn_helpers import classical_knn
from knn_study import (
    KNNClassifier,
    KNNRegressor,
    learn_attribute_weights,
    load_dataset,
    split_rows,
    standardize,
)
from knn_study.tables import limits

X, y = load_dataset("wine")


@parametrize_with_checks(
    [
        KNNClassifier(),
        KNNRegressor(),
        KNNRegressor(9, "local_linear"),
        KNNClassifier(None, "weighted"),
        KNNRegressor(3, "weighted", "learn"),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_classifier_matches_scikit_learns(route):
    ours = KNNClassifier(7, "weighted").fit(X[::2], y[::2])
    theirs = KNeighborsClassifier(7, weights=lambda d: d**-2.0, algorithm="kd_tree").fit(
        X[::2], y[::2]
    )
    assert np.array_equal(ours.classes_, theirs.classes_)
    assert np.array_equal(ours.predict(X[1::2]), theirs.predict(X[1::2]))
    assert np.allclose(ours.predict_proba(X[1::2]), theirs.predict_proba(X[1::2]))
    for queries in (X[1::2], None):
        assert np.allclose(ours.kneighbors(queries), theirs.kneighbors(queries))


def test_columns_are_matched_by_name():
    model = KNNClassifier().fit(X, y)
    assert np.array_equal(model.predict(X[X.columns[::-1]]), model.predict(X))


def test_in_a_grid_search():
    search = GridSearchCV(
        make_pipeline(StandardScaler(), KNNClassifier()), {"knnclassifier__k": [5, 140]}
    )
    assert search.fit(X, y).best_params_ == {"knnclassifier__k": 5}


def test_given_weights_and_a_private_copy_of_the_rows():
    table = np.array([[0.0, 9], [9, 0]])
    model = KNNRegressor(1, attribute_weights=[1, 0]).fit(table, [1, 2])
    table[:] = 0
    assert model.predict([[8, 9]]) == 2


def accuracies(X, y, noise, repeats):
    """Mean accuracy at k = 7: (with learned weights, standardized)."""
    y, scores = np.asarray(y), []
    for repeat in range(repeats):
        table = np.hstack([X, np.random.default_rng(repeat).normal(size=(len(y), noise))])
        train, test = split_rows(y, repeat=repeat)
        weights = learn_attribute_weights(table[train], y[train]).to_numpy()
        spaces = (
            (table[train] * weights, table[test] * weights),
            standardize(table[train], table[test]),
        )
        scores.append([np.mean(classical_knn(a, y[train], b, 7) == y[test]) for a, b in spaces])
    return np.mean(scores, axis=0)


def test_weights_recover_iris_from_noise():
    learned, plain = accuracies(*load_dataset("iris"), 16, 30)
    assert learned >= 0.94 and plain < 0.85


@pytest.mark.parametrize("name", ["iris", "wine", "winequality"])
def test_weights_cost_at_most_a_point_on_clean_data(name):
    learned, plain = accuracies(*load_dataset(name), 0, 30)
    assert learned >= plain - 0.01


@pytest.mark.parametrize("rows", [400, 50_000])
@pytest.mark.parametrize("numeric", [False, True])
def test_weights_find_columns_that_matter_only_together(rows, numeric):
    table = pd.DataFrame(np.random.default_rng(1).uniform(-1, 1, (rows, 20))).add_prefix("x")
    product = table["x3"] * table["x11"]
    table = table.assign(x3=table["x3"] * 1000, constant=0.1)
    importance = learn_attribute_weights(table, product if numeric else product > 0) * table.std()
    assert importance[["x3", "x11"]].min() > 0.6
    assert importance.drop(["x3", "x11"]).max() < 0.3
    assert importance["constant"] == 0


def test_exact_matches_share_the_probability_among_themselves():
    model = KNNClassifier(2, "weighted").fit([[4]] * 5 + [[5], [9]], list("aabbbca"))
    assert model.predict_proba([[4], [5]]).tolist() == [[0.4, 0.6, 0], [0, 0, 1]]


def test_the_sparse_output_of_an_encoder_is_taken_within_the_limit(monkeypatch):
    grades = X.round().astype(int).astype(str).iloc[:, :3]
    models = (
        make_pipeline(OneHotEncoder(sparse_output=sparse), KNNClassifier())
        for sparse in (True, False)
    )
    assert np.array_equal(*(model.fit(grades, y).predict(grades) for model in models))
    monkeypatch.setitem(limits.MOST, "cells", 100)
    with pytest.raises(ValueError, match="the limit is 100"):
        KNNClassifier().fit(OneHotEncoder().fit_transform(grades), y)


@pytest.mark.parametrize(
    ("class_weight", "shares"), [({"b": 6}, [1 / 3, 2 / 3]), ("balanced", [3 / 7, 4 / 7])]
)
def test_class_weights_multiply_the_votes(class_weight, shares):
    model = KNNClassifier(4, class_weight=class_weight).fit(
        [[1], [2], [3], [4], [9]], list("aaaba")
    )
    assert model.predict([[0]]) == "b" and np.allclose(model.predict_proba([[0]]), shares)


def test_on_a_wide_table_one_query_gets_the_answer_that_it_has_in_a_batch():
    table = np.random.default_rng(0).normal(size=(300, 50)) * np.linspace(1, 2, 50)
    model = KNNRegressor(40, algorithm="local_linear").fit(table[30:], table[30:, -1])
    alone = [model.predict(row[None]).item() for row in table[:30]]
    assert alone == model.predict(table[:30]).tolist()
