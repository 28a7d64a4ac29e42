"""Find a table's time: when each row was observed, as against a date that describes its subject."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables.columns import find_column, index_levels
from knn_study.tables.dates import DATE_KINDS, as_days
from knn_study.tables.identifiers import has_time_name, name_words
from knn_study.tables.reading import read_column
from knn_study.tables.schema import Schema

PERIODS = 10  # into which a table's rows are cut by their time
BLOCKS = 5  # the last periods, on which a setting is chosen
FEWEST_PERIODS = 4  # with fewer, the later ones give no useful interval
FILLED = 0.8  # of the rows, for a date that says when every row happened
YEAR = 365.25
LONGEST_RECORD = 25 * YEAR  # dates that span more, in no order, are like those of birth
UNEVEN = 0.15  # the farthest that a count of periods strays from an even spread; durations taper
BIRTH = {"birth", "birthday", "birthdate", "born", "dob", "yob"}
IN_A_YEAR = {"month": 12, "mo": 12, "week": 53, "quarter": 4}
# A count that goes no higher than this may be a season, or a year at school.
CYCLES, SHORT_CYCLE = {"day": 31, "hour": 24, "time": 24}, 12


class Time(NamedTuple):
    name: Any
    order: ndarray  # one a row; later rows have more
    unit: str = ""  # of `order`: "days", "rows", or else the column's own
    is_shared: bool = True  # by all subjects; a new one may start a count such as `week` again

    def rows_before(self) -> ndarray:
        return np.searchsorted(np.sort(self.order), self.order)

    def periods(self) -> ndarray:
        """Each row's tenth of the table's time. Rows of one time share one."""
        return self.rows_before() * PERIODS // len(self.order)

    @property
    def has_enough_periods(self) -> bool:
        return len(np.unique(self.periods())) >= FEWEST_PERIODS


def find_time(time: Any, X: Any, schema: Schema, table: ndarray) -> Time | None:
    """`time` is "auto", a column's name or position, or None, False or "none" for no time."""
    if np.ndim(time):
        raise ValueError("time must name a column of X, not hold its values")
    names = list(getattr(X, "columns", range(table.shape[1])))
    if time is None or time is False or (time in ("none", "off") and time not in names):
        return None
    levels = index_levels(X)
    if time != "auto" or time in names:
        name = find_column(time, names) if time not in levels else time
        return _named(name, levels[name] if name in levels else pd.DataFrame(X)[name])
    cells = {column.name: values for column, values in zip(schema.columns, table.T)}
    kinds = {column.name: column.kind for column in schema.columns}
    for name, level in levels.items():
        kinds[name], cells[name] = _read(level)
    keys = [*cells.values(), *(np.array(own, float) for _, own in schema.ids)]
    found = [_as_time(name, kinds[name], cells, keys) for name in cells]
    return max(filter(None, found), key=_merit, default=None)


def _read(column: pd.Series) -> tuple[str, ndarray]:
    """Return (its kind, its numbers or days). Any other kind of cell gets a code."""
    try:
        read = read_column(column, None, None, None)
    except ValueError:  # an index is never refused, and a named time gets its own message
        read = None
    if read and read.column.kind in DATE_KINDS:
        return "date", as_days(read.values)
    if read and read.column.kind == "number":
        return "number", read.values
    return "category", pd.factorize(column.astype(str))[0] * 1.0


def _named(name: Any, column: pd.Series) -> Time:
    kind, values = _read(column)
    if kind == "category":
        raise ValueError(f"the time column {name!r} must hold numbers or unambiguous dates")
    if len(np.unique(values[~np.isnan(values)])) < 2:
        raise ValueError(f"the time column {name!r} has only one value")
    return _in_order(name, values, "days" if kind == "date" else "")


def _as_time(name: Any, kind: str, cells: dict[Any, ndarray], keys: list[ndarray]) -> Time | None:
    """A date, or a number that is named for time, if something shows that it dates the rows."""
    values, words = cells[name], name_words(name).split()
    known, is_date = values[~np.isnan(values)], kind in DATE_KINDS
    if not (is_date or (kind == "number" and has_time_name(name))):
        return None
    if BIRTH & set(words) or len(known) < FILLED * len(values):
        return None
    if (
        not is_date
        and {"year", "yr", "date"} & set(words)
        and 1600 < known.min() <= known.max() < 2200
    ):
        values, is_date = YEAR * (values + _part_of_year(words, cells) - 1970), True
    time = _in_order(name, values, "days" if is_date else "")
    if not time.has_enough_periods:
        return None
    bare = [word for word in words if word not in ("number", "no", "nr", "index", "step")]
    is_bare = len(bare) == 1 and has_time_name(bare[0])
    if is_date:
        is_evident = is_bare or np.ptp(time.order) <= LONGEST_RECORD
    else:
        is_evident = is_bare and _counts_periods(bare[0], known)
    if is_evident or _direction(values) or any(_form_a_panel(values, key) for key in keys):
        return time._replace(is_shared=is_date or _direction(values) != 0)
    return None


def _part_of_year(words: list[str], cells: dict[Any, ndarray]) -> ndarray | float:
    """From the month, week or quarter that is named like the year, if there is one."""
    by_name = {name_words(name): values for name, values in cells.items()}
    for part, most in IN_A_YEAR.items():
        values = by_name.get(" ".join(part if word in ("year", "yr") else word for word in words))
        if values is not None and np.isin(values, range(1, most + 1)).all():
            return (values - 1) / most
    return 0.0


def _counts_periods(word: str, known: ndarray) -> bool:
    if word in ("date", "datetime", "timestamp"):
        return True
    if (known != np.rint(known)).any() or known.max() <= CYCLES.get(word, SHORT_CYCLE):
        return False
    values, counts = np.unique(known, return_counts=True)
    even = (values - values[0] + 1) / (np.ptp(values) + 1)
    return bool(np.abs(counts.cumsum() / len(known) - even).max() < UNEVEN)


def _form_a_panel(times: ndarray, subjects: ndarray) -> bool:
    """Whether each subject has at most one row at each time, and has one at most times."""
    (when, periods), (who, names) = pd.factorize(times), pd.factorize(subjects)
    fills_the_grid = len(names) > 1 and len(periods) * len(names) < 2 * len(times)
    return fills_the_grid and pd.Index(who * (len(periods) + 1) + when).is_unique


def _merit(time: Time) -> tuple[Any, ...]:
    """The one that the file is sorted by. Of dates the latest, as the others are its history."""
    is_date = time.unit == "days"
    latest_or_finest = np.median(time.order) if is_date else len(np.unique(time.order))
    return time.unit != "rows", _direction(time.order) != 0, is_date, latest_or_finest


def _direction(values: ndarray) -> int:
    steps = np.diff(values[~np.isnan(values)])
    if not steps.any():
        return 0
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0


def _in_order(name: Any, values: ndarray, unit: str) -> Time:
    """Two or three years cannot be cut into blocks, but a file that is sorted by them can."""
    time = Time(name, np.where(np.isnan(values), np.nanmin(values), values), unit)
    if time.has_enough_periods or not _direction(values):
        return time
    return Time(name, _direction(values) * np.arange(len(values)), "rows")
