"""A column's numbers. A cell that already is a number never passes through text."""

from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy import ndarray
from pandas.api import types
from pyarrow import compute

from knn_study.tables import cells, gaps
from knn_study.tables.distinct import Distinct
from knn_study.tables.gaps import Missing

_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal")


class Quantities(NamedTuple):
    values: ndarray
    units: frozenset[str] = frozenset([""])
    errors: int = 0  # spreadsheet errors and infinities among text, which are now missing
    bounds: Any = ()  # the cells such as <0.1, by their first rows


def with_own_type(column: pd.Series) -> pd.Series:
    """Objects and Arrow values as NumPy's numbers or dates, if all are. Durations are seconds."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "iufU":
        values = pa.array(column).to_pandas(date_as_object=False)
        column = pd.Series(values.array, column.index, name=column.name)
    held = types.infer_dtype(column) if column.dtype == object else ""
    if held in _NUMBER_TYPES:
        column = column.where(column.notna(), np.nan).astype(float)
    elif held in ("date", "datetime"):
        zones = {getattr(cell, "tzinfo", None) for cell in column.dropna()}
        column = pd.to_datetime(column, utc=len(zones) > 1)
    elif held == "timedelta":
        column = pd.to_timedelta(column)
    elif held == "period":
        column = pd.to_datetime(column.map(lambda period: period.start_time, na_action="ignore"))
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    return column.dt.total_seconds() if column.dtype.kind == "m" else column


def plain_numbers(column: pd.Series, decimal: str | None, missing: Missing) -> Quantities | None:
    """The numbers, if no cell needs a closer look."""
    if types.is_any_real_numeric_dtype(column):
        return Quantities(column.to_numpy(float, na_value=np.nan))
    if types.infer_dtype(column) != "string":
        return None
    errors = pa.array(gaps.ERRORS if missing is None else [], pa.string())
    words = [*gaps.WORDS, *gaps.NUMBER_WORDS, *gaps.ERRORS] if missing is None else ["", *missing]
    whole = pa.array(column, from_pandas=True)
    try:
        for part in (whole[:20], whole):  # a column of names fails at once
            text = compute.utf8_trim_whitespace(part)
            numerals = compute.if_else(compute.is_in(text, pa.array(words)), None, text)
            if decimal == ",":  # a point is then a thousands mark, which needs a closer look
                numerals = compute.replace_substring(numerals, ".", "_")
                numerals = compute.replace_substring(numerals, ",", ".")
            numbers = numerals.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    broken = compute.sum(compute.is_in(text, errors)).as_py() or 0
    return Quantities(np.array(numbers, float), errors=broken)


def read_numbers(
    column: pd.Series,
    decimal: str | None,
    missing: Missing,
    one_unit: bool = True,
    real: Distinct | None = None,
) -> Quantities:
    """`column` has its own type, and `real` holds its distinct cells, if those are at hand.

    With `one_unit`, every cell must have the commonest unit.
    """
    if real is None and (plain := plain_numbers(column, decimal, missing)) is not None:
        return plain
    is_typed = np.zeros(len(column), bool)
    if not types.is_string_dtype(column):
        is_typed[:] = [_is_number(cell) for cell in column]
    if real is None or is_typed.any():
        real = Distinct.of(column.mask(is_typed), missing).quantities(missing)
    is_bound = real.text.str.match(cells.BOUND).to_numpy(bool)
    text = real.text.str.replace(f"^{cells.BOUND}", "", regex=True)
    numbers, units = cells.to_quantities(text, decimal, real.counts if one_unit else None)
    values = real.spread(numbers)
    values[is_typed] = column[is_typed].to_numpy(object).astype(float)
    if np.nan_to_num(values[is_typed]).any():
        if one_unit and units - {""}:
            cells.refuse_first(text, "has a unit, unlike the column's numbers")
        units.add("")
    return Quantities(values, frozenset(units), real.errors, real.text[is_bound])


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)
