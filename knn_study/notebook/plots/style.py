"""One look for every figure: Okabe and Ito's colours, which colour-blind readers can tell apart."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from knn_study.numbers import written

BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#666666",
)
FIXED = {
    "classical": BLUE,
    "weighted": RED,
    "inverse": SKY,
    "local_linear": GREEN,
    "none": PINK,
    "normalize": ORANGE,
    "standardize": GREEN,
}
OTHERS = ["#222222", SKY, "#882255", "#999933", GREY]
MARKERS = "os^DvP"


@cache
def _use_theme() -> None:
    settings = {
        "font.family": "DejaVu Sans",
        "font.size": 10,
        "axes.titlesize": 11,
        "axes.labelsize": 10,
        "xtick.labelsize": 9,
        "ytick.labelsize": 9,
        "legend.fontsize": 10,
        "legend.title_fontsize": 10,
        "figure.titlesize": 13,
        "figure.titleweight": "bold",
        "grid.color": "#e8e8e8",
    }
    # A label such as $x^{$ is text, not a formula.
    sns.set_theme(style="whitegrid", rc={**settings, "text.parse_math": False})


def panels(
    title: str, rows: int, columns: int, height: float, width: float = 10, **options: Any
) -> tuple[Figure, np.ndarray]:
    _use_theme()
    figure = Figure((width, height), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def panel_row(
    title: str, count: int, height: float, width: float = 10, **options: Any
) -> tuple[Figure, np.ndarray]:
    """Up to three panels side by side. More take further rows."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure, grid = panels(title, rows, columns, height + (rows - 1) * 3.2, width, **options)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def colours(names: Sequence[Any]) -> list[Any]:
    """Scalers and algorithms keep their own colour everywhere; numbers get an ordered scale."""
    if all(isinstance(name, int) for name in names):
        return list(mpl.colormaps["viridis"](np.linspace(0, 0.85, len(names))))
    return [FIXED.get(name, OTHERS[place % len(OTHERS)]) for place, name in enumerate(names)]


def class_colours(count: int) -> list[Any]:
    return [BLUE, ORANGE, GREEN][:count] if count <= 3 else colours(range(count))


def scatter_classes(axes: Axes, points: Any, labels: Any, size: float = 22, **options: Any) -> None:
    points, labels = np.asarray(points), np.asarray(labels)
    classes = np.unique(labels)
    for place, (name, colour) in enumerate(zip(classes, class_colours(len(classes)))):
        marker = MARKERS[place % len(MARKERS)]
        look = {
            "color": colour,
            "marker": marker,
            "edgecolor": "white",
            "linewidth": 0.4,
            **options,
        }
        across, up = points[labels == name].T
        axes.scatter(across, up, s=size, label=str(name), **look)


def shared_legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = min(len(labels), 7)
    figure.legend(
        handles, labels, title=title, loc="outside lower center", ncols=columns, frameon=False
    )


def as_percent(axis: Any) -> None:
    """Call it once everything is drawn."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    whole = np.ptp(axis.get_view_interval()) > 0.03  # so the ticks are whole points apart
    axis.set_major_formatter(PercentFormatter(1, decimals=0 if whole else None))


def as_quantity(axis: Any) -> None:
    axis.set_major_formatter(lambda value, _: written(value, 10))


def drawable(name: Any, longest: int = 22) -> str:
    """A user's text, shortened, or "" if the font that ships with matplotlib lacks its script."""
    text = " ".join(str(name).split())
    letters = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    if not all(ord(letter) in letters for letter in text):
        return ""
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
