"""Find a table's time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables.columns import find_column
from knn_study.tables.dates import DATE_KINDS, as_days
from knn_study.tables.identifiers import has_time_name
from knn_study.tables.reading import read_column
from knn_study.tables.schema import Schema

BLOCKS = 5  # of later rows, which together make up the second half of a table


class Time(NamedTuple):
    name: Any
    order: ndarray  # one a row; later rows have more

    def rows_before(self) -> ndarray:
        return np.searchsorted(np.sort(self.order), self.order)

    def periods(self) -> ndarray:
        """Each row's tenth of the table's time. Rows of one time share one."""
        return self.rows_before() * 2 * BLOCKS // len(self.order)


def find_time(time: Any, X: Any, schema: Schema, table: ndarray) -> Time | None:
    """`time` is "auto", a column's name or position, or None, False or "none" for no time."""
    if np.ndim(time):
        raise ValueError("time must name a column of X, not hold its values")
    names = list(getattr(X, "columns", range(table.shape[1])))
    if time is None or time is False or (time in ("none", "off") and time not in names):
        return None
    if time != "auto" or time in names:
        return _named(find_column(time, names), X)
    found = []
    for column, values in zip(schema.columns, table.T):
        is_sorted = _direction(values) != 0
        counts_time = column.kind == "number" and is_sorted and has_time_name(column.name)
        if column.kind in DATE_KINDS or counts_time:
            found.append(((is_sorted, len(np.unique(values))), column.name, values))
    # The one that the file is sorted by, and of those the finest.
    best = max(found, key=lambda candidate: candidate[0], default=None)
    return None if best is None or best[0][1] < 2 else Time(best[1], _order(best[2]))


def _named(name: Any, X: Any) -> Time:
    column = X[name] if isinstance(X, pd.DataFrame) else pd.Series(np.asarray(X)[:, name])
    read = read_column(column, None, None, None)
    if read.column.kind not in ("number", *DATE_KINDS):
        raise ValueError(f"the time column {name!r} must hold numbers or unambiguous dates")
    values = read.values if read.column.kind == "number" else as_days(read.values)
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise ValueError(f"the time column {name!r} has only one value")
    return Time(name, _order(values))


def _direction(values: ndarray) -> int:
    steps = np.diff(values[~np.isnan(values)])
    if not steps.any():
        return 0
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0


def _order(values: ndarray) -> ndarray:
    """A few years cannot be cut into blocks, but a file that is sorted by them can."""
    direction = _direction(values)
    if direction and len(np.unique(values)) < 4 * BLOCKS:
        return direction * np.arange(len(values))
    return np.where(np.isnan(values), np.nanmin(values), values)
