"""The table behind `predict_details`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_pandas
from knn_search import Neighbours
from knn_study.model.calibration import Calibration
from knn_study.model.dataset import Dataset
from knn_study.model.encoder import Encoder
from knn_study.model.held_out import Answers

SHOWN_NEIGHBOURS = 5
SHOWN_ODDITIES = 3


def table(
    data: Dataset,
    encoder: Encoder,
    calibration: Calibration,
    values: ndarray,
    near: Neighbours,
    answers: Answers,
    is_empty: ndarray,
) -> pd.DataFrame:
    """`is_empty` marks the columns that have no value in any of the new rows."""
    squared, rows = near.first(min(SHOWN_NEIGHBOURS, len(data)))
    columns: dict[str, Any] = {"prediction": data.labels(answers.predictions)}
    if data.classes is None:
        columns["low"], columns["high"] = map(data.labels, calibration.interval(answers))
    else:
        columns["probability"] = calibration.sureness(answers)
    is_far = squared[:, 0] > calibration.far
    columns["unusual"] = _why_unusual(data, encoder, values, is_far, is_empty)
    columns["neighbours"] = named(data, rows)
    return pd.DataFrame(columns)


def named(data: Dataset, neighbours: ndarray) -> list[list[Any]]:
    """The nearest few of each row, by the table's index. As objects, a date stays a date."""
    shown = neighbours[:, :SHOWN_NEIGHBOURS]
    return data.row_names[shown.ravel()].to_numpy(object).reshape(shown.shape).tolist()


def _why_unusual(
    data: Dataset, encoder: Encoder, values: ndarray, is_far: ndarray, is_empty: ndarray
) -> ndarray:
    is_odd = np.array([column.is_unusual(own) for column, own in zip(encoder.columns, values.T)])
    is_missing, (has_missing, usual_count) = np.isnan(values), data.usually_missing
    is_sparse = is_missing.sum(axis=1) > max(usual_count, values.shape[1] / 2)
    is_odd |= is_missing.T & ((is_empty | ~has_missing)[:, None] | is_sparse)
    names = data.names
    reasons = np.where(is_far, "far from every training row", "").astype(object)
    for row in np.flatnonzero(is_odd.any(axis=0)):
        said = []
        for place in np.flatnonzero(is_odd[:, row])[: SHOWN_ODDITIES + 1]:
            oddity = "missing" if is_missing[row, place] else encoder.columns[place].oddity
            said.append(f"{oddity}: {names[place]}")
        if len(said) > SHOWN_ODDITIES:
            said[SHOWN_ODDITIES:] = ["and more"]
        reasons[row] = "; ".join(said)
    return reasons


def with_unseen(found: pd.DataFrame, subject: Any, is_new: ndarray) -> pd.DataFrame:
    marked = (f"unseen: {subject}; " + found["unusual"]).str.removesuffix("; ")
    return found.assign(unusual=np.where(is_new, marked, found["unusual"])).reset_index(drop=True)


def in_place(found: pd.DataFrame, rows: Any, values: ndarray) -> pd.DataFrame:
    """Indexed like the rows. A row whose every cell is missing gets no answer."""
    rows = as_pandas(rows)
    if isinstance(rows, pd.DataFrame):
        found.index = rows.index
    is_blank = np.isnan(values).all(axis=1)
    if is_blank.any():
        if found["prediction"].dtype.kind in "iub":  # these cannot hold NaN
            found = found.astype({"prediction": object})
        found.loc[is_blank] = np.nan
        if "unusual" in found:
            found.loc[is_blank, "unusual"] = "every cell is missing"
    return found
