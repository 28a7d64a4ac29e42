"""From one sheet of a workbook to columns."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import Any

import pandas as pd
import python_calamine

from knn_study.tables.files import check_archive
from knn_study.tables.header import SAMPLE_ROWS, Layout
from knn_study.tables.limits import check_size

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SPARE_CELLS = 2_000_000  # empty ones that a sheet may span, beyond one for each byte of its XML


class Workbook:
    separator = None

    def __init__(
        self, raw: bytes, suffix: str, sheet: str | None, notes: list[str], option: str
    ) -> None:
        """`option` is the one that picks another sheet."""
        try:
            if raw.startswith(b"PK"):
                _check_unpacked(raw)
            with python_calamine.load_workbook(io.BytesIO(raw)) as book:
                has_merges = suffix != ".ods"
                page = _choose_sheet(book, sheet, has_merges, notes, option)
                check_size((page.total_height + 1) * (page.total_width + 1), "cells")
                self.rows = page.to_python(skip_empty_area=False, preserve_errors=True)
                merges = page.merged_cell_ranges if has_merges else []
        except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"the file is not a readable workbook: {error}") from None
        self.merges = merges
        self.sample = [[_text(cell).strip() for cell in row] for row in self.rows[:SAMPLE_ROWS]]
        # Only numbers that were stored as text have a decimal mark.
        self.written = [
            [cell.strip() if isinstance(cell, str) else "" for cell in row]
            for row in self.rows[:SAMPLE_ROWS]
        ]

    def blank_lines(self) -> list[int]:
        return []

    def columns(
        self, layout: Layout, decimal: str | None, numeric: Collection[int], gaps: Collection[str]
    ) -> pd.DataFrame:
        """Indexed by row number. The `numeric` places stay numbers if they hold nothing else."""
        table = pd.DataFrame(self.rows, dtype=object)
        for (top, left), (bottom, right) in self.merges:
            if layout.first <= top < len(table) and left < table.shape[1]:
                # A line that is merged across the table is a caption, not a value for each column.
                across = right - left < table.shape[1] / 2 or bottom > top
                table.iloc[top : bottom + 1, left : right + 1 if across else left + 1] = table.iat[
                    top, left
                ]
        table = table.iloc[layout.first :]
        read = {}
        for place, column in table.items():
            cells = column.tolist()
            if any(isinstance(cell, datetime.time) for cell in cells):
                cells = list(map(_past_midnight, cells))
            if place in numeric and all(type(cell) in (int, float) or cell == "" for cell in cells):
                read[place] = pd.array([None if cell == "" else cell for cell in cells], float)
            else:
                read[place] = pd.array([_text(cell, decimal) or None for cell in cells], object)
        return pd.DataFrame(read, table.index + 1)


def _past_midnight(cell: Any) -> Any:
    """Among times of day, 26:00 comes as two o'clock on the first day of Excel's calendar."""
    if not isinstance(cell, datetime.date) or cell.year not in (1900, 1904):
        return cell
    start = "1904-01-01" if cell.year == 1904 else "1899-12-31" if cell.month < 3 else "1899-12-30"
    return pd.Timestamp(cell) - pd.Timestamp(start)


def _text(cell: Any, decimal: str | None = None) -> str:
    """As a spreadsheet shows it, with real numbers respelled to fit those stored as text."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(cell).removesuffix(".0").replace(".", decimal or ".")
    if isinstance(cell, python_calamine.CellError):
        return cell.value
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{clock}" if cell.total_seconds() < 0 else clock
    return str(cell)


def _choose_sheet(book: Any, sheet: str | None, merges: bool, notes: list[str], option: str) -> Any:
    names = book.sheet_names
    if sheet is not None and sheet not in names:
        raise ValueError(f"there is no sheet {sheet!r}; the sheets are {names}")
    visible = python_calamine.SheetVisibleEnum.Visible
    shown = [about.name for about in book.sheets_metadata if about.visible == visible]
    wanted = [sheet] if sheet is not None else shown or names
    pages = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in wanted)
    # A cover page or a stray note is smaller than the data.
    page = max(pages, key=lambda page: page.height * page.width)
    if sheet is None and len(names) > 1:
        notes.append(f"The largest visible sheet, {page.name!r}, is read; {option} picks another.")
    return page


def _check_unpacked(raw: bytes) -> None:
    """The library holds a sheet as a full rectangle, so one far cell could take gigabytes."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        check_archive(archive)
        for part in archive.infolist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                continue
            room = SPARE_CELLS + part.file_size
            with archive.open(part) as xml:
                declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)', xml.read(4096))
            if declared and _area(declared) <= room:
                continue
            cells = re.findall(rb'<c [^>]*?r="([A-Z]+)(\d+)"[^>]*?><(?:v|is|f)', archive.read(part))
            if cells and _area(cells) > room:
                far = b"".join(max(cells, key=lambda cell: _area([cell]))).decode()
                raise ValueError(
                    f"a sheet is nearly all empty, but has a stray cell at {far}; delete it"
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max((letters for letters, _ in cells), key=lambda name: (len(name), name))
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return width * max(int(row) for _, row in cells)
