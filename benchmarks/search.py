"""`nearest` against the other exact searches, with the index's build time included."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import faiss
import numpy as np
from numpy import ndarray
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

from benchmarks.harness import Result, race, seconds
from benchmarks.script import Search
from benchmarks.tables import public_table
from knn_helpers import nearest, plain_search, squared_distances, squared_manhattan
from knn_study import standardize

K = 7


def peers(columns: int, workers: int = -1, p: int = 2, k: int = K) -> dict[str, Search]:
    """Each returns (distances, rows); pykdtree's and faiss's are squared. `p=1` is Manhattan."""
    metric = faiss.METRIC_L2 if p == 2 else faiss.METRIC_L1
    found: dict[str, Search] = {
        "faiss": lambda X, Q: faiss.knn(Q, X, k, metric),
        "pykdtree": lambda X, Q: KDTree(X, 16).query(Q, k, sqr_dists=True),
        "pykdtree, leaf 48": lambda X, Q: KDTree(X, 48).query(Q, k, sqr_dists=True),
        "SciPy": lambda X, Q: cKDTree(X, 32, False, False, False).query(Q, k, p=p, workers=workers),
    }
    libraries = {"scikit-learn": NearestNeighbors}
    with suppress(ImportError):
        from sklearnex.neighbors import NearestNeighbors as Accelerated

        libraries["intelex"] = Accelerated
    for name, model in libraries.items():
        for method in ("brute", "kd_tree"):
            make = partial(model, n_neighbors=k, algorithm=method, n_jobs=workers, p=p)
            found[f"{name} {method}"] = partial(lambda m, X, Q: m().fit(X).kneighbors(Q), make)
    if p == 1:
        del found["pykdtree"], found["pykdtree, leaf 48"]
    # Trees stand no chance with many columns, and pykdtree refuses them.
    trees = {name for name in found if "kd" in name or name == "SciPy"}
    return {name: found[name] for name in found if columns <= 64 or name not in trees}


def cut(table: ndarray, rows: int) -> tuple[ndarray, ndarray]:
    return table[:rows], table[rows:]


def tables() -> Iterator[tuple[str, ndarray, ndarray]]:
    random = np.random.default_rng(1)
    for rows, queries, columns in [
        (200_000, 20_000, 2),
        (200_000, 200_000, 3),
        (1_000_000, 50_000, 4),
        (200_000, 20_000, 8),
        (10_000, 1_000, 10),
        (50_000, 5_000, 11),
        (1_000_000, 10_000, 10),
        (50_000, 5_000, 32),
        (30_000, 3_000, 64),
        (20_000, 2_000, 128),
        (15_000, 2_000, 300),
        (10_000, 1_000, 784),
        (10_000, 2_000, 1000),
    ]:
        yield "Gaussian", *cut(random.normal(size=(rows + queries, columns)), rows)
    yield "log-normal", *cut(random.lognormal(size=(44_000, 20)), 40_000)
    centres = 1000 * random.normal(size=(20, 16))
    clusters = centres[random.integers(20, size=55_000)] + random.normal(size=(55_000, 16))
    yield "far clusters", *cut(clusters, 50_000)
    for name in (
        "casp",
        "fars",
        "sylva",
    ):
        X = random.permutation(public_table(name)[0])
        parts = cut(X, len(X) * 9 // 10)
        yield f"{name}, raw", *parts
        scaled, asked = standardize(*parts)
        yield f"{name}, scaled", scaled, asked


def projected(search: Search, train: ndarray, queries: ndarray) -> float:
    """The whole job's time from a part of it, to drop peers that would take minutes to lose."""
    few = max(len(queries) // 100, 200)
    building, part = (seconds(partial(search, train, queries[:n]), 0.05) for n in (1, few))
    return min(building, part) + max(part - building, 0) * max(len(queries) / few, 1)


def manhattan_tables() -> Iterator[tuple[str, ndarray, ndarray]]:
    random = np.random.default_rng(2)
    for rows, queries, columns in [
        (200_000, 20_000, 3),
        (2_000, 500, 10),
        (50_000, 5_000, 10),
        (30_720, 3_000, 20),
        (30_000, 3_000, 50),
        (20_480, 2_000, 128),
        (10_000, 1_000, 784),
    ]:
        yield "Gaussian", *cut(random.normal(size=(rows + queries, columns)), rows)
    yield "log-normal", *cut(random.lognormal(size=(44_000, 20)), 40_000)
    for name in ("white wine", "satimage", "sylva"):
        X = random.permutation(public_table(name)[0])
        scaled, asked = standardize(*cut(X, len(X) * 7 // 10))
        yield f"{name}, scaled", scaled, asked


def awkward_tables() -> Iterator[tuple[str, ndarray, ndarray, int]]:
    random = np.random.default_rng(3)
    yield "few queries", *cut(random.normal(size=(500_010, 32)), 500_000), K
    yield "few queries", *cut(random.normal(size=(100_003, 100)), 100_000), K
    for k in (100, 1000):
        yield f"k = {k:,}", *cut(random.normal(size=(31_000, 20)), 30_000), k
    yield "k = 3,000", *cut(random.normal(size=(200_300, 10)), 200_000), 3000
    yield "exp(3 × Gaussian)", *cut(np.exp(3 * random.normal(size=(33_000, 20))), 30_000), K
    yield "Cauchy", *cut(random.standard_cauchy(size=(44_000, 30)), 40_000), K
    units = np.logspace(0, 6, 20)
    yield "columns from 1 to 10⁶", *cut(random.normal(size=(33_000, 20)) * units, 30_000), K


def run(suite: str = "search") -> Iterator[Result]:
    distance, p, formula = "euclidean", 2, squared_distances
    if suite == "manhattan":
        distance, p, formula = "manhattan", 1, squared_manhattan
    usual = ((*table, K) for table in (tables() if p == 2 else manhattan_tables()))
    for name, train, queries, k in awkward_tables() if suite == "shapes" else usual:
        found = nearest(train, queries, k, distance)
        expected = plain_search(formula(train, queries[:8]), k)
        assert all(np.array_equal(ours[:8], plain) for ours, plain in zip(found, expected))
        # faiss only takes float32. Converting is not charged to it.
        single = train.astype(np.float32), queries.astype(np.float32)
        jobs: dict[str, tuple[Search, ndarray, ndarray]] = {
            peer: (search, *single) if peer == "faiss" else (search, train, queries)
            for peer, search in peers(train.shape[1], p=p, k=k).items()
        }
        trials = {peer: projected(*job) for peer, job in jobs.items()}
        close = {
            peer: partial(jobs[peer][0], *jobs[peer][1:])
            for peer in jobs
            if trials[peer] <= 2 * sorted(trials.values())[1]
        }
        shape = f"{len(train):,} × {len(queries):,} × {train.shape[1]}"
        result = race(f"{name}, {shape}", partial(nearest, train, queries, k, distance), close)
        same = (close[result["peer"]]()[1] == found[1]).all(axis=1).mean()
        yield {**result, "note": f"same rows for {same:.1%} of queries"}
