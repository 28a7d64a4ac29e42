"""scikit-learn estimators that take a table as it is, with categories, dates and gaps."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from numpy import ndarray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from knn_inputs import as_k, as_pandas
from knn_study.model import saving
from knn_study.model.apart import Apart
from knn_study.model.copies import Copies
from knn_study.model.features import Features, row_names, without_unlabelled
from knn_study.model.fitted import Placed, Recipe, Rows
from knn_study.model.kept import KeptModel
from knn_study.model.local_linear import RIDGE
from knn_study.model.targets import Targets


class _TableKNN(BaseEstimator):
    """The parameters are a `Recipe`'s, with `recommend`'s `columns` and `seed`."""

    _measure: str

    def __init__(
        self,
        k: int = 5,
        scaler: str = "standardize",
        algorithm: str = "classical",
        distance: str = "euclidean",
        learns_weights: bool = False,
        ridge: float = RIDGE,
        takes_median: bool = False,
        balances_classes: bool = False,
        columns: dict[Any, str] | None = None,
        seed: int = 0,
    ) -> None:
        self.k = k
        self.scaler = scaler
        self.algorithm = algorithm
        self.distance = distance
        self.learns_weights = learns_weights
        self.ridge = ridge
        self.takes_median = takes_median
        self.balances_classes = balances_classes
        self.columns = columns
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the fills, scaling and weights anew. The setting stays as it is."""
        X, y = as_pandas(X), as_pandas(y)
        kinds = None
        if isinstance(X, pd.DataFrame):
            X, y, _ = without_unlabelled(X, y, None, [])
            kinds = {name: kind for name, kind in (self.columns or {}).items() if name in X}
        features = Features.of(X, kinds)
        targets = Targets.of(y, self._measure, len(features.values))
        recipe = Recipe(*(getattr(self, name) for name in Recipe._fields))
        # A fold of a cross-validation may have fewer rows than the k that suited the whole table.
        recipe = recipe._replace(k=as_k(min(self.k, len(features.values)), len(features.values)))
        rows = Rows(features.values, features.is_category, targets.values, targets.classes)
        apart = Apart(Copies.of(features.values).units)
        placed = Placed.learn(rows, recipe, apart, self.seed)
        names = row_names(X, len(features.values))
        return self._adopt(KeptModel.calibrated(features, names, recipe, placed, apart, self.seed))

    def _adopt(self, model: KeptModel) -> Self:
        self.model_ = model
        self.n_features_in_ = model.features.values.shape[1]
        if model.classes is not None:
            self.classes_ = model.classes
        return self

    def predict(self, X: Any) -> ndarray:
        check_is_fitted(self)
        return self.model_.predict(X).to_numpy()

    def predict_details(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.details(X)

    def save(self, path: str | Path) -> None:
        check_is_fitted(self)
        saving.save(self.model_, path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class TableClassifier(ClassifierMixin, _TableKNN):
    _measure = "accuracy"

    def predict_proba(self, X: Any) -> ndarray:
        """Calibrated, in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.probabilities(X)


class TableRegressor(RegressorMixin, _TableKNN):
    _measure = "mae"


def as_estimator(
    model: KeptModel, columns: dict[Any, str] | None = None, seed: int = 0
) -> TableClassifier | TableRegressor:
    kind = TableRegressor if model.classes is None else TableClassifier
    return kind(*model.recipe, columns=columns, seed=seed)._adopt(model)


def load_model(path: str | Path) -> TableClassifier | TableRegressor:
    """Read what `Recommendation.save` wrote, as the estimator that `Recommendation.model` was."""
    model = saving.load(path)
    return as_estimator(model, model.features.schema.kinds or None)
