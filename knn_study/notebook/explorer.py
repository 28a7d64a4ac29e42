"""The decision surface under the reader's choices: live in JupyterLab, precomputed on a page."""

import base64
import io
from html import escape
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.colors import to_rgb
from PIL import Image

from knn_study.model.method import USUAL
from knn_study.model.scaling import SCALERS
from knn_study.notebook.output import PAGE_HTML, WIDGET_VIEW, png
from knn_study.notebook.plots.geometry import SURFACE_ALPHA, bare_plane, surface, surfaces
from knn_study.notebook.plots.style import class_colours

KS = (1, 3, 5, 15, 45, 101)
START = {"k": 5, "algorithm": "classical", "scaler": "standardize"}
PLOT_AREA = (0.17, 0.21, 0.81, 0.77)  # left, bottom, width and height, as shares of the picture
ADVICE = "The sliders need a running notebook: in JupyterLab, choose Run > Run All Cells."


def explore(X: pd.DataFrame, y: Any) -> None:
    """Display a decision surface that follows three sliders."""
    import ipywidgets as widgets
    from IPython.display import display

    look = {"continuous_update": False, "layout": {"width": "420px"}}
    k = widgets.IntSlider(START["k"], 1, min(100, len(X)), description="k", **look)
    algorithm, scaler = (
        widgets.SelectionSlider(options=list(names), value=START[name], description=name, **look)
        for name, names in [("algorithm", USUAL), ("scaler", SCALERS)]
    )
    picture = widgets.Image(format="png", width=650)

    def redraw(change: object = None) -> None:
        title = f"Scaler: {scaler.value}"
        picture.value = png(surfaces(X, y, [k.value], title, scaler.value, [algorithm.value]))

    for slider in (k, algorithm, scaler):
        slider.observe(redraw, "value")
    redraw()
    box = widgets.VBox([k, algorithm, scaler, picture])
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
    bundle = {WIDGET_VIEW: view, "text/plain": ADVICE}
    display(bundle, metadata={PAGE_HTML: as_html(X, y)}, raw=True)


def as_html(X: pd.DataFrame, y: Any) -> str:
    """Radio buttons, and a picture for each choice. Style rules alone show the chosen one."""
    axes: dict[str, Any] = {
        "k": [k for k in KS if k <= len(X)],
        "algorithm": USUAL,
        "scaler": SCALERS,
    }
    controls, rules, pictures = [], [], []
    for name, values in axes.items():
        buttons = "".join(
            f'<label><input type="radio" name="{name}" id="{name}-{value}"'
            f"{' checked' if value == START[name] else ''}> {value}</label>"
            for value in values
        )
        controls.append(f"<fieldset><legend>{name}</legend>{buttons}</fieldset>")
        rules += [
            f"form:has(#{name}-{value}:checked) .surface:not(.{name}-{value}) {{display: none}}"
            for value in values
        ]
    left, bottom, width, height = (f"{share:.0%}" for share in PLOT_AREA)
    rules.append(f".surface {{left: {left}; bottom: {bottom}; width: {width}; height: {height}}}")
    for k, algorithm, scaler in product(*axes.values()):
        pictures.append(
            f'<img class="surface k-{k} algorithm-{algorithm} scaler-{scaler}" '
            f'alt="{algorithm} kNN, k = {k}, scaler {scaler}" '
            f'src="{_address(_painted(X, y, k, scaler, algorithm))}">'
        )
    points = _address(png(bare_plane(X, y, PLOT_AREA), dpi=150))
    about = escape(f"The rows, by {X.columns[0]} and {X.columns[1]}")
    return (
        f'<form class="explorer"><style>{"".join(rules)}</style><div>{"".join(controls)}</div>'
        f'<div class="plane">{"".join(pictures)}<img alt="{about}" src="{points}"></div></form>'
    )


def _painted(X: pd.DataFrame, y: Any, k: int, scaler: str, algorithm: str) -> bytes:
    picture = Image.fromarray(surface(X, y, k, scaler, algorithm)[::-1].astype("uint8"))
    parts = [part for colour in class_colours(len(set(y))) for part in to_rgb(colour)]
    picture.putpalette([round(255 * (1 - SURFACE_ALPHA * (1 - part))) for part in parts])
    buffer = io.BytesIO()
    picture.save(buffer, "png")
    return buffer.getvalue()


def _address(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()
