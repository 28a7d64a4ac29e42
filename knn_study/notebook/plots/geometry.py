"""Figures of points in a plane or on a line."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy import ndarray
from scipy.spatial import Voronoi

import knn_helpers as knn
from knn_study.model.algorithms import USUAL, named_algorithms
from knn_study.model.scaling import SCALERS
from knn_study.notebook.output import png
from knn_study.notebook.plots.style import (
    FIXED,
    GREY,
    ORANGE,
    class_colours,
    panels,
    scatter_classes,
    shared_legend,
)


def scatter_sets(sets: Mapping[str, tuple[pd.DataFrame, pd.Series]], title: str) -> Figure:
    """Each set is two columns and their labels."""
    figure, grid = panels(title, 1, len(sets), 3.9)
    for axes, (name, (X, y)) in zip(grid, sets.items()):
        scatter_classes(axes, X, y, size=24 if len(y) < 500 else 13, alpha=0.85)
        axes.set(title=name, xlabel=X.columns[0], ylabel=X.columns[1])
        axes.margins(y=0.05)
        axes.set_ylim(top=axes.get_ylim()[1] + 0.22 * np.ptp(axes.get_ylim()))
        axes.legend(
            title=y.name,
            ncols=3 if len(y) < 500 else 6,
            loc="upper center",
            fontsize=8,
            title_fontsize=8,
            columnspacing=0.5,
            handletextpad=0,
            handlelength=1.5,
        )
    return figure


def _mark_query(axes: Axes, query: ndarray) -> None:
    axes.scatter(
        query[0],
        query[1],
        marker="*",
        s=200,
        color="black",
        edgecolor="white",
        zorder=5,
        label="query",
    )


def _their_weights(labels: ndarray, weights: ndarray) -> ndarray:
    return weights


def neighbours(
    X: pd.DataFrame, y: Any, query: Any, ks: Sequence[int], algorithm: str, title: str
) -> Figure:
    """A panel for each k. A line's width is that neighbour's share of the vote."""
    points, query = X.to_numpy(), np.asarray(query, float)
    figure, grid = panels(title, 1, len(ks), 4.8, 4.5 * len(ks) + 1.5)
    reach = 1.7 * np.sqrt(knn.nearest(points, [query], max(ks))[0].max())
    for axes, k in zip(grid, ks):
        squared, rows = knn.nearest(points, [query], k)
        # A combiner is shown the weights, whatever the algorithm has been edited to use.
        weights = named_algorithms()[algorithm](points, y, [query], k, combine=_their_weights)[0]
        for row, share in zip(rows[0], weights / weights.sum()):
            axes.plot(*np.c_[query, points[row]], color=GREY, lw=0.6 + 5 * share, zorder=1)
            away = (points[row] - query) / np.linalg.norm(points[row] - query)
            axes.annotate(
                f"{share:.0%}",
                points[row],
                19 * away,
                textcoords="offset points",
                ha="center",
                va="center",
                size=9,
            )
        axes.add_patch(Circle(query, np.sqrt(squared.max()), fill=False, ls="--", color=GREY))
        scatter_classes(axes, points, y, size=80, zorder=3)
        _mark_query(axes, query)
        answer = named_algorithms()[algorithm](points, y, [query], k)[0]
        axes.set(
            title=f"k = {k} predicts {answer}", xlabel=X.columns[0], ylabel=X.columns[1], aspect=1
        )
        axes.set(xlim=query[0] + [-reach, reach], ylim=query[1] + [-reach, reach])
    shared_legend(figure, grid[0])
    return figure


def _paint(axes: Axes, X: pd.DataFrame, y: Any, k: int, scaler: str, algorithm: str) -> None:
    points, (classes, codes) = X.to_numpy(), np.unique(y, return_inverse=True)
    pad = 0.06 * np.ptp(points, axis=0)
    (left, bottom), (right, top) = points.min(axis=0) - pad, points.max(axis=0) + pad
    pixels = np.stack(
        np.meshgrid(np.linspace(left, right, 260), np.linspace(bottom, top, 260)), axis=-1
    )
    train, queries = SCALERS[scaler](points, pixels.reshape(-1, 2))
    painted = named_algorithms()[algorithm](train, codes, queries, k).reshape(pixels.shape[:2])
    palette: dict[str, Any] = {
        "cmap": ListedColormap(class_colours(len(classes))),
        "vmin": 0,
        "vmax": len(classes) - 1,
    }
    axes.imshow(
        painted,
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        alpha=0.25,
        **palette,
    )
    scatter_classes(axes, points, y, size=16)
    axes.set(xlabel=X.columns[0], ylabel=X.columns[1], xlim=(left, right), ylim=(bottom, top))
    axes.grid(False)


def surfaces(
    X: pd.DataFrame,
    y: Any,
    ks: Sequence[int],
    title: str,
    scaler: str = "standardize",
    algorithms: Sequence[str] = USUAL,
) -> Figure:
    """What kNN would answer at every point of the plane."""
    size = (6.4, 10) if len(ks) > 1 else (4.8, 6.5)
    figure, grid = panels(title, len(algorithms), len(ks), *size, sharex=True, sharey=True)
    for axes, (a, i) in zip(grid, np.ndindex(len(algorithms), len(ks))):
        _paint(axes, X, y, ks[i], scaler, algorithms[a])
        axes.set_title(f"{algorithms[a]}, k = {ks[i]}")
        axes.label_outer()
    shared_legend(figure, grid[0])
    return figure


def voronoi(X: pd.DataFrame, y: Any, title: str) -> Figure:
    figure, (axes,) = panels(title, 1, 1, 5.4, 7)
    _paint(axes, X, y, 1, "none", "classical")
    # Four distant corners close the outer cells.
    corners = X.mean().to_numpy() + 100 * np.ptp(X.to_numpy()) * np.array(
        [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    )
    cells = Voronoi(np.vstack([X, corners]))
    for edge in cells.ridge_vertices:
        if -1 not in edge:
            axes.plot(*cells.vertices[edge].T, color=GREY, lw=0.6)
    axes.set_aspect(1)
    shared_legend(figure, axes)
    return figure


def sliders(X: pd.DataFrame, y: Any) -> None:
    """Display a decision surface that follows three sliders."""
    import ipywidgets as widgets
    from IPython.display import display

    options = {"continuous_update": False, "layout": {"width": "420px"}}
    k = widgets.IntSlider(5, 1, min(100, len(X)), description="k", **options)
    scaler = widgets.SelectionSlider(
        options=list(SCALERS), value="standardize", description="scaler", **options
    )
    algorithm = widgets.SelectionSlider(options=list(USUAL), description="algorithm", **options)
    picture = widgets.Image(format="png", width=650)

    def redraw(change: object = None) -> None:
        picture.value = png(
            surfaces(X, y, [k.value], f"Scaler: {scaler.value}", scaler.value, [algorithm.value])
        )

    for slider in (k, scaler, algorithm):
        slider.observe(redraw, "value")
    redraw()
    bundle = widgets.VBox([k, scaler, algorithm, picture])._repr_mimebundle_()
    display({**bundle, "text/plain": "Run this cell in JupyterLab to get the sliders."}, raw=True)


def regression(x: ndarray, y: ndarray, k: int, title: str) -> Figure:
    figure, grid = panels(title, 1, 2, 3.8, sharey=True)
    along = np.union1d(np.linspace(x.min() - 0.3, x.max() + 0.3, 1500), x)
    for axes, name in zip(grid, USUAL):
        algorithm = named_algorithms()[name]
        axes.plot(
            along, algorithm(x[:, None], y, along[:, None], k, knn.average), color=FIXED[name]
        )
        axes.scatter(x, y, color="black", s=18, zorder=3)
        axes.set(title=f"{name}, k = {k}", xlabel="x")
    grid[0].set_ylabel("target (dots) and prediction (line)")
    return figure


def kd_cells(tree: Any, query: Any, k: int, title: str) -> Figure:
    """The cells of a two-column tree over the unit square, and those that one query examines."""
    figure, (axes,) = panels(title, 1, 1, 6.2, 7)
    query, leaves = np.asarray(query, float), len(tree.axes)
    cells = {1: np.array([[0.0, 0], [1, 1]])}
    for node in range(1, leaves):
        low, high = cells[node].copy(), cells[node].copy()
        low[1, tree.axes[node]] = high[0, tree.axes[node]] = tree.cuts[node]
        cells[2 * node], cells[2 * node + 1] = low, high
    label: str | None = "examined"
    for leaf, seen in enumerate(tree.visits(query[None], k), leaves):
        low, high = cells[leaf]
        look: dict[str, Any] = (
            {"facecolor": (ORANGE, 0.4), "label": label} if seen else {"facecolor": "none"}
        )
        axes.add_patch(Rectangle(low, *(high - low), edgecolor=GREY, lw=0.8, **look))
        label = None if seen else label
    points = tree.columns[:, : len(tree.rows)].T
    axes.scatter(points[:, 0], points[:, 1], s=7, color="#333333", label="training row")
    radius = np.sqrt(knn.nearest(points, [query], k)[0].max())
    axes.add_patch(Circle(query, radius, fill=False, ls="--", color="black", label=f"{k} nearest"))
    _mark_query(axes, query)
    axes.set(xlim=(0, 1), ylim=(0, 1), aspect=1, xlabel="first column", ylabel="second column")
    axes.grid(False)
    shared_legend(figure, axes)
    return figure
