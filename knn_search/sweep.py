"""An algorithm's answers at many k, with as little work as gives the same ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_inputs import as_numbers, as_targets, codes_of
from knn_search.matches import matches_beyond
from knn_search.neighbours import Neighbours
from knn_search.originals import beside, body_of, original_name, shortcuts_allowed
from knn_search.rounding import moderated
from knn_search.running import first_largest, running_means, running_totals, totals_of_codes
from knn_search.steps import VOTES, Steps, batches_of

Algorithm = Callable[..., Any]

_WEIGHTING_OF = {"classical_knn": "equal_weights", "weighted_knn": "inverse_square_weights"}


class Totals(NamedTuple):
    """A combiner that gives every class's total weight, queries x classes."""

    tally: Callable[[ndarray, ndarray], tuple[ndarray, ndarray]]
    classes: ndarray

    def __call__(self, labels: ndarray, weights: ndarray) -> ndarray:
        present, totals = self.tally(labels, weights)
        if len(present) == len(self.classes):
            return totals
        every_class = np.zeros((len(labels), len(self.classes)))
        every_class[:, np.searchsorted(self.classes, present)] = totals
        return every_class


class _CodeTotals(NamedTuple):
    """`Totals` with the helper's own tally, for class codes."""

    classes: int

    def __call__(self, codes: ndarray, weights: ndarray) -> ndarray:
        return totals_of_codes(codes, weights, self.classes)


def sweep(
    algorithm: Algorithm,
    near: Neighbours,
    targets: ndarray,
    classes: ndarray | None,
    ks: Sequence[int],
) -> Iterator[ndarray]:
    """Yield `algorithm(train, targets, queries, k)` for ascending ks, on the job of `near`.

    With `classes`, the targets are their codes, and so are answers that are labels. The algorithm
    still sees the labels. A stack of tables has a stack of targets, and gets one of answers.
    """
    near.most = max(near.most, ks[-1])
    steps = _steps_on_codes(algorithm, near, classes)
    is_stack = targets.ndim == 2
    if steps and (is_stack or len(ks) > 1) and steps.is_pairwise(near):
        yield from _running(steps, near, targets, classes, ks)
    elif is_stack:
        if steps:
            near.first(ks[0])  # the stack is searched faster than its tables
        tables = [near.table(place) for place in range(len(targets))]
        each = [sweep(algorithm, *table, classes, ks) for table in zip(tables, targets)]
        yield from map(np.array, zip(*each))
    elif steps and _leaves_out(near):
        yield from (steps.answer(near, targets, k) for k in ks)
    else:
        yield from (_by_calling(algorithm, near, targets, classes, k) for k in ks)


def _steps_on_codes(
    algorithm: Algorithm, near: Neighbours, classes: ndarray | None
) -> Steps | None:
    """If this is the helper's own `knn`, and nothing in it would tell codes from labels."""
    function, chosen = algorithm, {}
    if type(algorithm) is partial and not algorithm.args:
        function, chosen = algorithm.func, algorithm.keywords
    name = original_name(function)
    if name in _WEIGHTING_OF:
        weigh = beside(function, _WEIGHTING_OF[name])
    elif name == "knn" and "weigh" in chosen:
        weigh = chosen["weigh"]
    else:
        return None
    usual_combine, usual_distance = body_of(function).__defaults__
    same_distance = chosen.get("distance", usual_distance) == near.index.distance
    if not same_distance or beside(function, "nearest") is not near.index.nearest:
        return None
    combine = chosen.get("combine", usual_combine)
    if isinstance(combine, Totals):
        if original_name(combine.tally) != "tally":
            return None
        combine = _CodeTotals(len(combine.classes))
    elif classes is not None and original_name(combine) not in VOTES:
        return None
    return Steps(body_of(beside(function, "knn")), weigh, combine)


def _leaves_out(near: Neighbours) -> bool:
    """Whether the body's `nearest` is sure to use what is in hand, where that matters."""
    return near.left_out is None or body_of(near.index.nearest) is not near.index.nearest


def _running(
    steps: Steps, near: Neighbours, targets: ndarray, classes: ndarray | None, ks: Sequence[int]
) -> Iterator[ndarray]:
    near.first(near.most)
    squared, rows = (found[:, : ks[-1]] for found in near.flat())
    heard = targets.take(rows)
    with np.errstate(divide="ignore"):
        weights = steps.weigh(squared)
    matched = np.flatnonzero(weights[:, 0] == np.inf)
    weights[matched] = squared[matched] == 0
    weights = moderated(weights, weights[:, 0])

    def combined(k: int) -> ndarray:
        parts = batches_of(len(heard), targets, k)
        # Copies, since the combiner may change what it is given.
        jobs = ((heard[part, :k].copy(), weights[part, :k].copy()) for part in parts)
        return np.concatenate([steps.combine(*job) for job in jobs])

    answers: Iterator[ndarray]
    if original_name(steps.combine) == "average":
        answers = iter(running_means(heard, weights, ks))
    elif isinstance(steps.combine, _CodeTotals):
        every = running_totals(heard, weights, ks, steps.combine.classes)
        answers = (totals.T.copy() for totals in every)
    elif classes is not None and original_name(steps.combine) == "vote":
        answers = map(first_largest, running_totals(heard, weights, ks, len(classes)))
    else:
        answers = map(combined, ks)

    decided = []  # by all of a query's exact matches, at every k that holds only some of them
    for matches in matches_beyond(near, ks[0]) if len(matched) else []:
        answer = steps.combine(targets.take(matches.rows), np.ones(matches.rows.shape))
        decided.append((matches.rows.shape[1], matches.places, answer[matches.lines]))
    for k, answer in zip(ks, answers):
        for size, places, their_answers in decided:
            if size > k:
                answer[places] = their_answers
        yield answer.reshape(*near.queries.shape[:-1], *answer.shape[1:])


def _by_calling(
    algorithm: Algorithm, near: Neighbours, targets: ndarray, classes: ndarray | None, k: int
) -> ndarray:
    labels = targets if classes is None else classes[targets]

    def call(train: Any, rows: Any, queries: Any) -> ndarray:
        # Copies, since the algorithm may change what it is given.
        answers = algorithm(np.array(train[rows]), labels[rows].copy(), np.array(queries), k)
        if isinstance(getattr(algorithm, "keywords", {}).get("combine"), Totals):
            return np.asarray(answers)
        if classes is None:
            return as_numbers(as_targets(answers, len(queries), "predictions"))
        return codes_of(answers, classes, len(queries))

    train, everyone = near.index.train, slice(None)
    if near.left_out is None:
        return near.holding(call, train, everyone, near.queries)[0]
    if shortcuts_allowed():
        near.calls.clear()
        answers = near.holding(call, train, everyone, near.queries)[0]
        if near.calls and all(near.calls):
            return answers
    # It finds its neighbours in its own way, so it is shown only the rows that it may use.
    places, each = [], []
    for own, rows in near.left_out.tables():
        places.append(own)
        each.append(call(train, rows, near.queries[own]))
    return np.concatenate(each)[np.argsort(np.concatenate(places))]
