"""From a tidy table to points in space: fill the gaps, scale the numbers, spread the categories."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_search.inputs import as_table, as_tables, match_columns
from knn_study.cells import fold
from knn_study.columns import MOST_LEVELS, read_column, tidy
from knn_study.scaling import SCALERS, Scaler


@dataclass(frozen=True)
class Features:
    """A table as floats: a category is its level's number, a date its day, and a gap NaN."""

    values: ndarray
    kinds: dict[Any, str] = field(default_factory=dict)  # by column name; empty for an array
    levels: dict[Any, list[str]] = field(default_factory=dict)  # commonest first
    notes: tuple[str, ...] = ()
    gaps: int = 0

    @classmethod
    def of(cls, X: Any, columns: dict[Any, str] | None = None) -> "Features":
        if not isinstance(X, pd.DataFrame) or X.empty:
            if columns:
                raise ValueError("columns= needs X to be a DataFrame")
            return cls(as_table(X, "X"))
        table = tidy(X, columns)
        kinds, notes = table.attrs["kinds"], table.attrs["notes"]
        counts = {name: table[name].value_counts() for name in kinds if kinds[name] == "category"}
        levels = {name: list(count.index) for name, count in counts.items()}
        notes += [
            f"Column {name!r} has {len(names)} values; all but the {MOST_LEVELS} commonest "
            "count as one."
            for name, names in levels.items()
            if len(names) > MOST_LEVELS + 1
        ]
        values = _as_floats(table, levels)
        if gaps := int(np.isnan(values).sum()):
            notes.append(
                f"Missing cells ({gaps:,}) are filled with the median, or the commonest "
                "category, of each split's training rows."
            )
        return cls(values, kinds, levels, tuple(notes), gaps)

    @property
    def plain(self) -> bool:
        return not (self.levels or self.gaps)

    @property
    def width(self) -> int:
        """The columns that a distance runs over."""
        spread = sum(min(len(names), MOST_LEVELS + 1) - 1 for names in self.levels.values())
        return self.values.shape[1] + spread

    def new_rows(self, rows: Any) -> ndarray:
        """Other rows in the same coding. A DataFrame's columns are matched by name."""
        if not (self.kinds and isinstance(rows, pd.DataFrame)):
            if self.levels:
                raise ValueError("new rows must be a DataFrame, since the table has text columns")
            return as_tables(np.zeros((1, self.values.shape[1])), rows)[1]
        rows = match_columns(rows.loc[:, rows.columns.isin(list(self.kinds))], list(self.kinds))
        read = {name: read_column(rows[name], kind, None) for name, kind in self.kinds.items()}
        for name, column in read.items():
            if column.kind == "ignore":
                raise ValueError(f"column {name!r} of the new rows has ambiguous dates; use ISO")
        table = pd.DataFrame({name: column.values.array for name, column in read.items()})
        return _as_floats(table, self.levels)

    def place(self, train: ndarray, test: ndarray, scaler: Scaler) -> tuple[ndarray, ndarray]:
        """One split's points. Everything is learned from `train`."""
        category = np.zeros(train.shape[1], bool)
        category[[place for place, name in enumerate(self.kinds) if name in self.levels]] = True
        if np.isnan(train).any() or np.isnan(test).any():
            train, test = _fill(train, test, category)
        if category.all():
            parts = []
        else:
            scaled = scaler(train[:, ~category], test[:, ~category])
            parts = [scaled if scaler in SCALERS.values() else as_tables(*scaled)]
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


def _as_floats(table: pd.DataFrame, levels: dict[Any, list[str]]) -> ndarray:
    values = np.empty(table.shape)
    for place, (name, column) in enumerate(table.items()):
        if name in levels:
            exact = {level: min(rank, MOST_LEVELS) for rank, level in enumerate(levels[name])}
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
