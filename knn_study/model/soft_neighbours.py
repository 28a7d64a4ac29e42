"""The compiled descent behind the attribute weights.

Every sum runs across the left-out rows side by side, so the loops vectorise without reordering
any addition, and each processor gives the same bits.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from knn_search.compiled import inline, kernel

SQUARED, ABSOLUTE, MISMATCH = range(3)  # what a column adds to a distance
LEFT_OUT, LISTENED_TO = 96, 768  # rows for each step, so a step's cost has a ceiling
STEPS = 50
RATE = 0.3
STRIDE = 7919  # a prime, so that each step listens to another stretch of rows
F32 = np.float32


@inline()
def _term(gap: float, kind: int) -> Any:
    if kind == SQUARED:
        return gap * gap
    return abs(gap) if kind == ABSOLUTE else F32(gap != 0)


@inline()
def _decay(distance: Any) -> Any:
    """Nearly exp(-distance), by arithmetic alone."""
    share = max(F32(1) - distance / F32(64), F32(0.5))
    for _ in range(6):
        share *= share
    return share


@kernel()
def _slope(
    points: ndarray,
    targets: ndarray,
    worth: ndarray,
    apart: ndarray,
    own: ndarray,
    others: ndarray,
    kinds: ndarray,
    costs: ndarray,
    numeric: bool,
) -> ndarray:
    """How the loss of predicting the `own` rows from the `others` changes with each column's cost.

    `apart` holds each row's group, its period, and the first period that it may not hear.
    """
    count, columns = len(own), len(kinds)
    mine = np.ascontiguousarray(points[own].T)
    truth, group, horizon = targets[own], apart[0][own], apart[2][own]
    attention = np.zeros((len(others), count), F32)
    nearest = np.full(count, 1e30, F32)
    for j, row in enumerate(others):
        line = attention[j]
        for column in range(columns):
            value, cost, kind, cells = (
                points[row, column],
                costs[column],
                kinds[column],
                mine[column],
            )
            for i in range(count):
                line[i] += cost * _term(cells[i] - value, kind)
        its_group, its_period = apart[0, row], apart[1, row]
        for i in range(count):
            heard = (group[i] != its_group) & (its_period < horizon[i])
            line[i] = line[i] if heard else F32(1e30)
            nearest[i] = min(nearest[i], line[i])

    total, guess = np.zeros(count, F32), np.zeros(count, F32)
    for j, row in enumerate(others):
        line, target, its_worth = attention[j], targets[row], worth[row]
        for i in range(count):
            line[i] = its_worth * _decay(line[i] - nearest[i])
            total[i] += line[i]
            guess[i] += line[i] * (target if numeric else F32(target == truth[i]))
    guess /= total

    if numeric:  # the logarithm of the absolute error, so that a good fit still has a slope
        error = np.abs(guess - truth).mean() + 1e-3
        pull = (np.minimum(np.maximum((guess - truth) / error, -1), 1) / error).astype(F32)
    else:  # -log of the true class's share, gentler on wrong labels
        pull = -worth[own] / (guess + F32(0.1))
    pull = np.where(nearest < 1e29, pull / total, F32(0))

    slopes, change = np.zeros((columns, count), F32), np.empty(count, F32)
    for j, row in enumerate(others):
        line, target = attention[j], targets[row]
        for i in range(count):
            said = target if numeric else F32(target == truth[i])
            change[i] = line[i] * (guess[i] - said) * pull[i]
        for column in range(columns):
            value, kind, cells, slope = (
                points[row, column],
                kinds[column],
                mine[column],
                slopes[column],
            )
            for i in range(count):
                slope[i] += change[i] * _term(cells[i] - value, kind)
    return slopes.sum(axis=1) / count


@kernel()
def descend(
    points: ndarray,
    targets: ndarray,
    worth: ndarray,
    apart: ndarray,
    kinds: ndarray,
    numeric: bool,
    penalty: float,
    sparsity: float,
    start: float,
) -> ndarray:
    """Adam on the logarithms of the columns' costs, which are pulled towards their mean."""
    count, columns = points.shape
    logs = np.full(columns, np.log(start / columns))
    momentum, power, settled = np.zeros(columns), np.zeros(columns), np.zeros(columns)
    for step in range(1, STEPS + 1):
        own = (step * LEFT_OUT + np.arange(min(count, LEFT_OUT))) % count
        others = (step * STRIDE + np.arange(min(count, LISTENED_TO))) % count
        costs = np.exp(logs)
        slope = costs * _slope(
            points, targets, worth, apart, own, others, kinds, costs.astype(F32), numeric
        )
        slope += penalty * (logs - logs.mean()) + sparsity * np.sqrt(costs)
        momentum += 0.2 * (slope - momentum)
        power += 0.05 * (slope**2 - power)
        logs -= RATE * momentum / (1 - 0.8**step) / (np.sqrt(power / (1 - 0.95**step)) + 1e-9)
        if step > STEPS * 3 // 4:
            settled += logs
    return np.exp(settled / (STEPS - STEPS * 3 // 4))
