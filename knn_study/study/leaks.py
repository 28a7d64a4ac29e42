"""Columns that all but give the target away."""

from typing import Any

import numpy as np
from numpy import ndarray

from knn_study.model.column_encoders import Date, Number
from knn_study.model.copies import copy_groups
from knn_study.model.dataset import Dataset
from knn_study.model.scaling import standardize

GIVEN_AWAY = 0.95  # of the baseline's error, removed by one column alone
FEWEST_ROWS = 30
MISSING = -1e200  # far from every value, so that missing ones are near each other
TIME_STRETCHES = 100
SAMPLED_ROWS = 20_000
MOST_SUMMED = 500  # columns that are tried in a linear model
EXACT = 1e-4  # of the target's spread, which leaves room for rounding


def find_leaks(data: Dataset) -> list[int]:
    """The places of the columns by which the nearest row nearly always has the same target."""
    rows = np.random.default_rng(0).permutation(len(data))[:SAMPLED_ROWS]
    data = data.take(rows)
    truth, numeric = data.targets, data.measure.numeric

    def usual(targets: ndarray) -> Any:
        return np.median(targets) if numeric else np.bincount(targets).argmax()

    def error(guesses: Any) -> float:
        return float(np.mean(np.abs(guesses - truth) if numeric else guesses != truth))

    def share_removed(column: ndarray, has_order: bool, groups: ndarray = data.groups) -> float:
        values = np.nan_to_num(column, nan=MISSING)
        nearest, is_present = _nearest(values, groups), values != MISSING
        guesses = truth[nearest]
        if not has_order and is_present.any():  # a level says nothing about the next in the list
            guesses = np.where(values == values[nearest], guesses, usual(truth[is_present]))
        return 1 - error(guesses) / guessing

    guessing = error(usual(truth))
    if len(np.unique(data.groups)) < FEWEST_ROWS or guessing == 0:
        return []
    leaks = []
    for place, (name, kind, column) in enumerate(zip(data.names, data.kinds, data.values.T)):
        groups = data.groups
        if data.time and issubclass(kind, Number) and (name == data.time.name or kind is Date):
            # Any smooth series is like itself a moment later, so the time must do more than that.
            groups = data.time.rows_before() * TIME_STRETCHES // len(data)
        if share_removed(column, issubclass(kind, Number), groups) >= GIVEN_AWAY:
            leaks.append(place)
    is_missing = np.isnan(data.values)
    if not leaks and share_removed(copy_groups(is_missing * 1.0), False) >= GIVEN_AWAY:
        return [place for place, own in enumerate(is_missing.T) if _goes_with(own, truth)]
    return leaks


def _nearest(values: ndarray, groups: ndarray) -> ndarray:
    """For each row, the nearest in value of another group, as its own is like it in every way."""
    order = np.argsort(values, kind="stable")
    places = np.arange(len(order))
    starts_run = np.diff(groups[order], prepend=-1) != 0
    before = np.maximum.accumulate(np.where(starts_run, places, 0)) - 1
    after = np.append(np.flatnonzero(starts_run)[1:], len(order))[starts_run.cumsum() - 1]
    ordered = np.append(values[order], np.inf)  # which both ends then meet
    is_before = np.abs(ordered[before] - ordered[:-1]) <= ordered[after] - ordered[:-1]
    nearest = np.empty(len(order), np.intp)
    nearest[order] = order[np.where(is_before, before, after)]
    return nearest


def _goes_with(is_missing: ndarray, truth: ndarray) -> bool:
    """Whether the target explains most of a column's missing values."""
    _, classes, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    expected = (np.bincount(classes, is_missing) / sizes)[classes]
    return bool(expected.var() > is_missing.var() / 2)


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
