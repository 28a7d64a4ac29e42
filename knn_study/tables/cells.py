"""What the text in one column means: numbers, dates or names.

A function that takes a Series wants stripped, distinct, non-missing strings. Its index gives the
first row in which each appears, for the messages.
"""

import re
import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

DATE_KINDS = ("date", "day-first", "month-first")
CLOCK_UNIT = "h:mm"

_GROUP_SPACE = "[ '’\u00a0\u202f]"  # noqa: RUF001
_EXPONENT = r"(?:[eE][+-]?\d+)?"
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUP_SPACE})\d{{3}})+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, other in [(".", ","), (",", ".")]
}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
_WITH_UNIT = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?)(?P<before>[$€£¥]?) ?(?P<number>{ANY_NUMBER})\s?"
    r"(?P<after>%|[$€£¥]|°?[^\W\d_]{0,4}(?:/[^\W\d_]{1,4})?)(?(open)\))"
)
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?i:([ap])\.?m\.?)?")
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{{4}}){_TIME}"
_NAMED_MONTH = rf"(?i:\d\d?[- ]{_MONTH}[-, ]+|{_MONTH} \d\d?,? )\d{{2,4}}{_TIME}"
DATE = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH})"
_OVERRULE = "correct it, or set the column to 'category' or 'ignore' with columns= (--column)"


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


def is_quantity(cell: str) -> bool:
    """A number, or a measurement such as 5.1cm, -$12 or 08:30. Names such as 1st or 3a are not."""
    numeral, unit = _split_unit(cell)
    return is_number(numeral) and (not unit or bool(re.search(r"\d[.,:]\d|[%$€£¥]", cell)))


def without_point_zero(cell: str) -> str:
    """1 and 1.0 are one label."""
    whole = cell.endswith((".0", ",0")) and cell[:-2].lstrip("-").isdigit()
    return cell[:-2] if whole else cell


def _split_unit(cell: str) -> tuple[str, str]:
    cell = cell.replace("−", "-")
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds, half = clock.groups("")
        hour = int(hours) % 12 + (12 if half in "pP" else 0) if half else int(hours)
        return f"{hour * 3600 + int(minutes) * 60 + round(float(seconds or 0))}", CLOCK_UNIT
    found = _WITH_UNIT.fullmatch(cell)
    if found is None:
        return cell, ""
    sign = "-" if found["open"] else found["sign"]  # accountants bracket a loss
    return sign + found["number"], found["before"] + found["after"]


def _split_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return (the numerals, the unit or currency sign of each). A clock time is in seconds."""
    parts = pd.DataFrame(map(_split_unit, text), text.index, ["numeral", "unit"], object)
    return parts["numeral"].rename(text.name), parts["unit"]


def number_like(text: pd.Series) -> np.ndarray:
    """Which cells are quantities. If every cell is a number with one unit, all are."""
    numerals, units = _split_units(text)
    if units.nunique() == 1 and units.iloc[0]:
        return numerals.str.fullmatch(ANY_NUMBER).to_numpy(bool)
    return np.array([is_quantity(cell) for cell in text], bool)


def to_quantities(
    text: pd.Series, decimal: str | None, counts: np.ndarray | None = None
) -> tuple[np.ndarray, set[str]]:
    """Return (the numbers, their units). With `counts`, all must have the commonest unit."""
    numerals, units = _split_units(text)
    if counts is not None and len(text):
        usual = pd.Series(counts).groupby(units.to_numpy()).sum().idxmax()
        odd = (units != usual) & (numerals != "0") & numerals.str.fullmatch(ANY_NUMBER)
        refuse(
            text,
            odd,
            f"is not {f'in {usual}' if usual else 'a plain number'}, unlike the rest; {_OVERRULE}",
        )
        units = pd.Series(usual, units.index)
    numbers = _to_numbers(numerals, decimal)
    return np.where(units == CLOCK_UNIT, numbers / 3600, numbers), set(units)


def _to_numbers(text: pd.Series, decimal: str | None) -> np.ndarray:
    """`decimal` is the file's decimal mark, if that is known."""
    choose = "give decimal='.' or decimal=',' (--decimal)"
    refuse(text, ~text.str.fullmatch(ANY_NUMBER), f"is not a number; {_OVERRULE}")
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
    return plain.str.replace(",", ".").to_numpy().astype(float)


def to_dates(text: pd.Series, kind: str) -> tuple[pd.Series | None, str]:
    """Return (dates, kind). The dates are None if day and month could be either way round."""
    if text.empty:
        return pd.Series([], dtype="datetime64[us, UTC]"), kind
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


def as_days(dates: Any) -> np.ndarray:
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), float)


def _parse_dates(text: pd.Series, kind: str) -> pd.Series:
    if kind != "date":  # put the year first, which leaves pandas nothing to guess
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
