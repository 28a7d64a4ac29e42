"""Predict and score every setting of a grid on many splits, with one search a split and scaler."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import joblib
import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_search.batches import cores, slices
from knn_search.index import expect, numpy_seconds
from knn_search.inputs import as_count, as_numbers, as_targets
from knn_study.measures import MEASURES
from knn_study.problem import Problem
from knn_study.scaling import SCALERS, Scaler
from knn_study.splits import Split

Algorithm = Callable[..., ndarray]
ALGORITHMS: dict[str, Algorithm] = {"classical": knn.classical_knn, "weighted": knn.weighted_knn}
WEIGHTINGS: dict[Algorithm, knn.Weigh] = {
    knn.classical_knn: knn.equal_weights,
    knn.weighted_knn: knn.inverse_square_weights,
}

# Freeing one large block teaches glibc to reuse memory rather than fault it in anew for each
# batch, which was a quarter of the tensor's time. The block is never touched, so it costs nothing.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True)
class Grid:
    ks: list[int]  # ascending
    scalers: dict[str, Scaler]
    algorithms: dict[str, Algorithm]

    @classmethod
    def of(
        cls, ks: Any, scalers: Any = tuple(SCALERS), algorithms: Any = tuple(ALGORITHMS)
    ) -> "Grid":
        return cls(
            sorted(as_axis(ks, "k", lambda k: as_count(k, "k"))),
            _functions(scalers, SCALERS, "scaler"),
            _functions(algorithms, ALGORITHMS, "algorithm"),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ks), len(self.scalers), len(self.algorithms)


def as_axis(values: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    """One value or several, each checked, and none twice."""
    single = isinstance(values, str) or not isinstance(values, Iterable)
    axis = [check(value) for value in ([values] if single else values)]
    if not axis or len(set(axis)) < len(axis):
        raise ValueError(f"give at least one {name}, and each only once, not {axis}")
    return axis


def choose(choice: Any, known: Mapping[str, Any], name: str) -> Any:
    if callable(choice):
        return choice
    if not isinstance(choice, str) or choice not in known:
        raise ValueError(
            f"there is no {name} {choice!r}; choose from {', '.join(known)}, or give a function"
        )
    return known[choice]


def _functions(choices: Any, known: Mapping[str, Any], name: str) -> dict[str, Any]:
    keys = as_axis(choices, name, lambda key: key)
    if isinstance(choices, Mapping):
        return {key: choose(choices[key], known, name) for key in keys}
    return {getattr(key, "__name__", key): choose(key, known, name) for key in keys}


def score_splits(
    problem: Problem, splits: Iterable[Split], count: int, grid: Grid, progress: bool | None = False
) -> ndarray:
    """Scores for `count` splits: splits x k x scaler x algorithm. NaN where k or a split cannot be."""
    rows, columns = len(problem.targets), problem.features.width
    # A split of middling proportion, as many times as there are searches.
    job = rows / 2, count * len(grid.scalers) * rows / 3, columns, min(grid.ks[-1], rows)
    expect(*job)
    seconds = numpy_seconds(*job)

    backend, workers = joblib.parallel.get_active_backend(prefer="threads")
    local = isinstance(backend, joblib.parallel.ThreadingBackend)
    # One large split at a time, with its search on every core, halves the memory and lets Ctrl-C in.
    large = rows * rows * (columns + 8) > 1e10
    if local and workers in (None, 1):
        workers = 1 if large or seconds < 0.05 else cores()
    threads = 0 if local and workers == 1 else 1
    jobs = (
        joblib.delayed(_score_batch)(problem, batch, grid, threads)
        for batch in _batches(problem, splits, grid)
    )
    results = joblib.Parallel(n_jobs=workers, prefer="threads", return_as="generator")(jobs)
    if progress is False or (progress is None and seconds < 20):
        return np.concatenate(list(results))

    from tqdm.auto import tqdm

    scores = []
    with tqdm(total=count, unit="split", leave=False) as bar:
        for result in results:
            scores.append(result)
            bar.update(len(result))
    return np.concatenate(scores)


def _stackable(problem: Problem, scalers: Iterable[Scaler]) -> bool:
    return problem.features.plain and all(scaler in SCALERS.values() for scaler in scalers)


def _batches(problem: Problem, splits: Iterable[Split], grid: Grid) -> Iterator[list[Split]]:
    """Small splits of one size share NumPy's calls."""
    cells = len(problem.targets) * (problem.features.width + grid.ks[-1])
    size = max(1, 2**18 // cells) if _stackable(problem, grid.scalers.values()) else 1
    for _, alike in groupby(splits, key=lambda split: (len(split.train), len(split.test))):
        while batch := list(islice(alike, size)):
            yield batch


def _score_batch(problem: Problem, batch: list[Split], grid: Grid, threads: int) -> ndarray:
    scores = np.full((len(batch), *grid.shape), np.nan)
    train, test = (np.array(rows) for rows in zip(*batch))
    ks = [k for k in grid.ks if k <= train.shape[1]]
    if not (ks and test.size):
        return scores
    known, truth = problem.targets[train], problem.targets[test]
    raw = problem.features.values.take(train, axis=0), problem.features.values.take(test, axis=0)

    def place(scaler: Scaler) -> tuple[ndarray, ...]:
        if _stackable(problem, [scaler]):
            return scaler(*raw)
        return tuple(x[None] for x in problem.features.place(raw[0][0], raw[1][0], scaler))

    # On a tiny table NumPy's calls cost more than their work, so the scalers share them too.
    scalers = list(grid.scalers.values())
    tiny = len(problem.targets) * len(batch) * ks[-1] < 2**15 and _stackable(problem, scalers)
    for part in slices(len(scalers), len(scalers) if tiny else 1):
        spaces = [place(scaler) for scaler in scalers[part]]
        points, queries = map(np.concatenate, zip(*spaces)) if tiny else spaces[0]
        tiled = np.tile(known, (len(spaces), 1))
        predicted = _predict_all(problem, points, tiled, queries, ks, grid, threads)
        predicted = predicted.reshape(-1, len(ks), len(spaces), *truth.shape)
        found = MEASURES[problem.measure].score(truth, predicted)
        scores[:, : len(ks), part] = found.transpose(3, 1, 2, 0)
    return scores


def _predict_all(
    problem: Problem,
    points: ndarray,
    known: ndarray,
    queries: ndarray,
    ks: list[int],
    grid: Grid,
    threads: int,
) -> ndarray:
    """Predictions for a stack of splits: algorithm x k x split x query."""
    algorithms = list(grid.algorithms.values())
    out = np.empty((len(algorithms), len(ks), *queries.shape[:2]), known.dtype)
    ours = {a: WEIGHTINGS[f] for a, f in enumerate(algorithms) if f in WEIGHTINGS}
    for a in set(range(len(algorithms))) - set(ours):
        for i, split in np.ndindex(len(ks), len(points)):
            out[a, i, split] = _ask(
                problem, algorithms[a], points[split], known[split], queries[split], ks[i]
            )
    if not ours:
        return out

    numeric = problem.classes is None
    running, combine = (
        (knn.running_average, knn.average) if numeric else (knn.running_vote, knn.vote)
    )
    index = Index(points, knn.plain_search, threads)
    width = ks[-1] + (0 if problem.classes is None else len(problem.classes))
    first_row = np.arange(0, known.size, known.shape[1])[:, None, None]
    for part in slices(queries.shape[1], 2**20 / (width * len(points))):
        squared, rows = index.search(queries[:, part], ks[-1])
        neighbours = known.take(rows + first_row).reshape(-1, ks[-1])
        for a, weigh in ours.items():
            each_k = running(neighbours, weigh(squared.reshape(-1, ks[-1])), ks)
            block = np.reshape(each_k, (len(ks), len(points), -1))
            if weigh is knn.inverse_square_weights:
                # Exact matches decide alike at every k. If they fill the list, there may be more.
                crowded = squared[..., -1] == 0
                for split in np.flatnonzero(crowded.any(axis=1)):
                    own = Index(points[split], knn.plain_search, threads)
                    asked = queries[split, part][crowded[split]]
                    block[-1, split, crowded[split]] = knn.predict(
                        own, known[split], asked, ks[-1], weigh, combine
                    )
                block = np.where(squared[..., 0] == 0, block[-1], block)
            out[a, :, :, part] = block
    return out


def _ask(
    problem: Problem,
    algorithm: Algorithm,
    points: ndarray,
    known: ndarray,
    queries: ndarray,
    k: int,
) -> ndarray:
    """A caller's own algorithm sees the real labels, and its own copy of the points."""
    answers = algorithm(points.copy(), problem.decode(known), queries.copy(), k)
    answers = as_targets(answers, len(queries), "predictions")
    if problem.classes is None:
        return as_numbers(answers)
    code_of = {label: code for code, label in enumerate(problem.classes.tolist())}
    try:
        return np.array([code_of[answer] for answer in answers.tolist()])
    except KeyError as unknown:
        raise ValueError(f"an algorithm predicted {unknown}, which is not a class") from None


def predict_one(
    problem: Problem, train: ndarray, queries: ndarray, k: int | None, scaler: Any, algorithm: Any
) -> ndarray:
    """Class codes or numbers from one setting, by the same route as `classical_knn`'s callers."""
    scaler, algorithm = (
        choose(scaler, SCALERS, "scaler"),
        choose(algorithm, ALGORITHMS, "algorithm"),
    )
    points, queries = problem.features.place(problem.features.values[train], queries, scaler)
    known = problem.targets[train]
    if algorithm not in WEIGHTINGS:
        return _ask(problem, algorithm, points, known, queries, k or len(train))
    return algorithm(
        points, known, queries, k, knn.average if problem.classes is None else knn.vote
    )
