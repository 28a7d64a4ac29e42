"""Our results against two independent ones: scikit-learn's, and those of an earlier study in R."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy import ndarray
from sklearn.neighbors import KNeighborsClassifier

from knn_study.datasets import published_accuracy
from knn_study.experiment import find_ties
from knn_study.model.method import USUAL, named_algorithms
from knn_study.model.scaling import SCALERS, Scaler
from knn_study.notebook.variations import scaled_splits
from knn_study.study.tensor import accuracy_tensor


def _inverse_square(distances: ndarray) -> ndarray:
    """scikit-learn's own "distance" is 1/d. Written apart from ours, so that it can check it."""
    exact = distances == 0
    return np.where(exact.any(axis=1, keepdims=True), exact, np.where(exact, 1, distances) ** -2.0)


def against_scikit_learn(
    X: Any, y: Any, ks: Sequence[int], seed: int = 0, repeats: int = 1
) -> pd.DataFrame:
    """Compare every prediction on 70/30 splits, and count the disagreements by cause."""
    jobs = [job for scaler in SCALERS for job in scaled_splits(X, y, scaler, seed, repeats)]
    fitting = {min(int(k), len(jobs[0][0])) for k in ks}
    counts = []
    for (points, known, queries), k, algorithm in product(jobs, fitting, USUAL):
        weights = _inverse_square if algorithm == "weighted" else "uniform"
        theirs = KNeighborsClassifier(k, weights=weights, algorithm="kd_tree").fit(points, known)
        differ = named_algorithms()[algorithm](points, known, queries, k) != theirs.predict(queries)
        ties = find_ties(points, known, queries, k, algorithm, tolerance=1e-12)[differ]
        # Both settle an exactly tied count the same way, so only weights can round a vote apart.
        vote = ties["vote"] & ~ties["distance"] & (algorithm == "weighted")
        counts.append(
            {
                "algorithm": algorithm,
                "predictions": len(queries),
                "different": len(ties),
                "tie for k-th place": ties["distance"].sum(),
                "tied weights": vote.sum(),
                "unexplained": (~ties["distance"] & ~vote).sum(),
            }
        )
    return pd.DataFrame(counts).groupby("algorithm").sum()


def _each_by_itself(scaler: Scaler, train: ndarray, test: ndarray) -> tuple[ndarray, ndarray]:
    return scaler(train, train[:1])[0], scaler(test, test[:1])[0]


# The R study scaled the test rows by their own statistics. Use these only to reproduce it.
R_SCALERS = {name: partial(_each_by_itself, scaler) for name, scaler in SCALERS.items()}


def published_tensor(X: Any, y: Any, repeats: int, seed: int = 0) -> xr.DataArray:
    """The R study's grid, by its method."""
    return accuracy_tensor(X, y, scalers=R_SCALERS, repeats=repeats, seed=seed, progress=False)


def against_published(tensors: Mapping[str, xr.DataArray]) -> pd.DataFrame:
    """Each published accuracy beside our mean, and z: their gap in standard errors."""
    stacked = xr.concat(
        list(tensors.values()), pd.Index(list(tensors), name="dataset", dtype=object)
    )
    ours = xr.Dataset({"ours": stacked.mean("repeat"), "spread": stacked.std("repeat", ddof=1)})
    table = published_accuracy().merge(ours.to_dataframe().reset_index())
    error = table["spread"] * np.sqrt(1 / table["repeats"] + 1 / stacked.sizes["repeat"])
    return table.assign(z=(table["accuracy"] - table["ours"]) / error)
