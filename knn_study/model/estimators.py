"""The functions of knn_helpers as scikit-learn estimators, for tables that are ready to use."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy import ndarray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

import knn_helpers as knn
import knn_inputs as inputs
from knn_search import LeftOut, Neighbours
from knn_study.model.attribute_weights import learn_attribute_weights
from knn_study.model.dataset import read_targets
from knn_study.model.measures import balancing_weights, usual_measure
from knn_study.model.method import Method, build_index, named_algorithms
from knn_study.tables.limits import check_size


class _KNN(BaseEstimator):
    def __init__(
        self,
        k: int | None = 5,
        algorithm: str = "classical",
        attribute_weights: Any = None,
        distance: knn.Distance = "euclidean",
    ) -> None:
        self.k = k
        self.algorithm = algorithm
        self.attribute_weights = attribute_weights
        self.distance = distance

    def fit(self, X: Any, y: Any) -> Self:
        """Store the rows and build the index."""
        if self.algorithm not in named_algorithms():
            names = ", ".join(named_algorithms())
            raise ValueError(f"there is no algorithm {self.algorithm!r}; choose from {names}")
        k = None if self.k is None else inputs.as_count(self.k, "k")
        numeric = isinstance(self, RegressorMixin)
        X = _as_dense(X)
        table = inputs.as_table(validate_data(self, X, skip_check_array=_is_plain(X)), "X")
        y = as_y(y, numeric)
        self._targets, classes, measure = read_targets(y, usual_measure(numeric), len(table))
        if classes is not None:
            self.classes_ = classes
        self._method = Method.of(self.algorithm, self.distance, classes)
        self.attribute_weights_ = self._attribute_weights(table, measure.name)
        # The product is also a copy, so later changes to X cannot reach the index.
        points = inputs.as_table(table * self.attribute_weights_, "X")
        self._index = build_index(points, self.distance)
        if k is not None:
            self._index.prepare(k)
        return self

    def _attribute_weights(self, table: ndarray, measure: str) -> ndarray:
        given = self.attribute_weights
        if given is None:
            return np.ones(table.shape[1])
        if isinstance(given, str) and given == "learn":
            return learn_attribute_weights(
                table, self._targets, measure=measure, distance=self.distance
            ).to_numpy()
        if hasattr(given, "to_frame") and hasattr(self, "feature_names_in_"):
            given = inputs.match_columns(given.to_frame().T, list(self.feature_names_in_)).iloc[0]
        if np.shape(given) != table.shape[1:]:
            raise ValueError(f"attribute_weights must be None, 'learn' or {table.shape[1]} numbers")
        return inputs.as_table([given], "attribute_weights")[0]

    def _as_table(self, X: Any) -> ndarray:
        X = _as_dense(X)
        names = list(getattr(self, "feature_names_in_", []))
        if names and set(getattr(X, "columns", [])) == set(names):
            X = inputs.match_columns(X, names)
        # scikit-learn's checks cost more than a search, so plainly good input goes without them.
        good = (
            _is_plain(X)
            and X.shape[1] == self.n_features_in_
            and list(getattr(X, "columns", [])) == names
        )
        return inputs.as_table(X if good else validate_data(self, X, reset=False), "X")

    def _neighbours(self, X: Any) -> Neighbours:
        if not hasattr(self, "_index"):
            check_is_fitted(self, "_index")
        table = self._as_table(X)
        if self.attribute_weights is not None:
            table = inputs.as_table(table * self.attribute_weights_, "X")
        return Neighbours(self._index, table)

    def _k(self) -> int:
        rows = len(self._targets)
        return rows if self.k is None else inputs.as_k(self.k, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return (distances, rows), nearest first. As in scikit-learn, distances are not squared.

        With no X, each training row gets its neighbours among the others.
        """
        check_is_fitted(self, "_index")
        room = len(self._targets) - 1 if X is None else len(self._targets)
        k = self.k if n_neighbors is None else n_neighbors
        k = inputs.as_k(room if k is None else k, room)
        if X is None:
            everyone = np.arange(len(self._targets))
            squared, rows = LeftOut.alone(everyone, everyone).search(self._index, k)
        else:
            squared, rows = self._neighbours(X).first(k)
        return (np.sqrt(squared), rows) if return_distance else rows


def as_y(y: Any, numeric: bool) -> Any:
    """Hold the targets to scikit-learn's conventions, and use its words for a breach."""
    if y is None:
        raise ValueError("kNN requires y to be passed, but the target y is None")
    y = inputs.as_pandas(y)
    labels = np.asarray(y)
    if labels.ndim != 1:
        y = labels = column_or_1d(y, warn=True)
    if not numeric and labels.dtype.kind in "fc":
        check_classification_targets(inputs.as_numbers(labels[~np.isnan(labels)]))
    return y if hasattr(y, "__len__") else labels


def _as_dense(X: Any) -> Any:
    if not hasattr(X, "toarray"):
        return inputs.as_pandas(X)
    check_size(math.prod(X.shape), "cells")
    return X.toarray()


def _is_plain(X: Any) -> bool:
    if type(X) is np.ndarray:
        return X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiu"
    return hasattr(X, "iloc") and _is_plain(X.to_numpy())


class KNNClassifier(ClassifierMixin, _KNN):
    """k nearest neighbours for classes.

    Parameters
    ----------
    k : int or None
        The number of neighbours. None uses every row.
    algorithm : "classical", "weighted", "inverse" or "local_linear"
        Equal votes, votes of 1/d² or 1/d, or a plane through the neighbours.
    attribute_weights : None, "learn" or one number a column
        What to multiply the columns by. "learn" calls `learn_attribute_weights` in `fit`.
    distance : "euclidean", "manhattan", "cosine", or a function like `squared_distances`
    class_weight : None, "balanced" or a mapping from label to weight
        What to multiply each class's votes by. "balanced" gives every class equal say.
    """

    def __init__(
        self,
        k: int | None = 5,
        algorithm: str = "classical",
        attribute_weights: Any = None,
        distance: knn.Distance = "euclidean",
        class_weight: Any = None,
    ) -> None:
        super().__init__(k, algorithm, attribute_weights, distance)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        super().fit(X, y)
        self._worth = self._class_weights()
        return self

    def _class_weights(self) -> ndarray | None:
        given = self.class_weight
        if given is None:
            return None
        if isinstance(given, str) and given == "balanced":
            return balancing_weights(self._targets, len(self.classes_))
        if not isinstance(given, Mapping):
            raise ValueError("class_weight must be None, 'balanced' or a weight for each label")
        weights = np.array([given.get(label, 1) for label in self.classes_.tolist()], float)
        if not set(given) & set(self.classes_.tolist()) or not (weights >= 0).all():
            raise ValueError(f"class_weight must give weights of 0 or more to labels, not {given}")
        return weights

    def predict(self, X: Any) -> ndarray:
        near = self._neighbours(X)
        return self.classes_[self._method.predict(near, self._targets, self._k(), self._worth)]

    def predict_proba(self, X: Any) -> ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        near = self._neighbours(X)
        return self._method.shares(near, self._targets, self._k(), self._worth)


class KNNRegressor(RegressorMixin, _KNN):
    """k nearest neighbours for numbers. The parameters are `KNNClassifier`'s first four."""

    def predict(self, X: Any) -> ndarray:
        near = self._neighbours(X)
        return self._method.predict(near, self._targets, self._k())
