"""What the text in one column means: numbers or names. dates.py has the dates.

A function that takes a Series wants stripped, distinct, non-missing strings. Its index gives the
first row in which each appears, for the messages.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
import pandas as pd

CLOCK_UNIT = "h:mm"

_GROUP_SPACE = "[ '’\u00a0\u202f]"  # noqa: RUF001
_EXPONENT = r"(?:[eE][+-]?\d+)?"
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUP_SPACE})\d{{3}})+)"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    for mark, other in [(".", ","), (",", ".")]
}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
_NUMBER = re.compile(ANY_NUMBER)
_WITH_UNIT = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-]?)(?P<before>[$€£¥]?) ?(?P<number>{ANY_NUMBER})\s?"
    r"(?P<after>%|[$€£¥]|°?[^\W\d_]{0,4}(?:/[^\W\d_]{1,4})?)(?(open)\))"
)
_CLOCK = re.compile(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?(?i:([ap])\.?m\.?)?")
BOUND = r"(?:[<>]=?|[≤≥]) ?"  # before a number that an instrument could only bound
_OVERRULE = "correct it, or set the column to 'category' or 'ignore' with columns= (--column)"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None


def fold(name: object) -> str:
    """The form in which spellings of one name agree."""
    text = " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()
    return text.removesuffix(".") or text


def label_key(label: object) -> str:
    """`fold`, for a label that a spreadsheet may have changed from 02134 or 2134.0 to 2134."""
    key = fold(without_point_zero(str(label)))
    return (key.lstrip("0") or "0") if key.isdigit() else key


def refuse(text: pd.Series, bad: Any, problem: str) -> None:
    if bad.any():
        refuse_first(text.iloc[int(np.argmax(bad)) :], problem)


def refuse_first(text: pd.Series, problem: str) -> NoReturn:
    cell = text.iloc[0][:40]
    raise ValueError(f"row {text.index[0]}, column {text.name!r}: {cell!r} {problem}")


def decimal_marks(text: Collection[str]) -> set[str]:
    """The decimal marks that some cell proves, by being a number under that mark alone."""
    fits = {mark: re.compile(pattern).fullmatch for mark, pattern in NUMBER.items()}
    return {
        mark
        for mark, other in [(".", ","), (",", ".")]
        if any(fits[mark](cell) and not fits[other](cell) for cell in _able_to_prove(text, mark))
    }


def _able_to_prove(text: Collection[str], mark: str) -> Iterator[str]:
    """A cell proves a mark by holding it, or by holding the other one twice."""
    other = "," if mark == "." else "."
    return (cell for cell in text if mark in cell or cell.count(other) > 1)


def are_lists(text: pd.Series) -> bool:
    """Whether the cells are ticked boxes, such as 1,2 and 3 and 1,2,3, not decimals."""
    if not (text.str.fullmatch(r"[1-9]\d?(?:, ?[1-9]\d?)*").all() and text.str.contains(",").any()):
        return False
    lists = [list(map(int, cell.split(","))) for cell in text]
    alone = {boxes[0] for boxes in lists if len(boxes) == 1}
    return all(
        len(set(boxes)) == len(boxes) and (boxes == sorted(boxes) or alone.issuperset(boxes))
        for boxes in lists
    )


def is_quantity(cell: str) -> bool:
    """A number, or a measurement such as 5.1cm, -$12 or 08:30. Names such as 1st or 3a are not."""
    if is_number(cell):
        return True
    numeral, unit = _split_unit(cell)
    return is_number(numeral) and (not unit or bool(re.search(r"\d[.,:]\d|[%$€£¥]", cell)))


def without_point_zero(cell: str) -> str:
    """1 and 1.0 are one label."""
    whole = cell.endswith((".0", ",0")) and cell[:-2].lstrip("-").isdigit()
    return cell[:-2] if whole else cell


def _split_unit(cell: str) -> tuple[str, str]:
    cell = cell.replace("−", "-")
    if clock := _CLOCK.fullmatch(cell):
        sign, hours, minutes, seconds, half = clock.groups("")
        hour = int(hours) % 12 + (12 if half in "pP" else 0) if half else int(hours)
        return (
            f"{sign}{hour * 3600 + int(minutes) * 60 + Decimal(seconds.replace(',', '.') or 0)}",
            CLOCK_UNIT,
        )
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
    refuse(text, ~numerals.str.fullmatch(ANY_NUMBER), f"is not a number; {_OVERRULE}")
    is_clock = (units == CLOCK_UNIT).to_numpy()
    numbers = np.empty(len(text))
    numbers[~is_clock] = _to_numbers(numerals[~is_clock], decimal)
    numbers[is_clock] = numerals[is_clock].to_numpy().astype(float) / 3600
    return numbers, set(units)


def _to_numbers(text: pd.Series, decimal: str | None) -> np.ndarray:
    """`decimal` is the file's decimal mark, if that is known."""
    choose = "give decimal='.' or decimal=',' (--decimal)"
    if decimal is None:
        # A lone 1,065 among plain decimals may be a slip for 1.065, so it settles nothing.
        marks, commas = decimal_marks(text.tolist()), text.str.contains(",")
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
