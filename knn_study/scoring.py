"""Score a grid on many splits: in batches, in parallel, and sharing what searches can share."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

import joblib
import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_search.batches import cores, slices
from knn_search.index import expect, numpy_seconds
from knn_study.grid import Grid
from knn_study.measures import MEASURES
from knn_study.predictions import predict_all
from knn_study.problem import Problem
from knn_study.scaling import SCALERS, Scaler, rescale
from knn_study.splits import Split

# Freeing one large block teaches glibc to reuse memory rather than fault it in anew for each
# batch, which was a quarter of the tensor's time. The block is never touched, so it costs nothing.
np.empty(30_000_000, np.uint8)


def score_splits(
    problem: Problem,
    splits: Iterable[Split],
    count: int,
    tested: float,
    grid: Grid,
    progress: bool | None,
) -> ndarray:
    """Return splits x k x scaler x algorithm, with NaN where a split is too small to score.

    `count` is the number of splits and `tested` their usual test rows, for planning the work.
    """
    rows, columns = len(problem.targets), problem.features.width
    job = rows / 2, count * len(grid.scalers) * tested, columns, min(grid.ks[-1], rows)
    compiled, seconds = expect(*job), numpy_seconds(*job)

    backend, workers = joblib.parallel.get_active_backend(prefer="threads")
    local = isinstance(backend, joblib.parallel.ThreadingBackend)
    # The lists repay their cost once each row is a query many times. They are too bulky to ship.
    share = compiled and local and count * tested >= 20 * rows
    lists = _neighbour_lists(problem, grid) if share else {}
    # A large split runs alone, with its search on every core: that saves memory and lets Ctrl-C in.
    large = rows * tested * (columns + 8) > (5e10 if lists else 5e9)
    if local and workers in (None, 1):
        workers = 1 if large or seconds < 0.05 else cores()
    threads = 0 if local and workers == 1 else 1
    jobs = (
        joblib.delayed(_score_batch)(problem, batch, grid, threads, lists)
        for batch in _batches(problem, splits, grid)
    )
    results = joblib.Parallel(n_jobs=workers, prefer="threads", return_as="generator")(jobs)
    if progress is False or (progress is None and seconds < 60):
        return np.concatenate(list(results))

    from tqdm.auto import tqdm

    scores = []
    with tqdm(total=count, unit="split", leave=False) as bar:
        for result in results:
            scores.append(result)
            bar.update(len(result))
    return np.concatenate(scores)


def _neighbour_lists(problem: Problem, grid: Grid) -> dict[Scaler, Any]:
    """Each row's neighbours in the whole table, for each scaler, if such lists can help."""
    values, k = problem.features.values, grid.ks[-1]
    length = min(
        k * (7 if len(values) < 2500 else 12 if len(values) < 20_000 else 24),
        512,
        2**23 // len(values),
    )
    if len(values) < 1000 or length < 4 * k or not _stackable(problem, grid.scalers.values()):
        return {}

    from knn_search.shared import NeighbourLists

    lists = {}
    for scaler in grid.scalers.values():
        whole, _, unit = rescale(values, values[:1], scaler)
        lists[scaler] = NeighbourLists(Index(whole, knn.plain_search), unit, length)
    return lists


def _stackable(problem: Problem, scalers: Iterable[Scaler]) -> bool:
    return problem.features.plain and all(scaler in SCALERS.values() for scaler in scalers)


def _batches(problem: Problem, splits: Iterable[Split], grid: Grid) -> Iterator[list[Split]]:
    """Small splits of one size share NumPy's calls."""
    cells = len(problem.targets) * (problem.features.width + grid.ks[-1])
    small = len(problem.targets) <= 8192  # a larger table may deserve a tree, which stacks lack
    size = max(1, 2**20 // cells) if small and _stackable(problem, grid.scalers.values()) else 1
    for _, alike in groupby(splits, key=lambda split: (len(split.train), len(split.test))):
        while batch := list(islice(alike, size)):
            yield batch


def _score_batch(
    problem: Problem, batch: list[Split], grid: Grid, threads: int, lists: dict[Scaler, Any]
) -> ndarray:
    scores = np.full((len(batch), *grid.shape), np.nan)
    train, test = (np.array(rows) for rows in zip(*batch))
    ks = [k for k in grid.ks if k <= train.shape[1]]
    if not (ks and test.size):
        return scores
    known, truth = problem.targets[train], problem.targets[test]
    raw = problem.features.values.take(train, axis=0), problem.features.values.take(test, axis=0)

    def place(scaler: Scaler) -> tuple[ndarray, ...]:
        if _stackable(problem, [scaler]):
            return rescale(*raw, scaler)
        return tuple(x[None] for x in problem.features.place(raw[0][0], raw[1][0], scaler))

    def from_lists(index: Index, some: slice) -> tuple[ndarray, ndarray]:
        own = lists[scalers[part.start]]
        return own.search(index, queries[:, some], ks[-1], train, test[:, some], *units)

    # On a tiny table NumPy's calls cost more than their work, so the scalers share them too.
    scalers = list(grid.scalers.values())
    small = len(problem.targets) * len(batch) * ks[-1] < 2**15
    tiny = small and not lists and _stackable(problem, scalers)
    for part in slices(len(scalers), len(scalers) if tiny else 1):
        spaces = [place(scaler) for scaler in scalers[part]]
        points, queries, *units = map(np.concatenate, zip(*spaces)) if tiny else spaces[0]
        tiled, shortcut = np.tile(known, (len(spaces), 1)), from_lists if lists else None
        predicted = predict_all(problem, points, tiled, queries, ks, grid, threads, shortcut)
        predicted = predicted.reshape(-1, len(ks), len(spaces), *truth.shape)
        found = MEASURES[problem.measure].score(truth, predicted)
        scores[:, : len(ks), part] = found.transpose(3, 1, 2, 0)
    return scores
