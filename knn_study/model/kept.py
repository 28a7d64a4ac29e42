"""The fitted model of a whole table: what predicts, explains, and is saved."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_pandas
from knn_search.batches import MEMORY_CELLS, one_blas_thread, slices
from knn_study.model import confidence
from knn_study.model.apart import FOLDS, Apart
from knn_study.model.confidence import CONSULTED, Calibration
from knn_study.model.features import Features
from knn_study.model.fitted import Placed, Recipe
from knn_study.model.predictor import Predictor

SHOWN_NEIGHBOURS = 5
BEYOND = 0.5  # of a column's range; a value that far outside it is unusual
FAR = "far from every training row"


class Promised(NamedTuple):
    measure: str
    score: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class KeptModel:
    features: Features
    row_names: pd.Index
    recipe: Recipe
    placed: Placed
    calibrate: Callable[[], Calibration]  # takes a while, and a bare prediction does without
    promised: Promised | None

    @classmethod
    def calibrated(
        cls,
        features: Features,
        row_names: pd.Index,
        recipe: Recipe,
        placed: Placed,
        apart: Apart,
        seed: int,
        promised: Promised | None = None,
    ) -> Self:
        calibrate = partial(confidence.calibrate, placed, recipe, apart, seed)
        return cls(features, row_names, recipe, placed, calibrate, promised)

    @cached_property
    def calibration(self) -> Calibration:
        with one_blas_thread():
            return self.calibrate()

    @cached_property
    def predictor(self) -> Predictor:
        return self.placed.predictor(self.recipe)

    @cached_property
    def _names(self) -> ndarray:
        """As objects, so that a date in the index stays a date."""
        return self.row_names.to_numpy(object)

    @property
    def classes(self) -> ndarray | None:
        return self.placed.rows.classes

    def _in_chunks(self, values: ndarray, work: Callable[[ndarray, ndarray], Any]) -> list[Any]:
        """`work` takes coded rows and their points."""
        classes = 0 if self.classes is None else len(self.classes)
        width = max(self.recipe.k, CONSULTED, classes, self.placed.index.train.shape[1])
        chunks = (values[part] for part in slices(len(values), MEMORY_CELLS / width))
        return [work(chunk, self.placed.points(chunk)) for chunk in chunks]

    def answers(self, values: ndarray) -> ndarray:
        return np.concatenate(
            self._in_chunks(values, lambda _, points: self.predictor.predict(points))
        )

    def probabilities(self, rows: Any) -> ndarray:
        def work(_: ndarray, points: ndarray) -> ndarray:
            found = confidence.consult(self.predictor, points)
            return self.calibration.probabilities(
                confidence.plain_shares(self.predictor, points, found)
            )

        return np.concatenate(self._in_chunks(self.features.new_rows(rows), work))

    def predict(self, rows: Any) -> pd.Series:
        values = self.features.new_rows(rows)
        return _in_place(pd.DataFrame({"prediction": self.answers(values)}), rows, values)[
            "prediction"
        ]

    def details(self, rows: Any) -> pd.DataFrame:
        values = self.features.new_rows(rows)
        found = pd.concat(self._in_chunks(values, self._details), ignore_index=True)
        return _in_place(found, rows, values)

    def _details(self, values: ndarray, points: ndarray) -> pd.DataFrame:
        predictor, calibration = self.predictor, self.calibration
        squared, rows = found = confidence.consult(predictor, points)
        predictions = predictor.predict(points, found)
        columns: dict[str, Any] = {"prediction": predictions}
        if self.classes is None:
            low, high = calibration.interval(predictions, confidence.spreads(predictor, found))
            columns |= {"low": low, "high": high}
        else:
            chances = calibration.probabilities(confidence.plain_shares(predictor, points, found))
            chosen = np.searchsorted(self.classes, predictions)
            columns["probability"] = chances[np.arange(len(chances)), chosen]
        columns["unusual"] = self._unusual(values, squared[:, 0] > calibration.far)
        columns["neighbours"] = self._names[rows[:, :SHOWN_NEIGHBOURS]].tolist()
        return pd.DataFrame(columns)

    @cached_property
    def _usual_range(self) -> tuple[ndarray, ndarray]:
        known = self.features.values
        low, high = np.fmin.reduce(known), np.fmax.reduce(known)
        return low - BEYOND * (high - low), high + BEYOND * (high - low)

    def _unusual(self, values: ndarray, far: ndarray) -> ndarray:
        is_category, names = self.features.is_category, self.features.names
        low, high = self._usual_range
        odd = (values < low) | (values > high)
        odd[:, is_category] = self.placed.space.parts(values)[1] < 0
        odd &= ~np.isnan(values)
        reasons = np.where(far, FAR, "").astype(object)
        for row in np.flatnonzero(odd.any(axis=1)):
            places = np.flatnonzero(odd[row])
            said = [
                f"{'unseen' if is_category[p] else 'out of range'}: {names[p]}" for p in places[:3]
            ]
            reasons[row] = "; ".join(said if len(places) <= 3 else [*said, "and more"])
        return reasons

    def suspects(self, apart: Apart) -> pd.DataFrame:
        """Each row is judged by its nearest others. `doubt` runs from 0 to 1."""
        rows = self.placed.rows
        untimed = apart._replace(times=None)
        tested, _, near = self.placed.neighbours_apart(
            untimed, CONSULTED, FOLDS * len(rows.targets), 0
        )
        own, heard = rows.targets[tested], rows.targets[near]
        weights = np.broadcast_to(np.linspace(2, 1, heard.shape[1]), heard.shape)  # by rank
        if self.classes is None:
            suggested = np.median(heard, axis=1)
            spread = np.abs(heard - suggested[:, None]).mean(axis=1)
            off = np.abs(own - suggested)
            # Positive once a target is three times as far out as its neighbours usually are.
            limit = 3 * (spread + spread.mean() / 4)
            doubt = 1 - np.divide(limit, off, out=np.ones(len(off)), where=off > limit)
            labels = own, suggested
        else:
            parts = slices(len(heard), MEMORY_CELLS / len(self.classes))
            suggested = np.concatenate([knn.vote(heard[part], weights[part]) for part in parts])
            support = (heard == suggested[:, None]).astype(float) - (heard == own[:, None])
            doubt = (support * weights).sum(axis=1) / weights[0].sum()
            labels = self.classes[own], self.classes[suggested]
        worst = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > 1e-9)]
        columns = {
            "label": labels[0][worst],
            "neighbours say": labels[1][worst],
            "doubt": doubt[worst],
            "neighbours": self._names[near[worst, :SHOWN_NEIGHBOURS]].tolist(),
        }
        return pd.DataFrame(columns, self.row_names[tested[worst]])


def _in_place(found: pd.DataFrame, rows: Any, values: ndarray) -> pd.DataFrame:
    """Indexed like the rows. One of gaps alone gets no answer."""
    rows = as_pandas(rows)
    if isinstance(rows, pd.DataFrame):
        found.index = rows.index
    blank = np.isnan(values).all(axis=1)
    if blank.any():
        found = found.astype(
            {
                "prediction": object
                if found["prediction"].dtype.kind in "iub"
                else found["prediction"].dtype
            }
        )
        found.loc[blank] = np.nan
        if "unusual" in found:
            found.loc[blank, "unusual"] = "every cell is missing"
    return found
