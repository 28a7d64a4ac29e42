"""Scalers. Each takes (train, test), learns from `train` alone, and returns both, scaled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from knn_inputs import LARGEST, as_tables

Scaler = Callable[[ndarray, ndarray], tuple[ndarray, ndarray]]


@dataclass(frozen=True)
class ColumnScaler:
    """Shifts and divides each column by what `learn` finds in its training values."""

    name: str
    learn: Callable[[ndarray], tuple[ndarray, ndarray]] | None

    def __call__(self, train: Any, test: Any) -> tuple[ndarray, ndarray]:
        return self.rescale(*as_tables(train, test))[:2]

    def rescale(self, train: ndarray, test: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        """Scale checked tables, and also return what each column was divided by.

        This takes stacks of tables too, and gives each table the bits that it would get alone.
        """
        origin, unit = self.ruler(train)
        if self.learn is None:
            return train, test, unit
        each = origin[..., None, :], unit[..., None, :]
        train = train - each[0]
        train /= each[1]
        return train, self.apply(test, *each), unit

    def ruler(self, train: ndarray) -> tuple[ndarray, ndarray]:
        """Each column's origin and unit."""
        if self.learn is None:
            return np.zeros_like(train[..., 0, :]), np.ones_like(train[..., 0, :])
        return self.learn(np.ascontiguousarray(train.swapaxes(-1, -2)))

    @staticmethod
    def apply(rows: ndarray, origin: ndarray, unit: ndarray) -> ndarray:
        scaled = rows - origin
        with np.errstate(over="ignore"):
            scaled /= unit
        if max(scaled.max(initial=0), -scaled.min(initial=0)) > LARGEST:
            raise ValueError(
                "a test value lies so far outside its training column that it overflows"
            )
        return scaled


def minimum_and_range(columns: ndarray) -> tuple[ndarray, ndarray]:
    low = columns.min(axis=-1)
    extent = columns.max(axis=-1) - low
    # Dividing by infinity silences a constant column, in the test rows too.
    return low, np.where(extent > 0, extent, np.inf)


def mean_and_deviation(columns: ndarray) -> tuple[ndarray, ndarray]:
    mean = columns.mean(axis=-1)
    _, extent = minimum_and_range(columns)
    squares = columns - mean[..., None]
    squares /= extent[..., None]  # so that tiny values do not underflow when squared
    squares *= squares
    share = np.sqrt(squares.sum(axis=-1) / max(columns.shape[-1] - 1, 1))
    return mean, extent * np.where(share > 0, share, 1)


unscaled = ColumnScaler("none", None)
normalize = ColumnScaler("normalize", minimum_and_range)  # each training column runs from 0 to 1
standardize = ColumnScaler("standardize", mean_and_deviation)  # mean 0, sample deviation 1
SCALERS = {scaler.name: scaler for scaler in (unscaled, normalize, standardize)}
