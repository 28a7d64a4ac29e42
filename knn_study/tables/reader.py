"""Read a user's table. docs/your-data.md lists the rules."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from knn_study.tables.columns import KINDS, asked_kinds, find_column, tidy
from knn_study.tables.labels import could_be_classes, read_labels
from knn_study.tables.schema import Note, Schema, Source
from knn_study.tables.sheet import Options, naming, read_sheet

_SHARED_OPTIONS = ("separator", "decimal", "encoding")  # new rows come from the same source


def read_table(
    path: str | Path,
    target: str | int | None = None,
    *,
    columns: dict[Any, str] | None = None,
    groups: str | int | None = None,
    missing: Collection[str] | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, text, xlsx, ARFF, Parquet or Stata file as (X, y). It may be compressed.

    `X.attrs["notes"]` lists the choices.

    Parameters
    ----------
    target
        The column to predict: a name, or a position from 0. By default the last.
    columns
        Overrules what a column is: "number", "category", "text", "date", "day-first",
        "month-first" or "ignore". It may name the target.
    groups
        A column to keep in X although it is an ID, for passing on as `groups=`.
    missing
        The cells that mark a gap, in place of the usual ones. An empty cell always does.
    header, separator, decimal, encoding, sheet
        Settle what the file leaves open.
    """
    X, y = read_numbered(path, target, columns, groups, missing, **options)
    return _with_schema(X.reset_index(drop=True), y.reset_index(drop=True), Schema.on(X))


def read_numbered(
    path: str | Path,
    target: str | int | None,
    columns: dict[Any, str] | None,
    groups: str | int | None,
    missing: Collection[str] | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """`read_table`, indexed by the file's own row numbers."""
    if missing is not None:
        missing = (missing,) if isinstance(missing, str) else tuple(map(str, missing))

    def roles(names: list[str]) -> tuple[str, str | None, dict[str, str]]:
        if len(names) < 2:
            raise ValueError(
                "the table has only one column; if that is wrong, give separator= (--separator)"
            )
        kinds = asked_kinds(columns, names)
        group = None if groups is None else find_column(groups, names)
        if group is not None:
            kinds[group] = "category"
        return find_column(-1 if target is None else target, names), group, kinds

    def spelled(first_cells: dict[str, list[str]]) -> list[str]:
        label, _, kinds = roles(list(first_cells))
        categories = [name for name, kind in kinds.items() if KINDS[kind] == "category"]
        return [*categories, label] if could_be_classes(first_cells[label]) else categories

    with naming(path):
        sheet = read_sheet(path, Options(**options), spelled, missing)
        table = sheet.table
        label, group, kinds = roles(list(table.columns))
        source = Source(
            names=tuple(table.columns),
            rows=len(table),
            has_header=sheet.has_header,
            separator=sheet.separator,
            decimal=sheet.decimal,
            missing=missing,
            target=label,
            target_is_default=target is None,
            target_kind=kinds.pop(label, None),
            groups=group,
            options=tuple((name, options.get(name)) for name in _SHARED_OPTIONS),
        )
        notes = [Note(text) for text in sheet.notes]
        y = read_labels(table[label], source, notes)
        features = table.drop(columns=label)
        features = (
            features if len(y) == len(table) else features.take(table.index.searchsorted(y.index))
        )
        Schema((), tuple(notes), source).attach(features)
        X, schema = tidy(features, kinds, y)
    described = (c._replace(unit=c.unit or sheet.units.get(c.name, "")) for c in schema.columns)
    return _with_schema(X, y, schema._replace(columns=tuple(described)))


def _with_schema(X: pd.DataFrame, y: pd.Series, schema: Schema) -> tuple[pd.DataFrame, pd.Series]:
    schema = schema._replace(id_rows=tuple(X.index.tolist()) if schema.ids else ())
    schema.attach(X)
    schema.attach(y)
    return X, y
