"""k nearest neighbours in three steps: find the neighbours, weigh them, combine their targets.

`knn`, near the end, is the whole algorithm. Edit it or any step, restart Python, and the whole
study follows. The two lines that start with @ add the chores: checking the input, working in
batches, and taking a faster route to the same answer while the code is unchanged.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

import knn_inputs as inputs
from knn_search import chores, rounding

Formula = Callable[[ndarray, ndarray], ndarray]
Distance = str | Formula
Weigh = Callable[[ndarray], ndarray]
Combine = Callable[[ndarray, ndarray], Any]

# 1. Find the neighbours. Every distance is squared, with one row a query.


def squared_distances(train: ndarray, queries: ndarray) -> ndarray:
    """Euclidean: the straight line from each query (down) to each training row (across)."""
    total = np.zeros((len(queries), len(train)))
    for column in range(train.shape[1]):
        total += (queries[:, column, None] - train[:, column]) ** 2
    return total


def squared_manhattan(train: ndarray, queries: ndarray) -> ndarray:
    """Manhattan: the walk along the axes."""
    total = np.zeros((len(queries), len(train)))
    for column in range(train.shape[1]):
        total += np.abs(queries[:, column, None] - train[:, column])
    return total**2


def squared_cosine(train: ndarray, queries: ndarray) -> ndarray:
    """Cosine: 1 - cos(angle), which is half the squared line between rows of length 1."""
    return (squared_distances(rounding.unit_rows(train), rounding.unit_rows(queries)) / 2) ** 2


def distance_formula(distance: Distance) -> Formula:
    """One of the formulas above, by its name, or a function of your own."""
    by_name = {
        "euclidean": squared_distances,
        "manhattan": squared_manhattan,
        "cosine": squared_cosine,
    }
    return inputs.choose(distance, by_name, "distance")


def plain_search(squared: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Keep each query's k smallest distances, and their rows. Of equals, the earlier row wins."""
    rows = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(squared, rows, axis=1), rows


@chores.around_nearest
def nearest(
    train: Any, queries: Any, k: int, distance: Distance = "euclidean"
) -> tuple[ndarray, ndarray]:
    """Return (squared distances, training rows), each queries x k, nearest first."""
    formula = distance_formula(distance)
    return plain_search(formula(train, queries), k)


# 2. Weigh them


def equal_weights(squared: ndarray) -> ndarray:
    """Every neighbour counts the same."""
    return np.ones_like(squared)


def inverse_weights(squared: ndarray) -> ndarray:
    """A neighbour counts 1/d."""
    return 1 / np.sqrt(squared)


def inverse_square_weights(squared: ndarray) -> ndarray:
    """A neighbour counts 1/d²."""
    return 1 / squared


def weigh_neighbours(squared: ndarray, weigh: Weigh) -> ndarray:
    """Apply `weigh`. Where it divides by a distance of zero, the exact matches alone count."""
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.array(weigh(squared), dtype=float)
    exact = squared == 0
    matched = (exact & ~np.isfinite(weights)).any(axis=1)
    weights[matched] = exact[matched]
    return rounding.usable_weights(weights)


# 3. Combine their targets. Each argument has one row a query and one column a neighbour.


def tally(labels: ndarray, weights: ndarray) -> tuple[ndarray, ndarray]:
    """Return (the labels in sorted order, and for each query their total weights)."""
    classes, codes = inputs.encode(labels)  # a label's code is its place among the classes
    totals = np.zeros((len(labels), len(classes)))
    queries = np.arange(len(labels))[:, None]
    np.add.at(totals, (queries, codes), weights)  # each neighbour adds its weight to its label
    return classes, totals


def vote(labels: ndarray, weights: ndarray) -> ndarray:
    """The label with the most weight. Of equals, the label that sorts first."""
    classes, totals = tally(labels, weights)
    return classes[totals.argmax(axis=1)]


def vote_nearest(labels: ndarray, weights: ndarray) -> ndarray:
    """Like `vote`, but a tie goes to the tied label that has the nearest neighbour."""
    classes, totals = tally(labels, weights)
    support = np.take_along_axis(totals, np.searchsorted(classes, labels), axis=1)
    return labels[np.arange(len(labels)), support.argmax(axis=1)]


def average(values: ndarray, weights: ndarray) -> ndarray:
    """Regression: the weighted mean, Σwy / Σw."""
    mean = (weights * values).sum(axis=1) / weights.sum(axis=1)
    return rounding.without_overshoot(mean, values)


def most_frequent(labels: Any) -> Any:
    """The commonest label. Of equals, the label that sorts first."""
    classes, codes = inputs.encode(inputs.as_targets(labels))
    return classes.item(np.bincount(codes).argmax())


# The algorithms


@chores.around_knn
def knn(
    train: Any, targets: Any, queries: Any, k: Any,
    weigh: Weigh, combine: Combine = vote, distance: Distance = "euclidean",
) -> ndarray:
    """Predict each query from the targets of its k nearest training rows, or of all if k is None.

    `train` and `queries` are tables of numbers, and `targets` has one entry a training row.
    """
    squared, rows = nearest(train, queries, k, distance)  # 1. find
    weights = weigh_neighbours(squared, weigh)            # 2. weigh
    return combine(targets[rows], weights)                # 3. combine


def classical_knn(
    train: Any, targets: Any, queries: Any, k: int | None,
    combine: Combine = vote, distance: Distance = "euclidean",
) -> ndarray:
    """The k nearest rows count equally. Pass `combine=average` to predict numbers."""
    return knn(train, targets, queries, k, equal_weights, combine, distance)


def weighted_knn(
    train: Any, targets: Any, queries: Any, k: int | None,
    combine: Combine = vote, distance: Distance = "euclidean",
) -> ndarray:
    """Each counts 1/d². Exact matches decide alone: all of them, even if there are more than k."""
    return knn(train, targets, queries, k, inverse_square_weights, combine, distance)
