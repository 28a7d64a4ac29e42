"""Predictions for a file of new rows, from a saved model and with no notebook."""

from pathlib import Path
from typing import Any

from knn_study.model.model import load_model
from knn_study.results import Results, protect, staging
from knn_study.study.new_rows_answer import answer, read_for
from knn_study.tables.writer import write_csv


def predict_file(
    model_path: Path, new_table: Path, out: Path, options: dict[str, Any]
) -> tuple[list[str], list[Path]]:
    """Write predictions.csv. Return (what to say, where files that were in the way have gone)."""
    protect([model_path, new_table], [out / "predictions.csv"])
    model = load_model(model_path)
    if not model.data_.schema.columns:
        raise ValueError(
            f"{model_path.name} was fitted to an array, so has no column names to match"
        )
    found = answer(model, read_for(model, new_table, **options))
    with staging(out) as stage:
        write_csv(found.table, stage / "predictions.csv")
        with Results(out) as results:
            kept = results.install(stage, {"predictions.csv": "model"})
    return found.sentences, kept
