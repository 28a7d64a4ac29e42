"""Turn what callers pass into plain arrays, or say what is wrong with it."""

import sys
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

LARGEST = 1e150  # squares of differences, and their sums, stay inside float64
SMALLEST_SQUARE = 1e-290  # below this, a square loses digits or its reciprocal's sum overflows
UNCACHED_CELLS = 2**21  # 16 MB, which a processor has to fetch from memory for each pass


def as_pandas(table: Any) -> Any:
    """polars and Arrow tables and columns become pandas', and so does a list of named rows."""
    if isinstance(table, list | tuple) and table and all(map(_has_names, table)):
        import pandas as pd

        return pd.DataFrame([dict(row) for row in table])
    is_arrow = hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__")
    return table.to_pandas() if is_arrow and hasattr(type(table), "to_pandas") else table


def _has_names(row: Any) -> bool:
    """A dict or a Series, unless that is merely numbered."""
    return hasattr(row, "keys") and list(row.keys()) != list(range(len(row)))


def as_table(table: Any, name: str, check: bool = True, missing_allowed: bool = False) -> ndarray:
    """A C-ordered float64 table of finite numbers. Errors count rows and columns from 0."""
    table = as_pandas(table)
    try:
        cells = table.to_numpy() if hasattr(table, "columns") else np.asarray(table)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if cells.size == 0:
        raise ValueError(f"{name} is empty: its shape is {cells.shape}")
    if cells.ndim != 2:
        raise ValueError(
            f"{name} must be a 2-D table of rows and columns, but its shape is {cells.shape}; "
            "write one row as [[a, b]] and one column as [[a], [b]]"
        )
    if cells.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {cells.dtype}")
    try:
        numbers = np.ascontiguousarray(cells, dtype=np.float64)
    except (TypeError, ValueError):
        numbers = np.vectorize(_number_or_nan, otypes=[float])(cells)
    checked = numbers
    if missing_allowed and (missing := np.isnan(numbers)).any():
        missing[missing] = cells.dtype.kind == "f" or list(map(_is_missing, cells[missing]))
        checked = np.where(missing, 0, numbers)
    if check:
        check_values(checked, name, cells, getattr(table, "columns", None))
    return numbers


def check_values(numbers: ndarray, name: str, cells: Any = None, columns: Any = None) -> None:
    """`cells` and `columns` are what the caller gave, for the message."""
    # One quick pass that any NaN, infinity or huge value fails.
    if not np.einsum("ij,ij->", numbers, numbers) <= LARGEST**2:
        for row, column in np.argwhere(~(np.abs(numbers) <= LARGEST))[:1]:
            fault = _fault((numbers if cells is None else cells)[row, column])
            label = column if columns is None else repr(columns[column])
            raise ValueError(f"{name} has {fault} in row {row}, column {label}")


def _number_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _fault(cell: Any) -> str:
    if _is_missing(cell):
        return "a missing value (NaN)"
    if not isinstance(cell, Real):
        return f"text among the numbers ({str(cell)!r})"
    return f"a value too large to square ({cell}; the limit is {LARGEST}, so rescale it)"


def _is_missing(cell: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers every comparison with NA.
    same = cell == cell
    return cell is None or not (isinstance(same, bool | np.bool_) and same)


def as_tables(train: Any, queries: Any, check: bool = True) -> tuple[ndarray, ndarray]:
    """Both tables as arrays. If both are DataFrames, their columns are matched by name."""
    train, queries = as_pandas(train), as_pandas(queries)
    if hasattr(train, "columns") and hasattr(queries, "columns"):
        queries = match_columns(queries, list(train.columns))
    train, queries = as_table(train, "train", check), as_table(queries, "queries")
    if train.shape[1] != queries.shape[1]:
        raise ValueError(f"train has {train.shape[1]} columns but queries has {queries.shape[1]}")
    return train, queries


def as_searchable(train: Any, queries: Any) -> tuple[ndarray, ndarray]:
    """`as_tables`, for a `train` that goes straight to an index."""
    return as_tables(train, queries, check=not is_checked_by_index(train))


def is_checked_by_index(train: Any) -> bool:
    """Reading a large array twice would double the time of a few queries."""
    is_floats = type(train) is ndarray and train.dtype.kind == "f" and train.ndim == 2
    return is_floats and train.size >= UNCACHED_CELLS


def match_columns(queries: Any, names: list[Any]) -> Any:
    given = list(queries.columns)
    if given == names:
        return queries
    if set(given) != set(names):
        raise ValueError(
            f"the queries' columns differ from the training columns: missing "
            f"{[name for name in names if name not in given]}, "
            f"extra {[name for name in given if name not in names]}"
        )
    if len(set(names)) < max(len(names), len(given)):
        raise ValueError("columns with repeated names cannot be matched by name; rename them")
    return queries[names]


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def choose(choice: Any, known: Mapping[str, Any], name: str) -> Any:
    """One of `known` by its name, or the caller's own function."""
    if callable(choice):
        return choice
    if not isinstance(choice, str) or choice not in known:
        raise ValueError(
            f"there is no {name} {choice!r}; choose from {', '.join(known)}, or give a function"
        )
    return known[choice]


def as_k(k: Any, rows: int) -> int:
    if as_count(k, "k") > rows:
        raise ValueError(f"k is {k}, but there are only {rows} training rows")
    return int(k)


def as_targets(targets: Any, rows: int | None = None, name: str = "targets") -> ndarray:
    """One label or number a row, none of them missing."""
    values = np.asarray(targets)
    # NumPy turns a list such as ["a", nan] into text, which would hide the gap.
    if values.dtype.kind == "U" and isinstance(targets, list | tuple):
        values = values if set(map(type, targets)) == {str} else np.array(targets, dtype=object)
    if values.ndim != 1 or len(values) == 0:
        raise ValueError(f"{name} must be 1-D and not empty, but its shape is {values.shape}")
    if rows is not None and len(values) != rows:
        raise ValueError(f"there are {rows} rows but {len(values)} {name}")
    if _has_gaps(values):
        row = next(row for row, value in enumerate(values) if _is_missing(value))
        raise ValueError(f"{name} has a missing label in row {row}")
    return values


def _has_gaps(values: ndarray) -> bool:
    if values.dtype == object:
        return any(map(_is_missing, set(values)))
    return values.dtype.kind not in "iubUS" and bool((values != values).any())


def as_numbers(targets: ndarray) -> ndarray:
    return as_table(targets[:, None], "a numeric target")[:, 0]


def encode(labels: ndarray) -> tuple[ndarray, ndarray]:
    """Return (sorted classes, codes), such that `classes[codes]` equals `labels`."""
    labels = np.asarray(labels)
    if labels.dtype == np.intp and labels.min() >= 0 and labels.max() <= labels.size + 100:
        used = np.bincount(labels.ravel()) > 0  # counting is quicker than sorting
        return np.flatnonzero(used), labels if used.all() else (used.cumsum() - 1)[labels]
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    distinct = set(labels.flat)
    try:
        ordered = sorted(distinct)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in distinct})
        raise ValueError(f"the labels mix types that cannot be sorted: {kinds}") from None
    code_of = {label: code for code, label in enumerate(ordered)}
    codes = np.fromiter(map(code_of.__getitem__, labels.flat), np.intp, labels.size)
    return np.fromiter(ordered, object), codes.reshape(labels.shape)


def codes_of(answers: Any, classes: ndarray, count: int) -> ndarray:
    """An algorithm's labels, checked, as their places among the classes."""
    answers = as_targets(answers, count, "predictions")
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([code_of[answer] for answer in answers.tolist()])
    except KeyError as unknown:
        raise ValueError(f"an algorithm predicted {unknown}, which is not a class") from None


def like(targets: Any, predictions: ndarray) -> Any:
    """Categorical targets get categorical predictions, if those are labels."""
    categories = getattr(getattr(targets, "dtype", None), "categories", None)
    if categories is None or predictions.ndim != 1:
        return predictions
    if predictions.dtype == np.asarray(categories).dtype and set(predictions) <= set(categories):
        return sys.modules["pandas"].Categorical(predictions, dtype=targets.dtype)
    return predictions


def check_distances(
    train: ndarray, queries: ndarray, squared: ndarray, rows: ndarray | None = None
) -> None:
    """Refuse distances that overflow, and rows so close that they would pass for exact matches.

    The arguments may be stacks. Without `rows`, `squared` covers every training row in order.
    """
    if squared.max() == np.inf:
        raise ValueError("a squared distance is infinite; rescale the columns")
    if squared.min() >= SMALLEST_SQUARE:
        return
    close = np.flatnonzero(squared < SMALLEST_SQUARE)
    columns = train.shape[-1]
    count, width = squared.shape[-2:]
    step = 1 + 2**20 // columns  # pairs at a time, to bound memory
    for start in range(0, len(close), step):
        pairs = close[start : start + step]
        query, row = np.divmod(pairs, width)
        if rows is not None:
            row = rows.take(pairs) + query // count * train.shape[-2]
        gaps = train.reshape(-1, columns).take(row, 0) - queries.reshape(-1, columns).take(query, 0)
        if not gaps.any():
            continue
        # Rows that plainly differ may well be at distance zero, as parallel ones are under cosine.
        widest = np.abs(gaps).max(axis=1)
        if squared.take(pairs).any() or ((widest > 0) & (widest < SMALLEST_SQUARE**0.5)).any():
            raise ValueError(
                "a query and a training row differ by less than 1e-145, which is too small to "
                "square in float64; rescale or round the columns"
            )
