"""Hand out the queries' neighbours in batches, and put the answers back in order."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

import knn_inputs as inputs
from knn_search.batches import CACHE_CELLS, MEMORY_CELLS, slices
from knn_search.index import Index
from knn_search.originals import original_name

# What the shortcuts know of the helper's own steps, while those are unchanged.
PAIRWISE_WEIGHTINGS = ("equal_weights", "inverse_weights", "inverse_square_weights")  # of d alone
UNORDERED_COMBINERS = ("vote", "average")
VOTES = ("vote", "vote_nearest")  # class codes serve them as well as labels


def _asks_all_matches(weigh: Callable[[ndarray], ndarray], k: int) -> bool:
    """A weighting that divides by a distance of zero leaves the decision to the exact matches."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return not np.isfinite(weigh(np.zeros((1, k)))).all()


class Neighbourhoods:
    """Iterating gives (squared distances, targets), each queries x neighbours, nearest first.

    If `weigh` lets exact matches decide, a query that may have more than k of them comes up once
    more, with all of them. `found` is the index's answer for k or more neighbours, if at hand.
    """

    def __init__(
        self,
        index: Index,
        targets: Any,
        queries: ndarray,
        k: int | None,
        weigh: Callable[[ndarray], ndarray],
        combine: Callable[[ndarray, ndarray], Any],
        found: tuple[ndarray, ndarray] | None = None,
    ) -> None:
        count = len(index.train)
        combiner = original_name(combine)
        self.index = index
        self.queries = queries
        self.weigh = weigh
        self.found = found
        self.given = targets
        self.targets = inputs.as_targets(targets, count)
        self.k = count if k is None else inputs.as_k(k, count)
        self.unsorted = (
            k is None
            and combiner in UNORDERED_COMBINERS
            and original_name(weigh) in PAIRWISE_WEIGHTINGS
        )
        self.classes: ndarray | None = None
        if combiner in VOTES and self.targets.dtype.kind != "i":
            self.classes, self.targets = inputs.encode(self.targets)
        if combiner == "average":
            self.targets = inputs.as_numbers(self.targets)
        self._sizes: list[int] = []  # of the batches so far
        self._answer_of = np.arange(len(queries))  # each query's place among all their answers

    def __iter__(self) -> Iterator[tuple[ndarray, ndarray]]:
        crowded = np.zeros(len(self.queries), bool)
        for part in slices(len(self.queries), MEMORY_CELLS / self.k):
            squared, targets = self._find(part)
            crowded[part] = squared[:, -1] == 0
            yield from self._batches(squared, targets)
        if self.k < len(self.targets) and crowded.any() and _asks_all_matches(self.weigh, self.k):
            yield from self._all_matches(np.flatnonzero(crowded))

    def _find(self, part: slice) -> tuple[ndarray, ndarray]:
        if self.unsorted:
            squared = self.index.to_every_row(self.queries[part])
            return squared, np.broadcast_to(self.targets, squared.shape)
        if self.found is None:
            squared, rows = self.index.search(self.queries[part], self.k)
        else:
            squared, rows = (whole[part, : self.k].copy() for whole in self.found)
        return squared, self.targets[rows]

    def _batches(self, squared: ndarray, targets: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
        # A vote keeps a total for each query and label, and every neighbour may bring a new label.
        most = (MEMORY_CELLS / squared.shape[1]) ** 0.5
        for part in slices(len(squared), min(most, 1 + CACHE_CELLS / squared.shape[1])):
            self._sizes.append(part.stop - part.start)
            yield squared[part], targets[part]

    def _all_matches(self, crowded: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
        keys = self.index.match_keys(self.queries[crowded])
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        answer_of = np.empty(len(first), np.intp)  # for each distinct query
        for places, rows in self.index.exact_matches(self.queries[crowded[first]]):
            owners, starts, sizes = np.unique(places, return_index=True, return_counts=True)
            for size in np.unique(sizes):  # queries with equally many matches make a table
                alike = sizes == size
                matches = rows[starts[alike, None] + np.arange(size)]
                answer_of[owners[alike]] = sum(self._sizes) + np.arange(len(matches))
                yield from self._batches(np.zeros(matches.shape), self.targets[matches])
        self._answer_of[crowded] = answer_of[which]

    def join(self, answers: list[Any]) -> ndarray:
        """From one answer a batch to one a query. Labels keep the type that they came in."""
        for answer, size in zip(answers, self._sizes):
            if np.shape(answer)[:1] != (size,):
                raise ValueError(
                    f"combine must return one answer for each of the {size} queries that it is "
                    f"given, but its result has the shape {np.shape(answer)}"
                )
        joined = np.concatenate(answers)[self._answer_of]
        return inputs.like(self.given, joined if self.classes is None else self.classes[joined])
