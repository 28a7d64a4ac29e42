"""Everything that a caller says about a table, checked once."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_helpers import most_frequent
from knn_inputs import as_pandas, as_targets, encode
from knn_study.model.copies import copy_groups
from knn_study.model.features import Features
from knn_study.model.measures import Measure
from knn_study.model.targets import Targets
from knn_study.study.splits import Splitter, join_groups
from knn_study.tables.columns import Distinct, find_column
from knn_study.tables.labels import labelled_rows
from knn_study.tables.schema import Note, Schema, TableNote


@dataclass(frozen=True)
class Problem:
    features: Features
    targets: Targets
    groups: ndarray | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, X: Any, y: Any, measure: str | None = None, groups: Any = None, columns: Any = None
    ) -> "Problem":
        X, y = as_pandas(X), as_pandas(y)
        already_told = Schema.on(X).notes
        notes: list[Note] = []
        if isinstance(X, pd.DataFrame):
            if isinstance(groups, str):
                name = find_column(groups, list(X.columns))
                groups = X[name]
                X = X.drop(columns=name)
            X, y, groups = _without_unlabelled(X, y, groups, notes)
        features = Features.of(X, columns, y if np.ndim(y) == 1 and len(y) == len(X) else None)
        notes += features.schema.notes
        for note in notes:
            if note.warns and note not in already_told:
                warnings.warn(note.text, TableNote, stacklevel=3)

        targets = Targets.of(y, measure, len(features.values))
        if groups is not None:
            groups = encode(as_targets(groups, len(features.values), "groups"))[1]
            if np.ptp(groups) == 0:
                raise ValueError("every row is in one group, so there is nothing left to test on")
        return cls(features, targets, groups, tuple(note.text for note in notes))

    @property
    def rows(self) -> int:
        return len(self.targets.values)

    @property
    def measure(self) -> Measure:
        return self.targets.measure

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
        groups = None if self.groups is None else self.groups[rows]
        return Splitter(self.targets.strata[rows], groups, seed, max_test_rows)

    def baseline(self, train: ndarray, test: ndarray) -> float:
        """The score of always predicting the training rows' commonest class, or their mean."""
        known, truth = self.targets.values[train], self.targets.values[test]
        guess = known.mean() if self.measure.numeric else most_frequent(known)
        return float(self.measure.score(truth, np.full(len(truth), guess)))


def _without_unlabelled(
    X: pd.DataFrame, y: Any, groups: Any, notes: list[Note]
) -> tuple[pd.DataFrame, Any, Any]:
    if np.ndim(y) != 1 or len(y) != len(X):
        return X, y, groups  # as_targets names the fault
    labels = y if isinstance(y, pd.Series) else pd.Series(y)
    if isinstance(y, pd.Series) and not y.index.equals(X.index):
        reordered = y.index.is_unique and y.index.isin(X.index).all()
        numbered = isinstance(y.index, pd.RangeIndex) or isinstance(X.index, pd.RangeIndex)
        if reordered and not numbered:
            raise ValueError("X and y hold the same rows in different orders; pass y.loc[X.index]")
    if labels.dtype.kind not in "iufb":
        labels = labels.mask(Distinct.of(labels, Schema.on(y).source.missing).codes < 0)
    keep = labelled_rows(labels, notes)
    if keep.all():
        return X, y, groups
    if groups is not None and len(groups) == len(X):
        groups = np.asarray(groups)[keep]
    return X[keep], labels[keep], groups
