"""Care for the limits of float64, kept out of the way of the helper's formulas."""

import numpy as np
from numpy import ndarray

MODERATE = 1e100  # a weight within this factor of 1 can be multiplied by any target
ROUNDING = 1e-9  # relative; far more than any sum loses


def unit_rows(table: ndarray) -> ndarray:
    """Each row at length 1. Rows of zeros get an axis of their own, at right angles to the rest."""
    table = np.column_stack([table, ~table.any(axis=1)])
    table = table / np.abs(table).max(axis=1, keepdims=True)  # parallel rows now match exactly
    squared_lengths = np.zeros(len(table))
    for column in table.T:
        squared_lengths += column**2
    # A smaller part could vanish when it is squared twice.
    return (table / np.sqrt(squared_lengths)[:, None]).round(15)


def usable_weights(weights: ndarray) -> ndarray:
    """Refuse weights from which no answer can come, and moderate extreme ones."""
    lowest, highest = weights.min(), weights.max()
    if not (np.isfinite(lowest) and np.isfinite(highest)):
        raise ValueError("the weighting gave NaN or infinity to a row that is no exact match")
    if lowest >= 1 / MODERATE and highest <= MODERATE:
        return weights
    heaviest = np.abs(weights).max(axis=1)
    if not heaviest.all():
        raise ValueError("the weighting gave 0 to every neighbour of a query; make it wider")
    return moderated(weights, heaviest)


def moderated(weights: ndarray, heaviest: ndarray) -> ndarray:
    """Rescale a query's extreme weights by a power of two, which changes no vote and no mean."""
    extreme = (heaviest > MODERATE) | (heaviest < 1 / MODERATE)
    if not extreme.any():
        return weights
    return np.ldexp(weights, np.where(extreme, -np.frexp(heaviest)[1], 0)[:, None])


def without_overshoot(means: ndarray, values: ndarray) -> ndarray:
    """The mean of 0.1, 0.1 and 0.1 is 0.1, though their sum divided by three is a little more."""
    return snapped(means, values.min(axis=1), values.max(axis=1))


def snapped(means: ndarray, low: ndarray, high: ndarray) -> ndarray:
    """Only rounding is undone. Negative weights may well take a mean outside its values."""
    inside = np.minimum(np.maximum(means, low), high)
    is_rounding = (np.abs(means - inside) <= ROUNDING * np.abs(inside)) | (low == high)
    return np.where(is_rounding, inside, means)
