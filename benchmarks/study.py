"""The tensor and `recommend` against the scripts that a careful user would write instead."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.harness import Result, blobs, race, seconds
from benchmarks.search import Search, peers
from benchmarks.tables import public_table
from knn_search.batches import cores
from knn_study import accuracy_tensor, load_dataset, recommend, split_rows
from knn_study.model.algorithms import USUAL
from knn_study.study import recommendation
from knn_study.study.budget import plan
from knn_study.study.problem import Problem
from knn_study.study.tensor import KS, PROPORTIONS


def inverse_square(distances: ndarray) -> ndarray:
    return 1 / np.maximum(distances, 1e-100) ** 2


def scaled(train: ndarray, test: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
    yield train, test
    low = train.min(0)
    for origin, unit in [(low, train.max(0) - low), (train.mean(0), train.std(0, ddof=1))]:
        unit[unit == 0] = np.inf
        yield (train - origin) / unit, (test - origin) / unit


def script(
    X: ndarray, y: ndarray, splits: list[Any], search: Search, squared: bool, threads: int
) -> ndarray:
    """One search a split and scaler, and NumPy votes. It is given its splits for free."""
    classes = y.max() + 1

    def score(split: Any) -> ndarray:
        scores, known, truth = np.empty((len(KS), 3, 2)), y[split.train], y[split.test]
        cell = np.arange(len(truth))[:, None] * classes
        for s, (train, test) in enumerate(scaled(X[split.train], X[split.test])):
            distances, rows = search(train, test)
            cells = cell + known[rows]
            weights = 1 / np.maximum(distances.astype(float) ** (1 if squared else 2), 1e-100)
            for (i, k), a in product(enumerate(KS), range(2)):
                votes = weights[:, :k].ravel() if a else None
                totals = np.bincount(cells[:, :k].ravel(), votes, len(truth) * classes)
                scores[i, s, a] = np.count_nonzero(totals.reshape(-1, classes).argmax(1) == truth)
        return scores / len(truth)

    if threads == 1:
        return np.array([score(split) for split in splits])
    with ThreadPoolExecutor(threads, initializer=partial(threadpool_limits, 1, "openmp")) as pool:
        return np.array(list(pool.map(score, splits)))


def fit_a_cell(X: ndarray, y: ndarray, splits: list[Any]) -> None:
    for train, test in splits:
        for (points, queries), k, weights in product(
            scaled(X[train], X[test]), KS, ["uniform", inverse_square]
        ):
            KNeighborsClassifier(k, weights=weights).fit(points, y[train]).score(queries, y[test])


def tensor() -> Iterator[Result]:
    tables = {name: load_dataset(name) for name in ("iris", "wine", "winequality")}
    tables["vehicle"] = public_table("vehicle")
    tables["segment"] = public_table("segment")
    tables["white wine"] = public_table("white wine")
    tables["satimage"] = public_table("satimage")
    tables["Gaussian"] = blobs(3000, 4)
    for name, (table, labels) in tables.items():
        X, y = np.ascontiguousarray(table), np.unique(labels, return_inverse=True)[1]
        splits = [split_rows(y, p, 0, repeat) for p in PROPORTIONS for repeat in range(10)]
        scripts = {
            f"{peer}, {threads} at a time": partial(
                script,
                X,
                y,
                search=search,
                squared=peer.startswith(("faiss", "pykd")),
                threads=threads,
            )
            for threads in {1, cores()}
            for peer, search in peers(X.shape[1], -1 if threads == 1 else 1).items()
        }
        trials = {peer: seconds(partial(run, splits[::10]), 0.05) for peer, run in scripts.items()}
        close = {
            peer: partial(scripts[peer], splits)
            for peer in sorted(trials, key=trials.__getitem__)[:3]
        }
        ours, job = partial(accuracy_tensor, X, y), f"{name}, {len(X):,} × {X.shape[1]}"
        result = race(job, ours, close)
        gap = np.abs(
            close[result["peer"]]().reshape(9, 10, -1).mean(1)
            - ours().mean("repeat").values.reshape(9, -1)
        )
        yield {**result, "note": f"cell means differ by at most {gap.max():.4f}"}
        if name == "winequality":
            yield race(job, ours, {"scikit-learn, a fit a cell": partial(fit_a_cell, X, y, splits)})


def nested_grid_search(X: ndarray, y: ndarray) -> float:
    """The same settings on the same outer splits, with copies together, and no plain figure."""
    problem = Problem.of(X, y).with_duplicates("together")
    outer = recommendation.outer_splits(problem, plan(*X.shape).outer_splits, 0, None)
    copies = problem.apart.groups
    model = Pipeline([("scale", "passthrough"), ("knn", KNeighborsClassifier())])
    grid = {
        "scale": ["passthrough", MinMaxScaler(), StandardScaler()],
        "knn__n_neighbors": recommendation.KS,
        "knn__weights": ["uniform", inverse_square],
    }
    search = GridSearchCV(model, grid, cv=GroupKFold(3), n_jobs=-1)
    scores = [search.fit(X[a], y[a], groups=copies[a]).score(X[b], y[b]) for a, b in outer]
    search.fit(X, y, groups=copies)
    return float(np.mean(scores))


def recommending() -> Iterator[Result]:
    X, y = (np.asarray(part) for part in load_dataset("winequality"))
    scores: list[float] = []
    peer = {"nested GridSearchCV": lambda: scores.append(nested_grid_search(X, y))}
    plain = partial(
        recommend, X, y, algorithms=USUAL, distances="euclidean", attribute_weights=False
    )
    result = race("winequality, plain kNN only", plain, peer)
    yield {**result, "note": f"accuracy {plain().accuracy:.4f} against {scores[0]:.4f}"}
