"""Some queries' neighbours: found once, and handed out at any k and to any algorithm."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

from knn_inputs import as_searchable
from knn_search.batches import MEMORY_CELLS, slices
from knn_search.index import Found, Index
from knn_search.left_out import LeftOut
from knn_search.originals import shortcuts_allowed

# The helper's code passes plain arrays about. This is how `nearest` knows that it has seen them.
_in_hand: ContextVar["Neighbours | None"] = ContextVar("neighbours in hand", default=None)


@dataclass(eq=False, slots=True)
class Neighbours:
    index: Index
    queries: Any  # for a stack of tables, a stack
    most: int = 0  # the largest k that will be asked for
    left_out: LeftOut | None = None
    found: Found | None = None
    found_k: int = 0
    # For each call of `nearest`, whether it knew which rows to leave out. Parts share the list.
    calls: list[bool] = field(default_factory=list)

    @classmethod
    def of(
        cls, train: Any, queries: Any, nearest: Callable[..., Found], distance: Any
    ) -> "Neighbours":
        """Those in hand, if they are for this very job."""
        held = _in_hand.get()
        if held is not None and held._is_for(train, queries, nearest, distance):
            return held
        train, queries = as_searchable(train, queries)
        new = cls(Index(train, nearest, distance), queries)
        if held is not None and held.left_out is not None:
            new.calls = held.calls
            # An edit may change the columns or the distance, and leave each row in its place.
            same_rows = len(train) == len(held.index.train)
            if same_rows and np.array_equal(train[held.left_out.rows], queries):
                new.left_out = held.left_out
        return new

    @classmethod
    def leaving_out(cls, index: Index, left_out: LeftOut, most: int) -> "Neighbours":
        """Of rows of the index itself."""
        return cls(index, index.train[left_out.rows], most, left_out)

    def _is_for(self, train: Any, queries: Any, nearest: Any, distance: Any) -> bool:
        index = self.index
        same_search = nearest is index.nearest and distance == index.distance
        return same_search and _is_same(queries, self.queries) and _is_same(train, index.train)

    @staticmethod
    def in_hand() -> "Neighbours":
        """Those that the running `knn` has just found, for a weighting that needs the points."""
        held = _in_hand.get()
        assert held is not None
        return held

    def holding(self, work: Callable[..., Any], *arguments: Any) -> tuple[Any, "Neighbours"]:
        """Call `work` with these in hand. Also return the ones that it used in the end."""
        token = _in_hand.set(self)
        try:
            return work(*arguments), self.in_hand()
        finally:
            _in_hand.reset(token)

    def hand_out(self, k: int) -> Found:
        """`first`, for a caller of `nearest`, who may change the arrays."""
        if _in_hand.get() is None:
            return self.first(k)
        _in_hand.set(self)
        self.calls.append(self.left_out is not None)
        squared, rows = self.first(k)
        return squared.copy(), rows.copy()

    def first(self, k: int) -> Found:
        """Each query's k nearest: (squared distances, rows)."""
        if self.found is None or k > self.found_k or not shortcuts_allowed():
            self._find(k)
        assert self.found is not None
        squared, rows = self.found
        return self.found if k == self.found_k else (squared[..., :k], rows[..., :k])

    def _find(self, k: int) -> None:
        most = max(k, self.most) if shortcuts_allowed() else k
        self.found, self.found_k = self._search(most), most
        if most > k and self.index.formula is None:
            # An edited search serves every k at once only if it does so at both ends.
            own = self._search(k)
            if not all(np.array_equal(a, b[..., :k]) for a, b in zip(own, self.found)):
                self.found, self.found_k, self.most = own, k, 0

    def _search(self, k: int) -> Found:
        if self.left_out is None:
            return self.index.search(self.queries, k)
        return self.left_out.search(self.index, k)

    def part(self, places: Any) -> "Neighbours":
        """Some of the queries; in a stack, the same places of each table."""
        at = places if self.queries.ndim == 2 else (slice(None), places)
        left_out = self.left_out and self.left_out.part(places)
        found = self.found and (self.found[0][at], self.found[1][at])
        return Neighbours(
            self.index, self.queries[at], self.most, left_out, found, self.found_k, self.calls
        )

    def parts(self, width: float) -> Iterator["Neighbours"]:
        """In order, and so small that an array with `width` cells a query fits in memory."""
        tables = 1 if self.queries.ndim == 2 else len(self.queries)
        parts = slices(self.queries.shape[-2], MEMORY_CELLS / (width * tables))
        return iter([self]) if len(parts) == 1 else map(self.part, parts)

    def flat(self) -> Found:
        """All that has been found, with a stack's tables numbered as one long table."""
        assert self.found is not None
        squared, rows = self.found
        if rows.ndim == 2:
            return squared, rows
        first_rows = np.arange(len(rows))[:, None, None] * self.index.train.shape[1]
        return squared.reshape(-1, rows.shape[2]), (rows + first_rows).reshape(-1, rows.shape[2])

    def table(self, place: int) -> "Neighbours":
        """One table of a stack."""
        found = self.found and (self.found[0][place], self.found[1][place])
        index = self.index.over(self.index.train[place])
        return Neighbours(index, self.queries[place], self.most, None, found, self.found_k)

    def limits(self, values: ndarray) -> tuple[ndarray, ndarray]:
        """The least and the greatest value of the rows that each query may hear."""
        if self.left_out is None:
            return values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
        return self.left_out.lowest(values), -self.left_out.lowest(-values)


def _is_same(given: Any, known: Any) -> bool:
    return given is known or (type(given) is ndarray and np.array_equal(given, known))
