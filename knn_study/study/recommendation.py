"""A recommendation: a model, and the evidence for it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from knn_search.batches import one_blas_thread
from knn_study.model import details
from knn_study.model.dataset import Dataset
from knn_study.model.held_out import HeldOut
from knn_study.model.model import Model
from knn_study.model.recipe import Recipe
from knn_study.study import diagnostics
from knn_study.study.evidence import Evidence
from knn_study.study.intervals import Estimate


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation:
    """The setting to use, and what to expect of it on new rows."""

    model: Model  # a scikit-learn estimator, fitted to all of the rows
    k_range: tuple[int, int]  # no k in here is measurably worse
    evidence: Evidence
    shuffled: Evidence  # the same as `evidence`, unless the table has a time
    duplicates: str
    plain_accuracy: float | None  # with copies on both sides, if they were kept together
    notes: list[str]
    leaks: tuple[Any, ...] = ()  # columns that all but give the target away
    without_leaks: Self | None = None
    subject: Any = None  # a column whose values name repeated subjects
    for_new_groups: Self | None = None  # with each subject's rows held out together
    exact_terms: tuple[Any, ...] = ()  # columns in which the target is exactly linear

    @property
    def later(self) -> Evidence | None:
        return self.evidence if self.evidence.in_time else None

    @property
    def recipe(self) -> Recipe:
        return self.model.recipe_

    @property
    def k(self) -> int:
        return self.recipe.k

    @property
    def scaler(self) -> str:
        return self.recipe.scaler

    @property
    def algorithm(self) -> str:
        return self.recipe.algorithm

    @property
    def distance(self) -> str:
        return self.recipe.distance

    @property
    def held_out(self) -> HeldOut:
        """The predictions behind `accuracy`."""
        return self.evidence.held_out

    @property
    def data(self) -> Dataset:
        return self.held_out.data

    @property
    def measure(self) -> str:
        return self.data.measure.name

    @property
    def expected(self) -> Estimate:
        return self.evidence.expected

    @property
    def accuracy(self) -> float:
        """In the units of `measure`: for a numeric target, an error."""
        return self.expected.mean

    @property
    def interval(self) -> tuple[float, float]:
        return self.expected.interval

    @property
    def baseline(self) -> float:
        return float(self.evidence.scores(self.evidence.guesses).mean())

    @property
    def beats_baseline(self) -> bool:
        return self.evidence.beats_guessing

    @property
    def steps(self) -> pd.Series:
        """The score, had the choice been limited to each step and those before it."""
        by_step = self.evidence.by_step
        scores = [self.evidence.scores(answers).mean() for answers in by_step.values()]
        return pd.Series(scores, list(by_step), name=self.data.measure.title)

    @cached_property
    def importance(self) -> pd.Series:
        """Each column's share of the distance between two rows."""
        return diagnostics.importance(self.model)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The rows whose labels their neighbours most contradict, worst first."""
        return diagnostics.suspects(self.model)

    @cached_property
    def rivals(self) -> pd.DataFrame:
        """A linear model and a random forest, on the same splits."""
        from knn_study.study.rivals import score_rivals  # scikit-learn's forests load slowly

        with one_blas_thread():
            return score_rivals(self.evidence, self.model.seed)

    def predict(self, rows: Any) -> pd.Series:
        """Predict new rows from the whole table. A DataFrame's columns are matched by name."""
        read = self.model.rows(rows)
        found = pd.DataFrame({"prediction": self.model.by_subject(rows, read, Model.labels)})
        return details.in_place(found, rows, read.values)["prediction"]

    def predict_details(self, rows: Any) -> pd.DataFrame:
        """Each prediction, how sure it is, whether its row is unusual, and its neighbours."""
        return self.model.predict_details(rows)

    def save(self, path: str | Path) -> None:
        """Write the model for `load_model`. The file holds every training row."""
        self.model.save(path)

    def show(self, score: float) -> str:
        return format(score, self.data.measure.spec(self.accuracy or self.baseline))
