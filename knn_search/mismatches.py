"""Distances that compare categories by their codes, where spreading them would take too long."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from knn_search.compiled import kernel, measure_all

BLOCK = 1024  # rows whose sums stay in the cache while the columns pass


@dataclass(frozen=True)
class Mismatches:
    """Like the helper's distances, for rows that end in category codes from 0 to 127.

    A different code adds that column's cost to the total, as a 0/1 column for each level would.
    The code -1, a level that no training row has, is half as far from every other.
    """

    costs: ndarray
    absolute: bool

    def __call__(self, train: ndarray, queries: ndarray) -> ndarray:
        numbers = train.shape[1] - len(self.costs)
        columns = np.ascontiguousarray(train.T)
        totals = measure_all(columns[:numbers], queries[:, :numbers].copy(), self.absolute)
        codes = columns[numbers:].astype(np.int8), queries[:, numbers:].astype(np.int8)
        add_mismatches(*codes, self.costs.astype(np.float32), totals)
        return totals**2 if self.absolute else totals


@kernel()
def add_mismatches(columns: ndarray, queries: ndarray, costs: ndarray, totals: ndarray) -> None:
    sums = np.empty(BLOCK, np.float32)
    for start in range(0, columns.shape[1], BLOCK):
        length = min(BLOCK, columns.shape[1] - start)
        for query in range(len(queries)):
            sums[:] = 0
            for column in range(len(columns)):
                code, codes = queries[query, column], columns[column, start : start + length]
                cost = costs[column] if code >= 0 else costs[column] / np.float32(2)
                for row in range(length):
                    sums[row] += cost if codes[row] != code else np.float32(0)
            for row in range(length):
                totals[query, start + row] += sums[row]
