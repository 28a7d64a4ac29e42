"""Figures of points in a plane or on a line."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy import ndarray
from scipy.spatial import Voronoi

import knn_helpers as knn
from knn_study.model.estimators import KNNRegressor
from knn_study.model.method import USUAL, named_algorithms
from knn_study.model.scaling import SCALERS
from knn_study.notebook.plots.style import (
    BLUE,
    FIXED,
    GREY,
    ORANGE,
    class_colours,
    panel_row,
    panels,
    scatter_classes,
    shared_legend,
)

PIXELS = 260  # along each side of a decision surface
SURFACE_ALPHA = 0.25


def scatter_sets(sets: Mapping[str, tuple[pd.DataFrame, pd.Series]], title: str) -> Figure:
    """Each set is two columns and their labels."""
    figure, grid = panel_row(title, len(sets), 3.9)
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
    points = X.to_numpy()
    query = np.asarray(query, float)
    figure, grid = panels(title, 1, len(ks), 4.8, 4.5 * len(ks) + 1.5)
    reach = 1.7 * np.sqrt(knn.nearest(points, [query], max(ks))[0].max())
    for axes, k in zip(grid, ks):
        squared, rows = knn.nearest(points, [query], k)
        # A combiner is shown the weights, whatever the algorithm has been edited to use.
        weights = named_algorithms()[algorithm](points, y, [query], k, combine=_their_weights)[0]
        for row, share in zip(rows[0], weights / weights.sum()):
            axes.plot(*np.c_[query, points[row]], color=GREY, lw=0.6 + 5 * share, zorder=1)
            away = (points[row] - query) / (np.linalg.norm(points[row] - query) or 1)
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


def _extent(X: pd.DataFrame) -> tuple[float, float, float, float]:
    """Left, right, bottom and top."""
    pad = 0.06 * (X.max() - X.min())
    (left, bottom), (right, top) = X.min() - pad, X.max() + pad
    return left, right, bottom, top


def surface(X: pd.DataFrame, y: Any, k: int, scaler: str, algorithm: str) -> ndarray:
    """The place among the sorted classes of kNN's answer at each pixel, from the bottom up."""
    left, right, bottom, top = _extent(X)
    across, up = np.meshgrid(np.linspace(left, right, PIXELS), np.linspace(bottom, top, PIXELS))
    train, queries = SCALERS[scaler](X.to_numpy(), np.c_[across.ravel(), up.ravel()])
    labels = np.asarray(y, str)
    answers = named_algorithms()[algorithm](train, labels, queries, k)
    return np.reshape(np.searchsorted(np.unique(labels), answers), across.shape)


def _draw_rows(axes: Axes, X: pd.DataFrame, y: Any) -> None:
    left, right, bottom, top = _extent(X)
    scatter_classes(axes, X, y, size=16)
    axes.set(xlabel=X.columns[0], ylabel=X.columns[1], xlim=(left, right), ylim=(bottom, top))
    axes.grid(False)


def _paint(axes: Axes, X: pd.DataFrame, y: Any, k: int, scaler: str, algorithm: str) -> None:
    classes = len(set(y))
    axes.imshow(
        surface(X, y, k, scaler, algorithm),
        ListedColormap(class_colours(classes)),
        extent=_extent(X),
        origin="lower",
        aspect="auto",
        alpha=SURFACE_ALPHA,
        vmin=0,
        vmax=classes - 1,
    )
    _draw_rows(axes, X, y)


def bare_plane(X: pd.DataFrame, y: Any, area: tuple[float, float, float, float]) -> Figure:
    """The rows and axes on a clear ground, to lay over a surface that fills `area`."""
    figure, (axes,) = panels("", 1, 1, 4.2, 4)
    figure.set_layout_engine("none")
    figure.patch.set_alpha(0)
    axes.set(position=area, facecolor="none")
    _draw_rows(axes, X, y)
    figure.legend(loc="lower center", ncols=3, frameon=False, columnspacing=0.6, handletextpad=0)
    return figure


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


def unit_circles(query: Any, distances: Sequence[str], title: str) -> Figure:
    """Rings of equal distance around one query."""
    figure, grid = panel_row(title, len(distances), 4.3, sharex=True, sharey=True)
    across, up = np.meshgrid(*[np.linspace(-2, 3, 201)] * 2)
    points = np.c_[across.ravel(), up.ravel()]
    for axes, distance in zip(grid, distances):
        squared = knn.distance_formula(distance)(points, np.array([query], float))
        far = np.sqrt(squared).reshape(across.shape)
        rings = np.quantile(far, [0, 0.03, 0.1, 0.2, 0.35, 0.55, 1])
        axes.contourf(across, up, far, rings, colors=mpl.colormaps["Blues"](np.linspace(0.8, 0, 6)))
        _mark_query(axes, query)
        axes.set(title=distance.title(), xlabel="first column", aspect=1)
        axes.grid(False)
    grid[0].set_ylabel("second column")
    return figure


def dates_and_levels(months: pd.DataFrame, shops: pd.DataFrame, title: str) -> Figure:
    """`months` has two coordinates a month, and `shops` a price, a coordinate and a row count."""
    figure, (left, right) = panels(title, 1, 2, 4.4)
    left.add_patch(Circle((0, 0), 1, fill=False, color=GREY, linewidth=0.8))
    left.scatter(*months.to_numpy().T, color=BLUE, zorder=3)
    for name, point in months.iterrows():
        left.annotate(str(name), tuple(1.2 * point), ha="center", va="center")
    left.set(title="December lies beside January", xlabel="sine", ylabel="cosine", aspect=1)
    left.set(xlim=(-1.4, 1.4), ylim=(-1.4, 1.4), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    counts = shops["rows"].map("shops with {} rows".format)
    scatter_classes(right, shops[["true price", "coordinate"]], counts, size=34)
    right.set(title="A category is placed by its targets", ylabel="learned coordinate")
    right.set_xlabel("the shop's true price")
    right.legend()
    return figure


def regression(
    x: ndarray, y: ndarray, k: int, title: str, algorithms: Sequence[str] = USUAL
) -> Figure:
    figure, grid = panels(title, 1, 2, 3.8, sharey=True)
    along = np.union1d(np.linspace(x.min() - 0.3, x.max() + 0.3, 1500), x)
    for axes, name in zip(grid, algorithms):
        model = KNNRegressor(k, name).fit(x[:, None], y)
        axes.plot(along, model.predict(along[:, None]), color=FIXED[name])
        axes.scatter(x, y, color="black", s=18, zorder=3)
        axes.set(title=f"{name.replace('_', ' ')}, k = {k}", xlabel="x")
    grid[0].set_ylabel("target (dots) and prediction (line)")
    return figure


def kd_cells(tree: Any, query: Any, k: int, title: str) -> Figure:
    """The cells of a two-column tree over the unit square, and those that one query examines."""
    from knn_search.tree import ROOT  # loads numba, which no other figure needs

    figure, (axes,) = panels(title, 1, 1, 6.2, 7)
    query = np.asarray(query, float)
    cells, uncut = {ROOT: np.array([[0.0, 0], [1, 1]])}, [ROOT]
    while uncut:
        node = uncut.pop()
        if left := tree.lefts[node]:
            low, high = cells[node].copy(), cells[node].copy()
            low[1, tree.axes[node]] = high[0, tree.axes[node]] = tree.cuts[node]
            cells[left], cells[left + 1] = low, high
            uncut += [left, left + 1]
    label: str | None = "examined"
    for leaf, seen in zip(tree.leaves, tree.visits(query[None], k)):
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
