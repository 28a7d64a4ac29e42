"""Everything that a caller says about a table, checked once."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_helpers import most_frequent
from knn_search.inputs import as_numbers, as_targets, encode
from knn_study.cells import MISSING
from knn_study.columns import find_column
from knn_study.features import Features
from knn_study.measures import MEASURES
from knn_study.splits import Splitter, copy_groups, join_groups


class TableNote(UserWarning):
    """A column or some rows were left out."""


@dataclass(frozen=True)
class Problem:
    features: Features
    targets: ndarray  # class codes, or numbers
    classes: ndarray | None  # None for a numeric target
    measure: str
    groups: ndarray | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, X: Any, y: Any, measure: str | None = None, groups: Any = None, columns: Any = None
    ) -> "Problem":
        if measure is not None and measure not in MEASURES:
            raise ValueError(f"there is no measure {measure!r}; choose from {', '.join(MEASURES)}")
        known, notes, named = list(getattr(X, "attrs", {}).get("notes", [])), [], y
        if isinstance(X, pd.DataFrame):
            if isinstance(groups, str):
                name = find_column(groups, list(X.columns))
                X, groups = X.drop(columns=name), X[name]
            X, y, groups, unlabelled = _labelled_rows(X, y, groups)
            notes += [f"Rows with no label ({unlabelled:,}) are left out."] * bool(unlabelled)
        features = Features.of(X, columns)
        notes += features.notes
        for note in notes:
            if "left out" in note and "as asked" not in note and note not in known:
                warnings.warn(note, TableNote, stacklevel=3)

        labels = as_targets(y, len(features.values), "labels")
        measure = measure or getattr(named, "attrs", {}).get("measure")
        if measure is None:
            categorical = isinstance(getattr(named, "dtype", None), pd.CategoricalDtype)
            measure = "mae" if not categorical and looks_numeric(labels) else "accuracy"
        classes, targets = (
            (None, as_numbers(labels)) if MEASURES[measure].numeric else encode(labels)
        )
        if groups is not None:
            groups = encode(as_targets(groups, len(labels), "groups"))[1]
            if np.ptp(groups) == 0:
                raise ValueError("every row is in one group, so there is nothing left to test on")
        return cls(features, targets, classes, measure, groups, tuple(notes))

    def with_duplicates(self, duplicates: str) -> "Problem":
        if duplicates not in ("split", "together"):
            raise ValueError(f"duplicates must be 'split' or 'together', not {duplicates!r}")
        if duplicates == "split":
            return self
        copies = copy_groups(self.features.values)
        if copies.max() + 1 == len(copies):
            return self
        groups = copies if self.groups is None else join_groups(copies, self.groups)
        if np.ptp(groups) == 0:
            raise ValueError("copies tie every row into one group, so nothing is left to test on")
        return replace(self, groups=groups)

    def splitter(
        self, seed: int, max_test_rows: int | None = None, rows: ndarray | slice = slice(None)
    ) -> Splitter:
        targets = self.targets[rows]
        strata = np.zeros(len(targets), np.intp) if self.classes is None else targets
        groups = None if self.groups is None else self.groups[rows]
        return Splitter(strata, groups, seed, max_test_rows)

    def decode(self, predictions: ndarray) -> ndarray:
        return predictions if self.classes is None else self.classes[predictions]

    def baseline(self, train: ndarray, test: ndarray) -> float:
        """The score of always predicting the training rows' commonest class, or their mean."""
        known, truth = self.targets[train], self.targets[test]
        guess = known.mean() if self.classes is None else most_frequent(known)
        return float(MEASURES[self.measure].score(truth, np.full(len(truth), guess)))


def looks_numeric(labels: ndarray) -> bool:
    """Fractions are quantities. So are many whole numbers, unless they count up like codes."""
    labels = pd.Series(labels).infer_objects().to_numpy() if labels.dtype == object else labels
    if labels.dtype.kind not in "iuf":
        return False
    values, counts = np.unique(labels, return_counts=True)
    if (values != np.rint(values)).any():
        return True
    codes = values[0] in (0, 1) and (np.diff(values) == 1).all() and counts.min() > 1
    return len(values) > 20 and not codes


def _labelled_rows(X: pd.DataFrame, y: Any, groups: Any) -> tuple[pd.DataFrame, Any, Any, int]:
    if np.ndim(y) != 1 or len(y) != len(X):
        return X, y, groups, 0  # as_targets names the fault
    labels = y if isinstance(y, pd.Series) else pd.Series(y)
    if isinstance(y, pd.Series) and not y.index.equals(X.index):
        reordered = y.index.is_unique and y.index.isin(X.index).all()
        if (
            reordered
            and not isinstance(y.index, pd.RangeIndex)
            and not isinstance(X.index, pd.RangeIndex)
        ):
            raise ValueError("X and y hold the same rows in different orders; pass y.loc[X.index]")
    gaps = labels.isna() if labels.dtype.kind in "iufb" else labels.isna() | labels.isin(MISSING)
    keep = ~gaps.to_numpy()
    if keep.all():
        return X, y, groups, 0
    if not keep.any():
        raise ValueError("every label is missing")
    if groups is not None and len(groups) == len(X):
        groups = np.asarray(groups)[keep]
    return X[keep], labels[keep], groups, int(gaps.sum())
