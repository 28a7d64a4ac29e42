"""From a file of any kind to named columns, indexed by the file's own row numbers."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from knn_study.tables import cells, gaps, workbook
from knn_study.tables.header import Layout, Row, find_layout
from knn_study.tables.limits import check_size
from knn_study.tables.text import TextFile, decode

_TOTAL = r"(?:grand )?(?:totals?|sum|mean|average):?"


class Sheet(NamedTuple):
    table: pd.DataFrame
    notes: list[str]
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None  # the mark, if it is known
    units: dict[str, str] = {}  # from a row under the header  # noqa: RUF012


class Options(NamedTuple):
    """What settles the things that a file leaves open."""

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None


def read_sheet(
    path: str | Path,
    options: Options,
    as_text: Callable[[list[str]], Collection[str]],
    missing: gaps.Missing,
) -> Sheet:
    """A training table. `as_text` picks, from the names, the columns whose spelling matters."""
    notes: list[str] = []
    file = _open(path, options, notes, "sheet= (--sheet)")
    if isinstance(file, pd.DataFrame):
        return Sheet(file, notes)
    layout = find_layout(file.sample, options.header)
    decimal = options.decimal or _decimal_mark(file.written, layout, file.separator)
    body = pd.DataFrame(zip_longest(*file.sample[layout.first :])).T.replace("", None)
    words = gaps.WORDS if missing is None else ["", *missing]
    names = _names(body, layout, [])
    while True:  # twice only if a column without a name starts below the sample
        spelled = as_text(list(names.values()))
        numeric = {
            p for p, name in names.items() if name not in spelled and _is_numeric(body.get(p))
        }
        table = _without_footer(
            _without_empty_rows(file.columns(layout, decimal, numeric, words)), notes
        )
        guessed, names = names, _names(table, layout, notes)
        if list(names) == list(guessed):
            return _finished(table, names, layout, notes, file.separator, decimal)


def read_as_given(
    path: str | Path, options: Options, known: Collection[str], like: tuple[str | None, str | None]
) -> Sheet:
    """New rows: every one of them, with every cell as text.

    `known` are the expected names, folded, and `like` the training file's separator and decimal.
    """
    notes: list[str] = []
    file = _open(path, options, notes, "sheet= (--new-sheet)")
    if isinstance(file, pd.DataFrame):
        return Sheet(file, notes)
    layout = find_layout(file.sample, options.header, known)
    usual = like[1] if like[0] == file.separator else None
    wanted = [p for p, name in enumerate(layout.names or []) if cells.fold(name) in known]
    decimal = options.decimal or _decimal_mark(file.written, layout, file.separator, usual, wanted)
    table = file.columns(layout, decimal, (), ())
    empty = table.iloc[:, 1:].isna().all(axis=1) & (table[0].fillna("").str.strip() == "")
    if empty.any():
        # A blank line is no row, unless rows have only one cell. Trailing ones never are.
        inside = (~empty)[::-1].cummax()[::-1] & (table.shape[1] == 1)
        table = table[~(table.index.isin(file.blank_lines()) & ~inside)]
    if table.empty:
        raise ValueError("the file has a header but no rows")
    return _finished(table, _names(table, layout, notes), layout, notes, file.separator, decimal)


def _open(
    path: str | Path, options: Options, notes: list[str], sheet_option: str
) -> TextFile | workbook.Workbook | pd.DataFrame:
    """A format that declares its columns gives a frame at once."""
    path = Path(path).expanduser()
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {options.decimal!r}")
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    check_size(path.stat().st_size, "bytes")
    suffix = path.suffix.lower()
    if suffix in workbook.SUFFIXES:
        return workbook.Workbook(path, options.sheet, notes, sheet_option)
    if suffix in (".parquet", ".pq"):
        table = _parquet(path)
    elif suffix == ".arff":
        table = _arff(decode(path, options.encoding, notes))
    else:
        return TextFile(decode(path, options.encoding, notes), options.separator)
    if table.empty:
        raise ValueError("the file has no rows")
    return table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1))


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet, types

    with parquet.ParquetFile(path) as file:
        check_size(file.metadata.num_columns, "columns")
        check_size(file.metadata.num_rows * file.metadata.num_columns, "cells")
        if nested := [field.name for field in file.schema_arrow if types.is_nested(field.type)]:
            raise ValueError(f"column {nested[0]!r} holds lists or records; flatten or remove it")
        table = file.read().to_pandas()
    return table.reset_index() if any(table.index.names) else table


def _arff(text: str) -> pd.DataFrame:
    import arff

    attributes = len(re.findall(r"(?im)^\s*@attribute", text))
    check_size(attributes, "columns")
    check_size(attributes * text.count("\n"), "cells")
    try:
        found = arff.loads(text)
    except arff.ArffException as error:
        raise ValueError(f"the file is not readable as ARFF: {error}") from None
    table = pd.DataFrame(found["data"], columns=[name for name, _ in found["attributes"]])
    return table.astype(
        {name: "category" for name, kind in found["attributes"] if isinstance(kind, list)}
    )


def _is_numeric(sample: pd.Series | None) -> bool:
    """Whether a column starts with a number, so is worth trying to parse as numbers."""
    first = [] if sample is None else sample.tolist()[:20]
    return any(isinstance(cell, str) and cells.is_number(cell) for cell in first)


def _decimal_mark(
    sample: list[Row],
    layout: Layout,
    separator: str | None,
    usual: str | None = None,
    places: Collection[int] = (),
) -> str | None:
    """The mark that the sample proves, or else `usual`. `places` limits the columns that count."""
    body = [
        {place: cell for place, cell in enumerate(row[:200]) if not places or place in places}
        for row in sample[layout.first :]
    ]
    marked = {cell for row in body for cell in row.values() if "." in cell or "," in cell}
    marks = cells.decimal_marks(pd.Series(list(marked), dtype=object))
    if marks == {","} or (usual and not marks):
        return "," if marks else usual
    if marks or separator == ",":
        return None  # each column speaks for itself
    whole = {place for row in body for place, cell in row.items() if cell.isdigit()}
    for number, row in enumerate(body, layout.first + 1):
        for place, cell in row.items():
            if "." in cell and cells.is_number(cell) and (separator == ";" or place in whole):
                name = dict(enumerate(layout.names or [])).get(place, f"column {place}")
                raise ValueError(
                    f"row {number}, column {name!r}: {cell!r} could hold a decimal point or a "
                    "thousands mark; give decimal='.' or decimal=',' (--decimal)"
                )
    return None


def _without_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    empty = table.isna().all(axis=1)
    table = table[~empty] if empty.any() else table
    if table.empty:
        raise ValueError("the file has a header but no rows")
    return table


def _without_footer(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    typical = table.iloc[:100].notna().sum(axis=1).median()
    while len(table) > 3:
        last = {place: cell for place, cell in table.iloc[-1].dropna().items() if str(cell).strip()}
        words = {p: x for p, x in last.items() if isinstance(x, str) and not cells.is_number(x)}
        new = [word.strip() for place, word in words.items() if (table[place] == word).sum() == 1]
        footnote = 0 < len(last) == len(new) <= typical / 2 and " " in new[0]
        if not (footnote or any(re.fullmatch(_TOTAL, cells.fold(word)) for word in new)):
            break
        notes.append(
            f"Row {table.index[-1]} is left out as a {'footnote' if footnote else 'total'}."
        )
        table = table.iloc[:-1]
    return table


def _names(table: pd.DataFrame, layout: Layout, notes: list[str]) -> dict[int, str]:
    """A name for each place that has a heading or any cell."""
    given = dict(enumerate(layout.names or []))
    occupied = set(table.columns[table.notna().any()])
    used = sorted(occupied | {place for place, name in given.items() if name})
    check_size(len(used), "columns")
    places: dict[str, int] = {}
    for position, place in enumerate(used):
        name = " ".join(given.get(place, "").split())
        if not name:
            row_names = layout.names and position == 0 and table[place].is_unique
            name = "row names" if row_names else f"column {position}"
        if name in places:
            notes.append(f"A second column named {name!r} is called '{name} ({position})'.")
            name = f"{name} ({position})"
        places[name] = place
    return {place: name for name, place in places.items()}


def _finished(
    table: pd.DataFrame,
    names: dict[int, str],
    layout: Layout,
    notes: list[str],
    separator: str | None,
    decimal: str | None,
) -> Sheet:
    if layout.skipped:
        notes.append(f"The lines above the table ({layout.skipped}) are taken as a title.")
    if layout.names is None:
        notes.append("There is no header, so the columns are numbered from 0.")
    if layout.units:
        notes.append("The row under the header is taken as units.")
    units = {
        names[p]: unit.strip("[]()") for p, unit in enumerate(layout.units or []) if p in names
    }
    table = table.reindex(columns=list(names)).set_axis(list(names.values()), axis=1)
    return Sheet(
        table, list(dict.fromkeys(notes)), layout.names is not None, separator, decimal, units
    )
