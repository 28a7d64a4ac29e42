"""A method: a distance, a weighting and a combiner. Every prediction comes from one."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import choose
from knn_search import Index, Neighbours, Totals, sweep
from knn_search.sweep import Algorithm
from knn_study.model.local_linear import Planes

USUAL = ("classical", "weighted")


def named_algorithms(planes: Planes | None = None) -> dict[str, Algorithm]:
    """Looked up anew each time, so that a reloaded helper is followed."""
    return {
        "classical": knn.classical_knn,
        "weighted": knn.weighted_knn,
        "inverse": partial(knn.knn, weigh=knn.inverse_weights),
        "local_linear": partial(knn.knn, weigh=planes or Planes()),
    }


def build_index(points: Any, distance: knn.Distance = "euclidean") -> Index:
    return Index(points, knn.nearest, distance)


def median(values: ndarray, weights: ndarray) -> ndarray:
    """A combiner: the weighted median, which is the guess with the least absolute error."""
    order = np.argsort(values, axis=1)
    values = np.take_along_axis(values, order, axis=1)
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    half, queries = below[:, -1:] / 2, np.arange(len(values))
    low, high = (below >= half).argmax(axis=1), (below > half).argmax(axis=1)
    return (values[queries, low] + values[queries, high]) / 2


def as_shares(totals: ndarray, class_weights: ndarray | None = None) -> ndarray:
    """Each class's share of the vote. A local linear fit can give a class less than nothing."""
    totals = np.maximum(totals, 0)
    if class_weights is not None:
        totals *= class_weights
    return totals / np.maximum(totals.sum(axis=-1, keepdims=True), 1e-300)


@dataclass(frozen=True)
class Method:
    algorithm: partial[Any]  # of (train, targets, queries, k), with its steps bound
    classes: ndarray | None  # None for a numeric target
    takes_combiner: bool

    @classmethod
    def of(
        cls,
        choice: Any,
        distance: knn.Distance,
        classes: ndarray | None,
        takes_median: bool = False,
        planes: Planes | None = None,
    ) -> Self:
        """`choice` is a name or the caller's own function, whose own choice of steps stands."""
        function = choose(choice, named_algorithms(planes), "algorithm")
        chosen = getattr(function, "keywords", {})
        parameters = inspect.signature(function).parameters
        defaults = {name: parameters[name].default for name in parameters if name not in chosen}
        votes = defaults.get("combine") in (knn.vote, knn.vote_nearest)
        takes_combiner = votes or ("combine" in defaults and isinstance(choice, str))
        steps: dict[str, Any] = {}
        if distance != "euclidean" and "distance" in defaults:
            steps["distance"] = distance
        if classes is None and takes_combiner:
            steps["combine"] = median if takes_median else knn.average
        return cls(partial(function, **steps), classes, takes_combiner)

    def answers(
        self, near: Neighbours, targets: ndarray, ks: Sequence[int], tallied: bool = False
    ) -> Iterator[ndarray]:
        """At each of the ascending ks: numbers, class codes, or if `tallied` each class's votes."""
        algorithm, classes = self.algorithm, self.classes
        if classes is not None and tallied and self.takes_combiner:
            algorithm = partial(algorithm, combine=Totals(knn.tally, classes))
        for answer in sweep(algorithm, near, targets, classes, ks):
            if classes is not None and tallied and not self.takes_combiner:
                answer = (answer[..., None] == np.arange(len(classes))).astype(float)
            if classes is None and isinstance(algorithm.keywords.get("weigh"), Planes):
                # A plane may leave the neighbours' range, though not the table's.
                answer = answer.clip(*near.limits(targets))
            yield answer

    def predict(
        self, near: Neighbours, targets: ndarray, k: int, class_weights: ndarray | None = None
    ) -> ndarray:
        if class_weights is None:
            return next(self.answers(near, targets, [k]))
        return self.shares(near, targets, k, class_weights).argmax(axis=1)

    def shares(
        self, near: Neighbours, targets: ndarray, k: int, class_weights: ndarray | None = None
    ) -> ndarray:
        return as_shares(next(self.answers(near, targets, [k], tallied=True)), class_weights)
