"""The migration of a saved model from version 1 to version 2.

Version 1 held the rows, and fitted the rest on loading. This is that fitting, with the constants
of its day. It borrows nothing that may change, so that old files predict as they always did.
"""

import re
from itertools import compress
from typing import Any

import numpy as np
from numpy import ndarray

About = dict[str, Any]
Arrays = dict[str, ndarray]

OWN_LEVELS = 30
LEVEL_LENGTH = 0.5**0.5
BEYOND = 0.5
CONSULTED = 10
SUREST = 0.02
PLANE_COLUMNS, SAMPLED_ROWS = 32, 1000
NINES = [sign * (10.0**n - 10.0**-m) for sign in (1, -1) for n in range(2, 10) for m in (0, 1, 2)]


def migrate(about: About, arrays: Arrays) -> tuple[About, Arrays]:
    values, weights = arrays["values"], arrays["weights"]
    kinds = [column["kind"] for column in about["columns"]] or ["number"] * values.shape[1]
    is_category = np.array(kinds) == "category"
    encoders = [
        (_category if kind == "category" else _number)(own[~np.isnan(own)])
        for kind, own in zip(kinds, values.T, strict=True)
    ]
    fills = np.array([encoder["fill"] or 0 for encoder in encoders], float)
    for encoder in compress(encoders, is_category):
        encoder["missing_code"] = encoder["code_of_rank"][encoder.pop("fill")]
    filled = np.where(np.isnan(values), fills, values)
    numbers, ranks = filled[:, ~is_category], filled[:, is_category]
    origins, units = _ruler(np.ascontiguousarray(numbers.T), about["recipe"]["scaler"])
    levels = np.array([max(e["code_of_rank"]) + 1 for e in encoders if "code_of_rank" in e], int)
    lengths = LEVEL_LENGTH * weights[is_category] * (levels > 1)

    sample = slice(None, None, 1 + len(values) // SAMPLED_ROWS)
    stretched = (numbers[sample] - origins) / units * weights[~is_category]
    spread = [
        (own[sample, None] == np.unique(own)) * length
        for own, length in zip(ranks.T, lengths)
        if length > 0
    ]
    planes = _widest(np.hstack([stretched[:, weights[~is_category] > 0], *spread]))

    if about["source"]["missing"] is None:
        about["columns"] = [_with_codes(*pair) for pair in zip(about["columns"], values.T)]
    promised, numeric = about["promised"], about["classes"] is None
    if about["classes"] and about["classes"]["type"].startswith(("|T", "StringDType")):
        about["classes"]["type"] = "T"
    migrated = about | {
        "table": [(column["name"], column["kind"]) for column in about["columns"]] or None,
        "row_names": _with_known_zone(about["row_names"]),
        "seed": 0,
        "encoders": encoders,
        "effects": [],
        "grades": None,
        "new_subjects": None,
        "consulted": min(CONSULTED, len(values)),
        "calibration": about["calibration"] | {"surest": SUREST},
        "measure": promised["measure"] if promised else "mae" if numeric else "accuracy",
        "expected": [promised[end] for end in ("score", "low", "high")] if promised else [],
    }
    return migrated, {
        "values": values,
        "targets": arrays["targets"],
        "learned": np.zeros(0),
        "origins": origins,
        "units": units,
        "weights": weights[~is_category],
        "levels": levels,
        "lengths": lengths,
        "planes": planes,
    }


def _with_codes(column: About, values: ndarray) -> About:
    """Version 1 kept no codes. Any far one counts, in a column that can have had some."""
    reach = column["high"] - column["low"]
    if column["kind"] != "number" or not (reach and np.isnan(values).any()):
        return column
    low, high = column["low"] - 2 * reach, column["high"] + 10 * reach
    return column | {"codes": [code for code in NINES if not low <= code <= high]}


def _with_known_zone(names: About) -> About:
    """Version 1 wrote a zone of dateutil's as its repr, such as tzfile('/.../Europe/Paris')."""
    if "(" not in names.get("zone", ""):
        return names
    path = re.search(r"([A-Z][\w+-]*(?:/[A-Z][\w+-]*)*)'\)$", names["zone"])
    return names | {"zone": path[1] if path else "UTC"}


def _number(known: ndarray) -> About:
    if not len(known):
        return {"fill": None}
    low, high = known.min(), known.max()
    margin = BEYOND * (high - low)
    return {"fill": np.median(known), "usual_low": low - margin, "usual_high": high + margin}


def _category(known: ndarray) -> About:
    counts = np.bincount(known.astype(np.intp), minlength=OWN_LEVELS + 1)
    codes = np.where(counts > 0, (counts > 0).cumsum() - 1, -1)
    return {"code_of_rank": codes.tolist(), "fill": int(counts.argmax())}


def _ruler(columns: ndarray, scaler: str) -> tuple[ndarray, ndarray]:
    low, extent = columns.min(axis=1), np.ptp(columns, axis=1)
    extent = np.where(extent > 0, extent, np.inf)
    mean = columns.mean(axis=1)
    squares = ((columns - mean[:, None]) / extent[:, None]) ** 2
    share = np.sqrt(squares.sum(axis=1) / max(columns.shape[1] - 1, 1))
    by_scaler = {
        "none": (np.zeros(len(columns)), np.ones(len(columns))),
        "normalize": (low, extent),
        "standardize": (mean, extent * np.where(share > 0, share, 1)),
    }
    return by_scaler[scaler]


def _widest(points: ndarray) -> ndarray:
    if points.shape[1] <= PLANE_COLUMNS:
        return np.arange(max(points.shape[1], 1))
    spreads = points.std(axis=0)
    spreads = np.round(spreads / (spreads.max() or 1), 6)
    return np.sort(np.argsort(-spreads, kind="stable")[:PLANE_COLUMNS])
