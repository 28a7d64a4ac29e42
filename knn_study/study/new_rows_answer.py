"""A file's rows with their predictions, and what there is to say about them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import encode
from knn_study.model.model import Model
from knn_study.study.intervals import Estimate
from knn_study.tables import cells
from knn_study.tables.columns import Distinct, read_column
from knn_study.tables.new_rows import NewRows
from knn_study.tables.writer import beside


class Answer(NamedTuple):
    details: pd.DataFrame  # as `predict_details` gives them
    table: pd.DataFrame  # for predictions.csv
    sentences: list[str]


def answer(model: Model, rows: NewRows) -> Answer:
    details = model.predict_details(rows.table)
    predicted = details["prediction"].notna()
    unusual = int((details["unusual"][predicted] != "").sum())
    sentences = [
        f"Predicted {predicted.sum():,} of {len(details):,} new rows; {unusual:,} look unusual."
    ]
    if check := _real_check(model, rows, details["prediction"]):
        sentences.append(check)
    target = model.data_.schema.source.target or "target"
    results = for_reading(details).rename(columns={"prediction": f"predicted {target}"})
    return Answer(details, beside(rows.given, results), [*sentences, *rows.table.attrs["notes"]])


def for_reading(details: pd.DataFrame) -> pd.DataFrame:
    """With each list of neighbours as text, and no more digits of a probability than it has."""
    listed = details["neighbours"].map(lambda rows: "; ".join(map(str, rows)), na_action="ignore")
    return details.assign(neighbours=listed).round({"probability": 3})


def _real_check(model: Model, rows: NewRows, predicted: pd.Series) -> str:
    """If the new rows hold the target, their score beside the one that was expected."""
    source = model.data_.schema.source
    names = [name for name in rows.given if cells.fold(name) == cells.fold(source.target)]
    measure = model.data_.measure
    if not names or source.target is None or not model.expected_ or measure.scores_shares:
        return ""
    try:
        truth = _truth(rows.given[names[0]], model, rows.decimal)
    except ValueError as error:
        return f"The new rows' own {source.target!r} cannot be scored: {error}."
    known = pd.notna(truth) & predicted.notna().to_numpy()
    if not known.any():
        return ""
    if measure.numeric:
        pair = truth[known].astype(float), predicted.to_numpy()[known].astype(float)
    else:
        spelled = np.array([truth[known], [_key(label) for label in predicted[known]]], object)
        pair = tuple(encode(spelled)[1])
    score = float(measure.score(*pair))
    spec = measure.spec(model.expected_[0] or score)
    return (
        f"{known.sum():,} of them hold the target. On those the {measure.title} is {score:{spec}}, "
        f"where {Estimate(*model.expected_):{spec}} was expected."
    )


def _truth(column: pd.Series, model: Model, decimal: str | None) -> ndarray:
    """Numbers, or keys of labels, some of them missing."""
    missing, classes = model.data_.schema.source.missing, model.data_.classes
    if classes is None:
        return read_column(column, "number", decimal, missing).values
    if classes.dtype.kind in "iuf":
        numbers = read_column(column, "number", decimal, missing).values
        return np.array([None if np.isnan(x) else _key(x) for x in numbers], object)
    distinct = Distinct.of(column, [] if "NA" in classes.tolist() else missing)
    return distinct.spread(np.array([_key(label) for label in distinct.text], object))


def _key(label: object) -> str:
    return cells.fold(cells.without_point_zero(str(label)))
