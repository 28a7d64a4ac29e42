"""From coded rows to points: fill the gaps, scale the numbers, spread the categories."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_tables
from knn_search import Index
from knn_study.model.scaling import Scaler

# A different category then adds 1 to the squared distance, however rare it is. Scaling its 0/1
# column instead would make a rare one outweigh everything else.
LEVEL_LENGTH = 0.5**0.5
MOST_SPREAD = 300  # 0/1 columns, past which comparing codes is quicker


def compares_codes(spread: int, distance: knn.Distance) -> bool:
    """Whether so many 0/1 columns should give way to codes. Only two distances can do that."""
    if spread <= MOST_SPREAD:
        return False
    metric = knn.build_index(np.zeros((1, 1)), distance).metric
    return metric is not None and metric.points_from is None


@dataclass(frozen=True)
class Space:
    """What the training rows taught about each column. Points have numbers, then categories."""

    is_category: ndarray
    fills: ndarray  # for gaps; NaN silences a column that had no value at all
    seen: ndarray  # category columns x codes: which levels occurred
    weights: ndarray  # what each column is multiplied by, once scaled
    as_codes: bool = False  # categories stay codes, for `Mismatches`

    @classmethod
    def of(cls, train: ndarray, is_category: ndarray, fill: bool, as_codes: bool = False) -> Self:
        """Without `fill`, which takes a while, no row may have a gap."""
        codes = train[:, is_category]
        counts = np.zeros((codes.shape[1], int(np.nanmax(codes, initial=0)) + 1), int)
        for place, column in enumerate(codes.T):
            counts[place] = np.bincount(column[column >= 0].astype(int), minlength=counts.shape[1])
        fills = np.zeros(train.shape[1])
        fills[is_category] = counts.argmax(axis=1)
        for place in np.flatnonzero(~is_category).tolist() if fill else []:
            known = train[~np.isnan(train[:, place]), place]
            fills[place] = np.median(known) if len(known) else np.nan
        return cls(is_category, fills, counts > 0, np.ones(train.shape[1]), as_codes)

    @property
    def spread(self) -> int:
        """The 0/1 columns that the categories take."""
        return int(self.seen[self._lengths > 0].sum())

    def weighted(self, weights: ndarray) -> Self:
        return replace(self, weights=weights)

    def parts(self, rows: ndarray) -> tuple[ndarray, ndarray]:
        """Return (numbers, codes), without gaps. A level that never occurred has the code -1."""
        if np.isnan(rows).any() or np.isnan(self.fills).any():
            rows = np.where(np.isnan(rows) | np.isnan(self.fills), np.nan_to_num(self.fills), rows)
        codes = rows[:, self.is_category].astype(np.intp)
        listed = np.pad(self.seen, [(0, 0), (0, 1)])
        known = listed[np.arange(codes.shape[1]), np.minimum(codes, self.seen.shape[1])]
        return rows[:, ~self.is_category], np.where(known, codes, -1)

    def place(self, train: ndarray, test: ndarray, scaler: Scaler) -> tuple[ndarray, ndarray]:
        (numbers, codes), (asked, asked_codes) = self.parts(train), self.parts(test)
        if numbers.shape[1]:
            numbers, asked = as_tables(*scaler(numbers, asked))
        return self.points(numbers, codes), self.points(asked, asked_codes)

    def points(self, scaled: ndarray, codes: ndarray) -> ndarray:
        weights = self.weights[~self.is_category]
        if (weights != 1).any():
            scaled = scaled[:, weights > 0] * weights[weights > 0]
        if self.as_codes:
            categories = codes[:, self._lengths > 0]
        else:
            columns, levels = np.nonzero(self.seen & (self._lengths > 0)[:, None])
            categories = (codes[:, columns] == levels) * self._lengths[columns]
        points = np.hstack([scaled, categories]) if categories.size else scaled
        return np.ascontiguousarray(points if points.size else np.zeros((len(points), 1)), float)

    @property
    def _lengths(self) -> ndarray:
        """Of each category's 0/1 columns. A single level tells no rows apart."""
        return LEVEL_LENGTH * self.weights[self.is_category] * (self.seen.sum(axis=1) > 1)

    def index(self, points: ndarray, distance: knn.Distance) -> Index:
        index = knn.build_index(points, distance)
        metric = index.metric
        if not self.as_codes or metric is None:
            return index
        from knn_search.mismatches import Mismatches

        lengths = self._lengths[self._lengths > 0]
        costs = 2 * lengths if metric.absolute else 2 * lengths**2
        return Index(points, Mismatches(costs, metric.absolute), index.select)
