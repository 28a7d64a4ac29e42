"""Other distances and weightings, and steps of the caller's own."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knn_helpers import (
    average,
    classical_knn,
    equal_weights,
    inverse_square_weights,
    inverse_weights,
    knn,
    nearest,
    vote,
    vote_nearest,
    weighted_knn,
)
from knn_study import KNNClassifier, accuracy_tensor, load_dataset, run_experiment, split_rows

pytestmark = pytest.mark.usefixtures("route")
RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.normal(size=(900, 6)), RANDOM.normal(size=(300, 6))
LABELS, VALUES = RANDOM.choice(list("abc"), 900), RANDOM.normal(size=900)


def chebyshev(train, queries):
    return np.abs(queries[:, None] - train).max(axis=2) ** 2


DISTANCES = pytest.mark.parametrize(
    ("distance", "theirs"),
    [
        ("euclidean", "euclidean"),
        ("manhattan", "cityblock"),
        ("cosine", "cosine"),
        (chebyshev, "chebyshev"),
    ],
)


@DISTANCES
def test_neighbours_agree_with_scipy(distance, theirs):
    squared, rows = nearest(X, QUERIES, 9, distance)
    expected = cdist(QUERIES, X, theirs)
    assert np.array_equal(rows, expected.argsort(axis=1)[:, :9])
    np.testing.assert_allclose(np.sqrt(squared), np.sort(expected, axis=1)[:, :9])


@DISTANCES
@pytest.mark.parametrize("k", [8, None])
def test_inverse_weights_agree_with_scikit_learn(distance, theirs, k):
    options = {"n_neighbors": k or len(X), "weights": "distance", "metric": theirs}
    expected = KNeighborsRegressor(**options).fit(X, VALUES).predict(QUERIES)
    found = knn(X, VALUES, QUERIES, k, inverse_weights, average, distance)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    model = KNeighborsClassifier(**options).fit(X, LABELS)
    ours = KNNClassifier(k, "inverse", distance=distance).fit(X, LABELS)
    assert np.array_equal(ours.predict(QUERIES), model.predict(QUERIES))
    assert np.allclose(ours.predict_proba(QUERIES), model.predict_proba(QUERIES))


@DISTANCES
def test_the_tensor_and_an_experiment_agree_with_scikit_learn(distance, theirs):
    train, test = split_rows(LABELS)
    model = KNeighborsClassifier(6, weights="distance", metric=theirs).fit(X[train], LABELS[train])
    expected = model.score(X[test], LABELS[test])

    def wrapped(train, targets, queries, k, distance="euclidean"):
        return knn(train, targets, queries, k, inverse_weights, distance=distance)

    grid = [0.7], [2, 6], ["none"], ["inverse", wrapped], 2
    tensor = accuracy_tensor(X, LABELS, *grid, distance=distance).sel(k=6, repeat=0)
    assert tensor.values.ravel().tolist() == [expected] * 2
    assert run_experiment(X, LABELS, 6, algorithm="inverse", distance=distance).accuracy == expected


def test_under_cosine_parallel_rows_match_exactly_and_zeros_are_at_right_angles():
    train = [[0, 0], [1, 3], [7, 21], [-1, -3], [3e-200, 9e-200]]
    squared, rows = nearest(train, [[5, 15], [0, 0]], 5, "cosine")
    assert squared[0, :2].tolist() == [0, 0] and rows[0, -2:].tolist() == [0, 3]
    np.testing.assert_allclose(squared, [[0, 0, 0, 1, 4], [0, 1, 1, 1, 1]], atol=1e-12)
    many = np.arange(1, 601)[:, None] * [1, 3]
    assert weighted_knn(many, ["a"] + ["b"] * 599, [[2, 6], [1, 3]], 1, vote, "cosine")[0] == "b"


def test_rows_that_a_callers_distance_cannot_tell_apart_are_exact_matches():
    def first_column(train, queries):
        return (queries[:, :1] - train[:, 0]) ** 2

    train = [[1, 5], [1, 6], [1, 7], [2, 0]]
    found = weighted_knn(train, list("abbc"), [[1, 0], [2, 9], [1, 5]], 1, vote, first_column)
    assert found.tolist() == ["b", "c", "b"]


@pytest.mark.parametrize(
    ("weigh", "expected"),
    [
        (partial(inverse_square_weights), "b"),
        (lambda squared: squared**-2, "b"),
        (lambda squared: squared[:, -1:] / squared, "b"),
        (lambda squared: np.exp(-squared), "a"),  # finite at zero, so k neighbours vote as usual
        (lambda squared: equal_weights(squared), "a"),
    ],
)
def test_exact_matches_follow_from_what_a_weighting_does(weigh, expected):
    assert knn([[4]] * 5 + [[9]], list("aabbbc"), [[4]], 1, weigh)[0] == expected


def test_wrapping_a_step_changes_nothing():
    assert np.array_equal(
        classical_knn(X[:6], list("abcabc"), QUERIES, None, lambda *job: vote_nearest(*job)),
        classical_knn(X[:6], list("abcabc"), QUERIES, 1),
    )
    coarse = X.round(), LABELS, QUERIES.round(), 1
    listed = weighted_knn(*coarse, lambda labels, weights: list(vote(labels, weights)))
    assert np.array_equal(listed, weighted_knn(*coarse))
    assert np.array_equal(
        weighted_knn(X, VALUES, QUERIES, None, partial(average)),
        weighted_knn(X, VALUES, QUERIES, None, average),
    )


@pytest.mark.parametrize("measure", ["rmse", "accuracy"])
def test_wrapping_an_algorithm_changes_nothing_in_the_tensor(measure):
    def wrapped(train, targets, queries, k, combine=vote):
        return weighted_knn(train, targets, queries, k, combine)

    algorithms = ["weighted", partial(weighted_knn), wrapped]
    algorithms.append(partial(knn, weigh=lambda squared: 1 / squared))
    X, y = load_dataset("winequality")
    y = y + RANDOM.random(len(y)) if measure == "rmse" else y
    tensor = accuracy_tensor(
        X.round(), y, [0.7], [1, 3, 12], ["none"], algorithms, repeats=1, measure=measure
    ).values
    assert tensor.shape[3] == 4 and (tensor == tensor[:, :, :, :1]).all()


def test_a_weighting_that_depends_on_k_is_asked_at_each_k():
    def triangular(squared):
        return 1.01 - np.sqrt(squared / squared[:, -1:])

    train, test = split_rows(LABELS)
    algorithm = partial(knn, weigh=triangular)
    tensor = accuracy_tensor(X, LABELS, [0.7], [3, 40], ["none"], [algorithm], repeats=1)
    for k in (3, 40):
        predicted = algorithm(X[train], LABELS[train], X[test], k)
        assert tensor.sel(k=k).item() == np.mean(predicted == LABELS[test])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"distance": "taxi"}, "no distance 'taxi'; choose from euclidean, manhattan, cosine"),
        ({"distance": lambda train, queries: chebyshev(queries, train)}, "queries x training"),
        ({"distance": lambda train, queries: -chebyshev(train, queries)}, "no squared distance"),
        ({"distance": lambda train, queries: chebyshev(train, queries) * np.nan}, "returned nan"),
        ({"weigh": lambda squared: squared * np.nan}, "NaN or infinity"),
        ({"weigh": lambda squared: np.exp(-1e9 * squared)}, "0 to every neighbour"),
        ({"combine": lambda labels, weights: labels[0]}, "one answer for each"),
    ],
)
def test_a_faulty_step_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        knn(X, LABELS, QUERIES, 3, **{"weigh": equal_weights} | change)


def test_manhattan_distances_that_leave_float64_are_refused():
    with pytest.raises(ValueError, match="infinite"):
        nearest(np.full((600, 9000), 1e150), np.full((1, 9000), -1e150), 1, "manhattan")
    with pytest.raises(ValueError, match="too small to square"):
        nearest(X * 1e-200, QUERIES * 1e-200, 1, "manhattan")
