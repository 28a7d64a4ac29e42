"""Read a user's table. docs/your-data.md lists the rules."""

from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types

from knn_study.tables import cells
from knn_study.tables.columns import (
    distinct_text,
    find_column,
    labelled_rows,
    merge_spellings,
    read_as,
    read_column,
    tidy,
)
from knn_study.tables.schema import Note, Schema, Source
from knn_study.tables.sheet import read_sheet

_SHARED_OPTIONS = ("separator", "decimal", "encoding")  # new rows come from the same source


def read_table(
    path: str | Path,
    target: str | int | None = None,
    *,
    columns: dict[Any, str] | None = None,
    groups: str | int | None = None,
    **options: Any,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV, text or xlsx file as (X, y). `X.attrs["notes"]` lists the choices made.

    Parameters
    ----------
    target
        The column to predict: a name, or a position from 0. By default the last.
    columns
        Overrules what a column is: "number", "category", "date", "day-first", "month-first" or
        "ignore". It may name the target.
    groups
        A column to keep in X although it is an ID, for passing on as `groups=`.
    header, separator, decimal, encoding, sheet
        Settle what the file leaves open.
    """
    columns = columns or {}
    named = {cells.fold(name) for name, kind in columns.items() if kind == "category"}
    sheet = read_sheet(
        path, as_text=lambda place, name: bool(named & {cells.fold(name), str(place)}), **options
    )
    table = sheet.table
    names = list(table.columns)
    if len(names) < 2:
        raise ValueError(
            "the table has only one column; if that is wrong, give separator= (--separator)"
        )
    target_name = find_column(-1 if target is None else target, names)
    kinds = {find_column(name, names): kind for name, kind in columns.items()}
    group_name = None if groups is None else find_column(groups, names)
    if group_name is not None:
        kinds[group_name] = "category"
    target_kind = kinds.pop(target_name, None)
    y, target_notes = _read_target(table[target_name], target_kind, sheet.decimal)
    X, schema = tidy(table.drop(columns=target_name).loc[y.index], kinds, sheet.decimal)
    source = Source(
        names=tuple(names),
        has_header=sheet.has_header,
        target=target_name,
        numeric_target=target_kind == "number",
        groups=group_name,
        options=tuple((name, options.get(name)) for name in _SHARED_OPTIONS),
    )
    schema = Schema(schema.columns, (*map(Note, sheet.notes), *target_notes, *schema.notes), source)
    X, y = X.reset_index(drop=True), y.reset_index(drop=True)
    schema.attach(X)
    schema.attach(y)
    return X, y


def _read_target(
    column: pd.Series, kind: str | None, decimal: str | None
) -> tuple[pd.Series, list[Note]]:
    name = column.name
    notes = []
    if kind not in (None, "number", "category"):
        raise ValueError(f"the target {name!r} can be 'number' or 'category', not {kind!r}")
    if types.is_any_real_numeric_dtype(column) and kind != "category":
        y = column
    else:
        codes, text, counts = distinct_text(column)
        numeric = cells.number_like(text.str.replace("−", "-"))
        # Grades such as 1, 2 and 3+ are classes. One stray word among measurements is a slip.
        slips = counts[~numeric].sum() <= max(1, counts.sum() / 100)
        mostly = 2 * counts[numeric].sum() > counts.sum() and (slips or numeric.sum() > 20)
        if kind == "number" or (kind is None and mostly):
            y = read_column(column, "number", decimal).values
        else:
            merged, note = merge_spellings(text, counts)
            padded = column.dropna().astype(str).drop_duplicates()
            if padded.str.strip().duplicated().any():
                notes.append(
                    Note("Labels that differ only in the spaces around them are one class.")
                )
            if note:
                notes.append(Note(f"The target {name!r} {note}."))
            y = pd.Series(merged.array.take(codes, allow_fill=True), column.index, name=name)
    y = y[labelled_rows(y, notes)]
    if y.dtype.kind == "f" and (y == y.round()).all() and y.abs().max() < 2**53:
        y = y.astype(int)
    return y, notes


def read_new_rows(path: str | Path, like: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Read rows to predict, by the rules that `read_table` chose for the table `like`.

    Columns are matched by name. Other columns, such as IDs, are kept as text.
    """
    schema = Schema.on(like)
    source = schema.source
    kinds = {str(name): schema.kinds.get(name) or _kind_of(like[name]) for name in like.columns}
    kinds.pop(source.groups or "", None)
    numbers = {cells.fold(name) for name, kind in kinds.items() if kind == "number"}
    options = {"header": None if source.has_header else False, **dict(source.options), **options}
    sheet = read_sheet(
        path,
        known={cells.fold(name) for name in kinds},
        as_text=lambda place, name: cells.fold(name) not in numbers,
        **options,
    )
    table = sheet.table
    if not sheet.has_header:
        everything = list(source.names or kinds)
        layouts = [everything, [name for name in everything if name != source.target]]
        fitting = [names for names in layouts if len(names) == table.shape[1]]
        if source.has_header or not fitting:
            raise ValueError(f"the new rows need a header, or exactly the columns {layouts[1]}")
        table.columns = fitting[0]
    for name, kind in kinds.items():
        try:
            found = find_column(name, list(table.columns), by_position=False)
        except ValueError as error:
            raise ValueError(f"in the new rows, {error}") from None
        table[found] = read_as(table[found], kind, sheet.decimal)
        table = table.rename(columns={found: name})
    return table


def _kind_of(column: pd.Series) -> str:
    if types.is_datetime64_any_dtype(column):
        return "date"
    return "number" if types.is_any_real_numeric_dtype(column) else "category"
