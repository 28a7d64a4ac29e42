"""Scores. Each compares `truth` (splits x rows) with `predicted` (... x splits x rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_study.numbers import spec_for


def accuracy(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.count_nonzero(predicted == truth, axis=-1) / truth.shape[-1]


def balanced_accuracy(truth: ndarray, predicted: ndarray) -> ndarray:
    """The mean recall of the classes that were tested."""
    shares = np.empty(truth.shape)
    for share, codes in zip(np.atleast_2d(shares), np.atleast_2d(truth)):
        counts = np.bincount(codes)
        share[:] = 1 / (counts[codes] * np.count_nonzero(counts))
    return np.minimum(((predicted == truth) * shares).sum(axis=-1), 1)  # rounding may overshoot


def mean_absolute_error(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.abs(predicted - truth).mean(axis=-1)


def root_mean_squared_error(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.sqrt(((predicted - truth) ** 2).mean(axis=-1))


class Measure(NamedTuple):
    name: str
    score: Callable[[ndarray, ndarray], ndarray]
    article: str
    title: str
    meaning: str
    numeric: bool  # an error in the target's units, so lower is better

    @property
    def sign(self) -> int:
        """Times this, higher is better."""
        return -1 if self.numeric else 1

    @property
    def guess(self) -> str:
        """What the baseline always predicts."""
        return {"mae": "the median", "rmse": "the mean"}.get(self.name, "the commonest class")

    def row_losses(self, truth: ndarray, predicted: ndarray) -> ndarray:
        """One a row, whose mean falls as the score improves."""
        if self.numeric:
            return np.abs(predicted - truth) ** (2 if self.name == "rmse" else 1)
        if self.name == "accuracy":
            return (predicted != truth).astype(float)
        counts = np.bincount(truth)
        return (predicted != truth) * len(truth) / np.count_nonzero(counts) / counts[truth]

    def spec(self, size: float) -> str:
        """The format for scores of about this size."""
        return spec_for(size, 3) if self.numeric else ".1%"


MEASURES = {
    measure.name: measure
    for measure in [
        Measure(
            "accuracy",
            accuracy,
            "an",
            "accuracy",
            "Accuracy is the share of rows that are predicted right.",
            numeric=False,
        ),
        Measure(
            "balanced_accuracy",
            balanced_accuracy,
            "a",
            "balanced accuracy",
            "Balanced accuracy is the share of each class that is found, averaged over classes.",
            numeric=False,
        ),
        Measure(
            "mae",
            mean_absolute_error,
            "a",
            "mean absolute error",
            "Mean absolute error is how far off a prediction is on average, in the target's units.",
            numeric=True,
        ),
        Measure(
            "rmse",
            root_mean_squared_error,
            "an",
            "RMSE",
            "RMSE is the root of the mean squared error, so it counts large misses heavily.",
            numeric=True,
        ),
    ]
}


def measure_named(name: object) -> Measure:
    if not isinstance(name, str) or name not in MEASURES:
        raise ValueError(f"there is no measure {name!r}; choose from {', '.join(MEASURES)}")
    return MEASURES[name]
