"""From a text file or a workbook to named columns, indexed by the file's own row numbers."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import clevercsv
import pandas as pd
import python_calamine

from knn_study.tables import cells
from knn_study.tables.header import Layout, Row, extent, filled, find_layout, usual

MOST_BYTES = 1_000_000_000  # of text; a workbook counts as its unpacked size
MOST_CELLS = 50_000_000
MOST_COLUMNS = 10_000
SAMPLE_ROWS = 500
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TOTAL = r"(?:grand )?(?:totals?|sum|mean|average):?"


class Sheet(NamedTuple):
    table: pd.DataFrame
    notes: list[str]
    decimal: str | None  # the mark, if it is known
    has_header: bool


def read_sheet(
    path: str | Path,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    known: Collection[str] = (),
    as_text: Callable[[int, str], bool] = lambda place, name: False,
) -> Sheet:
    path = Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    _within(path.stat().st_size, MOST_BYTES, "bytes")
    notes: list[str] = []
    if path.suffix.lower() in WORKBOOKS:
        rows = _workbook_rows(path, sheet, notes)
        sample = [[str(x).strip().removesuffix(".0") for x in row] for row in rows[:SAMPLE_ROWS]]
        layout = find_layout(sample, header, known)
        table = pd.DataFrame(rows[layout.first :], dtype=object)
        table = table.mask(table.isin(cells.MISSING)).infer_objects()
        # Only numbers that were stored as text have a decimal mark. Real ones are respelled to fit.
        typed = [
            [x.strip() if isinstance(x, str) else "" for x in row] for row in rows[:SAMPLE_ROWS]
        ]
        decimal = decimal or _decimal_mark(typed, layout, "\t")
        for place in table.columns[table.dtypes == "object"] if decimal == "," else []:
            table[place] = [
                str(x).replace(".", ",") if isinstance(x, float) else x for x in table[place]
            ]
    else:
        text = _decode(path.read_bytes(), encoding, notes)
        dialect = _dialect(text, separator)
        sample = list(islice(_rows(text, dialect), SAMPLE_ROWS))
        layout = find_layout(sample, header, known)
        decimal = decimal or _decimal_mark(sample, layout, dialect["delimiter"])
        table = _parse(text, dialect, sample, layout, decimal, as_text)
    table.index += layout.first + 1
    if layout.skipped:
        notes.append(f"The lines above the table ({layout.skipped}) are taken as a title.")
    if layout.names is None:
        notes.append("There is no header, so the columns are numbered from 0.")
    table = _name_columns(_without_footer(_without_empty_rows(table), notes), layout, notes)
    return Sheet(table, notes, decimal, layout.names is not None)


def _within(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(
            f"the table has {size:,} {unit}, and the limit is {limit:,}; take a sample"
        )


def _workbook_rows(path: Path, sheet: str | None, notes: list[str]) -> list[list[Any]]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _within(sum(part.file_size for part in archive.infolist()), MOST_BYTES, "bytes")
        with python_calamine.load_workbook(path) as book:
            names = book.sheet_names
            if sheet is not None and sheet not in names:
                raise ValueError(f"there is no sheet {sheet!r}; the sheets are {names}")
            wanted = names if sheet is None else [sheet]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
            # A cover page or a stray note is smaller than the data.
            page = max(sheets, key=lambda page: page.height * page.width)
            _within((page.total_height + 1) * (page.total_width + 1), MOST_CELLS, "cells")
            if sheet is None and len(names) > 1:
                notes.append(f"The largest sheet, {page.name!r}, is read; sheet= picks another.")
            return page.to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path.name!r} is not a readable workbook: {error}") from None


def _decode(raw: bytes, encoding: str | None, notes: list[str]) -> str:
    likely = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    used = (
        encoding
        or chardet.detect(raw or b" ", include_encodings=likely, max_bytes=len(raw) + 1)["encoding"]
    )
    try:
        text = raw.decode(used or "utf-8")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read the file as text ({error}); give encoding= (--encoding)"
        ) from None
    if "\0" in text:
        raise ValueError("the file is not a text table; save it as CSV or xlsx")
    if encoding is None and "1252" in str(used) and not text.isascii():
        notes.append("The text is read as Windows-1252; if names look wrong, give encoding=.")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _dialect(text: str, separator: str | None) -> dict[str, str]:
    if separator is not None:
        if len(separator) != 1:
            raise ValueError(f"the separator must be one character, not {separator!r}")
        return {"delimiter": separator, "quotechar": '"'}
    # Padding and titles mislead the detector, so it sees the later lines, unpadded.
    lines = [line.strip(" ") for line in text[:200_000].split("\n")[:80] if line.strip(" ,;\t")]
    sample = "\n".join(lines[min(len(lines) // 3, 20) :])[:10_000]
    sample = re.sub(" +", " ", re.sub(r" *([,;\t|]) *", r"\1", sample))
    found = (
        clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "])
        if lines
        else None
    )
    if lines and found is None:
        raise ValueError("cannot tell what separates the cells; give separator= (--separator)")
    return {
        "delimiter": found.delimiter if found and found.delimiter else ",",
        "quotechar": "'" if found and found.quotechar == "'" else '"',
    }


def _rows(text: str, dialect: dict[str, Any]) -> Iterable[Row]:
    lines = (line[0] for line in re.finditer(".*\n|.+", text))
    if dialect["delimiter"] == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, skipinitialspace=True, **dialect)
    try:
        for row in reader:
            yield [cell.strip() for cell in row]
    except csv.Error:
        raise ValueError(f"a quote above row {reader.line_num} is never closed") from None


def _decimal_mark(sample: list[Row], layout: Layout, separator: str) -> str | None:
    """A comma, if the sample proves it. Otherwise each column has to speak for itself."""
    body = [row[:200] for row in sample[layout.first :]]
    marked = {cell for row in body for cell in row if "." in cell or "," in cell}
    marks = cells.decimal_marks(pd.Series(list(marked), dtype=str))
    if marks or separator == ",":
        return "," if marks == {","} else None
    for number, row in enumerate(body, layout.first + 1):
        for place, cell in enumerate(row):
            if (
                "." in cell
                and cells.is_number(cell)
                and (
                    separator == ";"
                    or any("".join(other[place : place + 1]).isdigit() for other in body)
                )
            ):
                name = layout.names[place] if place < len(layout.names or []) else f"column {place}"  # type: ignore[index]
                raise ValueError(
                    f"row {number}, column {name!r}: {cell!r} could hold a decimal point or a "
                    "thousands mark; give decimal='.' or decimal=',' (--decimal)"
                )
    return None


def _parse(
    text: str,
    dialect: dict[str, str],
    sample: list[Row],
    layout: Layout,
    decimal: str | None,
    as_text: Callable[[int, str], bool],
) -> pd.DataFrame:
    body = [row for row in sample[layout.first :] if filled(row)]
    length = usual([len(row) for row in body])
    width = usual([extent(row) for row in body]) if layout.names is None else extent(layout.names)
    most = max(width, length)
    _within(most, MOST_COLUMNS, "columns")
    _within(text.count("\n") * width, MOST_CELLS, "cells")

    def check_lengths(rows: Iterable[Row]) -> None:
        short = None
        for number, row in enumerate(islice(rows, layout.first, None), layout.first + 1):
            fault = f"row {number} has {len(row)} cells, but the table has {width} columns"
            if extent(row) > most or (short and len(row) >= width and filled(row) > 1):
                raise ValueError(f"{short or fault}; look for a lost or unquoted separator")
            if len(row) < width and filled(row):
                # Words at the very end are a footnote. Anything else is a broken row.
                if any(map(cells.is_number, row[:1])) or (filled(row) > width / 2):
                    raise ValueError(f"{fault}; look for a lost separator")
                short = short or fault

    check_lengths(sample)
    names = [*(layout.names or []), *[""] * most]
    columns = max(most, *map(len, body)) + 1
    try:
        table = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if dialect["delimiter"] == " " else dialect["delimiter"],
            quotechar=dialect["quotechar"],
            decimal=decimal or ".",
            skiprows=layout.first,
            names=range(columns),
            dtype={place: str for place in range(most) if as_text(place, names[place])},
            index_col=False,
            na_values=cells.MISSING,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        check_lengths(_rows(text, dialect))
        cause = (
            str(error)
            .strip()
            .split("C error: ")[-1]
            .replace("EOF inside string", "an unclosed quote")
        )
        raise ValueError(f"cannot split the file into cells: {cause}") from None
    # pandas pads short rows in silence, so count the cells if any row may be short or long.
    unfinished = table[table[width - 1].isna()]
    if unfinished.notna().any(axis=None) or table.iloc[:, most:].notna().any(axis=None):
        check_lengths(_rows(text, dialect))
    return table


def _without_empty_rows(table: pd.DataFrame) -> pd.DataFrame:
    empty = table.isna().all(axis=1)
    table = table[~empty] if empty.any() else table
    if table.empty:
        raise ValueError("the file has a header but no rows")
    return table


def _without_footer(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    typical = table.iloc[:100].notna().sum(axis=1).median()
    while len(table) > 3:
        last = table.iloc[-1].dropna()
        words = {
            place: x for place, x in last.items() if isinstance(x, str) and not cells.is_number(x)
        }
        new = [x for place, x in words.items() if (table[place] == x).sum() == 1]
        footnote = len(last) == len(new) <= typical / 2 and " " in new[0]
        if not (footnote or any(re.fullmatch(_TOTAL, cells.fold(word)) for word in new)):
            break
        notes.append(
            f"Row {table.index[-1]} is left out as a {'footnote' if footnote else 'total'}."
        )
        table = table.iloc[:-1]
    return table


def _name_columns(table: pd.DataFrame, layout: Layout, notes: list[str]) -> pd.DataFrame:
    given = [*(layout.names or []), *[""] * table.shape[1]]
    used = [place for place in table.columns if given[place] or table[place].notna().any()]
    _within(len(used), MOST_COLUMNS, "columns")
    names: dict[str, None] = {}
    for position, place in enumerate(used):
        name = " ".join(given[place].split())
        if not name:
            row_names = layout.names and position == 0 and table[place].is_unique
            name = "row names" if row_names else f"column {position}"
        if name in names:
            notes.append(f"A second column named {name!r} is called '{name} ({position})'.")
            name = f"{name} ({position})"
        names[name] = None
    return table[used].set_axis(list(names), axis=1)
