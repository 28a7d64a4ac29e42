"""The study of a user's table, and the sentences and tables of your_data.ipynb."""

from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from IPython.display import HTML

from knn_inputs import as_count
from knn_study.model.apart import BLOCKS
from knn_study.model.confidence import reliability
from knn_study.model.measures import Measure, measure_named
from knn_study.model.saving import check_destination
from knn_study.notebook.output import NO_MATH, Sentences, plain, save_csv, table, with_link
from knn_study.numbers import written
from knn_study.study import advice
from knn_study.study.budget import Budget, plan
from knn_study.study.intervals import Estimate
from knn_study.study.new_rows_answer import Answer, answer, for_reading
from knn_study.study.recommendation import KS as EVERY_K
from knn_study.study.recommendation import PROPORTION, Recommendation, recommend
from knn_study.study.tensor import KS, accuracy_tensor
from knn_study.tables.columns import find_column
from knn_study.tables.new_rows import read_rows, schema_of
from knn_study.tables.reader import read_numbered
from knn_study.tables.schema import Schema

SHOWN_CLASSES = 50
SHOWN_SUSPECTS = 8
SHOWN_COLUMNS = 5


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
        self.new_rows = (
            read_rows(new_table, schema_of(self.X), **new_options) if new_table else None
        )
        self.model_path = Path(save).expanduser() if save else None
        self.choices = choices
        _check(choices, self.model_path)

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

    def _tensor(self, proportions: Any, ks: Any, repeats: int) -> xr.DataArray:
        time = self.best.problem.time if self.best.promise.in_time else None
        return accuracy_tensor(
            self.X,
            self.y,
            proportions,
            ks,
            repeats=repeats if time is None else min(repeats, BLOCKS),
            seed=self.choices["seed"],
            duplicates=self.best.duplicates,
            groups=self.groups,
            time=time and time.name,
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

    def title(self) -> HTML:
        text = f"Predicting {self.y.name} from {self.name}"
        return HTML(NO_MATH.format(f"<h1>{escape(text)}</h1>"))

    def about_measure(self) -> HTML:
        return plain(
            f"{self.measure.meaning} {'Lower' if self.measure.numeric else 'Higher'} is better. "
            "The score to expect comes from rows that played no part in the choice. Those trials "
            "train on only part of the table, so the whole of it may do slightly better."
        )

    def about_rivals(self) -> Sentences:
        return Sentences([advice.about_rivals(self.best)])

    def steps_table(self) -> HTML:
        """From guessing up through each of kNN's steps, and then the rivals."""
        best, steps = self.best, self.best.steps
        scores = {f"always {self.measure.guess}": best.baseline, steps.index[0]: steps.iloc[0]}
        scores |= {f"+ {step}": score for step, score in steps[1:].items()}
        return table(pd.Series(scores, name=self.measure.title), self.spec)

    def rivals_table(self) -> HTML:
        spec = f"+{self.spec}" if self.measure.numeric else "+.1p"
        rivals = self.best.rivals
        leads = [
            format(Estimate(*ends), spec) for ends in rivals[["lead", "low", "high"]].to_numpy()
        ]
        shown = rivals[["score", "kNN"]].set_axis([self.measure.title, "kNN's"], axis=1)
        return table(shown.assign(**{"its lead (95% interval)": leads}), self.spec)

    def about_table(self) -> HTML:
        problem = self.best.problem
        schema = problem.features.schema
        size = f"{schema.source.rows:,} rows and {len(schema.columns):,} usable columns"
        lines = [f"{self.name} has {size}."]
        if self.groups:
            lines.append(f"Rows with the same {self.groups!r} stay on one side of each split.")
        return plain(*lines, *problem.notes)

    def columns_table(self) -> HTML:
        kinds = Schema.on(self.X).kinds | {self.groups: "groups"}
        rows = {
            name: [
                kinds[name],
                f"{column.isna().sum():,}",
                "" if name == self.groups else _values(column),
            ]
            for name, column in self.X.items()
        }
        frame = pd.DataFrame(rows, ["read as", "missing", "values"]).T
        return table(frame, folded_under="Every column" if len(frame) > 30 else "")

    def save_tensor(self) -> HTML:
        budget = self.budget
        splits = self.tensor.sizes["repeat"]
        text = f"Each cell is a mean of {splits} splits, or blank if there are too few rows."
        if budget.max_test_rows or budget.repeats < 10:
            text += f" The table is large, so the grid has {len(budget.proportions)} proportions"
            most = budget.max_test_rows
            text += f", and each split is scored on at most {most:,} test rows." if most else "."
        name = save_csv(
            self.tensor.to_dataframe().reset_index(), "accuracy_tensor.csv", self.inputs
        )
        return with_link(f"{text} Every score is in", name)

    def about_copies(self) -> HTML:
        best = self.best
        copies = round(best.problem.copies.share * len(self.X))
        if not copies:
            return plain("No two rows are alike, so no test row can be answered from memory.")
        if best.plain_accuracy is None and best.duplicates == "together":
            return plain(f"{copies:,} rows have a copy. Copies stay on one side of each split.")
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

    def reliability(self) -> pd.DataFrame:
        """Held-out rows in five equal bands, by how sure their predictions were."""
        best = self.best
        job = best.placed, best.recipe, best.apart, best.kept.calibration
        sureness, came_true = reliability(
            *job, best.seed + 1
        )  # not the folds that it was fitted to
        bands = np.array_split(np.argsort(sureness, kind="stable"), min(5, len(sureness)))
        rows = [(sureness[band].mean(), came_true[band].mean(), len(band)) for band in bands]
        names = (
            ["interval's width", "inside it"] if self.measure.numeric else ["probability", "right"]
        )
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="band"), [*names, "rows"])

    def reliability_table(self, bands: pd.DataFrame) -> HTML:
        shown = bands.copy()
        shown[bands.columns[1]] = bands.iloc[:, 1].map("{:.1%}".format)
        return table(shown, self.spec, folded_under="These numbers as a table")

    def suspects_table(self) -> HTML:
        suspects = self.best.suspects
        if suspects.empty:
            return plain("No row's label is contradicted by its neighbours.")
        shown = for_reading(suspects.head(SHOWN_SUSPECTS)).drop(columns="doubt")
        about = plain(f"The neighbours disagree with {len(suspects):,} rows. The clearest cases:")
        return HTML(f"{about.data}{table(shown.rename_axis('row'), self.spec).data}")

    @cached_property
    def _answer(self) -> Answer | None:
        return None if self.new_rows is None else answer(self.best.kept, self.new_rows)

    def about_new_rows(self) -> Sentences:
        return Sentences([] if self._answer is None else self._answer.sentences)

    def _first_rows(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return (a few rows, their details)."""
        if self.new_rows is None or self._answer is None:
            return self.X.head(), self.best.predict_details(self.X.head())
        return self.new_rows.table.head(), self._answer.details.head()

    def predictions(self) -> HTML:
        if self._answer is None:
            about = plain(
                "No new rows were given (NEW_TABLE, or --predict), so the table's own first rows "
                "stand in. kNN has seen those, so they flatter it."
            )
        else:
            name = save_csv(self._answer.table, "predictions.csv", self.inputs)
            count = self._answer.details["prediction"].count()
            about = with_link(f"Predictions for the new rows ({count:,}) are in", name)
        shown = for_reading(self._first_rows()[1]).rename_axis("row")
        if not self.measure.numeric:
            shown["prediction"] = shown["prediction"].astype("string").fillna("")
        return HTML(f"{about.data}{table(shown, self.spec).data}")

    def explanation(self) -> HTML:
        """The first prediction beside its neighbours, in the columns that count most."""
        rows, details = self._first_rows()
        details = details.dropna(subset="prediction")
        if details.empty:
            return plain()
        row, first = details.index[0], details.iloc[0]
        columns = self.best.importance.nlargest(SHOWN_COLUMNS).index
        near = first["neighbours"][: self.best.k]
        shown = pd.concat(
            [rows.loc[[row], columns].astype(object), self.X.loc[near, columns].astype(object)]
        )
        shown.insert(0, self.y.name, [first["prediction"], *self.y[near]])
        shown.index = [f"row {row}, predicted", *(f"neighbour: row {number}" for number in near)]
        return table(shown.map(_cell))

    def save_model(self) -> HTML:
        if self.model_path is None:
            return plain("To keep the model for later rows, set SAVE or pass --save MODEL.")
        self.best.save(self.model_path)
        return plain(
            f"The model is saved as {self.model_path.name}. It holds every training row, so share "
            "it as you would the table."
        )


def _check(choices: dict[str, Any], model_path: Path | None) -> None:
    as_count(choices["seed"], "SEED", 0)
    if choices["measure"] is not None:
        measure_named(choices["measure"])
    if choices["duplicates"] not in ("auto", "split", "together"):
        raise ValueError("DUPLICATES must be 'auto', 'split' or 'together'")
    if model_path:
        check_destination(model_path)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    text = written(value) if isinstance(value, float) else str(value)
    return text if len(text) <= 30 else f"{text[:30]}…"


def _values(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = column.value_counts().index
        listed = ", ".join(map(_cell, names[:4]))
        return listed if len(names) <= 4 else f"{listed} and {len(names) - 4:,} more"
    if not column.count():
        return ""
    return f"{_cell(column.min())} to {_cell(column.max())}"
