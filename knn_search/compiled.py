"""What the scan and the tree share.

numba's cache misses edits to a callee in another file: after changing this file or vectors.py,
delete knn_search/__pycache__.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy import ndarray

# A helper allocates nothing, so it can do without the atomic reference counting on its arguments.
inline = partial(numba.njit, forceinline=True, error_model="numpy", _nrt=False)


def kernel(**options: Any) -> Callable[[Any], Any]:
    """Serial and free of the GIL, which unlike `parallel=True` survives threads and forks."""

    def compile_lazily(function: Any) -> Any:
        jit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
        try:
            return jit(cache=True)
        except RuntimeError:  # nowhere to write the cache
            return jit()

    return compile_lazily


@inline()
def offer(squared: ndarray, rows: ndarray, query: int, held: int, distance: float, row: int) -> int:
    """Insert a row into a query's sorted list of `held` neighbours; return the new length."""
    # Unsigned places spare numba's test for negative indices.
    k, at, one = np.uint64(squared.shape[1]), np.uint64(query), np.uint64(1)
    place = np.uint64(held)
    while place > 0 and (
        distance < squared[at, place - one]
        or (distance == squared[at, place - one] and row < rows[at, place - one])
    ):
        if place < k:
            squared[at, place], rows[at, place] = squared[at, place - one], rows[at, place - one]
        place -= one
    if place < k:
        squared[at, place], rows[at, place] = distance, row
    return min(held + 1, squared.shape[1])


@inline()
def sample_median(sample: ndarray, count: int) -> float:
    """The median of a few values, by counting, which has no branches to mispredict."""
    median = sample[0]
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += sample[j] < sample[i]
            equal += sample[j] == sample[i]
        if below <= count // 2 < below + equal:
            return sample[i]
    return median
