"""What a level, a word or a weekday does to the target, learned by ridge regression.

A training row must not be placed by its own target, or its neighbours would seem to know it. So
each row gets the effect as it was learned without the row's fold. This is called cross-fitting.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import MEMORY_CELLS, slices
from knn_study.model.column_encoders import DIGITS, Terms, fences_of
from knn_study.model.dataset import Dataset
from knn_study.model.scaling import mean_and_deviation
from knn_study.model.splits import Split, cross_fitting_folds

MOST_OUTPUTS = 16  # the commonest classes each get a coordinate
NO_EFFECT = np.inf  # the penalty that wins where the terms tell nothing about the target
STEPS = 15  # of conjugate gradients; more change no prediction measurably


class Effect(NamedTuple):
    terms: ndarray  # the numbers of those that the training rows had, ascending
    slopes: ndarray  # terms x outputs

    def of(self, rows: Terms) -> ndarray:
        return _among(self.terms, rows) @ self.slopes


class CrossFitting:
    """The training rows' targets and folds, and the effects that have been learned from them."""

    def __init__(self, data: Dataset, seed: int) -> None:
        self.data = data
        self.seed = seed
        self._learned: dict[tuple[int, int], tuple[Effect, ndarray]] = {}

    @cached_property
    def folds(self) -> list[Split]:
        """The last trains on every row, for the sake of new ones."""
        everyone = np.arange(len(self.data))
        return [*cross_fitting_folds(self.data, self.seed), Split(everyone, everyone[:0])]

    @cached_property
    def outputs(self) -> ndarray:
        """Rows x outputs: a standardized number, or 0/1 for each class."""
        targets = self.data.targets
        if self.data.classes is None:
            tamed = targets.clip(*fences_of(targets) or (None, None))
            mean, deviation = mean_and_deviation(tamed)
            return ((tamed - mean) / deviation)[:, None]
        counts = np.bincount(targets)
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        shown = present[: 1 if len(present) == 2 else MOST_OUTPUTS]
        return (targets[:, None] == shown).astype(float)

    def effect(
        self, key: tuple[int, int], rows: Terms, penalties: tuple[float, ...]
    ) -> tuple[Effect, ndarray]:
        """Return (the effect, each row's from the other folds), at the penalty that does best."""
        if key not in self._learned:
            terms = np.unique(rows.indices)
            design = _among(terms, rows)
            fits = (self._cross_fit(design, penalty) for penalty in (NO_EFFECT, *penalties))
            _, slopes, held_out = min(fits, key=lambda fit: fit[0])
            self._learned[key] = Effect(terms, slopes.round(DIGITS)), held_out.round(DIGITS)
        return self._learned[key]

    def _cross_fit(self, design: Terms, penalty: float) -> tuple[float, ndarray, ndarray]:
        """Return (the held-out squared error, the slopes from all rows, the held-out effects)."""
        outputs = self.outputs
        held_out, error = np.zeros(outputs.shape), 0.0
        for part in slices(len(self.folds), MEMORY_CELLS / max(design.shape) / outputs.shape[1]):
            folds = self.folds[part]
            trains = np.zeros((len(outputs), len(folds), 1))
            for place, fold in enumerate(folds):
                trains[fold.train, place] = 1
            means = (trains * outputs[:, None]).sum(axis=0) / trains.sum(axis=0).clip(1)
            centred = outputs[:, None] - means
            slopes = ridge_slopes(design, centred, trains, penalty)
            for place, (_, test) in enumerate(folds):
                held_out[test] = design[test] @ slopes[:, place]
                error += ((centred[test, place] - held_out[test]) ** 2).sum()
        return round(error, DIGITS), slopes[:, -1], held_out


def ridge_slopes(design: Terms, targets: ndarray, trains: ndarray, penalty: float) -> ndarray:
    """Many ridge regressions side by side, by conjugate gradients: terms x folds x outputs.

    `targets` are rows x folds x outputs, and `trains` holds 1 where a row trains in a fold.
    """

    def times(matrix: Terms, stack: ndarray) -> ndarray:
        return (matrix @ stack.reshape(len(stack), -1)).reshape(-1, *stack.shape[1:])

    def dot(first: ndarray, second: ndarray) -> ndarray:
        return np.einsum("tfo,tfo->fo", first, second) + 1e-100

    by_term = design.T
    if penalty == NO_EFFECT:
        return np.zeros((by_term.shape[0], *targets.shape[1:]))
    diagonal = times(by_term.power(2), trains) + penalty
    residual = times(by_term, trains * targets)
    slopes, direction = np.zeros(residual.shape), residual / diagonal
    size = dot(residual, direction)
    for _ in range(STEPS):
        change = times(by_term, trains * times(design, direction)) + penalty * direction
        step = size / dot(direction, change)
        slopes += step * direction
        residual -= step * change
        scaled = residual / diagonal
        size, earlier = dot(residual, scaled), size
        direction = scaled + size / earlier * direction
    return slopes


def _among(terms: ndarray, rows: Terms) -> Terms:
    """With a column for each of these terms. Any other counts for nothing."""
    places = np.searchsorted(terms, rows.indices).clip(max=len(terms) - 1)
    amounts = rows.data * (terms[places] == rows.indices)
    return type(rows)((amounts, places, rows.indptr), (rows.shape[0], len(terms)))
