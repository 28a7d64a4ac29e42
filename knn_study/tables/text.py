"""From a CSV or other text file to columns."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import chardet
import clevercsv
import pandas as pd

from knn_study.tables import cells
from knn_study.tables.header import SAMPLE_ROWS, Layout, Row, extent, filled, usual
from knn_study.tables.limits import LONGEST_LINE, check_size

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def decode(path: Path, encoding: str | None, notes: list[str]) -> str:
    raw = path.read_bytes()
    for start in range(0, len(raw) - LONGEST_LINE, LONGEST_LINE):
        if all(raw.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise ValueError(f"a line is longer than the limit of {LONGEST_LINE:,} bytes")
    used = (
        encoding
        or chardet.detect(raw or b" ", include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)[
            "encoding"
        ]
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


def _dialect(text: str, separator: str | None) -> dict[str, Any]:
    if separator is not None and len(separator) != 1:
        raise ValueError(f"the separator must be one character, not {separator!r}")
    # Padding, titles and the odd essay mislead the detector, so it sees ordinary later lines.
    lines = [line[0].strip(" \n") for line in islice(re.finditer(".*\n|.+", text), 80)]
    lines = [line for line in lines if line.strip(" ,;\t")] or [""]
    longest = 1000 + 5 * median(map(len, lines))
    lines = [line for line in lines if len(line) <= longest]
    sample = "\n".join(lines[min(len(lines) // 3, 20) :])[:10_000]
    sample = re.sub(" +", " ", re.sub(r" *([,;\t|]) *", r"\1", sample))
    choices = [separator] if separator else [",", ";", "\t", "|", " "]
    found = clevercsv.Detector().detect(sample or ",", delimiters=choices)
    if found is None and separator is None:
        raise ValueError("cannot tell what separates the cells; give separator= (--separator)")
    delimiter = separator or (found and found.delimiter) or ","
    return {
        "delimiter": delimiter,
        "quotechar": "'" if found and found.quotechar == "'" else '"',
        "escapechar": "\\" if found and found.escapechar == "\\" else None,
        # Otherwise spaces stay, so that a label which has them can be reported.
        "skipinitialspace": delimiter == " " or any(f"{delimiter} {q}" in text for q in " \"'"),
    }


class TextFile:
    def __init__(self, text: str, separator: str | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))
        self.text = text
        self.dialect = _dialect(text, separator)
        self.separator = self.dialect["delimiter"]
        self.sample: list[Row] = []
        for row in islice(self._rows(), SAMPLE_ROWS):
            check_size(extent(row), "columns")
            self.sample.append(row)

    def _rows(self) -> Iterable[Row]:
        lines = (line[0] for line in re.finditer(".*\n|.+", self.text))
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(lines, **self.dialect)
        try:
            for row in reader:
                yield [cell.strip() for cell in row]
        except csv.Error:
            raise ValueError(f"a quote above row {reader.line_num} is never closed") from None

    @property
    def written(self) -> list[Row]:
        """The sample's cells that could show a decimal mark."""
        return self.sample

    def blank_lines(self) -> list[int]:
        """The rows, from 1, that have not even a separator."""
        return [number for number, row in enumerate(self._rows(), 1) if row in ([], [""])]

    def columns(
        self, layout: Layout, decimal: str | None, numeric: Collection[int], gaps: Collection[str]
    ) -> pd.DataFrame:
        """Indexed by row number. The `numeric` places are parsed as numbers if they can be."""
        body = [row for row in self.sample[layout.first :] if filled(row)] or [layout.names or []]
        width = extent(layout.names) if layout.names else usual([extent(row) for row in body])
        most = max(width, usual([len(row) for row in body]))
        check_size(self.text.count("\n") * width, "cells")
        _check_lengths(self.sample, layout.first, width, most)
        places = range(max(most, *map(len, body)) + 1)
        padded = [f"{space}{gap}" for gap in gaps for space in ("", " ")]
        try:
            table = pd.read_csv(
                io.BytesIO(self.text.encode()),
                **self.dialect | {"delimiter": r"\s+" if self.separator == " " else self.separator},
                decimal=decimal or ".",
                skiprows=layout.first,
                names=places,
                dtype={place: str for place in range(most) if place not in numeric},
                index_col=False,
                na_values={place: padded if place in numeric else ["", " "] for place in places},
                keep_default_na=False,
                skip_blank_lines=False,
                low_memory=not numeric,  # in pieces, a column could be numbers in only some
            )
        except pd.errors.ParserError as error:
            _check_lengths(self._rows(), layout.first, width, most)
            cause = str(error).strip().split("C error: ")[-1]
            cause = cause.replace("EOF inside string", "an unclosed quote")
            raise ValueError(f"cannot split the file into cells: {cause}") from None
        # pandas pads short rows in silence, so count the cells if any row may be short or long.
        unfinished = table[table[width - 1].isna()]
        if unfinished.notna().any(axis=None) or table.iloc[:, most:].notna().any(axis=None):
            _check_lengths(self._rows(), layout.first, width, most)
        table.index += layout.first + 1
        return table.iloc[:, :most]


def _check_lengths(rows: Iterable[Row], first: int, width: int, most: int) -> None:
    short = None
    for number, row in enumerate(islice(rows, first, None), first + 1):
        fault = f"row {number} has {len(row)} cells, but the table has {width} columns"
        if extent(row) > most or (short and len(row) >= width and filled(row) > 1):
            raise ValueError(f"{short or fault}; look for a lost or unquoted separator")
        if len(row) < width and filled(row):
            # Words at the very end are a footnote. Anything else is a broken row.
            if any(map(cells.is_number, row[:1])) or (filled(row) > width / 2):
                raise ValueError(f"{fault}; look for a lost separator")
            short = short or fault
