"""Which cells stand for a missing value, and which are only odd.

A list given as `missing=` replaces the words and the codes.
"""

import re
from collections.abc import Collection
from itertools import product

import numpy as np
import pandas as pd
from numpy import ndarray

Missing = Collection[str] | None

WORDS = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
_ERROR_NAMES = "DIV/0 VALUE REF NUM NULL SPILL CALC BUSY FIELD BLOCKED CONNECT UNKNOWN PYTHON ERROR"
ERRORS = {"#NAME?", "#GETTING_DATA", *(f"#{name}!" for name in _ERROR_NAMES.split())}
# Among names these may be real answers; among numbers they are gaps.
NUMBER_WORDS = ["-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "none", "null", "missing"]
INFINITIES = ["inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞"]
NINES = [sign * (10.0**n - 10.0**-m) for sign in (1, -1) for n in range(2, 10) for m in (0, 1, 2)]
# How many times the other values' range a value must lie away. Real values seldom run far below.
FAR_BELOW, FAR_ABOVE = 2, 10
MOST_ODD = 3  # distinct values at either end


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


def without(values: ndarray, missing: Missing, codes: Collection[float] = ()) -> ndarray:
    """With NaN for infinities, for these codes, and for the numbers among `missing`."""
    codes = [*codes, *(pd.to_numeric(list(missing), errors="coerce") if missing else ())]
    is_missing = np.isinf(values)
    for code in codes:
        is_missing |= values == code
    return np.where(is_missing, np.nan, values) if is_missing.any() else values


def missing_codes(ordered: ndarray) -> tuple[float, ...]:
    """Of sorted values, those that are all nines, such as -9999, and far from the real ones."""
    if not len(ordered) or (ordered[0] not in NINES and ordered[-1] not in NINES):
        return ()
    is_nines = np.isin(ordered, NINES)
    real = ordered[~is_nines]
    if 2 * len(real) <= len(ordered) or len(np.unique(real)) < 3:
        return ()
    low, high = real[0], real[-1]
    far = (ordered < low - FAR_BELOW * (high - low)) | (ordered > high + FAR_ABOVE * (high - low))
    return tuple(np.unique(ordered[is_nines & far]).tolist())


def _ends(ordered: ndarray, count: int) -> ndarray:
    """Of sorted values, up to so many different ones from each end."""
    low, high = 0, len(ordered)
    found: set[float] = set()
    while low < high and len(found) < 2 * count:
        found |= {ordered[low], ordered[high - 1]}
        low = int(ordered.searchsorted(ordered[low], "right"))
        high = int(ordered.searchsorted(ordered[high - 1]))
    return np.array(sorted(found))


def odd_values(ordered: ndarray) -> list[float]:
    """Of sorted values, the few that lie far from all the others."""
    distinct = _ends(ordered, 2 * MOST_ODD + 1)
    for below, above in sorted(product(range(MOST_ODD + 1), repeat=2), key=sum, reverse=True):
        stop = len(distinct) - above
        if stop - below <= max(below + above, 1):
            continue
        reach = FAR_ABOVE * (distinct[stop - 1] - distinct[below])
        far_below = not below or distinct[below] - distinct[below - 1] > reach
        if far_below and (not above or distinct[stop] - distinct[stop - 1] > reach):
            return [*distinct[:below].tolist(), *distinct[stop:].tolist()]
    return []
