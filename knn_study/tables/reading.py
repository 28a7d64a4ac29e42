"""Decide what one column of a training table is, and read it.

A value is changed only on the column's own evidence, and every change gets a note. Whatever is
merely odd is named, with its row, and left alone.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_study.tables import cells, dates, gaps
from knn_study.tables.distinct import Distinct, is_declared
from knn_study.tables.gaps import Missing
from knn_study.tables.identifiers import MOST_LEVELS
from knn_study.tables.quantities import Quantities, plain_numbers, read_numbers, with_own_type
from knn_study.tables.schema import Column

GUESSED_FROM = 500  # distinct cells
SIZED_FROM = 5000  # values
_WAY_BACK = "To use it, set it to {} with columns= (--column)"


class Reading(NamedTuple):
    values: Any  # floats, a Categorical or dates
    column: Column
    notes: tuple[str, ...] = ()  # each continues "Column 'name' "
    ordered: ndarray | None = None  # numbers or days, as `_sorted` gives them

    @classmethod
    def left_out(cls, name: Any, why: str) -> "Reading":
        return cls(None, Column(name, "ignore"), (f"is left out{why}",))


def read_column(
    column: pd.Series, kind: str | None, decimal: str | None, missing: Missing
) -> Reading:
    name = column.name
    if kind == "ignore":
        return Reading.left_out(name, ", as asked")
    if holds_collections(column):
        return Reading.left_out(name, ": it holds lists or records")
    if kind == "category" or (kind is None and is_declared(column)):
        return read_names(Distinct.of(column, missing), merge=False)
    column = with_own_type(column)
    if column.dtype.kind == "M":
        typed = dates.from_typed(column, kind if kind in dates.DATE_KINDS else "date")
        return _dates(column, typed, 0)
    if kind == "number":
        return numbers(column, read_numbers(column, decimal, missing), missing)
    if kind is None and (plain := plain_numbers(column, decimal, missing)) is not None:
        return numbers(column, plain, missing)

    distinct = Distinct.of(column, missing)
    real = distinct.quantities(missing)
    kind, why = (kind, "") if kind else guess_kind(real, decimal)
    if kind == "number":
        return numbers(column, read_numbers(column, decimal, missing, real=real), missing)
    if kind == "category":
        names = read_names(distinct, merge=not is_declared(column))
        return names._replace(notes=(*names.notes, why) if why else names.notes)
    if kind == "ignore":
        return Reading.left_out(name, f": {why}. {_WAY_BACK.format(repr('category'))}")
    found = dates.from_text(real.text, kind)
    if found.values is None:
        way_back = _WAY_BACK.format("'day-first' or 'month-first'")
        return Reading.left_out(name, f": day and month could be either way round. {way_back}")
    return _dates(column, found._replace(values=real.spread(found.values)), real.errors)


def holds_collections(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or types.is_string_dtype(column):
        return False
    first = column.dropna().iloc[:100].tolist()
    return any(isinstance(cell, list | dict | set | ndarray) for cell in first)


def numbers(
    column: pd.Series, found: Quantities, missing: Missing, finds_codes: bool = True
) -> Reading:
    values = gaps.without(found.values, missing)
    infinite = 0 if values is found.values else int(np.isinf(found.values).sum())
    notes = list(_errors_note(found.errors + infinite))
    ordered = _sorted(values)
    codes = gaps.missing_codes(ordered) if finds_codes and missing is None else ()
    if codes:
        where = _where(column, values, codes, "{:.12g}".format)
        notes.append(f"has {where}, taken as gaps; missing= (--missing) overrules")
        values, ordered = gaps.without(values, None, codes), ordered[~np.isin(ordered, codes)]
    if odd := gaps.odd_values(ordered):
        notes.append(
            f"has {_where(column, values, odd, '{:.12g}'.format)}, far from its other values and "
            "kept as given; if that marks a gap, list it in missing= (--missing)"
        )
    unit = "".join(found.units)
    if unit:
        notes.append("is read as hours" if unit == cells.CLOCK_UNIT else f"is read in {unit}")
    if len(found.bounds):
        row, cell = next(found.bounds.items())
        notes.append(f"has limits such as {cell!r} in row {row}, each read as the limit itself")
    described = Column(column.name, "number", unit, codes=codes, has_bounds=bool(len(found.bounds)))
    return Reading(values, _with_range(described, ordered), tuple(notes), ordered)


def _dates(column: pd.Series, found: dates.Dates, errors: int) -> Reading:
    days = dates.as_days(found.values)
    ordered, notes = _sorted(days), [*_errors_note(errors), *found.notes]
    if odd := gaps.odd_values(ordered):
        where = _where(column, days, odd, dates.written_day)
        notes.append(f"has {where}, far from its other dates and kept as given")
    last_year = dates.last_year_near(ordered[:: 1 + len(ordered) // SIZED_FROM])
    described = Column(column.name, found.kind, zone=found.zone, last_year=last_year)
    return Reading(found.values, _with_range(described, ordered), tuple(notes), ordered)


def again(column: pd.Series, earlier: Column) -> Reading | None:
    """An earlier reading stands, unless the caller has changed the column's type since."""
    holds_names = is_declared(column) and types.is_string_dtype(column.cat.categories)
    if earlier.kind == "category" and holds_names:
        return Reading(column.array, _with_levels(earlier, column.array))
    if earlier.kind == "number" and column.dtype == float:
        values = gaps.without(column.to_numpy(), None)
        return Reading(values, _with_range(earlier, _sorted(values)))
    if earlier.kind in dates.DATE_KINDS and column.dtype.kind == "M":
        values = dates.from_typed(with_own_type(column), earlier.kind, earlier).values
        return Reading(values, _with_range(earlier, _sorted(dates.as_days(values))))
    return None


def _sorted(values: ndarray) -> ndarray:
    """Of many fractions with none far out, a sample and the two ends tell all that is asked."""
    step = len(values) // SIZED_FROM
    if step > 1 and (values[:100] > np.floor(values[:100])).any():
        sample, low, high = values[::step], np.fmin.reduce(values), np.fmax.reduce(values)
        inner = np.unique(sample[~np.isnan(sample)])[gaps.MOST_ODD : -gaps.MOST_ODD]
        if len(inner) and max(inner[0] - low, high - inner[-1]) <= gaps.FAR_BELOW * np.ptp(inner):
            values = np.concatenate([values[:100], sample, [low, high]])
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _where(column: pd.Series, values: ndarray, some: Any, write: Callable[[float], str]) -> str:
    rows = column.index[np.isin(values, some)]
    cells = f"{len(rows):,} cells (first in row {rows[0]})" if len(rows) > 1 else f"row {rows[0]}"
    return f"{' and '.join(map(write, some))} in {cells}"


def _with_range(column: Column, ordered: ndarray) -> Column:
    if not len(ordered):
        return column
    sample = ordered[:: 1 + len(ordered) // SIZED_FROM]
    sizes = np.sort(np.abs(sample[sample != 0]))
    places = (np.array([0.01, 0.5, 0.99]) * len(sizes)).astype(int)
    usual = tuple(sizes[places].tolist()) if len(sizes) else ()
    return column._replace(low=float(ordered[0]), high=float(ordered[-1]), sizes=usual)


def _with_levels(column: Column, names: pd.Categorical, repeats: ndarray | None = None) -> Column:
    if names.ordered:
        return column._replace(levels=tuple(names.categories.tolist()), is_ordered=True)
    counts = np.bincount(names.codes.astype(np.intp) + 1, repeats, minlength=1)[1:]
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return column._replace(levels=tuple(names.categories[commonest].tolist()), is_ordered=False)


def _errors_note(errors: int) -> tuple[str, ...]:
    return (f"has errors or infinities in {errors:,} cells, taken as gaps",) if errors else ()


def guess_kind(real: Distinct, decimal: str | None) -> tuple[str, str]:
    """Return (the kind, anything to say of it).

    What most cells are decides, so that one stray cell is an error, not a change of kind.
    """
    step = 1 + len(real.text) // GUESSED_FROM
    text, counts = real.text.iloc[::step], real.counts[::step]
    if text.empty:
        return "category", ""
    if 2 * counts[dates.date_like(text)].sum() >= counts.sum():
        return "date", ""
    if decimal != "," and cells.are_lists(text):
        example = text[text.str.contains(",")].iloc[0]
        return "category", f"has lists such as {example!r}, so is read as a category"
    numeric = cells.number_like(text)
    whole = text[numeric].str.fullmatch(r"[-+]?\d+").all()
    is_few = len(text) <= min(MOST_LEVELS, max(4, counts.sum() / 2))
    if not (whole and is_few):  # among a few whole numbers, >3 is a grade
        numeric = cells.number_like(text.str.replace(f"^{cells.BOUND}", "", regex=True))
    others = counts[~numeric].sum()
    if 2 * others > counts.sum():
        return "category", ""
    # Grades such as 2, 3 and 5more. A word that is too rare to be one of them is a slip.
    recurs = others > max(1, counts.sum() / 100) or (others > counts.sum() / 10 and whole)
    is_grade = not text[~numeric].str.fullmatch(r"[-+]?[\d.,]+").any()  # not a mistyped number
    if recurs and is_grade and is_few:
        row, word = next(text[~numeric].items())
        return "category", f"has {word!r} in row {row} among its numbers, so is read as a category"
    # Ticket and part numbers: plain integers among many codes that start with a letter.
    if whole and text.str.match(r"[^\W\d]").sum() > max(20, len(text) / 10):
        return "ignore", "it mixes numbers with many codes"
    return "number", ""


def read_names(distinct: Distinct, merge: bool) -> Reading:
    """Names that differ only in case or spacing get their commonest spelling, if `merge`."""
    spellings = distinct.text.tolist()
    keys = [cells.fold(name) for name in spellings] if merge else spellings
    usual: dict[str, str] = {}
    for place in np.argsort(-distinct.counts, kind="stable").tolist():
        usual.setdefault(keys[place], spellings[place])
    merged = [usual[key] for key in keys]
    notes = list(_errors_note(distinct.errors))
    if changed := [f"{old!r} as {new!r}" for old, new in zip(spellings, merged) if old != new]:
        more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
        notes.append(f"has spellings that count as one: {', '.join(changed[:5])}{more}")
    if distinct.padded:
        notes.append("has values that differ only in the spaces around them, and count as one")
    if "NA" in spellings:
        notes.append("has NA as a value, not a gap; missing= (--missing) overrules")
    names = pd.Categorical(merged, distinct.order or None, ordered=bool(distinct.order))
    column = _with_levels(Column(distinct.text.name, "category"), names, distinct.counts)
    return Reading(distinct.spread(names), column, tuple(notes))
