"""Weka's ARFF. Attributes keep their declared types, and only a bare ? is missing."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_study.tables.limits import check_size

Cell = str | None

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_COMMENT = re.compile(rf"""({_QUOTED})|(?<![^\s'"}}])%.*""")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_AFTER_COMMA = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,]*+)")
_AFTER_SPACE = re.compile(rf"{_QUOTED}|\S+")
_WEIGHT = re.compile(r"(?<=[\s,])\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H"}
_JAVA_DATE |= {"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z"}


class Attribute(NamedTuple):
    name: str
    kind: str  # "number", "string", "date" or "nominal"
    levels: tuple[Cell, ...] = ()
    layout: str = "ISO8601"  # of a date

    @property
    def omitted(self) -> Cell:
        """What a sparse row means by leaving it out."""
        return self.levels[0] if self.levels else "0" if self.kind == "number" else None


def read_arff(text: str, notes: list[str]) -> pd.DataFrame:
    """Indexed by line number."""
    lines = _lines(text)
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(line, number))
            check_size(len(attributes), "columns")
    check_size(len(attributes) * text.count("\n"), "cells")
    rows, has_weights = {}, False
    for number, line in lines:
        if weight := _WEIGHT.search(line):
            has_weights = True
            line = line[: weight.start()].rstrip().removesuffix(",")
        rows[number] = _row(line, number, attributes)
    if has_weights:
        notes.append("The rows' weights are not used.")
    columns = [pd.Series(cells, list(rows), object) for cells in zip(*rows.values())]
    typed = [_typed(*pair).rename(pair[1].name) for pair in zip(columns, attributes)]
    return pd.concat(typed, axis=1) if typed else pd.DataFrame()


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line := (_COMMENT.sub(r"\1", line) if "%" in line else line).strip():
            yield number, line


def _attribute(line: str, number: int) -> Attribute:
    if found := _ATTRIBUTE.fullmatch(line):
        name, declared = str(_unquoted(found[1])), found[2]
        word, *rest = declared.split(None, 1) or [""]
        if declared.startswith("{") and declared.endswith("}"):
            levels = filter(None, _cells(declared[1:-1].strip()))
            return Attribute(name, "nominal", tuple(dict.fromkeys(levels)))
        if word.lower() in ("numeric", "real", "integer"):
            return Attribute(name, "number")
        if word.lower() == "date" and rest:
            return Attribute(name, "date", layout=_strptime_layout(str(_unquoted(rest[0]))))
        if word.lower() in ("string", "date"):
            return Attribute(name, word.lower())
    raise ValueError(f"line {number} is no ARFF attribute that can be read: {line[:60]!r}")


def _strptime_layout(java: str) -> str:
    def translated(part: re.Match[str]) -> str:
        return _JAVA_DATE.get(part[0]) or _JAVA_DATE.get(part[0][0]) or part[0].strip("'")

    return re.sub(r"'[^']*'|([A-Za-z])\1*", translated, java)


def _cells(line: str) -> list[Cell]:
    """Commas separate them. Where there are none, tabs or spaces do."""
    cells = _AFTER_COMMA.findall(line)
    if len(cells) == 1:
        cells = _AFTER_SPACE.findall(line)
    return [_unquoted(cell.strip()) for cell in cells]


def _unquoted(cell: str) -> Cell:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])
    return None if cell in ("?", "") else cell


def _row(line: str, number: int, attributes: list[Attribute]) -> list[Cell]:
    if line.startswith("{") and line.endswith("}"):
        cells = [attribute.omitted for attribute in attributes]
        for place, cell in re.findall(rf"(\d+)\s+({_QUOTED}|[^,]*)", line[1:-1]):
            if int(place) >= len(cells):
                raise ValueError(f"line {number} names attribute {place}, which is not declared")
            cells[int(place)] = _unquoted(cell.strip())
        return cells
    cells = _cells(line)
    if len(cells) == len(attributes) + 1 and line.endswith(","):
        cells.pop()
    if len(cells) != len(attributes):
        raise ValueError(f"line {number} has {len(cells)} values for {len(attributes)} attributes")
    return cells


def _typed(cells: pd.Series, attribute: Attribute) -> pd.Series:
    values: Any = cells
    if attribute.kind == "nominal":
        values = cells.where(cells.isin(attribute.levels))
        values = values.astype(pd.CategoricalDtype(attribute.levels))
    elif attribute.kind == "number":
        values = cells.map(_number, na_action="ignore").astype(float)
    elif attribute.kind == "date":
        values = pd.to_datetime(cells, format=attribute.layout, errors="coerce", utc=True)
    for number in cells.index[values.isna() & cells.notna() & (cells.str.lower() != "nan")][:1]:
        raise ValueError(
            f"line {number}, attribute {attribute.name!r}: {cells[number][:40]!r} is not "
            + ("a declared value" if attribute.levels else f"a {attribute.kind}")
        )
    return values


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
