"""k nearest neighbours in three steps: find the neighbours, weigh them, combine their targets.

Two weightings (`equal_weights`, `inverse_square_weights`) and two combiners (`vote`, `average`)
give classical and distance-weighted kNN, for classes and for numbers.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from knn_search import Index, inputs
from knn_search.batches import map_chunks

Weigh = Callable[[ndarray], ndarray]
Combine = Callable[[ndarray, ndarray], ndarray]

# 1. Find the neighbours


def squared_distances(train: ndarray, queries: ndarray) -> ndarray:
    """Squared Euclidean distance from each query (down) to each training row (across)."""
    total = np.zeros((len(queries), train.shape[-2]))
    for column in range(train.shape[-1]):
        total += (queries[:, column, None] - train[..., column]) ** 2
    return total


def plain_search(train: ndarray, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
    """Measure every distance and keep the k smallest. Of equals, the earlier row comes first."""
    squared = squared_distances(train, queries)
    rows = np.argsort(squared, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(squared, rows, axis=1), rows


def nearest(train: ArrayLike, queries: ArrayLike, k: int) -> tuple[ndarray, ndarray]:
    """Return (squared distances, training rows), each queries x k, nearest first.

    The answer is `plain_search`'s, bit for bit. The index gets there faster, and takes the
    queries in chunks so that memory stays small.
    """
    train, queries = inputs.as_tables(train, queries)
    return Index(train, plain_search).search(queries, inputs.as_k(k, len(train)))


# 2. Weigh them


def equal_weights(squared: ndarray) -> ndarray:
    """Every neighbour counts the same."""
    return np.ones_like(squared)


def inverse_square_weights(squared: ndarray) -> ndarray:
    """A neighbour counts 1/d². If a query has exact matches, they alone count, equally."""
    with np.errstate(divide="ignore"):
        weights = 1 / squared
    exact = squared == 0
    matched = np.bincount(np.flatnonzero(exact) // squared.shape[1]).nonzero()
    weights[matched] = exact[matched]
    return weights


# 3. Combine their targets. Each argument has one row a query and one column a neighbour.


def running_totals(codes: ndarray, weights: ndarray, ks: Sequence[int]) -> Iterator[ndarray]:
    """Yield each class's total weight (classes x queries) as k grows through `ks`."""
    queries = len(codes)
    totals = np.zeros((codes.max() + 1, queries))
    cells = np.multiply(codes.T, queries, order="C") + np.arange(queries)  # where each vote goes
    for start, k in zip([0, *ks], ks):
        np.add.at(totals.ravel(), cells[start:k].ravel(), weights.T[start:k].ravel())
        yield totals


def winners(totals: ndarray) -> ndarray:
    """The class with the most weight, and the first of equals: a faster `argmax(axis=0)`."""
    countdown = np.arange(len(totals), 0, -1, dtype=np.min_scalar_type(len(totals)))[:, None]
    return len(totals) - ((totals == totals.max(axis=0)) * countdown).max(axis=0)


def running_vote(codes: ndarray, weights: ndarray, ks: Sequence[int]) -> list[ndarray]:
    """The winning class at each k."""
    return [winners(totals) for totals in running_totals(codes, weights, ks)]


def running_average(values: ndarray, weights: ndarray, ks: Sequence[int]) -> list[ndarray]:
    """The weighted mean at each k."""
    # Measuring from the heaviest neighbour returns a constant target as exactly that constant.
    heaviest = np.arange(len(values)), weights.argmax(axis=1)
    origin, shares = values[heaviest], weights / weights[heaviest][:, None]
    sums, totals = np.cumsum(shares * (values - origin[:, None]), axis=1), np.cumsum(shares, axis=1)
    return [origin + sums[:, k - 1] / totals[:, k - 1] for k in ks]


def vote(labels: ndarray, weights: ndarray) -> ndarray:
    """The label with the most weight. Of equals, the label that sorts first."""
    classes, codes = inputs.encode(labels)
    return classes[running_vote(codes, weights, [codes.shape[1]])[0]]


def vote_nearest(labels: ndarray, weights: ndarray) -> ndarray:
    """Like `vote`, but a tie goes to the tied label that has the nearest neighbour."""
    classes, codes = inputs.encode(labels)
    (totals,) = running_totals(codes, weights, [codes.shape[1]])
    first_leader = np.take_along_axis(totals.T, codes, axis=1).argmax(axis=1)
    return classes[codes[np.arange(len(codes)), first_leader]]


def average(values: ndarray, weights: ndarray) -> ndarray:
    """The weighted mean of the neighbours' values: regression."""
    return running_average(values, weights, [values.shape[1]])[0]


def most_frequent(labels: ArrayLike) -> Any:
    """The commonest label. Of equals, the label that sorts first."""
    everyone = inputs.as_targets(labels)[None]
    return vote(everyone, np.ones(everyone.shape)).item()


# The algorithms


def classical_knn(
    train: ArrayLike, targets: ArrayLike, queries: ArrayLike, k: int | None, combine: Combine = vote
) -> ndarray:
    """Predict each query from its k nearest training rows, which count equally.

    `train` and `queries` are tables of numbers, and `targets` has one entry a training row.
    Pass `combine=average` to predict numbers.
    """
    return knn(train, targets, queries, k, equal_weights, combine)


def weighted_knn(
    train: ArrayLike, targets: ArrayLike, queries: ArrayLike, k: int | None, combine: Combine = vote
) -> ndarray:
    """Predict each query from its k nearest training rows, each weighted by 1/d².

    With `k=None` every row counts. If training rows match a query exactly, all of them decide
    it, even when there are more than k, and no other row does.
    """
    return knn(train, targets, queries, k, inverse_square_weights, combine)


def knn(
    train: ArrayLike,
    targets: ArrayLike,
    queries: ArrayLike,
    k: int | None,
    weigh: Weigh,
    combine: Combine,
) -> ndarray:
    """Check the input, predict, and return labels of the type that came in."""
    train, queries = inputs.as_tables(train, queries)
    index, values = Index(train, plain_search), inputs.as_targets(targets, len(train))
    k = None if k is None else inputs.as_k(k, len(train))
    if combine in (vote, vote_nearest):
        classes, codes = inputs.encode(values)
        return inputs.like(targets, classes[predict(index, codes, queries, k, weigh, combine)])
    values = inputs.as_numbers(values) if combine is average else values
    return predict(index, values, queries, k, weigh, combine)


def predict(
    index: Index, targets: ndarray, queries: ndarray, k: int | None, weigh: Weigh, combine: Combine
) -> ndarray:
    """Find, weigh and combine, a chunk of queries at a time."""
    if k is None and combine is vote_nearest:
        k = len(targets)  # this combiner needs its neighbours in order

    def from_every_row(chunk: ndarray) -> ndarray:
        squared = squared_distances(index.columns.T, chunk)
        inputs.check_underflow(index.train, chunk, squared)
        return combine(np.broadcast_to(targets, squared.shape), weigh(squared))

    def from_nearest(chunk: ndarray, k: int) -> ndarray:
        squared, rows = index.search(chunk, k)
        predictions = combine(targets[rows], weigh(squared))
        crowded = squared[:, -1] == 0  # more exact matches may lie beyond the k-th
        if weigh is inverse_square_weights and crowded.any():
            predictions[crowded] = from_all_matches(index.train, targets, rows[crowded, 0], combine)
        return predictions

    if k is None:
        return map_chunks(from_every_row, queries, len(targets), threaded=True)
    # A vote keeps one total a class, so many classes take memory just as many neighbours do.
    classes = np.clip(targets.max(), 0, len(targets)) if targets.dtype.kind == "i" else 0
    return map_chunks(lambda chunk: from_nearest(chunk, k), queries, k + int(classes))


def from_all_matches(train: ndarray, targets: ndarray, rows: ndarray, combine: Combine) -> ndarray:
    """For each of `rows`, combine the targets of every training row that is identical to it."""
    points, which = np.unique(rows, return_inverse=True)
    # Search the other way round: each training row finds the point that it equals, if any.
    likely = np.flatnonzero(np.isin(train[:, 0], train[points, 0]))
    squared, found = Index(train[points], plain_search).search(train[likely], 1)
    point = found[squared == 0]
    matches, sizes = (
        likely[squared[:, 0] == 0][np.argsort(point, kind="stable")],
        np.bincount(point),
    )
    answers, starts = [], sizes.cumsum() - sizes
    for size in np.unique(sizes):  # groups of one size make a table
        members = matches[starts[sizes == size, None] + np.arange(size)]
        answers.append(
            map_chunks(lambda m: combine(targets[m], np.ones(m.shape)), members, len(points))
        )
    return np.concatenate(answers)[np.argsort(np.argsort(sizes, kind="stable"))][which]
