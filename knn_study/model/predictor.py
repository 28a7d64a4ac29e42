"""Stored points and targets, ready to be asked."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_study.model.algorithms import Algorithm, Found


def median(values: ndarray, weights: ndarray) -> ndarray:
    """A combiner: the weighted median, which is the guess with the least absolute error."""
    order = np.argsort(values, axis=1)
    values = np.take_along_axis(values, order, axis=1)
    below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    half, queries = below[:, -1:] / 2, np.arange(len(values))
    low, high = (below >= half).argmax(axis=1), (below > half).argmax(axis=1)
    return (values[queries, low] + values[queries, high]) / 2


def balancing_weights(codes: ndarray, classes: int) -> ndarray:
    """For each class, the weight that gives all of them equal say."""
    counts = np.bincount(codes, minlength=classes)
    return len(codes) / np.count_nonzero(counts) / np.maximum(counts, 1)


@dataclass(frozen=True)
class Predictor:
    algorithm: Algorithm
    index: Index
    targets: ndarray  # class codes, or numbers
    classes: ndarray | None
    k: int | None
    class_weights: ndarray | None = None
    takes_median: bool = False

    def predict(self, queries: ndarray, found: Found | None = None) -> ndarray:
        """Numbers, or labels."""
        if self.classes is None:
            combine = median if self.takes_median else knn.average
            return self.algorithm.predict(self.index, self.targets, queries, self.k, combine, found)
        if self.class_weights is not None:
            return self.classes[self.shares(queries, found).argmax(axis=1)]
        by_code = self.algorithm.takes_codes()
        targets = self.targets if by_code else self.classes[self.targets]
        answers = self.algorithm.predict(self.index, targets, queries, self.k, None, found)
        return self.classes[answers] if by_code else answers

    def shares(self, queries: ndarray, found: Found | None = None) -> ndarray:
        """Each class's share of the vote, queries x classes."""
        classes, by_code = self.classes, self.algorithm.takes_codes()
        assert classes is not None

        def tally(labels: ndarray, weights: ndarray) -> ndarray:
            present, totals = knn.tally(labels, weights)
            every_class = np.zeros((len(labels), len(classes)))
            every_class[:, present if by_code else np.searchsorted(classes, present)] = totals
            return every_class

        targets = self.targets if by_code else classes[self.targets]
        totals = self.algorithm.predict(self.index, targets, queries, self.k, tally, found)
        return as_shares(totals, self.class_weights)


def as_shares(totals: ndarray, class_weights: ndarray | None) -> ndarray:
    """A local linear fit can give a class less than nothing."""
    totals = (
        np.maximum(totals, 0) if class_weights is None else np.maximum(totals, 0) * class_weights
    )
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
