"""From a CSV or other text file to columns."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from statistics import median
from typing import Any

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from knn_search.batches import CACHE_CELLS, cores, map_all, slices
from knn_study.tables import cells
from knn_study.tables.header import SAMPLE_ROWS, Layout, Row, extent, filled, usual
from knn_study.tables.limits import LONGEST_LINE, check_size

SNIFFED_LETTERS = 4000


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _line_count(data: bytes) -> int:
    line_end = ord("\n" if data.find(b"\n", 0, -4) >= 0 else "\r")
    letters = np.frombuffer(data, np.uint8)
    parts = slices(len(letters), CACHE_CELLS)  # several times as fast as bytes.count
    return sum(int(np.count_nonzero(letters[part] == line_end)) for part in parts)


def _dialect(data: bytes, separator: str | None) -> dict[str, Any]:
    if separator is not None and len(separator) != 1:
        raise ValueError(f"the separator must be one character, not {separator!r}")
    # Padding, titles and the odd essay mislead the detector, so it sees ordinary later lines.
    lines = [line.strip(" \r\n") for line in islice(_lines(data), 80)]
    lines = [line for line in lines if line.strip(" ,;\t")] or [""]
    longest = 1000 + 5 * median(map(len, lines))
    lines = [line for line in lines if len(line) <= longest]
    choices = [separator] if separator else [",", ";", "\t", "|", " "]
    if (
        not separator
        and any(_is_even(lines, mark) for mark in ",;\t|")
        and not _is_even(lines, " ")
    ):
        choices.remove(" ")  # the spaces within dates, say, are as regular as any separator
    sample = "\n".join(lines[min(len(lines) // 3, 20) :])[:SNIFFED_LETTERS]
    sample = re.sub(" +", " ", re.sub(r" *([,;\t|]) *", r"\1", sample))
    found = clevercsv.Detector().detect(sample or ",", delimiters=choices)
    if found is None and separator is None:
        raise ValueError("cannot tell what separates the cells; give separator= (--separator)")
    delimiter = separator or (found and found.delimiter) or ","
    quote = "'" if found and found.quotechar == "'" else '"'
    has_padded_quotes = quote.encode() in data and f"{delimiter} {quote}".encode() in data
    return {
        "delimiter": delimiter,
        "quotechar": quote,
        "escapechar": "\\" if found and found.escapechar == "\\" else None,
        # Otherwise spaces stay, so that a label which has them can be reported.
        "skipinitialspace": delimiter == " " or has_padded_quotes,
    }


def _is_even(lines: list[str], mark: str) -> bool:
    return mark in lines[0] and len({line.count(mark) for line in lines}) == 1


def _with_plain_backslashes(data: bytes, dialect: dict[str, Any]) -> bytes:
    r"""A backslash escapes only what needs it. In \N or C:\temp it is itself, so is doubled."""
    special = f"{dialect['delimiter']}\"'\\\r\n".encode()

    def kept(pair: re.Match[bytes]) -> bytes:
        return pair[0] if pair[1] in special else b"\\" + pair[0]

    return re.sub(rb"(?s)\\(.)", kept, data)


class TextFile:
    def __init__(self, data: bytes, separator: str | None) -> None:
        """`data` is UTF-8."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))
        self.dialect = _dialect(data, separator)
        self.separator = self.dialect["delimiter"]
        if self.dialect["escapechar"]:
            data = _with_plain_backslashes(data, self.dialect)
        self.is_quoted = self.dialect["quotechar"].encode() in data
        if self.is_quoted:
            # The parsers let an unclosed quote swallow the rest, so a blank line is put last. If it
            # does not come out as a row of its own, it has been swallowed.
            data += b"\r\n" if data.endswith((b"\n", b"\r")) else b"\r\n\r\n"
        self.data = data
        self.sample: list[Row] = []
        for row in islice(self._rows(), SAMPLE_ROWS):
            check_size(extent(row), "columns")
            self.sample.append([cell.strip() for cell in row])
        while self.sample and not self.sample[-1]:
            self.sample.pop()

    def _reader(self) -> Any:
        lines = _lines(self.data)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, **self.dialect)

    def _rows(self) -> Iterator[Row]:
        number = 0
        row: Row = []
        try:
            for number, row in enumerate(self._reader(), 1):  # noqa: B007
                yield row
        except csv.Error:  # a cell has grown past every limit
            raise ValueError(f"a quote or cell in row {number + 1} is never closed") from None
        if row and self.is_quoted:
            raise ValueError(f"a quote in row {number} is never closed")

    @property
    def written(self) -> list[Row]:
        """The sample's cells that could show a decimal mark."""
        return self.sample

    def blank_lines(self) -> list[int]:
        """The rows, from 1, that have not even a separator."""
        rows = enumerate(self._rows(), 1)
        return [number for number, row in rows if len(row) < 2 and not "".join(row).strip()]

    def columns(
        self, layout: Layout, decimal: str | None, numeric: Collection[int], gaps: Collection[str]
    ) -> pd.DataFrame:
        """Indexed by row number. The `numeric` places are parsed as numbers if they can be."""
        body = [row for row in self.sample[layout.first :] if filled(row)] or [layout.names or []]
        width = extent(layout.names) if layout.names else usual([extent(row) for row in body])
        most = max(width, usual([len(row) for row in body]))
        check_size(_line_count(self.data) * most, "cells")
        types = arrow_csv.ConvertOptions(
            column_types={
                str(place): pa.large_string() for place in range(most) if place not in numeric
            },
            null_values=[f"{space}{gap}" for gap in gaps for space in ("", " ")],
            true_values=[],
            false_values=[],
            decimal_point=decimal or ".",
        )
        parsed = self._parsed_as_it_is(layout.first, most, types)
        if parsed is None:
            regular = _regular(self._rows(), layout.first, width, most)
            parsed = _parsed(regular, most, types, newlines_in_values=self.is_quoted)
        parsed = parsed[:-1] if self.is_quoted else parsed
        columns = map_all(_as_pandas, parsed.columns, cores())
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table.index += layout.first + 1
        return table

    def _parsed_as_it_is(self, first: int, width: int, types: Any) -> pa.Table | None:
        """None if the file is not regular enough for the parser."""
        if self.dialect["skipinitialspace"] or not self.separator.isascii():
            return None
        reader = self._reader()
        list(islice(reader, first))
        start = sum(len(line.encode()) for line in islice(_lines(self.data), reader.line_num))
        try:
            parsed = _parsed(
                memoryview(self.data)[start:],
                width,
                types,
                delimiter=self.separator,
                quote_char=self.dialect["quotechar"],
                escape_char=self.dialect["escapechar"] or False,
                newlines_in_values=self.is_quoted or bool(self.dialect["escapechar"]),
            )
        except pa.ArrowInvalid:
            return None
        ends_blank = not any(column[-1].as_py() for column in parsed.columns)
        return parsed if ends_blank or not self.is_quoted else None


def _parsed(data: Any, width: int, types: Any, **dialect: Any) -> pa.Table:
    names = list(map(str, range(width)))
    reading = arrow_csv.ReadOptions(
        use_threads=cores() > 1, block_size=2 * LONGEST_LINE, column_names=names
    )
    splitting = arrow_csv.ParseOptions(ignore_empty_lines=False, **dialect)
    return arrow_csv.read_csv(pa.BufferReader(data), reading, splitting, types)


def _as_pandas(column: pa.ChunkedArray) -> Any:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if compute.min(compute.binary_length(column)).as_py() in (0, 1):
        is_empty = compute.or_(compute.equal(column, ""), compute.equal(column, " "))
        column = compute.if_else(is_empty, None, column)
    return column.to_pandas()


def _regular(rows: Iterable[Row], first: int, width: int, most: int) -> bytes:
    """The rows as a plain CSV, each with `most` cells. A row that has lost or gained one fails."""
    out = io.StringIO(newline="")
    writer = csv.writer(out)
    short = None
    for number, row in enumerate(islice(rows, first, None), first + 1):
        if len(row) != most or short:
            short = _checked([cell.strip() for cell in row], number, width, most, short)
            row = (row + [""] * most)[:most]
        writer.writerow(row)
    return out.getvalue().encode() or b"\n"


def _checked(row: Row, number: int, width: int, most: int, short: str | None) -> str | None:
    """Words at the very end are a footnote, so a short row is a fault only if data follows it."""
    fault = f"row {number} has {len(row)} cells, but the table has {width} columns"
    if extent(row) > most or (short and len(row) >= width and filled(row) > 1):
        raise ValueError(f"{short or fault}; look for a lost or unquoted separator")
    if len(row) >= width or not filled(row):
        return short
    if cells.is_number(row[0]) or filled(row) > width / 2:
        raise ValueError(f"{fault}; look for a lost separator")
    return short or fault
