"""Predictions for one setting, or for every k and algorithm from one search."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_search.batches import slices
from knn_search.inputs import as_numbers, as_targets
from knn_study.grid import ALGORITHMS, WEIGHTINGS, Algorithm, Grid, choose
from knn_study.problem import Problem
from knn_study.scaling import SCALERS


def predict_all(
    problem: Problem,
    points: ndarray,
    known: ndarray,
    queries: ndarray,
    ks: list[int],
    grid: Grid,
    threads: int,
    shortcut: Callable[[Index, slice], tuple[ndarray, ndarray]] | None = None,
) -> ndarray:
    """Predictions for a stack of splits: algorithm x k x split x query.

    `shortcut` finds the neighbours of a slice of the queries, in place of the index.
    """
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
        squared, rows = (
            shortcut(index, part) if shortcut else index.search(queries[:, part], ks[-1])
        )
        neighbours = known.take(rows + first_row).reshape(-1, ks[-1])
        for a, weigh in ours.items():
            each_k = running(neighbours, weigh(squared.reshape(-1, ks[-1])), ks)
            block = np.reshape(each_k, (len(ks), len(points), -1))
            if weigh is knn.inverse_square_weights:
                # Exact matches decide alike at every k. If they fill the list, there may be more.
                crowded = squared[..., -1] == 0
                for split in np.flatnonzero(crowded.any(axis=1)):
                    first = rows[split, crowded[split], 0]
                    everyone = knn.from_all_matches(points[split], known[split], first, combine)
                    block[-1, split, crowded[split]] = everyone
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
