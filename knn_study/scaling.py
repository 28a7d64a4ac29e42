"""Scalers. Each takes (train, test), learns from `train` alone, and returns both, scaled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from knn_search.inputs import LARGEST, as_tables

Scaler = Callable[[ndarray, ndarray], tuple[ndarray, ndarray]]


def unscaled(train: ndarray, test: ndarray) -> tuple[ndarray, ndarray]:
    return train, test


def normalize(train: Any, test: Any) -> tuple[ndarray, ndarray]:
    """Min-max: each training column runs from 0 to 1."""
    return rescale(*as_tables(train, test), normalize)[:2]


def standardize(train: Any, test: Any) -> tuple[ndarray, ndarray]:
    """Z-score: each training column has mean 0 and sample standard deviation 1."""
    return rescale(*as_tables(train, test), standardize)[:2]


SCALERS: dict[str, Scaler] = {"none": unscaled, "normalize": normalize, "standardize": standardize}


def minimum_and_range(columns: ndarray) -> tuple[ndarray, ndarray]:
    low = columns.min(axis=-1)
    extent = columns.max(axis=-1) - low
    # Dividing by infinity silences a constant column, in the test rows too.
    return low, np.where(extent > 0, extent, np.inf)


def mean_and_deviation(columns: ndarray) -> tuple[ndarray, ndarray]:
    mean, (_, extent) = columns.mean(axis=-1), minimum_and_range(columns)
    squares = columns - mean[..., None]
    squares /= extent[..., None]  # so that tiny values do not underflow when squared
    squares *= squares
    share = np.sqrt(squares.sum(axis=-1) / max(columns.shape[-1] - 1, 1))
    return mean, extent * np.where(share > 0, share, 1)


def rescale(train: ndarray, test: ndarray, scaler: Scaler) -> tuple[ndarray, ndarray, ndarray]:
    """Apply one of SCALERS, and also return what each column was divided by.

    This takes stacks of tables too, and gives each table the bits that it would get alone.
    """
    if scaler is unscaled:
        return train, test, np.ones_like(train[..., 0, :])
    learn = minimum_and_range if scaler is normalize else mean_and_deviation
    origin, unit = (x[..., None, :] for x in learn(np.ascontiguousarray(train.swapaxes(-1, -2))))
    train, test = train - origin, test - origin
    with np.errstate(over="ignore"):
        train /= unit
        test /= unit
    if max(test.max(), -test.min()) > LARGEST:
        raise ValueError("a test value lies so far outside its training column that it overflows")
    return train, test, unit[..., 0, :]
