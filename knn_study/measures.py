"""Scores. Each compares `truth` (splits x rows) with `predicted` (... x splits x rows)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray


def accuracy(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.count_nonzero(predicted == truth, axis=-1) / truth.shape[-1]


def balanced_accuracy(truth: ndarray, predicted: ndarray) -> ndarray:
    """The mean recall of the classes that were tested."""
    shares = np.empty(truth.shape)
    for share, codes in zip(np.atleast_2d(shares), np.atleast_2d(truth)):
        counts = np.bincount(codes)
        share[:] = 1 / (counts[codes] * np.count_nonzero(counts))
    return ((predicted == truth) * shares).sum(axis=-1)


def mean_absolute_error(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.abs(predicted - truth).mean(axis=-1)


def root_mean_squared_error(truth: ndarray, predicted: ndarray) -> ndarray:
    return np.sqrt(((predicted - truth) ** 2).mean(axis=-1))


class Measure(NamedTuple):
    score: Callable[[ndarray, ndarray], ndarray]
    title: str
    numeric: bool  # an error in the target's units, so lower is better


MEASURES = {
    "accuracy": Measure(accuracy, "accuracy", False),
    "balanced_accuracy": Measure(balanced_accuracy, "balanced accuracy", False),
    "mae": Measure(mean_absolute_error, "mean absolute error", True),
    "rmse": Measure(root_mean_squared_error, "RMSE", True),
}
