"""Stretch each axis so that leave-one-out kNN predicts the training rows best.

Counting mistakes gives no slope to follow, so the neighbours are made soft: row i listens to each
other row j in proportion to exp(-d²(i, j)). All weights move at once down the slope of that
leave-one-out loss, which is how columns that matter only together are found. A penalty drives
useless columns to zero. Real leave-one-out kNN then decides whether to keep the result.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_count, as_pandas, as_table
from knn_study.model.copies import copy_groups
from knn_study.model.scaling import mean_and_deviation
from knn_study.model.targets import Targets

STEPS = 120
LEFT_OUT, LISTENED_TO = 96, 768  # rows drawn for each step, so a step's cost has a ceiling
JUDGED, JUDGED_AGAINST = 1000, 20_000
K = 7
PENALTY = 0.3  # on each weight, over sqrt(rows), which is how chance slopes shrink
CLEARLY = 2.5  # standard errors


def learn_attribute_weights(
    X: Any, y: Any, *, measure: str | None = None, seed: int = 0
) -> pd.Series:
    """Return what to multiply each column of X by. Give it training rows only.

    The weights include the scaling, so use no scaler after them; `weights * X.std()` is each
    column's importance, with 1 for the greatest. If stretching does not clearly help, every
    column gets importance 1, which is plain standardizing. `measure="mae"` or `"accuracy"` says
    whether y is a quantity or a class, where that is not clear. `seed` picks the rows that
    each step draws.
    """
    X = as_pandas(X)
    table = as_table(X, "X")
    known = Targets.of(y, measure, len(table))
    random = np.random.default_rng(as_count(seed, "seed", 0))
    mean, deviation = mean_and_deviation(np.ascontiguousarray(table.T))
    points = (table - mean) / deviation
    targets = known.values
    importance = np.isfinite(deviation).astype(float)
    if len(table) > 2 * K and np.ptp(targets) > 0 and importance.sum() > 1:
        if known.measure.numeric:
            targets = (targets - targets.mean()) / targets.std()
        # A row's copies are left out with it, unless copies are the rule, as in coarse columns.
        copies = copy_groups(table)
        copies = copies if copies.max() >= len(table) / 4 else np.arange(len(table))
        learned = _descend(points, targets, copies, importance, random)
        importance = _judge(points, targets, copies, importance, learned, random)
    return pd.Series(importance / deviation, getattr(X, "columns", None), name="weight")


def _descend(
    points: ndarray, targets: ndarray, copies: ndarray, start: ndarray, random: np.random.Generator
) -> ndarray:
    """Adam on the soft leave-one-out loss."""
    count = len(points)
    weights = start * np.sqrt(4 / start.sum())
    penalty = PENALTY / np.sqrt(min(count, 4 * LISTENED_TO))
    momentum, power, settled = np.zeros((3, len(weights)))
    for step in range(1, STEPS + 1):
        rows = random.choice(count, min(count, LISTENED_TO), replace=False)
        slope = _slope(points[rows], targets[rows], copies[rows], weights) + penalty
        momentum += 0.2 * (slope - momentum)
        power += 0.05 * (slope**2 - power)
        move = momentum / (1 - 0.8**step) / (np.sqrt(power / (1 - 0.95**step)) + 1e-9)
        weights = np.maximum(weights - 0.08 * move, 0.02 * start)
        if step > STEPS * 2 / 3:
            settled += weights
    # Rounding keeps the last bits of a matrix product, which vary by machine, out of the result.
    settled = np.where(settled > 0.1 * settled.max(), settled / settled.max(), 0)
    return settled.round(2)


def _slope(points: ndarray, targets: ndarray, copies: ndarray, weights: ndarray) -> ndarray:
    """The gradient of the mean loss of the first LEFT_OUT rows, each predicted from the rest."""
    own = slice(LEFT_OUT)
    stretched = points * weights
    attention = 2 * stretched[own] @ stretched.T
    attention -= (stretched**2).sum(axis=1)
    attention[copies[own, None] == copies] = -1e300
    attention -= attention.max(axis=1, keepdims=True)
    np.exp(np.maximum(attention, -60, out=attention), out=attention)
    attention /= attention.sum(axis=1, keepdims=True)
    if targets.dtype.kind == "f":
        heard = np.broadcast_to(targets, attention.shape)
        guess = attention @ targets
        pull = 2 * np.clip(guess - targets[own], -1, 1)  # squared error, gentler on outliers
    else:
        heard = targets[own, None] == targets
        guess = (attention * heard).sum(axis=1)
        pull = -1 / (guess + 0.1)  # -log of the true class's share, gentler on wrong labels
    # How the loss changes with each pair's squared distance. Each row of it sums to zero.
    change = attention * (heard - guess[:, None]) * -pull[:, None]
    by_column = change.sum(axis=0) @ points**2 - 2 * (points[own] * (change @ points)).sum(axis=0)
    return 2 * weights * by_column / len(change)


def _judge(
    points: ndarray,
    targets: ndarray,
    copies: ndarray,
    equal: ndarray,
    learned: ndarray,
    random: np.random.Generator,
) -> ndarray:
    """Keep equal weights unless the learned ones clearly win, as they have seen these rows."""
    rows = random.permutation(np.unique(copies, return_index=True)[1])[:JUDGED_AGAINST]
    points, targets = points[rows], targets[rows]
    own = np.arange(min(len(rows), JUDGED))
    if len(rows) <= K:
        return equal

    def losses(weights: ndarray) -> ndarray:
        heard = targets[knn.build_index(points * weights).search_others(len(own), K)[1]]
        if targets.dtype.kind == "f":
            return (heard.mean(axis=1) - targets[own]) ** 2
        return (heard != targets[own, None]).mean(axis=1) ** 2

    gain = losses(equal) - losses(learned)
    return learned if gain.mean() > CLEARLY * gain.std() / np.sqrt(len(gain)) else equal
