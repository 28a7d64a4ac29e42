"""Rows whose features are identical."""

import numpy as np
from numpy import ndarray

from knn_search.index import as_keys


def copy_groups(values: ndarray) -> ndarray:
    """One number a row, equal for copies."""
    return np.unique(as_keys(values), return_inverse=True)[1]


def copy_share(values: ndarray) -> float:
    """The share of rows that have a copy."""
    groups = copy_groups(values)
    return float((np.bincount(groups)[groups] > 1).mean())


def copies_by_chance(values: ndarray) -> float:
    """Shuffling each column destroys real copies, and keeps those that coarse columns cause."""
    return copy_share(np.random.default_rng(0).permuted(values, axis=0))
