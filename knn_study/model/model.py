"""The model: an encoder, points, targets, a method and a calibration, as an estimator."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy import ndarray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from knn_inputs import as_count, choose
from knn_search import Index, Neighbours
from knn_search.batches import MEMORY_CELLS, one_blas_thread, slices
from knn_study.model import details, saving
from knn_study.model.calibration import Calibration, calibrate
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Coordinates, Encoder
from knn_study.model.estimators import as_y
from knn_study.model.held_out import Answers, HeldOut
from knn_study.model.local_linear import RIDGE, Planes, widest_columns
from knn_study.model.measures import usual_measure
from knn_study.model.method import build_index
from knn_study.model.new_subjects import is_unseen
from knn_study.model.new_values import Columns, as_rows, columns_of, new_values, training_table
from knn_study.model.recipe import Recipe, pooled
from knn_study.model.rows import Rows
from knn_study.model.scaling import SCALERS
from knn_study.model.splits import folds, leave_out

CONSULTED = 10  # neighbours whose disagreement widens an interval, however small k is
CALIBRATED_ROWS = 1000  # in each fold
FAR_JUDGED_ROWS = 2000


class Model(BaseEstimator):
    """kNN for a table as it is, with categories, dates and missing values.

    The parameters are a `Recipe`'s, with `recommend`'s `seed`. `columns` gives every column of the
    table in order, with its kind, "ignore", or None. No other column is ever used.
    """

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
        additive: bool = False,
        columns: Columns | None = None,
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
        self.additive = additive
        self.columns = columns
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the fills, the scaling and the weights anew. The setting stays as it is."""
        numeric = isinstance(self, RegressorMixin)
        X, kinds = training_table(as_rows(X), self.columns)
        data = Dataset.of(X, as_y(y, numeric), usual_measure(numeric), columns=kinds)
        data = replace(data, groups=data.copies.units)
        with one_blas_thread():
            return self._learn(data).describe(columns_of(X, data, kinds or {}))

    def _learn(self, data: Dataset) -> Self:
        recipe = Recipe(*(getattr(self, name) for name in Recipe._fields))
        # A fold of a cross-validation may have fewer rows than the k that suited the whole table.
        recipe = recipe._replace(k=min(as_count(recipe.k, "k"), len(data)))
        encoder, rows = recipe.encode(CrossFitting(data, self.seed))
        encoder = encoder.scaled(choose(recipe.scaler, SCALERS, "scaler"), rows)
        if recipe.learns_weights:
            encoder = encoder.weighted(pooled(recipe.fold_weights(data, encoder, rows, self.seed)))
        return self.assemble(recipe, data, encoder, rows)

    def assemble(
        self,
        recipe: Recipe,
        data: Dataset,
        encoder: Encoder,
        rows: Coordinates,
        index: Index | None = None,
    ) -> Self:
        """Fit from parts that have been learned from `data`, whose coordinates are `rows`."""
        index = index or build_index(encoder.place(rows), recipe.distance)
        self.recipe_ = recipe
        self.data_ = data
        self.encoder_ = encoder
        self.learned_ = encoder.learned_part(rows)
        self.index_ = index
        self.planes_ = Planes(recipe.ridge, widest_columns(index.train))
        self.method_ = recipe.method(data, self.planes_)
        self.class_weights_ = recipe.class_weights(data)
        self.consulted_ = min(CONSULTED, len(data))
        self.expected_: tuple[float, ...] = ()
        # A column that names subjects, and the model that answers for one that it does not hold.
        self.new_subjects_: tuple[Any, Model] | None = None
        # The calibration takes a while, and bare predictions do without it.
        self.later_: dict[str, Any] = {}
        if data.classes is not None:
            self.classes_ = data.classes
        return self

    def describe(self, columns: Columns | None) -> Self:
        """Say what all the columns of the fitted table were."""
        self.columns_ = columns
        self.n_features_in_ = len(columns or self.data_.names)
        self.__dict__.pop("feature_names_in_", None)
        if columns and all(isinstance(name, str) for name in columns):
            self.feature_names_in_ = np.array(list(columns), object)
        return self

    def tested(self, held_out: HeldOut, expected: tuple[float, ...]) -> Self:
        """Take a validation's answers to calibrate by, and its score with the interval's ends."""
        self.later_["held out"] = held_out
        self.expected_ = tuple(expected)
        return self

    def neighbours(self, rows: Rows) -> Iterator[tuple[Rows, Neighbours]]:
        """Yield (some rows, their neighbours)."""
        most, encoder = max(self.recipe_.k, self.consulted_), self.encoder_
        width = max(most, encoder.width, len(getattr(self, "classes_", ())))
        for part in map(rows.take, slices(len(rows), MEMORY_CELLS / width)):
            yield part, Neighbours(self.index_, encoder.place(encoder.coordinates(part)), most)

    def left_out(self, most: int, k: int) -> Neighbours:
        """About `most` of the training rows, each with up to k neighbours among the others."""
        rows = leave_out(replace(self.data_, time=None), most, self.seed)
        return Neighbours.leaving_out(self.index_, rows, min(k, rows.room))

    def answer(self, near: Neighbours, with_support: bool = True) -> Answers:
        targets, k = self.data_.targets, self.recipe_.k
        predictions = self.method_.predict(near, targets, k, self.class_weights_)
        predictions = self.data_.rounded(predictions)
        if not with_support:
            return Answers(predictions)
        if self.data_.classes is not None:
            # Weighing votes by class changes the decision, but not the odds.
            return Answers(predictions, self.method_.shares(near, targets, k))
        heard = targets[near.first(self.consulted_)[1]]
        return Answers(predictions, np.abs(heard - heard.mean(axis=1, keepdims=True)).mean(axis=1))

    def answers(self, rows: Rows, with_support: bool = True) -> Answers:
        parts = [self.answer(near, with_support) for _, near in self.neighbours(rows)]
        return Answers.joined(parts)

    def labels(self, rows: Rows) -> ndarray:
        return self.data_.labels(self.answers(rows, with_support=False).predictions)

    def rows(self, X: Any) -> Rows:
        check_is_fitted(self)
        return new_values(as_rows(X), self.data_, self.columns_, type(self).__name__)

    def by_subject(self, X: Any, rows: Rows, work: Callable[["Model", Rows], Any]) -> Any:
        """`work` for each of X's `rows`: an array or a table, from the model for its subject."""
        if self.new_subjects_ is None:
            return work(self, rows)
        subject, other = self.new_subjects_
        is_new = is_unseen(subject, self.data_, X, rows)
        unused = [n for n, name in enumerate(self.data_.names) if name == subject]
        theirs = rows.without(unused) if len(other.data_.names) < len(self.data_.names) else rows
        jobs = [(self, rows.take(~is_new)), (other, theirs.take(is_new))]
        parts = [work(model, own) for model, own in jobs if len(own)]
        back = np.argsort(np.argsort(is_new, kind="stable"))
        if not isinstance(parts[0], pd.DataFrame):
            return np.concatenate(parts)[back]
        return details.with_unseen(pd.concat(parts).iloc[back], subject, is_new)

    def calibration(self) -> Calibration:
        """From the held-out answers of `recommend`, or else from those of a cross-validation."""
        if "calibration" not in self.later_:
            with one_blas_thread():
                held_out = self.later_.get("held out") or self._cross_validated()
                to_nearest, _ = self.left_out(FAR_JUDGED_ROWS, 1).first(1)
                self.later_["calibration"] = calibrate(held_out, to_nearest)
        return self.later_["calibration"]

    def _cross_validated(self) -> HeldOut:
        data, seed = self.data_, self.seed
        if np.ptp(data.groups) == 0:
            raise ValueError("all the rows are alike, so none can be held out to calibrate on")
        splits = [split.sampled(CALIBRATED_ROWS, seed) for split in folds(data, seed)]
        models = (model_for(self.recipe_, data, seed=seed) for _ in splits)
        answers = [
            model._learn(data.take(train)).answers(data.take(test))
            for model, (train, test) in zip(models, splits)
        ]
        return HeldOut(data, splits, answers)

    def predict(self, X: Any) -> ndarray:
        """Every row gets an answer, whichever of its values are missing."""
        return self.by_subject(X, self.rows(X), Model.labels)

    def predict_details(self, X: Any) -> pd.DataFrame:
        """Each prediction, how sure it is, whether its row is unusual, and its neighbours."""
        rows = self.rows(X)
        return details.in_place(self.by_subject(X, rows, Model._details), X, rows.values)

    def _details(self, rows: Rows) -> pd.DataFrame:
        known = self.data_, self.encoder_, self.calibration()
        is_empty = np.isnan(rows.values).all(axis=0) & (len(rows) > 1)
        parts = [
            details.table(*known, own.values, near, self.answer(near), is_empty)
            for own, near in self.neighbours(rows)
        ]
        return pd.concat(parts, ignore_index=True)

    def _probabilities(self, rows: Rows) -> ndarray:
        return self.calibration().probabilities(self.answers(rows))

    def save(self, path: str | Path) -> None:
        """Write the model for `load_model`. The file holds every training row."""
        check_is_fitted(self)
        saving.write(self._fitted(), path)

    def _fitted(self) -> saving.Fitted:
        other = self.new_subjects_
        return saving.Fitted(
            recipe=self.recipe_,
            columns=self.columns_,
            seed=self.seed,
            data=self.data_,
            encoder=self.encoder_,
            learned=self.learned_,
            plane_columns=self.planes_.columns,
            consulted=self.consulted_,
            calibration=self.calibration(),
            expected=self.expected_,
            new_subjects=other and (other[0], other[1]._fitted()),
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TableClassifier(ClassifierMixin, Model):
    def predict_proba(self, X: Any) -> ndarray:
        """Calibrated, in the order of `classes_`."""
        return self.by_subject(X, self.rows(X), Model._probabilities)


class TableRegressor(RegressorMixin, Model):
    pass


def model_for(recipe: Recipe, data: Dataset, **options: Any) -> Model:
    """Not yet fitted."""
    kind = TableRegressor if data.classes is None else TableClassifier
    return kind(*recipe, **options)


def load_model(path: str | Path) -> Model:
    """Read what `save` wrote, as the estimator that it was. Nothing is fitted again."""
    return _restored(saving.read(path))


def _restored(saved: saving.Fitted) -> Model:
    recipe, data, encoder = saved.recipe, saved.data, saved.encoder
    rows = Coordinates.of(encoder.columns, data.values).beside(saved.learned)
    model = model_for(recipe, data, columns=saved.columns, seed=saved.seed)
    model.assemble(recipe, data, encoder, rows).describe(saved.columns)
    model.planes_.columns = saved.plane_columns
    model.consulted_ = saved.consulted
    model.expected_ = saved.expected
    model.later_["calibration"] = saved.calibration
    if saved.new_subjects:
        subject, other = saved.new_subjects
        model.new_subjects_ = subject, _restored(other)
    return model
