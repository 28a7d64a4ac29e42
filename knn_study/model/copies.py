"""Rows whose features are identical."""

from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_search.index import as_keys


def copy_groups(values: ndarray) -> ndarray:
    """One number a row, equal for copies."""
    return np.unique(as_keys(values), return_inverse=True)[1]


class Copies(NamedTuple):
    groups: ndarray
    share: float  # of the rows that have one
    by_chance: bool  # coarse columns explain them, so new rows will have copies too

    @classmethod
    def of(cls, values: ndarray) -> Self:
        groups = copy_groups(values)
        share = _share(groups)
        if share <= 1 / 2:
            return cls(groups, share, False)
        # Shuffling each column destroys real copies, and keeps those that coarse columns cause.
        shuffled = copy_groups(np.random.default_rng(0).permuted(values, axis=0))
        return cls(groups, share, _share(shuffled) > share * 2 / 3)

    @property
    def matter(self) -> bool:
        """Whether a fair test must keep them together."""
        return self.share > 0 and not self.by_chance

    @property
    def units(self) -> ndarray:
        return self.groups if self.matter else np.arange(len(self.groups))


def _share(groups: ndarray) -> float:
    return float((np.bincount(groups)[groups] > 1).mean())


def join_groups(first: ndarray, second: ndarray) -> ndarray:
    """The finest grouping that keeps both groupings whole."""
    if np.bincount(second).max() == 1:
        return first
    from scipy.sparse import coo_array, csgraph

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first].astype(np.intp)
