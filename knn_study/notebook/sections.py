"""The sentences and tables of your_data.ipynb."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import HTML

from knn_study.model.calibration import reliability
from knn_study.notebook.output import NO_MATH, Sentences, plain, save_csv, table, with_link
from knn_study.notebook.table_study import TableStudy
from knn_study.numbers import written
from knn_study.study import advice
from knn_study.study.intervals import Estimate
from knn_study.study.new_rows_answer import for_reading
from knn_study.tables.identifiers import has_time_name
from knn_study.tables.schema import Schema

SHOWN_CLASSES = 50
SHOWN_SUSPECTS = 8
SHOWN_COLUMNS = 5


def title(study: TableStudy) -> HTML:
    text = f"Predicting {study.y.name} from {study.name}"
    return HTML(NO_MATH.format(f"<h1>{escape(text)}</h1>"))


def about_measure(study: TableStudy) -> HTML:
    return plain(
        f"{study.measure.meaning} {'Higher' if study.measure.sign > 0 else 'Lower'} is better. "
        "The score to expect comes from rows that played no part in the choice. Those trials "
        "train on only part of the table, so the whole of it may do slightly better."
    )


def about_rivals(study: TableStudy) -> Sentences:
    return Sentences([advice.about_rivals(study.best)])


def steps_table(study: TableStudy) -> HTML:
    """From guessing up through each of kNN's steps, and then the rivals."""
    best, steps = study.best, study.best.steps
    scores = {f"always {study.measure.guess.words}": best.baseline, steps.index[0]: steps.iloc[0]}
    scores |= {f"+ {step}": score for step, score in steps[1:].items()}
    return table(pd.Series(scores, name=study.measure.title), study.spec)


def rivals_table(study: TableStudy) -> HTML:
    spec = "+.1p" if study.measure.is_share else f"+{study.spec}"
    rivals = study.best.rivals
    leads = [format(Estimate(*ends), spec) for ends in rivals[["lead", "low", "high"]].to_numpy()]
    shown = rivals[["score", "kNN"]].set_axis([study.measure.title, "kNN's"], axis=1)
    return table(shown.assign(**{"its lead (95% interval)": leads}), study.spec)


def about_table(study: TableStudy) -> HTML:
    schema = study.best.data.schema
    size = f"{schema.source.rows:,} rows and {len(schema.columns):,} usable columns"
    lines = [f"{study.name} has {size}."]
    if study.groups:
        lines.append(f"Rows with the same {study.groups!r} stay on one side of each split.")
    return plain(*lines, *study.best.notes)


def columns_table(study: TableStudy) -> HTML:
    kinds = Schema.on(study.X).kinds | {study.groups: "groups"}
    rows = {
        name: [
            kinds[name],
            f"{column.isna().sum():,}",
            "" if name == study.groups else _values(column),
        ]
        for name, column in study.X.items()
    }
    frame = pd.DataFrame(rows, ["read as", "missing", "values"]).T
    return table(frame, folded_under="Every column" if len(frame) > 30 else "")


def save_tensor(study: TableStudy) -> HTML:
    budget = study.budget
    splits = study.tensor.sizes["repeat"]
    text = f"Each cell is a mean of {splits} splits, or blank if there are too few rows."
    if budget.max_test_rows or budget.repeats < 10:
        text += f" The table is large, so the grid has {len(budget.proportions)} proportions"
        most = budget.max_test_rows
        text += f", and each split is scored on at most {most:,} test rows." if most else "."
    name = save_csv(study.tensor.to_dataframe().reset_index(), "accuracy_tensor.csv", study.inputs)
    return with_link(f"{text} Every score is in", name)


def about_copies(study: TableStudy) -> HTML:
    best = study.best
    copies = round(best.data.copies.share * len(study.X))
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


def mistakes_table(study: TableStudy) -> HTML:
    """Recall for the classes in the confusion matrix, or the size of a number's errors."""
    held_out = study.best.held_out
    if study.measure.numeric:
        misses = pd.Series(held_out.answers.predictions - held_out.truth)
        errors = misses.abs().quantile([0.5, 0.9, 0.99])
        frame = errors.rename("{:.0%} of the errors".format).to_frame("are at most")
        return table(frame, study.spec)
    counts = held_out.confusion(SHOWN_CLASSES)
    recall = counts.to_numpy().diagonal() / counts.sum(axis=1).where(lambda tested: tested > 0)
    columns = {"class": counts.index, "share found (recall)": recall.to_numpy()}
    shown = table(pd.DataFrame(columns, pd.RangeIndex(1, len(counts) + 1)))
    pooled, promised = map(study.best.show, (held_out.recall.mean(), study.best.accuracy))
    if not study.measure.balances_classes or pooled == promised:
        return shown
    why = plain(
        f"These shares pool all the splits, and average {pooled}. The score of {promised} "
        "averages within each split first, over the classes that it tests, and counts a class "
        "that is never tested as missed."
    )
    return HTML(f"{shown.data}{why.data}")


def reliability_bands(study: TableStudy) -> pd.DataFrame:
    """Held-out predictions in five equal bands, by how sure they were."""
    sureness, came_true = reliability(study.best.held_out)
    bands = np.array_split(np.argsort(sureness, kind="stable"), min(5, len(sureness)))
    rows = [(sureness[band].mean(), came_true[band].mean(), len(band)) for band in bands]
    names = ["interval's width", "inside it"] if study.measure.numeric else ["probability", "right"]
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="band"), [*names, "predictions"])


def reliability_table(study: TableStudy, bands: pd.DataFrame) -> HTML:
    shown = bands.copy()
    shown[bands.columns[1]] = bands.iloc[:, 1].map("{:.1%}".format)
    return table(shown, study.spec, folded_under="These numbers as a table")


def suspects_table(study: TableStudy) -> HTML:
    suspects = study.best.suspects
    if suspects.empty:
        return plain("No row's label is contradicted by its neighbours.")
    shown = for_reading(suspects.head(SHOWN_SUSPECTS)).drop(columns="doubt")
    about = plain(f"Rows that their neighbours contradict: {len(suspects):,}. The clearest:")
    return HTML(f"{about.data}{table(shown.rename_axis('row'), study.spec).data}")


def about_new_rows(study: TableStudy) -> Sentences:
    return Sentences([] if study.answer is None else study.answer.sentences)


def _first_rows(study: TableStudy) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return (a few rows, their details)."""
    if study.new_rows is None or study.answer is None:
        return study.X.head(), study.best.predict_details(study.X.head())
    return study.new_rows.table.head(), study.answer.details.head()


def predictions(study: TableStudy) -> HTML:
    if study.answer is None:
        about = plain(
            "No new rows were given (NEW_TABLE, or --predict), so the table's own first rows "
            "stand in. kNN has seen those, so they flatter it."
        )
    else:
        name = save_csv(study.answer.table, "predictions.csv", study.inputs)
        count = study.answer.details["prediction"].count()
        about = with_link(f"Predictions for the new rows ({count:,}) are in", name)
    shown = for_reading(_first_rows(study)[1]).rename_axis("row")
    if not study.measure.numeric:
        shown["prediction"] = shown["prediction"].astype("string").fillna("")
    return HTML(f"{about.data}{table(shown, study.spec).data}")


def explanation(study: TableStudy) -> HTML:
    """The first prediction beside its neighbours, in the columns that count most."""
    rows, details = _first_rows(study)
    details = details.dropna(subset="prediction")
    if details.empty:
        return plain()
    row, first = details.index[0], details.iloc[0]
    columns = study.best.importance.nlargest(SHOWN_COLUMNS).index
    near = first["neighbours"][: study.best.k]
    shown = pd.concat(
        [rows.loc[[row], columns].astype(object), study.X.loc[near, columns].astype(object)]
    )
    shown.insert(0, study.y.name, [first["prediction"], *study.y[near]])
    shown.index = [f"row {row}, predicted", *(f"neighbour: row {number}" for number in near)]
    return table(shown.map(_cell))


def save_model(study: TableStudy) -> HTML:
    if study.model_path is None:
        return plain("To keep the model for later rows, set SAVE or pass --save MODEL.")
    study.best.save(study.model_path)
    return plain(
        f"The model is saved as {study.model_path.name}. It holds every training row, so share "
        "it as you would the table."
    )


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
        shown = [_cell(name) for name in names[:4]]
        listed = ("; " if "," in "".join(shown) else ", ").join(shown)
        return listed if len(names) <= 4 else f"{listed} and {len(names) - 4:,} more"
    if not column.count():
        return ""
    span = f"{_cell(column.min())} to {_cell(column.max())}"
    return span.replace(",", "") if has_time_name(column.name) else span  # 2015, not 2,015
