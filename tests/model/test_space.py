import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_search import mismatches
from knn_study import accuracy_tensor, standardize
from knn_study.model import space
from knn_study.model.space import Space


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@settings(max_examples=20)
@given(st.integers(0, 3), st.integers(1, 6), st.integers(0, 2**32))
def test_comparing_codes_measures_what_spreading_them_would(distance, numbers, categories, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(random.integers(2, 31), size=(1100, categories))
    rows = np.hstack([random.normal(size=(1100, numbers)), codes])
    rows[random.random(rows.shape) < 0.05] = np.nan
    train, test = rows[:1050], rows[1050:]
    test[0, -1] = 30
    is_category = np.arange(rows.shape[1]) >= numbers
    weights = random.choice([0, 0.5, 1, 3], rows.shape[1])
    found = []
    for as_codes in (False, True):
        where = Space.of(train, is_category, True, as_codes).weighted(weights)
        points, queries = where.place(train, test, standardize)
        found.append(where.index(points, distance).search(queries, 9)[0])
    np.testing.assert_allclose(*found, rtol=1e-6)


def test_many_levels_are_compared_as_codes_with_the_same_scores(spy, monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(30, size=(300, 12))).map("v{}".format)
    X["x"] = random.normal(size=300)
    calls = spy(mismatches, "add_mismatches")
    by_codes = accuracy_tensor(X, X[0] < "v2", [0.7], repeats=2)
    assert calls
    monkeypatch.setattr(space, "MOST_SPREAD", 10**6)
    assert accuracy_tensor(X, X[0] < "v2", [0.7], repeats=2).identical(by_codes)
