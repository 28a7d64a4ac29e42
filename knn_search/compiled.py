"""What the compiled routes share.

numba's cache misses edits to a callee in another file: after changing this file, grid.py or
vectors.py, delete knn_search/__pycache__.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy import ndarray

CACHED_ROWS = 1024  # whose sums stay in the cache while the columns pass

# A helper allocates nothing, so it can do without the atomic reference counting on its arguments.
inline = partial(numba.njit, forceinline=True, error_model="numpy", _nrt=False)


class _ForgivingCache(FunctionCache):
    """A cache that was cut short is rebuilt, and one that cannot be written is done without."""

    def load_overload(self, *signature: Any) -> Any:
        try:
            return super().load_overload(*signature)
        except (EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(*compiled)


def kernel(**options: Any) -> Callable[[Any], Any]:
    """Serial and free of the GIL, which unlike `parallel=True` survives threads and forks."""

    def compile_lazily(function: Any) -> Any:
        compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
        with suppress(RuntimeError):  # nowhere to write the cache
            compiled._cache = _ForgivingCache(function)
        return compiled

    return compile_lazily


@inline()
def offer(totals: ndarray, rows: ndarray, query: int, held: int, distance: float, row: int) -> int:
    """Insert a row into a query's sorted list of `held` neighbours; return the new length."""
    # Unsigned places spare numba's test for negative indices.
    k, at, one = np.uint64(totals.shape[1]), np.uint64(query), np.uint64(1)
    place = np.uint64(held)
    while place > 0 and (
        distance < totals[at, place - one]
        or (distance == totals[at, place - one] and row < rows[at, place - one])
    ):
        if place < k:
            totals[at, place], rows[at, place] = totals[at, place - one], rows[at, place - one]
        place -= one
    if place < k:
        totals[at, place], rows[at, place] = distance, row
    return min(held + 1, totals.shape[1])


@inline()
def term(gap: float, absolute: bool) -> float:
    """What one column adds to a total."""
    return abs(gap) if absolute else gap * gap


@inline()
def measure(
    train: ndarray,
    base: int,
    queries: ndarray,
    query: int,
    found: ndarray,
    count: int,
    out: ndarray,
    absolute: bool,
) -> None:
    """The plain formula, for four rows at once because each sum must be added in order."""
    for i in range(0, count, 4):
        a, b = np.uint64(base + found[i]), np.uint64(base + found[min(i + 1, count - 1)])
        c = np.uint64(base + found[min(i + 2, count - 1)])
        d = np.uint64(base + found[min(i + 3, count - 1)])
        to_a = to_b = to_c = to_d = 0.0
        for column in range(train.shape[1]):
            here = queries[query, column]
            to_a += term(here - train[a, column], absolute)
            to_b += term(here - train[b, column], absolute)
            to_c += term(here - train[c, column], absolute)
            to_d += term(here - train[d, column], absolute)
        out[i], out[i + 1], out[i + 2], out[i + 3] = to_a, to_b, to_c, to_d


@kernel()
def measure_all(columns: ndarray, queries: ndarray, absolute: bool) -> ndarray:
    """The plain formula for every pair. `columns` is the table, transposed."""
    totals = np.zeros((len(queries), columns.shape[1]))
    for query in range(len(queries)):
        for column in range(len(columns)):
            here = queries[query, column]
            for row in range(columns.shape[1]):
                totals[query, row] += term(here - columns[column, row], absolute)
    return totals


@kernel()
def add_mismatches(columns: ndarray, queries: ndarray, costs: ndarray, totals: ndarray) -> None:
    """Add what the categories' 0/1 columns would, in their order, so that the bits are the same.

    Two different codes differ in two columns. The code -1 has no column, so differs in one.
    """
    for start in range(0, columns.shape[1], CACHED_ROWS):
        for query in range(len(queries)):
            sums = totals[query, start : start + CACHED_ROWS]
            for column in range(len(columns)):
                code, codes = queries[query, column], columns[column, start : start + CACHED_ROWS]
                first = costs[column]
                second = first if code >= 0 else 0.0
                for row in range(len(sums)):
                    sums[row] = sums[row] + first + second if codes[row] != code else sums[row]


@inline()
def ranked(sample: ndarray, count: int, rank: int) -> float:
    """The value at this place among a few sorted ones. Counting has no branches to mispredict."""
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += sample[j] < sample[i]
            equal += sample[j] == sample[i]
        if below <= rank < below + equal:
            return sample[i]
    return sample[0]
