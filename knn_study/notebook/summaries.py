"""The bundled notebooks' tables, from their results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import knn_helpers as knn
from knn_study.experiment import find_ties
from knn_study.model.held_out import HeldOut
from knn_study.model.measures import measure_named
from knn_study.model.scaling import SCALERS
from knn_study.notebook.settings import Data
from knn_study.notebook.variations import scaled_splits
from knn_study.study.intervals import Estimate, as_share, corrected
from knn_study.study.recommend import PROPORTION
from knn_study.study.recommendation import Recommendation

Tensors = Mapping[str, xr.DataArray]

VIEWS = {
    "iris": ["petal length", "petal width"],
    "wine": ["alcohol", "flavanoids"],
    "winequality": ["alcohol", "volatile acidity"],
}


def overview(data: Data) -> pd.DataFrame:
    rows = {
        name: {
            "rows": len(X),
            "columns": X.shape[1],
            "copies": X.duplicated().sum(),
            "rows in each class": ", ".join(f"{c}: {n}" for c, n in y.groupby(y).size().items()),
        }
        for name, (X, y) in data.items()
    }
    return pd.DataFrame(rows).T


def ranges(data: Data) -> pd.DataFrame:
    numbers = {name: X.select_dtypes("number") for name, (X, _) in data.items()}
    return pd.concat(
        {name: X.agg(["min", "median", "max"]).T for name, X in numbers.items() if X.shape[1]}
    )


def planes(data: Data) -> Data:
    """Two columns of each set: for a new one, the two whose class means differ most."""
    chosen = {}
    for name, (X, y) in data.items():
        numbers = X.select_dtypes("number")
        between = numbers.groupby(y).transform("mean").var() / numbers.var()
        if numbers.shape[1] > 1:
            chosen[name] = X[VIEWS.get(name, between.nlargest(2).index)], y
    return chosen


def wine_plane(wine: tuple[pd.DataFrame, pd.Series]) -> tuple[pd.DataFrame, pd.Series]:
    """Two standardized columns to draw in, and the cultivars."""
    plane = wine[0][VIEWS["wine"]]
    plane = (plane - plane.mean()) / plane.std()
    return plane.add_suffix(", standardized"), "cultivar " + wine[1].astype(str)


def distance_shares(X: pd.DataFrame) -> pd.DataFrame:
    """Each column's share of the variance, under each scaler."""
    variances = {name: np.var(scale(X, X)[0], axis=0) for name, scale in SCALERS.items()}
    return pd.DataFrame({name: v / v.sum() for name, v in variances.items()}, X.columns)


def means(tensor: xr.DataArray, across: str | None = None) -> Any:
    """Mean scores, for a tensor with one or two axes left open. `across` names the columns."""
    kept = (across, "algorithm")
    fixed = [dim for dim in tensor.dims if tensor.sizes[dim] == 1 and dim not in kept]
    mean = tensor.mean({"repeat", *fixed})
    if across is None:
        return mean.to_series().rename_axis(None)
    corner = across if mean[across].dtype.kind in "if" else None  # names speak for themselves
    return mean.transpose(..., across).to_pandas().rename_axis(index=None, columns=corner)


def contest(tensors: Tensors) -> pd.DataFrame:
    """Mean scores, with a column a measure and a row for each algorithm and k."""
    scores = {
        measure_named(tensor.name).title: means(tensor, "k").stack() for tensor in tensors.values()
    }
    frame = pd.DataFrame(scores)
    frame.index = [f"{name}, k = {k}" if "kNN" in name else name for name, k in frame.index]
    return frame[~frame.index.duplicated()]


def spans(tensors: Tensors) -> pd.DataFrame:
    scores = {name: tensor.mean("repeat").to_series() for name, tensor in tensors.items()}
    rows = {
        name: {"settings": s.count(), "worst": s.min(), "median": s.median(), "best": s.max()}
        for name, s in scores.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def every_mean(tensor: xr.DataArray) -> pd.DataFrame:
    found = tensor.mean("repeat").to_series().unstack(["algorithm", "scaler"])
    found = found.swaplevel().sort_index().rename("k = {}".format, level="k")
    return found.rename_axis([None, None]).rename("{:.0%} train".format, level=1)


def choices(advice: Mapping[str, Recommendation]) -> pd.DataFrame:
    rows = {
        name: {
            "accuracy to expect": f"{best.expected:.1%}",
            "algorithm": best.algorithm,
            "scaler": best.scaler,
            "k": best.k,
            "k as good": "{} to {}".format(*best.k_range),
        }
        for name, best in advice.items()
    }
    return pd.DataFrame(rows).T


def copied_share(X: Any, y: Any, seed: int, repeats: int) -> float:
    """The share of a plain split's test rows that have a copy in training."""
    jobs = scaled_splits(X, y, "none", seed, repeats)
    return float(np.mean([knn.nearest(train, queries, 1)[0] == 0 for train, _, queries in jobs]))


def tie_shares(data: Data, ks: Sequence[int], seed: int, repeats: int) -> pd.DataFrame:
    """The share of classical kNN's votes that are tied, k by data set."""
    shares = {}
    for name, (X, y) in data.items():
        jobs = list(scaled_splits(X, y, "standardize", seed, repeats))
        fitting = [k for k in ks if k <= len(jobs[0][0])]
        shares[name] = {
            k: np.mean([find_ties(*j, k)["vote"].mean() for j in jobs]) for k in fitting
        }
    return pd.DataFrame(shares).rename_axis("k")


def recall_of(held_out: HeldOut, classes: Sequence[Any]) -> Estimate:
    """The share of these classes' rows that were found."""
    rows = held_out.predictions[lambda found: found["truth"].isin(classes)]
    by_split = (rows["truth"] == rows["predicted"]).groupby(rows["repeat"]).mean()
    return as_share(corrected(by_split, 1 / PROPORTION - 1), rows["row"].nunique())
