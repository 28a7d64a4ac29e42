"""The helper's `plain_search`, without sorting the rows that stand no chance."""

import numpy as np
from numpy import ndarray

GROUPS = 48  # of rows, at least, whose best scores are sorted


def keep_smallest(squared: ndarray, k: int) -> tuple[ndarray, ndarray]:
    query, row = candidates(squared, k, 0)
    return best_of(query, row, squared[query, row], k)


def candidates(scores: ndarray, k: int, margin: ndarray | float) -> tuple[ndarray, ndarray]:
    """Sorted pairs of a query and a row, with all that score within `margin` of its k-th best."""
    count = scores.shape[1]
    # Any k rows give a bound. The best of each group gives a tight one, for less sorting.
    sample = scores
    if (members := count // max(GROUPS, 6 * k, count // 40)) > 1:
        sample = scores[:, : count - count % members].reshape(len(scores), members, -1).min(axis=1)
    limit = np.partition(sample, k - 1, axis=1)[:, k - 1] + margin
    return np.divmod(np.flatnonzero(scores <= limit[:, None]), count)


def best_of(query: ndarray, row: ndarray, totals: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Each query's k smallest totals among its `candidates`, and their rows."""
    lengths = np.bincount(query)
    padded = np.full((len(lengths), lengths.max()), np.inf)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = totals
    places = np.argsort(padded, axis=1, kind="stable")[:, :k]
    pairs = places + (lengths.cumsum() - lengths)[:, None]
    return totals[pairs], row[pairs]
