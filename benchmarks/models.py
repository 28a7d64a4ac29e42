"""The classifiers, the estimators and the attribute weights against scikit-learn's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.neighbors import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NeighborhoodComponentsAnalysis,
)

from benchmarks.harness import Result, blobs, race
from benchmarks.study import inverse_square
from benchmarks.tables import public_table
from knn_helpers import classical_knn, weighted_knn
from knn_search.batches import one_blas_thread
from knn_study import (
    KNNClassifier,
    KNNRegressor,
    learn_attribute_weights,
    load_dataset,
    split_rows,
    standardize,
)

SETTINGS = [("brute", None), ("kd_tree", None), ("kd_tree", -1)]


def jobs() -> Iterator[tuple[str, ndarray, ndarray, ndarray]]:
    tables = {name: load_dataset(name) for name in ("iris", "winequality")}
    tables |= {"digits": load_digits(return_X_y=True), "Gaussian": blobs(40_000, 20)}
    for name, (table, labels) in tables.items():
        X, y = np.ascontiguousarray(table), np.asarray(labels)
        train, test = split_rows(y)
        yield name, X[train], y[train], X[test]


def their_models(model: Any, columns: int, **options: Any) -> dict[str, Any]:
    return {
        f"scikit-learn {method}": model(7, algorithm=method, n_jobs=workers, **options)
        for method, workers in SETTINGS[:1]
    } | {
        f"scikit-learn {method}, n_jobs={workers}": model(
            7, algorithm=method, n_jobs=workers, **options
        )
        for method, workers in SETTINGS[1:]
        if columns <= 15
    }


def fit_predict(model: Any, X: ndarray, y: ndarray, queries: ndarray) -> ndarray:
    return model.fit(X, y).predict(queries)


def classifiers() -> Iterator[Result]:
    for name, X, y, queries in jobs():
        for knn, weights in [(classical_knn, "uniform"), (weighted_knn, inverse_square)]:
            models = their_models(KNeighborsClassifier, X.shape[1], weights=weights)
            peers = {
                peer: partial(fit_predict, model, X, y, queries) for peer, model in models.items()
            }
            yield race(f"{knn.__name__}, {name}", partial(knn, X, y, queries, 7), peers)


def chebyshev(train: ndarray, queries: ndarray) -> ndarray:
    return cdist(queries, train, "chebyshev") ** 2


def options() -> Iterator[Result]:
    for name in ("glass", "page-blocks", "splice"):
        table, labels = public_table(name)
        train, test = split_rows(labels)
        X, queries = standardize(table[train], table[test])
        job = X, labels[train], queries
        pairs: dict[str, tuple[Any, dict[str, Any]]] = {
            "cosine": (KNNClassifier(7, distance="cosine"), {"metric": "cosine"}),
            "Chebyshev of one's own": (KNNClassifier(7, distance=chebyshev), {"p": np.inf}),
            "1/d": (KNNClassifier(7, algorithm="inverse"), {"weights": "distance"}),
            "every row votes": (
                KNNClassifier(None, algorithm="inverse"),
                {"weights": "distance", "n_neighbors": len(X)},
            ),
        }
        for option, (ours, theirs) in pairs.items():
            models = their_models(KNeighborsClassifier, X.shape[1])
            peers = {
                peer: partial(fit_predict, model.set_params(**theirs), *job)
                for peer, model in models.items()
                if option != "cosine" or model.algorithm == "brute"
            }
            shape = f"{len(table):,} × {X.shape[1]}"
            yield race(f"{option}, {name}, {shape}", partial(fit_predict, ours, *job), peers)


def estimators() -> Iterator[Result]:
    for name, X, labels, queries in jobs():
        y = np.unique(labels, return_inverse=True)[1]
        for ours, theirs in [
            (KNNClassifier(7), KNeighborsClassifier),
            (KNNRegressor(7), KNeighborsRegressor),
        ]:
            models, job = their_models(theirs, X.shape[1]), f"{type(ours).__name__}, {name}"
            peers = {
                peer: partial(fit_predict, model, X, y, queries) for peer, model in models.items()
            }
            yield race(f"{job}, fit and batch", partial(fit_predict, ours, X, y, queries), peers)
            peers = {peer: partial(model.predict, queries[:1]) for peer, model in models.items()}
            yield race(f"{job}, one query", partial(ours.predict, queries[:1]), peers)


def on_one_thread(work: Callable[[], object]) -> None:
    with one_blas_thread():
        work()


def attribute_weights() -> Iterator[Result]:
    """Tables that played no part in choosing the method's constants, with 20 columns of noise."""
    tables = {
        "breast cancer": load_breast_cancer(return_X_y=True),
        "synthetic": make_classification(
            1500, 5, n_informative=5, n_redundant=0, n_classes=3, random_state=0
        ),
        **{name: public_table(name) for name in ("glass", "ecoli", "segment", "yeast")},
        "vehicle": public_table("vehicle"),
    }
    for name, (table, y) in tables.items():
        scores = []
        for repeat in range(5):
            X = np.hstack([table, np.random.default_rng(repeat).normal(size=(len(y), 20))])
            train, test = split_rows(y, repeat=repeat)
            (points, queries), known = standardize(X[train], X[test]), y[train]
            weights = learn_attribute_weights(points, known).to_numpy()
            nca = NeighborhoodComponentsAnalysis(random_state=0).fit(points, known)
            stretches = [np.diag(weights), nca.components_.T, np.eye(len(weights))]
            scores.append(
                [
                    np.mean(classical_knn(points @ m, known, queries @ m, 7) == y[test])
                    for m in stretches
                ]
            )
        note = "accuracy {:.1%}, NCA {:.1%}, plain {:.1%}".format(*np.mean(scores, axis=0))
        fit = partial(nca.fit, points, known)
        peer = {"NCA": fit, "NCA, one thread": partial(on_one_thread, fit)}
        yield race(
            f"{name}, {len(train):,} rows",
            partial(learn_attribute_weights, points, known),
            peer,
            note=note,
        )
