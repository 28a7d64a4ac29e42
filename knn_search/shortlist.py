"""The NumPy route: a matrix product rules out most rows, and the rest are measured exactly.

The margin. Centre the data, and let a = |query| and b = the largest |row|, with d columns and
u = 2^-53. The score |row|² - 2 query.row stands for the squared distance less a². Centring
(2u), the two dot products (d u each, in any order, fused or not) and the plain formula's own
rounding ((d + 2) u) each err by at most that share of (a + b)², which is under
E = (3d + 8) u (a + b)² in all. If k rows score t or less, then no row that scores above t + 2E
can reach or tie the k-th place. Underflow adds less than 1e-300.
"""

import numpy as np
from numpy import ndarray

from knn_search.batches import slices
from knn_search.selection import best_of, candidates

SCORES = 2**20  # in one matrix product; with fewer, threads wait for each other between calls
MEASURED = 2**19  # cells of candidate rows gathered at a time


class Shortlist:
    """Searches a stack of tables, tables x rows x columns, each with its own queries."""

    def __init__(self, stack: ndarray) -> None:
        self.stack = stack
        self.centre = stack[:, :: 1 + stack.shape[1] // 16].mean(axis=1, keepdims=True)
        centred = stack - self.centre
        norms = np.einsum("trc,trc->tr", centred, centred)
        self.reach = np.sqrt(norms.max(axis=1, keepdims=True))
        # The last column carries |row|², so one product gives the whole score.
        self.factors = np.concatenate([centred, norms[..., None]], axis=2).swapaxes(1, 2)

    def search(self, queries: ndarray, squared: ndarray, rows: ndarray) -> None:
        tables, count, _ = self.stack.shape
        k = rows.shape[-1]
        for part in slices(queries.shape[1], max(8, SCORES / (tables * count))):
            query, row = self._candidates(queries[:, part], k)
            found = best_of(query, row, self._measure(queries[:, part], query, row), k)
            squared[:, part], rows[:, part] = (half.reshape(tables, -1, k) for half in found)

    def _candidates(self, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
        """Pairs of a query and a row that may be among its k nearest."""
        _, count, columns = self.stack.shape
        centred = queries - self.centre
        ones = np.ones((*centred.shape[:2], 1))
        scores = (np.concatenate([-2 * centred, ones], axis=2) @ self.factors).reshape(-1, count)
        span = np.sqrt(np.einsum("tqc,tqc->tq", centred, centred)) + self.reach
        margin = 2 * (3 * columns + 8) * 2.0**-53 * span.ravel() ** 2 + 1e-300
        return candidates(scores, k, margin)

    def _measure(self, queries: ndarray, query: ndarray, row: ndarray) -> ndarray:
        """The plain formula for each pair, adding the columns in order."""
        _, count, columns = self.stack.shape
        row = row + query // queries.shape[1] * count
        queries, train = queries.reshape(-1, columns), self.stack.reshape(-1, columns)
        totals = np.zeros(len(query))
        for few in slices(len(query), MEASURED / columns):
            squares = queries.take(query[few], axis=0)
            squares -= train.take(row[few], axis=0)
            squares *= squares
            for column in squares.T:
                totals[few] += column
        return totals
