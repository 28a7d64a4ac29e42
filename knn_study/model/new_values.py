"""Rows for a model, matched to its columns: by name in a DataFrame, and by place in an array."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from knn_inputs import as_pandas, as_table
from knn_study.model.column_encoders import Number
from knn_study.model.dataset import Dataset
from knn_study.model.rows import Rows, rows_of
from knn_study.tables.columns import find_column, listed
from knn_study.tables.conform import conform
from knn_study.tables.schema import Schema, TableNote

# Every column of a table in order, with its kind, "ignore", or None to find its kind as usual.
Columns = Mapping[Any, str | None]


def columns_of(X: Any, data: Dataset, asked: Mapping[Any, Any]) -> dict[Any, str | None] | None:
    """What it takes to use X's columns just as `data` does, and no others."""
    if not data.schema.columns:
        return None
    kinds: dict[Any, str | None] = {**dict.fromkeys(X.columns, "ignore"), **data.schema.kinds}
    asked = {find_column(name, list(X.columns)): kind for name, kind in asked.items()}
    for name, kind in kinds.items():
        # Giving text a kind would keep its spellings apart.
        if kind == "category" and not asked.get(name) and X[name].dtype != "category":
            kinds[name] = None
    return kinds


def as_rows(X: Any) -> Any:
    """A DataFrame, or an array that has passed scikit-learn's checks."""
    X = as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return X
    dtype = object if isinstance(X, list | tuple) else None  # or numbers would become text
    return check_array(X, dtype=dtype, ensure_all_finite=False)


def _names_for(width: int, columns: Columns) -> list[Any] | None:
    """Rows without names hold every column, or else those in use."""
    used = [name for name, kind in columns.items() if kind != "ignore"]
    return next((names for names in (list(columns), used) if len(names) == width), None)


def training_table(X: Any, columns: Columns | None) -> tuple[Any, dict[Any, str] | None]:
    """Return (the table to fit, its columns' kinds), so that no ignored column comes back."""
    given = list(getattr(X, "columns", []))
    if columns and not set(given) & set(columns):
        if names := _names_for(X.shape[1], columns):
            X, given = pd.DataFrame(np.asarray(X), columns=names).infer_objects(), names
        else:
            text = f"X has {X.shape[1]} columns and none of the model's names, so all are used."
            warnings.warn(text, TableNote, stacklevel=3)
            columns = None
    if not columns:
        return X, None
    if others := [name for name in given if name not in columns]:
        text = f"The model's columns= does not name {listed(others, 6)}, so they are left out."
        warnings.warn(text, TableNote, stacklevel=3)
    return X, {name: kind for name in given if (kind := columns.get(name, "ignore"))}


def new_values(rows: Any, data: Dataset, columns: Columns | None, model: str) -> Rows:
    """Other rows, coded like `data.values`. `model` is a name for the messages."""
    schema = data.schema
    if not (schema.columns and isinstance(rows, pd.DataFrame)):
        columns = columns or dict.fromkeys(data.names)
        names = _names_for(rows.shape[1], columns)
        if names is None:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {model} is expecting {len(columns)} "
                "features as input"
            )
        rows = np.asarray(rows)
        holds_numbers = rows.dtype.kind in "fiub" or not schema.columns
        if holds_numbers and all(issubclass(kind, Number) for kind in data.kinds):
            places = pd.Index(names, tupleize_cols=False).get_indexer(data.names)
            return Rows(as_table(rows[:, places], "X", missing_allowed=True), {})
        rows = pd.DataFrame(rows, columns=names).infer_objects()
    table, misfits, remarks = conform(rows, schema, schema.source.decimal)
    for note in [*misfits.values(), *remarks]:
        if note.warns and note not in Schema.on(rows).notes:
            warnings.warn(note.text, TableNote, stacklevel=4)
    return rows_of(table, schema)
