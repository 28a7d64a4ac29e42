"""Labels and row names as JSON, and back."""

import json
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray


def as_json(about: dict[str, Any]) -> str:
    try:
        return json.dumps(about, default=_as_plain)
    except TypeError as error:
        raise ValueError(f"cannot save the model: {error}") from None


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{value!r} is neither text nor a number; rename it")


def as_tuples(value: Any) -> Any:
    """JSON turned our tuples into lists."""
    if isinstance(value, dict):
        return {name: as_tuples(item) for name, item in value.items()}
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def listed(values: ndarray) -> dict[str, Any]:
    items = values.astype(np.int64) if values.dtype.kind in "mM" else values
    return {"type": values.dtype.str, "values": items.tolist()}


def listed_index(names: pd.Index) -> dict[str, Any]:
    """A name that JSON cannot hold, such as a period, is kept as text."""
    if getattr(names, "tz", None):
        return listed(names.tz_convert(None).to_numpy()) | {"zone": str(names.tz)}
    return json.loads(json.dumps(listed(names.to_numpy()), default=str))


def as_array(listed: dict[str, Any]) -> ndarray:
    kind = np.dtype(listed["type"])
    if kind.kind == "O":
        return np.fromiter(listed["values"], object)
    return np.array(listed["values"], str if kind.kind == "U" else kind)


def as_index(listed: dict[str, Any]) -> pd.Index:
    names = pd.Index(as_array(listed), tupleize_cols=False)
    return names.tz_localize("UTC").tz_convert(listed["zone"]) if "zone" in listed else names
