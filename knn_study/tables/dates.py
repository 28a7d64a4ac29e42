"""Dates as people write them. The functions on text take it as cells.py describes."""

import datetime
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy import ndarray
from pandas.tseries.api import guess_datetime_format

from knn_study.tables.cells import refuse
from knn_study.tables.schema import Column

DATE_KINDS = ("date", "day-first", "month-first")
NEAR_FUTURE = 10  # years
CALENDAR_DAYS = (-700_000, 2_900_000)  # nearly the years 1 to 9999, which every zone knows

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTH_NAMES)})[a-z]*\.?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{{4}}){_TIME}"
_DAY_AND_MONTH = rf"(?i:\d\d?[- ]{_MONTH}[-, ]+|{_MONTH} \d\d?,? )"
DATE = rf"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_DAY_AND_MONTH}\d{{2,4}}{_TIME})"
_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_MONTHS_AND_QUARTERS = [
    rf"{_YEAR}[-/M](?P<month>\d\d?)",
    rf"(?P<month>\d\d?)[-/]{_YEAR}",
    rf"(?P<name>{_MONTH})[-, ]*{_YEAR}",
    rf"{_YEAR}[- ](?P<name>{_MONTH})",
    rf"{_YEAR}[-/ ]?Q(?P<quarter>\d)",
    rf"Q(?P<quarter>\d)[-/ ]?{_YEAR}",
]
_SHORT_YEAR = rf"^(\d\d?[-/.]\d\d?[-/.]|{_DAY_AND_MONTH})(\d\d)\b"
_CLOCK_AND_ZONE = re.compile(r"([^:]*:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\b\.?)?) *(.*)")
_ZONES = {  # by their hours ahead of UTC
    -10: "HST",
    -8: "PST",
    -7: "PDT MST",
    -6: "MDT CST",
    -5: "CDT EST",
    -4: "EDT",
    0: "Z UTC GMT WET",
    1: "CET MEZ BST WEST",
    2: "CEST MESZ EET SAST",
    3: "EEST MSK",
    5.5: "IST",
    8: "SGT HKT AWST",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_NO_DATE = "is not a date; correct it, or set the column to 'ignore' with columns= (--column)"


class Dates(NamedTuple):
    values: Any  # in UTC, or None if day and month could be either way round
    kind: str
    zone: str = ""
    notes: tuple[str, ...] = ()


def date_like(text: pd.Series) -> ndarray:
    """Which cells are dates. 2011-12 is none among seasons, or among weeks such as 2011-40."""
    parts = [own for own in map(_year_and_month, text.tolist()) if own]
    are_seasons = len(parts) > 1 and all(month == (year + 1) % 100 for year, month in parts)
    are_codes = len({month for _, month in parts if not 1 <= month <= 12}) > 1
    if parts and not (are_seasons or are_codes):
        text = _with_first_days(text)
    return text.str.fullmatch(DATE).to_numpy(bool)


def _year_and_month(cell: str) -> tuple[int, int] | None:
    """With which a month or a quarter starts."""
    for pattern in _MONTHS_AND_QUARTERS:
        if found := re.fullmatch(pattern, cell, re.IGNORECASE):
            parts = found.groupdict()
            if "name" in parts:
                return int(parts["year"]), 1 + _MONTH_NAMES.index(parts["name"][:3].lower())
            return int(parts["year"]), int(parts.get("month") or 3 * int(parts["quarter"]) - 2)
    return None


def _with_first_days(text: pd.Series) -> pd.Series:
    def first_day(cell: str) -> str:
        parts = _year_and_month(cell)
        return "{}-{:02}-01".format(*parts) if parts else cell

    lacks_day = ~text.str.fullmatch(DATE)
    return text.mask(lacks_day, text[lacks_day].map(first_day)) if lacks_day.any() else text


def from_text(text: pd.Series, kind: str, like: Column | None = None) -> Dates:
    """`like` is the training column, if these are new rows."""
    if text.empty:
        return Dates(pd.array([], "datetime64[us, UTC]"), kind)
    given, text = text, _with_first_days(text.astype("string[pyarrow]"))
    refuse(given, ~text.str.fullmatch(DATE), _NO_DATE)
    text, notes = _with_centuries(text, like)
    text, minutes_ahead = _without_zones(text)
    refuse(
        given, np.isinf(minutes_ahead), "is in an unknown zone; write it as an offset, as +02:00"
    )
    kinds = ["day-first", "month-first"] if kind == "date" else [kind]
    if not text.str.fullmatch(_YEAR_LAST).any():
        kinds = ["date"]
    readings = {name: _parsed(text, name) for name in kinds}
    valid = {name: clocks for name, clocks in readings.items() if clocks.notna().all()}
    if not valid:
        refuse(given, min((clocks.isna() for clocks in readings.values()), key=sum), _NO_DATE)
    if len(valid) > 1:
        return Dates(None, "ignore")
    ((kind, clocks),) = valid.items()
    zone = like.zone if like else _commonest_zone(minutes_ahead)
    has_zone = minutes_ahead.notna()
    in_utc = clocks - minutes_ahead.fillna(0).to_numpy(int).astype("timedelta64[m]")
    if not has_zone.all():
        in_utc = in_utc.where(has_zone, _to_utc(clocks, zone).dt.tz_localize(None))
    return Dates(in_utc.dt.tz_localize("UTC").array, kind, zone, notes)


def from_typed(column: pd.Series, kind: str, like: Column | None = None) -> Dates:
    """Times that name no zone are in the training column's."""
    own_zone = column.dt.tz
    zone = like.zone if like else zone_name(own_zone) if own_zone else ""
    return Dates(_to_utc(column.dt.as_unit("us"), zone).array, kind, zone)


def zone_name(zone: datetime.tzinfo) -> str:
    """As pandas will take it back. A zone that has no name gives UTC."""
    try:
        return pa.timestamp("s", zone).tz
    except (pa.ArrowException, TypeError, ValueError):
        return "UTC"


def as_days(dates: Any) -> ndarray:
    """Since 1970."""
    instants = pd.DatetimeIndex(dates).as_unit("us")
    return np.where(instants.isna(), np.nan, instants.asi8 / 86_400e6)


def on_the_clock(days: ndarray, zone: str) -> pd.DatetimeIndex:
    """The local times of days since 1970, to the second."""
    seconds = np.rint(days.clip(*CALENDAR_DAYS) * 86_400).astype("datetime64[s]")
    return pd.DatetimeIndex(seconds, tz="UTC").tz_convert(zone or "UTC").tz_localize(None)


def written_day(days: float) -> str:
    return str(np.datetime64(int(days // 1), "D"))


def last_year_near(days: ndarray) -> int:
    """The latest year that two digits should mean, in new rows of a column with these dates."""
    years = 1970 + days / 365.2425
    years = years[(years > 1901) & (years < 2100)]  # others are placeholders
    if not len(years):
        return Column._field_defaults["last_year"]
    return int(max(np.median(years) + 50, years.max()))


def _to_utc(times: pd.Series, zone: str) -> pd.Series:
    if times.dt.tz is None:
        # The hour that a change of clocks repeats is taken as the later one.
        is_summer = np.zeros(len(times), bool)
        times = times.dt.tz_localize(zone or "UTC", is_summer, nonexistent="shift_forward")
    return times.dt.tz_convert("UTC")


def _with_centuries(text: pd.Series, like: Column | None) -> tuple[pd.Series, tuple[str, ...]]:
    if not text.str.match(_SHORT_YEAR[1:]).any():
        return text, ()
    short = text.astype(object).str.extract(_SHORT_YEAR)[1].dropna().astype(int)
    last = Column._field_defaults["last_year"] if like is None else like.last_year
    this_year = datetime.date.today().year
    if like is None and (last - (last - short) % 100).max() > this_year + NEAR_FUTURE:
        last = this_year  # so this is a column of the past, as of births

    def with_century(date: re.Match[str]) -> str:
        return f"{date[1]}{last - (last - int(date[2])) % 100}"

    years = last - (last - short) % 100
    span = " to ".join(map(str, sorted({years.min(), years.max()})))
    note = f"has years of two digits, which are read as {span}"
    whole = text.astype(object).str.replace(_SHORT_YEAR, with_century, regex=True)
    return whole.astype(text.dtype), (note,)


def _without_zones(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return (the times on the clock, their minutes ahead of UTC: NaN if none are given)."""
    found = map(_CLOCK_AND_ZONE.fullmatch, text.tolist())
    clocks, zones = zip(
        *(own.groups() if own else (cell, "") for own, cell in zip(found, text.tolist()))
    )
    minutes = {zone: _minutes_ahead(zone) for zone in set(zones)}
    return pd.Series(clocks, text.index, text.dtype), pd.Series(zones, text.index).map(minutes)


def _minutes_ahead(zone: str) -> float:
    """Infinity for a zone that is not known."""
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?\b", zone):
        return (-1 if offset[1] == "-" else 1) * (60 * int(offset[2]) + int(offset[3] or 0))
    known = (60 * hours for hours, names in _ZONES.items() if zone.upper() in names.split())
    return next(known, np.inf) if zone else np.nan


def _commonest_zone(minutes_ahead: pd.Series) -> str:
    if minutes_ahead.isna().all():
        return ""
    minutes = int(minutes_ahead.mode().iloc[0])
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def _parsed(text: pd.Series, kind: str) -> pd.Series:
    if kind != "date":  # put the year first, which leaves pandas nothing to guess
        order = r"\3-\2-\1" if kind == "day-first" else r"\3-\1-\2"
        text = text.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", order, regex=True)
    with warnings.catch_warnings(action="ignore"):
        layout = guess_datetime_format(text.iloc[0]) or "ISO8601"
        layout = "ISO8601" if layout.startswith("%Y") else layout
        dates = pd.to_datetime(text, format=layout, errors="coerce").dt.as_unit("us")
        # The slow parser would swap an impossible month with the day.
        rest = dates.isna() & ~text.str.match(r"\d{4}[-/.](?:1[3-9]|[2-9]\d)").astype(bool)
        if rest.any():
            dates[rest] = np.array([_one_date(cell) for cell in text[rest]], "datetime64[us]")
    return dates


def _one_date(cell: str) -> np.datetime64:
    try:
        return pd.Timestamp(cell).to_datetime64().astype("datetime64[us]")
    except ValueError:
        return np.datetime64("NaT", "us")
