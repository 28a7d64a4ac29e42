"""Labels and names as JSON, and back. A value that JSON lacks is written as {"$": [type, ...]}."""

import datetime as dt
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables.dates import zone_name

TAG = "$"


def _moment(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


# For each name: the type, its plain parts, and the way back from those. Subclasses come first.
_TYPES: dict[str, tuple[Any, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "missing": ((type(pd.NaT), type(pd.NA)), lambda _: [], lambda: None),
    "moment": (dt.datetime, lambda x: [x.isoformat(), x.tzinfo and zone_name(x.tzinfo)], _moment),
    "date": (dt.date, lambda x: [x.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda x: [x.isoformat()], dt.time.fromisoformat),
    "duration": (dt.timedelta, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "period": (pd.Period, lambda x: [str(x.start_time), x.freqstr], pd.Period),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "uuid": (UUID, lambda x: [str(x)], UUID),
}


def as_json(about: dict[str, Any]) -> str:
    return json.dumps(about, default=_as_plain)


def _as_plain(value: Any) -> Any:
    for name, (kind, parts, _) in _TYPES.items():
        if isinstance(value, kind):
            return {TAG: [name, *parts(value)]}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pd.Index([value])[0]
    if isinstance(value, np.generic) and not isinstance(value.item(), np.generic):
        return value.item()
    raise TypeError(f"{value!r} is of a type that cannot be saved; turn it into text")


def restored(value: Any) -> Any:
    """From what `json.loads` gives. It has turned our tuples into lists."""
    if isinstance(value, list):
        return tuple(map(restored, value))
    if not isinstance(value, dict):
        return value
    if TAG in value:
        name, *parts = restored(value[TAG])
        return _TYPES[name][2](*parts)
    return {name: restored(item) for name, item in value.items()}


def listed(values: ndarray) -> dict[str, Any]:
    items = values.astype(np.int64) if values.dtype.kind in "mM" else values
    return {"type": "T" if values.dtype.kind == "T" else values.dtype.str, "values": items.tolist()}


def listed_index(names: pd.Index) -> dict[str, Any]:
    """A name of a type that cannot be saved is kept as text."""
    if isinstance(names, pd.DatetimeIndex) and names.tz:
        return listed(names.tz_convert(None).to_numpy()) | {"zone": zone_name(names.tz)}
    values = names.to_numpy()
    return listed(np.fromiter(map(_savable, values), object) if values.dtype == object else values)


def _savable(name: Any) -> Any:
    if not isinstance(name, str):
        try:
            as_json({"name": name})
        except (TypeError, ValueError):
            return str(name)
    return name


def as_array(listed: dict[str, Any]) -> ndarray:
    kind = np.dtype(listed["type"])
    if kind.kind == "O":
        return np.fromiter(listed["values"], object)
    if kind.kind not in "biufmMSUT":
        raise TypeError(f"no labels are of the type {kind}")
    return np.array(listed["values"], kind.kind if kind.kind in "SU" else kind)


def as_index(listed: dict[str, Any]) -> pd.Index:
    names = pd.Index(as_array(listed), tupleize_cols=False)
    return names.tz_localize("UTC").tz_convert(listed["zone"]) if "zone" in listed else names
