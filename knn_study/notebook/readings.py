"""What the report says of its pictures of the tensor, each sentence checked against them."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from knn_study.notebook.output import claim


def heatmap(name: str, tensor: xr.DataArray) -> tuple[str, str]:
    """Return (a title, a paragraph). A set that we do not know gets a plain description."""
    mean = tensor.mean("repeat")
    plain_title = f"{name}: the accuracy of every setting"
    if name == "iris":
        easy = mean.median() > 0.9
        return "iris: nearly every setting works" if easy else plain_title, _iris(mean, bool(easy))
    if name == "wine":
        unscaled = mean["scaler"] == "none"
        holds = mean.where(unscaled).max() < mean.where(~unscaled).median()
        text = (
            "On wine, no amount of data or choice of k makes up for leaving the columns unscaled."
        )
        return "wine: scale the columns" if holds else plain_title, claim(holds, text)
    if name == "winequality":
        odd_pair = (mean["algorithm"] == "weighted") | (mean["k"] == 1)
        both = "weighted" in mean["algorithm"] and 1 in mean["k"]
        holds = (mean.where(odd_pair).max() > mean.where(~odd_pair).max() + 0.02) & both
        text = """On winequality the bright cells belong to weighted kNN, and to k = 1. Keep that
            odd pair in mind."""
        return "winequality: weighting seems to win" if holds else plain_title, claim(holds, text)
    proportion, k, scaler, algorithm = mean.to_series().idxmax()
    return (
        plain_title,
        f"""The brightest cell is {mean.max().item():.1%}: {algorithm} kNN with k = {k}, the scaler
        `{scaler}`, and {proportion:.0%} of the rows in training.""",
    )


def _iris(mean: xr.DataArray, easy: bool) -> str:
    unscaled = mean["scaler"] == "none"
    needless = mean.where(unscaled).mean() >= mean.where(~unscaled).mean()
    proportion, k, *_ = mean.to_series().idxmin()
    rows = max(round(50 * proportion), 1)
    corner = proportion == mean["proportion"].min() and k > rows
    reason = f": a class with {rows} rows cannot fill {k} places" if corner else ""
    return " ".join(
        [
            claim(easy, "Iris is easy."),
            claim(
                needless, "Its columns are all in centimetres, so scaling has nothing to repair."
            ),
            claim(corner, f"The dark corner is a large k with few training rows{reason}."),
        ]
    )


def lines(tensors: Mapping[str, xr.DataArray]) -> str:
    """On the curves of accuracy against training proportion."""

    def late_gain(name: str, **line: Any) -> float:
        """How much a curve rises in its second half. NaN if there is no such curve."""
        curve = tensors[name].isel(scaler=-1).reindex({axis: [at] for axis, at in line.items()})
        curve = curve.sortby("proportion").mean(set(curve.dims) - {"proportion"})
        return (curve[-1] - curve[len(curve) // 2]).item() if len(curve) > 2 else float("nan")

    spread = tensors["winequality"].sortby("proportion").std("repeat")
    widening = spread[-1].mean() > spread[len(spread) // 2].mean()
    level = late_gain("iris") < 0.025 and late_gain("wine") < 0.025
    suspects = late_gain("winequality", k=1), late_gain("winequality", algorithm="weighted")
    climbing = all(gain > 0.035 for gain in suspects)
    return " ".join(
        [
            claim(level, "Iris and wine gain little from the later rows."),
            claim(widening, "The bands widen on the right because few rows are left to test."),
            claim(
                climbing,
                """On winequality, k = 1 and weighted kNN keep climbing to the end, which is
                suspicious: each new row should help less than the last.""",
            ),
        ]
    )
