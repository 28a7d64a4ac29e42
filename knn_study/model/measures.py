"""Measures: how answers are scored, which way is better, and what guessing would give.

A score compares `truth` (splits x rows) with answers (... x splits x rows). Classes are their
codes. For a measure that `scores_shares`, each answer is a row of the classes' probabilities.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_helpers import most_frequent
from knn_study.numbers import spec_for


class Guess(NamedTuple):
    """The best answer that looks at no column."""

    words: str
    of: Callable[[ndarray], Any]


COMMONEST = Guess("the commonest class", most_frequent)
MEDIAN = Guess("the median", np.median)
MEAN = Guess("the mean", np.mean)


class Measure(NamedTuple):
    name: str
    phrase: str  # with its article
    meaning: str
    score: Callable[[ndarray, ndarray], ndarray]
    row_losses: Callable[[ndarray, ndarray], ndarray]  # whose mean falls as the score improves
    worst: float
    best: float
    guess: Guess
    numeric: bool = False  # the target is a number
    balances_classes: bool = False  # every class counts the same, however rare
    scores_shares: bool = False

    @property
    def title(self) -> str:
        return self.phrase.partition(" ")[2]

    @property
    def sign(self) -> int:
        """Times this, higher is better."""
        return 1 if self.best > self.worst else -1

    @property
    def is_share(self) -> bool:
        """Whether it runs from 0% to 100%."""
        return (self.worst, self.best) == (0, 1)

    @property
    def is_error(self) -> bool:
        """Whether it runs up from 0, without end."""
        return (self.best, self.worst) == (0, np.inf)

    def spec(self, size: float) -> str:
        """The format for scores of about this size."""
        return ".1%" if self.is_share else spec_for(size, 3)


def mistakes(truth: ndarray, predicted: ndarray) -> ndarray:
    return (predicted != truth).astype(float)


def balanced_mistakes(truth: ndarray, predicted: ndarray) -> ndarray:
    return mistakes(truth, predicted) * balancing_weights(truth, truth.max() + 1)[truth]


def absolute_errors(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.abs(predicted - truth)


def squared_errors(truth: ndarray, predicted: ndarray) -> ndarray:
    return (predicted - truth) ** 2


def balancing_weights(codes: ndarray, classes: int) -> ndarray:
    """For each class, the weight that gives all of them equal say."""
    counts = np.bincount(codes, minlength=classes)
    return len(codes) / np.count_nonzero(counts) / np.maximum(counts, 1)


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
    return absolute_errors(truth, predicted).mean(axis=-1)


def root_mean_squared_error(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.sqrt(squared_errors(truth, predicted).mean(axis=-1))


_EVERY_MEASURE = [
    Measure(
        "accuracy",
        "an accuracy",
        "Accuracy is the share of rows that are predicted right.",
        accuracy,
        mistakes,
        worst=0,
        best=1,
        guess=COMMONEST,
    ),
    Measure(
        "balanced_accuracy",
        "a balanced accuracy",
        "Balanced accuracy is the share of each class that is found, averaged over classes.",
        balanced_accuracy,
        balanced_mistakes,
        worst=0,
        best=1,
        guess=COMMONEST,
        balances_classes=True,
    ),
    Measure(
        "mae",
        "a mean absolute error",
        "Mean absolute error is how far off a prediction is on average, in the target's units.",
        mean_absolute_error,
        absolute_errors,
        worst=np.inf,
        best=0,
        guess=MEDIAN,
        numeric=True,
    ),
    Measure(
        "rmse",
        "an RMSE",
        "RMSE is the root of the mean squared error, so it counts large misses heavily.",
        root_mean_squared_error,
        squared_errors,
        worst=np.inf,
        best=0,
        guess=MEAN,
        numeric=True,
    ),
]
MEASURES = {measure.name: measure for measure in _EVERY_MEASURE}


def measure_named(name: object) -> Measure:
    if not isinstance(name, str) or name not in MEASURES:
        raise ValueError(f"there is no measure {name!r}; choose from {', '.join(MEASURES)}")
    return MEASURES[name]


def usual_measure(numeric: bool) -> str:
    return "mae" if numeric else "accuracy"
