"""Search many splits of one table by listing each row's neighbours in the whole table, once.

A split's query walks down its list, skips rows that do not train, and measures the others in the
split's own scaling. If that scaling multiplies no column by less than r, relative to the lists',
then a row listed at Euclidean distance D is at least r D away, and the walk stops once that
exceeds the k-th best. A query that runs out of list gets an ordinary search.

The margin. Scaling and the plain formula err by a few 2^-53 a column, relative to the table's
diagonal. The walk allows 10^-6 of it, which also covers storing D as float32.
"""

import numpy as np
from numpy import ndarray

from knn_inputs import check_distances
from knn_search.batches import MEMORY_CELLS, slices
from knn_search.compiled import kernel, measure, offer
from knn_search.index import Index

SLACK = 1e-6  # of the diagonal
TINY = 1e-130  # stands in for a diagonal of zero
SPARE_FAILURES = 32  # a split gives up once half of its queries, and these, have run out of list


class NeighbourLists:
    def __init__(self, whole: Index, unit: ndarray, length: int) -> None:
        """`whole` holds the table with each column divided by its `unit`, and perhaps shifted."""
        table = whole.train
        extent = np.ptp(table, axis=0)
        self.varies = extent > 0
        self.unit = unit[self.varies]
        self.extent = extent[self.varies]
        self.diagonal = max(float(np.linalg.norm(extent)), TINY)
        self.distances = np.empty((len(table), length), np.float32)  # in diagonals
        self.rows = np.empty((len(table), length), np.uint32)
        for part in slices(len(table), MEMORY_CELLS / length):
            squared, self.rows[part] = whole.search(table[part], length)
            self.distances[part] = np.sqrt(squared) / self.diagonal

    def search(
        self, index: Index, queries: ndarray, k: int, train: ndarray, test: ndarray, units: ndarray
    ) -> tuple[ndarray, ndarray]:
        """`index.search(queries, k)` for a stack of splits, given their row numbers and units."""
        if self.rows.shape[1] * train.shape[1] / len(self.rows) < 2 * k or not self.varies.any():
            return index.search(queries, k)  # too few of the listed rows train
        ratios = self.unit / units[:, self.varies]
        stretch = ratios.min(axis=1) * self.diagonal
        slack = SLACK * np.linalg.norm(ratios * self.extent, axis=1) + TINY
        queries, test = np.ascontiguousarray(queries), np.ascontiguousarray(test)
        squared, rows = np.empty((*test.shape, k)), np.empty((*test.shape, k), np.intp)
        done = np.zeros(test.shape, bool)
        lists = self.distances, self.rows, stretch, slack
        walk_lists(*lists, index.train, train, queries, test, squared, rows, done)
        if most_left := (~done).sum(axis=1).max():
            # A stack needs equally many queries a split, so some that are done come along.
            left = np.arange(len(done))[:, None], np.argsort(done, 1, "stable")[:, :most_left]
            squared[left], rows[left] = index.search(queries[left], k)
        check_distances(index.train, queries, squared, rows)
        return squared, rows


@kernel()
def walk_lists(
    listed_distances: ndarray,
    listed_rows: ndarray,
    stretch: ndarray,
    slack: ndarray,
    stack: ndarray,
    train: ndarray,
    stacked_queries: ndarray,
    test: ndarray,
    stacked_squared: ndarray,
    stacked_rows: ndarray,
    done: ndarray,
) -> None:
    count, length = listed_rows.shape
    k = stacked_rows.shape[2]
    places, found = np.empty(count, np.int32), np.empty(length + 1, np.int64)
    distances = np.empty(length + 4)
    for split in range(len(stack)):
        points, queries = stack[split], stacked_queries[split]
        squared, rows = stacked_squared[split], stacked_rows[split]
        for row in range(count):
            places[row] = -1
        for place in range(train.shape[1]):
            places[train[split, place]] = place
        failures = 0
        for query in range(len(queries)):
            own = np.uint64(test[split, query])
            step = held = 0
            reach = np.inf
            # Two rounds: the first k training rows set the reach, then all others within it.
            for wanted in (k, length):
                hits = 0
                while hits < wanted and step < length and listed_distances[own, step] <= reach:
                    place = places[listed_rows[own, np.uint64(step)]]
                    found[np.uint64(hits)] = place
                    hits += place >= 0
                    step += 1
                measure(points, 0, queries, query, found, hits, distances, False)
                for hit in range(hits):
                    held = offer(squared, rows, query, held, distances[hit], found[hit])
                if held == k:
                    reach = (np.sqrt(squared[query, k - 1]) + slack[split]) / stretch[split]
            done[split, query] = listed_distances[own, length - 1] > reach
            failures += not done[split, query]
            if failures > SPARE_FAILURES + query // 2:
                break  # this split's scaling is too unlike the lists'
