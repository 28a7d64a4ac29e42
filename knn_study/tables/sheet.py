"""From a file of any kind to named columns, indexed by the file's own row numbers."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from knn_study.tables import arff, cells, files, gaps, typed, workbook
from knn_study.tables.header import Layout, Row, find_layout
from knn_study.tables.limits import check_size
from knn_study.tables.text import TextFile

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
    as_text: Callable[[dict[str, Row]], Collection[str]],
    missing: gaps.Missing,
) -> Sheet:
    """A training table. `as_text` picks, by their first cells, the columns to keep as text."""
    notes: list[str] = []
    file = _open(path, options, notes, as_given=False)
    if isinstance(file, pd.DataFrame):
        return Sheet(file, notes)
    layout = find_layout(file.sample, options.header)
    decimal = options.decimal or _decimal_mark(file.written, layout, file.separator)
    body = file.sample[layout.first :]
    words = gaps.WORDS if missing is None else ["", *missing]
    names = _names(pd.DataFrame(zip_longest(*body), dtype=object).T.replace("", None), layout, [])
    while True:  # twice only if a column without a name starts below the sample
        first_cells = {name: [row[p] for row in body if p < len(row)] for p, name in names.items()}
        spelled = as_text(first_cells)
        numeric = {
            p for p, name in names.items() if name not in spelled and _is_numeric(first_cells[name])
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
    file = _open(path, options, notes, as_given=True)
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
    path: str | Path, options: Options, notes: list[str], as_given: bool
) -> TextFile | workbook.Workbook | pd.DataFrame:
    """A format that declares its columns gives a frame at once."""
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {options.decimal!r}")
    suffix, raw = files.contents(Path(path).expanduser())
    if suffix in workbook.SUFFIXES:
        sheet_option = "sheet= (--new-sheet)" if as_given else "sheet= (--sheet)"
        return workbook.Workbook(raw, suffix, options.sheet, notes, sheet_option)
    if suffix in (".parquet", ".pq"):
        table = typed.read_parquet(raw, as_given)
    elif suffix == ".dta":
        table = typed.read_stata(raw)
    elif suffix == ".arff":
        table = arff.read_arff(files.as_utf8(raw, options.encoding, notes).decode(), notes)
    else:
        return TextFile(files.as_utf8(raw, options.encoding, notes), options.separator)
    if table.empty:
        raise ValueError("the file has no rows")
    table = table.set_axis([str(name) for name in table.columns], axis=1)
    if not table.columns.is_unique:
        raise ValueError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _is_numeric(first_cells: Row) -> bool:
    """Whether a column starts with a number, so is worth trying to parse as numbers."""
    return any(map(cells.is_number, first_cells[:20]))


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
    marks = cells.decimal_marks(marked)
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
    if table.iloc[:, 0].hasnans and (empty := table.isna().all(axis=1)).any():
        table = table[~empty]
    if table.empty:
        raise ValueError("the file has a header but no rows")
    return table


def _without_footer(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    typical = table.iloc[:100].notna().sum(axis=1).median()
    while len(table) > 3:
        last = {place: cell for place, cell in table.iloc[-1].dropna().items() if str(cell).strip()}
        words = {p: x for p, x in last.items() if isinstance(x, str) and not cells.is_number(x)}
        is_sparse = 0 < len(last) == len(words) <= typical / 2
        is_sentence = is_sparse and " " in next(iter(words.values())).strip()
        footnote = is_sentence and all(_is_alone(table, *cell) for cell in words.items())
        totals = [cell for cell in words.items() if re.fullmatch(_TOTAL, cells.fold(cell[1]))]
        if not (footnote or any(_is_alone(table, *cell) for cell in totals)):
            break
        notes.append(
            f"Row {table.index[-1]} is left out as a {'footnote' if footnote else 'total'}."
        )
        table = table.iloc[:-1]
    return table


def _is_alone(table: pd.DataFrame, place: int, cell: str) -> bool:
    return (table[place] == cell).sum() == 1


def _names(table: pd.DataFrame, layout: Layout, notes: list[str]) -> dict[int, str]:
    """A name for each place that has a heading or any cell."""
    given = dict(enumerate(layout.names or []))
    occupied = {place for place in table if not given.get(place) and table[place].notna().any()}
    used = sorted(occupied | {place for place, name in given.items() if name})
    check_size(len(used), "columns")
    places: dict[str, int] = {}
    for position, place in enumerate(used):
        name = " ".join(given.get(place, "").split())
        if not name:
            row_names = layout.names and position == 0 and table[place].is_unique
            name = typed.ROW_NAMES if row_names else f"column {position}"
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
    if layout.made_by:
        notes.append(f"The two rows that {layout.made_by} puts under the header are skipped.")
    if layout.units:
        notes.append("The row under the header is taken as units.")
    units = {
        names[p]: unit.strip("[]()") for p, unit in enumerate(layout.units or []) if p in names
    }
    table = table.reindex(columns=list(names)).set_axis(list(names.values()), axis=1)
    return Sheet(
        table, list(dict.fromkeys(notes)), layout.names is not None, separator, decimal, units
    )
