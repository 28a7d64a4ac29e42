"""A recipe: every setting of a model. With training rows, it gives the model's parts."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_study.model.attribute_weights import learned_weights, without_faint
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Coordinates, Encoder
from knn_study.model.local_linear import RIDGE, Planes
from knn_study.model.measures import balancing_weights
from knn_study.model.method import Method
from knn_study.model.splits import dealt_folds

WEIGHT_FOLDS = 3


class Recipe(NamedTuple):
    k: int = 5
    scaler: str = "standardize"
    algorithm: str = "classical"
    distance: str = "euclidean"
    learns_weights: bool = False
    ridge: float = RIDGE  # of a local linear fit
    takes_median: bool = False
    balances_classes: bool = False
    additive: bool = False  # an additive model's totals are coordinates too

    @property
    def geometry(self) -> tuple[Any, ...]:
        """Recipes that share this have the same neighbours."""
        return self.scaler, self.distance, self.learns_weights, self.additive

    def encode(self, fitting: CrossFitting) -> tuple[Encoder, Coordinates]:
        """Return (an encoder that does not yet scale or weigh, the training rows' coordinates)."""
        return Encoder.learn(fitting, self.learns_weights, self.additive)

    def method(self, data: Dataset, planes: Planes | None = None) -> Method:
        return Method.of(self.algorithm, self.distance, data.classes, self.takes_median, planes)

    def class_weights(self, data: Dataset) -> ndarray | None:
        if data.classes is None or not self.balances_classes:
            return None
        return balancing_weights(data.targets, len(data.classes))

    def fold_weights(
        self, data: Dataset, encoder: Encoder, rows: Coordinates, seed: int
    ) -> list[tuple[ndarray, ndarray]]:
        """For each fold: its rows, and attribute weights that were learned without them."""
        numbers, worth = encoder.scale(rows.numbers), self.class_weights(data)
        found = []
        for others, own in dealt_folds(data.groups, WEIGHT_FOLDS, seed):
            shuffled = np.random.default_rng(seed).permutation(others)
            weights = learned_weights(numbers, rows.codes, data, shuffled, self.distance, worth)
            found.append((own, weights))
        return found


def pooled(fold_weights: list[tuple[ndarray, ndarray]]) -> ndarray:
    """Their mean is steadier than any one of them."""
    return without_faint(np.mean([weights for _, weights in fold_weights], axis=0))
