"""The accuracy tensor: every setting, on the same splits."""

from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from knn_helpers import Distance
from knn_inputs import as_count
from knn_search.many_splits import Work
from knn_study.model.dataset import Dataset
from knn_study.model.method import USUAL
from knn_study.model.scaling import SCALERS
from knn_study.model.splits import as_proportion, repeated_splits
from knn_study.study.grid import Grid, as_axis, as_ks
from knn_study.study.split_scores import score_splits

PROPORTIONS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
KS = (1, 3, 5, 7)


def accuracy_tensor(
    X: Any,
    y: Any,
    proportions: Any = PROPORTIONS,
    ks: Any = KS,
    scalers: Any = tuple(SCALERS),
    algorithms: Any = USUAL,
    repeats: int = 10,
    seed: int = 0,
    duplicates: str = "split",
    *,
    distance: Distance = "euclidean",
    groups: Any = None,
    time: Any = None,
    measure: str | None = None,
    columns: dict[Any, str] | None = None,
    max_test_rows: int | None = None,
    progress: bool | None = None,
) -> xr.DataArray:
    """Score kNN at every proportion x k x scaler x algorithm x repeat.

    Parameters
    ----------
    X, y
        The table and its targets. A DataFrame may have text, dates and missing values.
    proportions, ks
        The shares of each class to train on, and the numbers of neighbours.
    scalers, algorithms
        Names, or a mapping from a name to your own `scaler(train, test) -> (train, test)` or
        `algorithm(train, targets, queries, k) -> predictions`. An algorithm that has a
        `distance` or `combine` parameter is handed the distance, and `average` for numbers.
    repeats, seed
        A split depends on the seed, the proportion and the repeat alone.
    duplicates : "split" or "together"
        Whether rows with identical features may fall on both sides of a split.
    distance : "euclidean", "manhattan", "cosine", or a function like `squared_distances`
    groups
        One value a row, or a column's name. Rows of one group stay on one side.
    time
        A column, or "auto". Each repeat then tests one block of later rows, and trains on the
        rows just before it.
    measure : "accuracy", "balanced_accuracy", "mae" or "rmse"
        By default accuracy for classes, and "mae" for a target that is clearly a quantity.
    columns
        Overrules what a DataFrame's columns are, such as `{"zip": "category"}`.
    max_test_rows
        Score a random sample of each split's test rows, to save time on a large table.
    progress
        Show a progress bar. By default, long runs do.

    Returns
    -------
    xarray.DataArray
        Named after the measure. NaN where k exceeds the training rows or no row is left to test.
    """
    proportions = as_axis(proportions, "proportion", as_proportion)
    ks = as_ks(ks)
    grid = Grid.of(ks, scalers, algorithms, [distance])
    repeats = as_count(repeats, "repeats")
    if max_test_rows is not None:
        as_count(max_test_rows, "max_test_rows")
    data = Dataset.of(X, y, measure, groups, columns, time).with_duplicates(duplicates)
    splits = repeated_splits(data, proportions, repeats, seed, max_test_rows)
    work = Work(
        rows=len(data),
        columns=data.width,
        splits=len(proportions) * repeats,
        tested=min(len(data) * (1 - sum(proportions) / len(proportions)), max_test_rows or np.inf),
        scalers=len(grid.scalers),
        k=grid.ks[-1],
    )
    scores = score_splits(data, splits, grid, work, progress)
    if np.isnan(scores).all():
        train, test = next(repeated_splits(data, [max(proportions)], repeats, seed))
        raise ValueError(
            f"no setting can be scored: at proportion {max(proportions)}, {len(train)} rows train "
            f"and {len(test)} are left to test, and the smallest k is {min(ks)}"
        )
    scores = np.moveaxis(scores.reshape(len(proportions), repeats, *scores.shape[1:]), 1, -1)
    axes: dict[str, Any] = {
        "proportion": proportions,
        "k": ks,
        "scaler": grid.scalers,
        "algorithm": grid.algorithms,
        "repeat": range(repeats),
    }
    attrs: dict[str, Any] = {"notes": " ".join(notes)} if (notes := data.notes) else {}
    if data.time is not None:
        attrs["time"] = str(data.time.name)
    if data.measure.is_share:
        attrs["effective_rows"] = data.effective_rows
    return xr.DataArray(
        scores[:, np.searchsorted(grid.ks, ks)],
        coords=_coordinates(tuple((name, tuple(values)) for name, values in axes.items())),
        dims=list(axes),
        name=data.measure.name,
        attrs=attrs,
    )


@lru_cache(16)
def _coordinates(axes: tuple[tuple[str, tuple[Any, ...]], ...]) -> xr.Coordinates:
    """Building their indexes takes a tenth of a small tensor's time."""
    return xr.Coordinates({name: list(values) for name, values in axes})
