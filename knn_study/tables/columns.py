"""Keep the usable columns of a real table, and a note of every choice."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_search.batches import cores, map_all
from knn_study.tables import cells
from knn_study.tables.identifiers import fingerprints, is_free_text, is_sorted_by_class, why_useless
from knn_study.tables.reading import Reading, again, read_column
from knn_study.tables.schema import Note, Schema

# Each kind that a column may be given, and how its cells are read.
KINDS = {
    "number": "number",
    "category": "category",
    "text": "category",
    "date": "date",
    "day-first": "day-first",
    "month-first": "month-first",
    "ignore": "ignore",
}
REPEATS = 0.1  # of the rows; an ID that repeats less often names no subjects
THREADED_ROWS = 50_000  # from here on, the columns are read side by side


def tidy(
    table: pd.DataFrame, kinds: Mapping[Any, str] | None = None, labels: Any = None
) -> tuple[pd.DataFrame, Schema]:
    """Keep the usable columns, as floats, categories or dates, with gaps still in them.

    `kinds` overrules the choice for the columns that it names. `labels` are the rows' targets.
    """
    if not table.columns.is_unique:
        raise ValueError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}")
    before = Schema.on(table)
    earlier = {column.name: column for column in before.columns}
    asked = asked_kinds(kinds, list(table.columns))
    if table.shape[1] == 1 and types.is_any_real_numeric_dtype(table.iloc[:, 0]):
        asked.setdefault(table.columns[0], "number")  # a lone column is meant, whatever it is like
    sorted_by_class = labels is not None and is_sorted_by_class(labels)
    table = pd.DataFrame(table)  # without `attrs`, which pandas would copy for each column
    repeating = set()

    def read_one(named: tuple[Any, pd.Series]) -> Reading:
        name, column = named
        given, known = asked.get(name), earlier.get(name)
        kind = KINDS.get(given or "")
        read = again(column, known) if known and kind in (None, known.kind) else None
        if read is None:
            read = read_column(column, kind, before.source.decimal, before.source.missing)
            if not given and (reason := _why_useless(read, sorted_by_class)):
                if read.column.kind != "category" or not is_free_text(name, read.values):
                    if pd.Series(read.values).dropna().duplicated().sum() > REPEATS * len(column):
                        repeating.add(name)
                    return Reading.left_out(name, f": {reason}")
                given, kind = "text", KINDS["text"]
                read = read_column(column, kind, before.source.decimal, before.source.missing)
                read = read._replace(notes=("is read as free text",))
        if given:
            encoded_as = given if given != kind else ""
            read = read._replace(column=read.column._replace(encoded_as=encoded_as))
        return read

    kept, columns, notes = {}, [], list(before.notes)
    threads = cores() if len(table) >= THREADED_ROWS else 1
    # Text takes longest, so it goes first.
    jobs = sorted(table.items(), key=lambda named: types.is_numeric_dtype(named[1]))
    readings = dict(zip((name for name, _ in jobs), map_all(read_one, jobs, threads)))
    for name in table.columns:
        read = readings[name]
        is_used = read.column.kind != "ignore"
        is_lost = not is_used and asked.get(name) != "ignore"
        notes += [Note(f"Column {name!r} {note}.", is_lost) for note in read.notes]
        if is_used:
            kept[name] = read.values
            columns.append(read.column)
    if not kept:
        causes = " ".join(note.text for note in notes)
        raise ValueError(f"no column is left to measure distance by. {causes}")
    ids = {name: column for name, column in table.items() if name in repeating}
    ids |= {name: level for name, level in index_levels(table).items() if _may_be_id(level)}
    prints = _earlier_ids(before, table.index) | {n: fingerprints(own) for n, own in ids.items()}
    listed_ids = tuple((name, tuple(own.tolist())) for name, own in prints.items())
    schema = Schema(tuple(columns), tuple(dict.fromkeys(notes)), before.source, listed_ids)
    return pd.DataFrame(kept, index=table.index), schema


def index_levels(table: Any) -> dict[Any, pd.Series]:
    """The levels of a DataFrame's index that say something, and that no column repeats."""
    if not isinstance(table, pd.DataFrame):
        return {}
    levels = {}
    for place, name in enumerate(table.index.names):
        level = table.index.get_level_values(place)
        if name is not None or isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            name = "index" if name is None else name
            levels[name] = pd.Series(level, name=name)
    return {name: level for name, level in levels.items() if name not in list(table.columns)}


def _may_be_id(level: pd.Series) -> bool:
    is_time = level.dtype.kind == "M" or isinstance(level.dtype, pd.PeriodDtype)
    return not (is_time or level.is_unique)


def _earlier_ids(before: Schema, index: pd.Index) -> dict[Any, ndarray]:
    """Those that `read_table` left out, for the rows that the table still has."""
    if not before.ids or index.dtype.kind not in "iu":
        return {}
    places = pd.Index(before.id_rows).get_indexer(index)
    return {name: np.append(own, np.nan)[places] for name, own in before.ids}


def asked_kinds(kinds: Mapping[Any, str] | None, names: list[Any]) -> dict[Any, str]:
    for name, kind in (kinds or {}).items():
        if kind not in KINDS:
            raise ValueError(f"column {name!r} cannot be {kind!r}; choose from {', '.join(KINDS)}")
    return {find_column(name, names): kind for name, kind in (kinds or {}).items()}


def find_column(wanted: Any, names: list[Any]) -> Any:
    """A column by its name, in any letter case, or by its position from 0."""
    if wanted in names:
        return wanted
    alike = [name for name in names if cells.fold(name) == cells.fold(wanted)]
    if not isinstance(wanted, int) and len(alike) == 1:
        return alike[0]
    if re.fullmatch(r"-?\d+", str(wanted)) and -len(names) <= int(wanted) < len(names):
        return names[int(wanted)]
    raise ValueError(f"there is no column {wanted!r}; the columns are {listed(names)}")


def listed(names: Any, most: int = 60) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")


def _why_useless(read: Reading, sorted_by_class: bool) -> str:
    name, kind = read.column.name, read.column.kind
    if kind not in ("number", "category"):
        return ""
    reason = why_useless(name, read.values, read.ordered, sorted_by_class)
    if reason and not pd.isna(read.values).all():
        reason += f". To use it, set it to {kind!r} with columns= (--column)"
    return reason
