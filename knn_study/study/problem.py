"""Everything that a caller says about a table, checked once."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_helpers import most_frequent
from knn_inputs import as_pandas, as_targets, encode
from knn_study.model.apart import Apart
from knn_study.model.copies import Copies
from knn_study.model.features import Features, row_names, without_unlabelled
from knn_study.model.fitted import Rows
from knn_study.model.measures import Measure
from knn_study.model.targets import Targets
from knn_study.study.splits import Splitter, join_groups
from knn_study.study.time_order import Time, TimeSplitter, find_time
from knn_study.tables.columns import find_column
from knn_study.tables.schema import Note, Schema, TableNote


@dataclass(frozen=True)
class Problem:
    features: Features
    targets: Targets
    groups: ndarray | None
    time: Time | None
    row_names: pd.Index
    given_columns: dict[Any, str]  # the caller's kinds, and "ignore" for whatever is not used
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        measure: str | None = None,
        groups: Any = None,
        columns: Any = None,
        time: Any = None,
    ) -> Self:
        X, y = as_pandas(X), as_pandas(y)
        already_told = Schema.on(X).notes
        all_names = list(getattr(X, "columns", []))
        notes: list[Note] = []
        if isinstance(X, pd.DataFrame):
            if isinstance(groups, str):
                name = find_column(groups, all_names)
                groups = X[name]
                X = X.drop(columns=name)
            X, y, groups = without_unlabelled(X, y, groups, notes)
        features = Features.of(X, columns, y if np.ndim(y) == 1 and len(y) == len(X) else None)
        notes += features.schema.notes
        for note in notes:
            if note.warns and note not in already_told:
                warnings.warn(note.text, TableNote, stacklevel=3)

        count = len(features.values)
        targets = Targets.of(y, measure, count)
        if groups is not None:
            groups = encode(as_targets(groups, count, "groups"))[1]
            if np.ptp(groups) == 0:
                raise ValueError("every row is in one group, so there is nothing left to test on")
        used = features.schema.kinds
        given = {find_column(name, all_names): kind for name, kind in (columns or {}).items()}
        given |= {name: "ignore" for name in all_names if name not in used}
        when = find_time(time, X, features)
        texts = tuple(note.text for note in notes)
        return cls(features, targets, groups, when, row_names(X, count), given, texts)

    @property
    def rows(self) -> int:
        return len(self.targets.values)

    @property
    def measure(self) -> Measure:
        return self.targets.measure

    @property
    def training(self) -> Rows:
        features, targets = self.features, self.targets
        return Rows(features.values, features.is_category, targets.values, targets.classes)

    @property
    def apart(self) -> Apart:
        return Apart(np.arange(self.rows) if self.groups is None else self.groups)

    @property
    def time_order(self) -> ndarray | None:
        return None if self.time is None else self.time.order

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self.features.values)

    @property
    def effective_rows(self) -> float:
        """How many independent rows would measure an accuracy as surely. A group counts once."""
        groups = self.apart.groups
        if self.measure.name != "balanced_accuracy":
            return len(np.unique(groups))
        codes, classes = self.targets.values, self.targets.values.max() + 1
        sizes = np.bincount(np.unique(groups * classes + codes) % classes)
        return float(classes**2 / (1 / sizes).sum())

    def noting(self, text: str) -> Self:
        return replace(self, notes=(*self.notes, text))

    def without(self, places: list[int]) -> Self:
        return replace(self, features=self.features.without(places))

    def with_duplicates(self, duplicates: str) -> Self:
        if duplicates not in ("split", "together"):
            raise ValueError(f"duplicates must be 'split' or 'together', not {duplicates!r}")
        if duplicates == "split" or not self.copies.share:
            return self
        copies = self.copies.groups
        groups = copies if self.groups is None else join_groups(copies, self.groups)
        if np.ptp(groups) == 0:
            raise ValueError("copies tie every row into one group, so nothing is left to test on")
        return replace(self, groups=groups)

    def splitter(self, seed: int, max_test_rows: int | None = None) -> Splitter:
        return Splitter(self.targets.strata, self.groups, seed, max_test_rows)

    def splitter_in_time(
        self, repeats: int, seed: int, max_test_rows: int | None = None
    ) -> Splitter | TimeSplitter:
        """Forward in time, if there is one."""
        if self.time is None:
            return self.splitter(seed, max_test_rows)
        return TimeSplitter(
            self.apart._replace(times=self.time.order), repeats, seed, max_test_rows
        )

    def guess(self, train: ndarray) -> Any:
        """The best answer that looks at no column."""
        known = self.targets.values[train]
        if not self.measure.numeric:
            return most_frequent(known)
        return np.median(known) if self.measure.name == "mae" else known.mean()
