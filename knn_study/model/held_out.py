"""What a model said of rows that it had not seen. Its scores and figures all come from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.model.dataset import Dataset
from knn_study.model.measures import Measure, measure_named
from knn_study.model.splits import Split

MOST_CLASSES = 2000  # in a confusion matrix, which has the square of that in cells


class Answers(NamedTuple):
    predictions: ndarray  # class codes, or numbers
    # For classes, each one's share of the vote. For a number, how much the nearest targets differ.
    support: ndarray | None = None

    @classmethod
    def joined(cls, parts: list["Answers"]) -> "Answers":
        predictions, support = zip(*parts)
        has_support = support[0] is not None
        return cls(np.concatenate(predictions), np.concatenate(support) if has_support else None)

    def at(self, places: ndarray) -> "Answers":
        support = None if self.support is None else self.support[places]
        return Answers(self.predictions[places], support)

    def for_measure(self, measure: Measure) -> ndarray:
        if not measure.scores_shares:
            return self.predictions
        if self.support is None:
            raise ValueError(f"these answers hold no probabilities; run with {measure.name!r}")
        return self.support


@dataclass(frozen=True, repr=False)
class HeldOut:
    """The answers for the test rows of one split or several."""

    data: Dataset
    splits: list[Split]
    by_split: list[Answers]

    @cached_property
    def rows(self) -> ndarray:
        """The row behind each answer. A row comes once for each split that tests it."""
        return np.concatenate([split.test for split in self.splits])

    @property
    def truth(self) -> ndarray:
        return self.data.targets[self.rows]

    @cached_property
    def answers(self) -> Answers:
        return Answers.joined(self.by_split)

    @classmethod
    def of_guesses(cls, data: Dataset, splits: list[Split]) -> Self:
        """The answers that look at no column."""
        guesses = []
        for train, test in splits:
            known, shares = data.targets[train], None
            if data.classes is not None:
                counts = np.bincount(known, minlength=len(data.classes))
                shares = np.broadcast_to(counts / len(train), (len(test), len(counts)))
            guesses.append(Answers(np.full(len(test), data.measure.guess.of(known)), shares))
        return cls(data, splits, guesses)

    def scores(self, measure: str | None = None) -> ndarray:
        """One score a split."""
        data = self.data
        scorer = data.measure if measure is None else measure_named(measure)
        if scorer.numeric != data.measure.numeric:
            raise ValueError(f"{measure} does not suit an experiment run for {data.measure.name}")
        pairs = zip(self.splits, self.by_split)
        return np.array(
            [scorer.score(data.targets[test], own.for_measure(scorer)) for (_, test), own in pairs]
        )

    def row_losses(self) -> tuple[ndarray, ndarray]:
        """Return (the rows that were tested, each one's mean loss)."""
        measure = self.data.measure
        losses = measure.row_losses(self.truth, self.answers.for_measure(measure))
        rows, which, counts = np.unique(self.rows, return_inverse=True, return_counts=True)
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
        sizes = [len(split.test) for split in self.splits]
        columns = {
            "repeat": np.repeat(np.arange(len(sizes)), sizes),
            "row": self.rows,
            "truth": self.data.labels(self.truth),
            "predicted": self.data.labels(self.answers.predictions),
        }
        return pd.DataFrame(columns)

    @property
    def recall(self) -> pd.Series:
        """The share of each tested class that was recognised."""
        table = self.predictions
        is_right = table["truth"] == table["predicted"]
        return is_right.groupby(table["truth"]).mean().rename("recall")

    def confusion(self, most: int = MOST_CLASSES) -> pd.DataFrame:
        """Counts over all splits, truth down and predictions across, for the `most` commonest."""
        if self.data.classes is None:
            raise ValueError("a numeric target has no confusion matrix")
        sizes = np.bincount(self.data.targets)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:most])
        place = np.full(len(sizes), len(shown))
        place[shown] = np.arange(len(shown))
        counts = np.zeros((len(shown) + 1, len(shown) + 1), int)
        np.add.at(counts, (place[self.truth], place[self.answers.predictions]), 1)
        names = [*self.data.classes[shown].tolist(), "(all others)"]
        size = len(shown) + (len(shown) < len(sizes))
        axes = (pd.Index(names[:size], name=name) for name in ("true", "predicted"))
        return pd.DataFrame(counts[:size, :size], *axes)

    def __repr__(self) -> str:
        return f"HeldOut({self.data.measure.name}={self.accuracy:.4f}, splits={len(self.splits)})"
