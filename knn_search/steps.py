"""Run the body of the helper's `knn` on batches of queries, and again where exact matches ask."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_inputs import encode
from knn_search.batches import CACHE_CELLS, MEMORY_CELLS, slices
from knn_search.matches import matches_beyond
from knn_search.neighbours import Neighbours
from knn_search.originals import beside, original_name
from knn_search.running import quick_vote, totals_of_codes

# Weightings that depend on d alone, and never rise with it.
PAIRWISE_WEIGHTINGS = ("equal_weights", "inverse_weights", "inverse_square_weights")
VOTES = ("vote", "vote_nearest")  # class codes serve them as well as labels
CLEAR_LEAD = 1e-9  # relative; no order of adding could undo it


class Steps(NamedTuple):
    """The body, and those of its arguments that are the same for every batch."""

    body: Callable[..., Any]
    weigh: Callable[[ndarray], ndarray]
    combine: Callable[[ndarray, ndarray], Any]
    more: tuple[Any, ...] = ()  # for parameters that an edit has added
    more_named: dict[str, Any] | None = None

    @property
    def is_edited(self) -> bool:
        return original_name(self.body) != "knn"

    def is_pairwise(self, near: Neighbours) -> bool:
        """Whether a neighbour's weight is known to follow from its own distance alone."""
        return (
            not self.is_edited
            and near.index.formula is not None
            and original_name(self.weigh) in PAIRWISE_WEIGHTINGS
            and original_name(beside(self.body, "weigh_neighbours")) == "weigh_neighbours"
        )

    def answer(self, near: Neighbours, targets: ndarray, k: int) -> ndarray:
        """One answer a query, from checked input."""
        if original_name(self.combine) != "vote" or self.is_edited:
            return self._sorted_answer(near, targets, k)
        if k == len(targets) and self.is_pairwise(near):
            return self._unsorted_vote(near, targets)
        return self._replace(combine=quick_vote)._sorted_answer(near, targets, k)

    def _sorted_answer(self, near: Neighbours, targets: ndarray, k: int) -> ndarray:
        answers = []
        for large in near.parts(k):
            large.first(k)  # one large search is quicker than many small ones
            # An edit may search something else for each batch, with other exact matches.
            parts = _batches(large, targets, k) if self.is_edited else [large]
            answers += [self._with_matches(part, targets, k) for part in parts]
        return answers[0] if len(answers) == 1 else np.concatenate(answers)

    def _with_matches(self, near: Neighbours, targets: ndarray, k: int) -> ndarray:
        """Ask again, with a larger k, where exact matches decide and there are more than k."""
        answers, used = self._in_batches(near, targets, k)
        last = used.first(k)[0][:, -1]
        if k == len(targets) or last.all() or not self._divides_by_zero(used, last.argmin(), k):
            return answers
        answers = answers.copy()  # the combiner may have returned a view
        for matches in matches_beyond(used, k):
            again, size = near.part(matches.asked), matches.rows.shape[1]
            if used is near and near.index.formula is not None:
                again.found, again.found_k = (np.zeros(matches.rows.shape), matches.rows), size
            decided = self._in_batches(again, targets, size)[0]
            answers = answers.astype(np.result_type(answers, decided), copy=False)
            answers[matches.places] = decided[matches.lines]
        return answers

    def _divides_by_zero(self, near: Neighbours, matched: Any, k: int) -> bool:
        one = near.part([matched])
        with np.errstate(divide="ignore", invalid="ignore"):
            weights, _ = one.holding(self.weigh, one.first(k)[0].copy())
        return not np.isfinite(weights).all()

    def _in_batches(self, near: Neighbours, targets: ndarray, k: int) -> tuple[ndarray, Neighbours]:
        """Return (the answers, the neighbours that gave them)."""
        batches = _batches(near, targets, k)
        if len(batches) == 1:
            return self._run(near, targets, k)
        return np.concatenate([self._run(batch, targets, k)[0] for batch in batches]), near

    def _run(self, near: Neighbours, targets: ndarray, k: int) -> tuple[ndarray, Neighbours]:
        train, queries = near.index.train, near.queries
        if self.is_edited:  # it may change what it is given
            train, targets, queries = np.array(train), targets.copy(), np.array(queries)
        body = partial(self.body, **self.more_named) if self.more_named else self.body
        steps = self.weigh, self.combine, near.index.distance, *self.more
        answers, used = near.holding(body, train, targets, queries, k, *steps)
        answers = np.asarray(answers)
        if answers.shape[:1] != (len(queries),):
            raise ValueError(
                f"combine must return one answer for each of the {len(queries)} queries that it "
                f"is given, but its result has the shape {answers.shape}"
            )
        return answers, used

    def _unsorted_vote(self, near: Neighbours, labels: ndarray) -> ndarray:
        """When every row votes, the order of adding can matter only to a near tie."""
        classes, codes = encode(labels)
        weigh_neighbours = beside(self.body, "weigh_neighbours")
        winners, unclear = [], []
        for part in near.parts(len(labels)):
            every_squared = part.index.to_every_row(part.queries)
            for batch in slices(len(every_squared), CACHE_CELLS / len(labels)):
                weights = weigh_neighbours(every_squared[batch], self.weigh)
                totals = totals_of_codes(codes, weights, len(classes))
                leading = totals >= totals.max(axis=1, keepdims=True) * (1 - CLEAR_LEAD)
                winners.append(totals.argmax(axis=1))
                unclear.append(leading.sum(axis=1) > 1)
        answers, close = classes[np.concatenate(winners)], np.flatnonzero(np.concatenate(unclear))
        if len(close):
            answers[close] = self._sorted_answer(near.part(close), labels, len(labels))
        return answers


def _batches(near: Neighbours, targets: ndarray, k: int) -> list[Neighbours]:
    parts = batches_of(len(near.queries), targets, k)
    return [near] if len(parts) == 1 else [near.part(part) for part in parts]


def batches_of(queries: int, targets: ndarray, k: int) -> list[slice]:
    """A vote keeps a total for each query and label, and every neighbour may bring a new label."""
    size = (MEMORY_CELLS / k) ** 0.5
    if queries > size:
        labels = targets.size
        if targets.dtype == np.intp:
            labels = min(labels, int(targets.max()) - int(targets.min()) + 1)
        size = max(size, MEMORY_CELLS / labels)
    return slices(queries, min(size, 1 + CACHE_CELLS / k))
