"""The chooser judges the very model that would predict."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import recommend
from knn_study.model.dataset import Dataset
from knn_study.model.model import model_for
from knn_study.study.choice import Choice, row_losses
from knn_study.study.grid import Grid

ROWS = 36


@pytest.mark.parametrize("measure", ["accuracy", "mae"])
@settings(max_examples=6)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from([1, 3]))
def test_its_losses_are_those_of_real_leave_one_out_predictions(measure, seed, coarse, group_size):
    random = np.random.default_rng(seed)
    X = random.integers(2, size=(ROWS, 2)) * 1.0 if coarse else random.normal(size=(ROWS, 2))
    y = X.sum(axis=1) + random.normal(size=ROWS)
    y = y if measure == "mae" else y > np.median(y)
    data = Dataset.of(X, y, measure, groups=np.arange(ROWS) // group_size)
    algorithms = ["classical", "weighted", "inverse", "local_linear"]
    tried = Choice(data, Grid.of([1, 3, 11], "none", algorithms, "manhattan"), 0).tried
    assert {recipe.algorithm for recipe in tried} == set(algorithms)
    for recipe, losses in tried.items():
        answers = []
        for group in np.unique(data.groups):
            own = data.groups == group
            model = model_for(recipe, data).fit(X[~own], y[~own])
            predictions, shares = model.answers(model.rows(X[own]))
            answers.extend(predictions if measure == "mae" else shares)
        expected = row_losses(data, np.arange(ROWS), np.array(answers), None)
        np.testing.assert_allclose(losses, expected, atol=1e-9, err_msg=str(recipe))


def test_exact_matches_beyond_k_all_count():
    random = np.random.default_rng(0)
    X, y = random.integers(3, size=(400, 2)), random.normal(size=400)
    cells = pd.Series(y).groupby(X @ [3, 1])
    others_mean = (cells.transform("sum") - y) / (cells.transform("size") - 1)
    grid = Grid.of([1, 3, 5], "none", "weighted", "euclidean")
    tried = Choice(Dataset.of(X, y, "rmse"), grid, 0).tried
    assert len(tried) == 3
    assert all(np.allclose(losses, (others_mean - y) ** 2) for losses in tried.values())


def test_no_additive_model_is_tried_on_thousands_of_levels():
    X = pd.DataFrame(np.random.default_rng(0).integers(30, size=(200, 50))).map("v{}".format)
    grid = Grid.of([5], "none", "classical", "euclidean", attribute_weights=True)
    for columns, is_tried in [(5, True), (50, False)]:
        steps = Choice(Dataset.of(X.iloc[:, :columns], X[0] < "v2"), grid, 0).after_step
        assert ("an additive model" in steps) == is_tried


def test_local_fits_alone_serve_a_table_of_many_levels():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(30, size=(300, 12))).map("v{}".format)
    best = recommend(X, X[0] < "v2", algorithms="local_linear", repeats=2)
    assert best.algorithm == "local_linear" and best.predict(X).notna().all()
