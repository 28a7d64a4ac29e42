"""New rows are read by the training table's schema, and never guessed afresh."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_study.numbers import written
from knn_study.tables import cells, dates, gaps
from knn_study.tables.columns import listed
from knn_study.tables.distinct import Distinct
from knn_study.tables.quantities import read_numbers, with_own_type
from knn_study.tables.schema import Column, Note, Schema

OTHER_ORDER = 8  # times the usual size, from which a whole column is taken to be in another unit
THROUGHOUT = 0.9  # of the cells
_YES_NO = {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}


class Conformed(NamedTuple):
    table: pd.DataFrame  # the schema's columns, as `tidy` would give them
    misfits: dict[Any, Note]  # by column: those that plainly mean something else
    remarks: list[Note]  # on what is new, but ordinary


def conform(
    rows: pd.DataFrame, schema: Schema, decimal: str | None, units: Mapping[str, str] | None = None
) -> Conformed:
    """Read each cell as its training column was read. `units` is given for a file alone."""
    places = find_places(list(rows.columns), [column.name for column in schema.columns])
    rows = pd.DataFrame(rows)  # without `attrs`, which pandas would copy for each column
    read, misfits, remarks = {}, {}, []
    for column in schema.columns:
        given = rows.iloc[:, places[column.name]]
        if column.kind == "category":
            values, misfit, remark = _category(given, column, schema.source.missing)
        elif column.kind == "number":
            unit = None if units is None else units.get(given.name, "")
            values, misfit, remark = _number(given, column, decimal, schema.source.missing, unit)
        else:
            values, misfit, remark = _date(given, column, schema.source.missing)
        read[column.name] = values
        if misfit:
            misfits[column.name] = Note(f"In the new rows, column {column.name!r} {misfit}.", True)
        elif len(rows) > 1 and pd.isna(values).all():
            remarks.append(Note(f"In the new rows, column {column.name!r} is empty.", True))
        elif remark:
            remarks.append(Note(f"In the new rows, column {column.name!r} {remark}."))
    return Conformed(pd.DataFrame(read, rows.index), misfits, remarks)


def find_places(given: list[Any], wanted: list[Any]) -> dict[Any, int]:
    """The place of each wanted column, by its name in any letter case."""
    exact = {name: place for place, name in enumerate(given)}
    folded = {cells.fold(name): place for place, name in enumerate(given)}
    uses = Counter(given) + Counter(("folded", cells.fold(name)) for name in given)
    places = {}
    for name in wanted:
        key = name if name in exact else ("folded", cells.fold(name))
        if uses[key] != 1:
            problem = "is no column" if not uses[key] else "are several columns named"
            raise ValueError(
                f"in the new rows, there {problem} {name!r}; they have {listed(given)}"
            )
        places[name] = exact[name] if name in exact else folded[cells.fold(name)]
    return places


def words_beside(levels: Sequence[str], missing: gaps.Missing) -> set[str]:
    """The words that mark a gap among these levels."""
    return ({*gaps.WORDS, *gaps.ERRORS} if missing is None else set(missing)) - set(levels)


def as_levels(names: Collection[str], levels: Sequence[str]) -> list[str]:
    """Each name as the one level that it is a spelling of, or else as it is."""
    known = set(levels)
    if known.issuperset(names):
        return list(names)
    keys = [cells.label_key(level) for level in levels]
    uses = Counter(keys)
    level_of = {key: level for key, level in zip(keys, levels) if uses[key] == 1}
    meaning = {_YES_NO.get(key): level for key, level in level_of.items()}
    if None not in meaning and len(meaning) == len(levels):
        level_of = {word: meaning[value] for word, value in _YES_NO.items() if value in meaning}
    return [x if x in known else level_of.get(cells.label_key(x), x) for x in names]


def _category(given: pd.Series, column: Column, missing: gaps.Missing) -> tuple[Any, str, str]:
    distinct = Distinct.of(given, words_beside(column.levels, missing))
    if column.encoded_as == "text":  # which is expected to be new
        return distinct.spread(pd.Categorical(distinct.text.tolist())), "", ""
    known, names = set(column.levels), as_levels(distinct.text, column.levels)
    values = distinct.spread(pd.Categorical(names))
    is_new = np.array([name not in known for name in names], bool)
    if not is_new.any():
        return values, "", ""
    new = [name for name in names if name not in known]
    few = f"({listed(new, 4)}), where the table has {listed(column.levels, 4)}"
    shortened = any(_abbreviates(a, b) for a in new[:100] for b in column.levels[:100])
    if is_new.all() and (shortened or len(new) >= max(2, len(known) / 2)):
        return values, f"has only values that were never seen {few}", ""
    return values, "", f"has a new value in {row_count(distinct.counts[is_new].sum())} {few}"


def _abbreviates(first: str, second: str) -> bool:
    short, long = sorted(map(cells.fold, (first, second)), key=len)
    return short.isalpha() and long.isalpha() and long.startswith(short) and len(short) <= 3


def _number(
    given: pd.Series, column: Column, decimal: str | None, missing: gaps.Missing, unit: str | None
) -> tuple[ndarray, str, str]:
    values, units = _as_numbers(given, column, decimal, missing)
    values = gaps.without(values, missing, column.codes)
    present = values[~np.isnan(values)]
    if not len(present):
        return values, "", ""

    units = {own or unit or "" for own in units}
    if unit is None:  # a frame's bare numbers are on the table's scale
        units.discard("")
    for own in units - {column.unit}:
        # A spreadsheet stores 5% as 0.05, so a percent sign on one side alone settles nothing.
        if (own and column.unit) or {own, column.unit} & {"%", cells.CLOCK_UNIT}:
            theirs, ours = (
                f"in {name}" if name else "plain numbers" for name in (own, column.unit)
            )
            return values, f"is {theirs}, where the table's is {ours}", ""
    span = f"{written(column.low)} to {written(column.high)}"
    if _is_another_size(np.abs(present[present != 0]), column):
        usual = written(float(np.median(present)))
        return values, f"is around {usual}, where the table's runs from {span}", ""
    outside = np.count_nonzero((present < column.low) | (present > column.high))
    return values, "", f"lies outside the table's {span} in {row_count(outside)}" if outside else ""


def _as_numbers(
    given: pd.Series, column: Column, decimal: str | None, missing: gaps.Missing
) -> tuple[ndarray, set[str]]:
    """Return (the numbers, the units that they carried)."""
    given = with_own_type(given)
    if types.is_bool_dtype(given):
        return given.to_numpy(float, na_value=np.nan), {""}
    if column.low >= 0 and column.high <= 1 and not types.is_numeric_dtype(given):
        words = {cell: _YES_NO.get(str(cell).strip().lower()) for cell in given.dropna().unique()}
        if answers := {cell: str(word) for cell, word in words.items() if word is not None}:
            given = given.astype(object).map(lambda cell: answers.get(cell, cell))
    found = read_numbers(given, decimal, missing, one_unit=False)
    if len(found.bounds) and not column.has_bounds:
        problem = "is only a limit, and the table had none; correct it"
        cells.refuse_first(found.bounds, problem)
    return found.values, set(found.units)


def _is_another_size(sizes: ndarray, column: Column) -> bool:
    if len(sizes) < 2 or not column.sizes:  # one row alone is just an odd row
        return False
    small, typical, large = column.sizes
    ratio = np.median(sizes) / typical
    beyond = np.mean(sizes > large if ratio > 1 else sizes < small)
    times = max(ratio, 1 / ratio)
    # A column that spans many sizes overlaps itself even when it is a hundred times off.
    return bool(times >= OTHER_ORDER and beyond >= (THROUGHOUT if times < OTHER_ORDER**2 else 0.5))


def _date(given: pd.Series, column: Column, missing: gaps.Missing) -> tuple[Any, str, str]:
    given = with_own_type(given)
    if given.dtype.kind == "M":
        values = dates.from_typed(given, column.kind, column).values
    else:
        real = Distinct.of(given, missing).quantities(missing)
        found = dates.from_text(real.text, column.kind, column).values
        if found is None:
            raise ValueError(
                f"in the new rows, column {column.name!r} has ambiguous dates; "
                "write them as 2024-12-31"
            )
        values = real.spread(found)
    later = np.count_nonzero(dates.as_days(values) > column.high)
    return values, "", f"is later than any date in the table in {row_count(later)}" if later else ""


def row_count(count: Any) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
