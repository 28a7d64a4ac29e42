"""A model as plain data: JSON and arrays in a zip. docs/library.md describes the format."""

import json
import secrets
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.model.confidence import Calibration
from knn_study.model.features import Features
from knn_study.model.fitted import Placed, Recipe, Rows
from knn_study.model.kept import KeptModel, Promised
from knn_study.tables.identifiers import MOST_LEVELS
from knn_study.tables.limits import MOST
from knn_study.tables.schema import Column, Schema, Source

FORMAT = "knn-study model"
VERSION = 1
_ARRAYS = ("values", "targets", "weights")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    MemoryError,
)


def save(model: KeptModel, path: str | Path) -> None:
    """The file appears whole, or not at all."""
    path, schema, classes = Path(path).expanduser(), model.features.schema, model.classes
    about = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": model.recipe._asdict(),
        "calibration": model.calibration._asdict(),
        "promised": model.promised and model.promised._asdict(),
        "columns": [column._asdict() for column in schema.columns],
        "source": schema.source._asdict(),
        "classes": None if classes is None else _listed(classes),
        "row_names": _listed_names(model.row_names),
    }
    try:
        text = json.dumps(about, default=_as_plain)
    except TypeError as error:
        raise ValueError(f"cannot save the model: {error}") from None
    arrays = model.features.values, model.placed.rows.targets, model.placed.space.weights
    unfinished = path.with_name(f".unfinished-{secrets.token_hex(4)}")
    try:
        with zipfile.ZipFile(unfinished, "x", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("model.json", text)
            for name, array in zip(_ARRAYS, arrays):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
        unfinished.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    finally:
        unfinished.unlink(missing_ok=True)


def _listed(values: ndarray) -> dict[str, Any]:
    items = values.astype(np.int64) if values.dtype.kind in "mM" else values
    return {"type": values.dtype.str, "values": items.tolist()}


def _listed_names(names: pd.Index) -> dict[str, Any]:
    """A name that JSON cannot hold, such as a period, is kept as text."""
    if getattr(names, "tz", None):
        return _listed(names.tz_convert(None).to_numpy()) | {"zone": str(names.tz)}
    return json.loads(json.dumps(_listed(names.to_numpy()), default=str))


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{value!r} is neither text nor a number; rename it")


def check_destination(path: Path) -> None:
    """Before a long run: only an earlier model may be replaced."""
    if path.exists() and not _is_model(path):
        raise ValueError(f"{path.name} exists and is no saved model; choose another name")
    if not path.parent.is_dir():
        raise ValueError(f"there is no folder to save {path.name} in")


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()


def load(path: str | Path) -> KeptModel:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(part.file_size for part in archive.infolist())
            if size > MOST["bytes"]:
                refusal = f"unpacks to {size:,} bytes, and the limit is {MOST['bytes']:,}"
            elif (about := json.loads(archive.read("model.json")))["format"] != FORMAT:
                refusal = "is not a model saved by knn-study"
            elif about["version"] > VERSION:
                refusal = f"is of the newer version {about['version']}; upgrade knn-study"
            else:
                arrays = (
                    np.load(archive.open(f"{name}.npy"), allow_pickle=False) for name in _ARRAYS
                )
                return _restore(about, *arrays)
    except _DAMAGE:
        refusal = "is damaged, or is not a model saved by knn-study"
    raise ValueError(f"{path.name} {refusal}")


def _restore(
    about: dict[str, Any], values: ndarray, targets: ndarray, weights: ndarray
) -> KeptModel:
    columns = tuple(Column(**_frozen(column)) for column in about["columns"])
    features = Features(
        values, Schema(columns, (), Source(**_frozen(about["source"]))), int(np.isnan(values).sum())
    )
    classes = None if about["classes"] is None else _array(about["classes"])
    row_names = pd.Index(_array(about["row_names"]), tupleize_cols=False)
    if zone := about["row_names"].get("zone"):
        row_names = row_names.tz_localize("UTC").tz_convert(zone)
    recipe = Recipe(**about["recipe"])
    count, width = values.shape
    codes = values[:, features.is_category]
    sound = [
        values.dtype == float and len(columns) in (0, width) and weights.shape == (width,),
        targets.shape == (count,) == row_names.shape and 1 <= recipe.k <= count,
        np.isfinite(weights).all() and np.isfinite(targets).all() and not np.isinf(values).any(),
        not ((codes < 0) | (codes > MOST_LEVELS)).any(),
        classes is None or 0 <= targets.min() <= targets.max() < len(classes),
    ]
    if not all(sound):
        raise ValueError("the parts do not fit together")
    rows = Rows(
        values, features.is_category, targets.astype(float if classes is None else np.intp), classes
    )
    calibration = partial(
        Calibration, **{name: float(x) for name, x in about["calibration"].items()}
    )
    promised = about["promised"] and Promised(**about["promised"])
    model = KeptModel(
        features, row_names, recipe, Placed.of(rows, recipe, weights), calibration, promised
    )
    model.predictor, model.calibration  # noqa: B018 (a wrong name fails here, not in a later prediction)
    return model


def _frozen(value: Any) -> Any:
    """JSON turned our tuples into lists."""
    if isinstance(value, dict):
        return {name: _frozen(item) for name, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _array(listed: dict[str, Any]) -> ndarray:
    kind = np.dtype(listed["type"])
    if kind.kind == "O":
        return np.fromiter(_frozen(listed["values"]), object)
    return np.array(listed["values"], str if kind.kind == "U" else kind)
