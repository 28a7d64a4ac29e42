import math
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import knn_helpers
from knn_helpers import (
    average,
    classical_knn,
    inverse_weights,
    most_frequent,
    nearest,
    squared_cosine,
    vote,
    vote_nearest,
    weighted_knn,
)
from knn_inputs import encode
from knn_study import standardize

pytestmark = pytest.mark.usefixtures("route")
BOTH = pytest.mark.parametrize("knn", [classical_knn, weighted_knn])


def column(*values):
    return [[value] for value in values]


SQUARED = {
    "euclidean": lambda gaps: sum(gap**2 for gap in gaps),
    "manhattan": lambda gaps: sum(map(abs, gaps)) ** 2,
}


def by_hand(train, labels, query, k, power, distance):
    if distance == "cosine":  # checked against SciPy elsewhere; here its ties must be the same
        squared = squared_cosine(np.array(train, float), np.array([query], float))[0].tolist()
    else:
        squared = [SQUARED[distance]([a - b for a, b in zip(query, row)]) for row in train]
    order = sorted(range(len(train)), key=lambda row: (squared[row], row))
    votes = Counter()
    if power and 0 in squared:
        votes.update(labels[row] for row in order if squared[row] == 0)
    else:
        for row in order[:k]:
            votes[labels[row]] += 1 / [1, math.sqrt(squared[row]), squared[row]][power]
    return min(votes, key=lambda label: (-votes[label], label))


POINT = st.tuples(st.integers(0, 3), st.integers(0, 3))


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine"])
@given(
    st.lists(st.tuples(POINT, st.sampled_from("abc")), min_size=1, max_size=60),
    st.lists(POINT, min_size=1, max_size=20),
    st.data(),
)
def test_the_algorithms_follow_the_rules_as_written(distance, rows, queries, data):
    train, labels = map(list, zip(*rows))
    k = data.draw(st.integers(1, len(train)))
    inverse_knn = partial(knn_helpers.knn, weigh=inverse_weights)
    for power, knn in enumerate([classical_knn, inverse_knn, weighted_knn]):
        expected = [by_hand(train, labels, query, k, power, distance) for query in queries]
        assert list(knn(train, labels, queries, k, distance=distance)) == expected


@pytest.mark.parametrize("k", [1, 7, None])
@pytest.mark.parametrize(
    ("knn", "weights"), [(classical_knn, "uniform"), (weighted_knn, lambda d: d**-2.0)]
)
def test_matches_scikit_learn_locally_and_globally(k, knn, weights):
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(400, 3)), random.normal(size=(700, 3))
    values, labels = random.normal(size=400), random.integers(40, size=400) * 1000
    options = {"n_neighbors": k or 400, "weights": weights, "algorithm": "kd_tree"}
    expected = KNeighborsRegressor(**options).fit(X, values).predict(queries)
    np.testing.assert_allclose(knn(X, values, queries, k, average), expected, atol=1e-12)
    expected = KNeighborsClassifier(**options).fit(X, labels).predict(queries)
    np.testing.assert_array_equal(knn(X, labels, queries, k), expected)


@BOTH
@given(st.floats(-1e100, 1e100), st.sampled_from([1, 3, None]))
def test_a_constant_target_comes_back_exactly(knn, constant, k):
    found = knn(column(0.1, 0.7, 1.3, 9), [constant] * 4, column(0.3, 0.7, 50), k, average)
    assert (found == constant).all()


def test_tie_rules():
    assert most_frequent([2, 2, 1, 1]) == 1
    assert most_frequent(["cat", "dog", "dog", "ant"]) == "dog"
    assert nearest(column(3, 1, 3, 1), column(2), 3)[1].tolist() == [[0, 1, 2]]
    train, labels = column(5, 2, 3, 1, 4), list("azacz")  # nearest first: c z a z a
    for k in (5, None):
        assert classical_knn(train, labels, column(0), k, vote)[0] == "a"
        assert classical_knn(train, labels, column(0), k, vote_nearest)[0] == "z"


def test_a_callers_combiner_sees_the_real_targets():
    found = classical_knn(
        column(1, 2, 9), [10, 30, 99], column(0), 2, lambda values, _: values.max(axis=1)
    )
    assert found.tolist() == [30]


@BOTH
def test_large_offset(knn):
    rows = [1_700_000_000 + step for step in (0, 3, 7, 12)]
    assert set(knn(column(*rows), list("abcd"), column(1_700_000_008) * 200, 1)) == {"c"}


@pytest.mark.parametrize("k", [3, None])
def test_zero_distance(k):
    assert weighted_knn(column(2, 3, 5), [10, 20, 40], column(3), k, average)[0] == 20


def test_more_exact_matches_than_k():
    assert weighted_knn(column(4) * 5, list("aabbb"), column(4), 1)[0] == "b"
    assert classical_knn(column(4) * 5, list("aabbb"), column(4), 1)[0] == "a"
    assert weighted_knn(column(4) * 101 + column(5), range(102), column(4), 1, average)[0] == 50


@pytest.mark.parametrize("k", [1, None])
@pytest.mark.parametrize(
    ("scale", "cause"), [(1e200, "too large to square"), (1e-200, "too small to square")]
)
def test_squares_outside_float64(scale, cause, k):
    with pytest.raises(ValueError, match=cause):
        weighted_knn(column(scale, 3 * scale, 9 * scale), list("abc"), column(8 * scale), k)


def test_constant_column():
    train, query = standardize([(0.1, 1), (0.1, 4), (0.1, 9)], [(0.2, 8)])
    assert classical_knn(train, list("abc"), query, 1)[0] == "c"
    assert query[0, 0] == 0


@BOTH
@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, 300], dtype=object),
        np.array(["x", "y"]),
        np.array([True, False]),
        np.array([3, -1], np.int8),
        pd.Series(["x", "y"], dtype="category"),
    ],
)
def test_label_types(knn, labels):
    found = knn(column(0, 1), labels, column(0.1, 0.9), 1)
    assert list(found) == list(labels)
    assert found.dtype == labels.dtype
    assert type(found[0]) is type(labels[0])


def test_columns_in_another_order():
    train = pd.DataFrame({"u": [0, 9], "v": [9, 0]})
    assert classical_knn(train, ["a", "b"], pd.DataFrame({"v": [9], "u": [0]}), 1)[0] == "a"
    with pytest.raises(ValueError, match=r"missing \['u'\], extra \['w'\]"):
        classical_knn(train, ["a", "b"], pd.DataFrame({"v": [9], "w": [0]}), 1)


@BOTH
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"train": column(1, np.nan, 3)}, "missing value.* row 1, column 0"),
        ({"queries": column(None)}, "queries has a missing value"),
        ({"train": column(1, np.inf, 3)}, "too large.* row 1"),
        ({"train": column(1, "5.1cm", 3)}, "text among the numbers.*5.1cm.* row 1"),
        ({"train": []}, "train is empty"),
        ({"train": [1, 2, 3]}, "2-D table"),
        ({"train": [[1], [2, 3], [4]]}, "differ in length"),
        ({"queries": [[1, 2]]}, "1 columns but queries has 2"),
        ({"k": 5}, "k is 5, but there are only 3"),
        ({"k": 0}, "k must be a whole number"),
        ({"k": 1.5}, "k must be a whole number"),
        ({"k": True}, "k must be a whole number"),
        ({"targets": ["a", "b"]}, "3 rows but 2 targets"),
        ({"targets": ["a", None, "c"]}, "missing label in row 1"),
        ({"targets": ["a", "b", np.nan]}, "missing label in row 2"),
        ({"targets": pd.array([1, pd.NA, 2])}, "missing label in row 1"),
        ({"targets": ["a", 1, "c"]}, "mix types"),
        ({"combine": average}, "text among the numbers"),
    ],
)
def test_bad_input_names_its_cause(knn, change, cause):
    good = {"train": column(1, 2, 3), "targets": list("abc"), "queries": column(2), "k": 1}
    with pytest.raises(ValueError, match=cause):
        knn(**good | change)


@given(st.lists(st.integers(-3, 300), min_size=1))
def test_encoding_invents_no_class(labels):
    classes, codes = encode(np.array(labels))
    assert classes.tolist() == sorted(set(labels)) and classes[codes].tolist() == labels
