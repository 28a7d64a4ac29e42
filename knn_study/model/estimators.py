"""scikit-learn estimators over the functions in knn_helpers."""

from typing import Any, Self

import numpy as np
from numpy import ndarray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

import knn_helpers as knn
import knn_inputs as inputs
from knn_study.model.algorithms import Algorithm, named_algorithms


class _KNN(BaseEstimator):
    _measure: str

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

    def _encode(self, y: ndarray) -> ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Store the rows and build the index."""
        if self.algorithm not in named_algorithms():
            names = ", ".join(named_algorithms())
            raise ValueError(f"there is no algorithm {self.algorithm!r}; choose from {names}")
        k = None if self.k is None else inputs.as_count(self.k, "k")
        if y is None:
            raise ValueError("kNN requires y to be passed, but the target y is None")
        X = inputs.as_pandas(X)
        table = inputs.as_table(validate_data(self, X, skip_check_array=_is_plain(X)), "X")
        y = y if np.asarray(y).ndim == 1 else column_or_1d(y, warn=True)
        self._targets = self._encode(inputs.as_targets(y, len(table)))
        self.attribute_weights_ = self._attribute_weights(table)
        # The product is also a copy, so later changes to X cannot reach the index.
        points = inputs.as_table(table * self.attribute_weights_, "X")
        self._index = knn.build_index(points, self.distance)
        if k is not None:
            self._index.prepare(k)
        return self

    def _attribute_weights(self, table: ndarray) -> ndarray:
        given = self.attribute_weights
        if given is None:
            return np.ones(table.shape[1])
        if isinstance(given, str) and given == "learn":
            from knn_study.model.attribute_weights import learn_attribute_weights

            return learn_attribute_weights(table, self._targets, measure=self._measure).to_numpy()
        if hasattr(given, "to_frame") and hasattr(self, "feature_names_in_"):
            given = inputs.match_columns(given.to_frame().T, list(self.feature_names_in_)).iloc[0]
        if np.shape(given) != table.shape[1:]:
            raise ValueError(f"attribute_weights must be None, 'learn' or {table.shape[1]} numbers")
        return inputs.as_table([given], "attribute_weights")[0]

    def _as_table(self, X: Any) -> ndarray:
        X = inputs.as_pandas(X)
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

    def _points(self, X: Any) -> ndarray:
        if not hasattr(self, "_index"):
            check_is_fitted(self, "_index")
        table = self._as_table(X)
        if self.attribute_weights is None:
            return table
        return inputs.as_table(table * self.attribute_weights_, "X")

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
            squared, rows = self._index.search_others(len(self._targets), k)
        else:
            squared, rows = self._index.search(self._points(X), k)
        return (np.sqrt(squared), rows) if return_distance else rows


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
    algorithm : "classical", "weighted" or "inverse"
        Equal votes, votes of 1/d², or votes of 1/d.
    attribute_weights : None, "learn" or one number a column
        What to multiply the columns by. "learn" calls `learn_attribute_weights` in `fit`.
    distance : "euclidean", "manhattan", "cosine", or a function like `squared_distances`
    """

    _measure = "accuracy"

    def _encode(self, y: ndarray) -> ndarray:
        if y.dtype.kind in "fc":
            check_classification_targets(inputs.as_numbers(y))
        self.classes_, codes = inputs.encode(y)
        return codes.copy()

    def predict(self, X: Any) -> ndarray:
        points = self._points(X)
        algorithm = Algorithm.of(self.algorithm, self.distance)
        if algorithm.takes_codes():
            return self.classes_[algorithm.predict(self._index, self._targets, points, self.k)]
        return algorithm.predict(self._index, self.classes_[self._targets], points, self.k)

    def predict_proba(self, X: Any) -> ndarray:
        """Each class's share of the vote, in the order of `classes_`."""
        points = self._points(X)
        algorithm = Algorithm.of(self.algorithm, self.distance)
        by_code = algorithm.takes_codes()

        def shares(labels: ndarray, weights: ndarray) -> ndarray:
            present, totals = knn.tally(labels, weights)
            every_class = np.zeros((len(labels), len(self.classes_)))
            every_class[:, present if by_code else np.searchsorted(self.classes_, present)] = (
                totals / totals.sum(axis=1, keepdims=True)
            )
            return every_class

        targets = self._targets if by_code else self.classes_[self._targets]
        return algorithm.predict(self._index, targets, points, self.k, shares)


class KNNRegressor(RegressorMixin, _KNN):
    """k nearest neighbours for numbers. The parameters are those of `KNNClassifier`."""

    _measure = "mae"

    def _encode(self, y: ndarray) -> ndarray:
        return inputs.as_numbers(y).copy()

    def predict(self, X: Any) -> ndarray:
        points = self._points(X)
        algorithm = Algorithm.of(self.algorithm, self.distance)
        return algorithm.predict(self._index, self._targets, points, self.k, knn.average)
