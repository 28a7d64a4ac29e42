"""Tell the new rows whose subject a model has not seen."""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import as_pandas
from knn_study.model.dataset import Dataset
from knn_study.model.rows import Rows
from knn_study.tables import cells
from knn_study.tables.columns import index_levels
from knn_study.tables.identifiers import fingerprints


def is_unseen(subject: Any, data: Dataset, X: Any, rows: Rows) -> ndarray:
    """`rows` are those of X. A row that does not say who its subject is counts as a new one's."""
    if subject in data.names:
        place = data.names.index(subject)
        return ~np.isin(rows.values[:, place], data.values[:, place])
    X = as_pandas(X)
    given = {**index_levels(X), **dict(X.items())} if isinstance(X, pd.DataFrame) else {}
    for name, column in given.items():
        if cells.fold(name) == cells.fold(subject):
            return ~np.isin(fingerprints(column), np.array(dict(data.schema.ids)[subject], float))
    return np.ones(len(rows), bool)
