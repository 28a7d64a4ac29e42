"""One small class for each kind of column. Its fields are all that it learns, and are saved."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables.dates import DATE_KINDS, as_days
from knn_study.tables.identifiers import MOST_LEVELS
from knn_study.tables.schema import Column

BEYOND = 0.5  # of a column's range; a value that far outside it is unusual


@dataclass(frozen=True)
class ColumnEncoder:
    """A column gives any number of coordinates: `numbers` to scale, and `codes` to compare."""

    oddity: ClassVar[str] = ""  # what is wrong with an unusual value

    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        """The cells as floats, with NaN for a missing one."""
        return cells.to_numpy(float)

    @classmethod
    def learn(cls, known: ndarray) -> Self:
        """From the training rows' values that are not missing. There may be none."""
        return cls()

    def numbers(self, values: ndarray) -> list[ndarray]:
        return []

    def codes(self, values: ndarray) -> list[ndarray]:
        """Whole numbers from 0, or -1 for a level that no training row has."""
        return []

    def is_unusual(self, values: ndarray) -> ndarray:
        return np.zeros(len(values), bool)


@dataclass(frozen=True)
class Number(ColumnEncoder):
    oddity = "out of range"

    fill: float | None = None  # None silences a column that had no value at all
    usual_low: float = 0.0
    usual_high: float = 0.0

    @classmethod
    def learn(cls, known: ndarray) -> Self:
        if not len(known):
            return cls()
        low, high = float(known.min()), float(known.max())
        margin = BEYOND * (high - low)
        return cls(float(np.median(known)), low - margin, high + margin)

    def numbers(self, values: ndarray) -> list[ndarray]:
        if self.fill is None:
            return [np.zeros(len(values))]
        return [np.where(np.isnan(values), self.fill, values)]

    def is_unusual(self, values: ndarray) -> ndarray:
        return ((values < self.usual_low) | (values > self.usual_high)) & (self.fill is not None)


@dataclass(frozen=True)
class Date(Number):
    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        return as_days(cells)


@dataclass(frozen=True)
class Category(ColumnEncoder):
    """A value is its level's rank in the table, commonest first."""

    oddity = "unseen"

    code_of_rank: tuple[int, ...]  # the last serves every further rank
    fill: int

    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        rank_of = {level: rank for rank, level in enumerate(column.levels)}
        ranks = [rank_of.get(name, np.inf) for name in cells.cat.categories]
        return np.array([*ranks, np.nan])[cells.cat.codes]

    @classmethod
    def learn(cls, known: ndarray) -> Self:
        ranks = np.minimum(known, MOST_LEVELS).astype(np.intp)
        counts = np.bincount(ranks, minlength=MOST_LEVELS + 1)
        seen = counts > 0
        return cls(tuple(np.where(seen, seen.cumsum() - 1, -1).tolist()), int(counts.argmax()))

    def codes(self, values: ndarray) -> list[ndarray]:
        ranks = np.where(np.isnan(values), self.fill, values)
        return [np.take(self.code_of_rank, ranks.clip(0, len(self.code_of_rank) - 1).astype(int))]

    def is_unusual(self, values: ndarray) -> ndarray:
        return (self.codes(values)[0] < 0) & ~np.isnan(values)


ENCODERS: dict[str, type[ColumnEncoder]] = {
    "number": Number,
    "category": Category,
    **dict.fromkeys(DATE_KINDS, Date),
}
