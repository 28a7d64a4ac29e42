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

SCORES = 2**18  # in one matrix product, so that they stay in the cache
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
        tables, count, columns = self.stack.shape
        k = rows.shape[-1]
        for part in slices(queries.shape[1], max(8, SCORES / (tables * count))):
            candidates = self._candidates(queries[:, part], k)
            flat = queries[:, part].reshape(-1, columns)
            offsets = np.repeat(np.arange(tables) * count, len(flat) // tables)[:, None]
            best, places = np.empty((len(flat), k)), np.empty((len(flat), k), np.intp)
            for few in slices(len(flat), MEASURED / (candidates.shape[1] * columns)):
                own = self.stack.reshape(-1, columns).take(candidates[few] + offsets[few], axis=0)
                own[..., 0][candidates[few] < 0] = np.inf
                best[few], places[few] = _rank(own, flat[few], k)
            squared[:, part] = best.reshape(tables, -1, k)
            rows[:, part] = np.take_along_axis(candidates, places, axis=1).reshape(tables, -1, k)

    def _candidates(self, queries: ndarray, k: int) -> ndarray:
        """For each query, the rows that may be among its k nearest, in order, padded with -1."""
        _, count, columns = self.stack.shape
        centred = queries - self.centre
        ones = np.ones((*centred.shape[:2], 1))
        scores = (np.concatenate([-2 * centred, ones], axis=2) @ self.factors).reshape(-1, count)
        span = np.sqrt(np.einsum("tqc,tqc->tq", centred, centred)) + self.reach
        margin = 2 * (3 * columns + 8) * 2.0**-53 * span.ravel() ** 2 + 1e-300

        # Any k rows give a bound. The best of each group gives a tight one, for less sorting.
        groups, sample = max(128, 8 * k), scores
        if count >= 4 * groups:
            sample = scores[:, : count - count % groups].reshape(len(scores), -1, groups).min(1)
        limit = np.partition(sample, k - 1, axis=1)[:, k - 1] + margin

        query, row = np.divmod(np.flatnonzero(scores <= limit[:, None]), count)
        lengths = np.bincount(query)
        candidates = np.full((len(scores), lengths.max()), -1)
        candidates[np.arange(candidates.shape[1]) < lengths[:, None]] = row
        return candidates


def _rank(candidates: ndarray, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Each query's k nearest among its own candidates, adding the columns in order."""
    totals = np.zeros(candidates.shape[:2])
    for column in range(queries.shape[1]):
        totals += (queries[:, column, None] - candidates[..., column]) ** 2
    places = np.argsort(totals, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(totals, places, axis=1), places
