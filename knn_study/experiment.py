"""One setting, looked at closely: its predictions, its mistakes and its ties."""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_count, as_k, as_tables, as_targets
from knn_study.model.algorithms import Algorithm
from knn_study.study.grid import Setting
from knn_study.study.held_out import Experiment
from knn_study.study.predictions import predict_one
from knn_study.study.problem import Problem
from knn_study.study.splits import as_proportion


def run_experiment(
    X: Any,
    y: Any,
    k: int | None = 5,
    proportion: float = 0.7,
    scaler: Any = "none",
    algorithm: Any = "classical",
    repeats: int = 1,
    seed: int = 0,
    duplicates: str = "split",
    *,
    distance: knn.Distance = "euclidean",
    groups: Any = None,
    time: Any = None,
    measure: str | None = None,
    columns: dict[Any, str] | None = None,
) -> Experiment:
    """Split, scale and predict at one setting, on the splits that `accuracy_tensor` uses.

    Parameters
    ----------
    X, y
        The table and its targets. A DataFrame may have text, dates and gaps.
    k, proportion
        The number of neighbours, or None for every row, and the share of each class to train on.
    scaler : "none", "normalize", "standardize", or your own function
    algorithm : "classical", "weighted", "inverse", "local_linear", or your own function
    repeats, seed, duplicates, distance, groups, time, measure, columns
        As in `accuracy_tensor`.
    """
    setting = Setting.of(k, scaler, algorithm, distance)
    problem = Problem.of(X, y, measure, groups, columns, time).with_duplicates(duplicates)
    splitter = problem.splitter_in_time(as_count(repeats, "repeats"), seed)
    proportion = as_proportion(proportion)
    splits = [splitter.split(proportion, repeat) for repeat in range(repeats)]
    if any(len(split.test) == 0 for split in splits):
        raise ValueError(f"proportion {proportion} leaves no rows to test; choose a smaller one")
    values = problem.features.values
    predicted = [predict_one(problem, train, values[test], setting) for train, test in splits]
    return Experiment(problem, splits, predicted)


def baseline(y: Any, measure: str | None = None) -> float:
    """The score of always predicting the commonest class, the median or, for RMSE, the mean."""
    everyone = np.arange(len(as_targets(y)))
    problem = Problem.of(everyone[:, None], y, measure)
    guesses = np.full(problem.rows, problem.guess(everyone))
    return float(problem.measure.score(problem.targets.values, guesses))


def find_ties(
    train: Any,
    targets: Any,
    queries: Any,
    k: int,
    algorithm: str = "classical",
    tolerance: float = 0,
    distance: knn.Distance = "euclidean",
) -> pd.DataFrame:
    """For each query, whether the vote was tied, and whether rows tied for the k-th place.

    `tolerance` is relative. A small one also finds ties that only rounding has broken.
    """
    train, queries = as_tables(train, queries)
    k = as_k(k, len(train))
    index = knn.build_index(train, distance)

    def tied(labels: ndarray, weights: ndarray) -> ndarray:
        _, totals = knn.tally(labels, weights)
        return (totals >= totals.max(axis=1, keepdims=True) * (1 - tolerance)).sum(axis=1) > 1

    squared, rows = index.search(queries, min(k + 1, len(train)))
    last_place = (squared[:, k:] <= squared[:, k - 1 : k] * (1 + tolerance)).any(axis=1)
    job = index, as_targets(targets, len(train)), queries, k
    votes = Algorithm.of(algorithm, distance).predict(*job, tied, (squared, rows))
    return pd.DataFrame({"vote": votes, "distance": last_place})
