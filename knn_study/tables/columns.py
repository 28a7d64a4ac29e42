"""Decide what each column of a real table is, and keep a note of every choice."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from knn_study.tables import cells
from knn_study.tables.schema import Column, Note, Schema

KINDS = ("number", "category", "date", "day-first", "month-first", "ignore")
MOST_LEVELS = 30  # a category's rarer values beyond these share one level
_ID_NAME = r"(?:^| )(?:id|ids|uuid|guid|identifier)$|^id "
_COUNTER_NAME = r"(?:^| )(?:index|idx|row|rownames|no|nr|key|code|serial)$|^(?:row |unnamed|#$)"


class Reading(NamedTuple):
    values: pd.Series
    kind: str
    note: str = ""


def tidy(
    table: pd.DataFrame, kinds: Mapping[Any, str] | None = None, decimal: str | None = None
) -> tuple[pd.DataFrame, Schema]:
    """Keep the usable columns, as floats, categories or dates, with gaps still in them.

    `kinds` overrules the choice for the columns that it names.
    """
    if not table.columns.is_unique:
        raise ValueError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}")
    # An earlier pass's choices stand, unless the caller has changed the column's type since.
    before = Schema.on(table)
    earlier = before.kinds
    chosen = {
        name: earlier[name]
        for name, dtype in table.dtypes.items()
        if (earlier.get(name), str(dtype)) in [("number", "float64"), ("category", "category")]
    }
    for name, kind in (kinds or {}).items():
        if kind not in KINDS:
            raise ValueError(f"column {name!r} cannot be {kind!r}; choose from {', '.join(KINDS)}")
        chosen[find_column(name, list(table.columns))] = kind
    if table.shape[1] == 1 and types.is_any_real_numeric_dtype(table.iloc[:, 0]):
        chosen.setdefault(table.columns[0], "number")  # a lone column is meant, whatever it is like
    read = {name: read_column(table[name], chosen.get(name), decimal) for name in table.columns}
    kept = {name: column.values.array for name, column in read.items() if column.kind != "ignore"}
    notes = [
        Note(f"Column {name!r} {column.note}.", column.kind == "ignore" != chosen.get(name))
        for name, column in read.items()
        if column.note
    ]
    if not kept:
        advice = "Name one as 'number' or 'category' with columns= (--column)."
        causes = " ".join(note.text for note in notes)
        raise ValueError(f"no column is left to measure distance by. {causes} {advice}")
    columns = tuple(_describe(name, read[name]) for name in kept)
    schema = Schema(columns, tuple(dict.fromkeys([*before.notes, *notes])), before.source)
    return pd.DataFrame(kept, index=table.index), schema


def _describe(name: Any, column: Reading) -> Column:
    if column.kind != "category":
        return Column(name, column.kind)
    return Column(name, column.kind, tuple(column.values.value_counts().index))


def labelled_rows(labels: pd.Series, notes: list[Note]) -> np.ndarray:
    """Which rows have a label."""
    present = labels.notna().to_numpy()
    if not present.any():
        raise ValueError("every label is missing")
    if not present.all():
        notes.append(Note(f"Rows with no label ({(~present).sum():,}) are left out.", True))
    return present


def read_as(column: pd.Series, kind: str, decimal: str | None) -> pd.Series:
    """A column of new rows, whose kind the training table has settled."""
    read = read_column(column, kind, decimal)
    if read.kind == "ignore":
        raise ValueError(
            f"in the new rows, column {column.name!r} has ambiguous dates; write them as 2024-12-31"
        )
    return read.values


def find_column(wanted: Any, names: list[Any], by_position: bool = True) -> Any:
    """A column by its name, in any letter case, or by its position from 0."""
    if wanted in names:
        return wanted
    alike = [name for name in names if cells.fold(name) == cells.fold(wanted)]
    if not isinstance(wanted, int) and len(alike) == 1:
        return alike[0]
    if (
        by_position
        and re.fullmatch(r"-?\d+", str(wanted))
        and -len(names) <= int(wanted) < len(names)
    ):
        return names[int(wanted)]
    listed = ", ".join(map(repr, names[:60])) + (", ..." if len(names) > 60 else "")
    raise ValueError(f"there is no column {wanted!r}; the columns are {listed}")


def read_column(column: pd.Series, kind: str | None, decimal: str | None) -> Reading:
    if kind == "ignore":
        return Reading(column, kind, "is left out, as asked")
    if types.is_datetime64_any_dtype(column) and kind != "category":
        return Reading(pd.to_datetime(column, utc=True), kind or "date")
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_any_real_numeric_dtype(column) and kind in (None, "number"):
        read = Reading(column.astype(float), "number")
    else:
        read = _read_text(column, kind, decimal)
    if kind is None and read.kind != "ignore" and (reason := _useless(read)):
        return Reading(column, "ignore", f"is left out: {reason}")
    return read


def distinct_text(column: pd.Series) -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """Return (a code a row, the distinct cells as text by first row, their counts).

    Gaps have code -1.
    """
    raw_codes, raw = pd.factorize(column)
    spelled = np.array([_as_text(cell) for cell in raw] + [""], dtype=object)
    spelled[pd.Index(spelled).isin(cells.MISSING)] = None
    codes, distinct = pd.factorize(spelled)
    codes = codes[raw_codes]
    used, first, counts = np.unique(codes, return_index=True, return_counts=True)
    text = pd.Series(distinct, column.index[first[used >= 0]], name=column.name, dtype=str)
    return codes, text, counts[used >= 0]


def _as_text(cell: Any) -> str:
    text = str(cell).strip()
    whole = text.endswith((".0", ",0")) and text[:-2].lstrip("-").isdigit()
    return text[:-2] if whole else text


def _read_text(column: pd.Series, kind: str | None, decimal: str | None) -> Reading:
    codes, text, counts = distinct_text(column)
    real = ~text.str.lower().isin(cells.MISSING_NUMBER).to_numpy()
    numerals = text[real].str.replace("−", "-")
    numerals = cells.without_unit(numerals) if real.any() else numerals

    def spread(values: pd.Series) -> pd.Series:
        """From the distinct cells back to the rows."""
        places = np.append(np.where(real, real.cumsum() - 1, -1), -1)[codes]
        return pd.Series(values.array.take(places, allow_fill=True), column.index, name=column.name)

    asked = kind is not None
    if kind is None:
        named = isinstance(column.dtype, pd.CategoricalDtype) or not real.any()
        kind = "category" if named else _guess_kind(numerals, counts[real])
    if kind == "number":
        note = (
            "is read without its unit" if (numerals.str.len() < text[real].str.len()).any() else ""
        )
        return Reading(spread(cells.to_numbers(numerals, decimal)), kind, note)
    if kind == "ignore":
        return Reading(column, kind, "is left out: it mixes numbers with many other codes")
    if kind != "category":
        if not real.any():
            return Reading(spread(pd.Series([], dtype="datetime64[us, UTC]")), kind)
        dates, kind = cells.to_dates(text[real], kind)
        if dates is None:
            note = "is left out: day and month could be either way round; set it to 'day-first' "
            return Reading(column, kind, note + "or 'month-first' to use it")
        return Reading(spread(dates), kind)
    names, note = (text, "") if asked else merge_spellings(text, counts)
    values = pd.Categorical(names).take(codes, allow_fill=True)
    return Reading(pd.Series(values, column.index, name=column.name), kind, note)


def _guess_kind(text: pd.Series, counts: np.ndarray) -> str:
    """What most cells are decides, so that one stray cell is an error, not a change of kind."""
    step = 1 + len(text) // 2000
    text, counts = text.iloc[::step], counts[::step]
    if 2 * counts[text.str.fullmatch(cells.DATE)].sum() >= counts.sum():
        return "date"
    numeric = cells.number_like(text)
    if 2 * counts[numeric].sum() < counts.sum():
        return "category"
    # Ticket and part numbers: plain integers among many codes that start with a letter.
    many_codes = text.str.match(r"[^\W\d]").sum() > max(20, len(text) / 10)
    return "ignore" if many_codes and text[numeric].str.isdigit().all() else "number"


def merge_spellings(text: pd.Series, counts: np.ndarray) -> tuple[pd.Series, str]:
    """Give names that differ only in case or spacing their commonest spelling, and say which."""
    keys, spellings = [cells.fold(name) for name in text], text.to_numpy()
    usual: dict[str, str] = {}
    for place in np.argsort(-counts, kind="stable"):
        usual.setdefault(keys[place], spellings[place])
    merged = pd.Series([usual[key] for key in keys], text.index, name=text.name, dtype=str)
    changed = [f"{old!r} as {new!r}" for old, new in zip(spellings, merged) if old != new]
    more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
    if not changed:
        return merged, ""
    return merged, f"has spellings that count as one: {', '.join(changed[:5])}{more}"


def _useless(column: Reading) -> str:
    """Why a column says nothing about a new row, or "" if it may."""
    present = column.values.dropna()
    if present.empty:
        return "it is empty"
    if column.kind not in ("number", "category"):
        return ""
    numbers = present.to_numpy() if column.kind == "number" else None
    if numbers is not None and (numbers != np.rint(numbers)).any():
        return ""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-_. ]+", " ", str(present.name)).lower().strip()
    count, distinct = len(present), present.nunique()
    if re.search(_ID_NAME, name) and (distinct > MOST_LEVELS or distinct > count / 2):
        advice = " (to keep its rows together, use it as groups)" if distinct < count else ""
        return f"it is an ID{advice}"
    if re.search(_COUNTER_NAME, name) and distinct == count:
        return "it numbers the rows"
    if numbers is None:
        unique = distinct > count / 2 and (distinct >= 10 or distinct == count > 4)
        return "most of its values are different, like IDs or free text" if unique else ""
    steps, extent = np.diff(numbers), np.ptp(numbers) + 1
    if count >= 20 and numbers.min() in (0, 1) and (steps == 1).mean() > 0.9:
        return "it counts up like row numbers"
    if count < 10 or distinct < 0.95 * count:
        return ""
    # Measurements this close together would repeat: about count² / (2 extent) times.
    too_distinct = count**2 / (2 * extent) > 12 + 4 * (count - distinct)
    in_order = count >= 20 and ((steps > 0).all() or (steps < 0).all())
    if extent == count == distinct or too_distinct or in_order:
        return "its whole numbers run like row numbers or IDs"
    # Out of sequence: all different, equally long, and spread evenly rather than in a hump.
    even = np.abs(np.sort(numbers - numbers.min()) / extent - np.arange(count) / count).max()
    same_length = numbers.min() >= 10**4 and len(f"{numbers.min():.0f}") == len(
        f"{numbers.max():.0f}"
    )
    if distinct == count >= 50 and same_length and even < 1.6 / count**0.5:
        return "its whole numbers look like random IDs"
    return ""
