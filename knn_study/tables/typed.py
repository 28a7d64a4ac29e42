"""Parquet and Stata files, which declare their columns' types."""

import io
import struct
import warnings
from typing import Any

import pandas as pd
import pyarrow as pa

from knn_study.tables.limits import MOST, check_size

ROW_NAMES = "row names"


def read_parquet(raw: bytes, as_given: bool) -> pd.DataFrame:
    """A named index becomes a column. So does an unnamed one, if every cell is to be kept."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(pa.BufferReader(raw)) as file:
            about = file.metadata
            check_size(about.num_columns, "columns")
            check_size(about.num_rows * about.num_columns, "cells")
            groups = map(about.row_group, range(about.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), "bytes")
            arrow = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"the file is not readable as Parquet: {error}") from None
    table = arrow.to_pandas(types_mapper=_exact_type)
    is_plain_count = table.index.equals(pd.RangeIndex(len(table)))
    for level, name in reversed(list(enumerate(table.index.names))):
        cells = table.index.get_level_values(level)
        if name is None and (is_plain_count or not as_given):
            continue
        name = ROW_NAMES if name is None else name
        if name in table and table[name].tolist() == cells.tolist():
            continue
        table.insert(0, f"{name} (index {level})" if name in table else name, cells.array)
    return table


def _exact_type(arrow_type: pa.DataType) -> Any:
    """With a missing value among them, pandas would round whole numbers to floats."""
    is_exact = pa.types.is_integer(arrow_type) or pa.types.is_nested(arrow_type)
    return pd.ArrowDtype(arrow_type) if is_exact else None


def read_stata(raw: bytes) -> pd.DataFrame:
    """Labelled values are categories, unless only some of a column's values have labels."""
    try:
        with pd.read_stata(io.BytesIO(raw), iterator=True) as file:
            width = len(file.variable_labels())
            check_size(width, "columns")
            table = file.read(MOST["cells"] // width + 1, convert_categoricals=False)
        check_size(table.size, "cells")
        with warnings.catch_warnings(action="ignore"):
            labelled = pd.read_stata(io.BytesIO(raw), order_categoricals=False)
    except (struct.error, StopIteration, LookupError, ZeroDivisionError):
        raise ValueError("the file has no rows, or is not readable as Stata's") from None
    for name, column in labelled.select_dtypes("category").items():
        if all(isinstance(label, str) for label in column.cat.categories):
            table[name] = column
    return table
