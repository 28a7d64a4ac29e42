"""Which route serves which job. Every route gives the same answer, so only these tests can tell."""

import os
import threading

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import knn_inputs
import knn_search
from knn_helpers import plain_search, squared_distances, weighted_knn
from knn_search import Index, batches, one_pass, routes, scan, steps, tree
from knn_search.routes import Job
from knn_search.vectors import QUERIES
from knn_study import accuracy_tensor, recommend
from knn_study.model.method import build_index

RANDOM = np.random.default_rng(0)


@pytest.fixture
def cold(monkeypatch):
    monkeypatch.setattr(routes, "_numpy_seconds", 0.0)


@pytest.fixture
def warm(monkeypatch):
    monkeypatch.setattr(routes, "_numpy_seconds", routes.PATIENCE)


def route_for(train, queries, k=5, distance="euclidean"):
    searcher = build_index(train, distance)
    searcher.search(train[:queries] + 0.01, k)
    if searcher.routes.built is not None:
        return type(searcher.routes.built).__name__
    return "Shortlist" if "_shortlist" in vars(searcher.routes) else "plain"


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.parametrize(
    ("rows", "queries", "columns", "directions", "expected"),
    [
        (20_000, 4000, 3, 3, "Tree"),
        (20_000, 20, 3, 3, "Scan"),  # too few queries to repay a tree
        (3000, 3000, 3, 3, "Scan"),  # too few rows
        (20_000, 4000, 20, 20, "Scan"),
        (20_000, 4000, 20, 2, "Tree"),  # many columns, but the rows lie in a plane
        (20_000, 4000, 40, 2, "Scan"),  # too many columns to risk one on so small a job
    ],
)
def test_tree_or_scan(warm, distance, rows, queries, columns, directions, expected):
    train = RANDOM.normal(size=(rows, directions)) @ RANDOM.normal(size=(directions, columns))
    if directions == columns:
        train = RANDOM.normal(size=(rows, columns))
    assert route_for(train, queries, distance=distance) == expected


def test_few_columns_need_no_trial_tree(warm, spy):
    trials = spy(tree, "likely_share")
    assert route_for(RANDOM.normal(size=(20_000, 4)), 4000) == "Tree" and not trials


def test_tiny_jobs_skip_the_kernels_and_a_huge_k_the_tree(warm):
    train = RANDOM.normal(size=(1000, 3))
    assert route_for(train[:20], 20) == "plain"
    assert route_for(RANDOM.normal(size=(9000, 2)), 2000, k=600) == "Scan"
    assert route_for(train, 20, distance="cosine") == "Scan"


def test_a_stack_of_one_is_no_tiny_job(warm):
    index = build_index(RANDOM.normal(size=(1, 400, 3)))
    index.search(index.train, 1)
    assert index.routes.built is not None


def test_numba_loads_once_numpy_has_worked_long_enough(cold):
    train = RANDOM.normal(size=(2000, 3))
    needed = int(routes.PATIENCE / Job(2000, 2000, 3, 5).numpy_seconds)
    assert [route_for(train, 2000) for _ in range(needed + 1)] == ["Shortlist"] * needed + ["Scan"]
    assert route_for(train[:100], 10) == "Scan"


def test_small_jobs_and_questions_are_not_counted(cold):
    assert route_for(RANDOM.normal(size=(100, 3)), 10) == "Shortlist"
    assert route_for(RANDOM.normal(size=(100, 3)), 10, distance="manhattan") == "plain"
    assert Job(1e6, 1e6, 3, 5).wants_compiled
    assert routes._numpy_seconds == 0


def test_fitting_builds_only_for_a_large_table(cold):
    for rows, built in [(9900, False), (11_000, True)]:
        index = build_index(RANDOM.normal(size=(rows, 200)))
        index.prepare(5)
        assert (index.routes.built is not None) == built


def test_only_large_searches_start_threads(warm, spy, monkeypatch):
    monkeypatch.setattr(routes, "cores", lambda: 2)
    calls = spy(scan.Scan, "search")
    index = build_index(RANDOM.normal(size=(3000, 20)))
    for queries in (10, 3000):
        index.search(index.train[:queries], 5)
    assert [arguments[-1] for arguments in calls] == [1, 2]


def test_global_weighting_sorts_only_for_steps_that_may_need_it(warm, spy):
    job = RANDOM.normal(size=(50, 2)), RANDOM.choice(["a", "b"], 50), [[0, 0]], None
    searches, passes = spy(Index, "search"), spy(routes.Routes, "every_total")
    weighted_knn(*job)
    assert passes and not searches
    weighted_knn(*job, combine=lambda labels, weights: labels[:, 0])
    assert searches


def test_a_batch_cannot_outgrow_memory_however_many_labels(monkeypatch):
    monkeypatch.setattr(steps, "MEMORY_CELLS", 1000)
    points, totals = RANDOM.normal(size=(500, 2)), []

    def count(labels, weights):
        totals.append(len(labels) * len(np.unique(labels)))
        return labels[:, 0]

    assert np.array_equal(weighted_knn(points, range(500), points, 5, count), range(500))
    assert max(totals) <= 1000


def test_a_few_queries_on_a_large_table_build_nothing(warm, spy):
    passes, table = spy(one_pass, "search_once"), RANDOM.normal(size=(70_000, 32))
    assert (route_for(table, 10), route_for(table, 100), len(passes)) == ("plain", "Scan", 1)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "cosine", lambda a, b: b @ a.T])
@pytest.mark.parametrize(("queries", "k"), [(1, 3), (9, 3), (60, 3), (1, None)])
@pytest.mark.parametrize(
    ("cell", "fault"), [(np.nan, "missing"), (-np.inf, "too large"), (1.1e150, "too large")]
)
def test_a_large_table_is_checked_whichever_route_reads_it(
    route, monkeypatch, distance, queries, k, cell, fault
):
    monkeypatch.setattr(knn_inputs, "UNCACHED_CELLS", 100)
    table = RANDOM.random((101, 4))
    table[100, 2] = cell
    asked = np.full((queries, 4), 1e150 if cell > 0 else 0)  # so that the gap itself is harmless
    with pytest.raises(ValueError, match=f"train has .*{fault}.* in row 100, column 2"):
        weighted_knn(table, range(101), asked, k, distance=distance)


def test_a_distance_of_ones_own_sorts_only_the_likely_rows(spy):
    selections, table = spy(knn_search.index, "keep_smallest"), RANDOM.normal(size=(900, 3))
    build_index(table, lambda train, queries: squared_distances(train, queries)).search(table, 3)
    assert sum(len(arguments[0]) for arguments in selections) > 850


def test_the_tensor_imports_no_file_reader(python):
    assert (
        python("""
        import sys
        from knn_study import accuracy_tensor
        print([name for name in ("chardet", "clevercsv", "python_calamine") if name in sys.modules])
    """)
        == "[]"
    )


def test_the_command_checks_its_files_without_loading_scikit_learn(python):
    program = """
        import sys
        from knn_study import cli, datasets
        cli._parameters(cli._parser().parse_args([str(datasets.bundled("data") / "iris.csv")]))
        print("sklearn" in sys.modules)
    """
    assert python(program) == "False"


def test_a_group_of_queries_skips_the_columns_where_all_sit_at_the_centre():
    paired = np.zeros((2 * QUERIES, 5), np.int32)
    paired[0, 1] = paired[QUERIES - 1, 4] = 7
    steps, counts = scan.list_steps(paired, False)
    assert (steps[0, :2, 0].tolist(), counts.tolist()) == ([1, 4], [2, 0])
    assert scan.list_steps(paired, True)[1].tolist() == [5, 5]


def test_a_tree_skips_most_rows_despite_long_tails():
    table = np.exp(3 * np.random.default_rng(0).normal(size=(20_100, 20)))
    assert tree.build_tree(table[100:]).share_examined(table[:100], 5) < 0.15


def test_far_queries_get_coarser_grids():
    table = np.exp(3 * RANDOM.normal(size=(3000, 20)))
    for queries, grids in [(table[:5], 1), (table, 2), (table[:50] * 0 + 1, 1)]:
        route = scan.Scan(table, 1)
        found = np.empty((len(queries), 3)), np.empty((len(queries), 3), np.intp)
        route.search(queries, *found, 1)
        assert np.array_equal(found, plain_search(squared_distances(table, queries), 3))
        assert min(len(route._levels), 2) == grids


@pytest.mark.parametrize(
    "limit", [lambda: joblib.parallel_config(n_jobs=1), lambda: threadpool_limits(1)]
)
def test_the_callers_limits_start_no_thread(warm, spy, limit):
    X, started = RANDOM.normal(size=(5000, 20)), spy(threading.Thread, "start")
    with limit():
        weighted_knn(X, X[:, 0] > 0, X, 5)
        accuracy_tensor(X, X[:, 0] > 0, [0.5], repeats=4)
        recommend(X[:200], X[:200, 0] > 0, repeats=2)
    assert not [thread for (thread,) in started if "tqdm" not in type(thread).__module__]


def test_a_limit_on_blas_alone_is_not_one_on_us(python):
    program = """
        import sklearn.neighbors, threadpoolctl
        from knn_search.batches import cores
        usable = cores()
        threadpoolctl.threadpool_limits(1, "blas")
        print(cores() == usable)
    """
    assert python(program) == "True"


def test_a_containers_quota_is_respected(python):
    program = "from knn_search.batches import cores; print(cores())"
    assert python(program, env=os.environ | {"LOKY_MAX_CPU_COUNT": "1"}) == "1"


def test_blas_is_held_to_one_thread_and_given_back():
    def blas_threads():
        return [pool["num_threads"] for pool in batches._blas().pools.info()]

    before, usable = blas_threads(), batches.cores()
    with batches.one_blas_thread(), batches.one_blas_thread():
        assert set(blas_threads()) <= {1} and batches.cores() == usable
    assert blas_threads() == before
