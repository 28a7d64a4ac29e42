"""Training data: everything that a caller says about a table, checked once and copied."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_numbers, as_pandas, as_table, as_targets, check_values, encode
from knn_search.one_hot import cost_in_columns
from knn_study.model.column_encoders import ENCODERS, ColumnEncoder, Date, Number
from knn_study.model.copies import Copies, join_groups
from knn_study.model.measures import Measure, measure_named, usual_measure
from knn_study.model.time_order import Time, find_time
from knn_study.tables.columns import find_column, tidy
from knn_study.tables.identifiers import MOST_LEVELS
from knn_study.tables.labels import is_numeric_target, without_unlabelled
from knn_study.tables.quantities import with_own_type
from knn_study.tables.schema import Note, Schema, TableNote


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema  # has no columns for an array
    values: ndarray  # rows x columns, as each column's encoder reads them
    targets: ndarray  # class codes, or numbers
    classes: ndarray | None  # None for a numeric target
    measure: Measure
    row_names: pd.Index
    groups: ndarray  # rows of one group never inform each other
    time: Time | None = None  # if given, a row is informed only by earlier ones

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
            values, row_names = values_of(table, schema), X.index.copy(deep=True)
        elif columns:
            raise ValueError("columns= needs X to be a DataFrame")
        else:
            schema, values = Schema(), as_table(X, "X", missing_allowed=True).copy()
            row_names = pd.RangeIndex(len(values))
            if np.isnan(values).all():
                raise ValueError("every cell of X is missing")
        targets, classes, chosen = read_targets(y, measure, len(values))
        if (name := getattr(y, "name", None)) not in (None, "", schema.source.target):
            source = schema.source._replace(target=str(name), target_is_default=False)
            schema = schema._replace(source=source)
        units = np.arange(len(values)) if groups is None else as_groups(groups, len(values))
        when = find_time(time, X, schema, values)
        return cls(schema, values, targets, classes, chosen, row_names, units, when)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: ndarray) -> Self:
        return replace(
            self,
            values=self.values[rows],
            targets=self.targets[rows],
            row_names=self.row_names[rows],
            groups=self.groups[rows],
            time=self.time and self.time._replace(order=self.time.order[rows]),
        )

    def without(self, places: list[int]) -> Self:
        columns = tuple(c for place, c in enumerate(self.schema.columns) if place not in places)
        schema = self.schema._replace(columns=columns)
        return replace(self, schema=schema, values=np.delete(self.values, places, axis=1))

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
        return sum(min(len(column.levels), MOST_LEVELS + 1) for column in self.schema.columns)

    @property
    def width(self) -> int:
        """What a distance costs, in columns of numbers."""
        categories = sum(bool(column.levels) for column in self.schema.columns)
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
        for column in self.schema.columns:
            if len(column.levels) > MOST_LEVELS + 1:
                text = f"Column {column.name!r} has {len(column.levels)} values; all but the "
                notes.append(f"{text}{MOST_LEVELS} commonest count as one.")
        if missing := np.isnan(self.values).sum():
            text = f"Missing cells ({missing:,}) are filled with the median, or the commonest "
            notes.append(f"{text}category, of each split's training rows.")
        return notes

    def labels(self, targets: ndarray) -> ndarray:
        return targets if self.classes is None else self.classes[targets]


def values_of(table: pd.DataFrame, schema: Schema) -> ndarray:
    """`table` holds the schema's columns, as `tidy` or `conform` gives them."""
    values = np.empty(table.shape)
    for place, ((_, cells), column) in enumerate(zip(table.items(), schema.columns)):
        values[:, place] = ENCODERS[column.encoded_as or column.kind].values_of(cells, column)
    check_values(np.where(np.isfinite(values), values, 0), "the table", columns=table.columns)
    return values


def read_targets(
    y: Any, measure: str | None, rows: int | None = None
) -> tuple[ndarray, ndarray | None, Measure]:
    """Return (class codes or numbers, the classes or None, the measure)."""
    chosen = None if measure is None else measure_named(measure)
    labels = as_targets(y, rows, "labels")
    chosen = chosen or measure_named(usual_measure(is_numeric_target(y, labels)))
    if chosen.numeric:
        if labels.dtype.kind in "Om":
            labels = with_own_type(pd.Series(labels)).to_numpy()
        return as_numbers(labels).copy(), None, chosen
    classes, codes = encode(labels)
    return codes.copy(), classes, chosen


def as_groups(groups: Any, rows: int) -> ndarray:
    codes = encode(as_targets(groups, rows, "groups"))[1].copy()
    if np.ptp(codes) == 0:
        raise ValueError("every row is in one group, so there is nothing left to test on")
    return codes
