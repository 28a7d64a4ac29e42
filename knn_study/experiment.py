"""One setting, looked at closely: its predictions, its mistakes and its ties."""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_count, as_k, as_tables, as_targets, choose
from knn_search import Neighbours
from knn_study.model.dataset import Dataset
from knn_study.model.encoder import split_points
from knn_study.model.held_out import Answers, HeldOut
from knn_study.model.method import Method, build_index, named_algorithms
from knn_study.model.scaling import SCALERS
from knn_study.model.splits import Split, as_proportion, repeated_splits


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
) -> HeldOut:
    """Split, scale and predict at one setting, on the splits that `accuracy_tensor` uses.

    Parameters
    ----------
    X, y
        The table and its targets. A DataFrame may have text, dates and missing values.
    k, proportion
        The number of neighbours, or None for every row, and the share of each class to train on.
    scaler : "none", "normalize", "standardize", or your own function
    algorithm : "classical", "weighted", "inverse", "local_linear", or your own function
    repeats, seed, duplicates, distance, groups, time, measure, columns
        As in `accuracy_tensor`.
    """
    scaler = choose(scaler, SCALERS, "scaler")
    data = Dataset.of(X, y, measure, groups, columns, time).with_duplicates(duplicates)
    method = Method.of(algorithm, distance, data.classes)
    proportion = as_proportion(proportion)
    splits = list(repeated_splits(data, [proportion], as_count(repeats, "repeats"), seed))
    if any(len(split.test) == 0 for split in splits):
        raise ValueError(f"proportion {proportion} leaves no rows to test; choose a smaller one")

    def answer(split: Split) -> Answers:
        known = data.targets[split.train]
        count = len(known) if k is None else as_k(k, len(known))
        points, queries = next(split_points(data, split, [scaler]))
        near = Neighbours(build_index(points, distance), queries)
        shares = method.shares(near, known, count) if data.measure.scores_shares else None
        return Answers(data.rounded(method.predict(near, known, count)), shares)

    return HeldOut(data, splits, list(map(answer, splits)))


def baseline(y: Any, measure: str | None = None) -> float:
    """The score of always predicting the commonest class, the median or, for RMSE, the mean."""
    everyone = np.arange(len(as_targets(y)))
    data = Dataset.of(everyone[:, None], y, measure)
    return HeldOut.of_guesses(data, [Split(everyone, everyone)]).accuracy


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
    function = choose(algorithm, named_algorithms(), "algorithm")

    def tied(labels: ndarray, weights: ndarray) -> ndarray:
        _, totals = knn.tally(labels, weights)
        return (totals >= totals.max(axis=1, keepdims=True) * (1 - tolerance)).sum(axis=1) > 1

    squared, _ = knn.nearest(train, queries, min(k + 1, len(train)), distance)
    last_place = (squared[:, k:] <= squared[:, k - 1 : k] * (1 + tolerance)).any(axis=1)
    votes = function(train, np.asarray(targets), queries, k, combine=tied, distance=distance)
    return pd.DataFrame({"vote": votes, "distance": last_place})
