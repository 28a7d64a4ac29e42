"""Stop an impossible setting in the cell where it was made."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from knn_inputs import as_count
from knn_study.datasets import FILES, load_dataset
from knn_study.model.dataset import Dataset
from knn_study.study.tensor import accuracy_tensor

Data = dict[str, tuple[pd.DataFrame, pd.Series]]

MOST_VARIANT_K = 100  # iris trains on 105 rows


def check_report(seed: Any, repeats: Any, line_k: Any, *grid: Any) -> None:
    """`grid` is the proportions, ks, scalers and algorithms. It is tried on the smallest set."""
    _check_splits(seed, repeats)
    as_count(line_k, "LINE_K")
    try:
        accuracy_tensor(*load_dataset("iris"), *grid).sel(repeat=0)
    except ValueError as error:
        raise ValueError(f"these settings cannot be run on iris: {error}") from None


def check_variants(seed: Any, repeats: Any, k: Any) -> None:
    _check_splits(seed, repeats)
    if as_count(k, "K") > MOST_VARIANT_K:
        raise ValueError(f"K is {k}, but iris is too small for more than {MOST_VARIANT_K}")


def _check_splits(seed: Any, repeats: Any) -> None:
    as_count(seed, "SEED", 0)
    as_count(repeats, "REPEATS, from which intervals are made,", 2)


def checked_sets(data: Mapping[str, Any]) -> Data:
    """Each (X, y) as a frame and a series."""
    if missing := [name for name in FILES if name not in data]:
        raise ValueError(f"`data` must keep {missing[0]}, since some sections are about it")
    sets = {}
    for name, (X, y) in data.items():
        if Dataset.of(X, y).measure.numeric:
            raise ValueError(
                f"the target of {name!r} is a number, and this report is about classes; "
                "your_data.ipynb takes either"
            )
        frame = pd.DataFrame(X).rename(columns=str).reset_index(drop=True)
        labels = pd.Series(y).reset_index(drop=True)
        sets[name] = frame[labels.notna()], labels.dropna()
    return sets
