"""Which cells stand for a missing value. A list given as `missing=` replaces all of this."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy import ndarray

Missing = Collection[str] | None

WORDS = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
# Among names these may be real answers; among numbers they are gaps.
NUMBER_WORDS = ["-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "none", "null", "missing"]
INFINITIES = ["inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞"]
NINES = [sign * (10.0**n - 10.0**-m) for sign in (1, -1) for n in range(2, 10) for m in (0, 1, 2)]
# How many times the other values' range a code must lie away. Real values seldom run far below.
FAR_BELOW, FAR_ABOVE = 2, 10


def gap_words(cells: Collection[str], missing: Missing) -> set[str]:
    """The words that mark a gap in a column with these distinct cells."""
    if missing is not None:
        return {"", *missing}
    words = {*WORDS, *ERRORS}
    if "NA" in cells:
        # Among EU and AS, it is North America.
        others = [cell for cell in cells if cell not in words]
        codes = all(re.fullmatch("[A-Z]+", cell) for cell in others)
        if codes and any(len(cell) == 2 and cell not in ("NO", "OK") for cell in others):
            words.remove("NA")
    return words


def among_numbers(text: pd.Series, missing: Missing) -> ndarray:
    """Which cells are gaps if the column is one of numbers or dates."""
    if missing is not None:
        return text.str.lower().isin(INFINITIES).to_numpy()
    return text.str.lower().isin([*NUMBER_WORDS, *INFINITIES]).to_numpy()


def are_codes(values: ndarray, low: float, high: float) -> ndarray:
    """Which values are all nines, such as -9999, and far from the range of the real ones."""
    far = (values < low - FAR_BELOW * (high - low)) | (values > high + FAR_ABOVE * (high - low))
    far[far] = np.isin(values[far], NINES) & (high > low)
    return far


def without_codes(values: ndarray, missing: Missing) -> tuple[ndarray, str]:
    """Turn infinities and missing-value codes into gaps, and say which codes there were."""
    values = np.where(np.isfinite(values), values, np.nan)
    if missing is not None:
        codes = np.isin(values, pd.to_numeric(list(missing), errors="coerce"))
        return np.where(codes, np.nan, values), ""
    present = values[~np.isnan(values)]
    if not len(present) or (present.min() not in NINES and present.max() not in NINES):
        return values, ""
    real = present[~np.isin(present, NINES)]
    if 2 * len(real) <= len(present) or len(np.unique(real)) < 3:
        return values, ""
    codes = are_codes(values, real.min(), real.max())
    listed = " and ".join(f"{code:.12g}" for code in np.unique(values[codes]))
    note = f"has {listed} in {codes.sum():,} cells, taken as gaps; missing= (--missing) overrules"
    return np.where(codes, np.nan, values), note if listed else ""
