"""Read a user's table. docs/your-data.md lists the rules."""

from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types

from knn_study import cells
from knn_study.columns import distinct_text, find_column, merge_spellings, read_column, tidy
from knn_study.sheet import read_sheet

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
    table = read_sheet(
        path, as_text=lambda place, name: bool(named & {cells.fold(name), str(place)}), **options
    )
    names, decimal = list(table.columns), table.attrs["decimal"]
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
    y, notes = _read_target(table[target_name], target_kind, decimal)
    features = table.drop(columns=target_name).loc[y.index]
    features.attrs = {"notes": table.attrs["notes"] + notes}
    X = tidy(features, kinds, decimal).reset_index(drop=True)
    X.attrs["file"] = {
        "columns": names,
        "target": target_name,
        **table.attrs,
        "groups": group_name,
    }
    X.attrs["file"]["options"] = {name: options.get(name) for name in _SHARED_OPTIONS}
    y = y.reset_index(drop=True)
    y.attrs = {"measure": "mae"} if target_kind == "number" else {}
    return X, y


def _read_target(
    column: pd.Series, kind: str | None, decimal: str | None
) -> tuple[pd.Series, list[str]]:
    name, notes = column.name, []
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
                notes.append("Labels that differ only in the spaces around them are one class.")
            notes += [f"The target {name!r} {note}."] * bool(note)
            y = pd.Series(merged.array.take(codes, allow_fill=True), column.index, name=name)
    if y.isna().all():
        raise ValueError(f"the target column {name!r} is empty")
    if gaps := int(y.isna().sum()):
        notes.append(f"Rows with no label ({gaps:,}) are left out.")
    y = y.dropna()
    if y.dtype.kind == "f" and (y == y.round()).all() and y.abs().max() < 2**53:
        y = y.astype(int)
    return y, notes


def read_new_rows(path: str | Path, like: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Read rows to predict, by the rules that `read_table` chose for the table `like`.

    Columns are matched by name. Other columns, such as IDs, are kept as text.
    """
    source = like.attrs.get("file", {})
    kinds = {str(name): like.attrs.get("kinds", {}).get(name) for name in like.columns}
    kinds.pop(source.get("groups"), None)
    numbers = {cells.fold(name) for name, kind in kinds.items() if kind == "number"}
    header = None if source.get("named", True) else False
    options = {"header": header, **source.get("options", {}), **options}
    table = read_sheet(
        path,
        known={cells.fold(name) for name in kinds},
        as_text=lambda place, name: cells.fold(name) not in numbers,
        **options,
    )
    if not table.attrs["named"]:
        everything = source.get("columns", list(kinds))
        layouts = [everything, [name for name in everything if name != source.get("target")]]
        fitting = [names for names in layouts if len(names) == table.shape[1]]
        if source.get("named", True) or not fitting:
            raise ValueError(f"the new rows need a header, or exactly the columns {layouts[1]}")
        table.columns = fitting[0]
    for name, kind in kinds.items():
        try:
            found = find_column(name, list(table.columns), by_position=False)
        except ValueError as error:
            raise ValueError(f"in the new rows, {error}") from None
        column = read_column(table[found], kind or "number", table.attrs["decimal"])
        if column.kind == "ignore":
            raise ValueError(
                f"in the new rows, column {name!r} has ambiguous dates; write them as 2024-12-31"
            )
        table[found] = column.values
        table = table.rename(columns={found: name})
    return table
