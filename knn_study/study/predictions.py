"""Predictions for one setting, or for every k and algorithm from one search."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_search import Index
from knn_search.batches import slices
from knn_study.model.algorithms import Algorithm, Found
from knn_study.model.space import Space, compares_codes
from knn_study.model.targets import Targets
from knn_study.study.grid import Grid, Setting
from knn_study.study.problem import Problem

SWEPT_CELLS = 2**20  # neighbours and class totals in hand at a time


def predict_all(
    targets: Targets,
    index: Index,
    known: ndarray,
    queries: ndarray,
    grid: Grid,
    search: Callable[[slice], Found],
) -> ndarray:
    """Predictions for a stack of splits: algorithm x k x split x query.

    `search` finds the largest k's neighbours for a slice of every split's queries.
    """
    algorithms = list(grid.algorithms.values())
    splits, asked = queries.shape[:2]
    out = np.empty((len(algorithms), len(grid.ks), splits, asked), known.dtype)

    def one_by_one(a: int, part: slice, found: Found | None) -> None:
        for split in range(splits):
            job = index.table(split), known[split], queries[split, part]
            own = None if found is None else (found[0][split], found[1][split])
            for i, k in enumerate(grid.ks):
                out[a, i, split, part] = _predict(targets, algorithms[a], *job, k, own)

    sharing = [a for a, algorithm in enumerate(algorithms) if algorithm.weigh is not None]
    for a in range(len(algorithms)):
        if a not in sharing:
            one_by_one(a, slice(None), None)
    if not sharing:
        return out
    width = grid.ks[-1] + (0 if targets.classes is None else len(targets.classes))
    for part in slices(asked, SWEPT_CELLS / (width * splits)):
        found = search(part)
        for a in sharing:
            if algorithms[a].can_sweep(targets.classes is None):
                out[a, ..., part] = algorithms[a].sweep(
                    index, known, queries[:, part], grid.ks, found
                )
            else:
                one_by_one(a, part, found)
    return out


def predict_one(problem: Problem, train: ndarray, queries: ndarray, setting: Setting) -> ndarray:
    """Class codes or numbers for `queries`, from the rows numbered in `train`."""
    features, targets = problem.features, problem.targets
    rows, distance = features.values[train], setting.algorithm.distance
    as_codes = setting.algorithm.weigh is not None and compares_codes(features.spread, distance)
    space = Space.of(
        rows, features.is_category, bool(features.gaps or np.isnan(queries).any()), as_codes
    )
    points, queries = space.place(rows, queries, setting.scaler)
    index = space.index(points, distance)
    return _predict(targets, setting.algorithm, index, targets.values[train], queries, setting.k)


def _predict(
    targets: Targets,
    algorithm: Algorithm,
    index: Index,
    known: ndarray,
    queries: ndarray,
    k: int | None,
    found: Found | None = None,
) -> ndarray:
    numeric = targets.classes is None
    if not numeric and algorithm.takes_codes():
        return algorithm.predict(index, known, queries, k, None, found)
    combine = knn.average if numeric else None
    answers = algorithm.predict(index, targets.decode(known), queries, k, combine, found)
    return targets.encode(answers, len(queries))
