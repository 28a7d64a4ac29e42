import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_helpers import distance_formula, plain_search
from knn_search import compiled, shortcuts_off
from knn_search.one_hot import OneHot
from knn_study import accuracy_tensor
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Encoder
from knn_study.model.method import build_index
from knn_study.model.scaling import standardize


def test_points_by_hand():
    table = pd.DataFrame(
        {"size": [1, None, 3, 50, 2], "town": ["Ayr", "Ayr", "Bath", "Oban", None]}
    )
    data = Dataset.of(table, [0, 1, 0, 1, 0], columns={"town": "category"})
    encoder, rows = Encoder.learn(CrossFitting(data.take(np.arange(3)), 0))
    half = 0.5**0.5
    expected = [[-1, half, 0], [0, half, 0], [1, 0, half], [48, 0, 0], [0, 0, 0]]
    assert np.allclose(encoder.scaled(standardize, rows).place(encoder.coordinates(data)), expected)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@settings(max_examples=20)
@given(st.integers(0, 3), st.integers(1, 6), st.integers(0, 2**32))
def test_comparing_codes_gives_the_bits_that_spreading_would(distance, numbers, categories, seed):
    random = np.random.default_rng(seed)
    levels = random.integers(2, 31, categories)
    codes = random.integers(levels, size=(1100, categories))
    codes[-1, -1] = -1
    points = OneHot(random.normal(size=(1100, numbers)), codes, levels, random.random(categories))
    train, queries = points[:1050], points[1050:]
    expected = plain_search(distance_formula(distance)(np.asarray(train), np.asarray(queries)), 9)
    assert np.array_equal(build_index(train, distance).search(queries, 9), expected)


def test_many_levels_are_compared_as_codes_with_the_same_scores(spy):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(30, size=(300, 12))).map("v{}".format)
    X["x"] = random.normal(size=300)
    calls = spy(compiled, "add_mismatches")
    by_codes = accuracy_tensor(X, X[0] < "v2", [0.7], repeats=2)
    assert calls
    with shortcuts_off():
        assert accuracy_tensor(X, X[0] < "v2", [0.7], repeats=2).identical(by_codes)
