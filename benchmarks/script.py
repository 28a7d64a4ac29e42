"""The tensor as a careful user would script it. It imports nothing that it does not need."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray
from threadpoolctl import threadpool_limits

KS = (1, 3, 5, 7)
Search = Callable[[ndarray, ndarray], tuple[ndarray, ndarray]]


def random_splits(y: ndarray) -> list[tuple[ndarray, ...]]:
    orders = [np.random.default_rng(repeat).permutation(len(y)) for repeat in range(10)]
    return [
        tuple(np.split(order, [len(y) * tenths // 10]))
        for tenths in range(1, 10)
        for order in orders
    ]


def scaled(train: ndarray, test: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
    yield train, test
    low = train.min(0)
    for origin, unit in [(low, train.max(0) - low), (train.mean(0), train.std(0, ddof=1))]:
        unit[unit == 0] = np.inf
        yield (train - origin) / unit, (test - origin) / unit


def script(
    X: ndarray, y: ndarray, splits: list[Any], search: Search, squared: bool, threads: int
) -> ndarray:
    """One search a split and scaler, and NumPy votes. It is given its splits for free."""
    classes = y.max() + 1

    def score(split: Any) -> ndarray:
        scores, known, truth = np.empty((len(KS), 3, 2)), y[split[0]], y[split[1]]
        cell = np.arange(len(truth))[:, None] * classes
        for s, (train, test) in enumerate(scaled(X[split[0]], X[split[1]])):
            distances, rows = search(train, test)
            cells = cell + known[rows]
            weights = 1 / np.maximum(distances.astype(float) ** (1 if squared else 2), 1e-100)
            for (i, k), a in product(enumerate(KS), range(2)):
                votes = weights[:, :k].ravel() if a else None
                totals = np.bincount(cells[:, :k].ravel(), votes, len(truth) * classes)
                scores[i, s, a] = np.count_nonzero(totals.reshape(-1, classes).argmax(1) == truth)
        return scores / len(truth)

    if threads == 1:
        return np.array([score(split) for split in splits])
    with ThreadPoolExecutor(threads, initializer=partial(threadpool_limits, 1, "openmp")) as pool:
        return np.array(list(pool.map(score, splits)))
