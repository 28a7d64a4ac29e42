"""A file of rows to predict: every row and cell is kept as given."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from knn_study.tables import cells
from knn_study.tables.columns import tidy
from knn_study.tables.conform import conform, find_places, row_count
from knn_study.tables.identifiers import FEWEST_SUBJECTS
from knn_study.tables.schema import Note, Schema, Source
from knn_study.tables.sheet import Options, Sheet, naming, read_as_given


class NewRows(NamedTuple):
    given: pd.DataFrame  # every row and cell as in the file
    table: pd.DataFrame  # the same, with the training columns read; its attrs hold the notes
    decimal: str | None


def read_new_rows(
    path: str | Path, like: pd.DataFrame, *, accept: Collection[str] = (), **options: Any
) -> pd.DataFrame:
    """Read rows to predict, by the rules that `read_table` chose for the table `like`.

    Every row is kept, in order. Columns are matched by name; others, such as IDs, stay as text.
    A column that plainly does not fit is refused, unless `accept` names it. `attrs["notes"]`
    lists what was new. `options` are `read_table`'s header, separator, decimal, encoding and sheet.
    """
    return read_rows(path, schema_of(like), accept=accept, **options).table


def check_early(path: str | Path, like: pd.DataFrame, **options: Any) -> None:
    """Refuse a bad file before the long wait, when any large category may yet name subjects."""
    schema = schema_of(like)
    large = [column.name for column in schema.columns if len(column.levels) >= FEWEST_SUBJECTS]
    read_rows(path, schema, large, **options)


def schema_of(like: pd.DataFrame) -> Schema:
    """The columns that a prediction needs. Those that `read_table` never saw go by their types."""
    known = Schema.on(like)
    like = like.drop(columns=[known.source.groups], errors="ignore")
    seen = known.kinds
    unseen = (name for name in like.columns if name not in seen)
    numbers = {name: "number" for name in unseen if like[name].dtype == float}
    return tidy(like, numbers)[1]


def read_rows(
    path: str | Path,
    schema: Schema,
    subjects: Collection[Any] = (),
    accept: Collection[str] = (),
    **options: Any,
) -> NewRows:
    """`subjects` are columns whose values may well be all new."""
    source = schema.source
    names = [column.name for column in schema.columns]
    accept = [accept] if isinstance(accept, str) else accept
    accepted = {cells.fold(name) for name in [*accept, *subjects]}
    settled = {"header": None if source.has_header else False, **dict(source.options), **options}
    with naming(path):
        known = {cells.fold(name) for name in names}
        sheet = read_as_given(path, Options(**settled), known, (source.separator, source.decimal))
        given = _named(sheet, source, names)
        read, misfits, notes = conform(given, schema, sheet.decimal, sheet.units)
        for name, misfit in misfits.items():
            if cells.fold(name) not in accepted:
                raise ValueError(
                    f"{misfit.text} Correct it, or name it in accept= (--accept) to go on"
                )
    if empty := int(read.isna().all(axis=1).sum()):
        notes.append(Note(f"There is nothing to predict from in {row_count(empty)}, left blank."))
    replaced = {
        given.columns[place]: name for name, place in find_places(list(given), names).items()
    }
    table = pd.DataFrame(
        {
            replaced.get(name, name): read[replaced[name]] if name in replaced else given[name]
            for name in given
        }
    )
    notes = [*(Note(f"In the new rows: {text}") for text in sheet.notes), *misfits.values(), *notes]
    Schema(notes=tuple(notes)).attach(table)
    return NewRows(given, table, sheet.decimal)


def _named(sheet: Sheet, source: Source, names: list[Any]) -> pd.DataFrame:
    """Without a header, the columns are the training file's, with or without its target."""
    if sheet.has_header:
        return sheet.table
    everything = list(source.names or names)
    layouts = [everything, [name for name in everything if name != source.target]]
    fitting = [layout for layout in layouts if len(layout) == sheet.table.shape[1]]
    if source.has_header or not fitting:
        raise ValueError(f"the new rows need a header, or exactly the columns {layouts[1]}")
    return sheet.table.set_axis(fitting[0], axis=1)
