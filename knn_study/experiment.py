"""One setting, looked at closely: its predictions, its mistakes and its ties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_search.inputs import as_count, as_k, as_tables, as_targets, encode
from knn_study.grid import ALGORITHMS, WEIGHTINGS, choose
from knn_study.measures import MEASURES
from knn_study.predictions import predict_one
from knn_study.problem import Problem
from knn_study.splits import Split, as_proportion

MOST_CLASSES = 2000  # in a confusion matrix, which has the square of that in cells


@dataclass(frozen=True, repr=False)
class Experiment:
    """Predictions for held-out rows, from one split or several."""

    problem: Problem
    splits: list[Split]
    predicted: list[ndarray]  # for each split, as class codes or numbers

    def scores(self, measure: str | None = None) -> ndarray:
        """One score a split."""
        scorer = choose(measure or self.problem.measure, MEASURES, "measure")
        if scorer.numeric != (self.problem.classes is None):
            raise ValueError(
                f"{measure} does not suit an experiment run for {self.problem.measure}"
            )
        truths = (self.problem.targets[split.test] for split in self.splits)
        return np.array([scorer.score(*pair) for pair in zip(truths, self.predicted)])

    @property
    def accuracy(self) -> float:
        """The mean score: for a numeric target, the mean error."""
        return float(self.scores().mean())

    @property
    def balanced_accuracy(self) -> float:
        return float(self.scores("balanced_accuracy").mean())

    @property
    def predictions(self) -> pd.DataFrame:
        rows = np.concatenate([split.test for split in self.splits])
        sizes = [len(split.test) for split in self.splits]
        columns = {
            "repeat": np.repeat(np.arange(len(sizes)), sizes),
            "row": rows,
            "truth": self.problem.decode(self.problem.targets[rows]),
            "predicted": self.problem.decode(np.concatenate(self.predicted)),
        }
        return pd.DataFrame(columns)

    @property
    def recall(self) -> pd.Series:
        """The share of each tested class that was recognised."""
        table = self.predictions
        return (
            (table["truth"] == table["predicted"]).groupby(table["truth"]).mean().rename("recall")
        )

    def confusion(self, most: int = MOST_CLASSES) -> pd.DataFrame:
        """Counts over all splits, truth down and predictions across, for the `most` commonest."""
        if self.problem.classes is None:
            raise ValueError("a numeric target has no confusion matrix")
        sizes = np.bincount(self.problem.targets)
        shown = np.sort(np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))])
        place = np.full(len(sizes), len(shown))
        place[shown] = np.arange(len(shown))
        counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
        for split, predicted in zip(self.splits, self.predicted):
            np.add.at(counts, (place[self.problem.targets[split.test]], place[predicted]), 1)
        names = [*self.problem.classes[shown].tolist(), "(all others)"]
        size = len(shown) + (len(shown) < np.count_nonzero(sizes))
        axes = (pd.Index(names[:size], name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts[:size, :size], *axes)

    def __repr__(self) -> str:
        return f"Experiment({self.problem.measure}={self.accuracy:.4f}, splits={len(self.splits)})"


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
    groups: Any = None,
    measure: str | None = None,
    columns: dict[Any, str] | None = None,
) -> Experiment:
    """Split, scale and predict at one setting, on the splits that `accuracy_tensor` uses."""
    problem = Problem.of(X, y, measure, groups, columns).with_duplicates(duplicates)
    splitter, proportion = problem.splitter(seed), as_proportion(proportion)
    splits = [splitter.split(proportion, repeat) for repeat in range(as_count(repeats, "repeats"))]
    if any(len(split.test) == 0 for split in splits):
        raise ValueError(f"proportion {proportion} leaves no rows to test; choose a smaller one")
    values = problem.features.values
    predicted = [
        predict_one(problem, train, values[test], k, scaler, algorithm) for train, test in splits
    ]
    return Experiment(problem, splits, predicted)


def baseline(y: Any, measure: str | None = None) -> float:
    """The score of always predicting the commonest class, or the mean of a numeric target."""
    everyone = np.arange(len(as_targets(y)))
    return Problem.of(everyone[:, None], y, measure).baseline(everyone, everyone)


def find_ties(
    train: Any,
    targets: Any,
    queries: Any,
    k: int,
    algorithm: str = "classical",
    tolerance: float = 0,
) -> pd.DataFrame:
    """For each query, whether the vote was tied, and whether rows tied for the k-th place.

    `tolerance` is relative. A small one also finds ties that only rounding has broken.
    """
    train, queries = as_tables(train, queries)
    codes, k = encode(as_targets(targets, len(train)))[1], as_k(k, len(train))
    index, weigh = (
        Index(train, knn.plain_search),
        WEIGHTINGS[choose(algorithm, ALGORITHMS, "algorithm")],
    )

    def tied(labels: ndarray, weights: ndarray) -> ndarray:
        (totals,) = knn.running_totals(labels, weights, [labels.shape[1]])
        return (totals >= totals.max(axis=0) * (1 - tolerance)).sum(axis=0) > 1

    squared, _ = index.search(queries, min(k + 1, len(train)))
    last_place = (squared[:, k:] <= squared[:, k - 1 : k] * (1 + tolerance)).any(axis=1)
    votes = knn.predict(index, codes, queries, k, weigh, tied)
    return pd.DataFrame({"vote": votes, "distance": last_place})
