"""Predictions for rows that were held out, and their scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.model.apart import Split
from knn_study.model.measures import measure_named
from knn_study.model.targets import Targets
from knn_study.study.problem import Problem

MOST_CLASSES = 2000  # in a confusion matrix, which has the square of that in cells


@dataclass(frozen=True, repr=False)
class Experiment:
    """Predictions for held-out rows, from one split or several."""

    problem: Problem
    splits: list[Split]
    predicted: list[ndarray]  # for each split, as class codes or numbers

    @property
    def targets(self) -> Targets:
        return self.problem.targets

    def scores(self, measure: str | None = None) -> ndarray:
        """One score a split."""
        scorer = self.problem.measure if measure is None else measure_named(measure)
        if scorer.numeric != (self.targets.classes is None):
            raise ValueError(
                f"{measure} does not suit an experiment run for {self.problem.measure.name}"
            )
        truths = (self.targets.values[split.test] for split in self.splits)
        return np.array([scorer.score(*pair) for pair in zip(truths, self.predicted)])

    def row_losses(self) -> tuple[ndarray, ndarray]:
        """Return (the rows that were tested, each one's mean loss)."""
        tested = np.concatenate([split.test for split in self.splits])
        losses = self.problem.measure.row_losses(
            self.targets.values[tested], np.concatenate(self.predicted)
        )
        rows, which, counts = np.unique(tested, return_inverse=True, return_counts=True)
        return rows, np.bincount(which, losses) / counts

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
            "truth": self.targets.decode(self.targets.values[rows]),
            "predicted": self.targets.decode(np.concatenate(self.predicted)),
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
        if self.targets.classes is None:
            raise ValueError("a numeric target has no confusion matrix")
        sizes = np.bincount(self.targets.values)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:most])
        place = np.full(len(sizes), len(shown))
        place[shown] = np.arange(len(shown))
        counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
        for split, predicted in zip(self.splits, self.predicted):
            np.add.at(counts, (place[self.targets.values[split.test]], place[predicted]), 1)
        names = [*self.targets.classes[shown].tolist(), "(all others)"]
        size = len(shown) + (len(shown) < len(sizes))
        axes = (pd.Index(names[:size], name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts[:size, :size], *axes)

    def __repr__(self) -> str:
        score = f"{self.problem.measure.name}={self.accuracy:.4f}"
        return f"Experiment({score}, splits={len(self.splits)})"
