"""What the text in one column means: gaps, numbers, dates or names.

Every function takes a Series of stripped, distinct, non-missing strings. Its index gives the
first row in which each appears, for the messages.
"""

import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

MISSING = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
# Among names these may be real answers; among numbers they are gaps.
MISSING_NUMBER = ["-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "none", "null", "missing"]

_GROUP_SPACE = "[ '’\u00a0\u202f]"  # noqa: RUF001
_EXPONENT = r"(?:[eE][+-]?\d+)?"
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUP_SPACE})\d{{3}})+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, other in [(".", ","), (",", ".")]
}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
_WITH_UNIT = rf"([$€£¥]?) ?({ANY_NUMBER})\s?(%|[$€£¥]|°?[^\W\d_]{{0,4}})"
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{{4}}){_TIME}"
_NAMED_MONTH = rf"(?i:\d\d?[- ]{_MONTH}[-, ]+|{_MONTH} \d\d?,? )\d{{2,4}}{_TIME}"
DATE = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH})"


def is_number(cell: str) -> bool:
    return re.fullmatch(ANY_NUMBER, cell.replace("−", "-")) is not None


def fold(name: object) -> str:
    """The form in which spellings of one name agree."""
    text = " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()
    return text.removesuffix(".") or text


def refuse(text: pd.Series, bad: pd.Series, problem: str) -> None:
    if bad.any():
        first = int(np.argmax(bad))
        cell = text.iloc[first][:40]
        raise ValueError(f"row {text.index[first]}, column {text.name!r}: {cell!r} {problem}")


def decimal_marks(text: pd.Series) -> set[str]:
    """The decimal marks that some cell proves, by being a number under that mark alone."""
    point, comma = (text.str.fullmatch(NUMBER[mark]) for mark in ".,")
    return {mark for mark, only in [(".", point & ~comma), (",", comma & ~point)] if only.any()}


def without_unit(text: pd.Series) -> pd.Series:
    """Drop a unit or currency sign if every cell has the same one."""
    first = re.fullmatch(_WITH_UNIT, text.iloc[0])
    if first is None or not (first[1] or first[3]):
        return text
    if not (text.str.startswith(first[1]) & text.str.endswith(first[3])).all():
        return text
    return text.str.removeprefix(first[1]).str.removesuffix(first[3]).str.strip()


def number_like(text: pd.Series) -> pd.Series:
    """Numbers, and measurements such as 5.1cm. Names such as 1st or 3a do not count."""
    measured = text.str.fullmatch(_WITH_UNIT) & text.str.contains(r"\d[.,]\d|[%$€£¥]")
    return text.str.fullmatch(ANY_NUMBER) | measured


def to_numbers(text: pd.Series, decimal: str | None) -> pd.Series:
    """`decimal` is the file's decimal mark, if that is known."""
    choose = "give decimal='.' or decimal=',' (--decimal)"
    refuse(
        text,
        ~text.str.fullmatch(ANY_NUMBER),
        "is not a number; correct it, or set the column to 'category' or 'ignore' with "
        "columns= (--column)",
    )
    if decimal is None:
        # A lone 1,065 among plain decimals may be a slip for 1.065, so it settles nothing.
        marks, commas = decimal_marks(text), text.str.contains(",")
        grouped = text.str.contains(r",.*[.,]").any()
        if marks != {","} and not grouped:
            unsure = commas & text.str.fullmatch(NUMBER["."])
            refuse(text, unsure, f"could hold a decimal comma or a thousands mark; {choose}")
        decimal = "," if marks == {","} else "."
    refuse(
        text,
        ~text.str.fullmatch(NUMBER[decimal]),
        f"does not fit the decimal mark {decimal!r}; correct it, or {choose}",
    )
    thousands = "[,]" if decimal == "." else "[.]"
    plain = text.str.replace(f"{thousands}|{_GROUP_SPACE}", "", regex=True)
    return plain.str.replace(",", ".").astype(float)


def to_dates(text: pd.Series, kind: str) -> tuple[pd.Series | None, str]:
    """Return (dates, kind). The dates are None if day and month could be either way round."""
    advice = "is not a date; correct it, or set the column to 'ignore' with columns= (--column)"
    refuse(text, ~text.str.fullmatch(DATE), advice)
    kinds = ["day-first", "month-first"] if kind == "date" else [kind]
    if not text.str.fullmatch(_YEAR_LAST).any():
        kinds = ["date"]
    readings = {name: _parse_dates(text, name) for name in kinds}
    valid = {name: dates for name, dates in readings.items() if dates.notna().all()}
    if not valid:
        refuse(text, min((dates.isna() for dates in readings.values()), key=sum), advice)
    if len(valid) > 1:
        return None, "ignore"
    ((kind, dates),) = valid.items()
    return dates, kind


def _parse_dates(text: pd.Series, kind: str) -> pd.Series:
    # With the year first, pandas has nothing to guess.
    order = r"\3-\2-\1" if kind == "day-first" else r"\3-\1-\2"
    text = text.str.replace(r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", _with_century, regex=True)
    text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order, regex=True)
    with warnings.catch_warnings(action="ignore"):
        layout = guess_datetime_format(text.iloc[0]) or "ISO8601"
        layout = "ISO8601" if layout.startswith("%Y") else layout
        dates = pd.to_datetime(text, format=layout, errors="coerce", utc=True).dt.as_unit("us")
        # The slow parser would swap an impossible month with the day.
        rest = dates.isna() & ~text.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)")
        if rest.any():
            dates[rest] = pd.to_datetime(text[rest], format="mixed", errors="coerce", utc=True)
    return dates


def _with_century(date: re.Match[str]) -> str:
    return f"{date[1]}{19 if int(date[2]) >= 69 else 20}{date[2]}"  # the POSIX rule
