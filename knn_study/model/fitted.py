"""A recipe, and what it becomes once it has seen the training rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_search import Index
from knn_search.batches import MEMORY_CELLS
from knn_study.model.algorithms import Algorithm
from knn_study.model.apart import Apart
from knn_study.model.attribute_weights import (
    LEARNED_FROM,
    is_absolute,
    learned_weights,
    without_faint,
)
from knn_study.model.local_linear import RIDGE
from knn_study.model.predictor import Predictor, balancing_weights
from knn_study.model.scaling import SCALERS
from knn_study.model.space import Space, compares_codes

WEIGHT_FOLDS = 3
SAMPLED_PAIRS = 50_000


class Recipe(NamedTuple):
    k: int = 5
    scaler: str = "standardize"
    algorithm: str = "classical"
    distance: str = "euclidean"
    learns_weights: bool = False
    ridge: float = RIDGE  # of a local linear fit
    takes_median: bool = False
    balances_classes: bool = False

    @property
    def geometry(self) -> tuple[str, str, bool]:
        """Recipes that share this have the same neighbours."""
        return self.scaler, self.distance, self.learns_weights


@dataclass(frozen=True)
class Rows:
    """Training rows, coded as in `Features`, with their targets."""

    values: ndarray
    is_category: ndarray
    targets: ndarray  # class codes, or numbers
    classes: ndarray | None

    def among(self, rows: ndarray) -> Self:
        return replace(self, values=self.values[rows], targets=self.targets[rows])

    @cached_property
    def space(self) -> Space:
        return Space.of(self.values, self.is_category, fill=True)

    @cached_property
    def parts(self) -> tuple[ndarray, ndarray]:
        return self.space.parts(self.values)

    def class_weights(self, recipe: Recipe) -> ndarray | None:
        if self.classes is None or not recipe.balances_classes:
            return None
        return balancing_weights(self.targets, len(self.classes))

    def fold_weights(
        self, recipe: Recipe, apart: Apart, seed: int
    ) -> list[tuple[ndarray, ndarray]]:
        """For each fold, which rows are in it, and weights that were learned without them."""
        numbers, codes = self.parts
        scaler = SCALERS[recipe.scaler]
        scaled = scaler.apply(numbers, *scaler.ruler(numbers))
        absolute, worth = is_absolute(recipe.distance), self.class_weights(recipe)
        fold_of = apart.dealt(WEIGHT_FOLDS, seed)
        found = []
        for fold in range(fold_of.max() + 1):
            others = np.random.default_rng(seed).permutation(np.flatnonzero(fold_of != fold))
            others = others[:LEARNED_FROM]
            job = scaled[others], codes[others], self.targets[others], apart.among(others)
            weights = np.empty(len(self.is_category))
            weights[np.argsort(self.is_category, kind="stable")] = learned_weights(
                *job, absolute, worth
            )
            found.append((fold_of == fold, weights))
        return found


def pooled(weights: list[ndarray]) -> ndarray:
    """Their mean is steadier than any one of them."""
    return without_faint(np.mean(weights, axis=0))


@dataclass(frozen=True)
class Placed:
    """Training rows as points, and the way to put others among them."""

    rows: Rows
    space: Space
    scaler: str
    distance: str
    ruler: tuple[ndarray, ndarray]  # each number's origin and unit
    index: Index

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe, weights: ndarray | None = None) -> Self:
        space = rows.space if weights is None else rows.space.weighted(weights)
        space = replace(space, as_codes=compares_codes(space.spread, recipe.distance))
        numbers, codes = rows.parts
        scaler = SCALERS[recipe.scaler]
        ruler = scaler.ruler(numbers)
        points = space.points(scaler.apply(numbers, *ruler), codes)
        return cls(
            rows, space, recipe.scaler, recipe.distance, ruler, space.index(points, recipe.distance)
        )

    @classmethod
    def learn(cls, rows: Rows, recipe: Recipe, apart: Apart, seed: int) -> Self:
        if not recipe.learns_weights:
            return cls.of(rows, recipe)
        return cls.of(rows, recipe, pooled([w for _, w in rows.fold_weights(recipe, apart, seed)]))

    def points(self, values: ndarray) -> ndarray:
        numbers, codes = self.space.parts(values)
        return self.space.points(SCALERS[self.scaler].apply(numbers, *self.ruler), codes)

    def predictor(self, recipe: Recipe) -> Predictor:
        rows = self.rows
        return Predictor(
            Algorithm.of(recipe.algorithm, recipe.distance, recipe.ridge),
            self.index,
            rows.targets,
            rows.classes,
            recipe.k,
            rows.class_weights(recipe),
            recipe.takes_median,
        )

    def neighbours_apart(
        self, apart: Apart, k: int, most: int, seed: int, only: ndarray | None = None
    ) -> tuple[ndarray, ...]:
        """Return (some rows, their squared distances, their neighbours), up to k of each.

        `only` marks the rows that are wanted.
        """
        trials = apart.trials(most, seed)
        k = min(k, *(len(split.train) - skipped for split, skipped in trials))
        found = [(np.empty(0, np.intp), np.empty((0, k)), np.empty((0, k), np.intp))]
        for (train, test), skipped in trials:
            test = test if only is None else test[only[test]]
            if not len(test):
                continue
            index = self.index if skipped else self.index.over(self.index.train[train])
            squared, rows = index.search(self.index.train[test], k + skipped)
            rows = train[rows]
            if skipped:
                others = apart.groups[rows] != apart.groups[test, None]
                kept = others & (others.cumsum(axis=1) <= k)
                squared, rows = squared[kept].reshape(-1, k), rows[kept].reshape(-1, k)
            found.append((test, squared, rows))
        return tuple(map(np.concatenate, zip(*found)))

    def importance(self) -> ndarray:
        """Each column's share of the distance between two rows drawn at random."""
        numbers, codes = self.rows.parts
        count = min(SAMPLED_PAIRS, MEMORY_CELLS // len(self.space.weights))
        pairs = np.random.default_rng(0).integers(len(numbers), size=(2, count))
        scaled = SCALERS[self.scaler].apply(numbers[pairs], *self.ruler)
        is_category, weights = self.space.is_category, self.space.weights
        absolute = is_absolute(self.distance)
        power = 1 if absolute else 2
        gaps = np.empty(len(weights))
        gaps[~is_category] = (np.abs(scaled[0] - scaled[1]) ** power).mean(axis=0)
        gaps[is_category] = (codes[pairs[0]] != codes[pairs[1]]).mean(axis=0) * (
            2**0.5 if absolute else 1
        )
        shares = gaps * weights**power
        return shares / (shares.sum() or 1)
