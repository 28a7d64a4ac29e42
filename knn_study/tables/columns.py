"""Decide what each column of a real table is, and keep a note of every choice."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_study.tables import cells, gaps
from knn_study.tables.gaps import Missing
from knn_study.tables.identifiers import MOST_LEVELS, is_sorted_by_class, why_useless
from knn_study.tables.schema import Column, Note, Schema

# Each kind that a column may be given, and how its cells are read.
KINDS = {
    "number": "number",
    "category": "category",
    "date": "date",
    "day-first": "day-first",
    "month-first": "month-first",
    "ignore": "ignore",
}
GUESSED_FROM = 2000  # distinct cells


class Reading(NamedTuple):
    values: Any  # floats, a Categorical or dates
    kind: str
    notes: tuple[str, ...] = ()  # each continues "Column 'name' "
    unit: str = ""


class Distinct(NamedTuple):
    """A column as its different cells, so that each is read only once."""

    codes: ndarray  # one a row; -1 for a gap
    text: pd.Series  # stripped, and indexed by the first row of each
    counts: ndarray
    padded: bool  # some cells differ only in the spaces around them
    errors: int  # spreadsheet errors, which are among the gaps

    @classmethod
    def of(cls, column: pd.Series, missing: Missing = None) -> "Distinct":
        raw_codes, raw = pd.factorize(column)
        given = [str(cell) for cell in raw.tolist()]
        stripped = [cell.strip() for cell in given]
        words = gaps.gap_words(set(stripped), missing)
        spelled = [None if cell in words else cells.without_point_zero(cell) for cell in stripped]
        codes, text = pd.factorize(np.array([*spelled, None], dtype=object))
        codes = codes[raw_codes]
        used, first, counts = np.unique(codes, return_index=True, return_counts=True)
        kept = [cell for cell, spelling in zip(stripped, spelled) if spelling is not None]
        broken = [cell in gaps.ERRORS and cell in words for cell in stripped]
        return cls(
            codes,
            pd.Series(text, column.index[first[used >= 0]], name=column.name, dtype=object),
            counts[used >= 0],
            padded=given != stripped and len(set(kept)) < len(kept),
            errors=int(np.array([*broken, False])[raw_codes].sum()),
        )

    def only(self, keep: ndarray) -> "Distinct":
        """The other cells become gaps."""
        codes = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)[self.codes]
        return self._replace(codes=codes, text=self.text[keep], counts=self.counts[keep])

    def quantities(self, missing: Missing) -> "Distinct":
        """Without the words that are gaps among numbers and dates."""
        infinite = self.counts[self.text.str.lower().isin(gaps.INFINITIES)].sum()
        real = self.only(~gaps.among_numbers(self.text, missing))
        return real._replace(errors=self.errors + int(infinite))

    def spread(self, values: Any) -> Any:
        """From one value for each distinct cell to one a row."""
        return pd.api.extensions.take(values, self.codes, allow_fill=True)


def tidy(
    table: pd.DataFrame, kinds: Mapping[Any, str] | None = None, labels: Any = None
) -> tuple[pd.DataFrame, Schema]:
    """Keep the usable columns, as floats, categories or dates, with gaps still in them.

    `kinds` overrules the choice for the columns that it names. `labels` are the rows' targets.
    """
    if not table.columns.is_unique:
        raise ValueError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}")
    before = Schema.on(table)
    earlier = {column.name: column for column in before.columns}
    asked = asked_kinds(kinds, list(table.columns))
    if table.shape[1] == 1 and types.is_any_real_numeric_dtype(table.iloc[:, 0]):
        asked.setdefault(table.columns[0], "number")  # a lone column is meant, whatever it is like
    sorted_by_class = labels is not None and is_sorted_by_class(labels)
    table = pd.DataFrame(table)  # without `attrs`, which pandas would copy for each column
    kept, columns, notes = {}, [], list(before.notes)
    for name, column in table.items():
        kind = KINDS.get(asked.get(name, ""))
        read = _as_before(column, earlier.get(name), kind)
        given = asked.get(name) or (earlier[name].encoded_as if read else "")
        if read is None:
            read = read_column(column, kind, before.source.decimal, before.source.missing)
            if name not in asked:
                read = _unless_useless(name, read, sorted_by_class)
        lost = read.kind == "ignore" and asked.get(name) != "ignore"
        notes += [Note(f"Column {name!r} {note}.", lost) for note in read.notes]
        if read.kind != "ignore":
            kept[name] = read.values
            encoded_as = given if given and KINDS[given] != given else ""
            columns.append(_describe(name, read)._replace(encoded_as=encoded_as))
    if not kept:
        causes = " ".join(note.text for note in notes)
        raise ValueError(f"no column is left to measure distance by. {causes}")
    schema = Schema(tuple(columns), tuple(dict.fromkeys(notes)), before.source)
    return pd.DataFrame(kept, index=table.index), schema


def asked_kinds(kinds: Mapping[Any, str] | None, names: list[Any]) -> dict[Any, str]:
    for name, kind in (kinds or {}).items():
        if kind not in KINDS:
            raise ValueError(f"column {name!r} cannot be {kind!r}; choose from {', '.join(KINDS)}")
    return {find_column(name, names): kind for name, kind in (kinds or {}).items()}


def find_column(wanted: Any, names: list[Any]) -> Any:
    """A column by its name, in any letter case, or by its position from 0."""
    if wanted in names:
        return wanted
    alike = [name for name in names if cells.fold(name) == cells.fold(wanted)]
    if not isinstance(wanted, int) and len(alike) == 1:
        return alike[0]
    if re.fullmatch(r"-?\d+", str(wanted)) and -len(names) <= int(wanted) < len(names):
        return names[int(wanted)]
    raise ValueError(f"there is no column {wanted!r}; the columns are {listed(names)}")


def listed(names: Any, most: int = 60) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")


def _as_before(column: pd.Series, earlier: Column | None, asked: str | None) -> Reading | None:
    """An earlier reading stands, unless the caller has changed the column's type since."""
    if earlier is None or asked not in (None, earlier.kind):
        return None
    if earlier.kind == "number" and column.dtype == float:
        return Reading(gaps.without_codes(column.to_numpy(), ())[0], "number", unit=earlier.unit)
    if earlier.kind == "category" and isinstance(column.dtype, pd.CategoricalDtype):
        return Reading(column.array, "category")
    if earlier.kind in cells.DATE_KINDS and column.dtype.kind == "M":
        return Reading(pd.to_datetime(column, utc=True).array, earlier.kind)
    return None


def _unless_useless(name: Any, read: Reading, sorted_by_class: bool) -> Reading:
    if read.kind not in ("number", "category"):
        return read
    reason = why_useless(name, read.values, sorted_by_class)
    if not reason:
        return read
    if not pd.isna(read.values).all():
        reason += f". To use it, set it to {read.kind!r} with columns= (--column)"
    return Reading(None, "ignore", (f"is left out: {reason}",))


def _describe(name: Any, read: Reading) -> Column:
    if read.kind == "category":
        counts = read.values.value_counts().sort_values(ascending=False, kind="stable")
        return Column(name, read.kind, levels=tuple(counts.index[counts > 0]))
    values = read.values if read.kind == "number" else cells.as_days(read.values)
    values = values[~np.isnan(values)]
    if not len(values):
        return Column(name, read.kind, read.unit)
    sizes = np.sort(np.abs(values[values != 0]))
    places = (np.array([0.01, 0.5, 0.99]) * len(sizes)).astype(int)
    usual = tuple(sizes[places].tolist()) if len(sizes) else ()
    return Column(name, read.kind, read.unit, (), float(values.min()), float(values.max()), usual)


def read_column(
    column: pd.Series, kind: str | None, decimal: str | None, missing: Missing
) -> Reading:
    if kind == "ignore":
        return Reading(None, kind, ("is left out, as asked",))
    if types.is_datetime64_any_dtype(column) and kind != "category":
        return Reading(
            pd.to_datetime(column, utc=True).array, kind if kind in cells.DATE_KINDS else "date"
        )
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_any_real_numeric_dtype(column) and kind in (None, "number"):
        return _numbers(column.to_numpy(float, na_value=np.nan), "", 0, missing)

    distinct = Distinct.of(column, missing)
    real = distinct.quantities(missing)
    named = isinstance(column.dtype, pd.CategoricalDtype)
    chosen = kind or ("category" if named else guess_kind(real))
    if chosen == "number":
        numbers, units = cells.to_quantities(real.text, decimal, real.counts)
        return _numbers(real.spread(numbers), "".join(units), real.errors, missing)
    if chosen == "category":
        return read_names(distinct, merge=kind is None)
    if chosen == "ignore":
        advice = "To use it, set it to 'category' with columns= (--column)"
        return Reading(None, chosen, (f"is left out: it mixes numbers with many codes. {advice}",))
    dates, order = cells.to_dates(real.text, chosen)
    if dates is None:
        advice = "To use it, set it to 'day-first' or 'month-first' with columns= (--column)"
        return Reading(
            None, order, (f"is left out: day and month could be either way round. {advice}",)
        )
    return Reading(real.spread(dates.array), order, _errors_note(real.errors))


def _numbers(values: ndarray, unit: str, errors: int, missing: Missing) -> Reading:
    notes = list(_errors_note(errors + int(np.isinf(values).sum())))
    values, codes = gaps.without_codes(values, missing)
    if codes:
        notes.append(codes)
    if unit:
        notes.append("is read as hours" if unit == cells.CLOCK_UNIT else f"is read in {unit}")
    return Reading(values, "number", tuple(notes), unit)


def _errors_note(errors: int) -> tuple[str, ...]:
    return (f"has errors or infinities in {errors:,} cells, taken as gaps",) if errors else ()


def guess_kind(real: Distinct) -> str:
    """What most cells are decides, so that one stray cell is an error, not a change of kind."""
    step = 1 + len(real.text) // GUESSED_FROM
    text, counts = real.text.iloc[::step], real.counts[::step]
    if text.empty:
        return "category"
    if 2 * counts[text.str.fullmatch(cells.DATE).to_numpy(bool)].sum() >= counts.sum():
        return "date"
    numeric = cells.number_like(text)
    others = counts[~numeric].sum()
    if 2 * others > counts.sum():
        return "category"
    whole = text[numeric].str.fullmatch(r"[-+]?\d+").all()
    # Grades such as 2, 3 and 5more. A word that is too rare to be one of them is a slip.
    recurs = others > max(1, counts.sum() / 100) or (others > counts.sum() / 10 and whole)
    is_grade = not text[~numeric].str.fullmatch(r"[-+]?[\d.,]+").any()  # not a mistyped number
    if recurs and is_grade and len(text) <= MOST_LEVELS and len(text) <= max(4, counts.sum() / 2):
        return "category"
    # Ticket and part numbers: plain integers among many codes that start with a letter.
    many_codes = text.str.match(r"[^\W\d]").sum() > max(20, len(text) / 10)
    return "ignore" if many_codes and whole else "number"


def read_names(distinct: Distinct, merge: bool = True) -> Reading:
    """Names that differ only in case or spacing get their commonest spelling, if `merge`."""
    spellings = distinct.text.tolist()
    keys = [cells.fold(name) for name in spellings] if merge else spellings
    usual: dict[str, str] = {}
    for place in np.argsort(-distinct.counts, kind="stable"):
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
    return Reading(distinct.spread(pd.Categorical(merged)), "category", tuple(notes))
