"""How the tensor's work is shared and bounded. Only speed shows these, so they are tested apart."""

from functools import partial

import joblib
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from knn_helpers import knn, weighted_knn
from knn_search import Index, routes
from knn_search.batches import cores
from knn_search.many_splits import SplitSearches, Work
from knn_search.neighbour_lists import NeighbourLists
from knn_study import accuracy_tensor, load_dataset, split_rows, standardize
from knn_study.model.method import build_index
from knn_study.study.budget import plan

IRIS, WINEQUALITY = load_dataset("iris"), load_dataset("winequality")


@pytest.fixture(autouse=True)
def cold(monkeypatch):
    monkeypatch.setattr(routes, "_numpy_seconds", 0.0)


def planned(rows, splits, k=7, distance="euclidean", local=True):
    table, work = np.zeros((rows, 10)), Work(rows, 10, splits, rows / 2, 3, k)
    return SplitSearches(build_index(table, distance), work, table, [standardize.rescale], local)


def test_shared_lists_are_built_only_where_they_repay_their_cost():
    assert not planned(1600, 90).list_length  # numba would take longer to load
    routes.use_compiled()
    assert planned(1600, 90).list_length
    for other in ({"splits": 30}, {"k": 200}, {"distance": "manhattan"}, {"local": False}):
        assert not planned(1600, **{"splits": 90} | other).list_length


def test_tiny_and_large_splits_run_one_at_a_time():
    assert planned(150, 5).workers == planned(1_000_000, 2).workers == 1
    assert planned(1600, 90).workers == cores()


def test_shared_lists_serve_most_queries_and_change_nothing(spy):
    routes.use_compiled()
    alone = accuracy_tensor(*WINEQUALITY, repeats=2)
    walks, searches = spy(NeighbourLists, "search"), spy(Index, "search")
    shared = accuracy_tensor(*WINEQUALITY)
    assert shared[..., :2].identical(alone)
    walked = sum(arguments[2].size for arguments in walks)
    assert sum(arguments[1].size for arguments in searches) < 0.6 * walked


def test_small_splits_and_scalers_are_searched_as_one_stack(spy):
    searches = spy(Index, "search")
    accuracy_tensor(*IRIS, [0.7])
    assert [len(arguments[0].train) for arguments in searches] == [10 * 3]


def test_a_large_tables_splits_are_searched_one_by_one(spy):
    searches = spy(Index, "search")
    X = np.random.default_rng(0).random((9000, 2))
    accuracy_tensor(X, X[:, 0] > 0.5, [0.7], scalers=["none"], repeats=2)
    assert [len(arguments[0].train) for arguments in searches] == [1, 1]


@pytest.mark.parametrize(
    "algorithm", [weighted_knn, partial(knn, weigh=lambda squared: np.exp(-squared))]
)
def test_the_helpers_algorithms_share_one_search_across_k(spy, algorithm):
    searches = spy(Index, "search")
    accuracy_tensor(*IRIS, [0.7], range(1, 20), ["none"], [algorithm], repeats=1)
    assert len(searches) == 1


def test_a_callers_functions_may_share_one_scikit_learn_object():
    scaler, model = StandardScaler(), KNeighborsClassifier()

    def shared(train, test):
        return scaler.fit_transform(train), scaler.transform(test)

    def refitted(train, targets, queries, k):
        return model.fit(train, targets).predict(queries)

    for own in ({"scalers": [shared]}, {"algorithms": [refitted]}):
        found = accuracy_tensor(*WINEQUALITY, ks=[5], repeats=3, **own)
        with joblib.parallel_config(n_jobs=1):
            assert found.identical(accuracy_tensor(*WINEQUALITY, ks=[5], repeats=3, **own))


def test_max_test_rows_scores_a_sample_of_the_test_rows():
    X, y = np.arange(200.0)[:, None], np.arange(200) % 2
    asked = []

    def record(train, targets, queries, k):
        asked.append((len(train), queries[:, 0].astype(int)))
        return targets[: len(queries)]

    accuracy_tensor(X, y, [0.5], [1], ["none"], [record], repeats=1, max_test_rows=30)
    ((trained, tested),) = asked
    assert trained == 100 and len(set(tested)) == 30
    assert set(tested) < set(split_rows(y, 0.5).test) and tested.max() > 150


def test_larger_tables_get_smaller_budgets():
    small, sampled, large, huge = (plan(rows, 20) for rows in (5000, 5001, 500_000, 2_000_000))
    assert (len(small.proportions), *small[1:]) == (9, 10, 10, None)
    assert sampled == small._replace(max_test_rows=1500)
    assert len(large.proportions) == 3 and 2 < large.repeats < 10
    assert (huge.repeats, huge.outer_splits) == (2, 5)
