"""Stretch each axis so that leave-one-out kNN predicts the training rows best.

Counting mistakes gives no slope to follow, so the neighbours are made soft: row i listens to each
other row j in proportion to exp(-distance). All weights move at once down the slope of that
leave-one-out loss, which is how columns that matter only together are found. A penalty, which
fades as rows are added, holds them near each other.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_count, as_pandas, as_table
from knn_search import LeftOut
from knn_study.model.dataset import Dataset
from knn_study.model.method import build_index
from knn_study.model.scaling import mean_and_deviation

LEARNED_FROM = 8000  # rows; the descent has no time to visit more
PENALTY = 0.3  # over the number of rows
SPARSITY = 0.1  # drives useless columns to zero, where one fit has to stand alone
START = 8  # the columns' costs add up to this at first, so a row hears about its nearest few
FAINTEST = 0.03  # of the greatest weight; a column below it is left out
FARTHEST = 1e4  # standard deviations, so that float32 holds every square
JUDGED, JUDGED_AGAINST = 1000, 20_000
K = 7
CLEARLY = 2.5  # standard errors


def learned_weights(
    numbers: ndarray,
    codes: ndarray,
    data: Dataset,
    rows: ndarray,
    distance: knn.Distance,
    class_weights: ndarray | None = None,
    sparsity: float = 0.0,
) -> ndarray:
    """One weight for each scaled number, then for each category. The greatest is 1.

    They are learned from these `rows` of the data, which must come shuffled.
    """
    from knn_study.model import soft_neighbours as soft

    if not len(rows):  # a single group leaves no others to learn from
        return np.ones(numbers.shape[1] + codes.shape[1])
    rows, absolute = rows[:LEARNED_FROM], is_absolute(distance)
    data = data.take(rows)
    points = np.hstack([numbers[rows].clip(-FARTHEST, FARTHEST), codes[rows]]).astype(np.float32)
    number = soft.ABSOLUTE if absolute else soft.SQUARED
    kinds = np.repeat([number, soft.MISMATCH], [numbers.shape[1], codes.shape[1]])
    varies = np.ptp(points, axis=0) > 0
    known = data.targets
    if varies.sum() < 2 or np.ptp(known) == 0:
        return varies.astype(float)
    numeric = data.classes is None
    worth = np.ones(len(known)) if class_weights is None else class_weights[known]
    if numeric:
        known = (known - known.mean()) / np.ptp(known)
        known /= known.std()
    periods = np.zeros(len(data), int) if data.time is None else data.time.periods()
    horizons = periods + 1 if data.time is None else periods
    costs = soft.descend(
        np.ascontiguousarray(points[:, varies]),
        known.astype(np.float32),
        worth.astype(np.float32),
        np.array([data.groups, periods, horizons], np.int32, order="C"),
        kinds[varies],
        numeric,
        PENALTY / len(known),
        sparsity / len(known) ** 0.5,  # which is how chance slopes shrink
        START * (2 if absolute else 1),  # absolute gaps differ less than squared ones
    )
    weights = np.zeros(len(kinds))
    # A category's two 0/1 columns are sqrt(1/2) long, so a mismatch is sqrt(2) along the axes.
    weights[varies] = (
        costs / np.where(kinds[varies] == soft.MISMATCH, 2**0.5, 1) if absolute else costs**0.5
    )
    return weights / weights.max()


def without_faint(weights: ndarray) -> ndarray:
    weights = weights / (weights.max() or 1)
    return np.where(weights < FAINTEST, 0, weights.round(3))


def learn_attribute_weights(
    X: Any,
    y: Any,
    *,
    measure: str | None = None,
    seed: int = 0,
    distance: knn.Distance = "euclidean",
) -> pd.Series:
    """Return what to multiply each column of X by. Give it training rows only, all numbers.

    The weights include the scaling, so use no scaler after them; `weights * X.std()` is each
    column's importance, with 1 for the greatest. If stretching does not clearly help, every
    column gets importance 1, which is plain standardizing. `measure="mae"` or `"accuracy"` says
    whether y is a quantity or a class, where that is not clear. `seed` shuffles the rows, and
    `distance` is the one that the weights are for.
    """
    X = as_pandas(X)
    table = as_table(X, "X")
    data = Dataset.of(table, y, measure)
    seed = as_count(seed, "seed", 0)
    mean, deviation = mean_and_deviation(np.ascontiguousarray(table.T))
    points = (table - mean) / deviation
    importance = np.isfinite(deviation).astype(float)
    if len(table) > 2 * K:
        data = replace(data, groups=data.copies.units)
        rows = np.random.default_rng(seed).permutation(len(table))
        learned = learned_weights(points, points[:, :0], data, rows, distance, sparsity=SPARSITY)
        learned = without_faint(learned)
        distinct = np.unique(data.groups, return_index=True)[1]
        rows = np.random.default_rng(seed).permutation(distinct)[:JUDGED_AGAINST]
        if _clearly_helps(points[rows], data.targets[rows], learned, distance):
            importance = learned
    return pd.Series(importance / deviation, getattr(X, "columns", None), name="weight")


def is_absolute(distance: knn.Distance) -> bool:
    return knn.distance_formula(distance) is knn.squared_manhattan


def _clearly_helps(
    points: ndarray, targets: ndarray, weights: ndarray, distance: knn.Distance
) -> bool:
    """The weights have seen these rows, so real leave-one-out kNN must gain by a wide margin."""
    count = min(len(points), JUDGED)
    if count <= K:
        return False

    def losses(stretched: ndarray) -> ndarray:
        others = LeftOut.alone(np.arange(count), np.arange(len(points)))
        heard = targets[others.search(build_index(stretched, distance), K)[1]]
        if targets.dtype.kind == "f":
            return ((heard.mean(axis=1) - targets[:count]) / (np.ptp(targets) or 1)) ** 2
        return (heard != targets[:count, None]).mean(axis=1) ** 2

    gain = losses(points) - losses(points * weights)
    return bool(gain.mean() > CLEARLY * gain.std() / np.sqrt(count))
