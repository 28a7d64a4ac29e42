"""One small class for each kind of column. Its fields are all that it learns, and are saved."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables.dates import DATE_KINDS, as_days, on_the_clock
from knn_study.tables.schema import Column

Terms = Any  # a sparse matrix, rows x TERM_NUMBERS: how much of each word or weekday a row has
TERM_NUMBERS = 2**31 - 1
BEYOND = 0.5  # of a column's range; a value that far outside it is unusual
TAIL = 0.05  # of a column's values at each end, which are too few to set its scale
MOST_CODES = 1000  # rarer levels than these share a 0/1 column, though each has its own effect
WEEKDAYS = 7
DIGITS = 6  # that are kept of whatever a processor may round in its own way


@dataclass(frozen=True)
class ColumnEncoder:
    """A column gives `numbers` to scale, `codes` to compare, and `terms` to learn effects of."""

    oddity: ClassVar[str] = ""  # what is wrong with an unusual value
    penalties: ClassVar[tuple[float, ...]] = ()  # that are tried for an effect, in rows

    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        """The cells as floats, with NaN for a missing one."""
        return cells.to_numpy(float)

    @classmethod
    def learn(cls, values: ndarray, column: Column) -> Self:
        """From the training rows' values, all of which may be missing."""
        return cls()

    def enriched(self, values: ndarray) -> Self:
        """With the parts that help only where attribute weights say how much each counts."""
        return self

    def numbers(self, values: ndarray) -> list[ndarray]:
        return []

    def codes(self, values: ndarray) -> list[ndarray]:
        """Whole numbers from 0, or -1 for a level that no training row has."""
        return []

    def terms(self, values: ndarray, words: Terms | None) -> list[Terms]:
        return []

    def is_unusual(self, values: ndarray) -> ndarray:
        return np.zeros(len(values), bool)


@dataclass(frozen=True)
class Number(ColumnEncoder):
    oddity = "out of range"

    fill: float | None = None  # None silences a column that had no value at all
    usual_low: float = 0.0
    usual_high: float = 0.0
    fences: tuple[float, float] | None = None  # a value beyond one counts as lying on it
    marks_missing: bool = False

    @classmethod
    def learn(cls, values: ndarray, column: Column) -> Self:
        known = values[~np.isnan(values)]
        if not len(known):
            return cls()
        return cls(float(np.median(known)), *_widened(known.min(), known.max()))

    def enriched(self, values: ndarray) -> Self:
        known = values[~np.isnan(values)]
        if not len(known):
            return self
        return replace(self, fences=fences_of(known), marks_missing=len(known) < len(values))

    def numbers(self, values: ndarray) -> list[ndarray]:
        if self.fill is None:
            return [np.zeros(len(values))]
        filled = np.where(np.isnan(values), self.fill, values)
        return [filled.clip(*self.fences) if self.fences else filled]

    def codes(self, values: ndarray) -> list[ndarray]:
        return [np.isnan(values)] if self.marks_missing else []

    def is_unusual(self, values: ndarray) -> ndarray:
        return ((values < self.usual_low) | (values > self.usual_high)) & (self.fill is not None)


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = BEYOND * (high - low)
    return float(low - margin), float(high + margin)


def fences_of(known: ndarray) -> tuple[float, float] | None:
    """Well beyond most rows, and beyond most of the distinct values, as of a column of mostly 0."""
    both = known, np.unique(known)
    low = min(np.quantile(values, TAIL, method="higher") for values in both)
    high = max(np.quantile(values, 1 - TAIL, method="lower") for values in both)
    return _widened(low, high) if low < high else None


@dataclass(frozen=True)
class Date(Number):
    """A count of days. Once enriched, also a place in the year, the week and the day."""

    penalties = (3, 20, 150)

    zone: str = ""
    has_seasons: bool = False
    has_weekdays: bool = False

    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        return as_days(cells)

    @classmethod
    def learn(cls, values: ndarray, column: Column) -> Self:
        return replace(super().learn(values, column), zone=column.zone)

    def enriched(self, values: ndarray) -> Self:
        steps = np.diff(np.unique(values[~np.isnan(values)]))
        # The weekday on which a month or a quarter starts says nothing.
        closest = steps.min(initial=np.inf)
        has_seasons, has_weekdays = bool(closest < 365), bool(closest < 27)
        return replace(super().enriched(values), has_seasons=has_seasons, has_weekdays=has_weekdays)

    def _clock(self, values: ndarray) -> Any:
        return on_the_clock(np.where(np.isnan(values), self.fill or 0, values), self.zone)

    def numbers(self, values: ndarray) -> list[ndarray]:
        numbers = super().numbers(values)
        if self.has_seasons:
            when = self._clock(values)
            numbers += _on_a_circle((when.day_of_year - 1) / (365 + when.is_leap_year))
            if self.has_weekdays:
                numbers += _on_a_circle((when.hour + when.minute / 60) / 24)
                numbers.append(when.day_of_week >= 5)
        return numbers

    def codes(self, values: ndarray) -> list[ndarray]:
        weekday = [self._clock(values).day_of_week] if self.has_weekdays else []
        return super().codes(values) + weekday

    def terms(self, values: ndarray, words: Terms | None) -> list[Terms]:
        if not self.has_seasons:
            return []
        when = self._clock(values)
        month, day, weekday, hour = when.month, when.day, when.day_of_week, when.hour
        if not self.has_weekdays:
            return [one_of_each([month])]
        # Holidays fall on a fixed day, or on one such as the fourth Thursday in November.
        nth_weekday = (month * 5 + (day - 1) // WEEKDAYS) * WEEKDAYS + weekday
        year = [month, month * 32 + day, nth_weekday]
        week = [weekday, hour, (weekday >= 5) * 24 + hour, weekday * 24 + hour]
        return [one_of_each(year), one_of_each(week)]


def _on_a_circle(turns: Any) -> list[ndarray]:
    """So that December lies beside January, and 23:00 beside midnight."""
    angles = 2 * np.pi * np.asarray(turns)
    return [np.sin(angles).round(DIGITS), np.cos(angles).round(DIGITS)]


def one_of_each(parts: list[Any]) -> Terms:
    from scipy.sparse import csr_array

    numbers = np.column_stack(parts) * len(parts) + np.arange(len(parts))
    starts = np.arange(0, numbers.size + 1, len(parts))
    return csr_array((np.ones(numbers.size), numbers.ravel(), starts), (len(numbers), TERM_NUMBERS))


@dataclass(frozen=True)
class Category(ColumnEncoder):
    """A value is its level's place in the column's `levels`, or infinity for a new one."""

    oddity = "unseen"
    penalties = (0.1, 1, 5, 25)

    code_of_rank: tuple[int, ...]  # the last serves every further rank
    missing_code: int
    middle: float | None = None  # of a declared order, which stands in for an unknown place in it

    @staticmethod
    def values_of(cells: pd.Series, column: Column) -> ndarray:
        rank_of = {level: rank for rank, level in enumerate(column.levels)}
        ranks = [rank_of.get(name, np.inf) for name in cells.cat.categories]
        return np.array([*ranks, np.nan])[cells.cat.codes]

    @classmethod
    def learn(cls, values: ndarray, column: Column) -> Self:
        ranks = values[~np.isnan(values)].astype(np.intp)
        seen = np.append(np.bincount(ranks) > 0, False)
        codes = np.where(seen, np.minimum(seen.cumsum() - 1, MOST_CODES), -1)
        missing_code = int(codes.max() + 1) if len(ranks) < len(values) else -1
        middle = float(np.median(ranks)) if column.is_ordered and len(ranks) else None
        return cls(tuple(codes.tolist()), missing_code, middle)

    def numbers(self, values: ndarray) -> list[ndarray]:
        return [] if self.middle is None else [np.where(np.isfinite(values), values, self.middle)]

    def codes(self, values: ndarray) -> list[ndarray]:
        ranks = np.fmin(values, len(self.code_of_rank) - 1).astype(np.intp)
        return [np.where(np.isnan(values), self.missing_code, np.take(self.code_of_rank, ranks))]

    def terms(self, values: ndarray, words: Terms | None) -> list[Terms]:
        return [] if words is None else [words]

    def is_unusual(self, values: ndarray) -> ndarray:
        return (self.codes(values)[0] < 0) & ~np.isnan(values)


@dataclass(frozen=True)
class Text(ColumnEncoder):
    """Two texts are near if their words say the same about the target."""

    penalties = (1,)

    values_of = staticmethod(Category.values_of)

    def terms(self, values: ndarray, words: Terms | None) -> list[Terms]:
        return [words]


ENCODERS: dict[str, type[ColumnEncoder]] = {
    "number": Number,
    "category": Category,
    "text": Text,
    **dict.fromkeys(DATE_KINDS, Date),
}
