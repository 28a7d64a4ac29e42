"""A tidy table as floats."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_pandas, as_table, as_tables
from knn_study.model.scaling import Scaler
from knn_study.model.space import MOST_SPREAD, Space
from knn_study.tables.cells import as_days
from knn_study.tables.columns import Distinct, tidy
from knn_study.tables.conform import conform
from knn_study.tables.identifiers import MOST_LEVELS
from knn_study.tables.labels import labelled_rows
from knn_study.tables.schema import Note, Schema, TableNote


@dataclass(frozen=True)
class Features:
    """A table as floats: a category is its level's number, a date its day, and a gap NaN."""

    values: ndarray
    schema: Schema  # empty for an array
    gaps: int = 0

    @classmethod
    def of(cls, X: Any, columns: dict[Any, str] | None = None, labels: Any = None) -> "Features":
        if not isinstance(X, pd.DataFrame) or X.empty:
            if columns:
                raise ValueError("columns= needs X to be a DataFrame")
            return cls(as_table(X, "X"), Schema())
        table, schema = tidy(X, columns, labels)
        notes = list(schema.notes)
        for column in schema.columns:
            if len(column.levels) > MOST_LEVELS + 1:
                text = f"Column {column.name!r} has {len(column.levels)} values; all but the "
                notes.append(Note(f"{text}{MOST_LEVELS} commonest count as one."))
        values = _as_floats(table, schema)
        if gaps := int(np.isnan(values).sum()):
            text = f"Missing cells ({gaps:,}) are filled with the median, or the commonest "
            notes.append(Note(f"{text}category, of each split's training rows."))
        return cls(values, schema._replace(notes=tuple(notes)), gaps)

    @cached_property
    def levels(self) -> dict[int, int]:
        """How many levels each category column has, by its place."""
        return {
            place: min(len(column.levels), MOST_LEVELS + 1)
            for place, column in enumerate(self.schema.columns)
            if column.kind == "category"
        }

    @property
    def plain(self) -> bool:
        return not (self.levels or self.gaps)

    @property
    def names(self) -> list[Any]:
        return [column.name for column in self.schema.columns] or list(range(self.values.shape[1]))

    def without(self, places: list[int]) -> "Features":
        values = np.delete(self.values, places, axis=1)
        columns = tuple(
            column for place, column in enumerate(self.schema.columns) if place not in places
        )
        return Features(values, self.schema._replace(columns=columns), int(np.isnan(values).sum()))

    @cached_property
    def is_category(self) -> ndarray:
        return np.isin(np.arange(self.values.shape[1]), list(self.levels))

    @property
    def spread(self) -> int:
        """The 0/1 columns that the categories would take."""
        return sum(self.levels.values())

    @property
    def width(self) -> int:
        """What a distance costs, in columns of the scan."""
        numbers = self.values.shape[1] - len(self.levels)
        if self.spread <= MOST_SPREAD:
            return numbers + self.spread
        return MOST_SPREAD + 8 * numbers + 4 * len(self.levels)  # as measured for `Mismatches`

    def new_rows(self, rows: Any) -> ndarray:
        """Other rows in the same coding. A DataFrame's columns are matched by name."""
        rows = as_pandas(rows)
        if not (self.schema.columns and isinstance(rows, pd.DataFrame)):
            if self.levels:
                raise ValueError("new rows must be a DataFrame, since the table has text columns")
            return as_tables(np.zeros((1, self.values.shape[1])), rows)[1]
        table, misfits, _ = conform(rows, self.schema, self.schema.source.decimal)
        for misfit in misfits.values():
            if misfit not in Schema.on(rows).notes:
                warnings.warn(misfit.text, TableNote, stacklevel=3)
        return _as_floats(table, self.schema)

    def space(self, train: ndarray, as_codes: bool = False) -> Space:
        return Space.of(train, self.is_category, self.gaps > 0, as_codes)

    def place(self, train: ndarray, test: ndarray, scaler: Scaler) -> tuple[ndarray, ndarray]:
        """One split's points, as any algorithm takes them. Everything is learned from `train`."""
        return self.space(train).place(train, test, scaler)


def _as_floats(table: pd.DataFrame, schema: Schema) -> ndarray:
    values = np.empty(table.shape)
    for place, ((_, cells), column) in enumerate(zip(table.items(), schema.columns)):
        if column.kind == "category":
            rank_of = {level: rank for rank, level in enumerate(column.levels[:MOST_LEVELS])}
            ranks = [rank_of.get(name, MOST_LEVELS) for name in cells.cat.categories]
            values[:, place] = np.array([*ranks, np.nan])[cells.cat.codes]
        else:
            values[:, place] = cells if column.kind == "number" else as_days(cells)
    as_table(pd.DataFrame(np.nan_to_num(values), columns=table.columns), "the table")
    return values


def without_unlabelled(
    X: pd.DataFrame, y: Any, groups: Any, notes: list[Note]
) -> tuple[pd.DataFrame, Any, Any]:
    if np.ndim(y) != 1 or len(y) != len(X):
        return X, y, groups  # as_targets names the fault
    labels = y if isinstance(y, pd.Series) else pd.Series(y)
    if isinstance(y, pd.Series) and not y.index.equals(X.index):
        reordered = y.index.is_unique and y.index.isin(X.index).all()
        numbered = isinstance(y.index, pd.RangeIndex) or isinstance(X.index, pd.RangeIndex)
        if reordered and not numbered:
            raise ValueError("X and y hold the same rows in different orders; pass y.loc[X.index]")
    if labels.dtype.kind not in "iufb":
        labels = labels.mask(Distinct.of(labels, Schema.on(y).source.missing).codes < 0)
    keep = labelled_rows(labels, notes)
    if keep.all():
        return X, y, groups
    if groups is not None and len(groups) == len(X):
        groups = np.asarray(groups)[keep]
    return X[keep], labels[keep], groups


def row_names(X: Any, count: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(count)
