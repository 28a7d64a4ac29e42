"""For a few queries on a large table: read each row once, and build nothing.

The queries sit side by side in one vector, and each gets the plain formula, so there is no margin.
"""

import numpy as np
from numpy import ndarray

from knn_search.batches import run_all, slices
from knn_search.compiled import kernel, offer
from knn_search.vectors import LANES, lowest_bit, measure_absolutes, measure_squares

PIECE = 2**22  # cells of the table in one call


def search_once(
    train: ndarray, queries: ndarray, k: int, threads: int, absolute: bool
) -> tuple[ndarray, ndarray]:
    """For at most LANES queries."""
    columns = np.zeros((train.shape[1], LANES))
    columns[:, : len(queries)] = queries.T
    parts = slices(len(train), min(PIECE / train.shape[1], len(train) / threads + 1))
    totals = np.full((len(parts), len(queries), k), np.inf)
    rows = np.zeros(totals.shape, np.intp)

    def search(place: int) -> None:
        _search(train[parts[place]], columns, totals[place], rows[place], absolute)
        rows[place] += parts[place].start

    run_all(search, range(len(parts)), threads)
    every_total, every_row = np.concatenate(totals, axis=1), np.concatenate(rows, axis=1)
    best = np.argsort(every_total, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(every_total, best, 1), np.take_along_axis(every_row, best, 1)


@kernel()
def _search(
    train: ndarray, columns: ndarray, totals: ndarray, rows: ndarray, absolute: bool
) -> None:
    count, k = totals.shape
    found, limit = np.empty(LANES), np.inf
    for row in range(len(train)):
        job = (columns, 0, LANES, train, row, train.shape[1], found, limit)
        mask = (measure_absolutes(job) if absolute else measure_squares(job)) & ((1 << count) - 1)
        while mask:
            query = lowest_bit((mask,))
            mask &= mask - 1
            if found[query] < totals[query, k - 1]:  # the lists start full of infinite totals
                offer(totals, rows, query, k, found[query], row)
                limit = totals[:, k - 1].max()
