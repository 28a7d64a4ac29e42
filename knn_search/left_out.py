"""Queries that are rows of the table, and so must not hear themselves."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_search.index import Found, Index


class LeftOut(NamedTuple):
    """A query hears the training rows of its fold, except those of its own group."""

    rows: ndarray  # for each query, the row that it is
    folds: ndarray  # for each query, its line of `trains`
    trains: ndarray  # folds x rows: whether the row trains
    groups: ndarray  # for each row, a whole number from 0

    @classmethod
    def alone(cls, rows: ndarray, groups: ndarray) -> Self:
        """Leave-one-out: one fold, in which every row trains."""
        return cls(rows, np.zeros(len(rows), np.intp), np.ones((1, len(groups)), bool), groups)

    def part(self, places: ndarray | slice) -> Self:
        return self._replace(rows=self.rows[places], folds=self.folds[places])

    def among(self, rows: ndarray) -> Self:
        """Only the queries that are one of these rows."""
        return self.part(np.isin(self.rows, rows))

    @property
    def room(self) -> int:
        """The largest k that every query can have."""
        return min(len(train) - skipped for _, train, skipped in self._by_fold())

    def hears(self, rows: ndarray) -> ndarray:
        """Queries x these rows."""
        others = self.groups[rows] != self.groups[self.rows, None]
        return others & self.trains[:, rows][self.folds]

    def tables(self) -> Iterator[tuple[ndarray, ndarray]]:
        """Yield (the places of some queries, all the rows that they hear)."""
        for places, train, skipped in self._by_fold():
            if not skipped:
                yield places, train
                continue
            own = self.groups[self.rows[places]]
            for group in np.unique(own):
                yield places[own == group], train[self.groups[train] != group]

    def search(self, index: Index, k: int) -> Found:
        """One search a fold, for a few more neighbours than k, from which each drops its group."""
        if index.formula is None:  # an edited search is shown only the rows that it may use
            jobs = ((places, train, 0) for places, train in self.tables())
        else:
            jobs = (job for job in self._by_fold())
        order, every_squared, every_rows = [], [], []
        for places, train, skipped in jobs:
            own = self.rows[places]
            among = index if len(train) == len(self.groups) else index.over(index.train[train])
            squared, rows = among.search(index.train[own], k + skipped)
            rows = rows if among is index else train[rows]
            if skipped:
                others = self.groups[rows] != self.groups[own, None]
                kept = others & (others.cumsum(axis=1) <= k)
                squared, rows = squared[kept].reshape(-1, k), rows[kept].reshape(-1, k)
            order.append(places)
            every_squared.append(squared)
            every_rows.append(rows)
        if len(order) == 1:
            return every_squared[0], every_rows[0]
        back = np.argsort(np.concatenate(order))
        return np.concatenate(every_squared)[back], np.concatenate(every_rows)[back]

    def lowest(self, values: ndarray) -> ndarray:
        """For each query, the least value of the rows that it hears."""
        low = np.empty(len(self.rows))
        for places, train, _ in self._by_fold():
            least = train[values[train].argmin()]
            others = train[self.groups[train] != self.groups[least]]
            is_deaf = self.groups[self.rows[places]] == self.groups[least]
            low[places] = np.where(is_deaf, values[others].min(initial=np.inf), values[least])
        return low

    def _by_fold(self) -> Iterator[tuple[ndarray, ndarray, int]]:
        """Yield (its queries' places, its training rows, the most of those that a query skips)."""
        for fold in np.unique(self.folds):
            places, train = np.flatnonzero(self.folds == fold), np.flatnonzero(self.trains[fold])
            sizes = np.bincount(self.groups[train])
            is_shared = self.trains[fold, self.rows[places]].any()
            yield places, train, int(sizes.max()) if is_shared else 0
