"""Training data: everything that a caller says about a table, checked once and copied."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_numbers, as_pandas, as_table, as_targets, encode
from knn_search.one_hot import cost_in_columns
from knn_study.model.column_encoders import (
    ENCODERS,
    MOST_CODES,
    Category,
    ColumnEncoder,
    Date,
    Number,
)
from knn_study.model.copies import Copies, join_groups
from knn_study.model.measures import Measure, measure_named, usual_measure
from knn_study.model.rows import Rows, rows_of
from knn_study.model.time_order import Time, find_time
from knn_study.tables.columns import find_column, tidy
from knn_study.tables.labels import grades_of, is_numeric_target, without_unlabelled
from knn_study.tables.quantities import with_own_type
from knn_study.tables.schema import Note, Schema, TableNote


@dataclass(frozen=True, eq=False)
class Dataset(Rows):
    schema: Schema  # has no columns for an array
    targets: ndarray  # class codes, or numbers
    classes: ndarray | None  # None for a numeric target
    measure: Measure
    row_names: pd.Index
    groups: ndarray  # rows of one group never inform each other
    time: Time | None = None  # if given, a row is informed only by earlier ones
    grades: ndarray | None = None  # an ordered target's levels, if their places are its numbers

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        measure: str | None = None,
        groups: Any = None,
        columns: Any = None,
        time: Any = None,
    ) -> Self:
        X, y = as_pandas(X), as_pandas(y)
        if isinstance(X, pd.DataFrame) and not X.empty:
            already_told = Schema.on(X).notes
            if isinstance(groups, str):
                name = find_column(groups, list(X.columns))
                X, groups = X.drop(columns=name), X[name]
            notes: list[Note] = []
            X, y, groups = without_unlabelled(X, y, groups, notes)
            table, schema = tidy(X, columns, y if np.ndim(y) == 1 and len(y) == len(X) else None)
            schema = schema._replace(notes=(*notes, *schema.notes))
            for note in schema.notes:
                if note.warns and note not in already_told:
                    warnings.warn(note.text, TableNote, stacklevel=3)
            rows, row_names = rows_of(table, schema), X.index.copy(deep=True)
        elif columns:
            raise ValueError("columns= needs X to be a DataFrame")
        else:
            schema, rows = Schema(), Rows(as_table(X, "X", missing_allowed=True).copy(), {})
            row_names = pd.RangeIndex(len(rows))
            if np.isnan(rows.values).all():
                raise ValueError("every cell of X is missing")
        values, words = rows.values, rows.words
        targets, classes, chosen = read_targets(y, measure, len(values))
        if (name := getattr(y, "name", None)) not in (None, "", schema.source.target):
            source = schema.source._replace(target=str(name), target_is_default=False)
            schema = schema._replace(source=source)
        units = np.arange(len(values)) if groups is None else as_groups(groups, len(values))
        when = find_time(time, X, schema, values)
        grades = grades_of(y) if chosen.numeric else None
        data = cls(values, words, schema, targets, classes, chosen, row_names, units, when, grades)
        return data if groups is None else data.grouped_by(units)

    def take(self, rows: Any) -> Self:
        return replace(
            super().take(rows),
            targets=self.targets[rows],
            row_names=self.row_names[rows],
            groups=self.groups[rows],
            time=self.time and self.time._replace(order=self.time.order[rows]),
        )

    def without(self, places: list[int]) -> Self:
        columns = tuple(c for place, c in enumerate(self.schema.columns) if place not in places)
        is_gone = self.time and self.time.name in [self.names[place] for place in places]
        return replace(
            super().without(places),
            schema=self.schema._replace(columns=columns),
            time=None if is_gone else self.time,
        )

    def grouped_by(self, groups: ndarray) -> Self:
        """A new group's rows are not later ones by a count that starts again for each group."""
        time = self.time if self.time and self.time.is_shared else None
        return replace(self, groups=groups, time=time)

    def with_duplicates(self, duplicates: str) -> Self:
        if duplicates not in ("split", "together"):
            raise ValueError(f"duplicates must be 'split' or 'together', not {duplicates!r}")
        if duplicates == "split" or not self.copies.share:
            return self
        groups = join_groups(self.copies.groups, self.groups)
        if np.ptp(groups) == 0:
            raise ValueError("copies tie every row into one group, so nothing is left to test on")
        return replace(self, groups=groups)

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self.values)

    @cached_property
    def usually_missing(self) -> tuple[ndarray, float]:
        """Return (which columns have missing values, how many hardly any row exceeds)."""
        is_missing = np.isnan(self.values)
        return is_missing.any(axis=0), float(np.quantile(is_missing.sum(axis=1), 0.99))

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.schema.columns] or list(range(self.values.shape[1]))

    @property
    def kinds(self) -> list[type[ColumnEncoder]]:
        named = [ENCODERS[kind] for kind in self.schema.kinds.values()]
        return named or [Number] * self.values.shape[1]

    @property
    def is_plain(self) -> bool:
        """Whether the values are already the coordinates."""
        return set(self.kinds) <= {Number, Date} and not np.isnan(self.values).any()

    @property
    def levels(self) -> int:
        """Of all the categories together."""
        coded = (column for column in self.schema.columns if column.encoded_as != "text")
        return sum(min(len(column.levels), MOST_CODES + 1) for column in coded)

    @property
    def width(self) -> int:
        """What a distance costs, in columns of numbers."""
        categories = self.kinds.count(Category)
        return cost_in_columns(self.values.shape[1] - categories, categories, self.levels)

    @property
    def effective_rows(self) -> float:
        """How many independent rows would measure an accuracy as surely. A group counts once."""
        if not self.measure.balances_classes:
            return len(np.unique(self.groups))
        classes = self.targets.max() + 1
        sizes = np.bincount(np.unique(self.groups * classes + self.targets) % classes)
        return float(classes**2 / (1 / sizes).sum())

    @property
    def notes(self) -> list[str]:
        notes = [note.text for note in self.schema.notes]
        if missing := np.isnan(self.values).sum():
            notes.append(
                f"Missing cells ({missing:,}) are kept: in a category as a level of their own, "
                "and among numbers at the median of each split's training rows."
            )
        return notes

    @property
    def target_levels(self) -> ndarray | None:
        return self.classes if self.grades is None else self.grades

    def rounded(self, answers: ndarray) -> ndarray:
        """To the nearest level of an ordered target. Other answers stay as they are."""
        return answers if self.grades is None else answers.round().clip(0, len(self.grades) - 1)

    def labels(self, targets: ndarray) -> ndarray:
        levels = self.target_levels
        return targets if levels is None else levels[self.rounded(targets).astype(np.intp)]


def read_targets(
    y: Any, measure: str | None, rows: int | None = None
) -> tuple[ndarray, ndarray | None, Measure]:
    """Return (class codes or numbers, the classes or None, the measure)."""
    chosen = None if measure is None else measure_named(measure)
    labels = as_targets(y, rows, "labels")
    chosen = chosen or measure_named(usual_measure(is_numeric_target(y, labels)))
    if chosen.numeric:
        if grades_of(y) is not None:
            labels = pd.Categorical(y).codes
        elif labels.dtype.kind in "Om":
            labels = with_own_type(pd.Series(labels)).to_numpy()
        return as_numbers(labels).copy(), None, chosen
    classes, codes = encode(labels)
    return codes.copy(), classes, chosen


def as_groups(groups: Any, rows: int) -> ndarray:
    codes = encode(as_targets(groups, rows, "groups"))[1].copy()
    if np.ptp(codes) == 0:
        raise ValueError("every row is in one group, so there is nothing left to test on")
    return codes
