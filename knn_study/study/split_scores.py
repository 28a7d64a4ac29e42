"""Score a grid on many splits: on this machine's threads, or on the caller's joblib backend."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import joblib
import numpy as np
from numpy import ndarray
from tqdm import tqdm

from knn_search import Neighbours
from knn_search.batches import map_all, one_blas_thread, one_core
from knn_search.many_splits import SplitSearches, Work
from knn_study.model.dataset import Dataset
from knn_study.model.encoder import split_points
from knn_study.model.method import Method, as_shares, build_index
from knn_study.model.scaling import ColumnScaler
from knn_study.model.splits import Split
from knn_study.study.grid import Grid


def score_splits(
    data: Dataset, splits: Iterable[Split], grid: Grid, work: Work, progress: bool | None
) -> ndarray:
    """Return splits x k x scaler x algorithm, with NaN where a split is too small to score."""
    (distance,) = grid.distances
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    local = isinstance(backend, joblib.parallel.ThreadingBackend)
    rescales = [each.rescale for each in grid.scalers.values() if isinstance(each, ColumnScaler)]
    table = data.values if data.is_plain and len(rescales) == len(grid.scalers) else None
    searches = SplitSearches(build_index(np.zeros((1, 1)), distance), work, table, rescales, local)
    methods = [Method.of(choice, distance, data.classes) for choice in grid.algorithms.values()]
    score = partial(_score_stack, data=data, grid=grid, methods=methods, searches=searches)
    stacks = _stacks(splits, searches.stack_size)

    hidden = not (searches.is_long if progress is None else progress)
    with tqdm(total=work.splits, unit="split", leave=False, disable=hidden) as bar:

        def counted(scores: ndarray) -> ndarray:
            bar.update(len(scores))
            return scores

        if not local:
            return np.concatenate([counted(scores) for scores in _on_backend(score, stacks)])
        # The caller's functions may refit one shared object, so they are called one at a time.
        workers = 1 if grid.callers_functions else searches.workers
        with one_blas_thread():
            return np.concatenate(map_all(lambda stack: counted(score(stack)), stacks, workers))


def _stacks(splits: Iterable[Split], size: int) -> Iterator[list[Split]]:
    """Small splits of one size share NumPy's calls."""
    for _, alike in groupby(splits, key=lambda split: (len(split.train), len(split.test))):
        while stack := list(islice(alike, size)):
            yield stack


def _on_backend(score: Callable[..., ndarray], stacks: Iterable[list[Split]]) -> Iterable[ndarray]:
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(return_as="generator" if streams else "list")
    return parallel(joblib.delayed(_on_one_core)(score, stack) for stack in stacks)


def _on_one_core(score: Callable[..., ndarray], stack: list[Split]) -> ndarray:
    with one_core():
        return score(stack)


def _score_stack(
    stack: list[Split], data: Dataset, grid: Grid, methods: list[Method], searches: SplitSearches
) -> ndarray:
    scores = np.full((len(stack), len(grid.ks), len(grid.scalers), len(methods)), np.nan)
    train, test = (np.array(rows) for rows in zip(*stack))
    ks = [k for k in grid.ks if k <= train.shape[1]]
    if not (ks and test.size):
        return scores
    if searches.table is None:
        train, test = train[0], test[0]
        placed = split_points(data, stack[0], grid.scalers.values())
        by_scaler: Iterator[Neighbours] = (
            Neighbours(searches.empty.over(points), queries) for points, queries in placed
        )
    else:
        by_scaler = searches.neighbours(train, test, ks[-1])

    measure, done = data.measure, 0
    width = ks[-1] + (0 if data.classes is None else len(data.classes))
    for near in by_scaler:
        scalers = 1 if near.queries.ndim == 2 else len(near.queries) // len(stack)
        known, truth = (np.concatenate([data.targets[rows]] * scalers) for rows in (train, test))
        parts: list[Any] = [
            [list(method.answers(part, known, ks, measure.scores_shares)) for method in methods]
            for part in near.parts(width)
        ]
        answers = np.concatenate(parts, axis=1 + truth.ndim)  # algorithm x k x split x query
        answers = as_shares(answers) if measure.scores_shares else data.rounded(answers)
        found = measure.score(truth, answers).reshape(len(methods), len(ks), scalers, len(stack))
        scores[:, : len(ks), done : done + scalers] = found.transpose(3, 1, 2, 0)
        done += scalers
    return scores
