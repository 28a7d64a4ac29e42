"""What is to be predicted: classes or a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_numbers, as_targets, encode
from knn_study.model.measures import MEASURES, Measure, measure_named
from knn_study.tables.labels import is_quantity
from knn_study.tables.schema import Schema


@dataclass(frozen=True)
class Targets:
    values: ndarray  # class codes, or numbers
    classes: ndarray | None  # None for a numeric target
    measure: Measure

    @classmethod
    def of(cls, y: Any, measure: str | None = None, rows: int | None = None) -> "Targets":
        chosen = None if measure is None else measure_named(measure)
        labels = as_targets(y, rows, "labels")
        chosen = chosen or MEASURES["mae" if _is_quantity(y, labels) else "accuracy"]
        if chosen.numeric:
            return cls(as_numbers(labels), None, chosen)
        classes, codes = encode(labels)
        return cls(codes, classes, chosen)

    @property
    def strata(self) -> ndarray:
        """What a split keeps in proportion: the classes, or nothing."""
        return np.zeros(len(self.values), np.intp) if self.classes is None else self.values

    def decode(self, values: ndarray) -> ndarray:
        return values if self.classes is None else self.classes[values]

    def encode(self, answers: Any, count: int) -> ndarray:
        """An algorithm's answers, checked, as class codes or numbers."""
        answers = as_targets(answers, count, "predictions")
        if self.classes is None:
            return as_numbers(answers)
        code_of = {label: code for code, label in enumerate(self.classes.tolist())}
        try:
            return np.array([code_of[answer] for answer in answers.tolist()])
        except KeyError as unknown:
            raise ValueError(f"an algorithm predicted {unknown}, which is not a class") from None


def _is_quantity(y: Any, labels: ndarray) -> bool:
    if declared := Schema.on(y).source.target_kind:
        return declared == "number"
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    if labels.dtype == object:
        labels = pd.Series(labels).infer_objects().to_numpy()
    return labels.dtype.kind in "iuf" and is_quantity(labels)
