"""Shortcuts change speed only: with all of them off, every public answer has the same bits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knn_helpers as knn
from knn_search import index, routes, shortcuts_off
from knn_search.routes import use_compiled
from knn_study import KNNClassifier, KNNRegressor, accuracy_tensor, recommend
from knn_study.model.method import median, named_algorithms

DISTANCES = st.sampled_from(["euclidean", "manhattan", "cosine"])
ALGORITHMS = list(named_algorithms())


@st.composite
def tables(draw, rows=90):
    """Return (points, labels, numbers). Coarse points have ties and many exact matches."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = rows, draw(st.integers(1, 4))
    coarse = draw(st.booleans())
    points = random.integers(3, size=shape) * 0.1 if coarse else random.normal(size=shape)
    values = points.sum(axis=1) + points.std() * random.normal(size=rows)
    return points, np.array(["b", "a", "c"])[pd.qcut(values, 3).codes], values


def assert_same(work):
    use_compiled()
    quick = work()
    with shortcuts_off():
        np.testing.assert_equal(quick, work())


def test_the_switch_turns_them_off(spy):
    points = np.random.default_rng(0).normal(size=(200, 2))
    work = partial(accuracy_tensor, points, points[:, 0] > 0, [0.5], repeats=2)
    searches, rankings = spy(routes.Routes, "search"), spy(index.Index, "search")
    with shortcuts_off():
        work()
    plain = len(rankings)
    assert not searches
    work()
    assert searches and len(rankings) - plain < plain / 8


@given(tables(), st.sampled_from([1, 4, 30, None]), DISTANCES, st.data())
def test_the_helper(table, k, distance, data):
    points, labels, values = table
    weigh = data.draw(st.sampled_from([knn.equal_weights, knn.inverse_square_weights, np.exp2]))
    steps = [(labels, knn.vote), (labels, knn.vote_nearest), (values, knn.average)]
    if weigh is np.exp2:
        points = points / 4
    assert_same(lambda: knn.nearest(points[:60], points, k or 60, distance))
    for targets, combine in steps:
        assert_same(
            partial(knn.knn, points[:60], targets[:60], points, k, weigh, combine, distance)
        )


@settings(max_examples=25)
@given(tables(), DISTANCES, st.booleans(), st.booleans())
def test_the_tensor(table, distance, numeric, with_category):
    points, labels, values = table
    if with_category:
        points = pd.DataFrame(points).assign(kind=np.roll(labels, 1))
    combine = median if numeric else knn.vote_nearest
    algorithms = [*ALGORITHMS, partial(knn.weighted_knn, combine=combine)]
    job = points, values if numeric else labels, [0.3, 0.7], [1, 4, 15]
    assert_same(
        lambda: accuracy_tensor(*job, algorithms=algorithms, repeats=2, distance=distance).values
    )


@settings(max_examples=50)
@given(tables(), st.sampled_from([1, 4, 30, None]), st.sampled_from(ALGORITHMS), DISTANCES)
def test_the_estimators(table, k, algorithm, distance):
    points, labels, values = table

    def answers():
        classifier = KNNClassifier(k, algorithm, distance=distance).fit(points[:60], labels[:60])
        regressor = KNNRegressor(k, algorithm, distance=distance).fit(points[:60], values[:60])
        predicted = classifier.predict(points), regressor.predict(points)
        return predicted, classifier.predict_proba(points), regressor.kneighbors()

    assert_same(answers)


@pytest.mark.parametrize("measure", ["accuracy", "balanced_accuracy", "mae"])
@settings(max_examples=4)
@given(tables(50), st.sampled_from([1, 2, 10]))
def test_recommend(measure, table, group_size):
    points, labels, values = table
    y, groups = values if measure == "mae" else labels, np.arange(50) // group_size
    options = {"measure": measure, "groups": groups, "duplicates": "split", "ks": [1, 3, 11]}

    def answers():
        best = recommend(points, y, repeats=2, **options)
        details = best.predict_details(points + 0.01).to_dict("list")
        return str(best), best.recipe, best.steps.to_dict(), best.suspects.to_dict(), details

    assert_same(answers)
