"""Figures of scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from knn_study.model.held_out import HeldOut
from knn_study.model.measures import MEASURES, Measure
from knn_study.notebook.plots.style import (
    BLUE,
    GREY,
    MARKERS,
    OTHERS,
    as_percent,
    as_quantity,
    colours,
    drawable,
    panel_row,
    panels,
    shared_legend,
)
from knn_study.numbers import spec_for
from knn_study.study.intervals import Estimate

AXIS_TITLES = {"proportion": "training proportion"}
SHOWN_COLUMNS = 20
LETTERS_ACROSS = 90  # what fits a row of heatmap cells


def _measure(tensor: xr.DataArray) -> Measure:
    """A tensor that has been renamed is taken to hold shares."""
    name = str(tensor.name)
    return MEASURES.get(name) or MEASURES["accuracy"]._replace(phrase=f"a {name}")


def _axis_title(measure: Measure) -> str:
    return measure.title if measure.sign > 0 else f"{measure.title} (lower is better)"


def heatmaps(tensor: xr.DataArray, title: str) -> Figure:
    """One panel for each scaler and algorithm, all on one colour scale."""
    measure = _measure(tensor)
    share = measure.is_share
    mean = tensor.mean("repeat")
    mean = 100 * mean if share else mean
    spec = ".1f" if share else spec_for(float(mean.median()), 3)
    rows, columns = mean.sizes["scaler"], mean.sizes["algorithm"]
    letters = columns * mean.sizes["proportion"] * len(format(float(mean.max()), spec))
    layout = (rows, columns) if letters <= LETTERS_ACROSS else (rows * columns, 1)
    height = 1.1 + layout[0] * (0.45 + 0.3 * mean.sizes["k"])
    figure, grid = panels(title, *layout, height, sharex=True, sharey=True)
    look = {
        "vmin": float(mean.min()),
        "vmax": float(mean.max()),
        "cmap": "viridis" if measure.sign > 0 else "viridis_r",
    }
    for axes, (s, a) in zip(grid, np.ndindex(rows, columns)):
        cells = mean.isel(scaler=s, algorithm=a).transpose("k", "proportion")
        image = axes.imshow(cells, aspect="auto", **look)
        for (row, column), value in np.ndenumerate(cells.values):
            if not np.isnan(value):
                dark = sns.utils.relative_luminance(image.to_rgba(value)) < 0.25
                ink = {"color": "white" if dark else "black", "size": 8.5, "in_layout": False}
                axes.text(column, row, format(value, spec), ha="center", va="center", **ink)
        axes.set_title(f"{cells['algorithm'].item()}, scaler: {cells['scaler'].item()}")
        axes.set_xticks(range(cells.shape[1]), cells["proportion"].values.tolist())
        axes.set_yticks(range(cells.shape[0]), cells["k"].values.tolist())
        axes.set(xlabel="training proportion", ylabel="k")
        axes.grid(False)
        axes.label_outer()
    label = f"{measure.title} (%)" if share else _axis_title(measure)
    as_quantity(figure.colorbar(image, ax=grid, label=label, aspect=35, pad=0.02).ax.yaxis)
    return figure


def curves(
    tensors: Mapping[str, xr.DataArray],
    x: str,
    by: str,
    title: str,
    baselines: Mapping[str, float] | None = None,
    log: bool = False,
    sharey: bool = False,
) -> Figure:
    """A panel a tensor and a line for each `by`. Bands hold the middle 80% of the splits."""
    width = 10 if len(tensors) > 1 else 8
    figure, grid = panel_row(title, len(tensors), 4, width, sharey=sharey)
    for axes, (panel, tensor) in zip(grid, tensors.items()):
        names, measure = tensor[by].values.tolist(), _measure(tensor)
        for place, (name, colour) in enumerate(zip(names, colours(names))):
            scores = tensor.isel({by: place}).dropna(x, how="all").sortby(x)
            values, along = scores.transpose(x, "repeat", ...).values, scores[x].values
            if not len(along):
                continue
            values = values.reshape(len(along), -1)
            marker = MARKERS[place % len(MARKERS)] if len(along) < 20 else None
            label = f"k = {name}" if by == "k" else name
            axes.plot(
                along, np.nanmean(values, axis=1), color=colour, marker=marker, ms=4, label=label
            )
            band = np.nanquantile(values, [0.1, 0.9], axis=1)
            axes.fill_between(along, *band, color=colour, alpha=0.13, linewidth=0)
        if baselines:
            axes.axhline(baselines[panel], color=GREY, linestyle="--", label="baseline")
        if log:
            axes.set_xscale("log")
            ticks = [
                t
                for t in (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
                if tensor[x].min() <= t <= tensor[x].max()
            ]
            axes.set_xticks(ticks, ticks)
            axes.minorticks_off()
        elif tensor[x].dtype.kind == "i":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if measure.is_share:
            as_percent(axes.yaxis)
        else:
            as_quantity(axes.yaxis)
        axes.set(title=panel, xlabel=AXIS_TITLES.get(x, x))
    grid[0].set_ylabel(_axis_title(measure))
    shared_legend(figure, grid[0])
    return figure


def gaps(groups: Mapping[str, Mapping[str, Estimate]], title: str, label: str) -> Figure:
    """Paired differences in percentage points, with their intervals. A panel a group."""
    rows = max(map(len, groups.values()))
    figure, grid = panels(title, 1, len(groups), 1.6 + 0.33 * rows, sharex=True, sharey=True)
    for axes, (panel, estimates) in zip(grid, groups.items()):
        for name, found in estimates.items():
            clear = not found.could_be_zero
            axes.plot([100 * found.low, 100 * found.high], [name] * 2, color=OTHERS[0])
            axes.plot(
                100 * found.mean, name, "o", color=OTHERS[0], mfc=OTHERS[0] if clear else "white"
            )
        axes.axvline(0, color=GREY, linestyle="--")
        axes.set(title=panel, ylim=(rows - 0.5, -0.5))
    figure.supxlabel(f"{label}, in points, with 95% intervals (hollow: could be zero)", size=10)
    return figure


def bars(frame: pd.DataFrame, title: str, label: str, percent: bool = True) -> Figure:
    """A group of bars a row, and a colour a column."""
    height = 1.5 + len(frame) * (0.14 + 0.05 * frame.shape[1])
    figure, (axes,) = panels(title, 1, 1, max(height, 3.2), 8)
    thickness, names = 0.8 / frame.shape[1], frame.columns.tolist()
    for place, (name, colour) in enumerate(zip(names, colours(names))):
        at = np.arange(len(frame)) - 0.4 + thickness * (place + 0.5)
        axes.barh(at, frame[name], thickness, color=colour, label=name, linewidth=0)
    axes.set_yticks(range(len(frame)), frame.index)
    axes.set(xlabel=label, ylabel=frame.index.name, ylim=(len(frame) - 0.5, -0.5))
    axes.grid(False, axis="y")
    if percent:
        as_percent(axes.xaxis)
    if len(names) > 1:
        shared_legend(figure, axes)
    return figure


def agreement(table: pd.DataFrame, title: str) -> Figure:
    figure, grid = panels(title, 1, table["dataset"].nunique(), 3.7)
    for axes, (name, rows) in zip(grid, table.groupby("dataset")):
        axes.scatter(rows["ours"], rows["accuracy"], s=10, alpha=0.5, color=OTHERS[0], linewidth=0)
        axes.axline([rows["ours"].mean()] * 2, slope=1, color=GREY, linestyle="--", label="equal")
        axes.set(title=name, xlabel="our mean accuracy")
        for axis in (axes.xaxis, axes.yaxis):
            as_percent(axis)
    grid[0].set_ylabel("published accuracy")
    grid[0].legend()
    return figure


def confusion(counts: pd.DataFrame, title: str) -> Figure:
    """Each row as shares of its true class. Classes are numbered where names would not do."""
    size, names = len(counts), [drawable(name) for name in counts.index]
    short = all(0 < len(name) <= 9 for name in names) and size <= 8
    down = names if short else [f"{name}  [{place}]" for place, name in enumerate(names, 1)]
    across = names if short else [str(place) for place in range(1, size + 1)]
    side = min(3.6 + 0.2 * size, 10)
    figure, (axes,) = panels(title, 1, 1, side, max(7.5, side + 1.8))
    shares = counts.div(counts.sum(axis=1), axis=0)
    scale = {"vmin": 0, "vmax": 100, "cmap": "Blues", "cbar_kws": {"label": "% of the true class"}}
    sns.heatmap(
        100 * shares,
        ax=axes,
        annot=size <= 16,
        fmt=".0f",
        xticklabels=across,
        yticklabels=down,
        **scale,
    )
    axes.tick_params(labelrotation=0, labelsize=9 if size <= 25 else 7)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.grid(False)
    return figure


def errors(held_out: HeldOut, title: str) -> Figure:
    figure, (left, right) = panels(title, 1, 2, 4)
    shown = np.sort(np.unique(held_out.rows, return_index=True)[1])[:5000]
    truth, predicted = held_out.truth[shown], held_out.answers.predictions[shown]
    left.scatter(truth, predicted, s=10, alpha=0.35, color=BLUE, linewidth=0)
    left.axline([truth.mean()] * 2, slope=1, color=GREY, linestyle="--", label="perfect")
    left.set(xlabel="true value", ylabel="predicted value")
    left.legend()
    right.hist(predicted - truth, bins=40, color=BLUE)
    right.set(xlabel="predicted minus true", ylabel="rows")
    for axes in (left, right):
        axes.locator_params(nbins=4)
        as_quantity(axes.xaxis)
        as_quantity(axes.yaxis)
    if (grades := held_out.data.grades) is not None:
        for axis in (left.xaxis, left.yaxis):
            axis.set_ticks(range(len(grades)), [drawable(grade)[:12] for grade in grades])
    return figure


def importance(shares: pd.Series, title: str) -> Figure:
    """The greatest shares. Columns are numbered where names would not do."""
    top = shares.sort_values(ascending=False, kind="stable")[:SHOWN_COLUMNS]
    names = [drawable(name, 30) or f"column {shares.index.get_loc(name)}" for name in top.index]
    return bars(
        pd.DataFrame({"share": top.to_numpy()}, names),
        title,
        "share of the distance between two rows",
    )


def reliability(bands: pd.DataFrame, title: str) -> Figure:
    """How often each band of predictions came true, beside what was said of it."""
    figure, (axes,) = panels(title, 1, 1, 4, 6.5)
    said, found = bands.iloc[:, 0], bands.iloc[:, 1]
    axes.plot(said, found, "o-", color=BLUE, label="held-out rows")
    if said.name == "probability":
        axes.axline((1, 1), slope=1, color=GREY, linestyle="--", label="as promised")
        axes.set(xlabel="probability given to the prediction", ylabel="share that were right")
        as_percent(axes.xaxis)
    else:
        axes.axhline(0.9, color=GREY, linestyle="--", label="as promised")
        axes.set(xlabel="width of the 90% interval", ylabel="share inside it")
        axes.set_ylim(min(0.7, found.min() - 0.03), 1.01)
        axes.locator_params("x", nbins=5)
        as_quantity(axes.xaxis)
    as_percent(axes.yaxis)
    axes.legend()
    return figure
