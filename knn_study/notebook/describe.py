"""The sentences and tables of your_data.ipynb."""

from pathlib import Path

import pandas as pd

from knn_study.study.budget import Budget
from knn_study.study.recommendation import Recommendation
from knn_study.tables.schema import Schema


def about_table(path: str | Path, X: pd.DataFrame, y: pd.Series, best: Recommendation) -> list[str]:
    problem = best.held_out.problem
    kind = "a number" if problem.measure.numeric else f"{y.nunique():,} classes"
    size = f"{len(X):,} rows and {len(problem.features.schema.columns):,} usable columns"
    lines = [f"{Path(path).name} has {size}. The target, {y.name!r}, is treated as {kind}."]
    if groups := Schema.on(X).source.groups:
        lines.append(f"Rows with the same {groups!r} stay on one side of each split.")
    return [*lines, *problem.notes]


def columns_table(X: pd.DataFrame) -> pd.DataFrame:
    def values(column: pd.Series) -> str:
        if not isinstance(column.dtype, pd.CategoricalDtype):
            spec = "%Y-%m-%d" if column.dtype.kind == "M" else ".6g"
            return f"{column.min():{spec}} to {column.max():{spec}}" if column.count() else ""
        names = column.value_counts().index
        listed = ", ".join(name if len(name) <= 30 else f"{name[:30]}…" for name in names[:4])
        return listed if len(names) <= 4 else f"{listed} and {len(names) - 4:,} more"

    schema = Schema.on(X)
    kinds = schema.kinds | {schema.source.groups: "groups"}
    rows = {name: [kinds[name], column.isna().sum(), values(column)] for name, column in X.items()}
    return pd.DataFrame(rows, ["read as", "missing", "values"]).T


def about_grid(budget: Budget) -> str:
    text = f"Each cell is a mean of {budget.repeats} splits, or blank if there are too few rows. "
    if budget.max_test_rows or budget.repeats < 10:
        text += f"The table is large, so the grid has {len(budget.proportions)} proportions"
        most = budget.max_test_rows
        text += f", and each split is scored on at most {most:,} test rows. " if most else ". "
    return text + "accuracy_tensor.csv holds every score."


def about_copies(best: Recommendation) -> str:
    copies = round(best.copy_share * best.held_out.problem.rows)
    if not copies:
        return "No two rows have identical columns, so no test row can be answered from memory."
    if best.plain_accuracy is None:
        return (
            f"{copies:,} rows have a copy. Copies may fall on both sides of a split, "
            "which is fair if new rows will have copies too."
        )
    return (
        f"{copies:,} rows have a copy. A copy in training can give the answer away, so "
        f"every figure here keeps copies on one side. The score is {best.show(best.accuracy)} that "
        f"way, and {best.show(best.plain_accuracy)} if they are split."
    )


def classes_table(best: Recommendation) -> pd.DataFrame:
    """Recall for the classes in the confusion matrix, or the size of the errors for a number."""
    held_out = best.held_out
    if held_out.problem.measure.numeric:
        found = held_out.predictions
        errors = (found["predicted"] - found["truth"]).abs().quantile([0.5, 0.9, 0.99])
        return errors.rename("{:.0%} of the errors".format).to_frame("are at most")
    counts = held_out.confusion(most=50)
    recall = counts.to_numpy().diagonal() / counts.sum(axis=1).where(lambda tested: tested > 0)
    columns = {"class": counts.index, "share found (recall)": recall.to_numpy()}
    return pd.DataFrame(columns, pd.RangeIndex(1, len(counts) + 1))
