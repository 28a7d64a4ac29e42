"""The study of a user's table, as your_data.ipynb makes it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import xarray as xr

from knn_inputs import as_count
from knn_study.model.measures import Measure, measure_named
from knn_study.model.time_order import BLOCKS
from knn_study.results import check_destination
from knn_study.study.budget import Budget, plan
from knn_study.study.new_rows_answer import Answer, answer, read_for
from knn_study.study.recommend import KS as EVERY_K
from knn_study.study.recommend import PROPORTION, recommend
from knn_study.study.recommendation import Recommendation
from knn_study.study.tensor import KS, accuracy_tensor
from knn_study.tables.columns import find_column
from knn_study.tables.new_rows import NewRows, check_early
from knn_study.tables.reader import read_numbered
from knn_study.tables.schema import Schema


class TableStudy:
    """One table under one choice of settings. Each result is worked out when first asked for.

    Every cell reads from this one object, so no cell can mix two tables.
    """

    def __init__(
        self,
        path: str | Path,
        target: Any,
        new_table: str | Path | None,
        columns: dict[Any, str],
        options: dict[str, Any],
        new_options: dict[str, Any],
        groups: Any,
        save: str | Path | None = None,
        **choices: Any,
    ) -> None:
        """`choices` are `recommend`'s measure, time, duplicates and seed."""
        self.name = Path(path).name
        self.X, self.y = read_numbered(path, target, columns, groups, **options)
        source = Schema.on(self.X).source
        if choices.get("time") not in (None, False, "auto", "none", "off"):
            choices["time"] = time = find_column(choices["time"], list(source.names))
            if time not in self.X:  # left out as row numbers, say
                self.X, self.y = read_numbered(
                    path, target, {**columns, time: "number"}, groups, **options
                )
        self.groups = source.groups
        self.inputs = [Path(file).expanduser() for file in (path, new_table) if file]
        self._new_file = new_table, new_options
        if new_table:
            check_early(new_table, self.X, **new_options)
        self.model_path = Path(save).expanduser() if save else None
        self.choices = choices
        _check(choices, self.model_path)

    @cached_property
    def best(self) -> Recommendation:
        return recommend(self.X, self.y, groups=self.groups, **self.choices)

    @property
    def measure(self) -> Measure:
        return self.best.data.measure

    @property
    def spec(self) -> str:
        return self.measure.spec(self.best.accuracy or self.best.baseline)

    @cached_property
    def budget(self) -> Budget:
        return plan(len(self.X), self.best.data.width)

    def _tensor(self, proportions: Any, ks: Any, repeats: int) -> xr.DataArray:
        time = self.best.data.time
        return accuracy_tensor(
            self.X,
            self.y,
            proportions,
            ks,
            repeats=repeats if time is None else min(repeats, BLOCKS),
            seed=self.choices["seed"],
            duplicates=self.best.duplicates,
            groups=self.groups,
            time=time and self.choices["time"],
            measure=self.best.measure,
            max_test_rows=self.budget.max_test_rows,
        )

    @cached_property
    def every_k(self) -> xr.DataArray:
        return (
            self._tensor(PROPORTION, EVERY_K, self.budget.outer_splits)
            .isel(proportion=0)
            .dropna("k", how="all")
        )

    @cached_property
    def best_plain_k(self) -> int:
        merit = self.measure.sign * self.every_k.mean("repeat")
        return int(merit.max(["scaler", "algorithm"]).idxmax("k"))

    @cached_property
    def tensor(self) -> xr.DataArray:
        ks = sorted({*KS, self.best_plain_k})
        return self._tensor(self.budget.proportions, ks, self.budget.repeats)

    @cached_property
    def new_rows(self) -> NewRows | None:
        path, options = self._new_file
        return read_for(self.best.model, path, **options) if path else None

    @cached_property
    def answer(self) -> Answer | None:
        return None if self.new_rows is None else answer(self.best.model, self.new_rows)


def _check(choices: dict[str, Any], model_path: Path | None) -> None:
    as_count(choices["seed"], "SEED", 0)
    if choices["measure"] is not None:
        measure_named(choices["measure"])
    if choices["duplicates"] not in ("auto", "split", "together"):
        raise ValueError("DUPLICATES must be 'auto', 'split' or 'together'")
    if model_path:
        check_destination(model_path)
