"""The helper's combiners, sooner, and at many k with the work that they share done once.

Each function takes the neighbours' targets and weights, queries x neighbours. The ks ascend.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy import ndarray

from knn_inputs import encode
from knn_search.rounding import snapped


def totals_of_codes(codes: ndarray, weights: ndarray, classes: int) -> ndarray:
    """At one k, as queries x classes. One row of codes may serve every query."""
    cells = np.arange(len(weights))[:, None] * classes + codes
    return np.bincount(cells.ravel(), weights.ravel(), len(cells) * classes).reshape(-1, classes)


def quick_vote(labels: ndarray, weights: ndarray) -> ndarray:
    classes, codes = encode(labels)
    return classes[totals_of_codes(codes, weights, len(classes)).argmax(axis=1)]


def running_totals(
    codes: ndarray, weights: ndarray, ks: Sequence[int], classes: int
) -> Iterator[ndarray]:
    """At each k, the totals as classes x queries. Each replaces the last."""
    queries = len(codes)
    totals = np.zeros((classes, queries))
    cells = np.multiply(codes.T, queries, order="C") + np.arange(queries)  # where each vote goes
    for start, k in zip([0, *ks], ks):
        np.add.at(totals.ravel(), cells[start:k].ravel(), weights.T[start:k].ravel())
        yield totals


def first_largest(totals: ndarray) -> ndarray:
    """`totals.argmax(axis=0)`, which NumPy runs several times slower on so short an axis."""
    classes = len(totals)
    countdown = np.arange(classes, 0, -1, dtype=np.min_scalar_type(classes))[:, None]
    return (classes - ((totals == totals.max(axis=0)) * countdown).max(axis=0)).astype(np.intp)


def running_means(values: ndarray, weights: ndarray, ks: Sequence[int]) -> ndarray:
    """The weighted means, ks x queries."""
    products = weights * values
    # Each sum is taken afresh, since NumPy's order of adding depends on the length.
    means = np.array([products[:, :k].sum(axis=1) / weights[:, :k].sum(axis=1) for k in ks])
    by_rank = np.ascontiguousarray(values.T)
    low = high = by_rank[0]
    for place, (start, k) in enumerate(zip([0, *ks], ks)):
        low = np.minimum(low, by_rank[start:k].min(axis=0))
        high = np.maximum(high, by_rank[start:k].max(axis=0))
        means[place] = snapped(means[place], low, high)
    return means
