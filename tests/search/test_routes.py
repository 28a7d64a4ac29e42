import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from knn_helpers import (
    nearest,
    plain_search,
    squared_cosine,
    squared_distances,
    squared_manhattan,
)
from knn_search import one_pass, routes, scan
from knn_search.batches import run_all
from knn_search.neighbour_lists import NeighbourLists
from knn_search.one_pass import search_once
from knn_search.routes import use_compiled
from knn_search.scan import Scan, scan_stack
from knn_search.selection import keep_smallest
from knn_search.shortlist import Shortlist
from knn_search.tree import build_tree
from knn_study.model.method import build_index
from knn_study.model.scaling import SCALERS

SHAPES = {
    "gaussian": lambda r, s: r.normal(size=s),
    "duplicates": lambda r, s: r.normal(size=(5, s[1]))[r.integers(5, size=s[0])],
    "all the same": lambda r, s: np.full(s, 0.1),
    "grid": lambda r, s: r.integers(4, size=s) * 0.1,
    "large offset": lambda r, s: 1.7e15 + r.integers(50, size=s),
    "far clusters": lambda r, s: r.normal(size=s) + 1e9 * r.integers(3, size=(s[0], 1)),
    "uneven columns": lambda r, s: r.normal(size=s) * 10.0 ** r.integers(-12, 12, s[1]),
    "above float32": lambda r, s: r.normal(size=s) * 1e140,
    "below float32": lambda r, s: r.normal(size=s) * 1e-120,
    "underflowing": lambda r, s: r.normal(size=s) * 1e-160,
    "outliers": lambda r, s: r.normal(size=s) * np.where(r.random((s[0], 1)) < 0.03, 1e30, 1),
    "heavy tails": lambda r, s: r.standard_cauchy(size=s),
    "nearly tied": lambda r, s: r.integers(2, size=s) + r.normal(size=s) * 1e-5,
    "sorted": lambda r, s: np.sort(r.random(s), axis=0),
    "flags and a wide code": lambda r, s: (r.random(s) < 0.1) * np.r_[3000, np.ones(s[1] - 1)],
    "sparse": lambda r, s: r.random(s) * (r.random(s) < 0.02),
}
ACCEPTED = sorted(set(SHAPES) - {"underflowing"})


@pytest.mark.parametrize(
    ("shape", "absolute"), [*product(SHAPES, [False]), *product(ACCEPTED, [True])]
)
@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 15, 16, 33, 100, 700, 2049, 5000]),
    st.sampled_from([1, 2, 3, 7, 12, 33, 70]),
    st.integers(0, 2**32),
    st.data(),
)
def test_every_route_gives_the_plain_answer_bit_for_bit(
    absolute, shape, count, columns, seed, data
):
    k = data.draw(st.integers(1, min(count, 9)) | st.integers(1, count) | st.just(count))
    train, queries = np.split(
        SHAPES[shape](np.random.default_rng(seed), (count + 13, columns)), [count]
    )
    queries[0], queries[1] = train[-1], queries[2]
    routes = {
        "shortlist": lambda s, r: Shortlist(train[None]).search(queries[None], s[None], r[None]),
        "scan": lambda s, r: Scan(train, 2, absolute).search(queries, s, r, 2),
        "stack": lambda s, r: scan_stack(train[None], queries[None], s[None], r[None], absolute),
        "tree": lambda s, r: build_tree(train, 2, None, absolute).search(queries, s, r, 2),
        "once": lambda s, r: [
            np.copyto(*pair) for pair in zip((s, r), search_once(train, queries, k, 2, absolute))
        ],
        "small leaves": lambda s, r: build_tree(train, 1, 1, absolute).search(queries, s, r, 1),
    }
    if absolute:
        del routes["shortlist"]
    formula = squared_manhattan if absolute else squared_distances
    expected = plain_search(formula(train, queries), k)
    for name, search in routes.items():
        squared, rows = np.full((13, k), np.nan), np.full((13, k), -1)
        search(squared, rows)
        assert np.array_equal(rows, expected[1]), name
        assert (squared**2 if absolute else squared).tobytes() == expected[0].tobytes(), name


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("shape", ["duplicates", "heavy tails", "nearly tied", "sorted", "sparse"])
def test_a_table_that_is_searched_in_pieces_gives_the_plain_answer(monkeypatch, shape, absolute):
    monkeypatch.setattr(scan, "PIECE_CELLS", 1)
    monkeypatch.setattr(one_pass, "PIECE", 999)
    table = SHAPES[shape](np.random.default_rng(0), (20_013, 9))
    train, queries = table[:-13], table[-13:]
    formula = squared_manhattan if absolute else squared_distances
    scanned = np.empty((13, 20)), np.empty((13, 20), np.intp)
    Scan(train, 2, absolute).search(queries, *scanned, 2)
    walked = np.empty((13, 20)), np.empty((13, 20), np.intp)
    build_tree(train, 3, None, absolute).search(queries, *walked, 2)
    for totals, rows in scanned, walked, search_once(train, queries, 20, 2, absolute):
        found = totals**2 if absolute else totals, rows
        assert np.array_equal(found, plain_search(formula(train, queries), 20))


@settings(max_examples=200)
@given(st.integers(1, 3000), st.sampled_from([1, 3, 1000, 10**9]), st.integers(0, 2**32), st.data())
def test_selecting_gives_what_sorting_gives(count, values, seed, data):
    k = data.draw(st.integers(1, min(count, 9)) | st.integers(1, count))
    squared = np.random.default_rng(seed).integers(values, size=(4, count)).astype(float)
    squared[squared == 2] = np.inf
    assert np.array_equal(keep_smallest(squared, k), plain_search(squared, k))


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(("query", "row"), [(0, 0.51), (0.49, 1), (0.49, 0.51)])
def test_the_nearest_row_is_found_though_rounding_moves_it_away(monkeypatch, absolute, query, row):
    monkeypatch.setattr(scan, "choose_grid", lambda train, absolute: (np.zeros(100), 1.0))
    train, queries = np.zeros((40, 100)), np.full((1, 100), float(query))
    train[:, 0] = 60 if absolute else 7  # a little farther, and nearer on the grid
    train[-1] = row
    totals, rows = np.empty((1, 1)), np.empty((1, 1), np.intp)
    Scan(train, 1, absolute).search(queries, totals, rows, 1)
    assert rows.item() == 39


def test_one_pass_settles_totals_that_differ_only_by_rounding():
    random = np.random.default_rng(0)
    train = random.permuted(np.tile(random.random(9), (3000, 1)), axis=1)
    queries = np.repeat(random.random((40, 1)), 9, axis=1)
    expected = plain_search(squared_distances(train, queries), 5)
    assert np.array_equal(search_once(train, queries, 5, 1, False), expected)


def test_a_very_lopsided_tree_gives_the_plain_answer():
    train = 1.006 ** np.arange(-50_000.0, 50_000)[:, None]
    found = np.empty((100, 3)), np.empty((100, 3), np.intp)
    build_tree(train, 2, 1).search(train[::1000].copy(), *found, 1)
    assert np.array_equal(found, plain_search(squared_distances(train, train[::1000]), 3))


@pytest.mark.parametrize("shape", ACCEPTED)
@settings(max_examples=8)
@given(st.sampled_from([1, 2, 7, 40]), st.integers(1, 30), st.integers(0, 2**32))
def test_cosine_gives_the_plain_answer_bit_for_bit(route, shape, columns, k, seed):
    train, queries = np.split(SHAPES[shape](np.random.default_rng(seed), (330, columns)), [300])
    found = nearest(train, queries, k, "cosine")
    assert np.array_equal(found, plain_search(squared_cosine(train, queries), k))


@pytest.mark.parametrize("columns", [300, 40_000])
def test_manhattan_sums_that_saturate_lose_no_neighbour(columns, monkeypatch):
    table = np.random.default_rng(0).normal(size=(130, columns))
    table[1::4] += 5  # the grid is sized on other rows, so these overflow it
    train, queries = table[:128], table[128:]
    totals, rows = np.empty((2, 40)), np.empty((2, 40), np.intp)
    Scan(train, 1, True).search(queries, totals, rows, 1)
    assert np.array_equal((totals**2, rows), plain_search(squared_manhattan(train, queries), 40))


@pytest.mark.parametrize(("columns", "built"), [(3, "Tree"), (40, "Scan")])
def test_large_jobs_agree_with_scipy(columns, built, monkeypatch):
    use_compiled()
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(40_000, columns)), random.normal(size=(1000, columns))
    searcher = build_index(train)
    monkeypatch.setattr(routes, "cores", lambda: 3)
    squared, rows = searcher.search(queries, 5)
    distances, expected = cKDTree(train).query(queries, 5, workers=-1)
    assert np.array_equal(rows, expected)
    np.testing.assert_allclose(squared, distances**2)
    assert type(searcher.routes.built).__name__ == built
    assert np.array_equal(pickle.loads(pickle.dumps(searcher)).search(queries, 5)[1], expected)


@pytest.mark.parametrize(
    ("distance", "formula"),
    [
        ("euclidean", squared_distances),
        ("manhattan", squared_manhattan),
        ("cosine", squared_cosine),
    ],
)
def test_a_stack_is_searched_table_by_table(route, distance, formula):
    stack, queries = np.split(
        np.random.default_rng(0).integers(5, size=(6, 90, 3)) * 0.1, [60], axis=1
    )
    squared, rows = build_index(stack, distance).search(queries, 4)
    for table in range(6):
        expected = plain_search(formula(stack[table], queries[table]), 4)
        assert np.array_equal(squared[table], expected[0])
        assert np.array_equal(rows[table], expected[1])


def test_the_tree_examines_few_rows_in_two_columns_and_all_in_forty():
    random = np.random.default_rng(0)
    few, many = (
        build_tree(random.random((5000, d))).share_examined(random.random((50, d)), 1)
        for d in (2, 40)
    )
    assert few < 0.02 and many > 0.95


def test_several_threads_at_once(route):
    X = np.random.default_rng(0).normal(size=(5000, 4))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda k: nearest(X, X[:600], k)[1], range(1, 9)))
    expected = cKDTree(X).query(X[:600], 8)[1]
    assert all(np.array_equal(rows, expected[:, : rows.shape[1]]) for rows in found)


def test_small_jobs_never_load_numba(python):
    assert python("""
        import sys
        from knn_helpers import weighted_knn
        for _ in range(2000):
            weighted_knn([[1], [2]], ["a", "b"], [[0]], 1)
        print([name for name in ("numba", "pandas", "scipy", "sklearn") if name in sys.modules])
        from knn_study import accuracy_tensor, load_dataset
        accuracy_tensor(*load_dataset("iris"))
        print("numba" in sys.modules)
    """).split() == ["[]", "False"]


LARGE_JOB = """
import hashlib, os, numpy as np, knn_search
from knn_helpers import nearest
knn_search.warm_up()
def digest():
    X = np.random.default_rng(0).integers(1000, size=(20_000, 20)) / 7
    found = [*nearest(X, X[:900] + 0.3, 5), *nearest(X[:, :3], X[:9000, :3] + 0.3, 5)]
    found += nearest(X, X[:300] + 0.3, 5, "manhattan")
    return hashlib.sha256(b"".join(part.tobytes() for part in found)).hexdigest()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork(python):
    first, second = python(
        LARGE_JOB
        + """
print(digest(), flush=True)
if os.fork() == 0:
    print(digest(), flush=True)
    os._exit(0)
os.wait()
"""
    ).split()
    assert first == second


def test_the_same_bits_on_a_generic_processor_with_one_thread_and_no_cache(python):
    # With no place for its cache, numba is where a read-only install would leave it.
    no_cache = "from numba.core.caching import CacheImpl; CacheImpl._locator_classes = []"
    bare = {"NUMBA_CPU_NAME": "generic", "OMP_NUM_THREADS": "1"}
    program = LARGE_JOB + "print(digest(), knn_search.scan.scan.stats.cache_path is None)"
    usual = python(program).split()
    portable = python(no_cache + program, env=os.environ | bare).split()
    assert (usual[1], portable[1]) == ("False", "True")
    assert usual[0] == portable[0]


def test_an_interrupt_stops_the_other_threads():
    started = []

    def work(piece):
        started.append(piece)
        if piece == 3:
            raise KeyboardInterrupt
        np.sort(np.arange(100_000)[::-1])

    with pytest.raises(KeyboardInterrupt):
        run_all(work, range(100_000), 2)
    assert len(started) < 50_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize(
    "job",
    [
        "nearest(X, X, 5)",
        "accuracy_tensor(X[:9000], X[:9000, 0] > 0, repeats=10**5, progress=False)",
    ],
)
def test_ctrl_c_ends_a_run_that_would_take_many_minutes(job):
    program = f"""{LARGE_JOB}
import signal, threading
from knn_study import accuracy_tensor
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((1_000_000, 70))
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
{job}
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGINT, done.stderr


@pytest.mark.parametrize("shape", ACCEPTED)
@settings(max_examples=15)
@given(
    st.sampled_from(list(SCALERS.values())),
    st.integers(1, 6),
    st.integers(1, 9),
    st.integers(0, 2**32),
)
def test_shared_lists_give_each_split_its_plain_answer(shape, scaler, columns, k, seed):
    random = np.random.default_rng(seed)
    table = SHAPES[shape](random, (300, columns))
    whole, _, unit = scaler.rescale(table, table)
    lists = NeighbourLists(build_index(whole), unit, 6 * k)
    order = random.permuted(np.tile(np.arange(300), (3, 1)), axis=1)
    train, test = np.sort(order[:, :180]), order[:, 180:]
    points, queries, units = scaler.rescale(table[train], table[test])
    squared, rows = lists.search(build_index(points), queries, k, train, test, units)
    for split in range(3):
        expected = plain_search(squared_distances(points[split], queries[split]), k)
        assert np.array_equal(rows[split], expected[1])
        assert squared[split].tobytes() == expected[0].tobytes()


def test_a_cache_that_was_cut_short_is_rebuilt(python, tmp_path):
    program = """
        import numpy as np
        from knn_search.compiled import measure_all
        print(measure_all(np.ones((1, 1)), np.full((1, 1), 3.0), False))
        print(sum(measure_all.stats.cache_hits.values()))
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    python(program, env=environment)
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    runs = [python(program, env=environment).split() for _ in range(2)]
    assert runs == [["[[4.]]", "0"], ["[[4.]]", "1"]]
