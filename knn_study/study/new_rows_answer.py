"""A file's rows with their predictions, and what there is to say about them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.model.dataset import Dataset
from knn_study.model.model import Model
from knn_study.model.new_subjects import is_unseen
from knn_study.study.intervals import Estimate
from knn_study.tables import cells, gaps
from knn_study.tables.conform import as_levels, words_beside
from knn_study.tables.distinct import Distinct
from knn_study.tables.new_rows import NewRows, read_rows
from knn_study.tables.quantities import read_numbers, with_own_type
from knn_study.tables.writer import beside


class Answer(NamedTuple):
    details: pd.DataFrame  # as `predict_details` gives them
    table: pd.DataFrame  # for predictions.csv
    sentences: list[str]


def read_for(model: Model, path: str | Path, **options: Any) -> NewRows:
    subjects = [model.new_subjects_[0]] if model.new_subjects_ else []
    return read_rows(path, model.data_.schema, subjects, **options)


def answer(model: Model, rows: NewRows) -> Answer:
    details = model.predict_details(rows.table)
    predicted = details["prediction"].notna()
    unusual = int((details["unusual"][predicted] != "").sum())
    sentences = [
        f"Predicted {predicted.sum():,} of {len(details):,} new rows; {unusual:,} look unusual."
    ]
    sentences += _real_checks(model, rows, details)
    target = model.data_.schema.source.target or "target"
    results = for_reading(details).rename(columns={"prediction": f"predicted {target}"})
    return Answer(details, beside(rows.given, results), [*sentences, *rows.table.attrs["notes"]])


def for_reading(details: pd.DataFrame) -> pd.DataFrame:
    """With each list of neighbours as text, and no more digits of a probability than it has."""
    listed = details["neighbours"].map(lambda rows: "; ".join(map(str, rows)), na_action="ignore")
    return details.assign(neighbours=listed).round({"probability": 3})


def _real_checks(model: Model, rows: NewRows, details: pd.DataFrame) -> list[str]:
    """If the new rows hold the target, their score beside the one that was expected."""
    source = model.data_.schema.source
    names = [name for name in rows.given if cells.fold(name) == cells.fold(source.target)]
    measure, classes = model.data_.measure, model.data_.target_levels
    if not names or source.target is None or not model.expected_ or measure.scores_shares:
        return []
    try:
        truth = _truth(rows.given[names[0]], model.data_, rows.decimal)
    except ValueError as error:
        return [f"The new rows' own {source.target!r} cannot be scored: {error}."]

    def scored(own: ndarray, expected: tuple[float, ...], which: str = "") -> str:
        known, predictions = truth[own], details["prediction"].to_numpy()[own]
        if classes is None:
            pair = known, predictions.astype(float)
        else:
            pair = known.astype(np.intp), pd.Index(classes, object).get_indexer(predictions)
        score = float(measure.score(*pair))
        spec = measure.spec(expected[0] or score)
        return (
            f"{own.sum():,} of them hold the target{which}. On those the {measure.title} is "
            f"{score:{spec}}, where {Estimate(*expected):{spec}} was expected."
        )

    can_be_scored = pd.notna(truth) & details["prediction"].notna().to_numpy()
    kinds = [(can_be_scored, model.expected_, "")]
    if model.new_subjects_:
        subject, other = model.new_subjects_
        is_new = is_unseen(subject, model.data_, rows.table, model.rows(rows.table))
        kinds = [
            (can_be_scored & ~is_new, model.expected_, f" and a known {subject!r}"),
            (can_be_scored & is_new, other.expected_, f" and a new {subject!r}"),
        ]
    return [scored(*kind) for kind in kinds if kind[0].any()]


def _truth(column: pd.Series, data: Dataset, decimal: str | None) -> ndarray:
    """Numbers or class codes, with NaN for a missing one. Unknown labels get codes of their own."""
    missing, classes = data.schema.source.missing, data.target_levels
    if classes is None or classes.dtype.kind in "iuf":
        numbers = gaps.without(
            read_numbers(with_own_type(column), decimal, missing).values, missing
        )
        if classes is None:
            return numbers
        column = pd.Series(numbers)
    names = [cells.without_point_zero(str(label)) for label in classes.tolist()]
    distinct = Distinct.of(column, words_beside(names, missing))
    spelled = as_levels(distinct.text, names)
    codes = pd.factorize(np.array([*names, *spelled], object))[0][len(names) :]
    if data.grades is not None and (codes >= len(names)).any():
        raise ValueError(f"{spelled[codes.argmax()]!r} has no place in the order of its levels")
    return distinct.spread(codes * 1.0)
