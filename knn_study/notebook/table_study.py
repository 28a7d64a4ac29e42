"""The study of a user's table, and the sentences and tables of your_data.ipynb."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from IPython.display import HTML

from knn_inputs import as_count
from knn_study.model.measures import Measure, measure_named
from knn_study.notebook.output import NO_MATH, Sentences, plain, save_csv, table, with_link
from knn_study.numbers import written
from knn_study.study.budget import Budget, plan
from knn_study.study.recommendation import Recommendation, recommend
from knn_study.study.tensor import KS, accuracy_tensor
from knn_study.tables.new_rows import read_rows, schema_of
from knn_study.tables.reader import read_table
from knn_study.tables.schema import Schema
from knn_study.tables.writer import beside

SHOWN_CLASSES = 50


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
        **choices: Any,
    ) -> None:
        """`choices` are `recommend`'s measure, duplicates and seed."""
        self.name = Path(path).name
        self.X, self.y = read_table(path, target, columns=columns, groups=groups, **options)
        self.groups = Schema.on(self.X).source.groups
        self.inputs = [Path(file).expanduser() for file in (path, new_table) if file]
        self.new_rows = (
            read_rows(new_table, schema_of(self.X), **new_options) if new_table else None
        )
        self.choices = choices
        as_count(choices["seed"], "SEED", 0)
        if choices["measure"] is not None:
            measure_named(choices["measure"])
        if choices["duplicates"] not in ("auto", "split", "together"):
            raise ValueError("DUPLICATES must be 'auto', 'split' or 'together'")

    @cached_property
    def best(self) -> Recommendation:
        return recommend(self.X, self.y, groups=self.groups, **self.choices)

    @property
    def measure(self) -> Measure:
        return self.best.held_out.problem.measure

    @property
    def spec(self) -> str:
        return self.measure.spec(self.best.accuracy or self.best.baseline)

    @cached_property
    def budget(self) -> Budget:
        return plan(len(self.X), self.best.held_out.problem.features.width)

    @cached_property
    def tensor(self) -> xr.DataArray:
        return accuracy_tensor(
            self.X,
            self.y,
            self.budget.proportions,
            sorted({*KS, self.best.k}),
            repeats=self.budget.repeats,
            seed=self.choices["seed"],
            duplicates=self.best.duplicates,
            groups=self.groups,
            measure=self.best.measure,
            max_test_rows=self.budget.max_test_rows,
        )

    def title(self) -> HTML:
        text = f"Predicting {self.y.name} from {self.name}"
        return HTML(NO_MATH.format(f"<h1>{escape(text)}</h1>"))

    def about_measure(self) -> HTML:
        return plain(
            f"{self.measure.meaning} {'Lower' if self.measure.numeric else 'Higher'} is better. "
            "The score to expect comes from rows that played no part in the choice. Those trials "
            "train on 70% of the table, so the whole table may do slightly better."
        )

    def about_table(self) -> HTML:
        problem = self.best.held_out.problem
        kind = "a number" if self.measure.numeric else f"{self.y.nunique():,} classes"
        schema = problem.features.schema
        size = f"{schema.source.rows:,} rows and {len(schema.columns):,} usable columns"
        lines = [f"{self.name} has {size}. The target, {self.y.name!r}, is treated as {kind}."]
        if self.groups:
            lines.append(f"Rows with the same {self.groups!r} stay on one side of each split.")
        return plain(*lines, *problem.notes)

    def columns_table(self) -> HTML:
        kinds = Schema.on(self.X).kinds | {self.groups: "groups"}
        rows = {
            name: [kinds[name], f"{column.isna().sum():,}", _values(column)]
            for name, column in self.X.items()
        }
        frame = pd.DataFrame(rows, ["read as", "missing", "values"]).T
        return table(frame, folded_under="Every column" if len(frame) > 30 else "")

    def save_tensor(self) -> HTML:
        budget = self.budget
        text = (
            f"Each cell is a mean of {budget.repeats} splits, or blank if there are too few rows."
        )
        if budget.max_test_rows or budget.repeats < 10:
            text += f" The table is large, so the grid has {len(budget.proportions)} proportions"
            most = budget.max_test_rows
            text += f", and each split is scored on at most {most:,} test rows." if most else "."
        name = save_csv(
            self.tensor.to_dataframe().reset_index(), "accuracy_tensor.csv", self.inputs
        )
        return with_link(f"{text} Every score is in", name)

    def about_baseline(self) -> HTML:
        best = self.best
        gain = format(best.gain, f"+{self.spec}" if self.measure.numeric else "+.1p")
        verdict = "measurably better" if best.beats_baseline else "not measurably better"
        return plain(
            f"On the same test rows, kNN scores {best.show(best.accuracy)} and always predicting "
            f"{self.measure.guess} scores {best.show(best.baseline)}. The improvement, with its "
            f"95% interval, is {gain}, so kNN is {verdict}."
        )

    def about_copies(self) -> HTML:
        best = self.best
        copies = round(best.copy_share * len(self.X))
        if not copies:
            return plain("No two rows are alike, so no test row can be answered from memory.")
        if best.plain_accuracy is None:
            return plain(
                f"{copies:,} rows have a copy. Copies may fall on both sides of a split, which is "
                "fair if new rows will have copies too."
            )
        return plain(
            f"{copies:,} rows have a copy. A copy in training can give the answer away, so every "
            f"figure here keeps copies on one side. The score is {best.show(best.accuracy)} that "
            f"way, and {best.show(best.plain_accuracy)} if they are split."
        )

    def mistakes_table(self) -> HTML:
        """Recall for the classes in the confusion matrix, or the size of a number's errors."""
        held_out = self.best.held_out
        if self.measure.numeric:
            found = held_out.predictions
            errors = (found["predicted"] - found["truth"]).abs().quantile([0.5, 0.9, 0.99])
            frame = errors.rename("{:.0%} of the errors".format).to_frame("are at most")
            return table(frame, self.spec)
        counts = held_out.confusion(SHOWN_CLASSES)
        recall = counts.to_numpy().diagonal() / counts.sum(axis=1).where(lambda tested: tested > 0)
        columns = {"class": counts.index, "share found (recall)": recall.to_numpy()}
        shown = table(pd.DataFrame(columns, pd.RangeIndex(1, len(counts) + 1)))
        pooled, promised = map(self.best.show, (held_out.recall.mean(), self.best.accuracy))
        if self.measure.name != "balanced_accuracy" or pooled == promised:
            return shown
        why = plain(
            f"These shares pool all the splits, and average {pooled}. The score of {promised} "
            "averages within each split first, over the classes that it tests, and counts a class "
            "that is never tested as missed."
        )
        return HTML(f"{shown.data}{why.data}")

    def predictions(self) -> HTML:
        rows = self.X.head() if self.new_rows is None else self.new_rows.table
        found = self.best.predict(rows).rename(f"predicted {self.y.name}")
        if self.new_rows is None:
            about = plain(
                "No new rows were given (NEW_TABLE, or --predict), so the table's own first rows "
                "stand in. kNN has seen those, so they flatter it."
            )
        else:
            together = beside(self.new_rows.given, found.to_frame())
            name = save_csv(together, "predictions.csv", self.inputs)
            about = with_link(f"Predictions for the new rows ({found.count():,}) are in", name)
        return HTML(f"{about.data}{table(found.head().rename_axis('row'), self.spec).data}")

    def about_new_rows(self) -> Sentences:
        notes = [] if self.new_rows is None else self.new_rows.table.attrs["notes"]
        return Sentences(notes)


def _values(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = column.value_counts().index
        listed = ", ".join(name if len(name) <= 30 else f"{name[:30]}…" for name in names[:4])
        return listed if len(names) <= 4 else f"{listed} and {len(names) - 4:,} more"
    if not column.count():
        return ""
    if column.dtype.kind == "M":
        return f"{column.min():%Y-%m-%d} to {column.max():%Y-%m-%d}"
    return f"{written(column.min())} to {written(column.max())}"
