"""Columns that all but give the target away."""

from typing import Any

import numpy as np
from numpy import ndarray

from knn_study.model.column_encoders import Number
from knn_study.model.dataset import Dataset
from knn_study.model.scaling import standardize

GIVEN_AWAY = 0.95  # of the baseline's error, removed by one column alone
FEWEST_ROWS = 30
SAMPLED_ROWS = 20_000
MOST_SUMMED = 500  # columns that are tried in a linear model
EXACT = 1e-4  # of the target's spread, which leaves room for rounding


def find_leaks(data: Dataset) -> list[int]:
    """The places of the columns by which the nearest row nearly always has the same target."""
    random = np.random.default_rng(0)
    rows = random.permutation(len(data))[:SAMPLED_ROWS]
    groups = data.groups[rows]
    # Rows of one group resemble each other in every column, so only one of each takes part.
    rows = rows[np.sort(np.unique(groups, return_index=True)[1])]
    truth = data.targets[rows]
    numeric = data.measure.numeric

    def error(guesses: Any) -> float:
        return float(np.mean(np.abs(guesses - truth) if numeric else guesses != truth))

    def guesses(column: ndarray, kind: type) -> ndarray:
        nearest = _nearest(column)
        # Two different levels are no nearer for standing side by side in a list.
        is_unlike = np.nan_to_num(column, nan=-1) != np.nan_to_num(column[nearest], nan=-1)
        return np.where(is_unlike & (not issubclass(kind, Number)), usual, truth[nearest])

    usual = np.median(truth) if numeric else np.bincount(truth).argmax()
    guessing = error(usual)
    if len(rows) < FEWEST_ROWS or guessing == 0:
        return []
    return [
        place
        for place, (column, kind) in enumerate(zip(data.values[rows].T, data.kinds))
        if error(guesses(column, kind)) <= (1 - GIVEN_AWAY) * guessing
    ]


def _nearest(column: ndarray) -> ndarray:
    """For each row, another that has the nearest value. Missing values are near each other."""
    values = np.nan_to_num(column, nan=-1e200)
    order = np.argsort(values, kind="stable")
    steps = np.diff(values[order], prepend=-np.inf, append=np.inf)
    nearest = np.empty(len(order), np.intp)
    nearest[order] = order[np.arange(len(order)) + np.where(steps[:-1] <= steps[1:], -1, 1)]
    return nearest


def exact_terms(data: Dataset) -> list[int]:
    """The places of the number columns that add up to a numeric target, if any do."""
    places = np.flatnonzero([issubclass(kind, Number) for kind in data.kinds])
    rows = np.random.default_rng(0).permutation(len(data))[:SAMPLED_ROWS]
    values = data.values[np.ix_(rows, places)]
    values = np.where(np.isnan(values).mean(axis=0) > 0.1, 0, values)
    whole = ~np.isnan(values).any(axis=1)
    values, truth = values[whole], data.targets[rows][whole]
    enough = len(np.unique(truth)) > 2 and len(truth) > 2 * len(places) + 10
    if not (data.measure.numeric and enough and 0 < len(places) <= MOST_SUMMED):
        return []
    values, _ = standardize(values, values[:1])
    truth = (truth - truth.mean()) / truth.std()
    slopes = np.linalg.lstsq(values, truth)[0]
    if np.abs(values @ slopes - truth).mean() > EXACT:
        return []
    return places[np.abs(slopes) > 10 * EXACT].tolist()
