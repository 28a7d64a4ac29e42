"""What the fast routes know of each built-in distance.

A route ranks rows by a *total* over the columns: of squared gaps, or of absolute ones. A distance
can use the routes if it rises strictly with such a total.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.rounding import unit_rows


class Metric(NamedTuple):
    absolute: bool  # the total adds absolute gaps, not squared ones
    to_squared: Callable[[ndarray], ndarray]  # from the total to the squared distance
    to_points: Callable[[ndarray], ndarray] | None = None  # what is done to the rows first


def _square(totals: ndarray) -> ndarray:
    with np.errstate(over="ignore"):  # the index names the cause
        return totals**2


EUCLIDEAN = Metric(False, np.asarray)

# By the helper's name for the plain formula.
METRICS = {
    "squared_distances": EUCLIDEAN,
    "squared_manhattan": Metric(True, _square),
    "squared_cosine": Metric(False, lambda total: (total / 2) ** 2, unit_rows),
}
