"""From a tidy table to points in space: fill the gaps, scale the numbers, spread the categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_table, as_tables, match_columns
from knn_study.model.scaling import Scaler
from knn_study.tables.cells import fold
from knn_study.tables.columns import MOST_LEVELS, read_as, tidy
from knn_study.tables.schema import Note, Schema


@dataclass(frozen=True)
class Features:
    """A table as floats: a category is its level's number, a date its day, and a gap NaN."""

    values: ndarray
    schema: Schema  # empty for an array
    gaps: int = 0

    @classmethod
    def of(cls, X: Any, columns: dict[Any, str] | None = None) -> "Features":
        if not isinstance(X, pd.DataFrame) or X.empty:
            if columns:
                raise ValueError("columns= needs X to be a DataFrame")
            return cls(as_table(X, "X"), Schema())
        table, schema = tidy(X, columns)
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
    def width(self) -> int:
        """The columns that a distance runs over."""
        spread = sum(count - 1 for count in self.levels.values())
        return self.values.shape[1] + spread

    def new_rows(self, rows: Any) -> ndarray:
        """Other rows in the same coding. A DataFrame's columns are matched by name."""
        kinds = self.schema.kinds
        if not (kinds and isinstance(rows, pd.DataFrame)):
            if self.levels:
                raise ValueError("new rows must be a DataFrame, since the table has text columns")
            return as_tables(np.zeros((1, self.values.shape[1])), rows)[1]
        rows = match_columns(rows.loc[:, rows.columns.isin(list(kinds))], list(kinds))
        read = {name: read_as(rows[name], kind, None).array for name, kind in kinds.items()}
        return _as_floats(pd.DataFrame(read), self.schema)

    def place(self, train: ndarray, test: ndarray, scaler: Scaler) -> tuple[ndarray, ndarray]:
        """One split's points. Everything is learned from `train`."""
        category = np.zeros(train.shape[1], bool)
        category[list(self.levels)] = True
        if np.isnan(train).any() or np.isnan(test).any():
            train, test = _fill(train, test, category)
        if category.all():
            parts = []
        else:
            parts = [as_tables(*scaler(train[:, ~category], test[:, ~category]))]
        # A different category adds 1 to the squared distance, however rare it is. Scaling its
        # 0/1 column instead would make a rare one outweigh everything else.
        for column in np.flatnonzero(category):
            seen = np.unique(train[:, column])
            if len(seen) > 1:
                own, other = ((x[:, column, None] == seen) * 0.5**0.5 for x in (train, test))
                parts.append((own, other))
        parts = parts or [(train[:, :1] * 0, test[:, :1] * 0)]
        return _side_by_side([a for a, _ in parts]), _side_by_side([b for _, b in parts])


def _side_by_side(parts: list[ndarray]) -> ndarray:
    return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.hstack(parts))


def _fill(train: ndarray, test: ndarray, category: ndarray) -> tuple[ndarray, ndarray]:
    train, test = train.copy(), test.copy()
    for column in np.flatnonzero(np.isnan(train).any(axis=0) | np.isnan(test).any(axis=0)):
        own, other = train[:, column], test[:, column]
        known = own[~np.isnan(own)]
        if len(known) == 0:
            own[:] = other[:] = 0
            continue
        usual = np.bincount(known.astype(int)).argmax() if category[column] else np.median(known)
        own[np.isnan(own)], other[np.isnan(other)] = usual, usual
    return train, test


def _as_floats(table: pd.DataFrame, schema: Schema) -> ndarray:
    values = np.empty(table.shape)
    for place, (_, column) in enumerate(table.items()):
        if schema.columns[place].kind == "category":
            levels = schema.columns[place].levels
            exact = {level: min(rank, MOST_LEVELS) for rank, level in enumerate(levels)}
            loose = {fold(level): rank for level, rank in reversed(exact.items())}
            ranks = [exact.get(x, loose.get(fold(x), MOST_LEVELS)) for x in column.cat.categories]
            values[:, place] = np.array([*ranks, np.nan])[column.cat.codes]
        elif column.dtype.kind == "M":
            values[:, place] = (column - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
        else:
            values[:, place] = column
    as_table(
        pd.DataFrame(np.where(np.isnan(values), 0, values), columns=table.columns), "the table"
    )
    return values
