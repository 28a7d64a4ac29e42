"""A model as plain data: JSON and arrays in a zip. docs/library.md describes the format."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_targets, encode
from knn_study.model import version_1
from knn_study.model.additive import Additive
from knn_study.model.calibration import Calibration
from knn_study.model.column_encoders import WEEKDAYS, one_of_each
from knn_study.model.dataset import Dataset
from knn_study.model.effects import Effect
from knn_study.model.encoder import Coordinates, Encoder
from knn_study.model.measures import measure_named
from knn_study.model.new_values import Columns
from knn_study.model.plain_data import as_array, as_index, as_json, listed, listed_index, restored
from knn_study.model.recipe import Recipe
from knn_study.model.rows import Rows
from knn_study.results import keep_permissions, staging
from knn_study.tables.files import check_archive
from knn_study.tables.limits import MOST, TooLarge
from knn_study.tables.schema import Column, Schema, Source

FORMAT = "knn-study model"
VERSION = 2
NEW_SUBJECTS = "new-subjects/"  # the folder of the model for them
_ENCODER_ARRAYS = ("origins", "units", "weights", "levels", "lengths")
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
    ArithmeticError,
)


class Fitted(NamedTuple):
    recipe: Recipe
    columns: Columns | None
    seed: int
    data: Dataset
    encoder: Encoder
    learned: ndarray  # the training rows' effects and totals
    plane_columns: Any
    consulted: int
    calibration: Calibration
    expected: tuple[float, ...]
    new_subjects: "tuple[Any, Fitted] | None"


def _plain(fitted: Fitted) -> tuple[dict[str, Any], dict[str, ndarray]]:
    """Return (what goes into model.json, the arrays by name)."""
    data, encoder = fitted.data, fitted.encoder
    about = {
        "format": FORMAT,
        "version": VERSION,
        "new_subjects": None,
        "recipe": fitted.recipe._asdict(),
        "table": fitted.columns and list(fitted.columns.items()),
        "seed": fitted.seed,
        "columns": [column._asdict() for column in data.schema.columns],
        "source": data.schema.source._asdict(),
        "encoders": [asdict(column) for column in encoder.columns],
        "effects": [(place, len(own)) for place, own in encoder.effects.items()],
        "consulted": fitted.consulted,
        "calibration": fitted.calibration._asdict(),
        "measure": data.measure.name,
        "expected": fitted.expected,
        "classes": None if data.classes is None else listed(data.classes),
        "grades": None if data.grades is None else listed(data.grades),
        "row_names": listed_index(data.row_names),
    }
    arrays = {"values": data.values, "targets": data.targets, "planes": fitted.plane_columns}
    arrays |= {name: getattr(encoder, name) for name in _ENCODER_ARRAYS}
    arrays["learned"] = fitted.learned.ravel()
    for place, own in encoder.effects.items():
        for part, effect in enumerate(own):
            arrays |= _named(f"effect-{place}-{part}", effect)
    if encoder.additive:
        arrays |= _named("additive", encoder.additive)
    if fitted.new_subjects:
        subject, other = fitted.new_subjects
        described, own_arrays = _plain(other)
        about["new_subjects"] = subject, described
        arrays |= {f"{NEW_SUBJECTS}{name}": array for name, array in own_arrays.items()}
        arrays["subjects"] = np.array(dict(data.schema.ids).get(subject, ()), float)
    return about, arrays


def write(fitted: Fitted, path: str | Path) -> None:
    """The file appears whole, and only once it has been seen to load."""
    path = Path(path).expanduser().resolve()
    about, arrays = _plain(fitted)
    try:
        with staging(path.parent, private=path.exists()) as stage:
            with zipfile.ZipFile(
                stage / path.name, "x", zipfile.ZIP_DEFLATED, compresslevel=1
            ) as archive:
                archive.writestr("model.json", as_json(about))
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
            read(stage / path.name)
            keep_permissions(path, stage / path.name)
            (stage / path.name).replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot save the model, which would not load again: {error}") from None


def _named(prefix: str, part: Effect | Additive) -> dict[str, ndarray]:
    return {f"{prefix}-{name}": array for name, array in part._asdict().items()}


def read(path: str | Path) -> Fitted:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    try:
        with zipfile.ZipFile(path) as archive:
            check_archive(archive)
            about = json.loads(archive.read("model.json"))
            if about["format"] != FORMAT:
                refusal = "is not a model saved by knn-study"
            elif about["version"] > VERSION:
                refusal = f"is of the newer version {about['version']}; upgrade knn-study"
            else:
                arrays = {
                    name.removesuffix(".npy"): _array(archive.open(name))
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
                if about["version"] == 1:
                    about, arrays = version_1.migrate(about, arrays)
                return _checked(_restored(restored(about), arrays))
    except TooLarge:
        refusal = f"unpacks to more than the limit of {MOST['bytes']:,} bytes"
    except _DAMAGE:
        refusal = "is damaged, or is not a model saved by knn-study"
    raise ValueError(f"{path.name} {refusal}")


def _array(file: IO[bytes]) -> ndarray:
    array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.kind not in "if" or (array.ndim != 1 and not array.size):
        raise ValueError("this is no array of ours")
    return array


def _restored(about: dict[str, Any], arrays: dict[str, ndarray]) -> Fitted:
    columns = tuple(Column(**column) for column in about["columns"])
    schema, new_subjects = Schema(columns, (), Source(**about["source"])), None
    if about["new_subjects"]:
        subject, described = about["new_subjects"]
        theirs = {name.removeprefix(NEW_SUBJECTS): arrays[name] for name in arrays if "/" in name}
        new_subjects = subject, _checked(_restored(described, theirs))
        schema = schema._replace(ids=((subject, tuple(arrays["subjects"].tolist())),))
    data = Dataset(
        schema=schema,
        values=arrays["values"],
        words={},
        targets=arrays["targets"],
        classes=about["classes"] and as_array(about["classes"]),
        measure=measure_named(about["measure"]),
        row_names=as_index(about["row_names"]),
        groups=np.arange(len(arrays["values"])),
        grades=about["grades"] and as_array(about["grades"]),
    )
    learned = zip(data.kinds, about["encoders"], strict=True)
    encoders = tuple(kind(**fields) for kind, fields in learned)
    recipe = Recipe(**about["recipe"])

    def part(kind: Any, prefix: str) -> Any:
        return kind(*(arrays[f"{prefix}-{name}"] for name in kind._fields))

    effects = {
        place: [part(Effect, f"effect-{place}-{number}") for number in range(count)]
        for place, count in about["effects"]
    }
    additive = part(Additive, "additive") if recipe.additive else None
    scaling = {name: arrays[name] for name in _ENCODER_ARRAYS}
    return Fitted(
        recipe=recipe,
        columns=about["table"] and dict(about["table"]),
        seed=about["seed"],
        data=data,
        encoder=Encoder(encoders, effects, additive, **scaling),
        learned=arrays["learned"].reshape(len(data), -1),
        plane_columns=arrays["planes"],
        consulted=about["consulted"],
        calibration=Calibration(**{name: float(x) for name, x in about["calibration"].items()}),
        expected=about["expected"],
        new_subjects=new_subjects,
    )


def _checked(fitted: Fitted) -> Fitted:
    """A file whose parts do not fit together would load, and then answer wrongly."""
    data, encoder, recipe = fitted.data, fitted.encoder, fitted.recipe
    recipe.method(data)  # these refuse an unknown name
    knn.distance_formula(recipe.distance)
    rows = Coordinates.of(encoder.columns, data.values).beside(fitted.learned)
    no_words = dict.fromkeys(encoder.effects, one_of_each([[0]]))
    anew = encoder.coordinates(Rows(data.values[:1], no_words)).numbers
    effects = [effect for own in encoder.effects.values() for effect in own]
    classes = 0 if data.classes is None else len(encode(as_targets(data.classes))[0])
    ranks = np.array([len(column.levels) or np.inf for column in data.schema.columns] or [np.inf])
    sound = [
        data.values.dtype == float and data.values.shape[1] == len(encoder.columns),
        not (np.isinf(data.values) | (data.values >= ranks)).any(),
        data.targets.shape == data.row_names.shape == (len(data),),
        data.targets.dtype == (float if data.measure.numeric else np.intp),
        data.measure.numeric == (data.classes is None) and np.isfinite(data.targets).all(),
        data.measure.numeric or 0 <= data.targets.min() <= data.targets.max() < classes,
        all(type(k) is int and 1 <= k <= len(data) for k in (recipe.k, fitted.consulted)),
        np.isfinite(encoder.scale(rows.numbers) * encoder.weights).all(),
        np.array_equal(encoder.levels, rows.codes.max(axis=0) + 1),
        np.isfinite([*encoder.lengths, *fitted.calibration, *fitted.expected, recipe.ridge]).all(),
        data.classes is None or classes == len(data.classes),
        (encoder.levels <= len(data) + WEEKDAYS).all(),
        anew.shape[1] == rows.numbers.shape[1] and np.isfinite(anew).all(),
        all((np.diff(terms) > 0).all() and np.isfinite(slopes).all() for terms, slopes in effects),
        data.grades is None or np.isin(data.targets, range(len(data.grades))).all(),
    ]
    if fitted.new_subjects:
        subject, other = fitted.new_subjects
        sound.append(np.array_equal(other.data.targets, data.targets))
        sound.append(len(other.data.names) == max(len(data.names) - (subject in data.names), 1))
    if not (
        all(sound) and np.isin(fitted.plane_columns, range(encoder.place(rows).shape[1])).all()
    ):
        raise ValueError("the parts do not fit together")
    return fitted
