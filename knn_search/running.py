"""The helper's `vote` and `average` at many k, sharing the work that they have in common."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray


def running_vote(codes: ndarray, weights: ndarray, ks: Sequence[int]) -> ndarray:
    """The winning class codes, ks x queries. `ks` ascend."""
    queries = len(codes)
    totals = np.zeros((codes.max() + 1, queries))
    cells = np.multiply(codes.T, queries, order="C") + np.arange(queries)  # where each vote goes
    winners = np.empty((len(ks), queries), np.intp)
    for place, (start, k) in enumerate(zip([0, *ks], ks)):
        np.add.at(totals.ravel(), cells[start:k].ravel(), weights.T[start:k].ravel())
        winners[place] = _first_largest(totals)
    return winners


def _first_largest(totals: ndarray) -> ndarray:
    """`totals.argmax(axis=0)`, which NumPy runs several times slower on so short an axis."""
    classes = len(totals)
    countdown = np.arange(classes, 0, -1, dtype=np.min_scalar_type(classes))[:, None]
    return classes - ((totals == totals.max(axis=0)) * countdown).max(axis=0)


def running_average(values: ndarray, weights: ndarray, ks: Sequence[int]) -> ndarray:
    """The weighted means, ks x queries. Each query's first neighbour must be its heaviest."""
    weights = weights / weights[:, :1]
    products = weights * values
    # Each sum is taken afresh, since NumPy's order of adding depends on the length.
    means = np.array([products[:, :k].sum(axis=1) / weights[:, :k].sum(axis=1) for k in ks])
    by_rank = np.ascontiguousarray(values.T)
    low = high = by_rank[0]
    for place, (start, k) in enumerate(zip([0, *ks], ks)):
        low = np.minimum(low, by_rank[start:k].min(axis=0))
        high = np.maximum(high, by_rank[start:k].max(axis=0))
        means[place] = np.minimum(np.maximum(means[place], low), high)
    return means
