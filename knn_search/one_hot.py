"""Points that end in a 0/1 column for each level of each category."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy import ndarray

from knn_search.originals import shortcuts_allowed

MOST_SPREAD = 300  # 0/1 columns, past which comparing codes is quicker


def cost_in_columns(numbers: int, categories: int, levels: int) -> int:
    """What a distance between such points costs, as measured, in columns of numbers."""
    return numbers + levels if levels <= MOST_SPREAD else MOST_SPREAD + 8 * numbers + 4 * categories


def one_hot(numbers: ndarray, codes: ndarray, levels: ndarray, lengths: ndarray) -> Any:
    """The points, as an array or, where that would be very wide, as a stand-in for one.

    A category has so many `levels`, and its columns hold its length in place of 1. The code -1
    has no column.
    """
    points = OneHot(numbers, codes, levels, lengths)
    return points if levels.sum() > MOST_SPREAD and shortcuts_allowed() else np.asarray(points)


@dataclass(frozen=True)
class OneHot:
    """Keeps the codes, and spreads them only for code that needs the array."""

    numbers: ndarray
    codes: ndarray
    levels: ndarray
    lengths: ndarray
    ndim = 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.numbers.shape[1] + int(self.levels.sum())

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> ndarray:
        return self.take(np.arange(self.shape[1]), axis=1)

    def take(self, columns: ndarray, axis: int) -> ndarray:
        """Some columns of the array, which must ascend."""
        assert axis == 1
        count = self.numbers.shape[1]
        spread = columns[columns >= count] - count
        category = np.repeat(np.arange(len(self.levels)), self.levels)[spread]
        level = spread - (self.levels.cumsum() - self.levels)[category]
        ones = (self.codes[:, category] == level) * self.lengths[category]
        return np.ascontiguousarray(np.hstack([self.numbers[:, columns[columns < count]], ones]))

    @cached_property
    def compact(self) -> ndarray:
        """A narrow table whose rows are equal where the points are."""
        return np.hstack([self.numbers, self.codes])

    @cached_property
    def _by_column(self) -> tuple[ndarray, ndarray]:
        return self.numbers.T.copy(), np.array(self.codes.T, np.int32, order="C")

    def totals_from(self, queries: "OneHot", absolute: bool) -> ndarray:
        """The plain formula's sums over all columns, queries x rows."""
        from knn_search.compiled import add_mismatches, measure_all

        numbers, codes = self._by_column
        totals = measure_all(numbers, queries.numbers.copy(), absolute)
        costs = self.lengths if absolute else self.lengths**2
        add_mismatches(codes, np.array(queries.codes, np.int32, order="C"), costs.copy(), totals)
        return totals
