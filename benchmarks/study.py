"""The tensor and `recommend` against the scripts that a careful user would write instead."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.harness import Result, blobs, race, seconds
from benchmarks.script import scaled, script
from benchmarks.search import peers
from benchmarks.tables import public_table
from knn_search.batches import cores
from knn_study import accuracy_tensor, load_dataset, recommend, split_rows
from knn_study.model.dataset import Dataset
from knn_study.model.method import USUAL
from knn_study.study.budget import plan
from knn_study.study.recommend import KS as EVERY_K
from knn_study.study.recommend import outer_splits
from knn_study.study.tensor import KS, PROPORTIONS


def inverse_square(distances: ndarray) -> ndarray:
    return 1 / np.maximum(distances, 1e-100) ** 2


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
    data = Dataset.of(X, y).with_duplicates("together")
    outer = outer_splits(data, plan(*X.shape).outer_splits, 0, None)
    copies = data.groups
    model = Pipeline([("scale", "passthrough"), ("knn", KNeighborsClassifier())])
    grid = {
        "scale": ["passthrough", MinMaxScaler(), StandardScaler()],
        "knn__n_neighbors": EVERY_K,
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
