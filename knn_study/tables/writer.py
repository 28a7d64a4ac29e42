"""Write a table for spreadsheets."""

from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types

from knn_study.tables.cells import is_quantity

_FORMULA = r"\s*[=+@-]"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run gets an apostrophe, and Excel its byte-order mark."""
    safe = frame.set_axis(_inert(pd.Series(frame.columns, dtype=object)), axis=1)
    for place, (_, column) in enumerate(frame.items()):
        if not (types.is_numeric_dtype(column) or column.dtype.kind in "mM"):
            safe.isetitem(place, _inert(column))
    safe.to_csv(path, index=False, encoding="utf-8-sig")


def _inert(column: pd.Series) -> Any:
    if types.infer_dtype(column) != "string":  # lists, bytes, decimals and the like
        column = pd.Series(column.tolist(), column.index, object).map(str, na_action="ignore")
    text = column.astype("string[pyarrow]")
    risky = ~text.str.fullmatch(r"[-+]?\d*\.?\d*", na=True)
    risky[risky] = text[risky].str.match(_FORMULA)
    if risky.any():
        text[risky] = [cell if is_quantity(cell.strip()) else f"'{cell}" for cell in text[risky]]
    return text


def beside(given: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The given cells, then the results. A given column whose name is needed is renamed."""
    renamed = {name: f"{name} (given)" for name in given.columns if name in results}
    return pd.concat([given.rename(columns=renamed), results], axis=1)
